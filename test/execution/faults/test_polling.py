"""A condition skill that is polled over DDS. The server's log is the oracle."""

import pytest

from test.execution.faults.client import LONG_GOAL, format_goal_events, get_call_outcomes, get_speeds, wait_until

# The server fails the condition once a test overrides `holding`.
CONDITION = """ask: {outcome: "${'aborted' if holding else 'succeeded'}"}"""
TREE = f"reactive_sequence: [{CONDITION}, sequence: [speed: {{value: 0.2}}, reach: {LONG_GOAL}]]"


@pytest.fixture
def polled_run(client, server):
    """A run whose condition has been polled three times beside its goal."""
    client.executor.override_state("holding", False)
    run = client.start_tree(TREE)
    server.wait_for("started", skill="reach")
    server.wait_for("requested", len(server.read_log("requested", skill="ask")) + 3, skill="ask")
    assert not server.read_log("cancel")
    yield run
    client.executor.resume()
    client.executor.abort_run()


def test_poll_that_fails_cancels_goal_and_stops_setpoint(client, server, polled_run):
    client.executor.override_state("holding", True)
    outcome = polled_run.result(60)
    assert get_call_outcomes(outcome) == [
        ("ask", "succeeded"),
        ("speed", "succeeded"),
        ("reach", "cancelled"),
        ("ask", "failed"),
        ("speed", "succeeded"),
    ]
    assert format_goal_events(server) == "started reach, cancel reach, cancelled reach"
    wait_until(lambda: get_speeds(server) == [0.2, 0])
    assert outcome.status == "failed" and client.is_replay_identical()


def test_condition_that_fails_during_pause_keeps_robot_stopped_on_resume(client, server, polled_run):
    client.executor.pause()
    server.wait_for("ended", skill="reach")
    client.executor.override_state("holding", True)
    client.executor.resume()
    assert polled_run.result(60).status == "failed"
    assert len(server.read_log("requested", skill="reach")) == 1
    wait_until(lambda: get_speeds(server) == [0.2, 0])
    assert client.is_replay_identical()
