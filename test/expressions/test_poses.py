"""The functions `distance`, `offset` and `transform`: values, types, syntax and file formats."""

import json
import math

import pytest

from bt_agent.expressions.anchors import attach_anchor, replace_frame, restore_anchors, serialise_anchors
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.quantities import detach_units
from bt_agent.expressions.syntax import TRANSFORMS
from bt_agent.expressions.types import ValueType
from bt_agent.geometry.transform import Transform
from bt_agent.manifest.loader import parse_manifest
from bt_agent.manifest.type_checker import ConditionChecker

MANIFEST = parse_manifest(
    {
        "tf": {"static": {"base_link": {"frame": "map", "x": 2, "yaw": "90 deg"}}},
        "skills": [{"name": "beep", "interface": {"type": "service", "name": "/beep"}}],
    }
)
STATE = {TRANSFORMS.key: MANIFEST.static_transforms.look_up_transform}


def create_measured_pose(base_x):
    """Return a pose 1 m ahead of a base that was at `base_x` on the map's x axis."""
    anchor = Transform.from_pose({"x": base_x, "frame": "map"})
    return replace_frame({"x": 1.0, "y": 0.0}, attach_anchor("base_link", anchor))


SCOPE = {"early": create_measured_pose(0), "late": create_measured_pose(5)}


def evaluate_text(text, scope=SCOPE):
    return detach_units(compute_value(parse_expression(text), STATE, scope))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("distance({x: 0, y: 0}, {x: 1, y: 2, z: 200 cm})", 3),
        ("distance({x: 0, y: 0, frame: 'nowhere'}, {x: 3, y: 4})", 5),
        ("distance({x: 1, y: 0, frame: 'base_link'}, {x: 2, y: 0, frame: 'map'})", 1),
        ("distance($early, $late)", 5),
        ("distance($early, $late) > 499 cm", True),
        ("offset({x: 1, y: 1, yaw: 90 deg}, x=50 cm).y", 1.5),
        ("offset({x: 1, y: 1, yaw: 90 deg}, y=1, yaw=-90 deg)", {"x": 0, "y": 1, "yaw": 0, "frame": None}),
        ("offset({x: 0, y: 0, z: 1, roll: 180 deg, frame: 'a'}, z=-0.1)", {"z": 1.1, "roll": math.pi, "frame": "a"}),
        ("transform({x: 1, y: 0, frame: 'base_link'}, 'map')", {"x": 2, "y": 1, "yaw": math.pi / 2, "frame": "map"}),
        ("transform($early, 'base_link')", {"x": 0, "y": 1, "yaw": -math.pi / 2}),
        ("transform(offset($late, x=1), 'map').x", 7),
        ("transform({x: $late.x + 1, y: $late.y}, 'map').x", 7),
        ("transform({x: 0, y: 0, frame: $late.frame}, 'map').x", 5),
        ("[transform(p, 'map').x for p in [$early, $late]]", [1, 6]),
    ],
)
def test_function_on_valid_poses_returns_expected_value(text, expected):
    value = evaluate_text(text)
    assert ({name: value[name] for name in expected} if isinstance(expected, dict) else value) == pytest.approx(
        expected
    )
    assert parse_expression(str(parse_expression(text))) == parse_expression(text)


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("transform({x: 0, y: 0, frame: 'camera'}, 'map')", "stale_state", "from 'camera' to 'map'"),
        ("transform({x: $early.x, y: $late.y}, 'map')", "stale_state", "before and after base_link moved"),
        ("transform({x: $early.x + $late.x, y: $late.y}, 'map')", "stale_state", "before and after base_link moved"),
        ("transform({x: $early.x, y: $early.y, frame: 'map'}, 'map')", "outside_zone", "coordinate from 'base_link'"),
        ("transform({x: 0, y: 0}, 'map')", "wrong_type", "has no frame"),
        ("transform($early, '')", "wrong_type", "not the name of a frame"),
        ("offset($early, x=2 s)", "wrong_type", "cannot be converted"),
        ("distance($early, null)", "wrong_type", "must be a pose"),
    ],
)
def test_function_on_invalid_value_raises_diagnostic(text, code, message):
    with pytest.raises(EvaluationError, match=message) as error:
        evaluate_text(text)
    assert error.value.diagnostic.code == code


@pytest.mark.parametrize(
    "text", ["offset($a, 1)", "offset($a, w=1)", "offset($a, x=1, x=2)", "offset(x=1)", "distance($a)", "abs(x=1)"]
)
def test_call_with_invalid_arguments_is_a_syntax_error(text):
    with pytest.raises(ValueError, match="In the expression"):
        parse_expression(text)


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("distance(offset($a, z=-10 cm, yaw=1), transform($a, 'map')) < 5 mm", []),
        ("distance($a, {x: 1, y: 2}) < 5 s", ["wrong_type"]),
        ("distance($a, {x: 1}) < 5", ["wrong_type"]),
        ("distance($a, 'kitchen') < 5", ["wrong_type"]),
        ("offset($a, yaw=1 m).x < 5", ["wrong_type"]),
        ("offset($a, x='far').x < 5", ["wrong_type"]),
        ("transform($a, 3).x < 5", ["wrong_type"]),
        ("transform($a, 'map').w < 5", ["undefined_reference"]),
    ],
)
def test_type_checker_on_call_reports_codes(text, codes):
    checker = ConditionChecker(MANIFEST, {"a": ValueType(type="pose")}.get)
    checker.check_condition(parse_expression(text))
    assert [diagnostic.code for diagnostic in checker.diagnostics] == codes


def test_anchors_after_json_round_trip_locate_poses_and_coordinates():
    late = SCOPE["late"]
    record = restore_anchors(json.loads(json.dumps(serialise_anchors({"poses": [late], "x": late["x"]}))))
    assert evaluate_text("transform($poses[0], 'map').x", record) == 6
    assert evaluate_text("transform({x: $x, y: 0, frame: 'base_link'}, 'map').x", record) == 6
