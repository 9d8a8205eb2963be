"""tf over real DDS, on both ROS back ends, against a base that drives in a circle."""

import math
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random

import pytest

from bt_agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.traces.reader import read_trace
from bt_agent.traces.replay import replay_trace
from bt_agent.tree.formats.parser import parse_tree
from test.support.tf_messages import TF_TYPE, build_tf_message, to_stamp

MANIFEST = f"""
tf: {{max_age: 0.7, ros_type: {TF_TYPE}}}
zones: {{stairs: {{x: [-9, -8], y: [-9, 9], forbidden: true}}}}
state: {{base: {{type: pose, tf: {{frame: map, child_frame: base_link}}}}}}
skills:
  - name: detect
    input_schema: {{label: {{type: string, default: box}}}}
    output_schema: {{pose: pose}}
    interface: {{type: service, name: /detect, discovery_timeout: 30, ros_type: bt_agent_interfaces/srv/DetectObject}}
    timeout: 20
  - name: reach
    input_schema: {{pose: {{type: pose, frame: base_link}}}}
    interface: {{type: topic, name: /reach, discovery_timeout: 30, ros_type: geometry_msgs/msg/PoseStamped}}
  - name: back_up
    input_schema: {{data: number}}
    motion: {{x: "${{-data}}"}}
    interface: {{type: topic, name: /back_up, ros_type: std_msgs/msg/Float64}}
"""
BOX, ODOM_X, CAMERA_X = complex(3, 1), 0.25, 0.5


class CirclingRobot:
    """Its base turns at 1 rad/s on a circle of radius 1 m about odom's origin, until `parked_at`."""

    def __init__(self, node, is_simulated):
        from bt_agent_interfaces.srv import DetectObject
        from geometry_msgs.msg import PoseStamped
        from rosgraph_msgs.msg import Clock

        from bt_agent.robots.ros.node_handle import LATCHED

        self.targets, self.is_publishing, self.parked_at, self.lag = [], True, math.inf, 0.0
        self._epoch = time.time() - 50 if is_simulated else 0.0
        message = build_tf_message([("base_link", "camera", CAMERA_X, 0, 0)], 0)
        node.create_publisher(type(message), "/tf_static", LATCHED).publish(message)
        self._publisher = node.create_publisher(type(message), "/tf", 100)
        node.create_timer(0.02, self._publish_transforms)
        node.create_service(DetectObject, "/detect", self._detect_box)
        node.create_subscription(PoseStamped, "/reach", self.targets.append, 10)
        if is_simulated:
            clock_publisher = node.create_publisher(Clock, "/clock", 10)
            node.create_timer(0.02, lambda: clock_publisher.publish(Clock(clock=to_stamp(self.get_time()))))

    def get_time(self):
        return time.time() - self._epoch

    def get_heading(self, stamp):
        """Return the base's heading as a unit complex number, which is also its position in odom."""
        return complex(math.cos(angle := min(stamp, self.parked_at)), math.sin(angle))

    def locate_box(self, stamp):
        """Return the box's position in base_link."""
        return (BOX - ODOM_X) / self.get_heading(stamp) - 1

    def _publish_transforms(self):
        heading = self.get_heading(stamp := self.get_time() - self.lag)
        edges = [("odom", "base_link", heading.real, heading.imag, math.atan2(heading.imag, heading.real))]
        if self.is_publishing:
            self._publisher.publish(build_tf_message(edges, stamp))
            self._publisher.publish(build_tf_message([("map", "odom", ODOM_X, 0, 0)], stamp + 0.5))  # As AMCL does.

    def _detect_box(self, _, response):
        """Reply with a stamp that tf has yet to reach, and park a moment later."""
        position = self.locate_box(stamp := self.get_time()) - CAMERA_X
        response.success, response.pose.header.frame_id, response.pose.header.stamp = True, "camera", to_stamp(stamp)
        response.pose.pose.position.x, response.pose.pose.position.y = position.real, position.imag
        self.parked_at = min(self.parked_at, stamp + 0.2)
        return response


@pytest.fixture
def start_robot(ros_domain):
    from bt_agent.robots.ros.node_handle import NodeHandle, close_context, open_context
    from bt_agent.robots.ros.spinning import spin_in_thread

    with ExitStack() as resources:

        def start_robot(is_simulated=False):
            resources.callback(close_context, context := open_context([]))
            robot = CirclingRobot(node := NodeHandle("robot", context).node, is_simulated)
            resources.enter_context(spin_in_thread(node))
            return robot, node

        yield start_robot


