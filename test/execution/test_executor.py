"""Stop, pause, budgets, endless loops, large trees and internal errors, on a virtual clock."""

import threading

import pytest

from bt_agent.diagnostics import AgentError
from bt_agent.execution.behaviours.leaves import CheckBehaviour

ENSURE_STOPPED = "fallback: [check: speed == 0, speed: {value: 0}]"
RAMP = "speed: {value: 0.3}, speed: {value: 0.6}, speed: {value: 0.8}"


def test_stop_during_run_cancels_sends_stop_values_skips_finally_and_latches(harness):
    notified = threading.Event()
    harness.executor.on_stop.append(lambda reason: reason == "the button" and notified.set())
    harness.robot.schedule_call(1, lambda: harness.executor.stop("the button"))
    tree = f"ensure: {{do: {{sequence: [force: {{value: 9}}, {RAMP}, a: {{duration: 9}}]}}, finally: {{b: }}}}"
    assert harness.run_tree(tree) == "stopped"
    assert harness.log.endswith("0 start a, 1 cancel a, 1 speed=0, 1.5 cancelled a")
    assert harness.calls[-2:] == [("a", "cancelled"), ("speed", "succeeded")]
    assert (harness.executor.get_state()["speed"], harness.executor.get_state()["force"]) == (0, 9)
    assert notified.wait(10)
    assert (harness.run_tree("a: "), harness.log) == ("stopped", "")
    harness.executor.reset()
    assert harness.run_tree("a: ") == "succeeded"


def test_run_that_fails_sends_stop_values_without_latching(harness):
    assert harness.run_tree("sequence: [speed: {value: 0.3}, a: {outcome: failed}]") == "failed"
    assert harness.log == "0 speed=0.3, 0 start a, 1 failed a, 1 speed=0"
    assert harness.run_tree("check: not ok") == "failed"
    assert (harness.robot.log, harness.calls) == (["0 speed=0"], [])


def test_stop_between_runs_sends_stop_values(harness):
    assert harness.run_tree("speed: {value: 0.3}") == "succeeded"
    harness.executor.stop()
    harness.executor.close()
    assert (harness.log, harness.executor.get_state()["speed"]) == ("0 speed=0.3, 0 speed=0", 0)


def test_abort_during_run_does_not_latch(harness):
    harness.robot.schedule_call(1, harness.executor.abort_run)
    assert harness.run_tree("wait: 9") == "stopped"
    assert harness.run_tree("wait: 9") == "succeeded"


def test_stop_with_blocking_or_failing_listener_is_not_delayed(harness):
    def on_record(kind, **fields):
        if kind == "call":
            harness.executor.stop()
            while harness.robot.running:
                harness.executor.get_state()
            raise RuntimeError("a broken viewer")

    harness.add_record = on_record
    harness.executor.on_stop.append(lambda _: threading.Event().wait(1))
    assert harness.run_tree("repeat: {times: forever, do: {a: }}") == "stopped"


def test_run_with_missing_server_fails_before_any_call(create_harness):
    harness = create_harness(subtree="c: ")
    harness.robot.missing_skills = ["c", "wave"]
    assert harness.run_tree("fallback: [a: , subtree: ]") == "failed"
    assert (harness.outcome.failure, harness.log) == ("c has no server.", "")


def test_pause_during_goal_cancels_it_suspends_timers_and_resends_on_resume(harness):
    harness.schedule_pause(2, 100)
    assert (
        harness.run_tree(f"timeout: {{seconds: 6, do: {{sequence: [{RAMP}, b: , a: {{duration: 3}}]}}}}") == "succeeded"
    )
    assert harness.log.endswith(
        "1 start a, 2 cancel a, 2 speed=0, 2.5 cancelled a, "
        "100 speed=0.3, 100 speed=0.6, 100 speed=0.8, 100 start a, 103 succeeded a"
    )


def test_wait_across_pause_keeps_remaining_duration(harness):
    harness.schedule_pause(2, 10)
    assert harness.run_tree("sequence: [wait: 5, a: ]") == "succeeded"
    assert harness.log == "2 speed=0, 13 start a, 14 succeeded a"


def test_goal_succeeding_during_pause_is_not_resent(harness):
    harness.schedule_pause(0.8, 5)
    assert harness.run_tree("sequence: [pick: , a: ]") == "succeeded"
    assert harness.calls == [("pick", "succeeded"), ("a", "succeeded")]
    assert "5 start a" in harness.log


