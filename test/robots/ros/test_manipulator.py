"""The nav2 and moveit manifests as one robot, against stand-in servers with a moving tf tree."""

import math
import re
from contextlib import closing
from importlib.util import find_spec

import numpy as np
import pytest

from bt_agent import Agent
from bt_agent.bundled import get_bundled_directory
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.draft.manifest import draft_manifest
from bt_agent.robots.ros import graph_introspection, graph_sampling
from test.support.manipulator import (
    JOINTS,
    REAL_PACKAGES,
    TEST_PACKAGE,
    Manipulator,
    compute_errors,
    get_goal_pose,
    to_matrix,
)

ROBOT = """
include: [nav2.yaml, moveit.yaml]
tf: {fixed_frame: odom}
override:
  types:
    waypoint: {shelf: {pose: {x: 3.5, y: 2.3, yaw: 1.5708}}}
"""
SHELF = to_matrix(3.5, 2.3, yaw=1.5708)
BOXES = [SHELF @ to_matrix(0.55, 0.2, 0.6, 0.2, -0.3, 0.7), SHELF @ to_matrix(0.6, -0.15, 0.9, -0.1, 0.25, -2.0)]
CUP = SHELF @ to_matrix(0.5, 0, 0.6)
BOX_ON_STAIRS = SHELF @ to_matrix(0.85, 0, 0.6)
BIN = to_matrix(0.1, 0.45, 0.35, roll=3.14159)
# Pick every box on the shelf and put them in the bin.
CLEAR_SHELF = {
    "sequence": [{"go_to": {"waypoint": "shelf"}}, {"move_all": {"label": "box", "source": "shelf", "place": "bin"}}]
}


@pytest.fixture(scope="module", params=[False, True], ids=["test_types", "real_types"])
def has_real_types(request):
    if request.param and not all(map(find_spec, REAL_PACKAGES)):
        pytest.skip(f"{', '.join(REAL_PACKAGES)} come only with a ROS install")
    return request.param


@pytest.fixture(scope="module")
def servers(has_real_types):
    with closing(Manipulator(has_real_types)) as manipulator:
        yield manipulator


@pytest.fixture(scope="module")
def agent(servers, has_real_types, tmp_path_factory):
    directory = tmp_path_factory.mktemp("robot")
    texts = {name: (get_bundled_directory("manifests") / name).read_text() for name in ("nav2.yaml", "moveit.yaml")}
    for name, text in (texts | {"robot.yaml": ROBOT}).items():
        (directory / name).write_text(text if has_real_types else re.sub("|".join(REAL_PACKAGES), TEST_PACKAGE, text))
    with Agent(directory / "robot.yaml", backend="ros") as agent:
        yield agent


@pytest.fixture
def robot(servers, agent):
    servers.reset_world([("box", BOXES[0]), ("cup", CUP), ("box", BOXES[1])])
    assert agent.call("open_gripper").ok
    servers.goals.clear()
    return servers


def get_goal_kinds(robot):
    return " ".join(kind for kind, _ in robot.goals)


def test_move_all_with_moving_frames_grasps_each_box_and_puts_it_in_bin(robot, agent):
    def move_base(kind):
        if kind == "open":
            robot.base = robot.base @ to_matrix(-0.02, 0.015, yaw=0.03)
            robot.localisation_error = robot.localisation_error @ to_matrix(0.01, -0.01)

    robot.on_goal = move_base
    result = agent.run_tree(CLEAR_SHELF)

    assert result.ok, result.spoken_response
    assert get_goal_kinds(robot) == "navigate posture" + " pose open pose close pose pose open" * 2
    errors = [
        compute_errors(grasp, box @ to_matrix(roll=math.pi)) for grasp, box in zip(robot.grasps, BOXES, strict=True)
    ]
    assert all(distance < 0.001 and degrees < 0.1 for distance, degrees in errors), errors
    poses = [get_goal_pose(goal) for kind, goal in robot.goals if kind == "pose"]
    assert np.linalg.inv(poses[1]) @ poses[2] == pytest.approx(to_matrix(z=-0.1), abs=1e-6)
    assert [poses[3], poses[7]] == [pytest.approx(BIN, abs=1e-6)] * 2
    assert robot.held_index is None and robot.objects[1][1] is CUP
    assert robot.joints["shoulder_lift"] == -1.8
    requests = [goal.request for kind, goal in robot.goals if kind in {"posture", "pose"}]
    assert [request.max_velocity_scaling_factor for request in requests] == [0.1, *[0.1, 0.05, 0.05, 0.1] * 2]


