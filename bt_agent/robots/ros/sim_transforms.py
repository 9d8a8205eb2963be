"""Publish a simulated world's frames on /tf and /tf_static."""

import time
from collections.abc import Mapping

from bt_agent.geometry.transform import Components, Transform
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.ros.messages import load_type, to_message
from bt_agent.robots.ros.node_handle import LATCHED, NodeHandle
from bt_agent.robots.sim.frames import SimFrames
from bt_agent.robots.transform_listener import DYNAMIC_TOPIC, STATIC_TOPIC

PUBLISH_PERIOD = 0.05


class SimBroadcaster:
    """Raises MappingError if `tf.ros_type` is not installed."""

    def __init__(self, manifest: Manifest, frames: SimFrames, node_handle: NodeHandle) -> None:
        self._frames, self._message_type = frames, load_type(manifest.tf.ros_type, "topic")
        self._publishers = {
            topic: node_handle.node.create_publisher(self._message_type, node_handle.prefix_name(topic), qos)
            for topic, qos in ((DYNAMIC_TOPIC, 100), (STATIC_TOPIC, LATCHED))
        }
        static_poses = manifest.tf.static.items()
        edges = {frame: (pose["frame"], Transform.from_pose(pose).to_components()) for frame, pose in static_poses}
        self._publish_edges(STATIC_TOPIC, edges)
        node_handle.node.create_timer(PUBLISH_PERIOD, self.publish_frames)

    def publish_frames(self) -> None:
        self._publish_edges(DYNAMIC_TOPIC, self._frames.published)

    def _publish_edges(self, topic: str, edges: Mapping[str, tuple[str, Components]]) -> None:
        stamp = dict(zip(("sec", "nanosec"), divmod(time.time_ns(), 10**9), strict=True))
        transforms = [
            {
                "header": {"stamp": stamp, "frame_id": str(parent)},
                "child_frame_id": frame,
                "transform": {
                    "translation": dict(zip("xyz", map(float, components[:3]), strict=True)),
                    "rotation": dict(zip("xyzw", map(float, components[3:]), strict=True)),
                },
            }
            for frame, (parent, components) in edges.items()
        ]
        self._publishers[topic].publish(to_message(self._message_type, {"transforms": transforms}))
