"""Arithmetic, units, lists and text at run time, and the limits on them."""

import subprocess
import sys

import pytest

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.frames import get_frame, to_coordinate
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.quantities import create_quantity
from bt_agent.expressions.templates import evaluate_template, parse_template, serialise_template
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import UNKNOWN, format_state_key, format_value
from bt_agent.robots.mapping.orientation import to_quaternion, to_yaw
from test.support.expression_generator import check_case

SCOPE = {
    "gap": create_quantity(30, "cm"),
    "battery": create_quantity(80, "%"),
    "heat": create_quantity(30, "degC"),
    "boxes": [{"id": 1, "label": "red"}, {"id": 2, "label": "blue"}],
    "long": list(range(1000)),
    "map_x": to_coordinate(1.0, "map"),
    "odom_x": to_coordinate(2.0, "odom"),
    "yaw": to_yaw(to_quaternion({"roll": 0.5, "yaw": 1})),
}


def evaluate_text(text):
    return compute_value(parse_expression(text), {}, SCOPE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 - -7 // 2 % 3", "5"),
        ("[0.1 * 3, 0.3 // 0.1, 0.3 % 0.1]", "[0.3, 3, 0]"),
        ("[b.id for b in $boxes if b.label == 'red'] + [7]", "[1, 7]"),
        ("join([$boxes[-1].label, len($boxes)], ': ') + lower('!A')", "'blue: 2!a'"),
        ("'lu' in $boxes[1]['label']", "true"),
        ("1 if $gap < 1 m else 1 / 0", "1"),
        ("[int('12'), round(2.567, 1), abs(-3), sum([]), str($gap)]", "[12, 2.6, 3, 0, '30']"),
        ("$gap + 1 m", "130 cm"),
        ("$gap / 1 mm", "300"),
        ("$gap / 2 s", "0.15 m/s"),
        ("1 / 2 s", "0.5 s^-1"),
        ("min($gap, 5)", "5 cm"),
        ("max(1 m, $gap, 2000 mm)", "2 m"),
        ("$gap * 50%", "15 cm"),
        ("$battery * 50%", "40 %"),
        ("$battery / 100%", "0.8"),
        ("'40 cm' + '1 m'", "140 cm"),
        ("['100 cm' == '1 m', '3m' == '300cm', '2 kg' < '3 kg']", "[true, false, true]"),
        ("'3 apples' + '4 pears'", "'3 apples4 pears'"),
        ("[$gap] == [0.3 m] and $heat > 300 K", "true"),
    ],
)
def test_valid_expression_has_expected_value(text, expected):
    assert format_value(evaluate_text(text)) == expected


@pytest.mark.parametrize("text", ["lost + 1", "[lost] != [1]", "{a: lost} == {a: 1}", "[1 for b in $boxes if lost]"])
def test_expression_on_unknown_value_is_unknown(text):
    assert evaluate_text(text) is UNKNOWN


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("1 / (2 - 2)", "out_of_range"),
        ("$boxes[2]", "out_of_range"),
        ("min([])", "out_of_range"),
        ("$gap + 1 s", "wrong_type"),
        ("90 deg > 1%", "wrong_type"),
        ("$gap * $battery / 100", "wrong_type"),
        ("$heat + 5 K", "wrong_type"),
        ("$heat - 20 degC > 5 K", "wrong_type"),
        ("int('3 boxes')", "wrong_type"),
        ("$map_x + $odom_x", "outside_zone"),
        ("min($map_x, $odom_x)", "outside_zone"),
        ("1e99 * 1e99", "too_large"),
        ("[[a + b for a in $long] for b in $long]", "too_large"),
        ("[[x * 1 m for x in $long] for y in [1, 2, 3, 4, 5, 6]]", "too_large"),
        ("join($long, join($long))", "too_large"),
    ],
)
def test_invalid_operation_raises_its_diagnostic(text, code):
    with pytest.raises(EvaluationError) as raised:
        evaluate_text(text)
    assert raised.value.diagnostic.code == code


@pytest.mark.parametrize("form", ["{} + 1", "-{}", "min({}, -5)", "round({})", "sum([1, {}])", "[{}][0] * 2"])
def test_operation_keeps_frame_and_tilt(form):
    assert get_frame(evaluate_text(form.format("$map_x"))) == "map"
    assert evaluate_text(form.format("$yaw")).tilt == pytest.approx(0.5)


def test_state_key_of_numeric_member_ignores_its_representation():
    assert {format_state_key("slot", member) for member in (2, 2.0, create_quantity(2, "m"))} == {"slot[2]"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [("${len($boxes)}", 2), ("${$gap} cm, $${x}", "30 cm, ${x}"), ("$$5", "$5"), ("${'$'}${1 + 1}", "$2")],
)
def test_template_is_evaluated_and_round_trips(text, expected):
    template = parse_template(text)
    assert evaluate_template(template, {}, SCOPE) == expected
    assert parse_template(serialise_template(template)) == template


def test_untyped_object_rejects_explicit_units_and_strips_declared_ones():
    validator, declared = ValueValidator(), ValueType(type="object")
    assert repr(validator.validate_value(evaluate_text("{a: [$gap]}"), declared, "data")) == "{'a': [30]}"
    assert not validator.diagnostics
    validator.validate_value(evaluate_text("{a: [40 cm]}"), declared, "data")
    assert [error.code for error in validator.diagnostics] == ["wrong_type"]


def test_generated_expressions_round_trip_and_stay_inside_their_inferred_types():
    assert set(map(check_case, range(1000))) >= {"value", "evaluation error", "type error", "syntax error"}


def test_round_with_invalid_constant_digits_is_a_type_error():
    assert check_case(61841) == "type error"  # round(-2, .1)


@pytest.mark.parametrize(("distance", "expected"), [("0.4 m", False), ("40 cm", True)])
def test_pint_is_imported_only_to_convert_units(distance, expected):
    program = """
import sys
from bt_agent import Agent
from bt_agent.manifest.loader import parse_manifest
metres = {"type": "number", "units": "m"}
skill = {"name": "drive", "input_schema": {"distance": metres}, "interface": {"type": "action", "name": "/drive"}}
skill |= {"preconditions": "distance < 2 m", "effects": {"odometer": "${odometer + distance}"}}
with Agent(parse_manifest({"state": {"odometer": metres | {"initial": 0}}, "skills": [skill]})) as agent:
    steps = [{"drive": {"distance": sys.argv[1]}}, {"drive": {"distance": "${odometer * 2}"}}, {"wait": "1 s"}]
    print(agent.run_tree({"sequence": steps}).status, agent.state()["odometer"], "pint" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", program, distance], text=True)
    assert output.split() == ["succeeded", "1.2", str(expected)]
