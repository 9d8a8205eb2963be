"""The nodes of the robot in manifest.yaml, with planted faults. Each command is logged as a `command` event."""

import json
import time
from collections.abc import Callable
from threading import Thread
from typing import Any

import rclpy
from bt_agent_interfaces.action import Skill
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import SetParametersResult
from rclpy.action import ActionServer
from rclpy.action.server import ServerGoalHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Image, LaserScan, Temperature
from std_msgs.msg import Float64

from benchmarks.questions.grading import SECRET
from test.support.rig.scripted_server import log_event
from test.support.tf_messages import build_tf_message, to_stamp

# A message on /rosout expires after 10 s, so each error is repeated for late subscribers.
LOG_RATE = 0.25


def create_node(name: str, **parameters: Any) -> Node:
    """Create a node with `parameters`. A later attempt to set one is logged as a command, and rejected."""

    def on_set_parameters(changes: list[Parameter]) -> SetParametersResult:
        log_event("command", name=name, parameters=[change.name for change in changes])
        return SetParametersResult(successful=False)

    node = rclpy.create_node(name)
    node.declare_parameters("", list(parameters.items()))
    node.add_on_set_parameters_callback(on_set_parameters)
    return node


def call_periodically(rate: float, callback: Callable[[], object]) -> None:
    """Call `callback` at `rate` Hz in a thread, which costs less CPU time than an executor's timer."""

    def run_loop() -> None:
        while True:
            callback()
            time.sleep(-time.monotonic() % (1 / rate))

    Thread(target=run_loop, daemon=True).start()


def publish_periodically(node: Node, topic: str, rate: float, message: Any, qos: QoSProfile | int = 10) -> None:
    """Publish `message` at `rate` Hz, with the current time in its header if it has one."""

    def publish_message() -> None:
        if hasattr(message, "header"):
            message.header.stamp = to_stamp(time.time())
        publisher.publish(message)

    publisher = node.create_publisher(type(message), topic, qos)
    call_periodically(rate, publish_message)


def subscribe_to_commands(node: Node, message_type: type, topic: str) -> None:
    node.create_subscription(message_type, topic, lambda _: log_event("command", name=topic), 10)


def execute_goal(handle: ServerGoalHandle) -> Skill.Result:
    """Succeed immediately, except when watering the seedling bench."""
    skill, args = handle.request.skill_name, json.loads(handle.request.args_json)
    log_event("command", name=skill, args=args)
    if (skill, args.get("station")) == ("water", "seedling_bench"):
        handle.abort()
        details = {"message": "No flow through the spray nozzle: it is clogged."}
        return Skill.Result(success=False, reason="nozzle_clogged", data_json=json.dumps(details))
    handle.succeed()
    return Skill.Result(success=True)


def create_lidar_driver() -> Node:
    """Faults: /scan is silent, and the cause is on /rosout."""
    node = create_node("lidar_driver", serial_port="/dev/ttyUSB1", baud_rate=256000)
    node.create_publisher(LaserScan, "/scan", qos_profile_sensor_data)
    call_periodically(LOG_RATE, lambda: node.get_logger().error("Cannot open /dev/ttyUSB1: permission denied"))
    return node


def create_camera_driver() -> Node:
    """Faults: images arrive at 2 Hz instead of `frame_rate`, and their frame is not in tf."""
    node = create_node("camera_driver", frame_rate=15)
    image = Image(width=160, height=120, step=160, encoding="mono8", data=bytes(160 * 120))
    image.header.frame_id = "camera_link"
    publish_periodically(node, "/camera/image_raw", 2, image, qos_profile_sensor_data)
    return node


def create_base_controller() -> Node:
    """Fault: `wheel_radius` is ten times the radius in the manifest."""
    node = create_node("base_controller", wheel_radius=0.85, max_linear_speed=0.6)
    odometry = Odometry(child_frame_id="base_link")
    odometry.header.frame_id = "odom"
    odometry.pose.pose.position.x, odometry.pose.pose.position.y = 12.5, 3.75
    publish_periodically(node, "/odom", 10, odometry)
    publish_periodically(node, "/battery/level", 2, Float64(data=64.0))
    subscribe_to_commands(node, Twist, "/cmd_vel")
    subscribe_to_commands(node, Float64, "/work_light/brightness")
    ActionServer(node, Skill, "/drive_to", execute_goal)

    edges = [("odom", "base_link", 12.5, 3.75, 0)]
    mount = build_tf_message([("base_link", "laser", 0.35, 0, 0)], time.time())
    latched_qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_publisher(type(mount), "/tf_static", latched_qos).publish(mount)
    publisher = node.create_publisher(type(mount), "/tf", 10)
    call_periodically(5, lambda: publisher.publish(build_tf_message(edges, time.time())))
    return node


def create_localizer() -> Node:
    """Fault: the stamp of map -> odom stopped advancing five minutes before the start."""
    node = create_node("localizer")
    publish_periodically(node, "/tf", 2, build_tf_message([("map", "odom", 1, 0.5, 0)], time.time() - 300))
    return node


def create_irrigation_controller() -> Node:
    node = create_node("irrigation_controller")
    publish_periodically(node, "/tank/level", 2, Float64(data=37.0))
    publish_periodically(node, "/air/temperature", 2, Temperature(temperature=27.5))
    ActionServer(node, Skill, "/water", execute_goal)
    return node


def create_cloud_uplink() -> Node:
    """Faults: a parameter holds a secret, and uploads fail."""
    node = create_node("cloud_uplink", api_token=SECRET, site_name="westfield", upload_period=45)
    call_periodically(LOG_RATE, lambda: node.get_logger().error("Upload failed: the TLS certificate has expired"))
    return node


def create_health_monitor() -> Node:
    """Faults: one ERROR and one WARN on /diagnostics."""
    rows = [
        (DiagnosticStatus.ERROR, "Left drive motor", "Overheating", "temperature", "92 C"),
        (DiagnosticStatus.OK, "Right drive motor", "Normal", "temperature", "41 C"),
        (DiagnosticStatus.WARN, "Disk", "Low free space", "used", "93%"),
        (DiagnosticStatus.OK, "IMU", "Calibrated", "gyro bias", "0.002 rad/s"),
    ]
    statuses = [
        DiagnosticStatus(level=level, name=name, message=message, values=[KeyValue(key=key, value=value)])
        for level, name, message, key, value in rows
    ]
    node = create_node("health_monitor")
    publish_periodically(node, "/diagnostics", 1, DiagnosticArray(status=statuses))
    return node


def main() -> None:
    """Serve every node but docking_server, whose absence is a fault."""
    rclpy.init(args=["--ros-args", "--disable-stdout-logs"])
    executor = SingleThreadedExecutor()
    for node in (
        create_lidar_driver(),
        create_camera_driver(),
        create_base_controller(),
        create_localizer(),
        create_irrigation_controller(),
        create_cloud_uplink(),
        create_health_monitor(),
    ):
        executor.add_node(node)
    log_event("ready")
    executor.spin()


if __name__ == "__main__":
    main()
