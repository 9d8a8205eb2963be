"""A replay matches its run, however slow either was and wherever the robot's events fell between the ticks."""

import itertools
import time
from contextlib import closing

import pytest

from bt_agent.execution.run import TreeRun
from test.support.executor_harness import ExecutorHarness

COMPUTATION = "repeat: {times: %d, do: {let: {count: '${count + 1}'}}}"


@pytest.fixture
def harness():
    with closing((harness := ExecutorHarness()).executor):
        yield harness


def call_after_ticks(monkeypatch, predicate, action):
    """Call `action` on the control thread, once, after the first tick for which `predicate` holds."""
    tick_tree, actions = TreeRun._tick_tree, [action]

    def tick_then_call(run, *arguments):
        tick_tree(run, *arguments)
        if actions and predicate(run):
            actions.pop()()

    monkeypatch.setattr(TreeRun, "_tick_tree", tick_then_call)


@pytest.mark.parametrize("is_run_slow", [False, True], ids=["slow_replay", "slow_run"])
def test_slow_process_sends_no_call_that_later_tick_preempts(harness, monkeypatch, is_run_slow):
    def slow_down(patch, is_slow):
        if is_slow:
            patch.setattr(time, "monotonic", itertools.count(time.monotonic(), 0.03).__next__)

    with monkeypatch.context() as patch:
        slow_down(patch, is_run_slow)
        harness.run_tree(f"sequence: [let: {{count: 0}}, race: [a: , {COMPUTATION % 5}]]")
    assert (harness.outcome.status, harness.log) == ("succeeded", "")
    with monkeypatch.context() as patch:
        slow_down(patch, not is_run_slow)
        harness.assert_replay_matches()


@pytest.mark.parametrize("rival", ["a: ", "wait: 1", "wait_until: {condition: not ok}"])
def test_replay_of_long_computation_is_preempted_at_same_tick(harness, monkeypatch, rival):
    harness.robot.schedule_readings(1, ok=False)
    call_after_ticks(
        monkeypatch,
        lambda run: any(value > 500 for value in run.context.get_bindings().values()),
        lambda: setattr(harness.robot, "_now", harness.robot.now() + 1),
    )
    tree = f"sequence: [let: {{count: 0}}, race: [{rival}, {COMPUTATION % 900}], b: {{tag: 'n${{count}}'}}]"
    assert harness.run_and_replay(tree)[0] == "succeeded"
    assert 500 < int(harness.outcome.calls[-1].args["tag"][1:]) < 900


def test_replay_with_reading_between_tick_and_dispatch_sends_no_call(harness):
    harness.robot.schedule_readings(1, ok=False)
    harness.robot.schedule_readings(1, ok=True)
    tree = "sequence: [wait_until: {condition: not ok}, optional: {guard: {while: not ok, do: {a: }}}]"
    assert harness.run_and_replay(tree) == ("succeeded", "")


@pytest.mark.parametrize("last_step", ["b: ", "check: ok"])
def test_replay_with_stop_between_ticks_goes_no_further(harness, monkeypatch, last_step):
    call_after_ticks(monkeypatch, lambda _: "1 succeeded a" in harness.robot.log, harness.executor.abort_run)
    tree = f"sequence: [a: , let: {{x: 1}}, let: {{x: 2}}, {last_step}]"
    assert harness.run_and_replay(tree) == ("stopped", "0 start a, 1 succeeded a")


def test_replay_of_run_stopped_before_its_start_matches(harness):
    harness.executor.stop()
    assert harness.run_tree("a: ") == "stopped"
    harness.assert_replay_matches()
