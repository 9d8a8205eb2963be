"""Condition skills that a reactive node polls, checked against what reached the robot. Each run is also replayed."""

import pytest

from bt_agent.robots.protocol import Failure
from bt_agent.traces.timeline import Timeline

SKILLS = """
  - &query
    name: is_clear
    input_schema: {zone: optional_string, margin: optional_number}
    output_schema: {range: {type: optional_number, units: m}, stamp: optional_number}
    interface: {type: service, name: /query}
    poll_period: 0.5
  - {<<: *query, name: is_idle}
  - {<<: *query, name: is_quick, timeout: 1}
  - {<<: *query, name: is_safe, preconditions: [ok]}
  - {<<: *query, name: is_fresh, preconditions: [fresh]}
  - {<<: *query, name: is_folded, resources: [arm]}
  - {<<: *skill, name: scan, poll_period: 0.5, repeatable: null}
"""
BLOCKED = Failure("The path is blocked.", "blocked")
DRIVE = "a: {duration: 9}"


@pytest.fixture
def create_polling_harness(create_harness):
    def create_polling_harness(suffix="", **library):
        harness = create_harness(SKILLS + suffix, **library)
        names = ("is_clear", "is_idle", "is_quick", "is_safe", "is_fresh", "is_folded")
        harness.robot.responders = dict.fromkeys(names, lambda *_: {})
        return harness

    return create_polling_harness


@pytest.fixture
def harness(create_polling_harness):
    return create_polling_harness()


def run_and_replay(harness, tree, **responders):
    harness.robot.responders |= responders
    return harness.run_and_replay(tree)


def fail_between(start, end=1e9, reply=BLOCKED):
    return lambda time, _: reply if start <= time < end else {}


def get_query_times(harness):
    return [time for time, *_ in harness.robot.queries]


def test_poll_with_unchanged_result_leaves_running_child_and_calls_alone(harness):
    harness.robot.query_latency = 0.25
    result = run_and_replay(harness, "sequence: [reactive_sequence: [is_clear: , a: {duration: 2}], wait: 5]")
    assert result == ("succeeded", "0.25 start a, 2.25 succeeded a")
    assert get_query_times(harness) == [0, 0.75, 1.5]
    assert harness.calls == [("is_clear", "succeeded"), ("a", "succeeded")]


def test_poll_that_fails_preempts_running_child(harness):
    result = run_and_replay(harness, f"reactive_sequence: [is_clear: , {DRIVE}]", is_clear=fail_between(2))
    assert result == ("failed", "0 start a, 2 cancel a, 2.5 cancelled a")
    assert harness.calls == [("is_clear", "succeeded"), ("a", "cancelled"), ("is_clear", "failed")]
    assert "The path is blocked." in harness.outcome.failure
    assert any(kind == "poll" and "blocked" in text for _, kind, text in Timeline().format_records(harness.records))


def test_poll_that_succeeds_ends_reactive_fallback(harness):
    result = run_and_replay(harness, f"reactive_fallback: [is_clear: , {DRIVE}]", is_clear=fail_between(0, 2))
    assert result == ("succeeded", "0 start a, 2 cancel a, 2.5 cancelled a")


def test_poll_that_fails_resets_setpoint_at_once(harness):
    tree = f"fallback: [reactive_sequence: [is_clear: , sequence: [speed: {{value: 0.2}}, {DRIVE}]], b: ]"
    assert run_and_replay(harness, tree, is_clear=fail_between(1))[1] == (
        "0 speed=0.2, 0 start a, 1 cancel a, 1 speed=0, 1.5 cancelled a, 1.5 start b, 2.5 succeeded b"
    )


def test_poll_with_recovery_runs_it_then_restarts_running_child(harness):
    tree = "reactive_sequence: [fallback: [is_clear: , b: {duration: 2}], a: {duration: 3}]"
    assert run_and_replay(harness, tree, is_clear=fail_between(1, 3)) == (
        "succeeded",
        "0 start a, 1 cancel a, 1.5 cancelled a, 1.5 start b, 3.5 succeeded b, 3.5 start a, 6.5 succeeded a",
    )
    assert not [time for time in get_query_times(harness) if 1.5 < time < 3.5]


