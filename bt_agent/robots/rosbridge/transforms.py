"""The subscriptions to /tf and /tf_static through rosbridge, and the robot's ROS time, by which they are aged."""

import math
import time
from collections.abc import Callable, Iterator

from bt_agent.expressions.values import Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.mapping.schema import to_seconds
from bt_agent.robots.protocol import Event
from bt_agent.robots.rosbridge.connection import Connection
from bt_agent.robots.rosbridge.rosapi import Rosapi
from bt_agent.robots.rosbridge.sensors import THROTTLE_MS
from bt_agent.robots.transform_listener import TF_TOPICS, TransformListener, TransformSample

CLOCK_TOPIC = "/clock"
MAX_ROUND_TRIP = 0.2  # Seconds for a query of the time, if its answer is to replace an earlier one.


class RosbridgeTransformSubscriber:
    """`topics` has each topic by its resolved name. The discovery thread calls `update_subscriptions`."""

    def __init__(self, manifest: Manifest, resolve_name: Callable[[str], str], emit: Callable[[Event], None]) -> None:
        self.topics = {CLOCK_TOPIC: CLOCK_TOPIC} | {resolve_name(topic): topic for topic in TF_TOPICS}
        # The ROS time minus this machine's monotonic time. That from /clock takes precedence.
        self._system_offset: float | None = None
        self._simulated_offset: float | None = None
        self._sessions: dict[str, int] = {}  # Of each subscription.
        self.listener = TransformListener(manifest, self._get_ros_time, emit)

    def update_subscriptions(self, connection: Connection, rosapi: Rosapi) -> None:
        """Subscribe once in each session, when there is a publisher: rosbridge selects its QoS as it subscribes."""
        session = connection.session
        for name, topic in self.topics.items():
            if self._sessions.get(name) != session and rosapi.find_publishers(name):
                self._sessions[name] = session
                if topic == CLOCK_TOPIC:
                    connection.send_operation("subscribe", topic=name, throttle_rate=THROTTLE_MS, queue_length=1)
                else:  # Several broadcasters share each topic, so throttling would let one starve the others.
                    self.listener.on_subscribed()
                    connection.send_operation("subscribe", topic=name)
        if self._sessions:
            sent_at, ros_time = time.monotonic(), to_seconds(rosapi.call_service("/rosapi/get_time")["time"])
            if self._system_offset is None or time.monotonic() - sent_at < MAX_ROUND_TRIP:
                self._system_offset = ros_time - sent_at  # An upper bound, so no sample seems fresher than it is.

    def handle_message(self, name: str, message: Value, received_at: float) -> None:
        if name == CLOCK_TOPIC:
            self._simulated_offset = to_seconds(message["clock"]) - received_at
        else:
            self.listener.add_samples(self.topics[name], _iter_samples(message))

    def _get_ros_time(self) -> float:
        offset = self._system_offset if self._simulated_offset is None else self._simulated_offset
        return time.time() if offset is None else time.monotonic() + offset


def _iter_samples(message: Value) -> Iterator[TransformSample]:
    for stamped in message.get("transforms", ()):
        header, transform = stamped["header"], stamped["transform"]
        numbers = [*map(transform["translation"].get, "xyz"), *map(transform["rotation"].get, "xyzw")]
        components = [math.nan if number is None else number for number in numbers]  # JSON has null for NaN.
        yield header["frame_id"], stamped["child_frame_id"], components, to_seconds(header["stamp"])
