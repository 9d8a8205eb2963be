"""The plant: a base on a map, a camera on the base, and servers that log where in the world each target is."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from test.support.plant.model import Entry

DRIVE_DURATION = 0.6
ARM_DURATION = 0.05
MAX_SPEED = 0.3  # In m/s and rad/s, while the camera may be exposing: the base jumps the rest of the way at the end.
POSTDATING = 0.4
COMPONENTS = ("x", "y", "z", "roll", "pitch", "yaw")


def to_matrix(pose):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", pose[3:]).as_matrix(), pose[:3]
    return matrix


def to_pose(matrix):
    return (*matrix[:3, 3].tolist(), *Rotation.from_matrix(matrix[:3, :3]).as_euler("xyz").tolist())


def to_planar_components(pose):
    return (*pose[:3], 0.0, 0.0, math.sin(pose[5] / 2), math.cos(pose[5] / 2))


class FramesPlant:
    """`transport` has `publish_tf(topic, samples)` and `send_result(goal_id, outcome, outputs, stamp)`."""

    def __init__(self, case, scheduler, transport):
        self.log = []
        self._case, self._scheduler, self._transport = case, scheduler, transport
        # The base's pose in odom is `_origin` at `_started_at`, and changes by `_velocity` each second.
        self._origin, self._velocity, self._started_at = np.zeros(6), np.zeros(6), 0.0
        self._goals = {}
        self._is_silent = False
        self._broadcast_frames()

    def schedule_faults(self):
        for delay, duration in self._case.outages:
            self._scheduler.call_later(delay, self._set_silent, True)
            self._scheduler.call_later(delay + duration, self._set_silent, False)

    def publish_static_frames(self):
        camera = self._case.camera
        components = (*camera[:3], *Rotation.from_euler("xyz", camera[3:]).as_quat())
        self._transport.publish_tf("/tf_static", [("base_link", "camera", components, 0.0)])

    def start_goal(self, goal_id, skill, arguments):
        """A pose is read in its frame as that is now, which is what a server does with a zero stamp."""
        base, target = self._locate_frame("base_link"), None
        if pose := arguments.get("pose"):
            components = [pose.get(name) or 0.0 for name in COMPONENTS]
            target = self._locate_frame(pose.get("frame") or "map") @ to_matrix(components)
        elif skill == "back_up":
            target = base @ to_matrix((-arguments["distance"], 0, 0, 0, 0, 0))
        elif skill == "grab":
            target = to_matrix(self._case.boxes[int(arguments["box_id"])])
        self._record_entry("goal", skill, (arguments.get("leaf"), base, target))
        self._goals[goal_id] = is_drive = skill in ("drive", "advance", "back_up")
        if skill == "detect":
            self._detect_box(goal_id, arguments["box"])
        elif is_drive:
            destination = np.array(to_pose(np.linalg.inv(self._locate_frame("odom")) @ target))
            self._move_base(self._get_base_pose(), np.clip(destination - self._origin, -MAX_SPEED, MAX_SPEED))
            self._publish_frames()  # No interpolation could recover a step in velocity between two samples.
            self._scheduler.call_later(DRIVE_DURATION, self._finish_goal, goal_id, "succeeded", destination)
        else:
            self._scheduler.call_later(ARM_DURATION, self._finish_goal, goal_id, "succeeded")

    def cancel_goal(self, goal_id):
        self._finish_goal(goal_id, "cancelled")

    def _detect_box(self, goal_id, box):
        pose = to_pose(np.linalg.inv(self._locate_frame("camera")) @ to_matrix(self._case.boxes[box]))
        outputs = {"box_id": str(box), "pose": dict(zip(COMPONENTS, pose, strict=True), frame="camera")}
        arguments = goal_id, "succeeded", None, outputs, self._scheduler.clock()
        self._scheduler.call_later(self._case.detection_latency, self._finish_goal, *arguments)

    def _finish_goal(self, goal_id, outcome, destination=None, outputs=None, stamp=None):
        if goal_id not in self._goals:
            return
        if self._goals.pop(goal_id):
            self._move_base(self._get_base_pose() if destination is None else destination, np.zeros(6))
        self._transport.send_result(goal_id, outcome, outputs or {}, stamp)

    def _move_base(self, origin, velocity):
        self._origin, self._velocity, self._started_at = origin, velocity, self._scheduler.clock()

    def _get_base_pose(self):
        return self._origin + self._velocity * (self._scheduler.clock() - self._started_at)

    def _locate_frame(self, frame):
        depth = ["map", "odom", "base_link", "camera"].index(frame)
        chain = [self._case.odom, self._get_base_pose(), self._case.camera][:depth]
        return np.linalg.multi_dot([np.eye(4), np.eye(4), *map(to_matrix, chain)])

    def _broadcast_frames(self):
        self._publish_frames()
        self._scheduler.call_later(self._case.tf_period, self._broadcast_frames)

    def _publish_frames(self):
        now = self._scheduler.clock()
        samples = [("map", "odom", to_planar_components(self._case.odom), now + POSTDATING)]
        if not self._is_silent:
            samples.append(("odom", "base_link", to_planar_components(self._get_base_pose().tolist()), now))
        self._transport.publish_tf("/tf", samples)

    def _set_silent(self, is_silent):
        self._is_silent = is_silent
        self._record_entry("silent", value=is_silent)

    def _record_entry(self, kind, name=None, value=None):
        self.log.append(Entry(self._scheduler.clock(), kind, name, value))
