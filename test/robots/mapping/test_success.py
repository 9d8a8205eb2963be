"""Success conditions and the ROS conventions, on results shaped like those of Nav2, MoveIt and ros2_control."""

import json
from uuid import uuid4

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.draft.manifest import draft_manifest
from bt_agent.robots.draft.snapshot import GraphInterface, GraphSnapshot
from bt_agent.robots.inspection import find_mapping_errors
from bt_agent.robots.mapping import server_side
from bt_agent.robots.mapping.calls import ABORTED, EMPTY_SCHEMA, CallMapping
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.mapping.type_names import build_message_schema
from bt_agent.robots.protocol import Ended, Failure

DEFINITIONS = {
    "t/Codes": {"val": "int32", "message": "string", "SUCCESS": 1, "UNDEFINED": 0, "NO_IK_SOLUTION": -31},
    "t/Plan": {"error_code": "t/Codes", "fraction": "double"},
    "t/Sequence": {"response": "t/Plan"},
    "t/Trajectory": {"error_code": "int32", "SUCCESSFUL": 0, "PATH_TOLERANCE_VIOLATED": -4},
    "t/Dock": {"success": "boolean", "error_code": "uint16", "num_retries": "uint16", "NONE": 0, "NO_CHARGE": 906},
    "t/Wait": {"error_code": "uint16"},
    "t/Waypoint": {"waypoint_status": "uint8", "PENDING": 0, "COMPLETED": 1, "SKIPPED": 2},
    "t/Follow": {"missed_waypoints": "sequence<t/Waypoint>"},
    "t/Through": {"waypoint_statuses": "sequence<t/Waypoint>"},
    "t/Flag": {"ok": "boolean"},
    "t/Batch": {"results": "sequence<t/Flag>"},
    "t/Report": {"battery": "t/Flag", "status": "octet", "value": "int32", "OK": b"\0", "NOT_OK": b"\1"},
    "t/Gripper": {"stalled": "boolean", "reached_goal": "boolean"},
    "t/Ambiguous": {"error_code": "uint8", "JAMMED": 0, "DONE": 1},
    "t/Joints": {"name": "sequence<string>", "position": "sequence<double>"},
    "t/Json": {"skill_name": "string", "args_json": "string"},
}


def load_schema(name):
    fields = {key: text for key, text in DEFINITIONS[name].items() if key.islower()}
    return build_message_schema(name, fields, DEFINITIONS[name], load_schema)


def create_manifest(**interface):
    return parse_manifest({"skills": [{"name": "a", "interface": {"type": "service", "name": "/a"} | interface}]})


def create_mapping(result_type, success=None, request=EMPTY_SCHEMA):
    manifest = create_manifest(success=success)
    return CallMapping(manifest, manifest.skills["a"], request, load_schema(result_type))


def get_failure_code(mapping, data):
    ended = mapping.decode_result(uuid4(), data)
    assert ended.outcome == ("failed" if ended.failure else "succeeded")
    return ended.failure and ended.failure.code


@pytest.mark.parametrize(
    ("result_type", "data", "expected_code"),
    [
        ("t/Plan", {"error_code": {"val": 1}}, None),
        ("t/Plan", {"error_code": {"val": 0}}, "undefined"),
        ("t/Sequence", {"response": {"error_code": {"val": -31}}}, "no_ik_solution"),
        ("t/Trajectory", {"error_code": 0}, None),
        ("t/Trajectory", {"error_code": -4}, "path_tolerance_violated"),
        ("t/Dock", {"success": True, "error_code": 0, "num_retries": 2}, None),
        ("t/Dock", {"success": False, "error_code": 906}, "no_charge"),
        ("t/Wait", {"error_code": 741}, "741"),
        ("t/Follow", {"missed_waypoints": []}, None),
        ("t/Follow", {"missed_waypoints": [{"waypoint_status": 2}]}, "missed_waypoints"),
        ("t/Through", {"waypoint_statuses": [{"waypoint_status": 1}]}, None),
        ("t/Through", {"waypoint_statuses": [{"waypoint_status": 1}, {"waypoint_status": 2}]}, "skipped"),
        ("t/Flag", {"ok": False}, "failed"),
        ("t/Batch", {"results": [{"ok": True}, {"ok": False}]}, "failed"),
        ("t/Report", {"battery": {"ok": False}, "status": 0, "value": 42}, None),
        ("t/Report", {"status": 1}, "not_ok"),
    ],
)
def test_convention_decides_outcome_of_succeeded_goal(result_type, data, expected_code):
    assert get_failure_code(create_mapping(result_type), data) == expected_code


