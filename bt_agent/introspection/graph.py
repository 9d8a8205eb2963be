"""The read-only interface to a ROS graph. It has no operation that publishes, sends a goal or names a service."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.schema import MessageSchema

PARAMETER_TIMEOUT = 3.0  # Seconds for one round of parameter requests.
POLL_INTERVAL = 0.02

type ParameterService = Literal["list_parameters", "get_parameters"]


class RawMessage(NamedTuple):
    """`received_at` is monotonic. `decode` returns plain data, in which a blob field is a buffer, not a list."""

    received_at: float
    byte_count: int
    decode: Callable[[], Value]


@dataclass(frozen=True, slots=True)
class Subscription:
    """`take_messages` returns the messages since its last call. The first may be old if `can_replay`."""

    schema: MessageSchema
    take_messages: Callable[[], list[RawMessage]]
    can_replay: bool
    is_throttled: bool = False


class TopicEndpoints(NamedTuple):
    """The node names at each end of a topic. `mismatches` describes each pair that cannot communicate."""

    publishers: list[str]
    subscribers: list[str]
    mismatches: Sequence[str] = ()


class NodeInterfaces(NamedTuple):
    publishes: list[str]
    subscribes: list[str]
    serves: list[str]


class GraphReader(Protocol):
    """Thread-safe. Names are as on the graph. A method raises AgentError if the graph is unreachable."""

    namespace: str  # The robot's, with no trailing slash.
    address: str  # As `Robot.address`.

    def resolve_name(self, name: str, kind: str = "topic") -> str:
        """Return a manifest's `name` as it appears on the graph."""

    def list_nodes(self) -> list[str]:
        """Return the node names. A duplicate name is repeated."""

    def list_topics(self) -> dict[str, str]:
        """Return each topic's type."""

    def list_servers(self) -> list[str]:
        """Return the actions and services that have a server."""

    def find_endpoints(self, topic: str) -> TopicEndpoints: ...

    def find_interfaces(self, node: str) -> NodeInterfaces: ...

    def subscribe(self, topic: str, type_name: str) -> AbstractContextManager[Subscription]:
        """Raises MappingError if `type_name` is not installed."""

    def query_parameters(self, service: ParameterService, requests: Sequence[tuple[str, Value]]) -> list[Value]:
        """Send each request to its node. A response is None if it takes over PARAMETER_TIMEOUT."""

    def list_parameter_nodes(self) -> list[str]:
        """Return the nodes that have parameter services."""

    def get_system_time(self) -> float:
        """Return the robot's Unix time."""


def is_blob(field: MessageSchema) -> bool:
    """Return whether `field` is an unbounded array of bytes, such as an image's pixels."""
    return bool(field.item and field.item.type in {"uint8", "int8", "byte"} and field.max_length is None)
