"""The nav2 and turtlesim manifests, driving stub servers of the real types, where those are installed."""

import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from geometry_msgs.msg import TransformStamped
from rclpy.action import ActionServer
from sensor_msgs.msg import BatteryState
from std_msgs.msg import Header

from bt_agent.agent import Agent
from bt_agent.robots.ros.node_handle import LATCHED

BASE_AT_ORIGIN = TransformStamped(header=Header(frame_id="map"), child_frame_id="base_link")


def run_steps(peer, manifest, *steps):
    with Agent(manifest, backend="ros") as agent, ThreadPoolExecutor(1) as pool:
        return peer.wait_for_result(pool.submit(agent.run_tree, {"sequence": list(steps)}))


def create_stub_server(peer, action_type, name, **failure):
    goals = []

    def execute_goal(handle):
        goals.append(handle.request)
        handle.publish_feedback(action_type.Feedback())
        (handle.abort if failure else handle.succeed)()
        return action_type.Result(**failure)

    ActionServer(peer.node, action_type, name, execute_goal)
    return goals


def test_nav2_manifest_on_stub_servers_sends_expected_goals(peer):
    nav2 = pytest.importorskip("nav2_msgs.action", reason="nav2_msgs comes only with a ROS install")
    drives = create_stub_server(peer, nav2.NavigateToPose, "/navigate_to_pose")
    spins = create_stub_server(peer, nav2.Spin, "/spin")
    waits = create_stub_server(peer, nav2.Wait, "/wait")
    docks = create_stub_server(peer, nav2.DockRobot, "/dock_robot")
    undocks = create_stub_server(peer, nav2.UndockRobot, "/undock_robot")
    reverses = create_stub_server(peer, nav2.BackUp, "/backup", error_code=nav2.BackUp.Result.COLLISION_AHEAD)
    routes = create_stub_server(peer, nav2.FollowWaypoints, "/follow_waypoints")
    tf_message = pytest.importorskip("tf2_msgs.msg").TFMessage(transforms=[BASE_AT_ORIGIN])
    peer.node.create_publisher(type(tf_message), "/tf_static", LATCHED).publish(tf_message)
    battery = peer.node.create_publisher(BatteryState, "/battery_state", 1)
    peer.node.create_timer(0.1, lambda: battery.publish(BatteryState(percentage=0.5)))

    result = run_steps(
        peer,
        "nav2",
        {"go_to": {"waypoint": "front door"}},
        {"go_to_pose": {"pose": {"x": 1, "y": -1}}},
        {"follow_waypoints": {"waypoints": ["office", "kitchen"]}},
        {"spin": {"angle": 1.5}},
        {"stand_still": {"seconds": 2.5}},
        {"dock": {}},
        {"undock": {}},
        {"back_up": {"distance": 0.5}},
    )

    assert [call.outcome for call in result.calls] == ["succeeded"] * 7 + ["failed"], result.spoken_response
    assert result.calls[-1].failure.code == "collision_ahead"
    poses = [(goal.pose.header.frame_id, goal.pose.pose.position.x, goal.pose.pose.position.y) for goal in drives]
    assert poses == [("map", 0.5, -2), ("map", 1, -1)]
    assert drives[0].pose.pose.orientation.z == pytest.approx(math.sin(-1.57 / 2))
    assert [(pose.header.frame_id, pose.pose.position.x) for pose in routes[0].poses] == [("map", -2), ("map", 2)]
    assert (spins[0].target_yaw, spins[0].time_allowance.sec) == (1.5, 20)
    assert (waits[0].time.sec, waits[0].time.nanosec) == (2, 500_000_000)
    assert (docks[0].use_dock_id, docks[0].dock_id, len(undocks)) == (True, "home_dock", 1)
    assert (reverses[0].target.x, reverses[0].speed) == (0.5, pytest.approx(0.1))


def test_turtlesim_manifest_on_stub_servers_sends_expected_requests(peer):
    srv = pytest.importorskip("turtlesim.srv", reason="turtlesim comes only with a ROS install")
    from turtlesim.action import RotateAbsolute
    from turtlesim.msg import Pose

    requests = []
    for service_type, name in (
        (srv.TeleportRelative, "teleport_relative"),
        (srv.TeleportAbsolute, "teleport_absolute"),
        (srv.SetPen, "set_pen"),
    ):
        peer.node.create_service(
            service_type, f"/turtle1/{name}", lambda request, response: requests.append(request) or response
        )
    turns = create_stub_server(peer, RotateAbsolute, "/turtle1/rotate_absolute")
    pose = peer.node.create_publisher(Pose, "/turtle1/pose", 1)
    peer.node.create_timer(0.1, lambda: pose.publish(Pose(x=1.0, y=2.0, theta=0.5)))

    result = run_steps(
        peer,
        "turtlesim",
        {"pen_up": {}},
        {"move_to": {"target": {"x": 2, "y": 3, "yaw": 1}}},
        {"pen_down": {"red": 10}},
        {"forward": {"distance": 2}},
        {"turn": {"angle": 1}},
        {"face": {"theta": 3}},
    )

    assert result.ok, result.spoken_response
    assert requests == [
        srv.SetPen.Request(off=1),
        srv.TeleportAbsolute.Request(x=2.0, y=3.0, theta=1.0),
        srv.SetPen.Request(r=10, g=255, b=255, width=3),
        srv.TeleportRelative.Request(linear=2.0),
        srv.TeleportRelative.Request(angular=1.0),
    ]
    assert turns[0].theta == 3
    assert result.state["turtle"] == {"x": 1, "y": 2, "yaw": 0.5}
