"""A setpoint's publisher, which confirms each value's delivery and tracks the subscribers that drive the robot."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import UUID

from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy

from bt_agent.expressions.values import Value
from bt_agent.robots.endpoint_reporter import is_tool_node
from bt_agent.robots.mapping.calls import CallMapping
from bt_agent.robots.pending_calls import STOP_TIMEOUT, PendingCall
from bt_agent.robots.protocol import Ended, Event, Failure
from bt_agent.robots.ros import middleware
from bt_agent.robots.ros.acknowledgements import RoundTripProbe
from bt_agent.robots.ros.clients import MATCH_DELAY, TopicClient
from bt_agent.robots.ros.endpoints import EndpointCache, GraphEndpoint
from bt_agent.robots.ros.node_handle import LATCHED, NodeHandle
from bt_agent.robots.ros.rclpy_internals import query_endpoints

ACK_TIMEOUT = 4.0  # Seconds. Fast DDS repairs a lost packet at its next heartbeat, within 3 s.
OPTIONAL_ACK_TIMEOUT = 0.1  # Seconds, if the missing acknowledgement may be that of an irrelevant subscriber.
# Seconds until a new subscriber has certainly matched this publisher: a lost announcement is repeated after 3 s.
REDISCOVERY_DELAY = 3.5
NAME_TIMEOUT = 7.0  # Seconds that a subscriber may lack a node name before it counts as a receiver.
_BARE_DDS_NODE = "_CREATED_BY_BARE_DDS_APP_"  # The RMW's name for every endpoint outside a ROS node.
_NO_WAIT = Duration(seconds=0)


@dataclass(slots=True)
class _Delivery:
    call: PendingCall
    receiver_ids: frozenset[str]
    published_at: float


class SetpointClient(TopicClient):
    """A receiver is a subscriber that is neither a tool nor replaced by a newer process with the same node name.

    DDS reports only whether all reliable subscribers have acknowledged. A replaced one never does, so while one is
    listed a value counts as delivered once the receivers have been matched for `REDISCOVERY_DELAY`. While a tool
    subscribes, every value except the stop value needs no acknowledgement either.
    """

    # With a full history, Fast DDS requests an acknowledgement with each message, and otherwise only every 3 s.
    qos = QoSProfile(depth=1)

    def __init__(self, node_handle: NodeHandle, name: str, ros_type: Any, emit: Callable[[Event], None]) -> None:
        super().__init__(node_handle, name, ros_type, emit)
        topic = self._publisher.topic_name
        self._cache = EndpointCache(node_handle, partial(query_endpoints, kind="subscriptions", topic=topic))
        self._round_trips = RoundTripProbe(self.node)
        self._receivers: dict[str, GraphEndpoint] = {}
        self._unnamed: dict[str, GraphEndpoint] = {}
        self._deliveries: deque[_Delivery] = deque()
        self._matched_count = 0
        self._changed_at = self._refreshed_at = -math.inf
        self._has_replaced = self._has_reliable_tool = False

    @property
    def is_busy(self) -> bool:
        return bool(self._deliveries)

    def __contains__(self, goal_id: UUID) -> bool:
        return any(goal_id == delivery.call.goal for delivery in self._deliveries)

    def is_ready(self) -> bool:
        """Whether a receiver is matched, and no subscriber is too new to be classified."""
        return self._can_stop() and not self._unnamed and self._clock.now() - self._changed_at >= MATCH_DELAY

    def can_start(self, call: PendingCall) -> bool:
        return self._can_stop() if call.is_stop else self.is_ready()

    def get_endpoint_ids(self) -> frozenset[str] | None:
        return frozenset(self._receivers)

    def refresh_endpoints(self) -> None:
        if (matched_count := self._publisher.get_subscription_count()) != self._matched_count:
            self._matched_count, self._changed_at = matched_count, self._clock.now()
        endpoints, now = self._cache.refresh_endpoints(max_age=0).values(), self._clock.now()
        self._refreshed_at = now
        unnamed = [each for each in endpoints if not each.node_name and now - each.discovered_at < NAME_TIMEOUT]
        tools = [each for each in endpoints if is_tool_node(each.node_name or "")]
        replaced = [each for each in endpoints if any(_is_restart(other, each) for other in endpoints)]
        previous, excluded = self._receivers, unnamed + tools + replaced
        self._receivers = {each.id: each for each in endpoints if each not in excluded}
        self._unnamed, self._has_replaced = {each.id: each for each in unnamed}, bool(replaced)
        self._has_reliable_tool = any(each.qos["reliability"] == ReliabilityPolicy.RELIABLE for each in tools)
        if any(each.qos["durability"] == LATCHED.durability for each in endpoints) and not self._is_latched:
            self._create_latched_publisher()
        elif self._is_latched and previous and not self._receivers:
            self._create_latched_publisher()  # Discards the history, which a returning driver would execute.
        if self._receivers.keys() != previous.keys():
            self._changed_at = now

    def send_call(self, call: PendingCall, mapping: CallMapping, request: Value) -> None:
        self._publish_message(request)
        if not middleware.IS_DDS:
            self._round_trips.send_requests({each.node_name for each in self._receivers.values() if each.node_name})
        self._deliveries.append(_Delivery(call, frozenset(self._receivers or self._unnamed), self._clock.now()))

    def check_deliveries(self) -> None:
        is_acknowledged = self._publisher.wait_for_all_acked(_NO_WAIT) and self._round_trips.poll_responses()
        # That is also true after a subscriber leaves, and the match count is unchanged if another has joined.
        if is_acknowledged and any(delivery.call.is_stop for delivery in self._deliveries):
            self.refresh_endpoints()
        self._check_matches()
        while self._deliveries and (ended := self._resolve_delivery(self._deliveries[0], is_acknowledged)):
            self._deliveries.popleft()
            self.emit(ended)

    def _create_latched_publisher(self) -> None:
        super()._create_latched_publisher()
        for delivery in self._deliveries:
            self.emit(_fail_delivery(delivery, f"The subscribers of {self.name} changed before the acknowledgement"))
        self._deliveries.clear()
        self._changed_at = self._clock.now()

    def _check_matches(self) -> None:
        """Refresh the endpoints if they may have changed. The match count needs no graph query, and is never stale."""
        has_changed = self._publisher.get_subscription_count() != self._matched_count
        is_unstable = self._refreshed_at - self._changed_at < MATCH_DELAY or bool(self._unnamed)
        if has_changed or is_unstable or not self._receivers:
            self.refresh_endpoints()

    def _can_stop(self) -> bool:
        """Whether a stop value can be sent. Only its confirmation waits for node names, which can take seconds."""
        self._check_matches()
        now, candidates = self._clock.now(), (self._receivers or self._unnamed).values()
        return self._matched_count > 0 and any(now - each.discovered_at >= MATCH_DELAY for each in candidates)

    def _resolve_delivery(self, delivery: _Delivery, is_acknowledged: bool) -> Ended | None:
        now, is_stop = self._clock.now(), delivery.call.is_stop
        elapsed, timeout = now - delivery.published_at, STOP_TIMEOUT if is_stop else ACK_TIMEOUT
        if not delivery.receiver_ids <= self._receivers.keys() | self._unnamed.keys() or not self._matched_count:
            return _fail_delivery(delivery, f"A subscriber of {self.name} left before it acknowledged the value")
        if self._has_replaced and not is_acknowledged and now - self._changed_at < REDISCOVERY_DELAY:
            return None  # The next value would replace this one in the history before the new driver has it.
        is_ack_optional = self._has_replaced or (self._has_reliable_tool and not is_stop)
        is_stable = now - self._changed_at >= MATCH_DELAY and delivery.receiver_ids <= self._receivers.keys()
        if is_stable and (is_acknowledged or (is_ack_optional and elapsed >= OPTIONAL_ACK_TIMEOUT)):
            return Ended(delivery.call.goal, "succeeded")
        if elapsed >= timeout:
            return _fail_delivery(delivery, f"A subscriber of {self.name} sent no acknowledgement in {timeout:g} s")
        return None


def _fail_delivery(delivery: _Delivery, message: str) -> Ended:
    """Fail with `unknown_goal`, which makes the call's effects unknown, since the value may have arrived."""
    return Ended(delivery.call.goal, "failed", failure=Failure(message, "unknown_goal"))


def _is_restart(new: GraphEndpoint, old: GraphEndpoint) -> bool:
    return (
        new.discovered_at > old.discovered_at + MATCH_DELAY
        and new.participant_id != old.participant_id
        and new.node_name is not None
        and new.node_name == old.node_name
        and _BARE_DDS_NODE not in new.node_name
    )
