"""`wait_until`, `while`, `until`, `state_machine`, `run` and `memory`."""

import math

import pytest

from bt_agent.documents.reader import parse_document
from bt_agent.safety.validator import validate
from bt_agent.tree.formats.parser import parse_tree

UNMET, STEP, UNDEFINED = "precondition_unmet", "step_too_large", "undefined_reference"
LIBRARY = {
    "once": "{inputs: {body: node}, root: {run: $body}}",
    "twice": "{inputs: {body: node}, root: {sequence: [run: $body, run: $body]}}",
    "attempt": "{inputs: {body: node}, root: {optional: {once: {body: {run: $body}}}}}",
    "maybe": "{inputs: {body: optional_node}, root: {run: $body}}",
    "select": "{inputs: {children: {type: list, items: node}, index: integer}, root: {run: '${children[index]}'}}",
    "each": """{inputs: {children: {type: list, items: node}},
        root: {for_each: {item: i, in: $children, do: {run: '${children[i]}'}}}}""",
    "rotate": """{inputs: {children: {type: list, items: node}}, memory: {i: {type: integer, min: 0, default: 0}},
        root: {ensure: {do: {run: '${children[i]}'}, finally: {let: {i: '${(i + 1) % len(children)}'}}}}}""",
    "flagged": """{inputs: {body: node}, root: {sequence: [let: {ok: false}, let: {ok: true}, run: $body,
        if: {condition: not ok, then: {spray: {}}}, let: {ok: false}]}}""",
}


def build_machine(settings="", **states):
    return (
        f"- state_machine: {{initial: a, {settings} states: {{{', '.join(f'{k}: {v}' for k, v in states.items())}}}}}"
    )


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("- optional: {unfold: {}}\n- wait_until: {condition: boom_out, timeout: 5}\n- spray: {}", []),
        ("- fallback: [wait_until: {condition: tank > 5, timeout: 5}, spray: {}]", [UNMET]),
        ("- timeout: {seconds: 5, do: {fallback: [wait_until: {condition: tank > 5}, spray: {}]}}", []),
        ("- parallel: [unfold: {}, sequence: [wait_until: {condition: boom_out, timeout: 5}, spray: {}]]", []),
        (
            "- parallel: [unfold: {}, sequence: [wait_until: {condition: boom_out, timeout: 5}, enter: {to: shed}]]",
            [UNMET],
        ),
        ("- wait_until: {condition: tank > 5}", ["unbounded"]),
        ("- while: {condition: not boom_out, max_iterations: 3, do: {optional: {unfold: {}}}}\n- spray: {}", []),
        ("- while: {condition: tank > 5, max_iterations: 3, do: {unfold: {}}}\n- spray: {}", [UNMET]),
        ("- while: {condition: tank > 5, do: {note: {}}}", ["unbounded"]),
        ("- fallback: [while: {condition: not boom_out, max_iterations: 3, do: {wait: 1}}, spray: {}]", [UNMET]),
        ("- fallback: [while: {condition: boom_out, max_iterations: 0, do: {wait: 1}}, spray: {}]", []),
        (
            (
                "- optional: {fold: {}}\n"
                "- fallback: [while: {condition: boom_out, max_iterations: 1, do: {wait: 1}}, spray: {}]"
            ),
            [UNDEFINED, UNMET],
        ),
        ("- fallback: [for_each: {item: v, in: [1, 2], until: tank > 5 and not horn, do: {wait: 1}}, spray: {}]", []),
        ("- for_each: {item: v, in: [0.3, 0.7], until: v > 0.2, do: {speed: {value: $v}}}", []),
        (
            "- for_each: {item: v, in: [0.3, 0.6], until: tank > 5, do: {speed: {value: $v}}}\n- speed: {value: 0.8}",
            [STEP],
        ),
        ("- for_each: {item: v, in: [1, 2], until: seen.ripe, do: {look: {}, as: seen}}\n- check: seen.ripe", []),
        ("- for_each: {item: v, in: [1, 2], until: seen.ripe, do: {optional: {look: {}, as: seen}}}", [UNDEFINED]),
        (
            (
                "- {look: {}, as: seen}\n- for_each: {item: p, in: $seen.places, "
                "until: boom_out, do: {sequence: [unfold: {}, grab: {plant_id: a}]}}"
            ),
            [],
        ),
    ],
)
def test_wait_or_loop_exits_in_the_states_of_its_condition(find_errors, steps, expected):
    assert find_errors(steps) == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (build_machine(a="{do: {unfold: {}}, on_success: b}", b="{do: {spray: {}}}"), []),
        (build_machine(a="{do: {unfold: {}}, on_success: b, on_failure: b}", b="{do: {spray: {}}}"), [UNMET]),
        (build_machine(a="{do: {unfold: {}}, on_failure: a}"), ["unbounded"]),
        (build_machine("max_transitions: 99,", a="{do: {unfold: {}}, on_failure: a}") + "\n- spray: {}", []),
        (build_machine(a="{do: {unfold: {}}, on_failure: succeeded}") + "\n- spray: {}", [UNMET]),
        (build_machine("max_transitions: 0,", a="{do: {grab: {plant_id: a}}, on_success: a}"), []),
        (build_machine("max_transitions: 1,", a="{do: {grab: {plant_id: a}}, on_success: a}"), [UNMET]),
        (build_machine(a="{do: {speed: {value: 0.3}}, on_success: b}", b="{do: {speed: {value: 0.6}}}"), []),
        (
            build_machine(
                a="{do: {sequence: [speed: {value: 0.3}, check: boom_out]}, on_failure: b}",
                b="{do: {speed: {value: 0.6}}}",
            ),
            [STEP],
        ),
    ],
)
def test_state_machine_follows_its_transitions(find_errors, steps, expected):
    assert find_errors(steps) == expected


