"""The rosbridge `CallTransport`: sends each call, and tracks it until it ends."""

import math
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from uuid import UUID

from bt_agent.expressions.values import Value
from bt_agent.manifest.skills import Skill
from bt_agent.robots.endpoint_reporter import EndpointReporter
from bt_agent.robots.liveness import LivenessClock
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.pending_calls import STOP_TIMEOUT, PendingCall
from bt_agent.robots.protocol import Accepted, Ended, Event, Failure, Lost
from bt_agent.robots.rosbridge.actions import RosbridgeActionClient
from bt_agent.robots.rosbridge.connection import Connection, ConnectionLostError
from bt_agent.robots.rosbridge.discovery import Route, RouteDiscovery
from bt_agent.robots.rosbridge.encoding import decode_bridge_data


class RosbridgeDispatcher:
    """For the control thread only. `call_soon` schedules a function on that thread."""

    def __init__(
        self,
        connection: Connection,
        discovery: RouteDiscovery,
        endpoints: EndpointReporter,
        clock: LivenessClock,
        emit: Callable[[Event], None],
        call_soon: Callable[[Callable[[], None]], None],
    ) -> None:
        self.action_clients: dict[str, RosbridgeActionClient] = {}  # By resolved name.
        self._connection, self._discovery, self._endpoints = connection, discovery, endpoints
        self._clock, self._emit, self._call_soon = clock, emit, call_soon
        self._in_flight: dict[UUID, PendingCall] = {}  # Calls to services and topics.
        self._lost_goals: set[UUID] = set()  # Those that were in flight when the connection was lost.

    @property
    def is_connected(self) -> bool:
        return self._connection.is_connected

    def get_ready_route(self, skill: Skill, seen_since: float = -math.inf) -> Route | None:
        route = self._discovery.get_route(skill, seen_since)
        if route and skill.interface.type == "action" and not self._get_action_client(route).is_ready():
            return None
        return route

    def find_route(self, call: PendingCall) -> Route | None:
        """Return None until the endpoints of a monitored skill have been reported."""
        route = self.get_ready_route(call.skill)
        return None if self._endpoints.is_unreported(call.skill) else route

    def start_call(self, call: PendingCall, route: Route) -> None:
        if call.args is None:
            self._get_action_client(route).adopt_goal(call.goal, route)
            return
        request = route.mapping.encode_request(call.args)
        if call.skill.interface.type == "action":
            self._get_action_client(route).send_goal(call.goal, route, request)
            return
        if call.skill.interface.type == "service":
            response = self._connection.call_service(route.name, request)
            self._emit(Accepted(call.goal))
        else:
            self._connection.send_operation("publish", topic=route.name, msg=request)
            # The route may be stale, so a stop value is confirmed by a query for the subscribers.
            query_subscribers = partial(self._connection.call_service, "/rosapi/subscribers", {"topic": route.name})
            response = query_subscribers() if call.is_stop else self._connection.request_receipt()
            call.deadline = self._clock.now() + STOP_TIMEOUT
        self._in_flight[call.goal] = call
        response.add_done_callback(lambda _: self._call_soon(partial(self._on_response, call, route, response)))

    def cancel_started_call(self, goal: UUID) -> bool:
        if client := next((client for client in self.action_clients.values() if goal in client.goals), None):
            client.cancel_goal(goal)
        return client is not None or goal in self._in_flight or goal in self._lost_goals

    def format_unavailability(self, skill: Skill, error: MappingError | None = None) -> str:
        return self._discovery.format_unavailability(skill, error)

    def check_timeouts(self) -> None:
        """Fail each stop value that is unconfirmed at its deadline, and check the liveness of busy action servers."""
        for call in list(self._in_flight.values()):
            if call.is_stop and self._clock.now() >= call.deadline:
                del self._in_flight[call.goal]
                self._fail_stop_value(call)
        for client in self.action_clients.values():
            if client.goals:
                client.check_liveness()

    def on_disconnect(self) -> None:
        for client in self.action_clients.values():
            client.on_disconnect()

    def on_connect(self) -> None:
        """Fail the lost service and topic calls, and cancel the lost goals."""
        for goal in self._lost_goals:
            self._fail_call(goal, "The connection to rosbridge dropped, so the response was lost", "unknown_goal")
        self._lost_goals.clear()
        for client in self.action_clients.values():
            for goal in client.goals:
                client.cancel_goal(goal)

    def _get_action_client(self, route: Route) -> RosbridgeActionClient:
        if route.name not in self.action_clients:
            self.action_clients[route.name] = RosbridgeActionClient(
                route.name, self._connection, self._clock, self._emit, self._call_soon
            )
        return self.action_clients[route.name]

    def _on_response(self, call: PendingCall, route: Route, response: Future[Value]) -> None:
        if self._in_flight.pop(call.goal, None) is None:
            return
        error = response.exception()
        if call.is_stop and (error or not self._discovery.has_receiver(response.result()["subscribers"])):
            self._fail_stop_value(call)
        elif isinstance(error, ConnectionLostError):
            self._emit(Lost(call.goal, f"The connection to rosbridge dropped during a call to {route.name}"))
            self._lost_goals.add(call.goal)
        elif error:
            self._fail_call(call.goal, f"rosbridge could not call {route.name}: {error}", "unavailable")
        elif call.skill.interface.type == "topic":
            self._emit(Ended(call.goal, "succeeded"))
        else:
            self._emit(route.mapping.decode_result(call.goal, decode_bridge_data(response.result(), route.schemas[1])))

    def _fail_stop_value(self, call: PendingCall) -> None:
        message = f"rosbridge confirmed no subscriber of {call.skill.interface.name} for the stop value"
        self._fail_call(call.goal, message, "unknown_goal")

    def _fail_call(self, goal: UUID, message: str, code: str) -> None:
        self._emit(Ended(goal, "failed", failure=Failure(message, code)))
