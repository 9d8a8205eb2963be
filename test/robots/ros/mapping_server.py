"""A robot with standard message types. It prints each pose that its arm receives, as one line of JSON."""

import json
from contextlib import suppress

import rclpy
from bt_agent_interfaces.action import MoveTo, Skill
from bt_agent_interfaces.srv import DetectObject
from geometry_msgs.msg import Point, Pose, Quaternion
from nav_msgs.srv import GetMap, LoadMap
from rclpy.action import ActionServer
from rclpy.executors import ExternalShutdownException
from sensor_msgs.msg import JointState, Range
from std_srvs.srv import Trigger
from test_msgs.srv import BasicTypes


def detect_object(request, response):
    """Return the quaternion that `request.label` holds as JSON."""
    x, y, z, w = map(float, json.loads(request.label))
    response.success, response.pose.header.frame_id = True, "map"
    response.pose.pose = Pose(position=Point(x=1.0, y=2.0), orientation=Quaternion(x=x, y=y, z=z, w=w))
    return response


def get_map(_, response):
    """Return `map.info.origin`, a bare Pose two levels under its header."""
    response.map.header.frame_id = "camera"
    response.map.info.origin.position = Point(x=1.0, y=2.0)
    return response


def move_arm(handle):
    target = handle.request.target_pose
    orientation = [getattr(target.pose.orientation, axis) for axis in "xyzw"]
    print(json.dumps({"frame": target.header.frame_id, "x": target.pose.position.x, "orientation": orientation}))
    handle.succeed()
    return MoveTo.Result(success=True)


def run_skill(handle):
    """Succeed, with the arguments as the result's data."""
    handle.succeed()
    return Skill.Result(success=True, data_json=handle.request.args_json)


def run_base_skill(handle):
    """Abort `dock`, and then `undock` as Nav2 on Jazzy does when the robot is not docked."""
    is_docking = handle.request.skill_name in {"dock", "undock"}
    (handle.abort if is_docking else handle.succeed)()
    return Skill.Result(success=not is_docking)


def publish_readings():
    joints.publish(JointState(name=["boom", "mast"], position=[0.1, 1.5]))
    joints.publish(JointState(name=["wheel"], position=[0.0]))
    ranges.publish(Range(range=float("-inf")))


rclpy.init()
node = rclpy.create_node("mapping_server")
node.create_service(DetectObject, "/detect", detect_object)
node.create_service(GetMap, "/scan", get_map)
node.create_service(LoadMap, "/load_map", lambda request, _: LoadMap.Response(result=int(request.map_url)))
node.create_service(BasicTypes, "/echo", lambda request, _: BasicTypes.Response(int32_value=request.int32_value))
node.create_service(Trigger, "/drive", lambda *_: Trigger.Response(success=True))
ActionServer(node, MoveTo, "/move", move_arm)
ActionServer(node, Skill, "/skill", run_skill)
ActionServer(node, Skill, "/base", run_base_skill)
joints = node.create_publisher(JointState, "/joint_states", 10)
ranges = node.create_publisher(Range, "/range", 10)
node.create_timer(0.1, publish_readings)
print("Serving")
with suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
