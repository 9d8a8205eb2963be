"""The validator follows each value that `let` may give a name."""

import pytest

from bt_agent.manifest.loader import load_manifest

LIBRARY = {"visit": "{inputs: {m: mark}, root: {follow: {mark: $m}}}"}


def get_errors(report):
    return [(diagnostic.code, diagnostic.path) for diagnostic in report.diagnostics]


def build_choice(first, second, use):
    """Return a tree in which a reading decides whether `$v` is `first` or `second` at `use`."""
    rebind = f"{{if: {{condition: tank > 5, then: {{let: {{v: {second}}}}}}}}}"
    return f"sequence: [{{let: {{v: {first}}}}}, {rebind}, {use}]"


@pytest.mark.parametrize(
    ("second", "expected"), [("pantry", [("precondition_unmet", "sequence[3].close")]), ("refrigerator", [])]
)
def test_precondition_with_a_rebound_name_uses_the_latest_value(validate_yaml, second, expected):
    text = f"""sequence: [{{let: {{target: fridge}}}}, {{navigate: {{location: $target}}}},
        {{let: {{target: {second}}}}}, {{close: {{location: $target}}}}]"""
    assert get_errors(validate_yaml(text, load_manifest("household"))) == expected


@pytest.mark.parametrize(
    ("first", "invalid", "valid", "use", "code"),
    [
        ("gate", "ditch", "gate", "{follow: {mark: $v}}", "outside_zone"),
        ("gate", "ditch", "gate", "{visit: {m: $v}}", "outside_zone"),
        ("gate", "ditch", "gate", "{let: {w: $v}}, {follow: {mark: $w}}", "outside_zone"),
        ("[gate]", "[gate, ditch]", "[]", "{for_each: {item: m, in: $v, do: {follow: {mark: $m}}}}", "outside_zone"),
        ("1", "11", "2", "{follow: {goal: {x: $v, y: 1}}}", "outside_zone"),
        ("0.1", "0.5", "0.3", "{speed: {value: $v}}", "step_too_large"),
        ("0.3", "0.1", "0.25", "{speed: {value: $v}}, {speed: {value: 0.5}}", "step_too_large"),
        ("pond", "field", "lake", "{drive: {to: pond}}, {unlatch: {}}, {enter: {to: $v}}", "precondition_unmet"),
    ],
)
def test_value_chosen_under_if_is_checked_at_its_use(validate_yaml, first, invalid, valid, use, code):
    assert [error[0] for error in get_errors(validate_yaml(build_choice(first, invalid, use), **LIBRARY))] == [code]
    assert get_errors(validate_yaml(build_choice(first, valid, use), **LIBRARY)) == []


@pytest.mark.parametrize(
    "text",
    [
        build_choice("gate", "ditch", "{if: {condition: $v != 'ditch', then: {follow: {mark: $v}}}}"),
        build_choice("shed", "field", "{drive: {to: $v}}, {unlatch: {}}, {enter: {to: $v}}"),
        build_choice("0.3", "0.8", "{achieve: speed == $v}"),
        "sequence: [{let: {v: ditch}}, {let: {v: gate}}, {follow: {mark: $v}}]",
        "sequence: [{let: {v: 0.3}}, {speed: {value: $v}}, {let: {v: 0.6}}, {speed: {value: $v}}]",
        "sequence: [{let: {v: gate}}, {for_each: {item: m, in: [1, $v], do: {let: {v: ditch}}}}]",
        "sequence: [{let: {v: 1}}, {repeat: {times: 3, do: {let: {v: [$v, {inner: $v}]}}}}]",
    ],
)
def test_value_that_never_reaches_its_use_is_accepted(validate_yaml, text):
    assert get_errors(validate_yaml(text)) == []


def test_value_bound_by_a_parallel_branch_is_checked(validate_yaml):
    text = "sequence: [{let: {v: gate}}, {parallel: [{follow: {mark: $v}}, {let: {v: ditch}}]}]"
    assert get_errors(validate_yaml(text)) == [("outside_zone", "sequence[1].parallel[0].follow.mark")]


def test_call_with_several_values_counts_once(validate_yaml):
    assert validate_yaml(build_choice("shed", "field", "{drive: {to: $v}}")).bounds == "at most 1 call, at most 63 s"


@pytest.mark.parametrize("first", ["1", "$seen.count"])
def test_chain_of_doubling_values_is_checked_in_bounded_time(validate_yaml, first):
    lets = ", ".join(f"{{let: {{v{index + 1}: {{a: $v{index}, b: $v{index}}}}}}}" for index in range(60))
    assert validate_yaml(f"sequence: [{{look: {{}}, as: seen}}, {{let: {{v0: {first}}}}}, {lets}]").ok


def test_alias_in_a_loop_is_checked_as_its_member(validate_yaml):
    text = "for_each: {item: p, in: [lake], do: {if: {condition: 'not open[$p]', then: {enter: {to: $p}}}}}"
    assert get_errors(validate_yaml(text)) == [("precondition_unmet", "for_each.do.if.then.enter")]
