"""The semantics of each node kind, checked against the robot's log of requests and their times."""

import pytest
from py_trees.blackboard import Blackboard

from bt_agent.tree.nodes import KINDS

FAILING_ARGS = "{outcome: failed}"

# The tree, its expected status, and the robot's expected log.
CASES = [
    ("sequence: [a: , b: ]", "succeeded", "0 start a, 1 succeeded a, 1 start b, 2 succeeded b"),
    (f"sequence: [a: {FAILING_ARGS}, b: ]", "failed", "0 start a, 1 failed a"),
    (f"fallback: [a: {FAILING_ARGS}, b: , c: ]", "succeeded", "0 start a, 1 failed a, 1 start b, 2 succeeded b"),
    ("fallback: [check: not ok, check: holding]", "failed", ""),
    ("parallel: [a: , b: {duration: 2}]", "succeeded", "0 start a, 0 start b, 1 succeeded a, 2 succeeded b"),
    (
        f"parallel: [a: {FAILING_ARGS}, b: {{duration: 9}}]",
        "failed",
        "0 start a, 0 start b, 1 failed a, 1 cancel b, 1.5 cancelled b",
    ),
    ("parallel: [a: , check: not ok]", "failed", ""),
    (
        "parallel: [reach: , wave: ]",
        "succeeded",
        "0 start reach, 1 succeeded reach, 1 start wave, 2 succeeded wave",
    ),
    (
        "sequence: [race: [a: {duration: 9}, wait: 1], b: ]",
        "succeeded",
        "0 start a, 1 cancel a, 1.5 cancelled a, 1.5 start b, 2.5 succeeded b",
    ),
    (
        f"race: [a: {FAILING_ARGS}, b: {{duration: 2, outcome: failed}}]",
        "failed",
        "0 start a, 0 start b, 1 failed a, 2 failed b",
    ),
    (
        "race: [sequence: [a: , c: ], b: ]",
        "succeeded",
        "0 start a, 0 start b, 1 succeeded a, 1 succeeded b",
    ),
    (
        "retry: {times: 3, do: {a: {outcome: fails twice}}}",
        "succeeded",
        "0 start a, 1 failed a, 1 start a, 2 failed a, 2 start a, 3 succeeded a",
    ),
    ("retry: {times: 2, do: {a: {outcome: fails twice}}}", "failed", "0 start a, 1 failed a, 1 start a, 2 failed a"),
    ("repeat: {times: 0, do: {a: }}", "succeeded", ""),
    ("repeat: {times: 2, do: {a: }}", "succeeded", "0 start a, 1 succeeded a, 1 start a, 2 succeeded a"),
    (f"repeat: {{times: 2, do: {{a: {FAILING_ARGS}}}}}", "failed", "0 start a, 1 failed a"),
    ("sequence: [repeat: {times: 3, do: {wait: 2}}, a: ]", "succeeded", "6 start a, 7 succeeded a"),
    ("timeout: {seconds: 2, do: {a: {duration: 9}}}", "failed", "0 start a, 2 cancel a, 2.5 cancelled a"),
    ("timeout: {seconds: 1, do: {a: }}", "succeeded", "0 start a, 1 succeeded a"),
    ("timeout: {seconds: 0.3, do: {sequence: [wait: 0.1, wait: 0.2]}}", "succeeded", ""),
    ("timeout: {seconds: 1, do: {sequence: [a: , b: ]}}", "failed", "0 start a, 1 succeeded a"),
    ("timeout: {seconds: 0, do: {a: }}", "failed", ""),
    ("guard: {while: not ok, do: {a: }}", "failed", ""),
    ("guard: {while: not holding, do: {pick: }}", "succeeded", "0 start pick, 1 succeeded pick"),
    ("guard: {while: not holding, do: {sequence: [pick: , a: ]}}", "failed", "0 start pick, 1 succeeded pick"),
    ("guard: {while: not holding, do: {sequence: [pick: , check: ok]}}", "failed", "0 start pick, 1 succeeded pick"),
    (
        "guard: {while: not holding, do: {sequence: [pick: , ensure: {do: {a: }, finally: {b: }}]}}",
        "failed",
        "0 start pick, 1 succeeded pick",
    ),
    ("if: {condition: ok, then: {a: }, else: {b: }}", "succeeded", "0 start a, 1 succeeded a"),
    ("if: {condition: fresh, then: {a: }, else: {b: }}", "failed", ""),
    ("if: {condition: known(fresh), then: {a: }, else: {b: }}", "succeeded", "0 start b, 1 succeeded b"),
    ("if: {condition: not ok, then: {a: }}", "succeeded", ""),
    (
        "for_each: {item: x, in: [p, q], do: {a: {tag: $x}}}",
        "succeeded",
        "0 start a:p, 1 succeeded a:p, 1 start a:q, 2 succeeded a:q",
    ),
    ("for_each: {item: x, in: [], do: {a: }}", "succeeded", ""),
    (f"for_each: {{item: x, in: [p, q], do: {{a: {FAILING_ARGS}}}}}", "failed", "0 start a, 1 failed a"),
    (
        f"ensure: {{do: {{a: {FAILING_ARGS}}}, finally: {{b: }}}}",
        "failed",
        "0 start a, 1 failed a, 1 start b, 2 succeeded b",
    ),
    (f"ensure: {{do: {{check: ok}}, finally: {{b: {FAILING_ARGS}}}}}", "failed", "0 start b, 1 failed b"),
    ("ensure: {do: {check: ok}, finally: {check: ok}}", "succeeded", ""),
    (
        "timeout: {seconds: 1, do: {ensure: {do: {ensure: {do: {a: {duration: 9}}, finally: {b: }}}, finally: {c: }}}}",
        "failed",
        "0 start a, 1 cancel a, 1.5 cancelled a, 1.5 start b, 2.5 succeeded b, 2.5 start c, 3.5 succeeded c",
    ),
    (
        "timeout: {seconds: 1, do: {ensure: {do: {check: ok}, finally: {sequence: [a: {duration: 2}, b: ]}}}}",
        "failed",
        "0 start a, 2 succeeded a, 2 start b, 3 succeeded b",
    ),
    (
        "ensure: {do: {check: ok}, finally: {timeout: {seconds: 1, do: {a: {duration: 9}}}}}",
        "failed",
        "0 start a, 1 cancel a, 1.5 cancelled a",
    ),
    (
        "timeout: {seconds: 1, do: {fallback: [optional: {a: {duration: 9}}, b: ]}}",
        "failed",
        "0 start a, 1 cancel a, 1.5 cancelled a",
    ),
    (f"optional: {{a: {FAILING_ARGS}}}", "succeeded", "0 start a, 1 failed a"),
    ("invert: {a: }", "failed", "0 start a, 1 succeeded a"),
    ("invert: {check: fresh}", "failed", ""),
    ("invert: {check: holding}", "succeeded", ""),
    ("achieve: holding", "succeeded", "0 start pick, 1 succeeded pick"),
    ("sequence: [let: {x: p}, a: {tag: $x}]", "succeeded", "0 start a:p, 1 succeeded a:p"),
    (
        "parallel: [pick: , sequence: [wait_until: {condition: holding}, a: ]]",
        "succeeded",
        "0 start pick, 1 succeeded pick, 1 start a, 2 succeeded a",
    ),
    ("while: {condition: not holding, do: {pick: }}", "succeeded", "0 start pick, 1 succeeded pick"),
    ("state_machine: {initial: s, states: {s: {do: {a: }}}}", "succeeded", "0 start a, 1 succeeded a"),
    ("run: $body", "failed", ""),
    ("reactive_sequence: [a: , b: ]", "succeeded", "0 start a, 1 succeeded a, 1 start b, 2 succeeded b"),
    ("reactive_sequence: [check: not holding, pick: ]", "succeeded", "0 start pick, 1 succeeded pick"),
    ("reactive_sequence: [check: not holding, pick: , a: ]", "failed", "0 start pick, 1 succeeded pick"),
    ("reactive_fallback: [check: holding, sequence: [pick: , a: ]]", "succeeded", "0 start pick, 1 succeeded pick"),
    ("sequence: [force: {value: 1}, force: {value: 2}]", "succeeded", "0 force=1, 2 force=2"),
    ("timed: {duration: 9}", "failed", "0 start timed, 2 cancel timed, 2.5 cancelled timed"),
    ("timed: {duration: 2.2}", "succeeded", "0 start timed, 2 cancel timed, 2.2 succeeded timed"),
    ("monitored: {duration: 9}", "failed", "0 start monitored, 2 cancel monitored, 2.5 cancelled monitored"),
]


