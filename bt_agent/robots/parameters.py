"""State that is read from the parameters of ROS nodes, by polling their `get_parameters` services."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bt_agent.expressions.values import UNKNOWN, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import Event, PublisherLost, Reading

POLL_PERIOD = 0.35  # Minimum seconds between requests: every second heartbeat.
RESPONSE_TIMEOUT = 2.0  # Seconds after which a request is sent again.
# The field of rcl_interfaces/ParameterValue that holds the value, by its `type`. 0 is PARAMETER_NOT_SET.
VALUE_FIELDS = dict(
    enumerate(
        [
            *("bool_value", "integer_value", "double_value", "string_value", "byte_array_value"),
            *("bool_array_value", "integer_array_value", "double_array_value", "string_array_value"),
        ],
        start=1,
    )
)


@dataclass(frozen=True, slots=True)
class ParameterSource:
    """The parameter `name` of `node`, which provides the state `key`."""

    key: str
    node: str
    name: str

    @property
    def service(self) -> str:
        return f"{self.node}/get_parameters"


def iterate_parameter_sources(manifest: Manifest) -> Iterator[ParameterSource]:
    for name, variable in manifest.state.items():
        for key, member in manifest.iter_members(name) if variable.parameter else ():
            node, _, parameter = str(variable.parameter).replace("{member}", str(member)).partition(":")
            yield ParameterSource(key, node, parameter)


class ParameterPoller:
    """Times the requests for one parameter. Each has its own, since a node returns no values if one is undeclared."""

    def __init__(self, source: ParameterSource, emit: Callable[[Event], None]) -> None:
        self.source = source
        self.has_response = False
        self._emit = emit
        self._sent_at = self._next_request_at = -math.inf

    def start_request(self) -> bool:
        """Return whether a request is due, which the caller then sends. It replaces any that is unanswered."""
        if (now := time.monotonic()) < self._next_request_at:
            return False
        self._sent_at, self._next_request_at = now, now + RESPONSE_TIMEOUT
        return True

    def handle_response(self, values: list[Value]) -> None:
        """Emit the `values` of the latest request's response. The reading is as old as that request."""
        field = VALUE_FIELDS.get(values[0]["type"]) if values else None
        self.has_response, self._next_request_at = True, self._sent_at + POLL_PERIOD
        self._emit(Reading(self.source.key, values[0][field] if field else UNKNOWN, time.monotonic() - self._sent_at))

    def handle_server_loss(self) -> None:
        self._next_request_at = self._sent_at + POLL_PERIOD
        if self.has_response:
            self.has_response = False
            self._emit(PublisherLost(self.source.key))
