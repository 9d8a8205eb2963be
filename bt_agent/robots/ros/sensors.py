"""The subscription to a state topic, with the QoS that its publishers offer."""

import logging
import time
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from bt_agent.robots.mapping.decode import Decoder
from bt_agent.robots.mapping.readings import NO_READING, StateSource, build_decoders, is_shared
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.protocol import Event, PublisherLost, Reading, RobotUnavailableError
from bt_agent.robots.ros.messages import get_schema, load_type, to_data
from bt_agent.robots.ros.node_handle import NodeHandle
from bt_agent.robots.ros.rclpy_internals import take_messages

logger = logging.getLogger(__name__)


class RosSensor:
    """`error` is set while the type of `topic` does not match the manifest."""

    def __init__(
        self, node_handle: NodeHandle, topic: str, sources: list[StateSource], emit: Callable[[Event], None]
    ) -> None:
        self.topic = topic
        self.subscription: Any = None
        self.error: str | None = None
        self._received_keys: set[str] = set()
        self._has_reading = False  # Unlike `_received_keys`, it is not reset by a new subscription.
        self._node_handle = node_handle
        self._resolved_topic = node_handle.resolve_name(topic, "topic")
        self._sources = sources
        self._emit = emit
        self._publisher_profile: tuple[str, bool, bool] | None = None
        self._decoders: dict[str, Decoder] = {}
        self._field_names: set[str] = set()
        self._last_message: tuple[Any, int] | None = None  # With its timestamp, for the keys that a reload adds.

    @property
    def has_all_readings(self) -> bool:
        """Whether the current subscription has delivered a reading of every key."""
        return len(self._received_keys) == len(self._sources)

    def update_subscription(self) -> None:
        """Subscribe, or resubscribe if the publishers' type or QoS has changed. Report the last publisher's loss."""
        publishers = self._node_handle.node.get_publishers_info_by_topic(self._resolved_topic)
        if not publishers:
            if self.subscription and not self._node_handle.clock.is_rediscovering:
                self._report_loss()
            return
        profile = (
            publishers[0].topic_type,
            all(publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE for publisher in publishers),
            all(publisher.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL for publisher in publishers),
        )
        try:
            if profile != self._publisher_profile:
                self._create_subscription(*profile)
            self._publisher_profile, self.error = profile, None
        except MappingError as error:
            self.error = self._format_error(error)

    def read_messages(self) -> None:
        """Emit readings. Their age counts from reception, or for a latched message from the publisher's timestamp."""
        for message, timestamps in take_messages(self.subscription):
            durability = self.subscription.qos_profile.durability
            is_latched = not self.has_all_readings and durability == DurabilityPolicy.TRANSIENT_LOCAL
            self._last_message = message, timestamps["source_timestamp" if is_latched else "received_timestamp"]
            self._emit_readings(*self._last_message, self._decoders)

    def check_sources(self, sources: list[StateSource]) -> None:
        """Raise RobotUnavailableError if `sources` do not fit the type that is being read. Thread-safe."""
        if profile := self._publisher_profile:
            try:
                build_decoders(sources, profile[0], get_schema(load_type(profile[0], "topic")))
            except MappingError as error:
                raise RobotUnavailableError(self._format_error(error)) from None

    def set_sources(self, sources: list[StateSource], changed_keys: Set[str]) -> None:
        """Read `sources` from now on, and `changed_keys` from the last message. The subscription misses no message."""
        was_shared, self._sources = is_shared(self._sources), sources
        self._received_keys &= {source.key for source in sources} - changed_keys
        self._decoders, profile, self._publisher_profile = {}, self._publisher_profile, None
        if profile:
            with suppress(MappingError):  # `update_subscription` reports it.
                self._build_decoders(profile[0])
                self._publisher_profile = profile if was_shared or not is_shared(sources) else None
        if self._last_message:
            self._emit_readings(*self._last_message, changed_keys & self._decoders.keys())

    def close(self) -> None:
        if self.subscription:
            self._node_handle.node.destroy_subscription(self.subscription)

    def _emit_readings(self, message: Any, timestamp: int, keys: Iterable[str]) -> None:
        schema = get_schema(self.subscription.msg_type)
        data = {name: to_data(getattr(message, name), schema.fields[name]) for name in self._field_names}
        age = max(time.time_ns() - timestamp, 0) / 1e9 if timestamp else 0.0
        for key in keys:
            if (value := self._decoders[key](data)) is not NO_READING:
                self._emit(Reading(key, value, age))
                self._received_keys.add(key)
                self._has_reading = True

    def _format_error(self, error: MappingError) -> str:
        return f"The topic {self._resolved_topic} cannot be read: {error}"

    def _report_loss(self) -> None:
        self.read_messages()
        self._last_message = None
        if self._has_reading:
            logger.info("%s lost its last publisher", self._resolved_topic)
            self._has_reading = False
            self._received_keys.clear()
            for source in self._sources:
                self._emit(PublisherLost(source.key))

    def _build_decoders(self, type_name: str) -> None:
        schema = get_schema(load_type(type_name, "topic"))
        self._decoders = build_decoders(self._sources, type_name, schema)
        # Only the required fields are converted: the others may hold a whole scan or image.
        self._field_names = {name for source in self._sources for name in source.get_required_fields(schema)}

    def _create_subscription(self, type_name: str, is_reliable: bool, is_latched: bool) -> None:
        self._build_decoders(type_name)
        qos = QoSProfile(
            depth=1 if is_latched and not is_shared(self._sources) else 10,
            reliability=ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE,
        )
        node, topic = self._node_handle.node, self._node_handle.prefix_name(self.topic)
        self.close()
        self.subscription = node.create_subscription(load_type(type_name, "topic"), topic, lambda _: None, qos)
        self._last_message = None
        self._received_keys.clear()
        logger.debug("Subscribed to %s: type=%s reliable=%s latched=%s", topic, type_name, is_reliable, is_latched)
