"""`wait_until`, `while`, `until` and `state_machine`, also under pre-emption, pause and stop. Each run is replayed."""

import pytest

from bt_agent.expressions.values import UNKNOWN

INCREMENT = "let: {n: '${n + 1}'}"
REPORT = "c: {tag: 'n=${n}', duration: 0}"


def with_counter(node):
    return f"sequence: [let: {{n: 0}}, optional: {{{node}}}, {REPORT}]"


def format_machine(max_transitions="forever", **states):
    entries = ", ".join(f"{name}: {{{state}}}" for name, state in states.items())
    return (
        f"state_machine: {{initial: {next(iter(states))}, max_transitions: {max_transitions}, states: {{{entries}}}}}"
    )


@pytest.mark.parametrize(
    ("settings", "expected_log"),
    [
        ("condition: level > 60", "2 start a"),
        ("condition: level > 60, timeout: 2", "2 start a"),
        ("condition: level > 60, timeout: 1", "1 start b"),
        ("condition: level > 60, timeout: 0", "0 start b"),
        ("condition: ok, timeout: 0", "0 start a"),
        ("condition: level > 99, timeout: 1 min", "60 start b"),
    ],
)
def test_wait_until_ends_at_change_or_timeout(harness, settings, expected_log):
    harness.robot.schedule_readings(2, level=70)
    harness.robot.schedule_readings(2, level=50)
    tree = f"fallback: [sequence: [wait_until: {{{settings}}}, a: ], b: ]"
    assert harness.run_and_replay(tree)[1].startswith(expected_log)


def test_wait_until_wakes_on_binding(harness):
    tree = with_counter(
        f"race: [wait_until: {{condition: n == 3}}, repeat: {{times: 9, do: {{sequence: [wait: 1, {INCREMENT}]}}}}]"
    )
    assert harness.run_and_replay(tree)[1].startswith("3 start c:n=3")


def test_wait_until_keeps_timeout_after_waiting_for_reading(harness):
    harness.robot.schedule_readings(0.5, fresh=False)
    tree = "fallback: [wait_until: {condition: fresh, timeout: 2}, b: ]"
    assert harness.run_and_replay(tree)[1].startswith("2 start b")


def test_wait_until_with_reading_gone_stale_fails_run(harness):
    harness.robot.schedule_readings(0, fresh=False)
    assert harness.run_and_replay("fallback: [wait_until: {condition: fresh, timeout: 2.5}, b: ]") == ("failed", "")
    assert harness.codes == ["stale_state"]


def test_wait_until_timeout_excludes_pause(harness):
    harness.schedule_pause(1, 11)
    assert "12 start b" in harness.run_and_replay("fallback: [wait_until: {condition: not ok, timeout: 2}, b: ]")[1]


def test_wait_until_as_earlier_child_suspends_later_one(harness):
    harness.robot.schedule_readings(1, ok=False)
    harness.robot.schedule_readings(4, ok=True)
    assert harness.run_and_replay("reactive_sequence: [wait_until: {condition: ok}, a: {duration: 2}]") == (
        "succeeded",
        "0 start a, 1 cancel a, 1.5 cancelled a, 4 start a, 6 succeeded a",
    )


@pytest.mark.parametrize(
    ("node", "expected_log", "expected_codes"),
    [
        ("wait_until: {condition: not holding, timeout: 3}", "3 start b", []),
        ("while: {condition: holding, do: {a: }}", "0 start b", ["undefined_reference"]),
        ("for_each: {item: x, in: [1, 2], do: {wait: 1}, until: holding}", "1 start b", ["undefined_reference"]),
    ],
)
def test_unknown_believed_state_never_ends_node_with_success(harness, node, expected_log, expected_codes):
    harness.executor.override_state("holding", UNKNOWN)
    assert harness.run_and_replay(f"fallback: [{node}, b: ]")[1].startswith(expected_log)
    assert harness.codes == expected_codes


@pytest.mark.parametrize(
    ("settings", "expected_status"),
    [
        (f"condition: n < 3, do: {{{INCREMENT}}}", "succeeded"),
        (f"condition: n < 3, max_iterations: 3, do: {{{INCREMENT}}}", "succeeded"),
        (f"condition: n < 3, max_iterations: 2, do: {{{INCREMENT}}}", "failed"),
        ("condition: n < 3, max_iterations: 0, do: {a: }", "failed"),
        ("condition: n > 3, max_iterations: 0, do: {a: }", "succeeded"),
        ("condition: n < 3, max_iterations: 1000000000, do: {check: ok}", "failed"),
        ("condition: n < 3, do: {check: not ok}", "failed"),
    ],
)
def test_while_status_follows_condition_and_limit(harness, settings, expected_status):
    assert harness.run_and_replay(f"sequence: [let: {{n: 0}}, while: {{{settings}}}]") == (expected_status, "")


