"""Nothing starts while a stop value is undelivered. The robot has an address, so that stop values are resent."""

import math

import pytest

from bt_agent import Agent
from bt_agent.robots.protocol import EndpointsChanged
from test.support.executor_harness import ScriptedRobot

SET = "speed: {value: 0.3}"
HINT = "bt-agent state --set speed=0."


@pytest.fixture(autouse=True)
def use_real_robot(monkeypatch):
    monkeypatch.setattr(ScriptedRobot, "address", "bench")
    monkeypatch.setattr("bt_agent.execution.discovery.FIRST_READING_TIMEOUT", 0)
    monkeypatch.setattr("bt_agent.execution.control_loop.CLOSE_TIMEOUT", 0)


def schedule_outage(harness, start, end):
    harness.robot.has_subscriber = lambda: not start <= harness.run_time < end


def leave_stop_value_undelivered(harness):
    schedule_outage(harness, 0.5, math.inf)
    assert harness.run_tree(f"sequence: [{SET}, a: {{outcome: failed}}]") == "failed" and harness.outcome.unconfirmed


def get_events(harness):
    return [line.partition(" ")[2] for line in harness.robot.log]


def test_run_with_late_subscriber_starts_after_stop_value(harness):
    leave_stop_value_undelivered(harness)
    attempts = iter(range(20))
    harness.robot.has_subscriber = lambda: harness.executor._control.run and next(attempts, None) is None
    status, _ = harness.run_and_replay("timeout: {seconds: 2, do: {b: }}")
    assert (status, get_events(harness)) == ("succeeded", ["speed=0", "start b", "succeeded b"])


def test_run_with_absent_subscriber_fails_until_operator_sets_stop_value(harness):
    leave_stop_value_undelivered(harness)
    harness.executor.override_state("speed", 0.2)
    harness.executor.release_goals()
    assert (harness.run_tree("b: "), harness.robot.log, harness.outcome.unconfirmed) == ("failed", [], True)
    assert HINT in harness.outcome.failure and harness.calls == [("speed", "unconfirmed")]
    assert harness.replay_runs()[-1].divergence is None
    harness.executor.override_state("speed", 0)
    assert not harness.executor.unconfirmed_skills
    assert harness.run_tree("b: {outcome: failed}") == "failed" and not harness.outcome.unconfirmed
    assert harness.run_tree("b: ") == "succeeded"


@pytest.mark.parametrize(
    ("outage_end", "expected_status", "expected_events"),
    [
        (8, "succeeded", ["speed=0", "speed=0.3", "start a", "succeeded a"]),
        (math.inf, "failed", []),
    ],
)
def test_resume_with_undelivered_stop_value_waits_up_to_timeout(harness, outage_end, expected_status, expected_events):
    harness.schedule_pause(1, 3)
    schedule_outage(harness, 0.5, outage_end)
    assert harness.run_and_replay(f"sequence: [{SET}, a: {{duration: 5}}]")[0] == expected_status
    assert get_events(harness) == ["speed=0.3", "start a", "cancel a", "cancelled a", *expected_events]
    assert (HINT in (harness.outcome.failure or "")) == (expected_status == "failed")


@pytest.mark.parametrize(
    "branch",
    [
        f"race: [sequence: [{SET}, wait: 60], wait: 1]",
        f"sequence: [{SET}, wait: 1, optional: {{speed: {{value: 0}}}}]",
        f"optional: {{ensure: {{do: {{sequence: [{SET}, wait: 1]}}, finally: {{speed: {{value: 0}}}}}}}}",
    ],
    ids=["abandoned", "optional", "finally"],
)
def test_next_call_after_undelivered_stop_value_is_not_sent(harness, branch):
    schedule_outage(harness, 0.5, math.inf)
    assert harness.run_and_replay(f"sequence: [{{{branch}}}, b: ]") == ("failed", "0 speed=0.3")
    assert HINT in harness.outcome.failure
    assert harness.calls == [("speed", "succeeded"), ("speed", "unconfirmed")]


def test_stop_with_stop_value_in_flight_sends_and_lists_it_once(harness):
    harness.robot.setpoint_latency = 1
    harness.robot.schedule_call(1.5, harness.executor.abort_run)
    assert harness.run_and_replay(f"sequence: [{SET}, speed: {{value: 0}}]") == ("stopped", "0 speed=0.3, 1 speed=0")
    assert harness.calls == [("speed", "succeeded")] * 2


def test_new_subscriber_with_stop_value_in_flight_receives_it_before_next_call(harness):
    harness.robot.setpoint_latency = 1
    harness.robot.schedule_event(1.5, EndpointsChanged("speed", frozenset({"driver"})))
    assert harness.run_and_replay(f"sequence: [{SET}, speed: {{value: 0}}, b: ]") == (
        "succeeded",
        "0 speed=0.3, 1 speed=0, 1.5 speed=0, 2.5 start b, 3.5 succeeded b",
    )


def test_task_with_undelivered_stop_value_waits_before_validation(harness, monkeypatch):
    harness.executor.close()
    with Agent(harness.manifest, backend=(robot := ScriptedRobot())) as agent:
        assert agent.call("speed", {"value": 0.3}).ok
        robot.has_subscriber = lambda: False
        agent.abort_run("test")
        with monkeypatch.context() as patch:
            patch.setattr("bt_agent.execution.executor.DELIVERY_TIMEOUT", 0)
            result = agent.call("speed", {"value": 0.2})
        assert (result.status, result.unconfirmed, result.calls) == ("failed", True, ())
        assert HINT in result.spoken_response
        task = agent.start_tree({"speed": {"value": 0.2}})
        robot.has_subscriber = lambda: True
        assert task.result().ok
    assert [line.partition(" ")[2] for line in robot.log] == ["speed=0.3", "speed=0", "speed=0.2"]
