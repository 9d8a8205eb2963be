"""The subscription to a state topic, through rosbridge."""

import logging
import math
import threading
import time
from collections.abc import Set
from contextlib import suppress

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.decode import Decoder
from bt_agent.robots.mapping.readings import NO_READING, StateSource, build_decoders, is_shared
from bt_agent.robots.mapping.schema import JSON, MappingError
from bt_agent.robots.protocol import PublisherLost, Reading, RobotUnavailableError
from bt_agent.robots.rosbridge.connection import Connection
from bt_agent.robots.rosbridge.encoding import decode_bridge_data, select_compression
from bt_agent.robots.rosbridge.rosapi import Rosapi

logger = logging.getLogger(__name__)

THROTTLE_MS = 20
LATCHED_BURST_DURATION = 0.05  # Seconds within which all of a publisher's latched messages arrive.
PUBLISHER_CHECK_DELAY = 1.0  # Seconds without a message after which rosapi is queried for the publishers.


class RosbridgeSensor:
    """`error` is set while the type of `topic` does not match the manifest."""

    def __init__(self, topic: str, sources: list[StateSource]) -> None:
        self.error: str | None = None
        self._received_keys: set[str] = set()
        self._topic, self._sources = topic, sources
        self._session = 0
        self._type_name, self._schema = "", JSON
        self._decoders: dict[str, Decoder] = {}
        self._decoder_lock = threading.Lock()  # Both the discovery thread and a reload build the decoders.
        self._last_message: Value = None  # For the keys that a reload adds.
        self._first_received_at = self._last_received_at = math.inf

    @property
    def has_all_readings(self) -> bool:
        """Whether the current subscription has delivered a reading of every key."""
        return len(self._received_keys) == len(self._sources)

    def check_publishers(self, connection: Connection, rosapi: Rosapi) -> list[PublisherLost]:
        """If the topic has lost its last publisher, unsubscribe and return an event for each key."""
        if time.monotonic() - self._last_received_at < PUBLISHER_CHECK_DELAY or rosapi.find_publishers(self._topic):
            return []
        logger.info("%s lost its last publisher", self._topic)
        connection.send_operation("unsubscribe", topic=self._topic)
        self._session, self._last_received_at, self._received_keys = 0, math.inf, set()
        return [PublisherLost(source.key) for source in self._sources]

    def update_subscription(self, connection: Connection, rosapi: Rosapi) -> None:
        """Subscribe once in each session, when there is a publisher: rosbridge selects its QoS as it subscribes."""
        session = connection.session
        if session == self._session or not rosapi.find_publishers(self._topic):
            return
        if (type_name := rosapi.find_type(self._topic, "topic")) is None:
            return
        try:
            (schema,) = rosapi.fetch_part_schemas(type_name, "topic")
            with self._decoder_lock:
                self._decoders = build_decoders(self._sources, type_name, schema)
                self._type_name, self._schema, self._last_message = type_name, schema, None
        except MappingError as error:
            self.error = self._format_error(error)
            return
        self._session, self._first_received_at, self._received_keys, self.error = session, math.inf, set(), None
        # On a topic that several drivers share, throttling would let one starve the others.
        throttle = {} if is_shared(self._sources) else {"throttle_rate": THROTTLE_MS, "queue_length": 1}
        compression = select_compression(schema)
        connection.send_operation("subscribe", topic=self._topic, type=type_name, compression=compression, **throttle)
        logger.debug("Subscribed to %s: type=%s compression=%s", self._topic, type_name, compression)

    def decode_readings(self, message: Value, received_at: float) -> list[Reading]:
        """Decode `message`. The first messages may be latched and of any age, so a finite `max_age` skips them."""
        self._first_received_at, self._last_received_at = min(self._first_received_at, received_at), received_at
        self._last_message = message
        return self._decode_sources(message, received_at, self._sources)

    def check_sources(self, sources: list[StateSource]) -> None:
        """Raise RobotUnavailableError if `sources` do not fit the type that is being read."""
        if self._session:
            try:
                build_decoders(sources, self._type_name, self._schema)
            except MappingError as error:
                raise RobotUnavailableError(self._format_error(error)) from None

    def set_sources(self, sources: list[StateSource], changed_keys: Set[str]) -> list[Reading]:
        """Read `sources` from now on, and return the readings of `changed_keys` in the last message."""
        with self._decoder_lock:
            was_shared, self._sources, self._decoders = is_shared(self._sources), sources, {}
            with suppress(MappingError):  # `update_subscription` reports it.
                self._decoders = build_decoders(sources, self._type_name, self._schema) if self._type_name else {}
        self._received_keys &= self._decoders.keys() - changed_keys
        if not self._decoders or was_shared != is_shared(sources):
            self._session = 0
        if self._last_message is None or (received_at := self._last_received_at) == math.inf:
            return []
        return self._decode_sources(
            self._last_message, received_at, [each for each in sources if each.key in changed_keys]
        )

    def _format_error(self, error: MappingError) -> str:
        return f"The topic {self._topic} cannot be read: {error}"

    def _decode_sources(self, message: Value, received_at: float, sources: list[StateSource]) -> list[Reading]:
        is_live = received_at > self._first_received_at + LATCHED_BURST_DURATION
        data, age = decode_bridge_data(message, self._schema), time.monotonic() - received_at
        readings = [
            Reading(source.key, value, age)
            for source in sources
            if is_live or source.variable.max_age in {None, math.inf}
            if (decode := self._decoders.get(source.key)) and (value := decode(data)) is not NO_READING
        ]
        self._received_keys.update(reading.key for reading in readings)
        return readings
