"""Timing: a node that ends in its first tick decides a `race` before a goal is sent, and never times out."""

import pytest

UNMET = ["precondition_unmet"]  # `spray` needs `boom_out`, which is false at first.
COUNT = "{let: {n: '${n + 1}'}}"


@pytest.mark.parametrize(
    ("branch", "expected"),
    [
        ("{wait: 0}", []),
        ("{wait: 1}", UNMET),
        ("{wait_until: {condition: not boom_out, timeout: 5}}", []),
        ("{wait_until: {condition: tank > 5, timeout: 5}}", UNMET),
        ("{invert: {wait_until: {condition: boom_out, timeout: 0}}}", []),
        ("{invert: {wait_until: {condition: boom_out, timeout: 5}}}", UNMET),
        ("{while: {condition: boom_out, max_iterations: 3, do: {note: {}}}}", []),
        (f"{{while: {{condition: n < 1, max_iterations: 3, do: {COUNT}}}}}", []),
        (f"{{while: {{condition: n < 2, max_iterations: 3, do: {COUNT}}}}}", UNMET),
        ("{for_each: {item: p, in: [shed], do: {check: at == p}}}", []),
        ("{for_each: {item: p, in: [shed, shed], do: {check: at == p}}}", UNMET),
        ("{repeat: {times: 2, do: {check: not boom_out}}}", []),
        ("{repeat: {times: 2, do: {let: {unread: 1}}}}", UNMET),
        ("{repeat: {times: 2, do: {echo: {value: 1}, as: echoed}}}", UNMET),
        (f"{{retry: {{times: 2, do: {COUNT}}}}}", []),
        (f"{{retry: {{times: 2, do: {{sequence: [{COUNT}, {{check: n > 1}}]}}}}}}", UNMET),
    ],
)
def test_call_beside_branch_is_checked_unless_first_tick_decides_race(find_errors, branch, expected):
    echo = "{inputs: {value: integer}, outputs: {value: $value}, root: {check: value > 0}}"
    assert find_errors(f"- let: {{n: 0}}\n- race: [spray: {{}}, {branch}]", echo=echo) == expected
    # The branch can win, so the node after the race is checked.
    assert find_errors(f"- let: {{n: 0}}\n- race: [invert: {{wait: 9}}, {branch}]\n- spray: {{}}", echo=echo) == UNMET


@pytest.mark.parametrize(("condition", "expected"), [("not boom_out", []), ("tank > 5", UNMET)])
def test_timeout_over_wait_until_expires_only_if_condition_may_be_false(find_errors, condition, expected):
    timeout = f"{{timeout: {{seconds: 3, do: {{wait_until: {{condition: {condition}}}}}}}}}"
    assert find_errors(f"- fallback: [{timeout}, spray: {{}}]") == expected


@pytest.mark.parametrize(
    ("body", "next_step", "expected"),
    [
        ("{sequence: [wait: 4, spray: {}]}", "note", []),
        ("{sequence: [wait: 3, spray: {}]}", "note", UNMET),
        ("{ensure: {do: {wait: 4}, finally: {spray: {}}}}", "note", UNMET),
        ("{wait: 4}", "spray", UNMET),  # Both timers may expire in one tick, in which the wait succeeds.
    ],
)
def test_node_after_wait_longer_than_timeout_is_checked_only_if_it_can_start(find_errors, body, next_step, expected):
    assert find_errors(f"- timeout: {{seconds: 3, do: {body}}}\n- {next_step}: {{}}") == expected
