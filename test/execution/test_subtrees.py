"""Library trees that take subtrees, and their memory. Each run is also replayed."""

import pytest
from py_trees.blackboard import Blackboard

LIBRARY = {
    "twice": "{inputs: {body: node}, root: {sequence: [let: {x: callee}, run: $body, run: $body]}}",
    "forward": "{inputs: {body: node}, root: {twice: {body: {optional: {run: $body}}}}}",
    "maybe": "{inputs: {body: optional_node}, root: {run: $body}}",
    "both": "{inputs: {body: node}, root: {parallel: [run: $body, run: $body]}}",
    "protect": "{inputs: {body: node, cleanup: node}, root: {ensure: {do: {run: $body}, finally: {run: $cleanup}}}}",
    "protect_list": """
        inputs: {children: {type: list, items: node}}
        root: {ensure: {do: {run: "${children[0]}"}, finally: {run: "${children[1]}"}}}
    """,
    "select": """
        inputs: {index: number, children: {type: list, items: node}}
        root: {run: "${children[index]}"}
    """,
    "take_turns": """
        inputs: {children: {type: list, items: node}}
        memory: {turn: {type: integer, default: -1}}
        root: {sequence: [let: {turn: "${(turn + 1) % len(children)}"}, run: "${children[turn]}"]}
    """,
    "count": """
        inputs: {outcome: {type: string, default: succeeded}}
        memory: {n: {type: integer, default: 0, max: 3}}
        root: {sequence: [let: {n: "${n + 1}"}, a: {tag: "n=${n}", outcome: $outcome}]}
    """,
}


@pytest.fixture
def harness(create_harness):
    return create_harness(**LIBRARY)


def get_tags(harness):
    return [call.args["tag"] for call in harness.outcome.calls]


def test_body_reads_and_binds_names_of_caller(harness):
    keys = set(Blackboard.storage)
    body = "sequence: [a: {tag: $x}, let: {x: '${x + item}'}]"
    loop = f"for_each: {{item: item, in: [q], do: {{twice: {{body: {{{body}}}}}}}}}"
    assert harness.run_and_replay(f"sequence: [let: {{x: p}}, {loop}, b: {{tag: $x}}]")[0] == "succeeded"
    assert get_tags(harness) == ["p", "pq", "pqq"] and set(Blackboard.storage) == keys


def test_body_passed_on_runs_in_first_caller(harness):
    assert (
        harness.run_and_replay("sequence: [let: {x: p}, forward: {body: {a: {tag: $x, outcome: failed}}}]")[0]
        == "succeeded"
    )
    assert get_tags(harness) == ["p", "p"]


def test_body_run_from_two_branches_runs_concurrently(harness):
    assert harness.run_and_replay("sequence: [both: {body: {wait: 2}}, a: ]")[1].startswith("2 start a")


@pytest.mark.parametrize(("index", "expected_skill"), [(0, "a"), (1, "b"), (-1, "b")])
def test_run_selects_item_of_list(harness, index, expected_skill):
    harness.run_and_replay(f"select: {{index: {index}, children: [a: , b: ]}}")
    assert harness.calls == [(expected_skill, "succeeded")]
    (run,) = harness.executor.get_view().children
    assert [child.label[0] for child in run.children if child.status == "succeeded"] == [expected_skill]


@pytest.mark.parametrize(
    ("tree", "expected_code"),
    [
        ("maybe: ", "missing_argument"),
        ("twice: ", "missing_argument"),
        (LIBRARY["twice"], "missing_argument"),
        ("select: {index: 2, children: [a: , b: ]}", "out_of_range"),
        ("select: {index: 0.5, children: [a: , b: ]}", "wrong_type"),
        ("{inputs: {body: {type: integer, default: 0}}, root: {run: $body}}", "wrong_type"),
    ],
)
def test_run_without_subtree_fails_with_diagnostic(harness, tree, expected_code):
    assert (harness.run_and_replay(tree), harness.codes) == (("failed", ""), [expected_code])


