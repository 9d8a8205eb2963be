"""`known(NAME)` in conditions."""

import math

import pytest

from bt_agent.expressions.evaluation import evaluate_expression
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.syntax import Variable, walk_expression

STATE = {"battery": 0, "held": None, "open['fridge']": False, "pose": {"x": 1.0}, "range": math.nan, "known": True}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("known(battery) and known(held) and known(pose.x) and known(open[$place])", True),
        ("known(missing)", False),
        ("known(range)", False),
        ("known(open['pantry'])", False),
        ("known(open[missing])", False),
        ("not known(missing)", True),
        ("known(missing) and missing > 1", False),
        ("known(missing) == false", True),
        ("known and known(known)", True),
    ],
)
def test_known_evaluated_is_true_or_false(text, expected):
    condition = parse_expression(text)
    assert evaluate_expression(condition, STATE, {"place": "fridge"}) is expected
    assert str(condition) == text


def test_walk_expression_of_known_yields_the_variable_and_its_index():
    variables = [
        term.name for term in walk_expression(parse_expression("known(open[at])")) if isinstance(term, Variable)
    ]
    assert variables == ["open", "at"]


@pytest.mark.parametrize("text", ["known()", "known($place)", "known('range')", "known(null)"])
def test_known_without_a_state_variable_is_a_syntax_error(text):
    with pytest.raises(ValueError, match=r"expected the name of a state variable after known\("):
        parse_expression(text)