@pytest.mark.parametrize(("tree", "expected_status", "expected_log"), CASES, ids=[case[0] for case in CASES])
def test_node_of_each_kind_gives_expected_status_and_log(harness, tree, expected_status, expected_log):
    assert (harness.run_tree(tree), harness.log) == (expected_status, expected_log)


def test_cases_cover_every_node_kind():
    assert [kind for kind in KINDS if not any(f"{kind}:" in tree for tree, *_ in CASES)] == []


def test_guard_with_transient_reading_preempts_child(harness):
    harness.robot.schedule_readings(1, ok=False)
    harness.robot.schedule_readings(1, ok=True)
    assert harness.run_tree("guard: {while: ok, do: {a: {duration: 9}}}") == "failed"
    assert harness.log == "0 start a, 1 cancel a, 1.5 cancelled a"
    assert harness.outcome.failure == "a(duration=9) was cancelled: ok stopped holding."


def test_guard_with_stale_reading_fails_run(harness):
    harness.robot.schedule_readings(0.5, fresh=True)
    assert harness.run_tree("sequence: [wait: 1, guard: {while: fresh, do: {a: {duration: 9}}}]") == "failed"
    assert harness.log == "1 start a, 2.5 cancel a, 2.5 speed=0, 3 cancelled a"
    assert harness.codes == ["stale_state"]


