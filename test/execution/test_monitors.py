"""Rules and invariants are checked at each reading, not only at dispatch."""

import pytest

from bt_agent.robots.protocol import Reading

SPEED_RULE = "rules: [{always: speed == 0 or ok}]"
RAMP = "speed: {value: 0.3}, speed: {value: 0.6}"


def test_rule_broken_by_reading_stops_robot_without_fallback(create_harness):
    harness = create_harness(SPEED_RULE)
    harness.robot.schedule_readings(2, ok=False)
    harness.robot.schedule_readings(2, ok=True)
    assert harness.run_tree(f"fallback: [sequence: [{RAMP}, a: {{duration: 9}}], b: ]") == "failed"
    assert harness.log.endswith("0 start a, 2 cancel a, 2 speed=0, 2.5 cancelled a")
    assert harness.codes == ["rule_violated"]
    assert harness.replay_runs()[0].divergence is None


def test_rule_broken_while_idle_sends_stop_value(create_harness, wait_until):
    harness = create_harness(SPEED_RULE)
    assert harness.run_tree(f"sequence: [{RAMP}]") == "succeeded"
    harness.robot.emit_event(Reading("ok", False))
    wait_until(lambda: harness.log.endswith("speed=0"))


def test_rule_whose_reading_goes_stale_stops_robot(create_harness):
    harness = create_harness("rules: [{always: speed == 0 or fresh}]")
    harness.robot.schedule_readings(0, fresh=True)
    assert harness.run_tree(f"sequence: [{RAMP}, wait: 9]") == "failed"
    assert harness.log.endswith("2 speed=0") and harness.codes == ["stale_state"]


def test_rule_that_stays_broken_authorises_only_call_that_restores_it(create_harness):
    harness = create_harness(
        "  - {<<: *skill, name: drop, effects: {holding: false}}\nrules: [{always: not holding or ok}]"
    )
    harness.robot.schedule_readings(2, ok=False)
    assert harness.run_tree("sequence: [pick: , wait: 9]") == "failed"
    assert (harness.run_tree("fallback: [a: , b: ]"), harness.calls, harness.codes) == ("failed", [], ["rule_violated"])
    assert harness.run_tree("sequence: [drop: , a: ]") == "succeeded"


def test_rule_that_goal_in_flight_would_break_cancels_it(create_harness):
    harness = create_harness("rules: [{always: not holding or ok}]")
    harness.robot.schedule_readings(2, ok=False)
    assert (harness.run_tree("pick: {duration: 9}"), harness.calls) == ("failed", [("pick", "cancelled")])


def test_rule_over_effect_and_its_lagging_sensor_is_not_broken(create_harness):
    harness = create_harness(
        "  - {<<: *skill, name: grip, effects: {holding: true, level: 0}}\nrules: [{always: not holding or level < 9}]"
    )
    harness.robot.schedule_readings(1.5, level=0)
    assert harness.run_tree("sequence: [grip: , wait: 5]") == "succeeded"


def test_rule_broken_during_pause_keeps_pause(create_harness):
    harness = create_harness("rules: [{always: level > 10}]")
    harness.robot.schedule_call(1, harness.executor.pause)
    harness.robot.schedule_readings(2, level=5)
    assert (harness.run_tree("wait: 9"), harness.codes, harness.executor.is_paused) == (
        "failed",
        ["rule_violated"],
        True,
    )


@pytest.mark.parametrize(("duration", "outcome"), [(9, "cancelled"), (2.2, "failed")])
def test_invariant_that_stops_holding_cancels_and_fails_call(create_harness, duration, outcome):
    harness = create_harness("  - {<<: *skill, name: drive, invariants: [ok]}")
    harness.robot.schedule_readings(2, ok=False)
    assert harness.run_tree(f"fallback: [drive: {{duration: {duration}}}, drive: , b: ]") == "succeeded"
    assert "2 cancel drive" in harness.log and harness.calls == [("drive", outcome), ("b", "succeeded")]
    assert (harness.outcome.calls[0].failure.code, harness.codes) == ("invariant_violated", ["precondition_unmet"])
    assert harness.replay_runs()[0].divergence is None


def test_invariant_whose_reading_goes_stale_fails_run(create_harness):
    harness = create_harness("  - {<<: *skill, name: drive, invariants: fresh}")
    harness.robot.schedule_readings(0, fresh=True)
    assert harness.run_tree("fallback: [drive: {duration: 9}, b: ]") == "failed"
    assert (harness.calls, harness.codes) == ([("drive", "cancelled")], ["stale_state"])