def test_move_all_with_stale_transform_names_frames_and_sends_no_grasp(robot, agent):
    def stop_odometry(kind):
        if kind == "open":
            robot.is_odometry_published, robot.base = False, robot.base @ to_matrix(-0.1)
            robot.run_publishers(agent.manifest.tf.max_age)

    robot.on_goal = stop_odometry
    result = agent.run_tree(CLEAR_SHELF)

    assert (result.status, get_goal_kinds(robot)) == ("failed", "navigate posture pose open")
    assert result.diagnostics[0].code == "stale_state"
    assert all(frame in result.diagnostics[0].message for frame in ("camera", "base_link", "odom"))


def test_move_all_with_box_in_forbidden_zone_sends_no_pose(robot, agent):
    robot.objects[0][1] = BOX_ON_STAIRS
    result = agent.run_tree(CLEAR_SHELF)

    assert (result.status, get_goal_kinds(robot)) == ("failed", "navigate posture")
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["outside_zone"]
    assert "forbidden zone stairs" in result.spoken_response


def test_move_all_with_moveit_error_fails_with_its_code_and_does_not_grip(robot, agent):
    robot.on_goal = lambda kind: setattr(robot, "error_code", -31 if robot.goals[-2:][0][0] == "open" else 1)
    result = agent.run_tree(CLEAR_SHELF)

    assert (result.status, get_goal_kinds(robot)) == ("failed", "navigate posture pose open pose")
    assert result.calls[-1].failure.code == "no_ik_solution"
    assert "NO IK SOLUTION" in result.spoken_response


def test_grasp_when_moveit_reports_success_without_moving_does_not_grip(robot, agent):
    robot.is_execution_allowed = False
    result = agent.call("grasp_at", {"pose": {"x": 0.5, "y": 0, "z": 0.3, "frame": "base_link"}})
    assert (result.status, get_goal_kinds(robot)) == ("failed", "pose open pose")


def test_move_joints_sends_only_trajectories_within_position_and_speed_limits(robot, agent):
    angles = dict(zip(JOINTS, [0.1, -1.0, 2.0, 0.4, 0.5, 0.6], strict=True))
    changes = [{"elbow": 2.9}, {"seconds": 3.9}, {"seconds": 4.5}]
    results = [agent.call("move_joints", angles | change) for change in changes]

    assert [[error.code for error in it.diagnostics] for it in results] == [
        ["out_of_range"],
        ["precondition_unmet"],
        [],
    ]
    ((_, goal),) = robot.goals
    assert (robot.joints, [tolerance.name for tolerance in goal.goal_tolerance]) == (angles, list(JOINTS))
    assert (goal.trajectory.points[0].time_from_start.sec, goal.goal_time_tolerance.sec) == (4, 1)


def test_close_gripper_limits_force_and_fails_on_nothing(robot, agent):
    excessive, empty = (agent.call("close_gripper", {"force": force}) for force in (41, 15))
    assert (excessive.status, empty.status, empty.state["holding"]) == ("rejected", "failed", None)
    assert [goal.command.max_effort for _, goal in robot.goals] == [15]


def test_draft_has_joints_frames_parameters_and_detections(robot, monkeypatch):
    monkeypatch.setattr(graph_sampling, "SAMPLE_DURATION", 0.5)
    robot.node.declare_parameter("limits.payload", 2.5)
    draft = draft_manifest(graph_introspection.take_snapshot())

    document = parse_document(re.sub(r"(?m)^#  ", "  ", draft).replace(", max_age: }", "}"))
    (gripper,) = (skill for skill in document["skills"] if skill["name"] == "gripper_cmd")
    assert gripper["interface"]["success"] == "(reached_goal or stalled)"
    assert re.search("# /move_action .* bundled moveit manifest", draft)
    skills = [{"name": "grip", "interface": gripper["interface"]}]
    state = parse_manifest({"state": document["state"], "skills": skills}).state
    assert [state[joint].field for joint in JOINTS] == [f"position['{joint}']" for joint in JOINTS]
    assert [state[name].tf.frame for name in ("base_link_pose", "tcp_pose")] == ["map", "base_link"]
    assert state["manipulator_limits_payload"].parameter == "/manipulator:limits.payload"
    assert state["detections"].field["class_id"] == "detections.results[0].hypothesis.class_id"
    assert robot.goals == []
