"""The rclpy subscriptions to /tf and /tf_static."""

import logging
import struct
from collections.abc import Iterator
from functools import partial
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.ros.messages import load_type
from bt_agent.robots.ros.node_handle import NodeHandle
from bt_agent.robots.ros.rclpy_internals import Readers, take_serialised_message
from bt_agent.robots.transform_listener import DYNAMIC_TOPIC, STATIC_TOPIC, TransformListener, TransformSample

logger = logging.getLogger(__name__)

# The depths are those of tf2's listener. Best effort matches every broadcaster of /tf, and resends no old sample.
TF_QOS = {
    DYNAMIC_TOPIC: QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT),
    STATIC_TOPIC: QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}
_TF_FIELDS = {"transforms": "sequence<geometry_msgs/TransformStamped>"}
_CDR_HEADER_LENGTH = 4


class RosTransformSubscriber:
    """Subscribes to each topic once it has a publisher, with that publisher's type."""

    def __init__(self, node_handle: NodeHandle, listener: TransformListener) -> None:
        self.listener = listener
        self.readers: Readers = []
        self._node_handle = node_handle
        self._unsubscribed_topics = {topic: node_handle.resolve_name(topic, "topic") for topic in TF_QOS}

    def update_subscriptions(self) -> None:
        node = self._node_handle.node
        for topic, resolved_name in list(self._unsubscribed_topics.items()):
            if not (publishers := node.get_publishers_info_by_topic(resolved_name)):
                continue
            del self._unsubscribed_topics[topic]
            try:
                message_type = _load_tf_type(publishers[0].topic_type)
            except MappingError as error:
                self.listener.buffer.fix_hint = f"{resolved_name} cannot be read: {error}"
                logger.warning("%s. Poses cannot be transformed.", self.listener.buffer.fix_hint)
                continue
            name = self._node_handle.prefix_name(topic)
            subscription = node.create_subscription(message_type, name, lambda _: None, TF_QOS[topic])
            self.readers.append((subscription, partial(self._read_messages, topic, subscription)))
            self.listener.on_subscribed()
        self.listener.emit_readings()  # Static frames send no further message.

    def close(self) -> None:
        for subscription, _ in self.readers:
            self._node_handle.node.destroy_subscription(subscription)

    def _read_messages(self, topic: str, subscription: Any) -> None:
        for _ in range(TF_QOS[topic].depth):  # Bounded, so that a fast broadcaster cannot block the control thread.
            if not (message := take_serialised_message(subscription)):
                return
            self.listener.add_samples(topic, parse_tf_message(message))


def parse_tf_message(message: bytes) -> Iterator[TransformSample]:
    """Parse a TFMessage in CDR. rclpy takes ten times as long, on the thread that must also send a stop."""
    byte_order, data = "<" if message[1] else ">", message[_CDR_HEADER_LENGTH:]
    header, length, components = (struct.Struct(byte_order + fields) for fields in ("iII", "I", "7d"))
    (count,), offset = length.unpack_from(data), length.size
    for _ in range(count):
        seconds, nanoseconds, size = header.unpack_from(data, offset)
        offset += header.size + size
        parent = data[offset - size : offset - 1].decode(errors="replace")  # A string's size includes its NUL.
        offset += -offset % 4
        (size,) = length.unpack_from(data, offset)
        offset += length.size + size
        child = data[offset - size : offset - 1].decode(errors="replace")
        offset += -offset % 8
        yield parent, child, components.unpack_from(data, offset), seconds + nanoseconds / 1e9
        offset += components.size


def _load_tf_type(type_name: str) -> Any:
    message_type = load_type(type_name, "topic")
    if message_type.get_fields_and_field_types() != _TF_FIELDS:
        raise MappingError(f"its type is {type_name}, not tf2_msgs/msg/TFMessage")
    return message_type