def test_while_does_not_preempt_iteration(harness):
    harness.robot.schedule_readings(1.5, ok=False)
    assert harness.run_and_replay("while: {condition: ok, do: {a: }}") == (
        "succeeded",
        "0 start a, 1 succeeded a, 1 start a, 2 succeeded a",
    )


@pytest.mark.parametrize(
    "loop",
    [
        "while: {condition: ok, do: {check: true}}",
        format_machine(s="do: {check: ok}, on_success: t, on_failure: succeeded", t="do: {check: true}, on_success: s"),
    ],
    ids=["while", "state_machine"],
)
def test_loop_without_progress_waits_for_change(harness, loop):
    harness.robot.schedule_readings(1e6, ok=False)
    assert harness.run_and_replay(f"sequence: [{loop}, a: ]")[1].startswith("1e+06 start a")


ENDLESS_COUNTERS = {
    "while": f"while: {{condition: ok, do: {{{INCREMENT}}}}}",
    "state_machine": format_machine(s=f"do: {{{INCREMENT}}}, on_success: s"),
}


@pytest.mark.parametrize("loop", ENDLESS_COUNTERS.values(), ids=ENDLESS_COUNTERS)
def test_long_loop_is_throttled_so_clock_advances(harness, loop):
    log = harness.run_and_replay(with_counter(f"timeout: {{seconds: 0.995, do: {{{loop}}}}}"))[1]
    assert log.startswith("0.995 start c:n=1100")


@pytest.mark.parametrize("loop", [*ENDLESS_COUNTERS.values(), "wait_until: {condition: not ok}"])
def test_stop_ends_endless_node_without_cleanup(harness, loop):
    harness.robot.schedule_call(1, harness.executor.stop)
    assert harness.run_and_replay(with_counter(f"ensure: {{do: {{{loop}}}, finally: {{b: }}}}")) == ("stopped", "")


@pytest.mark.parametrize("kind", ["repeat", "retry"])
def test_counter_is_progress_of_counted_loop(harness, kind):
    body = f"sequence: [{INCREMENT}, check: {'ok' if kind == 'repeat' else 'not ok'}]"
    assert "c:n=5" in harness.run_and_replay(with_counter(f"{kind}: {{times: 5, do: {{{body}}}}}"))[1]


@pytest.mark.parametrize(("until", "expected_tags"), [("x == 'q'", "pq"), ("x == 'z'", "pqr"), ("r.count == 1", "p")])
def test_for_each_until_ends_loop_with_success(harness, until, expected_tags):
    tree = f'for_each: {{item: x, in: [p, q, r], do: {{a: {{tag: $x}}, as: r}}, until: "{until}"}}'
    assert harness.run_and_replay(tree)[0] == "succeeded"
    assert "".join(call.args["tag"] for call in harness.outcome.calls) == expected_tags


def test_for_each_until_awaiting_reading_does_not_repeat_iteration(harness):
    harness.robot.schedule_readings(1.5, fresh=False)
    assert harness.run_and_replay("for_each: {item: x, in: [p, q], do: {a: {tag: $x}}, until: fresh}")[1] == (
        "0 start a:p, 1 succeeded a:p, 1.5 start a:q, 2.5 succeeded a:q"
    )


@pytest.mark.parametrize(
    ("max_transitions", "expected_status"), [("forever", "succeeded"), (4, "succeeded"), (3, "failed")]
)
def test_state_machine_follows_transitions_up_to_limit(harness, max_transitions, expected_status):
    tree = format_machine(
        max_transitions,
        work="do: {a: {outcome: fails twice}}, on_failure: recover",
        recover="do: {b: }, on_success: work",
    )
    assert harness.run_and_replay(tree)[0] == expected_status
    assert [skill for skill, _ in harness.calls] == list("ababa" if expected_status == "succeeded" else "abab")


@pytest.mark.parametrize(
    ("tree", "expected_failure"),
    [
        (format_machine(s="do: {check: ok}, on_success: failed"), "The state s led to failed."),
        (format_machine(s="do: {check: holding}, on_failure: t", t="do: {check: not ok}"), "not ok does not hold."),
        (format_machine(10**9, s="do: {check: ok}, on_success: s"), "max_transitions=1000000000."),
    ],
)
def test_state_machine_failure_names_its_cause(harness, tree, expected_failure):
    assert harness.run_and_replay(tree)[0] == "failed"
    assert harness.outcome.failure.endswith(expected_failure) and "holding" not in harness.outcome.failure


