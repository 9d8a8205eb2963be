"""The worst-case duration includes the waits for readings."""

import pytest

TEST = "check: tank > 5"
NO_REFILL = {"effects: {tank: 100}, ": ""}
SENSED_RULE = NO_REFILL | {"rules:\n": "rules:\n  - {always: tank > 1}\n"}


@pytest.mark.parametrize(
    ("text", "changes", "seconds"),
    [
        (TEST, NO_REFILL, 1),
        ("let: {level: '${tank}'}", NO_REFILL, 1),
        ("sequence: [unfold: {}, spray: {}]", NO_REFILL, 21),
        ("note: {}", NO_REFILL, 1),
        ("note: {}", SENSED_RULE, 2),
        (f"repeat: {{times: 3, do: {{{TEST}}}}}", {}, 3 + 2),  # The previous run may have ended with refill.
        (f"sequence: [refill: {{}}, {TEST}]", {}, 10 + 2 + 1),
        (f"sequence: [refill: {{}}, {TEST}]", {"max_age: 2": "max_age: 30"}, 10 + 30 + 1),
        (f"sequence: [refill: {{}}, {TEST}]", {", max_age: 2": ""}, 10 + 10 + 1),
        ("guard: {while: tank > 5, do: {sequence: [refill: {}, note: {}]}}", {}, 3 + 12 + 3),
        (f"parallel: [refill: {{}}, sequence: [{TEST}, fold: {{}}]]", {}, 10 + 3 + 10),
        (f"timeout: {{seconds: 0.5, do: {{{TEST}}}}}", {}, 0.5),
    ],
)
def test_duration_includes_the_wait_for_a_reading(validate_yaml, load_sprayer, text, changes, seconds):
    report = validate_yaml(text, load_sprayer(**changes))
    assert (report.diagnostics, report.max_duration) == ((), seconds)


def test_timeout_can_expire_while_a_test_waits_for_a_reading(find_errors, load_sprayer):
    body = "{sequence: [optional: {check: tank > 5}, wait: 1]}"
    steps = f"- fallback: [timeout: {{seconds: 1.5, do: {body}}}, spray: {{}}]"
    assert find_errors(steps, load_sprayer(**NO_REFILL)) == ["precondition_unmet"]
