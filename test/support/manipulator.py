"""Stand-in servers of a mobile manipulator, which keep the true geometry as 4x4 matrices and log each goal.

The tf tree is map -> odom -> base_link -> {tcp, head -> camera}. The head pans continuously, and detections are late.
"""

import math
import threading
import time
from collections import deque
from importlib import import_module

import numpy as np
import rclpy
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from rclpy.action import ActionServer
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import BatteryState, JointState
from std_msgs.msg import Header

TEST_PACKAGE = "bt_agent_test_interfaces"
REAL_PACKAGES = ("control_msgs", "moveit_msgs", "nav2_msgs", "tf2_msgs", "vision_msgs")
JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
PERIOD = 0.05
DETECTION_DELAY = 4  # In periods.
FINGER_REACH = 0.01


def _join_parts(position, rotation):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation.as_matrix(), position
    return matrix


def to_matrix(x=0.0, y=0.0, z=0.0, roll=0.0, pitch=0.0, yaw=0.0):
    return _join_parts([x, y, z], Rotation.from_euler("xyz", [roll, pitch, yaw]))


def compute_errors(first, second):
    """Return the distance in metres and the angle in degrees between two poses."""
    difference = np.linalg.inv(first) @ second
    return np.linalg.norm(difference[:3, 3]), math.degrees(Rotation.from_matrix(difference[:3, :3]).magnitude())


ODOM = to_matrix(0.4, -0.3, yaw=0.2)
CAMERA = to_matrix(0.05, roll=-1.9, yaw=-math.pi / 2)


