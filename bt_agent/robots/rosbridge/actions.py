"""An action client over rosbridge.

rosbridge reports neither a goal's acceptance nor its ROS id, and may drop a cancel request that precedes the
acceptance. Only the connection that sent a goal can cancel it or receive its result. The server's status topic supplies
the missing information.
"""

import logging
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from uuid import UUID, uuid4

from bt_agent.expressions.values import Value
from bt_agent.robots.liveness import LivenessClock
from bt_agent.robots.mapping.calls import ABORTED, CANCELED
from bt_agent.robots.protocol import Accepted, Ended, Event, Failure, Lost
from bt_agent.robots.rosbridge.connection import BridgeError, Connection, ConnectionLostError
from bt_agent.robots.rosbridge.discovery import MATCH_DELAY, Route
from bt_agent.robots.rosbridge.encoding import decode_bridge_data
from bt_agent.robots.rosbridge.goal_ids import GoalIdStore

logger = logging.getLogger(__name__)

ACTIVE_STATUSES = {1, 2, 3}  # action_msgs/GoalStatus: accepted, executing, cancelling.
LIVENESS_TIMEOUT = 3.0  # Seconds without a message after which a server counts as lost.
STATUS_PROBE_DELAY = 1.0  # Seconds without a message after which the latched status is requested again.
PROBE_PERIOD = 0.5
CANCEL_RETRY_PERIOD = 0.5
STATUS_THROTTLE_MS = 200  # Each status lists every goal that the server retains, which is costly as JSON.


@dataclass(slots=True, eq=False)
class _RosbridgeGoal:
    id: UUID
    route: Route
    preceding_ids: set[str]  # The ROS ids of the goals that were active before it was sent.
    sent_at: float
    last_seen_at: float
    last_active_at: float  # The last time at which it may have been running.
    ros_ids: set[str] = field(default_factory=set)  # Includes its own id. All of them belong to this agent.
    is_accepted: bool = False
    first_cancel_at: float = math.inf
    next_cancel_at: float = math.inf
    is_responsive: bool = False  # Its server has answered a probe while running it.
    is_lost: bool = False
    is_orphan: bool = False  # Its result will not be sent to this connection.


