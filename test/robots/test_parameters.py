"""State from the parameters of a node, on each back end."""

import pytest
from rclpy.parameter import Parameter

from bt_agent.expressions.values import UNKNOWN
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots import parameters
from bt_agent.robots.protocol import PublisherLost, Reading

STATE = {
    "speed": {"type": "number", "parameter": "/peer:limits.speed"},
    "joints": {"type": "list", "items": "string", "parameter": "/peer:joints"},
    "enabled": {"type": "boolean", "per": "side", "parameter": "/peer:{member}.enabled"},
}
SKILLS = [{"name": "drive", "interface": {"type": "service", "name": "/drive"}}]
MANIFEST = parse_manifest({"types": {"side": ["left", "right"]}, "state": STATE, "skills": SKILLS})


def test_parameter_is_read_followed_and_lost_with_its_node(create_harness, peer):
    peer.node.declare_parameters("", [("limits.speed", 0.5), ("joints", ["pan", "tilt"]), ("left.enabled", False)])
    harness = create_harness(MANIFEST)

    def wait_for_event(event_type, **fields):
        def has_event():
            harness.events += harness.robot.poll(harness.robot.now())
            return harness.find_events(event_type, **fields)

        peer.wait_until(has_event)

    expected = {"speed": 0.5, "joints": ["pan", "tilt"], "enabled['left']": False, "enabled['right']": UNKNOWN}
    for key, value in expected.items():
        wait_for_event(Reading, key=key, value=value)
    peer.node.set_parameters([Parameter("limits.speed", value=0.25)])
    wait_for_event(Reading, key="speed", value=0.25)
    assert not harness.find_events(PublisherLost)
    peer.node.destroy_node()
    harness.wait_for_event(PublisherLost, key="speed")


def test_reading_is_as_old_as_its_request_and_unanswered_request_is_repeated(monkeypatch):
    events, now = [], 0.0
    monkeypatch.setattr(parameters.time, "monotonic", lambda: now)
    poller = parameters.ParameterPoller(parameters.ParameterSource("speed", "/node", "speed"), events.append)
    assert [poller.start_request(), poller.start_request()] == [True, False]
    now = parameters.RESPONSE_TIMEOUT
    assert poller.start_request()
    now += 1.5
    poller.handle_response([{"type": 2, "integer_value": 7}])
    assert events == [Reading("speed", 7, pytest.approx(1.5))]
