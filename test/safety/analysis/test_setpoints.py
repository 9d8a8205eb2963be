"""The validator returns an abandoned branch's setpoints to their stop values, as the executor does."""

import re

import pytest

SPEEDS = (0, 0.1, 0.2, 0.3)
# `avoid` is rejected wherever `speed` can equal its argument.
AVOID_SKILL = """
  - {name: avoid, interface: *server, input_schema: {value: number}, preconditions: speed != $value}
"""


@pytest.fixture(scope="module")
def manifest(load_sprayer):
    return load_sprayer(AVOID_SKILL)


def expand_shorthand(text):
    """`@0.3` sets the speed, `FAIL` always fails, and `HOLD` runs until it is pre-empted or fails."""
    text = text.replace("HOLD", "{sequence: [{think: {}}, FAIL]}").replace("FAIL", "{check: false}")
    return re.sub(r"@([\d.]+)", r"{speed: {value: \1}}", text)


def get_codes(report):
    return [diagnostic.code for diagnostic in report.diagnostics if diagnostic.severity == "error"]


def find_possible_speeds(validate_yaml, manifest, text):
    """Return the speeds that the validator finds possible where `text` says `PROBE`."""
    trees = {speed: expand_shorthand(text).replace("PROBE", f"{{avoid: {{value: {speed}}}}}") for speed in SPEEDS}
    return {speed for speed, tree in trees.items() if get_codes(validate_yaml(tree, manifest))}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fallback: [{sequence: [@0.3, FAIL]}, PROBE]", {0}),
        ("sequence: [{invert: {sequence: [@0.3, FAIL]}}, PROBE]", {0}),
        ("retry: {times: 2, do: {sequence: [PROBE, @0.3, FAIL]}}", {0}),
        ("sequence: [{race: [{sequence: [@0.3, HOLD]}, {wait: 2}]}, PROBE]", {0}),
        ("fallback: [{guard: {while: tank > 5, do: {sequence: [@0.3, HOLD]}}}, PROBE]", {0}),
        ("fallback: [{parallel: [@0.3, HOLD]}, PROBE]", {0}),
        ("sequence: [{reactive_fallback: [{check: tank < 5}, {sequence: [@0.3, HOLD]}]}, PROBE]", {0}),
        ("ensure: {do: {sequence: [@0.3, FAIL]}, finally: PROBE}", {0}),
        ("sequence: [@0.1, {race: [{sequence: [@0.3, {note: {}}]}, HOLD]}, PROBE]", {0.3}),
        ("sequence: [@0.1, {parallel: [@0.3, {wait: 1}]}, PROBE]", {0.3}),
    ],
)
def test_setpoint_of_an_abandoned_branch_is_reset(validate_yaml, manifest, text, expected):
    assert find_possible_speeds(validate_yaml, manifest, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sequence: [@0.1, {optional: HOLD}, PROBE]", {0.1}),
        ("sequence: [@0.1, {optional: @0.3}, PROBE]", {0.1, 0.3}),
        ("sequence: [@0.1, {optional: {sequence: [@0.3, FAIL]}}, PROBE]", {0, 0.1}),
        ("sequence: [{optional: @0.2}, {optional: {sequence: [{check: speed == 0}, @0.3, FAIL]}}, PROBE]", {0, 0.2}),
    ],
)
def test_setpoint_changed_outside_the_failed_branch_is_kept(validate_yaml, manifest, text, expected):
    assert find_possible_speeds(validate_yaml, manifest, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ensure: {do: {sequence: [@0.3, FAIL]}, finally: {sequence: [PROBE, @0.1]}}", {0, 0.3}),
        ("fallback: [{ensure: {do: {sequence: [@0.3, FAIL]}, finally: @0.1}}, PROBE]", {0, 0.1}),
        ("fallback: [{timeout: {seconds: 1, do: {ensure: {do: {wait: 9}, finally: @0.1}}}}, PROBE]", {0, 0.1}),
        ("fallback: [{ensure: {do: FAIL, finally: {sequence: [@0.1, FAIL]}}}, PROBE]", {0}),
        ("fallback: [{sequence: [{optional: {ensure: {do: FAIL, finally: @0.1}}}, FAIL]}, PROBE]", {0}),
        ("fallback: [{sequence: [{ensure: {do: {wait: 1}, finally: @0.1}}, FAIL]}, PROBE]", {0}),
        ("timeout: {seconds: 1, do: {sequence: [@0.3, {ensure: {do: {wait: 9}, finally: PROBE}}]}}", {0, 0.3}),
    ],
)
def test_finally_protects_a_setpoint_only_for_its_own_failure(validate_yaml, manifest, text, expected):
    assert find_possible_speeds(validate_yaml, manifest, text) == expected


def test_reset_in_one_branch_is_seen_by_a_parallel_branch(validate_yaml, manifest):
    text = "sequence: [@0.1, {parallel: [{optional: {sequence: [@0.3, HOLD]}}, PROBE]}]"
    assert find_possible_speeds(validate_yaml, manifest, text) == {0, 0.1, 0.3}


def test_step_from_a_reset_value_is_rejected(validate_yaml):
    text = "sequence: [@0.3, {optional: {sequence: [@0.4, {note: {}}]}}, @0.6]"
    (error,) = validate_yaml(expand_shorthand(text)).diagnostics
    assert (error.code, error.path) == ("step_too_large", "sequence[2].speed.value")
    assert "note fails and the abandoned sequence resets speed, speed goes from 0 to 0.6" in error.message


def test_setpoint_without_a_stop_value_is_not_reset(validate_yaml, load_sprayer):
    manifest = load_sprayer(AVOID_SKILL, **{"topic: /speed": "topic: /speed, on_stop: keep"})
    assert find_possible_speeds(validate_yaml, manifest, "fallback: [{sequence: [@0.3, FAIL]}, PROBE]") == {0, 0.3}


def test_stop_value_is_accepted_from_any_state(validate_yaml, load_sprayer):
    manifest = load_sprayer(**{"not (boom_out and speed > 0.3)": "speed > 0 or not boom_out"})
    for state in ({"speed": 0.8, "boom_out": True}, {}):
        assert validate_yaml(expand_shorthand("@0"), manifest, state).ok
