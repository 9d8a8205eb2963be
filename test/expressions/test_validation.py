"""Validating values against their declared types."""

import math

import pytest

from bt_agent.expressions.types import Member, ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Reference

NAMED_SETS = {"place": [Member(name="kitchen", aliases=["galley"]), Member(name="dock")]}
SPEED = {"type": "float", "min": 0, "max": 0.8}


def validate_argument(declared, value):
    validator = ValueValidator()
    schema = {"value": ValueType.model_validate(declared).resolve_named_sets(NAMED_SETS)}
    return validator.validate_fields({"value": value}, schema).get("value"), validator.diagnostics


@pytest.mark.parametrize(
    ("declared", "value", "expected"),
    [
        (SPEED, 0.8, 0.8),
        (SPEED, 0, 0),
        ("integer", 3.0, 3),
        ("place", "galley", "kitchen"),
        ("boolean", "off", False),
        ("string", "off", "off"),
        ("optional_place", None, None),
        ({"type": "string", "default": "top"}, None, "top"),
        ({"type": "list", "items": "place"}, ["galley"], ["kitchen"]),
        ("pose", {"x": 1, "y": 2, "frame": None}, {"x": 1, "y": 2}),
    ],
)
def test_validate_valid_value_is_normalised(declared, value, expected):
    actual, diagnostics = validate_argument(declared, value)
    assert (actual, type(actual), diagnostics) == (expected, type(expected), [])


@pytest.mark.parametrize(
    ("declared", "value", "code", "expected_text"),
    [
        (SPEED, 0.9, "out_of_range", "0.9, above the maximum of 0.8"),
        (SPEED, -1e-9, "out_of_range", "below the minimum"),
        ("number", math.nan, "out_of_range", "not a finite"),
        ("integer", math.inf, "out_of_range", "not a finite"),
        (SPEED, True, "wrong_type", "not true"),
        (SPEED, "0.3 m/s", "wrong_type", "declares no units"),
        ("integer", 2.5, "wrong_type", "whole number"),
        ("boolean", 1, "wrong_type", "true or false"),
        ("string", 42, "wrong_type", "quotes"),
        ("place", "Kitchen", "out_of_range", "did you mean kitchen?"),
        ("place", None, "missing_argument", "one of kitchen, dock"),
        ("pose", {"x": 1}, "missing_argument", "value.y"),
        ("pose", {"x": 1, "y": 1, "yaww": 0}, "unknown_argument", "did you mean yaw?"),
        ({"type": "list", "items": "integer", "max_items": 1}, [1, 2], "out_of_range", "the maximum is 1"),
        ("string", Reference("cup"), "undefined_reference", "$cup"),
    ],
)
def test_validate_invalid_value_reports_the_code_and_cause(declared, value, code, expected_text):
    (diagnostic,) = validate_argument(declared, value)[1]
    assert diagnostic.code == code
    assert expected_text in diagnostic.message
