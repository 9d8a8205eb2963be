"""Parsing conditions, and their three-valued logic."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bt_agent.expressions.evaluation import evaluate_expression
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.values import UNKNOWN

STATE = {"battery": 50, "at": "dock", "holding": False, "open['fridge']": True, "pose": {"x": 1.0}, "range": math.nan}
SCOPE = {"place": "fridge", "cup": {"id": "cup_1"}, "nothing": None, "places": ["dock", "hall"]}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("battery > 20 and at != 'stairs'", True),
        ("not holding or battery < 0 and holding", True),
        ("20 < battery <= 49", False),
        ('open[$place] and open["fridge"]', True),
        ("at in ['hall', 'dock'] and at in $places and at not in ('hall')", True),
        ("$cup.id == 'cup_1' and pose.x >= 1e0", True),
        ("$nothing == null and $nothing.field == null", True),
        ("holding == 0", False),
        ("lost", UNKNOWN),
        ("not lost", UNKNOWN),
        ("lost != 'stairs'", UNKNOWN),
        ("open[$unbound]", UNKNOWN),
        ("not range < 1", UNKNOWN),
        ("not $nothing > 1", UNKNOWN),
        ("lost or battery > 20", True),
        ("lost and holding", False),
    ],
)
def test_evaluate_condition_follows_three_valued_logic(text, value):
    assert evaluate_expression(parse_expression(text), STATE, SCOPE) is value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("at = 'dock'", "Write == instead"),
        ("a && b", "Write and instead"),
        ("at == “dock”", "straight quotes"),
        ("at == 'dock", "closed quotes"),
        ("__import__('os')", "is not a function"),
        ("(" * 2000, "nested"),
        ("a or " * 5000, "long"),
        ("", "the end"),
    ],
    ids=lambda value: value[:16],
)
def test_parse_invalid_condition_reports_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_expression(text)


TOKENS = r"""( ) [ ] , . == != < >= in not and or a b $c.d 'x' 1 -2.5e3 1e999 true null ' \ $ "it's" """.split()  # noqa: SIM905


@settings(derandomize=True, max_examples=1500, deadline=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=7))
def test_parse_any_tokens_is_rejected_or_round_trips(tokens):
    try:
        condition = parse_expression(" ".join(tokens))
    except ValueError as error:
        assert str(error).startswith("In the expression")  # noqa: PT017
    else:
        assert parse_expression(str(condition)) == condition
        evaluate_expression(condition, {"a": 1}, {"c": {"d": [1]}})