def run_steps(agent, steps):
    result = agent.run_tree(parse_tree(parse_document(f"sequence: [{steps}]")))
    (replay,) = replay_trace(read_trace(Path(result.trace)))
    assert (replay.divergence, replay.status) == (None, result.status)
    return result


@pytest.mark.parametrize("is_simulated", [False, True], ids=["wall_time", "sim_time"])
def test_detection_from_moving_base_reaches_server_in_place_until_tf_is_stale(backend, start_robot, is_simulated):
    (name, options), (robot, _) = backend, start_robot(is_simulated)
    options |= {"ros_args": ["-p", f"use_sim_time:={is_simulated}"]} if name == "ros" else {}
    with Agent(parse_manifest(parse_document(MANIFEST)), backend=name, **options) as agent:
        steps = 'wait: 0.1, {detect: {}, as: box}, wait: 0.7, reach: {pose: $box.pose}, check: "base.z == 0"'
        result = run_steps(agent, steps)
        assert result.ok, result.spoken_response
        base = result.state["base"]
        assert complex(base["x"] - ODOM_X, base["y"]) == pytest.approx(robot.get_heading(math.inf))

        robot.is_publishing, robot.lag = not is_simulated, 5.0  # A late publisher is as stale as a silent one.
        result = run_steps(agent, "wait: 0.8, reach: {pose: {x: 1, y: 0}}")
        assert [diagnostic.code for diagnostic in result.diagnostics] == ["stale_state"]
        assert "from 'base_link' to 'map'" in result.diagnostics[0].message
        assert "base" not in agent.state()
    (target,) = robot.targets
    position = complex(target.pose.position.x, target.pose.position.y)
    assert (target.header.frame_id, position) == ("base_link", pytest.approx(robot.locate_box(math.inf), abs=1e-3))


def test_first_run_with_late_broadcaster_starts_after_its_frames_arrive(start_robot):
    robot, _ = start_robot()
    robot.is_publishing = False
    manifest = parse_manifest(parse_document(MANIFEST) | {"state": {}})
    with Agent(manifest, backend="ros", ros_args=[]) as agent:
        threading.Timer(1.0, setattr, [robot, "is_publishing", True]).start()
        result = run_steps(agent, "{detect: {}, as: box}, reach: {pose: $box.pose}")
    assert result.ok, result.spoken_response


def test_parse_tf_message_with_names_of_any_length_inverts_rclpy_serialisation():
    from rclpy.serialization import serialize_message

    from bt_agent.robots.ros.transforms import parse_tf_message

    rng = Random(0)
    for count in range(20):
        edges = [("é" * rng.randrange(9), "c" * rng.randrange(9), rng.random(), rng.random(), 0) for _ in range(count)]
        expected = [(parent, child, (x, y, 0, 0, 0, 0, 1), 7.25) for parent, child, x, y, _ in edges]
        assert list(parse_tf_message(serialize_message(build_tf_message(edges, 7.25)))) == expected


def test_manifest_that_needs_no_tf_does_not_subscribe(start_robot, wait_until):
    _, node = start_robot()
    skill = parse_document(MANIFEST)["skills"][1] | {"input_schema": {"pose": "pose"}}
    with Agent(parse_manifest({"skills": [skill]}), backend="ros", ros_args=[]) as agent:
        assert agent.call("reach", {"pose": {"x": 1, "y": 0}}).ok
        client_node = agent.robot.node_handle.node
        wait_until(lambda: client_node.count_publishers("/tf"))
        assert agent.call("reach", {"pose": {"x": 1, "y": 0}}).ok
        assert [node.count_subscribers(topic) for topic in ("/tf", "/tf_static")] == [0, 0]


def test_served_simulator_publishes_frames_that_follow_its_motion(ros_sim, tmp_path, wait_until):
    (path := tmp_path / "robot.yaml").write_text(MANIFEST)
    ros_sim(path, "--state", "base={x: -6, y: 0}")
    with Agent(path, backend="ros", ros_args=[]) as agent:
        assert agent.call("back_up", {"data": 1.5}).ok
        wait_until(lambda: agent.state()["base"]["x"] == -7.5)
        assert "enters the forbidden zone stairs" in agent.call("back_up", {"data": 1.5}).diagnostics[0].message