def test_resume_under_guard_failed_during_pause_sends_nothing(harness):
    harness.schedule_pause(1, 3)
    harness.robot.schedule_readings(2, ok=False)
    assert (
        harness.run_tree("optional: {guard: {while: ok, do: {sequence: [speed: {value: 0.3}, a: {duration: 9}]}}}")
        == "succeeded"
    )
    assert harness.log.endswith("1 speed=0, 1.5 cancelled a")


def test_resume_rejected_by_gate_fails_run(create_harness):
    harness = create_harness("rules: [{always: speed == 0 or ok, message: Stand still unless all is well.}]")
    harness.schedule_pause(1, 3)
    harness.robot.schedule_readings(2, ok=False)
    assert harness.run_tree("sequence: [speed: {value: 0.3}, wait: 9]") == "failed"
    assert harness.codes == ["rule_violated"]
    assert harness.executor.get_state()["speed"] == 0


def test_resume_after_abort_just_before_pause_keeps_stop_value(harness):
    assert harness.run_tree("speed: {value: 0.3}") == "succeeded"
    control = harness.executor._control
    harness.executor._call_in_loop(lambda: (control.halt_run("stopped", "aborted"), control.pause_run()))
    harness.executor.resume()
    assert harness.run_tree("wait: 1") == "succeeded"
    assert harness.executor.get_state()["speed"] == 0


def test_run_tree_on_closed_executor_raises(harness):
    harness.executor.close()
    with pytest.raises(AgentError, match="closed"):
        harness.run_tree("a: ")


def test_stop_during_pause_ends_pause(harness):
    harness.robot.schedule_call(1, harness.executor.pause)
    harness.robot.schedule_call(2, harness.executor.stop)
    assert harness.run_tree("sequence: [speed: {value: 0.3}, wait: 9]") == "stopped"
    harness.executor.resume()
    assert (harness.executor.is_paused, harness.executor.get_state()["speed"]) == (False, 0)


def test_goal_unconfirmed_holds_resources_until_result(harness):
    unresponsive_call = "timeout: {seconds: 1, do: {reach: {duration: 20, cancel_delay: 99}}}"
    tree = f"fallback: [{{{unresponsive_call}}}, wave: , sequence: [a: , wait: 20, wave: ]]"
    assert harness.run_tree(tree) == "succeeded"
    assert harness.log == (
        "0 start reach, 1 cancel reach, 6 start a, 7 succeeded a, 20 succeeded reach, 27 start wave, 28 succeeded wave"
    )
    assert harness.codes == ["resource_conflict"]
    assert not harness.outcome.unconfirmed


def test_goal_unacknowledged_past_accept_timeout_is_unconfirmed(create_harness):
    harness = create_harness("  - {<<: *skill, name: d, interface: {type: action, name: /server, accept_timeout: 7}}")
    assert harness.run_tree("d: {outcome: unacknowledged, cancel_delay: 99}") == "failed"
    assert (harness.calls, harness.outcome.unconfirmed) == ([("d", "unconfirmed")], True)
    assert "/server did not acknowledge the goal within 7 s" in harness.outcome.failure
    assert harness.log.startswith("0 start d, 7 cancel d")


def test_goal_unacknowledged_without_accept_timeout_waits_for_skill_timeout(create_harness):
    harness = create_harness("  - {<<: *skill, name: d, timeout: 30}")
    assert harness.run_tree("d: {outcome: unacknowledged, cancel_delay: 99}") == "failed"
    assert (harness.calls, harness.outcome.unconfirmed) == ([("d", "unconfirmed")], True)
    assert harness.log.startswith("0 start d, 30 cancel d")


def test_run_over_max_duration_or_max_calls_fails(create_harness):
    harness = create_harness("limits: {max_duration: 2.5, max_calls: 4}")
    assert harness.run_tree("repeat: {times: 9, do: {a: }}") == "failed"
    assert "max_duration" in harness.outcome.failure and "2.5 cancel a" in harness.log
    assert harness.run_tree("repeat: {times: 9, do: {a: {duration: 0}}}") == "failed"
    assert (len(harness.calls), harness.outcome.diagnostics[0].code) == (4, "over_budget")
    assert harness.run_tree("wait: 2.5") == "succeeded"


