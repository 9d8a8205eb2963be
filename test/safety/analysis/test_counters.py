"""A name that a `let` computes from itself is bounded by the loops around it."""

import math
from unittest.mock import patch

import pytest

from bt_agent.safety.analysis.inliner import Inliner

START = "- {look: {}, as: seen}\n- let: {n: 0, xs: []}\n"
COUNT = "{let: {n: '${n + 1}'}}"
REPEAT_N = "\n- repeat: {times: $n, do: {note: {}}}"


def build_loop(times, body):
    return f"{{repeat: {{times: {times}, do: {body}}}}}"


@pytest.mark.parametrize(
    ("step", "maximum"),
    [
        (COUNT, 1),
        (build_loop(3, COUNT), 3),
        (build_loop(500, COUNT), 500),
        (build_loop(20, build_loop(30, COUNT)), 600),
        (build_loop(50, f"{{sequence: [{{let: {{n: 0}}}}, {build_loop(40, COUNT)}]}}"), 40),
        (build_loop(50, "{let: {n: '${n + seen.count}'}}"), 150),
        (build_loop(50, "{let: {n: '${n + 2 if seen.ripe else n - 1}'}}"), 100),
        (build_loop(50, f"{{sequence: [{COUNT}, {COUNT}]}}"), 100),
        (build_loop(503, "{let: {n: '${(n + 1) % 4}'}}"), 3),
        (build_loop(500, "{let: {n: '${min(n + seen.count, 70)}'}}"), 70),
        (build_loop(500, "{let: {n: '${max(n, seen.count)}'}}"), 3),
        (build_loop(3, "{let: {n: '${2 * n + 1}'}}"), 7),
        (f"{{for_each: {{item: p, in: $seen.places, do: {COUNT}}}}}", 3),
        (f"{{for_each: {{item: p, in: [a, b], do: {{if: {{condition: tank > 5, then: {COUNT}}}}}}}}}", 2),
        (f"{{while: {{condition: n < 80, max_iterations: 90, do: {COUNT}}}}}", 90),
        (f"{{twice: {{body: {build_loop(40, COUNT)}}}}}", 80),
        (f"{{reactive_sequence: [{{check: tank > 5}}, {build_loop(40, COUNT)}]}}", 40),
        (
            (
                f"{{state_machine: {{initial: a, max_transitions: 40, states: "
                f"{{a: {{do: {{sequence: [{COUNT}, {{check: tank > 5}}]}}, on_failure: a}}}}}}}}"
            ),
            41,
        ),
    ],
)
def test_counter_bounds_a_later_loop(validate_yaml, step, maximum):
    twice = "{inputs: {body: node}, root: {repeat: {times: 2, do: {run: $body}}}}"
    report = validate_yaml(f"sequence:\n{START}- {step}{REPEAT_N}", twice=twice)
    assert (report.diagnostics, report.max_calls) == ((), 1 + maximum)


@pytest.mark.parametrize(
    "step",
    [
        f"{{timeout: {{seconds: 5, do: {build_loop('forever', f'{{sequence: [{COUNT}, {{check: tank > 5}}]}}')}}}}}",
        (
            f"{{timeout: {{seconds: 5, do: {{reactive_sequence: [{{fallback: [{{check: tank > 5}}, refill: {{}}]}}, "
            f"{{sequence: [{COUNT}, {{think: {{}}}}]}}]}}}}}}"
        ),
        build_loop(500, "{let: {n: '${2 * n + 1}'}}"),
        build_loop(500, "{sequence: [{let: {m: '${n + 1}'}}, {let: {n: $m}}]}"),
    ],
)
def test_counter_without_a_bound_cannot_bound_a_loop(find_errors, step):
    assert find_errors(f"{START}- optional: {step}{REPEAT_N}") == ["unbounded"]


@pytest.mark.parametrize(
    ("step", "length"),
    [
        ("{let: {xs: \"${xs + ['shed']}\"}}", 1),
        ("{for_each: {item: p, in: [shed, field, lake], do: {optional: {let: {xs: '${xs + [p]}'}}}}}", 3),
        ("{for_each: {item: p, in: $seen.places, do: {let: {xs: '${xs if p in xs else xs + [p]}'}}}}", 3),
        (build_loop(10, "{let: {xs: '${xs + seen.places}'}}"), 30),
    ],
)
def test_accumulator_bounds_a_later_for_each(validate_yaml, step, length):
    visit = "{inputs: {ps: {type: list, items: place}}, root: {for_each: {item: p, in: $ps, do: {drive: {to: $p}}}}}"
    for use in ("for_each: {item: q, in: $xs, do: {drive: {to: $q}}}", "visit: {ps: $xs}"):
        report = validate_yaml(f"sequence:\n{START}- {step}\n- {use}", visit=visit)
        assert (report.diagnostics, report.max_calls) == ((), 1 + length)


