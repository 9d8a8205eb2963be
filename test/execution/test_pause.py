"""A resume repeats only what is safe to repeat."""

import pytest

from test.support import executor_harness


@pytest.mark.parametrize("repeatable", ["false", "null"])
def test_resume_after_unrepeatable_call_fails_without_moving(create_harness, repeatable):
    harness = create_harness(f"  - {{<<: *skill, name: back_up, repeatable: {repeatable}}}")
    harness.schedule_pause(1, 5)
    assert harness.run_tree("sequence: [speed: {value: 0.3}, fallback: [back_up: {duration: 3}, b: ]]") == "failed"
    assert [line for line in harness.robot.log if "start" in line or "=0.3" in line] == [
        "0 speed=0.3",
        "0 start back_up",
    ]
    (diagnostic,) = harness.outcome.diagnostics
    assert diagnostic.code == "interrupted" and "repeatable" in diagnostic.message


def test_pause_during_service_awaits_its_result(create_harness):
    harness = create_harness("  - {<<: *skill, name: home, interface: {type: service, name: /home}}")
    harness.schedule_pause(1, 7)
    assert harness.run_tree("fallback: [home: {duration: 8, cancel_delay: 99}, b: ]") == "succeeded"
    assert harness.calls == [("home", "succeeded")]


def test_resume_with_tripped_guard_restores_only_outer_setpoint(harness):
    harness.schedule_pause(1, 3)
    harness.robot.schedule_readings(2, ok=False)
    assert (
        harness.run_tree("sequence: [speed: {value: 0.3}, optional: {guard: {while: ok, do: {wait: 9}}}, b: ]")
        == "succeeded"
    )
    assert harness.log == "0 speed=0.3, 1 speed=0, 3 speed=0.3, 3 start b, 4 succeeded b"


def test_resume_with_tripped_guard_that_fails_run_restores_nothing(harness):
    harness.schedule_pause(1, 3)
    harness.robot.schedule_readings(2, ok=False)
    assert harness.run_tree("sequence: [speed: {value: 0.3}, guard: {while: ok, do: {wait: 9}}]") == "failed"
    assert harness.log == "0 speed=0.3, 1 speed=0, 3 speed=0"


def test_tree_that_succeeds_on_resume_reports_after_setpoints_are_restored(create_harness):
    harness = create_harness("  - {<<: *skill, name: home, interface: {type: service, name: /home}}")
    harness.schedule_pause(1, 7)
    assert harness.run_tree("sequence: [speed: {value: 0.3}, speed: {value: 0.6}, home: {duration: 2}]") == "succeeded"
    assert [call.args["value"] for call in harness.outcome.calls if call.skill == "speed"] == [0.3, 0.6, 0, 0.3, 0.6]


def test_resume_after_run_failed_during_pause_discards_in_flight_setpoint(create_harness):
    harness = create_harness("rules: [{always: level > 10}]")
    harness.robot.setpoint_latency = 0.2
    # The value is unacknowledged at the first pause. The rule then fails the run, whose goal is still cancelling at
    # the second pause.
    harness.schedule_pause(1.1, 3)
    harness.robot.schedule_readings(2, level=5)
    harness.robot.schedule_readings(2.5, level=50)
    harness.robot.schedule_call(3.5, harness.executor.pause)
    tree = "parallel: [a: {duration: 9, cancel_delay: 3}, sequence: [wait: 1, speed: {value: 0.3}]]"
    assert (harness.run_tree(tree), harness.codes) == ("failed", ["rule_violated"])
    harness.executor.resume()
    assert harness.run_tree("wait: 1") == "succeeded"
    assert harness.executor.get_state()["speed"] == 0


def test_resume_with_call_delayed_by_min_interval_lets_clock_advance(create_harness, monkeypatch):
    manifest = executor_harness.MANIFEST.replace("topic: /speed", "min_interval: 1, topic: /speed")
    monkeypatch.setattr(executor_harness, "MANIFEST", manifest)
    harness = create_harness()
    harness.schedule_pause(1.5, 9)
    assert harness.run_and_replay("sequence: [speed: {value: 0.3}, speed: {value: 0.6}, speed: {value: 0.9}]") == (
        "succeeded",
        "0 speed=0.3, 1 speed=0.6, 1.5 speed=0, 9 speed=0.3, 10 speed=0.6, 11 speed=0.9",
    )