def test_queued_call_under_failed_guard_is_not_sent(harness):
    harness.robot.schedule_readings(1, ok=False)
    assert harness.run_tree("parallel: [reach: , optional: {guard: {while: ok, do: {wave: }}}]") == "succeeded"
    assert harness.log == "0 start reach, 1 succeeded reach"


def test_goal_succeeding_during_cancel_keeps_effects_and_binding(harness):
    late_call = "timeout: {seconds: 1, do: {pick: {duration: 1.2, tag: cup}, as: result}}"
    assert (
        harness.run_tree(f"fallback: [{{{late_call}}}, sequence: [check: holding, a: {{tag: $result.tag}}]]")
        == "succeeded"
    )
    assert (
        harness.log
        == "0 start pick:cup, 1 cancel pick:cup, 1.2 succeeded pick:cup, 1.2 start a:cup, 2.2 succeeded a:cup"
    )


def test_reactive_sequence_after_preemption_skips_child_without_condition(harness):
    harness.robot.schedule_readings(2, level=10)
    harness.robot.schedule_readings(3, level=90)
    ensure = "ensure: {do: {c: {duration: 3}}, finally: {wave: }}"
    tree = f"reactive_sequence: [fallback: [check: level > 20, a: ], b: , {ensure}]"
    assert harness.run_tree(tree) == "succeeded"
    assert harness.log == (
        "0 start b, 1 succeeded b, 1 start c, 2 cancel c, 2.5 cancelled c, 2.5 start wave, 3.5 succeeded wave, "
        "3.5 start c, 6.5 succeeded c, 6.5 start wave, 7.5 succeeded wave"
    )


def test_reactive_sequence_on_each_condition_change_reruns_earlier_child(harness):
    for seconds, level in [(1, 10), (2, 90), (4, 10), (5, 90)]:
        harness.robot.schedule_readings(seconds, level=level)
    assert harness.run_tree("reactive_sequence: [fallback: [check: level > 20, a: ], b: {duration: 3}]") == "succeeded"
    assert harness.log == (
        "0 start b, 1 cancel b, 1.5 cancelled b, 1.5 start a, 2.5 succeeded a, "
        "2.5 start b, 4 cancel b, 4.5 cancelled b, 4.5 start a, 5.5 succeeded a, 5.5 start b, 8.5 succeeded b"
    )


def test_reactive_sequence_with_unchanged_earlier_status_keeps_running_child(harness):
    harness.robot.schedule_readings(1, level=10)
    condition_loop = "for_each: {item: x, in: [20, 30], do: {fallback: [check: level > $x, check: ok]}}"
    assert harness.run_tree(f"reactive_sequence: [{{{condition_loop}}}, a: {{duration: 3}}]") == "succeeded"
    assert harness.log == "0 start a, 3 succeeded a"


def test_reactive_sequence_over_library_tree_watches_condition_with_its_inputs(create_harness):
    harness = create_harness(above="{inputs: {minimum: number}, root: {check: level > $minimum}}")
    harness.robot.schedule_readings(1, level=30)
    harness.robot.schedule_readings(2, level=10)
    assert harness.run_tree("reactive_sequence: [above: {minimum: 20}, a: {duration: 9}]") == "failed"
    assert harness.log == "0 start a, 2 cancel a, 2.5 cancelled a"


