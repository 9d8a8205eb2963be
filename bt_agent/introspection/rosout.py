"""Buffer the warnings and errors on /rosout, whose publishers retain each message for only 10 s."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock

from bt_agent.introspection.graph import GraphReader, Subscription
from bt_agent.periodic import call_periodically

WARN, ERROR = 30, 40  # The levels of rcl_interfaces/Log.
MAX_ENTRIES = 200  # Of each level.
MAX_TEXT_LENGTH = 10_000
DRAIN_PERIOD = 1.0
MIN_LISTENING_DURATION = 2.0  # Seconds for the publishers to match and to replay their histories.


@dataclass(frozen=True, slots=True)
class LogEntry:
    """The latest of `count` messages that differ only in their numbers. `received_at` is monotonic."""

    level: int
    logger: str
    text: str
    received_at: float
    count: int


class RosoutBuffer:
    """Keeps the latest distinct messages of each level, so that warnings cannot evict an error."""

    def __init__(self, subscription: Subscription) -> None:
        self.started_at = time.monotonic()
        self._subscription, self._lock = subscription, Lock()
        self._entries: dict[int, dict[tuple[str, str], LogEntry]] = {ERROR: {}, WARN: {}}

    def list_entries(self) -> list[LogEntry]:
        """Return the errors and then the warnings, each newest first."""
        time.sleep(max(self.started_at + MIN_LISTENING_DURATION - time.monotonic(), 0))
        self.drain_subscription()
        with self._lock:
            return [entry for entries in self._entries.values() for entry in reversed(entries.values())]

    def drain_subscription(self) -> None:
        with self._lock:
            for message in self._subscription.take_messages():
                if (data := message.decode())["level"] >= WARN:
                    entries = self._entries[level := ERROR if data["level"] >= ERROR else WARN]
                    text = data["msg"][:MAX_TEXT_LENGTH]
                    previous = entries.pop(key := (data["name"], re.sub(r"(?<!\w)\d+", "", text)), None)
                    count = previous.count + 1 if previous else 1
                    entries[key] = LogEntry(level, data["name"], text, message.received_at, count)
                    if len(entries) > MAX_ENTRIES:
                        del entries[next(iter(entries))]


@contextmanager
def buffer_rosout(graph: GraphReader) -> Iterator[RosoutBuffer]:
    """Yield a buffer that a thread fills until exit."""
    with graph.subscribe("/rosout", "rcl_interfaces/msg/Log") as subscription:
        buffer = RosoutBuffer(subscription)
        with call_periodically(buffer.drain_subscription, DRAIN_PERIOD, "bt_agent rosout"):
            yield buffer