class RosbridgeActionClient:
    """For the control thread only. `call_soon` schedules a function on that thread."""

    def __init__(
        self,
        name: str,
        connection: Connection,
        clock: LivenessClock,
        emit: Callable[[Event], None],
        call_soon: Callable[[Callable[[], None]], None],
    ) -> None:
        self.goals: dict[UUID, _RosbridgeGoal] = {}
        self.status_topic = f"{name}/_action/status"
        self._name, self._connection, self._emit, self._call_soon = name, connection, emit, call_soon
        self._clock, self._id_store = clock, GoalIdStore()
        self._statuses: dict[str, int] | None = None
        self._presumed_rejected: deque[UUID] = deque(maxlen=8)
        self._session = 0
        self._probe: Future[Value] | None = None
        self._probed_at = self._probe_answered_at = self._subscribed_at = -math.inf
        self._recovered_at = math.inf  # The time of the server's first response after a goal was lost.

    @property
    def has_unaccepted_cancel(self) -> bool:
        """Whether a goal is to be cancelled before its acceptance, when rosbridge may drop the request."""
        return any(
            goal.next_cancel_at < math.inf and not (goal.is_accepted or goal.is_lost) for goal in self.goals.values()
        )

    @property
    def _active_ids(self) -> set[str]:
        return {ros_id for ros_id, status in (self._statuses or {}).items() if status in ACTIVE_STATUSES}

    def is_ready(self) -> bool:
        """Whether the goals that already run are known, so that none is attributed to this agent.

        A server that has had no goal publishes no status, so this is also true MATCH_DELAY after subscribing.
        """
        if self._session != self._connection.session:
            self._reset_statuses()
        return self._statuses is not None or self._clock.now() - self._subscribed_at >= MATCH_DELAY

    def send_goal(self, goal_id: UUID, route: Route, request: Value) -> None:
        now = self._clock.now()
        self.goals[goal_id] = _RosbridgeGoal(goal_id, route, self._active_ids, now, now, now)
        fields = {"action": self._name, "action_type": route.ros_type, "args": request, "feedback": True}
        self._connection.send_operation("send_action_goal", id=str(goal_id), **fields)

    def adopt_goal(self, goal_id: UUID, route: Route) -> None:
        """Cancel a goal that an earlier process sent, and track it until it ends."""
        now, ros_ids = self._clock.now(), self._id_store.load_ids(goal_id)
        self.goals[goal_id] = _RosbridgeGoal(
            goal_id, route, set(), now, now, now, ros_ids, is_accepted=True, is_lost=True, is_orphan=True
        )
        self.cancel_goal(goal_id)

    def cancel_goal(self, goal_id: UUID) -> None:
        """Send a cancel request, which `check_liveness` repeats until the goal ends.

        Before the acceptance, the retry interval doubles: rosbridge keeps a polling thread for each request until then.
        """
        goal, now = self.goals[goal_id], self._clock.now()
        goal.first_cancel_at = min(goal.first_cancel_at, now)
        backoff = math.inf if goal.is_accepted or goal.is_lost else now - goal.first_cancel_at
        goal.next_cancel_at = now + min(backoff, CANCEL_RETRY_PERIOD)
        self._connection.send_operation("cancel_action_goal", id=str(goal_id), action=self._name)
        for ros_id in goal.ros_ids if goal.is_orphan else ():
            self._connection.discard_request(self._send_cancel_request(ros_id))

    def on_disconnect(self) -> None:
        self._statuses, self._probe, self._recovered_at = None, None, math.inf
        for goal in self.goals.values():
            goal.is_orphan = True
            self._mark_lost(goal, f"The connection to rosbridge dropped while {self._name} was running")

    def handle_goal_message(self, goal_id: UUID, message: Value) -> None:
        """Handle an `action_feedback` or `action_result` operation."""
        goal = self.goals.get(goal_id)
        if goal is None:
            return
        mapping, (_, result_schema, feedback_schema) = goal.route.mapping, goal.route.schemas
        if message["op"] == "action_feedback":
            self._mark_accepted(goal)
            goal.last_seen_at = goal.last_active_at = self._clock.now()
            self._emit(mapping.decode_feedback(goal_id, decode_bridge_data(message["values"], feedback_schema)))
        elif message["result"]:
            data = decode_bridge_data(message["values"], result_schema)
            self._end_goal(mapping.decode_result(goal_id, data, message["status"]))
        else:
            self._fail_goal(goal, f"{self._name} did not accept the goal: {message['values']}", "rejected")

    def handle_statuses(self, message: Value) -> None:
        self._statuses = {item["goal_info"]["goal_id"]["uuid"]: item["status"] for item in message["status_list"]}
        for goal_id in self._presumed_rejected if self._active_ids else ():  # A slow server may have started it.
            self._connection.send_operation("cancel_action_goal", id=str(goal_id), action=self._name)
        for goal in self.goals.values():
            if not goal.is_orphan and (new_ids := self._active_ids - goal.preceding_ids):
                # The new ids are attributed to this agent only if its goals account for all of them.
                own_count = sum(not other.is_orphan for other in self.goals.values())
                if len(new_ids) <= own_count:
                    self._set_ros_ids(goal, new_ids)
                elif self._clock.now() - goal.sent_at < LIVENESS_TIMEOUT:  # Another client's may have been first.
                    self._set_ros_ids(goal, set())
                goal.last_seen_at = self._clock.now()
                self._mark_accepted(goal)

    def check_liveness(self) -> None:
        """Repeat cancel requests, apply timeouts and probe the server. Called several times a second while busy."""
        now = self._clock.now()
        for goal in list(self.goals.values()):
            if goal.next_cancel_at <= now:
                self.cancel_goal(goal.id)
            if is_active := self._is_possibly_active(goal):
                goal.last_active_at = now
            silent_duration = now - goal.last_seen_at if goal.is_responsive else 0.0
            if goal.is_lost:
                # A server that has had no goal publishes no status, so a missing status needs the longer delay.
                delay = LIVENESS_TIMEOUT if self._statuses is None else 0.1
                if not is_active and self._probe_answered_at - self._recovered_at >= delay:
                    self._finalise_lost_goal(goal)
            elif (
                goal.is_accepted and self._statuses and self._probe_answered_at - goal.last_active_at > LIVENESS_TIMEOUT
            ):
                self._presumed_rejected.append(goal.id)  # The goal that ran was another client's.
                self._fail_goal(goal, f"{self._name} is not running the goal, and sent no result", "unknown_goal")
            elif silent_duration > LIVENESS_TIMEOUT:
                self._mark_lost(goal, f"The server of {self._name} has not responded for {LIVENESS_TIMEOUT:g} s")
            elif silent_duration > STATUS_PROBE_DELAY and now - self._subscribed_at > LIVENESS_TIMEOUT / 2:
                self._subscribe_statuses()  # A blocked executor answers no probe, but its middleware sends this.
        self._send_probe(now)

    def _is_possibly_active(self, goal: _RosbridgeGoal) -> bool:
        if goal.is_orphan and goal.ros_ids:
            return bool(self._active_ids & goal.ros_ids)
        return bool(self._active_ids - goal.preceding_ids)

    def _send_probe(self, now: float) -> None:
        """Cancel a goal that does not exist. A server that blocks while it executes is not required to respond."""
        first_sent_at = min((goal.sent_at for goal in self.goals.values()), default=now)
        should_retry = any(goal.is_responsive or goal.is_lost for goal in self.goals.values())
        interval = PROBE_PERIOD if self._probe is None else LIVENESS_TIMEOUT / 2 if should_retry else math.inf
        is_due = now - self._probed_at >= interval and now - first_sent_at >= PROBE_PERIOD / 5
        if is_due and self._connection.is_connected:
            if self._probe:
                self._connection.discard_request(self._probe)
            self._probed_at, self._probe = now, self._send_cancel_request(list(uuid4().bytes))
            self._probe.add_done_callback(lambda probe: self._call_soon(lambda: self._on_probe_response(probe)))

    def _on_probe_response(self, probe: Future[Value]) -> None:
        error, now = probe.exception(), self._clock.now()
        if probe is not self._probe or isinstance(error, ConnectionLostError):
            return
        self._probe = None
        for goal in self.goals.values():
            if isinstance(error, BridgeError):
                self._mark_lost(goal, f"The server of {self._name} left the ROS graph")
            else:
                goal.last_seen_at, goal.is_responsive = now, True
        if error is None:
            self._probe_answered_at = now
            if self._recovered_at == math.inf and any(goal.is_lost for goal in self.goals.values()):
                self._recovered_at = now
                self._reset_statuses()

    def _send_cancel_request(self, ros_id: Value) -> Future[Value]:
        request = {"goal_info": {"goal_id": {"uuid": ros_id}}}  # A nonzero stamp would cancel earlier goals too.
        return self._connection.call_service(f"{self._name}/_action/cancel_goal", request)

    def _set_ros_ids(self, goal: _RosbridgeGoal, ros_ids: set[str]) -> None:
        if ros_ids != goal.ros_ids:
            goal.ros_ids = ros_ids
            self._id_store.save_ids(goal.id, ros_ids)

    def _reset_statuses(self) -> None:
        self._statuses = None
        self._subscribe_statuses()

    def _subscribe_statuses(self) -> None:
        """Create a new subscription, which receives the latched status of the current server."""
        if self._session == self._connection.session:
            self._connection.send_operation("unsubscribe", topic=self.status_topic)
        self._session, self._subscribed_at = self._connection.session, self._clock.now()
        options = {"type": "action_msgs/msg/GoalStatusArray", "throttle_rate": STATUS_THROTTLE_MS, "queue_length": 1}
        self._connection.send_operation("subscribe", topic=self.status_topic, **options)

    def _mark_accepted(self, goal: _RosbridgeGoal) -> None:
        if not goal.is_accepted:
            goal.is_accepted = True
            self._emit(Accepted(goal.id))
            if goal.next_cancel_at < math.inf:
                self.cancel_goal(goal.id)

    def _mark_lost(self, goal: _RosbridgeGoal, reason: str) -> None:
        if not goal.is_lost:
            logger.info("Lost goal %s: %s", goal.id, reason)
            goal.is_lost, self._recovered_at = True, math.inf
            self._emit(Lost(goal.id, reason))

    def _finalise_lost_goal(self, goal: _RosbridgeGoal) -> None:
        """End `goal`, which the server no longer runs. Its result is lost, so its status determines the outcome."""
        statuses = {(self._statuses or {}).get(ros_id) for ros_id in goal.ros_ids}
        if statuses == {CANCELED}:
            self._end_goal(Ended(goal.id, "cancelled"))
        elif statuses == {ABORTED}:
            self._fail_goal(goal, f"{self._name} aborted the goal", "aborted")
        else:
            self._fail_goal(goal, f"{self._name} no longer runs the goal, and its result was lost", "unknown_goal")

    def _fail_goal(self, goal: _RosbridgeGoal, message: str, code: str) -> None:
        self._end_goal(Ended(goal.id, "failed", failure=Failure(message, code)))

    def _end_goal(self, ended: Ended) -> None:
        del self.goals[ended.goal]
        self._id_store.delete_ids(ended.goal)
        if not self.goals and self._probe:
            self._connection.discard_request(self._probe)
            self._probe = None
        self._emit(ended)