def test_outputs_when_bound_resolve_in_arguments_lists_and_counts(harness):
    tree = """
    sequence:
      - {a: , as: first}
      - {a: , as: {count: times}}
      - {optional: {a: {outcome: failed}, as: first}}
      - for_each: {item: x, in: $first.items, do: {b: {tag: $x}, as: last}}
      - repeat: {times: $times, do: {c: {tag: $last.tag}}}
    """
    assert harness.run_tree(tree) == "succeeded"
    assert [call.args.get("tag") for call in harness.outcome.calls[3:]] == ["x", "y", "y", "y"]


def test_bindings_in_nested_library_calls_are_scoped_per_call(create_harness):
    template = "{inputs: {tag: string}, outputs: {tag: $result.tag}, root: {%s: {tag: $tag}, as: result}}"
    harness = create_harness(
        outer=template % "middle", middle=template % "inner", inner=template % "a", unscoped="a: {tag: $result.tag}"
    )
    tree = """
    inputs: {tag: string}
    outputs: {left: $result.tag, right: $other.tag}
    root: {parallel: [{outer: {tag: $tag}, as: result}, {outer: {tag: q}, as: other}]}
    """
    keys = set(Blackboard.storage)
    assert harness.run_tree(tree, tag="p") == "succeeded"
    assert harness.outcome.outputs == {"left": "p", "right": "q"}
    assert harness.run_tree("sequence: [{a: {tag: p}, as: result}, unscoped: ]") == "failed"
    (diagnostic,) = harness.outcome.diagnostics
    assert (diagnostic.code, diagnostic.file, diagnostic.path) == ("undefined_reference", "unscoped.yaml", "a")
    assert set(Blackboard.storage) == keys >= set(Blackboard.metadata)


@pytest.mark.parametrize(
    ("node", "code"),
    [
        ("speed: {value: 0.9}", "step_too_large"),
        ("wait: $result.tag", "wrong_type"),
        ("timeout: {seconds: $nothing, do: {a: }}", "undefined_reference"),
        ("repeat: {times: $result.items, do: {a: }}", "wrong_type"),
        ("for_each: {item: x, in: $result.count, do: {a: }}", "wrong_type"),
        ("fly: ", "unknown_skill"),
    ],
)
def test_rejected_node_sends_nothing_and_reports_line_and_path(harness, node, code):
    assert harness.run_tree(f"sequence:\n- {{b: {{tag: p}}, as: result}}\n- {node}") == "failed"
    (diagnostic,) = harness.outcome.diagnostics
    assert (diagnostic.code, diagnostic.line, diagnostic.path) == (code, 3, f"sequence[1].{node.split(':')[0]}")
    assert harness.calls == [("b", "succeeded")]


def test_failed_run_reports_cause_in_failure_and_view(harness):
    harness.run_tree(
        "sequence: [optional: {c: {outcome: failed}}, parallel: [a: {outcome: failed}, b: {duration: 9}], c: ]"
    )
    assert harness.outcome.failure.startswith(
        "a(duration=1, cancel_delay=0.5, outcome='failed') failed at stage working: It slipped."
    )
    assert "b(" not in harness.outcome.failure and "c(" not in harness.outcome.failure
    optional, parallel, unreached = harness.executor.get_view().children
    assert [node.status for node in (optional, *parallel.children, unreached)] == [
        "succeeded",
        "failed",
        "cancelled",
        "idle",
    ]
    assert parallel.children[0].message == "It slipped."


@pytest.mark.parametrize(
    "failing_branch",
    [
        f"grab: {FAILING_ARGS}",
        f"sequence: [grab: {FAILING_ARGS}, b: ]",
        f"fallback: [check: not ok, grab: {FAILING_ARGS}]",
        f"ensure: {{do: {{check: ok}}, finally: {{grab: {FAILING_ARGS}}}}}",
        "timeout: {seconds: 0.5, do: {grab: {duration: 9}}}",
    ],
)
def test_parallel_when_later_branch_fails_halts_earlier_one_before_it_reads_state(create_harness, failing_branch):
    harness = create_harness("  - {<<: *skill, name: grab, effects: {holding: true}}")
    loop = "while: {condition: not holding, max_iterations: 3, do: {a: }}"
    assert harness.run_and_replay(f"parallel: [{loop}, {failing_branch}]")[0] == "failed"
    assert harness.codes == [] and "holding" not in harness.executor.get_state()
    assert [skill for skill, _ in harness.calls if skill != "speed"] == ["a", "grab"]
