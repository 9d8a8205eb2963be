"""The queue of pending calls, on a fake transport and clock."""

from types import SimpleNamespace
from uuid import uuid4

import pytest

from bt_agent.robots.endpoint_reporter import EndpointReporter
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.pending_calls import DISCOVERY_TIMEOUT, STOP_TIMEOUT, PendingCallQueue
from bt_agent.robots.protocol import Ended, Lost
from test.support import rig

MANIFEST = rig.create_manifest(
    rig.create_skill("go", "/go"),
    rig.create_skill("ask", "/ask", "service"),
    capabilities=[{"id": "speed", "type": "number", "min": 0, "max": 1, "initial": 0, "topic": "/speed"}],
)
GO, ASK, SPEED = (MANIFEST.skills[name] for name in ("go", "ask", "speed"))


class FakeTransport:
    def __init__(self):
        self.is_connected, self.has_route, self.error = True, False, None
        self.started_goals, self.cancelled_goals = [], []

    def find_route(self, call):
        return "route" if self.has_route else None

    def start_call(self, call, route):
        if self.error:
            raise self.error
        self.started_goals.append(call.goal)

    def cancel_started_call(self, goal):
        self.cancelled_goals += [goal] if goal in self.started_goals else []
        return goal in self.started_goals

    def format_unavailability(self, skill, error=None):
        return skill.name


@pytest.fixture
def harness():
    harness = SimpleNamespace(now=0.0, events=[], transport=FakeTransport())
    harness.endpoints = EndpointReporter(MANIFEST, lambda _: None)
    harness.queue = PendingCallQueue(
        MANIFEST, harness.transport, harness.endpoints, lambda: harness.now, harness.events.append
    )
    return harness


def get_failure_codes(harness):
    return {event.goal: event.failure.code for event in harness.events}


def test_calls_to_one_name_route_appears_start_in_order(harness):
    harness.queue.send_call(first := uuid4(), GO, {})
    harness.transport.has_route = True
    harness.queue.send_call(second := uuid4(), GO, {})
    harness.queue.send_call(other := uuid4(), ASK, {})
    harness.queue.process_calls()
    assert harness.transport.started_goals == [other, first, second]
    assert not harness.queue.has_unexpired_call


def test_call_without_route_at_deadline_fails_and_is_never_sent(harness):
    harness.queue.send_call(goal := uuid4(), GO, {})
    harness.now = DISCOVERY_TIMEOUT
    harness.queue.process_calls()
    harness.transport.has_route = True
    harness.queue.process_calls()
    assert (get_failure_codes(harness), harness.transport.started_goals) == ({goal: "unavailable"}, [])


def test_calls_while_disconnected_fail_at_once_except_stop_value(harness):
    harness.transport.is_connected = False
    harness.queue.send_call(goal := uuid4(), GO, {})
    harness.queue.send_call(stop := uuid4(), SPEED, {"value": 0})
    assert get_failure_codes(harness) == {goal: "unavailable"}
    harness.now = STOP_TIMEOUT
    harness.queue.process_calls()
    assert get_failure_codes(harness) == {goal: "unavailable", stop: "unavailable"}


def test_call_mapping_error_fails_as_bad_interface(harness):
    harness.transport.has_route, harness.transport.error = True, MappingError("300 does not fit a uint8")
    harness.queue.send_call(goal := uuid4(), GO, {})
    assert get_failure_codes(harness) == {goal: "bad_interface"}


def test_setpoint_subscriber_replaced_fails_except_stop_value(harness):
    harness.endpoints.report_ids(SPEED, frozenset({"old"}))
    harness.endpoints.mark_polled()
    harness.endpoints.report_ids(SPEED, frozenset({"new"}))
    harness.transport.has_route = True
    harness.queue.send_call(goal := uuid4(), SPEED, {"value": 0.5})
    harness.queue.send_call(stop := uuid4(), SPEED, {"value": 0})
    assert (get_failure_codes(harness), harness.transport.started_goals) == ({goal: "setpoint_lost"}, [stop])


def test_cancel_queued_call_ends_it_and_started_call_reaches_transport(harness):
    harness.queue.send_call(queued := uuid4(), GO, {})
    harness.queue.cancel_call(queued, GO)
    harness.transport.has_route = True
    harness.queue.send_call(started := uuid4(), GO, {})
    harness.queue.cancel_call(started, GO)
    assert harness.events == [Ended(queued, "cancelled")]
    assert harness.transport.started_goals == harness.transport.cancelled_goals == [started]


def test_earlier_process_goal_server_absent_is_lost_once_then_adopted(harness):
    harness.queue.cancel_call(goal := uuid4(), GO)
    harness.now = DISCOVERY_TIMEOUT
    harness.queue.process_calls()
    harness.queue.process_calls()
    assert (harness.events, harness.queue.has_unexpired_call) == ([Lost(goal, "go")], False)
    harness.transport.has_route = True
    harness.queue.process_calls()
    assert harness.transport.started_goals == [goal]


def test_earlier_process_service_call_is_lost_and_topic_call_fails(harness):
    harness.queue.cancel_call(uuid4(), ASK)
    harness.queue.cancel_call(uuid4(), SPEED)
    lost, ended = harness.events
    assert (type(lost), ended.failure.code) == (Lost, "unknown_goal")
    assert "ask" in harness.endpoints.monitored_skills