@pytest.mark.parametrize(
    ("result_type", "success", "data", "expected_code"),
    [
        ("t/Plan", "error_code.val == SUCCESS and fraction > 0.9", {"error_code": {"val": 1}, "fraction": 1}, None),
        ("t/Plan", "error_code.val == SUCCESS and fraction > 0.9", {"error_code": {"val": 1}, "fraction": 0}, "failed"),
        ("t/Plan", "error_code.val == 1", {"error_code": {"val": -31}}, "no_ik_solution"),
        ("t/Plan", "not fraction < 0.9", {"fraction": float("nan")}, "failed"),
        ("t/Dock", "error_code in [NONE, NO_CHARGE]", {"success": False, "error_code": 906}, None),
        ("t/Ambiguous", "error_code == DONE", {"error_code": 0}, "jammed"),
        ("t/Joints", "position['jaw'] > 0", {"name": ["arm", "jaw"], "position": [0, 1]}, None),
        ("t/Joints", "position['jaw'] > 0", {"name": ["arm"], "position": [1]}, "failed"),
        ("t/Flag", True, {"ok": False}, None),
    ],
)
def test_success_condition_replaces_conventions(result_type, success, data, expected_code):
    assert get_failure_code(create_mapping(result_type, success), data) == expected_code


def test_success_condition_does_not_override_aborted_status():
    assert create_mapping("t/Flag", "ok").decode_result(uuid4(), {"ok": True}, ABORTED).outcome == "failed"


def test_failure_message_is_server_text_or_names_the_constant():
    mapping = create_mapping("t/Plan")
    failures = [
        mapping.decode_result(uuid4(), {"error_code": {"val": -31, "message": text}}).failure for text in ("", "far")
    ]
    assert [failure.message for failure in failures] == ["/a reported: error_code.val is NO_IK_SOLUTION (-31)", "far"]


@pytest.mark.parametrize(
    ("success", "envelope_success", "data", "expected_code"),
    [
        (None, True, {"success": False}, "failed"),
        (None, True, {"error_code": 7}, "7"),
        (None, True, {"missed_waypoints": [1]}, "missed_waypoints"),
        ("force > 2", True, {"force": 3, "ok": False}, None),
        ("force > 2", True, {}, "failed"),
        ("force > 2", False, {"force": 3}, "failed"),
    ],
)
def test_json_result_is_judged_like_a_message(success, envelope_success, data, expected_code):
    mapping = create_mapping("t/Json", success, load_schema("t/Json"))
    assert get_failure_code(mapping, {"success": envelope_success, "data_json": json.dumps(data)}) == expected_code


@pytest.mark.parametrize(
    ("result_type", "success", "expected_message"),
    [
        ("t/Plan", "error_code.val == SUCESS", "did you mean SUCCESS"),
        ("t/Plan", "error_code.value == 1", "has no field value"),
        ("t/Plan", "error_code != 1", "1 is of the type number, but t/Codes is required"),
        ("t/Dock", "error_code != 'NO_CHARGE'", "of the type string, but number is required"),
        ("t/Dock", "error_code", "of the type number, but boolean is required"),
        ("t/Joints", "position[0] > 0", "Select by name"),
        ("t/Ambiguous", None, "no constant of error_code is named like a success"),
    ],
)
def test_success_that_does_not_fit_the_result_is_refused(result_type, success, expected_message):
    with pytest.raises(MappingError, match=f"interface.success: .*{expected_message}"):
        create_mapping(result_type, success)


@pytest.mark.parametrize(
    "interface",
    [{"success": text} for text in ("ok ==", "$goal == 1", "codes[index] == 0", False)]
    + [{"type": "topic", "success": "ok"}],
)
def test_malformed_success_is_refused_at_load(interface):
    with pytest.raises(InvalidError) as error:
        create_manifest(**interface)
    assert [(item.code, item.path) for item in error.value.diagnostics] == [("syntax", "skills[0].interface.success")]


def test_installed_type_is_checked_without_a_graph():
    manifest = create_manifest(ros_type="nav_msgs/LoadMap", success="result == SUCCESS")
    assert ["did you mean RESULT_SUCCESS" in item.message for item in find_mapping_errors(manifest)] == [True]
    assert list(find_mapping_errors(create_manifest(ros_type="absent_msgs/Plan", success="ok"))) == []


@pytest.mark.parametrize(
    ("result_type", "expected_success"),
    [
        ("t/Sequence", "response.error_code.val == SUCCESS"),
        ("t/Dock", "success and error_code == NONE"),
        ("t/Follow", "missed_waypoints == []"),
        ("t/Flag", "ok"),
        ("t/Gripper", "(reached_goal or stalled)"),
    ],
)
def test_drafted_success_and_conventions_agree_with_simulator(result_type, expected_success):
    assert f'success: "{expected_success}"' in draft_manifest(
        GraphSnapshot([GraphInterface("service", "/a", "t/srv/A", [EMPTY_SCHEMA, load_schema(result_type)])])
    )
    mappings = [create_mapping(result_type, expected_success)]
    mappings += [] if result_type == "t/Gripper" else [create_mapping(result_type)]
    for mapping in mappings:
        for ended in (Ended(uuid4(), "succeeded"), Ended(uuid4(), "failed", failure=Failure("jammed"))):
            assert mapping.decode_result(uuid4(), server_side.encode_result(mapping, ended)).outcome == ended.outcome