def test_polled_outputs_are_rebound_and_checked_without_preemption(harness):
    tree = f"reactive_sequence: [sequence: [{{is_clear: , as: {{range: r}}}}, check: r > 150 cm], {DRIVE}]"
    result = run_and_replay(harness, tree, is_clear=lambda time, _: {"range": 4 - time // 1, "stamp": time})
    assert result == ("failed", "0 start a, 3 cancel a, 3.5 cancelled a")
    assert [call.outputs["range"] for call in harness.outcome.calls if call.skill == "is_clear"] == [4, 3, 2, 1]


def test_polled_failure_sets_last_failure_only_when_child_reruns(harness):
    work = "sequence: [optional: {a: {outcome: failed}}, wait: 2, b: {tag: '${last_failure.code}'}]"
    log = run_and_replay(harness, f"reactive_fallback: [is_clear: , {work}]", is_clear=fail_between(0))[1]
    assert "start b:slipped" in log


def test_polled_failure_is_last_failure_of_its_fallback(harness):
    tree = f"reactive_sequence: [fallback: [is_clear: , check: \"last_failure.code == 'blocked'\"], {DRIVE}]"
    assert run_and_replay(harness, tree, is_clear=fail_between(1)) == ("succeeded", "0 start a, 9 succeeded a")


def test_poll_in_loop_and_library_tree_repeats_each_call_with_its_arguments(create_polling_harness):
    harness = create_polling_harness(zone_clear="{inputs: {name: string}, root: {is_clear: {zone: $name}}}")
    tree = f"reactive_sequence: [for_each: {{item: z, in: [p, q], do: {{zone_clear: {{name: $z}}}}}}, {DRIVE}]"
    result = run_and_replay(
        harness, tree, is_clear=lambda time, args: BLOCKED if time >= 1 and args["zone"] == "q" else {}
    )
    assert result == ("failed", "0 start a, 1 cancel a, 1.5 cancelled a")
    assert [args["zone"] for time, _, args in harness.robot.queries if time <= 1] == ["p", "q"] * 3


def test_poll_in_passed_subtree_is_repeated(create_polling_harness):
    harness = create_polling_harness(
        watch=f"{{inputs: {{test: node}}, root: {{reactive_sequence: [run: $test, {DRIVE}]}}}}"
    )
    result = run_and_replay(harness, "watch: {test: {is_clear: }}", is_clear=fail_between(1))
    assert result == ("failed", "0 start a, 1 cancel a, 1.5 cancelled a")


def test_poll_evaluates_its_arguments_at_each_dispatch(harness):
    harness.robot.schedule_readings(0.7, level=7)
    work = "sequence: [wait: 0.2, let: {z: q}, a: ]"
    tree = f"sequence: [let: {{z: p}}, reactive_sequence: [is_clear: {{zone: $z, margin: '${{level}}'}}, {work}]]"
    assert run_and_replay(harness, tree) == ("succeeded", "0.2 start a, 1.2 succeeded a")
    assert [tuple(args.values()) for *_, args in harness.robot.queries] == [("p", 50), ("q", 50), ("q", 7)]


def test_rerun_with_other_arguments_preempts_instead_of_reusing_result(harness):
    child = "sequence: [{is_idle: , as: {range: r}}, is_clear: {margin: $r}]"
    result = run_and_replay(
        harness,
        f"reactive_fallback: [{child}, {DRIVE}]",
        is_idle=lambda time, _: {"range": 1 if time < 1 else 2},
        is_clear=lambda _, args: {} if args["margin"] == 2 else BLOCKED,
    )
    assert result == ("succeeded", "0 start a, 1 cancel a, 1.5 cancelled a")


def test_newly_reached_poll_preempts_until_it_has_a_result(harness):
    harness.robot.schedule_readings(1, ok=False)
    harness.robot.schedule_readings(2, ok=True)
    harness.robot.schedule_readings(3, ok=False)
    tree = "reactive_sequence: [fallback: [check: ok, is_clear: ], a: {duration: 2}]"
    assert run_and_replay(harness, tree)[1] == (
        "0 start a, 1 cancel a, 1.5 cancelled a, 1.5 start a, 3 cancel a, 3.5 succeeded a, 3.5 start a, 5.5 succeeded a"
    )


def test_poll_under_nested_reactive_nodes_passes_to_outer_one(harness):
    tree = f"reactive_sequence: [reactive_sequence: [is_clear: , wait: 1], is_idle: , {DRIVE}]"
    assert run_and_replay(harness, tree, is_clear=fail_between(3)) == (
        "failed",
        "1 start a, 3 cancel a, 3.5 cancelled a",
    )


@pytest.mark.parametrize(("skill", "timeout"), [("is_quick", 1), ("is_clear", 5)])
def test_poll_without_reply_fails_at_its_timeout(harness, skill, timeout):
    result = run_and_replay(harness, f"reactive_sequence: [{skill}: , {DRIVE}]", **{skill: fail_between(1, reply=None)})
    assert result == ("failed", f"0 start a, {timeout + 1} cancel a, {timeout + 1.5} cancelled a")
    assert harness.outcome.calls[-1].failure.code == "timeout"


def test_poll_rejected_by_gate_is_failure(harness):
    harness.robot.schedule_readings(0.7, ok=False)
    result = run_and_replay(harness, f"reactive_sequence: [is_safe: , {DRIVE}]")
    assert (result, harness.codes) == (("failed", "0 start a, 1 cancel a, 1.5 cancelled a"), ["precondition_unmet"])
    assert get_query_times(harness) == [0, 0.5]


def test_poll_with_stale_reading_fails_run(harness):
    harness.robot.schedule_readings(0, fresh=True)
    result = run_and_replay(harness, f"fallback: [reactive_sequence: [is_fresh: , {DRIVE}], b: ]")
    assert result == ("failed", "0 start a, 2 cancel a, 2 speed=0, 2.5 cancelled a") and "stale_state" in harness.codes


def test_poll_whose_resource_running_child_holds_is_failure(harness):
    result = run_and_replay(harness, "reactive_sequence: [is_folded: , reach: {duration: 9}]")
    assert result == ("failed", "0 start reach, 0.5 cancel reach, 1 cancelled reach")
    assert harness.codes == ["resource_conflict"]


def test_poll_and_loop_on_same_skill_take_turns(harness):
    harness.robot.query_latency = 0.25
    tree = "reactive_sequence: [is_clear: {zone: p}, repeat: {times: 40, do: {is_clear: {zone: q}}}]"
    assert run_and_replay(harness, tree)[0] == "succeeded"
    assert sum(args["zone"] == "p" for *_, args in harness.robot.queries) > 10


def test_polls_are_exempt_from_max_calls(create_polling_harness):
    harness = create_polling_harness("limits: {max_calls: 2}")
    assert run_and_replay(harness, f"reactive_sequence: [is_clear: , {DRIVE}]")[0] == "succeeded"
    assert len(harness.robot.queries) == 18


def test_unchanged_polls_add_no_record(harness):
    record_counts = []
    for seconds in (1, 1000):
        harness.records.clear()
        harness.run_tree(f"reactive_sequence: [is_clear: , wait: {seconds}]")
        record_counts.append(len(harness.records))
    assert record_counts[0] == record_counts[1] and len(harness.robot.queries) > 2000


def test_resume_with_result_changed_during_pause_moves_nothing(harness):
    harness.robot.query_latency = 0.25
    harness.schedule_pause(1, 20)
    tree = f"reactive_sequence: [is_clear: , sequence: [speed: {{value: 0.2}}, {DRIVE}]]"
    status, log = run_and_replay(harness, tree, is_clear=fail_between(10))
    assert (status, log) == (
        "failed",
        "0.25 speed=0.2, 0.25 start a, 1 cancel a, 1 speed=0, 1.5 cancelled a, 20.25 speed=0",
    )
    assert get_query_times(harness) == [0, 0.75, 20]


def test_resume_with_unchanged_result_continues_polling_at_its_period(harness):
    harness.schedule_pause(1.2, 20)
    result = run_and_replay(harness, f"reactive_sequence: [is_clear: , {DRIVE}]", is_clear=fail_between(20.4))
    assert result[0] == "failed" and "1.7 cancelled a, 20 start a, 20.5 cancel a" in result[1]


def test_resume_with_first_result_from_before_it_polls_before_next_child_starts(harness):
    harness.robot.query_latency = 1
    harness.schedule_pause(0.5, 20)
    status, log = run_and_replay(harness, f"reactive_sequence: [is_clear: , {DRIVE}]", is_clear=fail_between(10))
    assert status == "failed" and "start a" not in log


@pytest.mark.parametrize("pause_time", [0.5, 2], ids=["first_call", "poll"])
def test_polled_action_cancelled_by_pause_is_sent_again(harness, pause_time):
    harness.schedule_pause(pause_time, 5)
    status, log = run_and_replay(harness, "reactive_sequence: [scan: {cancel_delay: 0}, wait: 2]")
    assert status == "succeeded" and f"{pause_time} cancelled scan, 5 start scan" in log


def test_stop_cancels_poll_in_flight_and_ends_polling(harness):
    harness.robot.schedule_call(1.7, harness.executor.stop)
    status, log = run_and_replay(harness, f"reactive_sequence: [scan: , {DRIVE}]")
    assert (status, log.count("start scan"), harness.outcome.unconfirmed) == ("stopped", 2, False)
    assert "1.7 cancel scan" in log and "1.7 cancel a" in log


def test_preempted_reactive_node_stops_polling_during_cleanup(harness):
    watched = f"reactive_sequence: [is_clear: , ensure: {{do: {{{DRIVE}}}, finally: {{b: }}}}]"
    assert run_and_replay(harness, f"timeout: {{seconds: 1.2, do: {{{watched}}}}}")[0] == "failed"
    assert get_query_times(harness) == [0, 0.5, 1]
