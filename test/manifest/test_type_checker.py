"""The types, units and intervals that are inferred for expressions."""

import math

import pytest

from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.type_algebra import get_bounds
from bt_agent.manifest.names import resolve_names
from bt_agent.manifest.type_checker import ConditionChecker
from test.support.expression_generator import INPUTS, MANIFEST


def check_text(text):
    checker = ConditionChecker(MANIFEST, INPUTS.get)
    return checker.infer_type(resolve_names(parse_expression(text), MANIFEST.state, INPUTS)), checker


@pytest.mark.parametrize(
    ("text", "name", "bounds", "units"),
    [
        ("n * 2 - count", "integer", (-7, 12), ""),
        ("n / 2", "number", (0.5, 2.5), ""),
        ("count % n", "integer", (0, 4), ""),
        ("len([b for b in boxes if b.id > 2] + [1])", "integer", (0, 5), ""),
        ("sum([b.id for b in boxes])", "integer", (0, 28), ""),
        ("gap + 50 cm", "number", (-0.5, 4.5), "m"),
        ("min(range, 150 cm)", "number", (-math.inf, 1.5), "m"),
        ("gap / 2 s", "number", (-0.5, 2), "m/s"),
        ("30 s if flag else 2 min", "number", (30, 120), "s"),
        ("int(abs(gap) / 10 cm)", "integer", (0, 40), ""),
        ("time.hour + 1", "integer", (1, 24), ""),
    ],
)
def test_numeric_expression_has_type_interval_and_units(text, name, bounds, units):
    inferred, checker = check_text(text)
    assert (inferred.type, get_bounds(inferred), inferred.units, checker.diagnostics) == (name, bounds, units, [])


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("gap > 2 s", "wrong_type"),
        ("ratio < 40 cm", "wrong_type"),
        ("'Box ' + n", "wrong_type"),
        ("len(n)", "wrong_type"),
        ("1 if n else 2", "wrong_type"),
        ("n * 50%", "wrong_type"),
        ("(40 cm if flag else 1 m) > 0.5", "wrong_type"),
        ("sum(widths) + 5", "wrong_type"),
        ("known(name)", "wrong_type"),
        ("n / 0", "out_of_range"),
        ("[b for b in boxes if b.at == 'dokc']", "out_of_range"),
        ("boxes[0].idd", "undefined_reference"),
        ("last_failure.reason", "undefined_reference"),
    ],
)
def test_invalid_expression_reports_one_error(text, code):
    assert [error.code for error in check_text(text)[1].diagnostics] == [code]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("count / n", False), ("n / count", True), ("boxes[0]", True), ("speed * 2", True), ("speed == null", False)],
)
def test_may_fail_is_set_only_if_evaluation_can_raise(text, expected):
    assert check_text(text)[1].may_fail is expected