@pytest.mark.parametrize(
    ("state", "expected_log"),
    [
        ("check: holding]}, on_failure: t", "0 speed=0.2, 0 speed=0, 0 start b, 1 succeeded b"),
        ("check: holding]}, on_failure: succeeded", "0 speed=0.2, 0 speed=0"),
        ("check: ok]}, on_success: t", "0 speed=0.2, 0 start b, 1 succeeded b"),
    ],
)
def test_state_machine_resets_setpoints_of_failed_state_only(harness, state, expected_log):
    tree = format_machine(s=f"do: {{sequence: [speed: {{value: 0.2}}, {state}", t="do: {b: }")
    assert harness.run_and_replay(tree) == ("succeeded", expected_log)


@pytest.mark.parametrize(
    "loop",
    [
        "while: {condition: ok, do: {BODY}}",
        "for_each: {item: x, in: [1, 2], do: {BODY}, until: not ok}",
        format_machine(s="do: {BODY}, on_success: s, on_failure: s"),
    ],
    ids=["while", "for_each", "state_machine"],
)
def test_preempted_loop_runs_cleanup_resets_setpoint_and_starts_no_iteration(harness, loop):
    body = "sequence: [speed: {value: 0.2}, ensure: {do: {a: {duration: 9}}, finally: {b: }}]"
    assert harness.run_and_replay(f"race: [{loop.replace('BODY', body)}, wait: 1]") == (
        "succeeded",
        "0 speed=0.2, 0 start a, 1 cancel a, 1 speed=0, 1.5 cancelled a, 1.5 start b, 2.5 succeeded b",
    )


def test_guard_is_rechecked_between_states(harness):
    machine = format_machine(s="do: {pick: }, on_success: t", t="do: {ensure: {do: {a: }, finally: {b: }}}")
    result = harness.run_and_replay(f"guard: {{while: not holding, do: {{{machine}}}}}")
    assert result == ("failed", "0 start pick, 1 succeeded pick")


def test_state_machine_resumes_in_paused_state_and_restarts_at_initial(harness):
    harness.schedule_pause(1.2, 5)
    machine = format_machine(s="do: {a: }, on_success: t", t="do: {b: }")
    assert harness.run_and_replay(f"repeat: {{times: 2, do: {{{machine}}}}}")[0] == "succeeded"
    assert [skill for skill, _ in harness.calls] == list("abbab")


def test_state_machine_view_has_row_per_state(harness):
    harness.run_tree(format_machine(s="do: {a: {outcome: failed}}, on_failure: t", t="do: {b: }", u="do: {c: }"))
    rows = harness.executor.get_view().children
    assert [(row.label.split()[1][0], row.status, row.children[0].label[0]) for row in rows] == [
        ("s", "failed", "a"),
        ("t", "succeeded", "b"),
        ("u", "idle", "c"),
    ]


def test_recheck_that_reaches_call_increments_counter_once(harness):
    harness.robot.schedule_readings(1, ok=False)
    child = f"fallback: [check: ok, sequence: [{INCREMENT}, b: ]]"
    assert "c:n=1" in harness.run_and_replay(with_counter(f"reactive_sequence: [{child}, a: {{duration: 2}}]"))[1]


def test_recheck_that_ends_keeps_its_bindings_and_running_child(harness):
    harness.robot.schedule_readings(1, ok=False)
    child = f"fallback: [check: ok, while: {{condition: n < 3, do: {{{INCREMENT}}}}}]"
    log = harness.run_and_replay(with_counter(f"reactive_sequence: [{child}, a: {{duration: 2}}]"))[1]
    assert log.startswith("0 start a, 2 succeeded a, 2 start c:n=3")


def test_long_recheck_preempts_running_child_instead_of_blocking(harness, monkeypatch):
    monkeypatch.setattr("bt_agent.execution.behaviours.reactive.MAX_PROBE_TICKS", 10)
    harness.robot.schedule_readings(1, ok=False)
    child = f"fallback: [check: ok, repeat: {{times: 50, do: {{{INCREMENT}}}}}]"
    log = harness.run_and_replay(with_counter(f"reactive_sequence: [{child}, a: {{duration: 2}}]"))[1]
    assert "1 cancel a" in log and "c:n=50" in log


def test_condition_in_loop_of_earlier_child_sees_outer_counter_change(harness):
    child = "for_each: {item: limit, in: [5, 2], do: {check: n < limit}}"
    work = f"repeat: {{times: 9, do: {{sequence: [wait: 1, {INCREMENT}]}}}}"
    assert harness.run_and_replay(with_counter(f"reactive_sequence: [{child}, {work}]"))[1].startswith("2 start c:n=2")
