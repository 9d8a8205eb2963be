"""The world derived from a manifest."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bt_agent import Agent
from bt_agent.expressions.validation import ValueValidator
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.protocol import Feedback, Reading

ACTION = {"type": "action", "name": "/do"}


def create_document(sections=None, **skill):
    return {"skills": [{"name": "do", "interface": ACTION, **skill}], **(sections or {})}


def test_effects_on_success_and_failure_reach_readings(create_driver):
    state = {"level": {"type": "number", "per": "tank", "initial": 0, "topic": "/{member}"}}
    document = create_document(
        {"types": {"tank": ["a", "b"]}, "state": state},
        input_schema={"tank": "tank"},
        output_schema={"level": {"type": "number", "example": 7}},
        effects={"level[$tank]": "$level"},
        on_failure={"level[$tank]": 1},
    )
    sim = create_driver(document, fail={"do": 1})
    assert sim.call_skill("do", tank="a").failure.code == "injected_failure"
    assert sim.call_successfully("do", tank="b") == {"level": 7}
    assert {e.key: e.value for e in sim.events if isinstance(e, Reading)} == {"level['a']": 1, "level['b']": 7}


def test_outputs_when_sampled_are_valid_with_distinct_ids(create_driver):
    found = {"type": "object", "fields": {"id": "string", "pose": "pose"}}
    outputs = {
        "success": "boolean",
        "reason": "optional_string",
        "count": {"type": "integer", "max": -3},
        "grade": {"type": "string", "enum": ["a", "b"]},
        "found": {"type": "list", "items": found, "max_items": 5},
    }
    sim = create_driver(create_document(output_schema=outputs))
    results = [sim.call_successfully("do"), sim.call_successfully("do")]
    validator = ValueValidator()
    validator.validate_fields(results[0], sim.manifest.skills["do"].output_schema)
    assert not validator.diagnostics and results[0]["success"] and results[0]["reason"] is None
    assert len({item["id"] for result in results for item in result["found"]}) == 4


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-50, 50), st.floats(-50, 50), st.floats(0.1, 20))
def test_sampled_pose_with_workspace_is_inside_it_and_not_forbidden(create_driver, x, y, size):
    corners = [[x, y], [x + size, y], [x, y + size]]
    pit = {"frame": "odom", "x": [x + size / 4, x + size], "y": [y + size / 4, y + size], "forbidden": True}
    zones = {"work": {"frame": "odom", "polygon": corners, "z": [1, 2]}, "pit": pit}
    schemas = {"input_schema": {"to": "optional_pose"}, "output_schema": {"pose": "pose"}}
    sim = create_driver(create_document({"zones": zones}, safety_limits={"workspace": "work"}, **schemas))
    pose = sim.call_successfully("do")["pose"]
    assert pose["frame"] == "odom"
    assert sim.manifest.zones["work"].contains_pose(pose) and not sim.manifest.zones["pit"].contains_pose(pose)


def test_sampled_pose_without_workspace_is_not_forbidden(create_driver):
    zones = {"pit": {"x": [-5, 5], "y": [-5, 5], "forbidden": True}}
    sim = create_driver(create_document({"zones": zones}, output_schema={"pose": "pose"}))
    assert not sim.manifest.zones["pit"].contains_pose(sim.call_successfully("do")["pose"])


def test_call_with_short_timeouts_finishes_within_them(create_driver):
    sim = create_driver(create_document(timeout=0.1, feedback_timeout=0.01))
    sim.call_successfully("do")
    assert sim.robot.now() < 0.1
    assert sum(isinstance(event, Feedback) for event in sim.events) > sim.robot.now() / 0.01
    assert sim.robot.get_ground_truth() is None and sim.robot.picture() is None


def test_effects_with_formulas_and_units_agree_with_the_gate():
    state = {name: {"type": "number", "units": "m", "initial": 1} for name in ("travelled", "previous", "gap")}
    document = create_document(
        {"state": state},
        input_schema={"distance": {"type": "number", "units": "cm"}},
        output_schema={"clearance": {"type": "number", "units": "mm", "example": 250}},
        effects={"travelled": "${travelled + $distance}", "previous": "${travelled}", "gap": "$clearance"},
        on_failure={"travelled": "${travelled + $distance / 2}", "previous": "unchanged", "gap": "10 cm"},
    )
    with Agent(parse_manifest(document), fail={"do": 1}) as agent:
        for expected in (
            {"travelled": 1.25, "previous": 1, "gap": 0.1},
            {"travelled": 1.75, "previous": 1.25, "gap": 0.25},
        ):
            assert agent.call("do", {"distance": 50}).state == agent.robot.world.state == expected
