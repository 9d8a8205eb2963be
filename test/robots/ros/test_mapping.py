"""Orientations, frames, result codes and joint names, between an agent and a robot in another process."""

import json
import math
from pathlib import Path

import pytest
import yaml

from bt_agent.agent import Agent
from bt_agent.bundled import get_bundled_directory
from bt_agent.manifest.loader import parse_manifest

SERVER = Path(__file__).with_name("mapping_server.py")
SKILLS = yaml.safe_load("""
- name: detect
  input_schema: {label: string}
  output_schema: {pose: pose, heading: number}
  interface: {type: service, name: /detect, response: {heading: pose.pose.orientation}}
- name: scan
  output_schema: {pose: pose}
  interface: {type: service, name: /scan, response: {pose: map.info.origin}}
- name: move
  input_schema: {target_pose: pose}
  interface: {type: action, name: /move}
- name: face
  input_schema: {heading: number}
  interface: {type: action, name: /move, request: {target_pose.pose.orientation: $heading}}
- name: load_map
  input_schema: {map_url: string}
  interface: {type: service, name: /load_map}
  effects: {loaded: true}
- name: grip
  input_schema: {ok: boolean}
  interface: {type: action, name: /skill, encoding: json}
""")
MOVE_TO_DETECTION = {"move": {"target_pose": "$found.pose"}}
MOVE_TO_COORDINATES = {"move": {"target_pose": {"x": "$found.pose.x", "y": "$found.pose.y"}}}
SCAN = {"scan": {}, "as": "found"}


@pytest.fixture(scope="module")
def server(module_spawn):
    return module_spawn(SERVER, ready="Serving")


@pytest.fixture
def get_received_poses(server):
    offset = len(server.output)
    return lambda: [json.loads(line) for line in server.output[offset:].splitlines() if line.startswith("{")]


def create_agent(skills=SKILLS, state=None, url=None, **sections):
    skills = [skill | {"timeout": 60, "interface": skill["interface"] | {"discovery_timeout": 60}} for skill in skills]
    state = state or {"loaded": {"type": "boolean", "initial": False}}
    options = {"backend": "rosbridge", "url": url} if url else {"backend": "ros"}
    return Agent(parse_manifest({"skills": skills, "state": state, **sections}), **options)


def build_detect_step(quaternion):
    return {"detect": {"label": json.dumps(quaternion)}, "as": "found"}


def test_orientation_passed_to_another_skill_is_unchanged(get_received_poses):
    quaternions = [[1, 0, 0, 0], [0.5, 0.5, -0.5, 0.5], [0.1, -0.7, 0.5, 0.5]]
    with create_agent() as agent:
        for quaternion in quaternions:
            result = agent.run_tree({"sequence": [build_detect_step(quaternion), MOVE_TO_DETECTION]})
            assert result.ok, result.spoken_response
    products = [
        math.sumprod(pose["orientation"], sent) for pose, sent in zip(get_received_poses(), quaternions, strict=True)
    ]
    assert list(map(abs, products)) == pytest.approx([1, 1, 1], abs=1e-12)


def test_yaw_of_tilted_quaternion_is_not_sent(get_received_poses):
    face = {"face": {"heading": "$found.heading"}}
    with create_agent() as agent:
        tilted = agent.run_tree({"sequence": [build_detect_step([1, 0, 0, 0]), face]})
        planar = agent.run_tree({"sequence": [build_detect_step([0, 0, 0.6, 0.8]), face]})
    assert (tilted.status, planar.status) == ("failed", "succeeded")
    assert "tilted by 3.14 rad" in tilted.spoken_response
    assert [pose["orientation"] for pose in get_received_poses()] == [pytest.approx([0, 0, 0.6, 0.8])]


def test_bare_pose_is_sent_in_frame_of_enclosing_header(get_received_poses):
    with create_agent() as agent:
        result = agent.run_tree({"sequence": [SCAN, MOVE_TO_DETECTION, MOVE_TO_COORDINATES]})
    assert result.ok, result.spoken_response
    assert [(pose["frame"], pose["x"]) for pose in get_received_poses()] == [("camera", 1), ("camera", 1)]


def test_pose_in_other_frame_than_workspace_is_rejected(get_received_poses):
    skills = [
        skill | {"safety_limits": {"workspace": "floor"}} if skill["name"] == "move" else skill for skill in SKILLS
    ]
    relabelled = {"move": {"target_pose": MOVE_TO_COORDINATES["move"]["target_pose"] | {"frame": "map"}}}
    with create_agent(skills, zones={"floor": {"frame": "map", "x": [-9, 9], "y": [-9, 9]}}) as agent:
        for move in (MOVE_TO_DETECTION, MOVE_TO_COORDINATES, relabelled):
            result = agent.run_tree({"sequence": [SCAN, move]})
            assert [diagnostic.code for diagnostic in result.diagnostics] == ["outside_zone"]
    assert get_received_poses() == []


def test_result_that_reports_failure_fails_the_call(server):
    with create_agent() as agent:
        missing = agent.call("load_map", {"map_url": "1"})
        assert (missing.status, missing.calls[0].failure.code) == ("failed", "map_does_not_exist")
        assert missing.state["loaded"] is not True
        assert agent.call("load_map", {"map_url": "0"}).state["loaded"] is True
        assert [agent.call("grip", {"ok": ok}).status for ok in (False, True)] == ["failed", "succeeded"]