class Manipulator:
    """`objects` has each label and pose in `map`. `on_goal(kind)` may inject a fault before a goal is executed."""

    def __init__(self, has_real_types):
        def import_types(name):
            return import_module(name if has_real_types else f"{TEST_PACKAGE}.{name.partition('.')[2]}")

        self._vision, self._tf = import_types("vision_msgs.msg"), import_types("tf2_msgs.msg").TFMessage
        self._context = rclpy.Context()
        self._context.init([])
        self.node = node = rclpy.create_node("manipulator", context=self._context)
        self._history = deque(maxlen=DETECTION_DELAY)
        self.reset_world([])
        self._tf_publisher = node.create_publisher(self._tf, "/tf", 100)
        self._joint_publisher = node.create_publisher(JointState, "/joint_states", 1)
        self._battery_publisher = node.create_publisher(BatteryState, "/battery_state", 1)
        self._detection_publisher = node.create_publisher(self._vision.Detection3DArray, "/detections", 1)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        static = self._tf(transforms=[_to_transform(Header(frame_id="head"), "camera", CAMERA)])
        node.create_publisher(self._tf, "/tf_static", latched).publish(static)
        control = import_types("control_msgs.action")
        for action_type, name, execute in (
            (import_types("nav2_msgs.action").NavigateToPose, "/navigate_to_pose", self._navigate),
            (import_types("moveit_msgs.action").MoveGroup, "/move_action", self._move_arm),
            (control.GripperCommand, "/gripper_controller/gripper_cmd", self._move_gripper),
            (control.FollowJointTrajectory, "/joint_trajectory_controller/follow_joint_trajectory", self._move_joints),
        ):
            self._serve_action(action_type, name, execute)
        node.create_timer(PERIOD, self._publish_state)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        self._is_closed = False
        self._thread = threading.Thread(target=self._spin_executor)
        self._thread.start()

    def reset_world(self, objects):
        self.base, self.tool, self.joints = to_matrix(), to_matrix(0.3, 0, 0.8), dict.fromkeys(JOINTS, 0.0)
        self.objects, self.held_index = [list(item) for item in objects], None
        self.goals, self.grasps = [], []  # Each goal's kind and message; each grasp's pose in `map`.
        self.on_goal = lambda kind: None
        self.is_odometry_published = self.is_execution_allowed = True
        self.error_code, self.localisation_error = 1, to_matrix()

    def run_publishers(self, duration):
        """Keep publishing for `duration` seconds, from inside a goal."""
        for _ in range(round(duration / PERIOD)):
            self._publish_state()
            time.sleep(PERIOD)

    def close(self):
        self._is_closed = True
        self._thread.join()
        self._executor.shutdown()
        for server in list(self.node.waitables):  # destroy_node leaves action servers on the graph.
            server.destroy()
        self.node.destroy_node()
        self._context.shutdown()
        self._context.destroy()

    def _spin_executor(self):
        while not self._is_closed:
            self._executor.spin_once(PERIOD)

    def _serve_action(self, action_type, name, execute):
        def execute_goal(handle):
            is_successful = execute(handle.request, result := action_type.Result())
            self.run_publishers(PERIOD)
            (handle.succeed if is_successful else handle.abort)()
            return result

        ActionServer(self.node, action_type, name, execute_goal)

    def _log_goal(self, kind, goal):
        self.goals.append((kind, goal))
        self.on_goal(kind)

    def _navigate(self, goal, result):
        self._log_goal("navigate", goal)
        self.base = _from_pose(goal.pose.pose.position, goal.pose.pose.orientation) @ to_matrix(0.04, -0.03, yaw=0.05)
        return goal.pose.header.frame_id == "map"

    def _move_arm(self, goal, result):
        (constraints,) = goal.request.goal_constraints
        self._log_goal("posture" if constraints.joint_constraints else "pose", goal)
        result.error_code.val = self.error_code
        if self.error_code == 1 and self.is_execution_allowed:
            self.joints |= {joint.joint_name: joint.position for joint in constraints.joint_constraints}
            self.tool = self.tool if constraints.joint_constraints else get_goal_pose(goal)
        return self.error_code == 1

    def _move_joints(self, goal, result):
        self._log_goal("joints", goal)
        self.joints |= zip(goal.trajectory.joint_names, goal.trajectory.points[-1].positions, strict=True)
        return True

    def _move_gripper(self, goal, result):
        self._log_goal("open" if goal.command.position else "close", goal)
        tool = self.base @ self.tool
        if goal.command.position and self.held_index is not None:
            self.objects[self.held_index][1], self.held_index = tool, None
        elif not goal.command.position:
            self.grasps.append(tool)
            distances = (compute_errors(tool, pose)[0] for _, pose in self.objects)
            self.held_index = next((index for index, it in enumerate(distances) if it < FINGER_REACH), None)
        result.stalled = self.held_index is not None
        result.reached_goal = not result.stalled
        return True

    def _publish_state(self):
        stamp = self.node.get_clock().now().to_msg()
        head = to_matrix(0.1, 0, 1.2, yaw=0.4 * math.sin(3 * time.monotonic()))
        edges = [
            ("map", "odom", self.localisation_error @ ODOM),
            ("base_link", "head", head),
            ("base_link", "tcp", self.tool),
        ]
        edges += [("odom", "base_link", np.linalg.inv(ODOM) @ self.base)] if self.is_odometry_published else []
        transforms = [_to_transform(Header(stamp=stamp, frame_id=parent), *edge) for parent, *edge in edges]
        self._tf_publisher.publish(self._tf(transforms=transforms))
        self._joint_publisher.publish(JointState(name=list(self.joints), position=list(self.joints.values())))
        self._battery_publisher.publish(BatteryState(percentage=0.8))
        self._history.append(self._detect_objects(Header(stamp=stamp, frame_id="camera"), self.base @ head @ CAMERA))
        self._detection_publisher.publish(self._history[0])

    def _detect_objects(self, header, camera):
        message = self._vision.Detection3DArray(header=header)
        for label, pose in self.objects:
            hypothesis = self._vision.ObjectHypothesis(class_id=label, score=0.9)
            detection = self._vision.Detection3D(results=[self._vision.ObjectHypothesisWithPose(hypothesis=hypothesis)])
            position, orientation = _split_matrix(np.linalg.inv(camera) @ pose, Point)
            detection.bbox.center = Pose(position=position, orientation=orientation)
            message.detections.append(detection)
        return message


def get_goal_pose(goal):
    """Return the pose of `tcp` in `base_link` that a MoveGroup goal constrains."""
    (constraints,) = goal.request.goal_constraints
    (position,), (orientation,) = constraints.position_constraints, constraints.orientation_constraints
    assert {(it.header.frame_id, it.link_name, it.weight) for it in (position, orientation)} == {
        ("base_link", "tcp", 1)
    }
    return _from_pose(position.constraint_region.primitive_poses[0].position, orientation.orientation)


def _from_pose(point, quaternion):
    rotation = Rotation.from_quat([quaternion.x, quaternion.y, quaternion.z, quaternion.w])
    return _join_parts([point.x, point.y, point.z], rotation)


def _split_matrix(matrix, point_type):
    point, quaternion = matrix[:3, 3].tolist(), Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist()
    return point_type(**dict(zip("xyz", point, strict=True))), Quaternion(**dict(zip("xyzw", quaternion, strict=True)))


def _to_transform(header, child, matrix):
    translation, rotation = _split_matrix(matrix, Vector3)
    transform = Transform(translation=translation, rotation=rotation)
    return TransformStamped(header=header, child_frame_id=child, transform=transform)