@pytest.mark.parametrize(("limit", "expected"), [(0, [UNMET]), (1, [])])
def test_state_machine_fails_only_past_max_transitions(find_errors, limit, expected):
    machine = build_machine(f"max_transitions: {limit},", a="{do: {wait: 1}, on_success: b}", b="{do: {wait: 1}}")
    assert find_errors(f"- fallback:\n  {machine}\n  - spray: {{}}") == expected


def test_state_that_no_transition_reaches_gets_a_warning(validate_yaml):
    (warning,) = validate_yaml("sequence:\n" + build_machine(a="{do: {fold: {}}}", b="{do: {note: {}}}")).diagnostics
    assert (warning.code, warning.path) == ("unreachable", "sequence[0].state_machine.b.note")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("- once: {body: {unfold: {}}}\n- spray: {}", []),
        ("- attempt: {body: {unfold: {}}}\n- spray: {}", [UNMET]),
        ("- twice: {body: {grab: {plant_id: a}}}", [UNMET]),
        ("- let: {v: 0.4}\n- attempt: {body: {speed: {value: $v}}}", [STEP]),
        ("- once: {body: {look: {}, as: seen}}\n- note: {text: $seen.plant_id}", []),
        ("- attempt: {body: {look: {}, as: seen}}\n- note: {text: $seen.plant_id}", [UNDEFINED]),
        ("- select: {index: 0, children: [wait: '${index}']}", [UNDEFINED]),
        ("- select: {index: -1, children: [spray: {}, note: {}]}", []),
        ("- select: {index: 2, children: [fold: {}, note: {}]}", ["out_of_range"]),
        ("- {look: {}, as: seen}\n- select: {index: $seen.count, children: [note: {}, spray: {}]}", [UNMET]),
        ("- each: {children: [unfold: {}, spray: {}]}", []),
        ("- repeat: {times: 5, do: {rotate: {children: [unfold: {}, spray: {}]}}}", []),
        ("- repeat: {times: 2, do: {optional: {rotate: {children: [unfold: {}, spray: {}]}}}}", [UNMET]),
        ("- rotate: {children: [note: {}, spray: {}]}\n- rotate: {children: [note: {}, spray: {}]}", []),
        ("- twice: {body: {rotate: {children: [note: {}, spray: {}]}}}", [UNMET]),
        ("- for_each: {item: i, in: [1, 2], do: {rotate: {children: [note: {}, spray: {}]}}}", [UNMET]),
        ("- flagged: {body: {flagged: {body: {note: {}}}}}", []),
        ("- fallback: [maybe: {}, spray: {}]", [UNMET]),
        ("- maybe: {}\n- spray: {}", []),
        ("- once: {}", ["missing_argument"]),
        ("- run: $body", ["wrong_type"]),
    ],
)
def test_subtree_is_checked_where_it_runs_in_the_scope_of_its_caller(find_errors, steps, expected):
    assert find_errors(steps, **LIBRARY) == expected


