"""The queue of calls that wait for their server, shared by the rclpy and rosbridge back ends."""

import logging
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol
from uuid import UUID

from bt_agent.expressions.values import Value, is_same_value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.endpoint_reporter import EndpointReporter
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.protocol import Ended, Event, Failure, Lost

logger = logging.getLogger(__name__)

DISCOVERY_TIMEOUT = 5.0  # Seconds that a call waits for its server, unless `interface.discovery_timeout` is set.
STOP_TIMEOUT = 2.0  # Seconds that a stop value waits for a subscriber, and then for the acknowledgement.


@dataclass(slots=True)
class PendingCall:
    """A call that waits for its server. If `args` is None, it is an earlier process's goal, to be cancelled."""

    goal: UUID
    skill: Skill
    args: Mapping[str, Value] | None
    deadline: float
    is_stop: bool
    subscriber_ids: frozenset[str]  # Of a setpoint: those that the executor knew when it authorised the call.


class CallTransport[R](Protocol):
    """The operations that differ between back ends. `R` is a back end's route to a server."""

    @property
    def is_connected(self) -> bool:
        """Whether the ROS graph is reachable. While it is not, only a stop value waits for its deadline."""

    def find_route(self, call: PendingCall) -> R | None:
        """Return the route if `call` can be sent now. Raises MappingError if it never can."""

    def start_call(self, call: PendingCall, route: R) -> None:
        """Send `call`, or its cancel request if it has no `args`. Raises MappingError if they cannot be encoded."""

    def cancel_started_call(self, goal: UUID) -> bool:
        """Return whether `goal` is in flight. If it is an action's goal, also send a cancel request."""

    def format_unavailability(self, skill: Skill, error: MappingError | None = None) -> str:
        """Return a sentence on why `skill` cannot be called."""


class PendingCallQueue[R]:
    """Starts each call once `transport` has a route for it, or fails it. Calls to one ROS name keep their order."""

    def __init__(
        self,
        manifest: Manifest,
        transport: CallTransport[R],
        endpoints: EndpointReporter,
        get_time: Callable[[], float],
        emit: Callable[[Event], None],
    ) -> None:
        self._capabilities = manifest.capabilities
        self._transport = transport
        self._endpoints = endpoints
        self._get_time = get_time
        self._emit = emit
        self._calls: dict[UUID, PendingCall] = {}

    @property
    def has_unexpired_call(self) -> bool:
        return any(call.deadline < math.inf for call in self._calls.values())

    def apply_manifest(self, manifest: Manifest) -> None:
        self._capabilities = manifest.capabilities

    def send_call(self, goal: UUID, skill: Skill, args: Mapping[str, Value]) -> None:
        is_blocked = any(call.skill.interface.name == skill.interface.name for call in self._calls.values())
        self._add_call(self._create_call(goal, skill, args), is_blocked)

    def cancel_call(self, goal: UUID, skill: Skill) -> None:
        """Cancel `goal`, which is queued, in flight, or was sent by an earlier process."""
        name = skill.interface.name
        if call := self._calls.get(goal):
            if call.args is not None:
                del self._calls[goal]
                self._emit(Ended(goal, "cancelled"))
        elif self._transport.cancel_started_call(goal):
            return
        elif skill.interface.type == "action":
            self._add_call(self._create_call(goal, skill, None), is_blocked=False)
        elif skill.interface.type == "service":
            self._endpoints.monitor_service(skill)
            self._emit(Lost(goal, f"An earlier process's call to {name} cannot be cancelled"))
        else:
            failure = Failure(f"The delivery of an earlier message on {name} was not confirmed", "unknown_goal")
            self._emit(Ended(goal, "failed", failure=failure))

    def process_calls(self) -> None:
        """Start each queued call that has a route, and fail each one that has expired."""
        blocked_names: set[str] = set()
        for call in list(self._calls.values()):
            if self._process_call(call, call.skill.interface.name in blocked_names):
                del self._calls[call.goal]
            elif call.args is not None:
                blocked_names.add(call.skill.interface.name)

    def _create_call(self, goal: UUID, skill: Skill, args: Mapping[str, Value] | None) -> PendingCall:
        self._endpoints.monitor_service(skill)
        capability = self._capabilities.get(skill.name)
        is_stop = bool(capability and args and is_same_value(args["value"], capability.stop_value))
        timeout = STOP_TIMEOUT if is_stop else skill.interface.discovery_timeout or DISCOVERY_TIMEOUT
        subscriber_ids = self._endpoints.polled_ids.get(skill.name) if capability and not is_stop else None
        return PendingCall(goal, skill, args, self._get_time() + timeout, is_stop, subscriber_ids or frozenset())

    def _add_call(self, call: PendingCall, is_blocked: bool) -> None:
        if not self._process_call(call, is_blocked):
            logger.debug("Queued goal %s until %s is available", call.goal, call.skill.interface.name)
            self._calls[call.goal] = call

    def _process_call(self, call: PendingCall, is_blocked: bool) -> bool:
        """Return whether `call` leaves the queue. It is blocked if an earlier call to its ROS name is queued."""
        try:
            route = None if is_blocked else self._transport.find_route(call)
            if failure := self._check_subscribers(call):
                self._fail_call(call, failure)
            elif route is None:
                return self._expire_call(call)
            else:
                self._transport.start_call(call, route)
        except MappingError as error:
            self._fail_call(call, Failure(self._transport.format_unavailability(call.skill, error), "bad_interface"))
        return True

    def _check_subscribers(self, call: PendingCall) -> Failure | None:
        """Return a failure if the setpoint's previous value, against which `call` was checked, is no longer known."""
        if call.subscriber_ids <= self._endpoints.emitted_ids.get(call.skill.name, frozenset()):
            return None
        message = f"A subscriber of {call.skill.interface.name} left or restarted before the value was published"
        return Failure(message, "setpoint_lost")

    def _expire_call(self, call: PendingCall) -> bool:
        """Fail `call` if it can wait no longer, and return whether it leaves the queue."""
        is_unreachable = not (self._transport.is_connected or call.is_stop) and call.deadline < math.inf
        if not is_unreachable and self._get_time() < call.deadline:
            return False
        self._fail_call(call, Failure(self._transport.format_unavailability(call.skill), "unavailable"))
        call.deadline = math.inf  # An earlier process's goal stays queued, to be cancelled if its server returns.
        return call.args is not None

    def _fail_call(self, call: PendingCall, failure: Failure) -> None:
        logger.info("Goal %s was not sent: %s", call.goal, failure.message)
        is_adopted = call.args is None
        self._emit(Lost(call.goal, failure.message) if is_adopted else Ended(call.goal, "failed", failure=failure))


def format_interface_error(subject: str, error: object) -> str:
    """Return the sentence that `subject` cannot be used because of `error`."""
    reason = str(error).rstrip(".")
    return f"{subject} cannot be used: {reason}{'' if reason.endswith('?') else '.'}"