@pytest.mark.parametrize(
    ("limit", "step", "expected"), [(2, 0.3, []), (3, 0.3, ["out_of_range"]), (2, 0.4, ["step_too_large"])]
)
def test_small_counter_is_checked_for_each_value(find_errors, limit, step, expected):
    body = f"{{sequence: [{COUNT}, {{speed: {{value: '${{n * {step}}}'}}}}]}}"
    assert find_errors(f"{START}- while: {{condition: n < {limit}, max_iterations: 5, do: {body}}}") == expected


@pytest.mark.parametrize(("operator", "expected"), [("<", []), ("<=", ["out_of_range"])])
def test_counter_as_an_index_is_checked_against_the_list(find_errors, operator, expected):
    body = f"{{sequence: [{{drive: {{to: '${{ps[n]}}'}}}}, {COUNT}]}}"
    loop = f"- while: {{condition: n {operator} len(ps), max_iterations: 5, do: {body}}}"
    assert find_errors(f"{START}- let: {{ps: [shed, field]}}\n{loop}") == expected


def test_accumulated_quantity_keeps_its_units(find_errors):
    total = f"{START}- " + build_loop(50, "{let: {n: '${n + seen.height}'}}")
    assert find_errors(total + "\n- check: n > 5\n- follow: {goal: {x: $n, y: 1}}") == []
    assert find_errors(total + "\n- wait: $n") == ["wrong_type"]


def test_output_of_a_library_tree_has_the_range_of_its_counter(validate_yaml):
    count = f"outputs: {{n: {{type: integer, max: 2}}}}\nroot: {{sequence: [let: {{n: 0}}, {build_loop(5, COUNT)}]}}"
    assert validate_yaml(f"sequence:\n- {{count: {{}}, as: {{n: n}}}}{REPEAT_N}", count=count).max_calls == 5


def test_nested_counters_stay_within_the_analysis_budget(validate_yaml):
    node = "{note: {}}"
    for name in "abcdef":
        loop = build_loop(25, f"{{sequence: [{{let: {{{name}: '${{{name} + 1}}'}}}}, {node}]}}")
        node = f"{{sequence: [{{let: {{{name}: 0}}}}, {loop}]}}"
    report = validate_yaml(node)
    assert (report.diagnostics, report.max_calls) == ((), 25**6)
    assert report.max_duration < math.inf


def test_counter_that_starts_at_a_quantity_is_bounded_in_its_units(validate_yaml):
    loop = build_loop(50, "{let: {pause: '${pause + 1 min}'}}")
    assert validate_yaml(f"sequence: [let: {{pause: 1 s}}, {loop}, wait: $pause]").max_duration == 3001


@pytest.mark.parametrize(
    ("body", "expected_count"),
    [(COUNT, 1), (f"{{sequence: [{{wait: $n}}, {COUNT}]}}", 2)],
)
def test_counter_is_inlined_again_only_if_an_earlier_node_reads_it(validate_yaml, body, expected_count):
    with patch.object(Inliner, "inline_root", autospec=True, side_effect=Inliner.inline_root) as inline_root:
        report = validate_yaml(f"sequence:\n{START}- {build_loop(3, body)}{REPEAT_N}")
    assert report.ok and report.max_calls == 4
    assert inline_root.call_count == expected_count


@pytest.mark.parametrize(("limit", "expected"), [(3, []), (4, ["step_too_large"])])
def test_counter_in_long_loop_keeps_its_first_values(find_errors, limit, expected):
    loop = f"{{while: {{condition: n < {limit}, max_iterations: 500, do: {COUNT}}}}}"
    assert find_errors(f"{START}- {loop}\n- speed: {{value: '${{n / 10}}'}}") == expected


@pytest.mark.parametrize(
    ("update", "expected"),
    [("n: '${n + n + 1}'", ["precondition_unmet"]), ("n: '${n + 1}'", []), ("xs: '${xs + [1]}'", [])],
)
def test_counter_that_may_overflow_has_a_failure_path(find_errors, update, expected):
    assert find_errors(f"{START}- fallback: [{build_loop(500, f'{{let: {{{update}}}}}')}, spray: {{}}]") == expected