def test_error_in_a_subtree_is_located_where_it_is_written(validate_yaml):
    (error,) = validate_yaml("attempt:\n  body:\n    spray: {}", **LIBRARY).diagnostics
    assert (error.file, error.line, error.path) == ("tree.yaml", 3, "attempt.body.spray")


@pytest.mark.parametrize("name", LIBRARY)
def test_tree_with_a_node_input_is_valid_but_cannot_be_run(validate_yaml, name):
    assert validate_yaml(LIBRARY[name], once=LIBRARY["once"]).ok
    assert validate_yaml(LIBRARY[name], inputs={}, once=LIBRARY["once"]).ok == (name == "maybe")


@pytest.mark.parametrize(("update", "expected"), [("(n + 1) % 4", []), ("n + 1", [UNMET])])
def test_memory_that_can_leave_its_type_fails_the_next_call(find_errors, update, expected):
    count = f"{{memory: {{n: {{type: integer, min: 0, max: 3, default: 0}}}}, root: {{let: {{n: '${{{update}}}'}}}}}}"
    assert find_errors("- fallback: [repeat: {times: 5, do: {count: {}}}, spray: {}]", count=count) == expected


@pytest.mark.parametrize(
    ("steps", "calls", "seconds"),
    [
        ("- wait_until: {condition: horn, timeout: 2 min}", 0, 120),
        ("- while: {condition: time.hour < 5, max_iterations: 3, do: {note: {}}}", 3, 3),
        ("- for_each: {item: p, in: [1, 2, 3], until: p == 2, do: {note: {}}}", 2, 2),
        (
            build_machine(
                a="{do: {fold: {}}, on_success: b, on_failure: c}", b="{do: {note: {}}}", c="{do: {look: {}}}"
            ),
            2,
            15,
        ),
        (
            build_machine(
                "max_transitions: 4,", a="{do: {fold: {}}, on_failure: b}", b="{do: {note: {}}, on_success: a}"
            ),
            5,
            32,
        ),
        (build_machine("max_transitions: 999,", a="{do: {note: {}}, on_failure: a}"), 1000, 1000),
        ("- rotate: {children: [note: {}, fold: {}]}", 1, 1),
        ("- twice: {body: {note: {}}}", 2, 2),
        ("- repeat: {times: 2000, do: {let: {x: 1}}}", 0, 20),
        ("- timeout: {seconds: 9, do: {while: {condition: time.hour < 5, do: {note: {}}}}}", math.inf, 9),
    ],
)
def test_worst_case_has_expected_bounds(validate_yaml, steps, calls, seconds):
    report = validate_yaml(f"sequence:\n{steps}", **LIBRARY)
    assert (report.diagnostics, report.max_calls, report.max_duration) == ((), calls, seconds)


def test_library_tree_that_is_not_called_is_not_linked(sprayer):
    library = {"broken": parse_tree(parse_document("once: {body: [fold: {}, note: {}]}"))}
    library["once"] = parse_tree(parse_document(LIBRARY["once"]))
    assert validate(parse_tree({"note": {}}), sprayer, library).ok
    assert [error.code for error in validate(parse_tree({"broken": {}}), sprayer, library).diagnostics] == [
        "wrong_type"
    ]