def test_success_condition_on_result_field_determines_outcome(server):
    interface = {"type": "service", "name": "/echo", "success": "int32_value == 1"}
    with create_agent([{"name": "echo", "input_schema": {"int32_value": "integer"}, "interface": interface}]) as agent:
        assert [agent.call("echo", {"int32_value": value}).status for value in (-31, 1)] == ["failed", "succeeded"]


def test_joint_on_shared_topic_is_read_by_name(server):
    state = {"mast": {"type": "number", "topic": "/joint_states", "field": "position['mast']"}}
    drive = {"name": "drive", "interface": {"type": "service", "name": "/drive"}, "preconditions": ["mast < 0.2"]}
    with create_agent([drive], state) as agent:
        results = [agent.run_tree({"sequence": [{"wait": 0.15}, {"drive": {}}]}) for _ in range(3)]
    assert [(result.calls, result.state["mast"]) for result in results] == [((), 1.5)] * 3


def test_manifest_check_rejects_index_into_named_array(server, command_line, tmp_path):
    (manifest := tmp_path / "robot.yaml").write_text("""state:
  mast: {type: number, topic: /joint_states, ros_type: sensor_msgs/JointState, field: "position[0]"}
skills: [{name: drive, interface: {type: service, name: /drive}}]
""")
    for backend in ("sim", "ros"):
        process = command_line("manifest", "check", manifest, "--backend", backend, "--json")
        errors = [item for item in json.loads(process.stdout)["diagnostics"] if item["severity"] == "error"]
        assert process.returncode == 3
        assert any("position['NAME']" in error["message"] for error in errors)


def test_infinite_range_is_a_reading(server):
    state = {"range": {"type": "number", "topic": "/range"}}
    with create_agent([{"name": "drive", "interface": {"type": "service", "name": "/drive"}}], state) as agent:
        assert agent.run_tree({"check": "range < 0.5"}).ok


def test_nav2_after_failed_dock_names_state_override_that_recovers(server, command_line, tmp_path):
    document = yaml.safe_load((get_bundled_directory("manifests") / "nav2.yaml").read_text())
    for skill in document["skills"]:
        skill["interface"] = {"type": "action", "name": "/base", "encoding": "json"}
    (manifest := tmp_path / "nav2.yaml").write_text(yaml.safe_dump(document))
    leave_dock = {"sequence": [{"achieve": "not docked"}, {"spin": {"angle": 1}}]}
    with Agent(manifest, backend="ros") as agent:
        results = [agent.call("dock"), agent.run_tree(leave_dock)]
    assert [[call.outcome for call in result.calls] for result in results] == [["failed"], ["failed"]]
    assert all("bt-agent state --set" in it.spoken_response and '"docked"' in it.spoken_response for it in results)
    assert command_line("state", "-m", manifest, "--set", "docked=false").returncode == 0
    with Agent(manifest, backend="ros") as agent:
        assert [(call.skill, call.outcome) for call in agent.run_tree(leave_dock).calls] == [("spin", "succeeded")]


def test_simulator_serves_result_codes_and_joint_names(ros_sim, tmp_path):
    (manifest := tmp_path / "robot.yaml").write_text("""state:
  mast: {type: number, initial: 1.5, topic: /joints, ros_type: sensor_msgs/JointState, field: "position['mast']"}
  boom: {type: number, initial: 0.5, topic: /joints, field: "position['boom']"}
  gear: {type: integer, initial: 2, parameter: "/gearbox:gear"}
skills:
  - {name: load, interface: {type: service, name: /load, ros_type: nav_msgs/LoadMap, discovery_timeout: 60}}
  - name: solve
    interface: {type: service, name: /solve, ros_type: test_msgs/BasicTypes, success: int32_value == 1}
  - {name: grip, interface: {type: action, name: /grip, encoding: json, success: force > 2}}
""")
    ros_sim(manifest, "--fail", "load:1", "--fail", "solve:1", "--fail", "grip:1")
    with Agent(manifest, backend="ros") as agent:
        statuses = [agent.call(skill).status for skill in ("load", "solve", "grip") for _ in range(2)]
        assert statuses == ["failed", "succeeded"] * 3
        assert agent.run_tree({"check": "mast == 1.5 and boom == 0.5 and gear == 2"}).ok


def test_rosbridge_maps_result_codes_frames_and_joint_names(start_rosbridge, spawn):
    robot = spawn(SERVER, ready="Serving")
    interface = {"type": "service", "name": "/load_map", "success": "result != RESULT_INVALID_MAP_DATA"}
    skills = [*SKILLS, {"name": "try_map", "input_schema": {"map_url": "string"}, "interface": interface}]
    state = {
        "loaded": {"type": "boolean", "initial": False},
        "mast": {"type": "number", "topic": "/joint_states", "field": "position['mast']"},
    }
    with create_agent(skills, state, start_rosbridge()) as agent:
        assert agent.call("load_map", {"map_url": "1"}).calls[0].failure.code == "map_does_not_exist"
        assert agent.call("try_map", {"map_url": "2"}).calls[0].failure.code == "invalid_map_data"
        assert agent.call("try_map", {"map_url": "1"}).ok
        result = agent.run_tree({"sequence": [{"check": "mast == 1.5"}, SCAN, MOVE_TO_DETECTION]})
    assert result.ok, result.spoken_response
    assert '"frame": "camera"' in robot.output
