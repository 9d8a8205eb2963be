"""Subscribe to topics for a bounded time, and measure their rates."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field

from bt_agent.introspection.graph import POLL_INTERVAL, GraphReader, RawMessage, Subscription
from bt_agent.robots.mapping.schema import MappingError, to_seconds

MIN_DURATION, SAMPLE_TIMEOUT = 1.0, 3.0
MAX_MESSAGES, MAX_BYTES = 500, 32 << 20  # Of one topic.
REPLAY_DURATION = 0.05  # Seconds within which a publisher's latched messages arrive.
CLOCK_TOPIC = "/clock"


@dataclass
class TopicSample:
    """`subscription` is None if the topic has no publisher, or if `error` says why it cannot be read."""

    subscription: Subscription | None = None
    messages: list[RawMessage] = field(default_factory=list)
    error: str = ""

    @property
    def live_messages(self) -> list[RawMessage]:
        """The messages that cannot have been replayed from a publisher's history."""
        if not (self.messages and self.subscription and self.subscription.can_replay):
            return self.messages
        return [each for each in self.messages if each.received_at > self.messages[0].received_at + REPLAY_DURATION]

    @property
    def rate(self) -> float | None:
        """The messages per second, or None if fewer than two are live."""
        times = [message.received_at for message in self.live_messages]
        return (len(times) - 1) / (times[-1] - times[0]) if times and times[-1] > times[0] else None

    def is_complete(self, duration: float, count: int) -> bool:
        if len(self.messages) >= MAX_MESSAGES or sum(message.byte_count for message in self.messages) >= MAX_BYTES:
            return True
        if len(self.messages) >= count:
            duration = min(duration, MIN_DURATION)
        return bool(self.messages) and time.monotonic() - self.messages[0].received_at >= duration


def sample_topics(
    graph: GraphReader, topics: Iterable[str], duration: float, count: int = MAX_MESSAGES
) -> dict[str, TopicSample]:
    """Read `topics` concurrently, each for `duration` seconds after its first message, within SAMPLE_TIMEOUT.

    A topic that has sent `count` messages is read for only MIN_DURATION.
    """
    types, samples = graph.list_topics(), {topic: TopicSample() for topic in topics}
    with ExitStack() as stack:
        active: dict[str, tuple[Subscription, ExitStack]] = {}
        for topic, sample in samples.items():
            if topic in types and graph.find_endpoints(topic).publishers:
                scope = stack.enter_context(ExitStack())
                try:
                    sample.subscription = scope.enter_context(graph.subscribe(topic, types[topic]))
                    active[topic] = sample.subscription, scope
                except MappingError as error:
                    sample.error = str(error)
        deadline = time.monotonic() + SAMPLE_TIMEOUT
        while active and time.monotonic() < deadline:
            time.sleep(POLL_INTERVAL)
            for topic, (subscription, scope) in list(active.items()):
                samples[topic].messages += subscription.take_messages()
                if samples[topic].is_complete(duration, count):
                    scope.close()
                    del active[topic]
    return samples


def read_ros_time(graph: GraphReader) -> float:
    """Return the time of message stamps: that on /clock if it is published, else the system's."""
    messages = sample_topics(graph, [CLOCK_TOPIC], 0)[CLOCK_TOPIC].messages
    return to_seconds(messages[-1].decode()["clock"]) if messages else graph.get_system_time()
