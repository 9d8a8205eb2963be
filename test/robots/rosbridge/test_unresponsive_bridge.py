"""What the agent sends to a rosbridge server that keeps its connection but relays nothing back."""

from types import SimpleNamespace
from unittest.mock import Mock
from uuid import uuid4

import pytest

pytest.importorskip("roslibpy", reason="the rosbridge extra is not installed")

from bt_agent.robots.rosbridge.actions import LIVENESS_TIMEOUT, RosbridgeActionClient
from bt_agent.robots.rosbridge.heartbeat import RosbridgeHeartbeat
from test.support import rig


def test_cancel_before_acceptance_is_repeated_with_backoff():
    connection, clock = Mock(), Mock()
    client = RosbridgeActionClient("/go", connection, clock, Mock(), Mock())
    clock.now.return_value = 0
    client.send_goal(goal := uuid4(), Mock(), {})
    client.cancel_goal(goal)
    cancel_times = []
    for milliseconds in range(125, 2100, 125):
        clock.now.return_value = milliseconds / 1000
        connection.reset_mock()
        client.check_liveness()
        cancel_times += [milliseconds for call in connection.send_operation.call_args_list]
    assert cancel_times == [125, 250, 500, 1000, 1500, 2000]


def test_heartbeat_while_no_claim_returns_is_withheld(monkeypatch):
    now, connection = 0, Mock(session=1)
    monkeypatch.setattr("bt_agent.robots.rosbridge.heartbeat.time", SimpleNamespace(monotonic=lambda: now))
    heartbeat = RosbridgeHeartbeat(connection, str, rig.create_manifest(rig.create_skill("go", "/go")))

    def is_heartbeat_published():
        connection.reset_mock()
        heartbeat.publish_heartbeat()
        return any(call.kwargs.get("msg") == {} for call in connection.send_operation.call_args_list)

    assert is_heartbeat_published()
    now = LIVENESS_TIMEOUT
    assert not is_heartbeat_published()
    heartbeat.handle_claim(heartbeat.encode_claim(), now)
    assert is_heartbeat_published()
