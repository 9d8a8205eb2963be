"""An action client, built from the action's three services and its feedback topic.

rclpy's `ActionClient` also decodes the status of every goal that the server retains, on each change. This client does
not need that: only a result ends a goal.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID, uuid4

from action_msgs.msg import GoalStatus, GoalStatusArray
from action_msgs.srv import CancelGoal
from unique_identifier_msgs.msg import UUID as GoalId  # noqa: N811

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.calls import CallMapping
from bt_agent.robots.pending_calls import PendingCall
from bt_agent.robots.protocol import Accepted, Ended, Event, Failure, Lost
from bt_agent.robots.ros.clients import InterfaceClient
from bt_agent.robots.ros.messages import get_schema, to_data, to_message
from bt_agent.robots.ros.node_handle import LATCHED, NodeHandle
from bt_agent.robots.ros.rclpy_internals import (
    is_server_available,
    query_endpoints,
    send_request,
    take_messages,
    take_responses,
    take_serialised_message,
)
from bt_agent.robots.ros.servers import ServerSet

logger = logging.getLogger(__name__)

LIVENESS_TIMEOUT = 3.0  # Seconds without a message after which a server counts as lost.
STATUS_PROBE_DELAY = 1.0  # Seconds without a message after which the latched status is requested.
LATE_ACCEPTANCE_TIMEOUT = 60.0  # Seconds for which a goal that ended unacknowledged is cancelled on acceptance.


@dataclass(slots=True, eq=False)
class _RosGoal:
    id: UUID
    mapping: CallMapping
    server_ids: frozenset[str]  # The servers that may be running it.
    last_seen_at: float
    id_message: Any = None
    is_accepted: bool = False
    is_cancel_requested: bool = False
    is_responsive: bool = False  # Its server has answered a probe while running it.
    is_lost: bool = False
    # The result request is retried, since DDS drops a response to a client that it has not yet matched.
    retry_at: float = math.inf
    retry_interval: float = LIVENESS_TIMEOUT

    def __post_init__(self) -> None:
        self.id_message = GoalId(uuid=list(self.id.bytes))


class RosActionClient(InterfaceClient):
    """Probes its server while a goal runs, since an RMW takes 10 to 60 s to detect a silent process.

    The first probe cancels a goal that does not exist. A server whose executor is blocked does not answer that, but its
    middleware sends the latched status to each new subscription, which is the second probe.
    """

    def __init__(self, node_handle: NodeHandle, name: str, ros_type: Any, emit: Callable[[Event], None]) -> None:
        super().__init__(node_handle, name, ros_type, emit)
        prefix, parts = f"{node_handle.resolve_name(name, 'action')}/_action", ros_type.Impl
        self._goal_client = self.node.create_client(parts.SendGoalService, f"{prefix}/send_goal")
        self._cancel_client = self.node.create_client(CancelGoal, f"{prefix}/cancel_goal")
        self._result_client = self.node.create_client(parts.GetResultService, f"{prefix}/get_result")
        self._feedback_subscription = self.node.create_subscription(
            parts.FeedbackMessage, f"{prefix}/feedback", lambda _: None, 10
        )
        self.subscriptions = [(self._feedback_subscription, self._read_feedback)]
        self.service_clients = [
            (self._goal_client, self._read_goal_responses),
            (self._cancel_client, self._read_cancel_responses),
            (self._result_client, self._read_results),
        ]
        self._goals: dict[UUID, _RosGoal] = {}
        # Unanswered requests, by sequence number.
        self._goal_requests: dict[int, _RosGoal] = {}
        self._result_requests: dict[int, _RosGoal] = {}
        self._cancel_requests: dict[int, _RosGoal] = {}
        self._ended_goal_requests: dict[int, _RosGoal] = {}
        self._probe_number: int | None = None
        feedback_topic = self._feedback_subscription.topic_name
        self._servers = ServerSet(node_handle, partial(query_endpoints, kind="publishers", topic=feedback_topic))
        self._status_topic = f"{prefix}/status"
        self._status_probe: Any = None
        self._status_probed_at = -math.inf

    @property
    def is_busy(self) -> bool:
        return bool(self._goals or self._ended_goal_requests)

    def is_ready(self) -> bool:
        return self._is_matched() and self._servers.is_unique()

    def can_start(self, call: PendingCall) -> bool:
        """A cancel request, unlike a goal, is safe to send to several servers."""
        return self._is_matched() if call.args is None else self.is_ready()

    def send_call(self, call: PendingCall, mapping: CallMapping, request: Value) -> None:
        goal = _RosGoal(call.goal, mapping, self._servers.get_ids(), self._clock.now())
        goal_message = to_message(self.ros_type.Goal, request)
        message = self._goal_client.srv_type.Request(goal_id=goal.id_message, goal=goal_message)
        self._goal_requests[send_request(self._goal_client, message)] = self._goals[goal.id] = goal

    def __contains__(self, goal_id: UUID) -> bool:
        return goal_id in self._goals

    def adopt_goal(self, goal_id: UUID, mapping: CallMapping) -> None:
        self._goals[goal_id] = goal = _RosGoal(
            goal_id, mapping, self._servers.get_ids(), self._clock.now(), is_accepted=True, is_cancel_requested=True
        )
        self._request_result(goal)

    def cancel_goal(self, goal_id: UUID) -> None:
        """Send a cancel request. For an unacknowledged goal it is sent again on acceptance."""
        goal = self._goals[goal_id]
        self._cancel_requests[self._send_cancel_request(goal.id_message)] = goal
        goal.is_cancel_requested = True

    def check_liveness(self) -> None:
        self._probe_status()
        server_ids, now = self._servers.get_ids(), self._clock.now()
        for goal in self._goals.values():
            if goal.server_ids and not goal.server_ids & server_ids:
                self._mark_lost(goal, "left the ROS graph")
            elif now - goal.last_seen_at > LIVENESS_TIMEOUT and goal.is_responsive and not self._clock.is_rediscovering:
                self._mark_lost(goal, f"has not responded for {LIVENESS_TIMEOUT:g} s")
            elif now > goal.retry_at and self._probe_number is None:
                goal.retry_interval *= 2
                self._request_result(goal)
        self._ended_goal_requests = {
            number: goal
            for number, goal in self._ended_goal_requests.items()
            if now - goal.last_seen_at < LATE_ACCEPTANCE_TIMEOUT
        }
        # Unanswered probes must not accumulate in a blocked server's queue, where they could evict a real cancel.
        has_lost_goal = any(goal.is_lost or not server_ids & goal.server_ids for goal in self._goals.values())
        if self._goals and (self._probe_number is None or has_lost_goal):
            self._probe_number = self._send_cancel_request(GoalId(uuid=list(uuid4().bytes)))

    def _is_matched(self) -> bool:
        return all(is_server_available(client) for client, _ in self.service_clients)

    def _probe_status(self) -> None:
        """Subscribe to the status topic while a goal has no messages. A goal that is listed there was accepted."""
        # The status is not deserialised: it lists every goal that the server retains.
        while self._status_probe and (status := take_serialised_message(self._status_probe)):
            for goal in self._goals.values():
                if goal.id.bytes in status:
                    self._mark_accepted(goal)
                    goal.is_responsive = True
        now = self._clock.now()
        if not any(now - goal.last_seen_at > STATUS_PROBE_DELAY for goal in self._goals.values()):
            self._close_status_probe()
        elif self._status_probe is None or now - self._status_probed_at > LIVENESS_TIMEOUT / 2:
            self._close_status_probe()
            self._status_probe = self.node.create_subscription(
                GoalStatusArray, self._status_topic, lambda _: None, LATCHED
            )
            self._status_probed_at = now

    def _close_status_probe(self) -> None:
        if self._status_probe:
            self.node.destroy_subscription(self._status_probe)
            self._status_probe = None

    def _mark_lost(self, goal: _RosGoal, cause: str) -> None:
        if not goal.is_lost:
            logger.info("Lost goal %s: the server of %s %s", goal.id, self.name, cause)
            goal.is_lost = True
            self.emit(Lost(goal.id, f"The server of {self.name} {cause}"))

    def _send_cancel_request(self, id_message: Any) -> int:
        request = CancelGoal.Request()
        request.goal_info.goal_id = id_message  # The stamp stays zero: any other would cancel earlier goals too.
        return send_request(self._cancel_client, request)

    def _request_result(self, goal: _RosGoal) -> None:
        """Request the result of `goal`, and repeat its cancel request if it has one."""
        goal.retry_at = self._clock.now() + goal.retry_interval
        if goal.is_cancel_requested:
            self._send_cancel_request(goal.id_message)
        request = self._result_client.srv_type.Request(goal_id=goal.id_message)
        self._result_requests[send_request(self._result_client, request)] = goal

    def _mark_accepted(self, goal: _RosGoal) -> None:
        goal.last_seen_at = self._clock.now()
        if not goal.is_accepted:
            goal.is_accepted = True
            self._request_result(goal)
            self.emit(Accepted(goal.id))

    def _end_goal(self, ended: Ended) -> None:
        goal = self._goals.pop(ended.goal)
        self._result_requests = {number: other for number, other in self._result_requests.items() if other is not goal}
        self._cancel_requests = {number: other for number, other in self._cancel_requests.items() if other is not goal}
        for number in [number for number, other in self._goal_requests.items() if other is goal]:
            del self._goal_requests[number]
            if not goal.is_accepted:
                self._ended_goal_requests[number] = goal
        if not self._goals:
            self._probe_number = None
            self._close_status_probe()
        self.emit(ended)

    def _read_goal_responses(self) -> None:
        for number, response in take_responses(self._goal_client):
            goal = self._goal_requests.pop(number, None)
            if goal and response.accepted:
                self._mark_accepted(goal)
            elif goal:
                self._end_goal(Ended(goal.id, "failed", failure=Failure(f"{self.name} rejected the goal", "rejected")))
            elif (goal := self._ended_goal_requests.pop(number, None)) and response.accepted:
                self._send_cancel_request(goal.id_message)

    def _read_feedback(self) -> None:
        for message, _ in take_messages(self._feedback_subscription):
            if goal := self._goals.get(UUID(bytes=message.goal_id.uuid.tobytes())):
                self._mark_accepted(goal)
                data = to_data(message.feedback, get_schema(self.ros_type.Feedback))
                self.emit(goal.mapping.decode_feedback(goal.id, data))

    def _read_cancel_responses(self) -> None:
        """Read the responses, which end no goal. One to a probe shows that a server is alive."""
        for number, response in take_responses(self._cancel_client):
            goal = self._cancel_requests.pop(number, None)
            if goal and (response.goals_canceling or response.return_code == response.ERROR_GOAL_TERMINATED):
                self._mark_accepted(goal)  # In case the acknowledgement was lost.
            if number == self._probe_number:
                self._probe_number = None
                self._on_probe_response()

    def _on_probe_response(self) -> None:
        """Request the result again of each goal that is lost or whose server was replaced."""
        server_ids = self._servers.get_ids()
        for goal in self._goals.values():
            # A server that has not yet accepted a goal would report it as unknown, and then run it.
            is_replaced = server_ids and not server_ids & goal.server_ids and (goal.is_accepted or goal.is_lost)
            if is_replaced or (goal.is_lost and goal.is_accepted):
                if not self._is_matched():
                    continue
                goal.server_ids, goal.is_lost = server_ids if is_replaced else goal.server_ids, False
                self._request_result(goal)
            if goal.is_accepted:
                goal.last_seen_at, goal.is_responsive = self._clock.now(), True

    def _has_other_server(self, goal: _RosGoal) -> bool:
        """Whether a response may come from a second server while the server of `goal` is still on the graph."""
        server_ids = self._servers.get_ids()
        return len(server_ids) > 1 and bool(server_ids & goal.server_ids)

    def _read_results(self) -> None:
        for number, response in take_responses(self._result_client):
            goal = self._result_requests.get(number)
            if goal and not (response.status == GoalStatus.STATUS_UNKNOWN and self._has_other_server(goal)):
                self._read_feedback()
                data = to_data(response.result, get_schema(self.ros_type.Result))
                self._end_goal(goal.mapping.decode_result(goal.id, data, response.status))
