"""Only a reading sets sensed state, and an unknown reading selects no branch."""

import math

import pytest

from bt_agent.robots import protocol

GRIP_AND_LIFT = """
  - {<<: *skill, name: grip, effects: {fresh: true}}
  - {<<: *skill, name: release, effects: {fresh: false}}
  - {<<: *skill, name: lift, preconditions: [fresh]}
"""


def schedule_periodic_readings(harness, start, end, period=0.1, **readings):
    for index in range(round((end - start) / period)):
        harness.robot.schedule_readings(start + index * period, **readings)


def test_effect_contradicted_by_sensor_rejects_dependent_call(create_harness):
    harness = create_harness(GRIP_AND_LIFT)
    schedule_periodic_readings(harness, 0.05, 5, fresh=False)
    assert harness.run_tree("sequence: [grip: , lift: ]") == "failed"
    assert (harness.calls, harness.codes) == ([("grip", "succeeded")], ["precondition_unmet"])
    assert harness.replay_runs()[0].divergence is None


@pytest.mark.parametrize("node", ["lift: ", "sequence: [check: fresh, lift: ]", "guard: {while: fresh, do: {lift: }}"])
def test_condition_after_effect_with_lagging_sensor_waits_for_reading(create_harness, node):
    harness = create_harness(GRIP_AND_LIFT)
    schedule_periodic_readings(harness, 0.05, 1.55, fresh=False)
    schedule_periodic_readings(harness, 1.55, 5, fresh=True)
    assert harness.run_tree(f"sequence: [grip: , {{{node}}}]") == "succeeded"
    assert "1.55 start lift" in harness.log
    assert harness.replay_runs()[0].divergence is None


@pytest.mark.parametrize(
    "tree", ["sequence: [release: , lift: ]", "guard: {while: fresh, do: {sequence: [release: , a: ]}}"]
)
def test_reading_older_than_effect_authorises_no_call(create_harness, tree):
    harness = create_harness(GRIP_AND_LIFT)
    schedule_periodic_readings(harness, 0, 1.5, fresh=True)
    schedule_periodic_readings(harness, 1.5, 5, fresh=False)
    assert (harness.run_tree(tree), harness.calls) == ("failed", [("release", "succeeded")])
    assert harness.replay_runs()[0].divergence is None


def test_call_that_tests_nothing_after_effect_does_not_wait(create_harness):
    harness = create_harness(GRIP_AND_LIFT)
    assert harness.run_tree("sequence: [grip: , a: ]") == "succeeded"
    assert "1 start a" in harness.log


@pytest.mark.parametrize(
    "node",
    [
        "check: fresh",
        "invert: {check: fresh}",
        "if: {condition: fresh, then: {b: }, else: {c: }}",
        "guard: {while: not fresh, do: {b: }}",
        "timeout: {seconds: 0.5, do: {check: fresh}}",
        "reactive_sequence: [check: fresh, b: ]",
        "lift: ",
    ],
)
def test_missing_reading_in_any_condition_fails_run_without_fallback(create_harness, node):
    harness = create_harness(GRIP_AND_LIFT)
    assert (harness.run_tree(f"fallback: [{{{node}}}, a: ]"), harness.calls) == ("failed", [])
    assert "stale_state" in harness.codes
    assert harness.replay_runs()[0].divergence is None


@pytest.mark.parametrize(
    "watcher", ["guard: {while: fresh, do: {b: {duration: 9}}}", "reactive_sequence: [check: fresh, b: {duration: 9}]"]
)
def test_reading_that_goes_stale_under_watcher_fails_run_immediately(harness, watcher):
    harness.robot.schedule_readings(0, fresh=True)
    assert harness.run_tree(f"fallback: [{{{watcher}}}, a: ]") == "failed"
    assert (harness.calls, harness.codes) == ([("b", "cancelled")], ["stale_state"])
    assert "2 cancel b" in harness.log


def test_reading_within_timeout_selects_branch(harness):
    harness.robot.schedule_readings(0.7, fresh=False)
    assert harness.run_tree("if: {condition: fresh, then: {a: }, else: {b: }}") == "succeeded"
    assert harness.log == "0.7 start b, 1.7 succeeded b"


@pytest.mark.parametrize(("reading", "skill"), [(-math.inf, "a"), (math.inf, "b")])
def test_infinite_reading_in_comparison_selects_branch_by_sign(harness, reading, skill):
    harness.robot.schedule_readings(0.5, level=reading)
    assert (
        harness.run_tree("sequence: [wait: 1, if: {condition: level < 0.5, then: {a: }, else: {b: }}]") == "succeeded"
    )
    assert harness.calls == [(skill, "succeeded")]
    assert harness.replay_runs()[0].divergence is None


def test_periodic_topic_without_max_age_is_stale_after_ten_periods(harness):
    schedule_periodic_readings(harness, 0.5, 3, period=0.5, ok=True)
    assert harness.run_tree("guard: {while: ok, do: {a: {duration: 60}}}") == "failed"
    assert "7.5 cancel a" in harness.log and harness.codes == ["stale_state"]


def test_topic_published_on_change_never_goes_stale(harness):
    for index in range(1, 9):
        harness.robot.schedule_readings(index, ok=index % 2 == 0)
    assert harness.run_tree("sequence: [wait: 600, check: ok]") == "succeeded"


def test_publisher_lost_without_max_age_makes_reading_stale(harness):
    harness.robot.schedule_event(1, protocol.PublisherLost("ok"))
    assert harness.run_tree("sequence: [wait: 2, invert: {check: not ok}, a: ]") == "failed"
    assert (harness.calls, harness.codes) == ([], ["stale_state"])


def test_sampled_sensor_silent_after_effect_authorises_no_call(create_harness):
    harness = create_harness(
        "  - {<<: *skill, name: release, effects: {ok: false}}\n  - {<<: *skill, name: lift, preconditions: ok}"
    )
    harness.robot.schedule_readings(0.5, ok=True)
    assert (harness.run_tree("sequence: [release: , lift: ]"), harness.calls) == ("failed", [("release", "succeeded")])
    assert "stale_state" in harness.codes