def test_diagnostic_in_body_has_location_in_caller(harness):
    harness.run_tree("sequence:\n- forward:\n    body:\n      speed: {value: 1}")
    (diagnostic,) = harness.outcome.diagnostics
    assert (diagnostic.file, diagnostic.line, diagnostic.path) == ("tree.yaml", 4, "sequence[0].forward.body.speed")


@pytest.mark.parametrize(
    "call", ["protect: {body: BODY, cleanup: CLEANUP}", "protect_list: {children: [BODY, CLEANUP]}"]
)
@pytest.mark.parametrize(
    ("cleanup", "expected_log"),
    [
        ("{b: }", "0 speed=0.2, 1 speed=0, 1 start b, 2 succeeded b"),
        ("{sequence: [b: , speed: {value: 0.1}]}", "0 speed=0.2, 1 start b, 2 succeeded b, 2 speed=0.1"),
    ],
)
def test_passed_cleanup_defers_reset_only_of_setpoints_it_may_set(harness, call, cleanup, expected_log):
    call = call.replace("BODY", "{sequence: [speed: {value: 0.2}, wait: 9]}").replace("CLEANUP", cleanup)
    assert harness.run_and_replay(f"race: [{call}, wait: 1]") == ("succeeded", expected_log)


def test_condition_in_body_is_rechecked_by_reactive_node(harness):
    harness.robot.schedule_readings(1, ok=False)
    result = harness.run_and_replay("reactive_sequence: [twice: {body: {check: ok}}, a: {duration: 9}]")
    assert result == ("failed", "0 start a, 1 cancel a, 1.5 cancelled a")


def test_paused_body_resumes_without_selecting_again(harness):
    harness.schedule_pause(0.2, 3)
    harness.run_and_replay("repeat: {times: 3, do: {take_turns: {children: [a: , b: ]}}}")
    assert [skill for skill, _ in harness.calls] == list("aaba")


@pytest.mark.parametrize(
    ("tree", "expected_counts"),
    [
        ("repeat: {times: 3, do: {count: }}", [1, 2, 3]),
        ("sequence: [count: , count: ]", [1, 1]),
        ("retry: {times: 2, do: {count: {outcome: failed}}}", [1, 2]),
        ("retry: {times: 2, do: {timeout: {seconds: 0.2, do: {count: }}}}", [1, 2]),
        ("twice: {body: {count: }}", [1, 2]),
        (LIBRARY["count"], [1]),
    ],
)
def test_memory_persists_per_call_node_and_run(harness, tree, expected_counts):
    for _ in range(2):
        harness.run_and_replay(tree)
        assert get_tags(harness) == [f"n={count}" for count in expected_counts]


def test_memory_out_of_range_fails_each_later_entry(harness):
    assert harness.run_and_replay("repeat: {times: 6, do: {optional: {count: }}}")[0] == "succeeded"
    assert (len(harness.calls), harness.codes) == (4, ["out_of_range"])


def test_recheck_that_reaches_call_leaves_memory_unchanged(harness):
    harness.robot.schedule_readings(1, ok=False)
    harness.run_and_replay("reactive_sequence: [fallback: [check: ok, count: ], b: {duration: 2, tag: b}]")
    assert get_tags(harness) == ["b", "n=1", "b"]


def test_counter_of_library_tree_adds_no_condition_to_recheck(create_harness):
    loop = "while: {condition: n < 50, do: {let: {n: '${n + 1}'}}}"
    harness = create_harness(count=f"{{memory: {{n: {{type: integer, default: 0}}}}, root: {{{loop}}}}}")
    assert harness.run_tree("reactive_sequence: [sequence: [check: ok, count: ], a: ]") == "succeeded"
    (cache,) = harness.executor._last_run.root.children[0].environment.condition_caches
    assert [str(condition) for condition, _ in cache.conditions] == ["ok"]
