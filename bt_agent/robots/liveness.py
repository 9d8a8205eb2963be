"""A clock for the liveness timeouts of other processes. It excludes the time for which this process was stalled."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable

from bt_agent.robots.protocol import Event, Reading

logger = logging.getLogger(__name__)

STALL_THRESHOLD = 1.0  # Seconds between two reads of the clock. A back end reads it at least five times as often.
DRAIN_DURATION = 0.3  # Seconds after a stall for the network threads to deliver what was sent during it.
POLL_INTERVAL = 0.02
REDISCOVERY_DURATION = 5.0  # Seconds for DDS to rediscover peers. A shorter stall outlasts no default lease.


class LivenessClock:
    """Monotonic time without stalls (a SIGSTOP or a starved thread), during which no peer's message could be read."""

    def __init__(self) -> None:
        self._last_read_at = time.monotonic()
        self._stalled_duration = 0.0
        self._drained_at = self._rediscovered_at = -math.inf

    def now(self) -> float:
        """Return monotonic seconds, minus the duration of all stalls."""
        wall_time = time.monotonic()
        gap, self._last_read_at = wall_time - self._last_read_at, wall_time
        is_stall = gap > STALL_THRESHOLD
        self._stalled_duration += gap if is_stall else 0.0
        now = wall_time - self._stalled_duration
        if is_stall:
            logger.debug("The liveness clock was not read for %.1f s, which counts as a stall", gap)
            self._drained_at = now + DRAIN_DURATION
        if gap > REDISCOVERY_DURATION:
            self._rediscovered_at = now + REDISCOVERY_DURATION
        return now

    def drain_events(self, spin_once: Callable[[float], None], events: list[Event]) -> None:
        """After a stall, call `spin_once` until `events` has what was sent during it, before timeouts are checked."""
        if self.now() < self._drained_at:
            while self.now() < self._drained_at:
                spin_once(POLL_INTERVAL)
            events[:] = _interleave_readings(events)

    @property
    def is_rediscovering(self) -> bool:
        """Whether a peer may be absent from the graph only because its lease expired during a stall."""
        return self.now() < self._rediscovered_at


def _interleave_readings(events: list[Event]) -> list[Event]:
    """Put a current reading of every key first: the executor checks staleness before it consumes any key's second."""
    current_keys = {event.key for event in events if isinstance(event, Reading) and event.age <= STALL_THRESHOLD}
    counts = Counter[str]()
    ranked: list[tuple[int, Event]] = []
    for event in events:
        if not isinstance(event, Reading):
            ranked.append((0, event))
        elif event.age <= STALL_THRESHOLD or event.key not in current_keys:
            ranked.append((counts[event.key], event))
            counts[event.key] += 1
    return [event for _, event in sorted(ranked, key=lambda pair: pair[0])]
