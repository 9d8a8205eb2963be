"""Goals that are cancelled during a race condition, or whose server ignores the cancel request."""

from contextlib import closing
from uuid import uuid4

import pytest

from bt_agent.robots.connect import connect_robot
from test.execution.faults.client import (
    CANCELLED_THEN_WAVE,
    LONG_GOAL,
    SKIP_DELAYS_THEN_WAVE,
    format_goal_events,
    get_call_outcomes,
)
from test.support import rig


def test_goal_halted_before_acknowledgement_is_cancelled_on_acceptance(client, server):
    outcome = client.run_tree("timeout: {seconds: 0.1, do: {reach: {ack: 0.4, takes: 600}}}")
    assert get_call_outcomes(outcome) == [("reach", "cancelled")]
    assert format_goal_events(server) == "started reach, cancel reach, cancelled reach"


def test_fallback_cancelled_goal_still_braking_delays_next_child(client, server):
    outcome = client.run_tree("fallback: [timeout: {seconds: 0.1, do: {reach: {takes: 600, brakes: 0.4}}}, drive: ]")
    assert get_call_outcomes(outcome) == [("reach", "cancelled"), ("drive", "succeeded")]
    assert format_goal_events(server) == "started reach, cancel reach, cancelled reach, started drive, succeeded drive"


@pytest.mark.parametrize("policy", ["refuse", "ignore"])
def test_cancel_refused_or_ignored_keeps_resources_held(client, server, policy):
    uncancellable = f"timeout: {{seconds: 0.1, do: {{quick_cancel: {{takes: 600, on_cancel: {policy}}}}}}}"
    outcome = client.run_tree(f"fallback: [{{{uncancellable}}}, wave: ]")
    assert (outcome.status, outcome.unconfirmed, get_call_outcomes(outcome)) == (
        "failed",
        True,
        [("quick_cancel", "unconfirmed")],
    )
    assert outcome.diagnostics[0].code == "resource_conflict" and "/rig/arm" in outcome.failure
    assert client.run_tree(SKIP_DELAYS_THEN_WAVE).status == "succeeded"
    assert format_goal_events(server, "/rig/arm").endswith("succeeded quick_cancel, started wave, succeeded wave")


def test_acknowledgement_later_than_accept_timeout_is_unconfirmed_then_cancelled(client, server):
    outcome = client.run_tree("quick_accept: {ack: 600, takes: 600}")
    server.wait_for("requested")
    assert get_call_outcomes(outcome) == [("quick_accept", "unconfirmed")] and "did not acknowledge" in outcome.failure
    assert client.run_tree(SKIP_DELAYS_THEN_WAVE).status == "succeeded"
    assert format_goal_events(server, "/rig/arm") == CANCELLED_THEN_WAVE.replace("reach", "quick_accept")


def test_stop_other_client_has_goal_cancels_only_own_goal(client, server):
    manifest = rig.create_manifest(rig.create_skill("foreign", "/rig/arm"))
    with closing(
        connect_robot(manifest, "ros", ros_args=[])
    ) as other:  # It is never polled, so it claims no leadership.
        assert other.missing(manifest.skills.values(), 30) == []
        other.send(uuid4(), manifest.skills["foreign"], {"takes": 600})
        server.wait_for("started", skill="foreign")
        future = client.start_tree(f"reach: {LONG_GOAL}")
        server.wait_for("started", skill="reach")
        client.executor.stop()
        assert get_call_outcomes(future.result()) == [("reach", "cancelled")]
        assert not server.read_log("cancel", skill="foreign") and not server.read_log("ended", skill="foreign")
        client.executor.reset()
        assert client.run_tree("drive: {skip_delays: 1}").status == "succeeded"
        server.wait_for("ended", skill="foreign")


def test_retry_each_attempt_timed_out_records_own_result(client, server):
    attempt = "timeout: {seconds: 0.05, do: {reach: {takes: 600, on_cancel: finish, brakes: 0.1}}}"
    outcome = client.run_tree(f"retry: {{times: 3, do: {{{attempt}}}}}")
    assert (outcome.status, get_call_outcomes(outcome)) == ("failed", [("reach", "succeeded")] * 3)
    assert [call.outputs["goal"] for call in outcome.calls] == [entry["goal"] for entry in server.read_log("ended")]


def test_repeated_stop_racing_result_records_actual_outcome(client, server):
    future = client.start_tree("timeout: {seconds: 0.05, do: {pick: {takes: 600, on_cancel: finish, brakes: 0.5}}}")
    server.wait_for("cancel")
    client.executor.stop()
    client.executor.stop()
    assert get_call_outcomes(future.result()) == [("pick", "succeeded")]
    assert client.executor.get_state()["holding"] is True
