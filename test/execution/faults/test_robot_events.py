"""Events from servers and topics: failures, feedback, readings and time."""

import time

import pytest

from bt_agent.traces.reader import read_trace
from test.execution.faults.client import LONG_GOAL, get_call_outcomes, open_client, wait_until
from test.support import rig


def test_goal_rejected_or_aborted_fails_with_server_details(client):
    outcome = client.run_tree(
        "fallback: [reach: {outcome: rejected}, reach: {outcome: aborted}, reach: {outcome: unsuccessful}, ask: ]"
    )
    assert outcome.status == "succeeded" and client.is_replay_identical()
    rejected, aborted, unsuccessful, _ = outcome.calls
    assert (rejected.failure.code, aborted.failure.code) == ("rejected", "slipped")
    assert aborted.failure == unsuccessful.failure
    for detail in ("grasping", "The cup slipped", "gripper: 'open'", "the cup is wet", "grip harder"):
        assert detail in str(aborted)


def test_goal_without_feedback_fails_after_feedback_timeout(client):
    outcome = client.run_tree(f"with_feedback: {LONG_GOAL}")
    assert (
        get_call_outcomes(outcome) == [("with_feedback", "cancelled")]
        and "/rig/arm gave no feedback for 1 s" in outcome.failure
    )


def test_feedback_at_high_rate_is_shown_live_and_throttled_in_trace(client):
    future = client.start_tree("reach: {takes: 600, feedback: 0.002}")
    wait_until(lambda: (view := client.executor.get_view()).stage == "moving" and view.progress == 0.5)
    time.sleep(0.5)
    client.executor.abort_run()
    assert future.result().status == "stopped"
    records = list(read_trace(client.trace.path))
    assert 1 <= sum(record["kind"] == "feedback" for record in records) <= 2 + 4 * records[-1]["t"]


@pytest.mark.parametrize("bumper", ["pressed", "silent"])
def test_guard_best_effort_topic_changed_or_stale_cancels_goal(client, bumper):
    wait_until(lambda: client.executor.get_state().get("bumped") is False)
    outcome = client.run_tree(
        f"guard: {{while: calibrated and not bumped, do: {{reach: {{takes: 600, bumper: {bumper}}}}}}}"
    )
    assert get_call_outcomes(outcome) == [("reach", "cancelled")] and client.is_replay_identical()
    state = client.executor.get_state()
    assert (state["calibrated"], state.get("bumped")) == (True, True if bumper == "pressed" else None)


def test_run_with_ros_args_uses_sim_time_and_remapping(ros_domain, monkeypatch):
    monkeypatch.setattr("bt_agent.execution.goal_tracker.ACKNOWLEDGE_TIMEOUT", 5000)
    manifest = rig.create_manifest(rig.create_skill("go", "/go"))
    arguments = ["-p", "use_sim_time:=true", "-r", "/one/go:=/elsewhere"]
    with (
        rig.ServerProcess("/elsewhere", "--clock", 200) as server,
        open_client(manifest, namespace="one", ros_args=arguments) as client,
    ):
        started_at = time.monotonic()
        assert client.run_tree("sequence: [wait: 100, go: ]").status == "succeeded"
        assert 0.4 < server.wait_for("started")["at"] - started_at < 60