@pytest.mark.parametrize(
    ("loop", "status"),
    [
        ("repeat: {times: 1000000000000, do: {check: ok}}", "succeeded"),
        ("repeat: {times: 999, do: {repeat: {times: 999, do: {repeat: {times: 999, do: {wait: 0}}}}}}", "succeeded"),
        ("retry: {times: 1000000000000, do: {speed: {value: 0.9}}}", "failed"),
        ("repeat: {times: forever, do: {check: ok}}", "failed"),
        ("repeat: {times: forever, do: {wait: 0}}", "failed"),
        ("retry: {times: forever, do: {speed: {value: 0.9}}}", "failed"),
        ("repeat: {times: forever, do: {speed: {value: 0.1}}}", "failed"),
        ("repeat: {times: 1000000000000, do: {a: {duration: 0}}}", "failed"),
        (f"reactive_sequence: [{ENSURE_STOPPED}, speed: {{value: 0.1}}, wait: 1]", "succeeded"),
        (f"reactive_sequence: [{ENSURE_STOPPED}, sequence: [speed: {{value: 0.1}}, a: ]]", "failed"),
    ],
)
def test_loop_with_instant_iterations_terminates(harness, loop, status):
    assert harness.run_tree(f"timeout: {{seconds: 2, do: {{{loop}}}}}") == status
    assert len(harness.calls) < 500 and len(harness.outcome.diagnostics) < 2


def test_retry_forever_without_progress_waits_for_state_change(harness, monkeypatch):
    checks = []
    update = CheckBehaviour.update
    monkeypatch.setattr(CheckBehaviour, "update", lambda self: checks.append(self) or update(self))
    harness.robot.schedule_readings(50, level=70)
    harness.robot.schedule_readings(100, level=90)
    assert harness.run_tree("sequence: [retry: {times: forever, do: {check: level > 80}}, a: ]") == "succeeded"
    assert (harness.log, len(checks)) == ("100 start a, 101 succeeded a", 3)


def test_stop_during_cpu_bound_tree_ends_run(harness):
    tree = {"check": "ok"}
    for depth in range(8):
        tree = {"for_each": {"item": f"x{depth}", "in": list(range(100)), "do": tree}}
    threading.Timer(0.1, harness.executor.stop).start()
    assert harness.run_tree(tree) == "stopped"


def test_library_calls_over_max_nodes_are_built_lazily(create_harness, monkeypatch):
    monkeypatch.setattr("bt_agent.execution.behaviours.factory.MAX_NODES", 100)
    harness = create_harness(
        t40="a: ", **{f"t{depth}": f"fallback: [t{depth + 1}: , t{depth + 1}: ]" for depth in range(40)}
    )
    assert (harness.run_tree("t0: "), harness.calls) == ("succeeded", [("a", "succeeded")])


def test_run_of_wide_or_deep_tree_completes(harness):
    assert harness.run_tree({"sequence": [{"wait": 1}] * 10_000}) == "succeeded"
    assert harness.run_tree({"parallel": [{"wait": seconds} for seconds in range(5_000)]}) == "succeeded"
    tree = {"a": {"duration": 9}}
    for depth in range(98):
        tree = [{"sequence": [tree]}, {"parallel": [tree]}, {"reactive_sequence": [tree]}, {"optional": tree}][
            depth % 4
        ]
    assert harness.run_tree({"timeout": {"seconds": 1, "do": tree}}) == "failed"
    assert harness.log == "0 start a, 1 cancel a, 1.5 cancelled a"


def test_tick_that_raises_stops_robot(harness, monkeypatch):
    monkeypatch.setattr(CheckBehaviour, "update", lambda _: 1 / 0)
    harness.expects_errors = True
    assert (
        harness.run_tree(
            "parallel: [sequence: [speed: {value: 0.3}, a: {duration: 9}], sequence: [wait: 1, check: ok]]"
        )
        == "failed"
    )
    assert "ZeroDivisionError" in harness.outcome.failure
    assert harness.log == "0 speed=0.3, 0 start a, 1 cancel a, 1 speed=0, 1.5 cancelled a"
    assert harness.run_tree("a: ") == "succeeded"


def test_poll_that_raises_leaves_goal_unconfirmed(create_harness, monkeypatch):
    monkeypatch.setattr("bt_agent.execution.goal_tracker.ACKNOWLEDGE_TIMEOUT", 0.1)
    harness = create_harness("  - {<<: *skill, name: short_timeout, cancel_timeout: 0.1}")
    harness.expects_errors = True
    poll = harness.robot.poll
    harness.robot.poll = lambda until: 1 / 0 if harness.robot.running else poll(until)
    assert harness.run_tree("short_timeout: {duration: 9}") == "failed"
    assert harness.calls == [("short_timeout", "unconfirmed")] and "cancel short_timeout" in harness.log
    harness.robot.running.clear()
