"""What the validator accepts and rejects, its messages, and its bounds."""

import math
import re

import pytest

from bt_agent.safety.validator import validate
from bt_agent.tree.formats.parser import parse_tree

UNMET, STEP, RULE, UNDEFINED = "precondition_unmet", "step_too_large", "rule_violated", "undefined_reference"


def expand_shorthand(text):
    """Return YAML: `@unfold` is a call with no arguments, `@0.3` sets the speed, and `@seen` binds `look` as `seen`."""
    text = re.sub(r"@([\d.]+)", r"{speed: {value: \1}}", text.replace("@seen", "{look: {}, as: seen}"))
    return re.sub(r"@(\w+)", r"{\1: {}}", text)


def get_codes(report):
    return [diagnostic.code for diagnostic in report.diagnostics if diagnostic.severity == "error"]


SAFE = [
    "sequence: [@0.1, @0.4, @0.7, @0.4, @0.1, @0]",
    "sequence: [{retry: {times: 3, do: @0.3}}, @0.6]",
    "sequence: [{optional: @0.2}, @0.3]",
    "sequence: [{fallback: [@0.3, @0.2]}, @0.5]",
    "repeat: {times: 1000000, do: {sequence: [@0.3, @0.6, @0.3, @0]}}",
    "for_each: {item: v, in: [0.3, 0.6, 0.8], do: {speed: {value: $v}}}",
    "sequence: [@unfold, @spray, @fold]",
    "sequence: [{optional: @unfold}, {check: boom_out}, @spray]",
    "sequence: [{optional: @unfold}, {if: {condition: boom_out, then: @spray}}]",
    "sequence: [{optional: @unfold}, {guard: {while: boom_out, do: @spray}}]",
    "sequence: [@unfold, {guard: {while: boom_out, do: {sequence: [@fold, @spray]}}}]",
    "sequence: [@unfold, {reactive_sequence: [{check: boom_out}, {sequence: [@fold, @spray]}]}]",
    "sequence: [{optional: {sequence: [@unfold, @horn_on]}}, {if: {condition: horn, then: @spray}}]",
    "sequence: [@seen, {if: {condition: $seen.ripe, then: @unfold}}, {if: {condition: $seen.ripe, then: @spray}}]",
    "sequence: [{drive: {to: lake}}, @unlatch, {enter: {to: pond}}]",
    "sequence: [@seen, {grab: {plant_id: $seen.plant_id}}, {follow: {goal: $seen.pose}}]",
    "sequence: [@seen, {fallback: [{grab: {plant_id: $seen.plant_id}}, {grab: {plant_id: $seen.plant_id}}]}]",
    "sequence: [@seen, {for_each: {item: p, in: $seen.places, do: {drive: {to: $p}}}}]",
    "sequence: [@seen, {repeat: {times: $seen.count, do: @note}}]",
    "sequence: [@seen, {speed: {value: $seen.count}}, @0.3]",
    "sequence: [{parallel: [@unfold, @seen, {drive: {to: field}}]}, @spray, {note: {text: $seen.plant_id}}]",
    "sequence: [{parallel: [{drive: {to: field}}, @note]}, @unlatch, {enter: {to: field}}]",
    """sequence: [{let: {done: false}}, {optional: {sequence: [@unfold, {let: {done: true}}]}},
       {if: {condition: $done, then: @spray}}]""",
    "sequence: [{achieve: boom_out}, @spray]",
    "timeout: {seconds: 60, do: {repeat: {times: forever, do: @note}}}",
    "reactive_sequence: [{check: tank > 5}, @note]",
    "ensure: {do: {sequence: [@unfold, @spray]}, finally: @fold}",
    "retry: {times: 2, do: {sequence: [@0.1, @0.4, @0.7, @note]}}",
    "ensure: {do: {sequence: [@0.3, @0.6, @note, @0.3]}, finally: @0}",
    "achieve: boom_out and speed == 0.3",
    "follow: {goal: {x: 10, y: 0}, mark: gate}",
]

UNSAFE = [
    ("speed: {value: 0.9}", "out_of_range"),
    ("speed: {value: .nan}", "out_of_range"),
    ("speed: {value: true}", "wrong_type"),
    ("speed: {}", "missing_argument"),
    ("fold: {fast: true}", "unknown_argument"),
    ("sprey: {}", "unknown_skill"),
    ("speed: {value: 0.30001}", STEP),
    ("sequence: [{optional: @0.3}, @0.6]", STEP),
    ("sequence: [{fallback: [@0.3, @0.1]}, @0.6]", STEP),
    ("repeat: {times: 2, do: {sequence: [@0.1, @0.4, @0.7]}}", STEP),
    ("sequence: [@0.3, {retry: {times: 2, do: {sequence: [@0.4, @0.7, @note]}}}]", STEP),
    ("ensure: {do: {sequence: [@0.3, @0.6, @note, @0.3]}, finally: @0.1}", STEP),
    ("for_each: {item: v, in: [0.3, 0.7], do: {speed: {value: $v}}}", STEP),
    ("sequence: [{let: {v: 0.5}}, {speed: {value: $v}}]", STEP),
    (
        "sequence: [{let: {v: 0.1}}, {if: {condition: tank > 5, then: {let: {v: 2}}}}, {speed: {value: $v}}]",
        "out_of_range",
    ),
    ("spray: {}", UNMET),
    ("achieve: tank < 5", UNMET),
    ("sequence: [{fallback: [@unfold, @note]}, @spray]", UNMET),
    ("sequence: [@unfold, {fallback: [@fold, @spray]}]", UNMET),
    ("sequence: [@unfold, {repeat: {times: 2, do: {sequence: [@spray, @fold]}}}]", UNMET),
    ("sequence: [{if: {condition: tank > 5, then: @unfold}}, {if: {condition: tank > 5, then: @spray}}]", UNMET),
    (
        """sequence: [@seen, {if: {condition: $seen.ripe, then: @unfold}}, @seen,
           {if: {condition: $seen.ripe, then: @spray}}]""",
        UNMET,
    ),
    ("sequence: [@unfold, {parallel: [@spray, @fold]}]", UNMET),
    (
        "sequence: [@unfold, {parallel: [{sequence: [{check: boom_out}, @spray]}, {sequence: [{wait: 5}, @fold]}]}]",
        UNMET,
    ),
    ("sequence: [{race: [@unfold, {wait: 1}]}, @spray]", UNMET),
    ("sequence: [@unlatch, {enter: {to: field}}]", UNMET),
    ("sequence: [@seen, {repeat: {times: 2, do: {grab: {plant_id: $seen.plant_id}}}}]", UNMET),
    (
        "sequence: [@seen, {fallback: [{timeout: {seconds: 1, do: {grab: {plant_id: a}}}}, {grab: {plant_id: a}}]}]",
        UNMET,
    ),
    ("sequence: [{optional: {check: boom_out}}, {achieve: boom_out}, @0.3, @0.6]", RULE),
    ("sequence: [@0.3, @0.6, @unfold]", RULE),
    ("sequence: [@0.3, {parallel: [@0.6, @unfold]}]", RULE),
    ("sequence: [@0.3, {optional: @fold}, @0.6]", RULE),
    ("achieve: boom_out and speed == 0.6", RULE),
    ("for_each: {item: v, in: [0.3, 0.6], do: {achieve: boom_out and speed == $v}}", RULE),
    ("note: {text: $nobody}", UNDEFINED),
    ("sequence: [{optional: @seen}, {note: {text: $seen.plant_id}}]", UNDEFINED),
    ("sequence: [{note: {text: $seen.plant_id}}, @seen]", UNDEFINED),
    ("parallel: [@seen, {note: {text: $seen.plant_id}}]", UNDEFINED),
    ("sequence: [@seen, {note: {text: $seen.colour}}]", UNDEFINED),
    ("{look: {}, as: {colour: c}}", UNDEFINED),
    ("sequence: [{for_each: {item: p, in: [shed], do: @note}}, {drive: {to: $p}}]", UNDEFINED),
    ("sequence: [{for_each: {item: p, in: [1], do: {let: {p: shed}}}}, {drive: {to: $p}}]", UNDEFINED),
    ("check: bom_out", UNDEFINED),
    ("check: at == 'moon'", "out_of_range"),
    ("sequence: [@seen, {note: {text: $seen}}]", "wrong_type"),
    ("sequence: [@seen, {speed: {value: $seen.height}}]", "wrong_type"),
    ("sequence: [@seen, {for_each: {item: p, in: $seen.ripe, do: @note}}]", "wrong_type"),
    (
        "sequence: [{look: {}, as: {plant_id: x}}, {optional: {look: {}, as: {ripe: x}}}, {note: {text: $x}}]",
        "wrong_type",
    ),
    ("follow: {goal: {x: 11, y: 0}}", "outside_zone"),
    ("follow: {route: [{pose: {x: 1, y: 1}}, {pose: {x: 4, y: 5}}]}", "outside_zone"),
    ("follow: {mark: ditch}", "outside_zone"),
    ("parallel: [{drive: {to: shed}}, {sequence: [@note, {drive: {to: field}}]}]", "resource_conflict"),
    ("race: [@note, @note]", "resource_conflict"),
    ("repeat: {times: forever, do: @note}", "unbounded"),
    ("timeout: {seconds: 1, do: {ensure: {do: @note, finally: {retry: {times: forever, do: @fold}}}}}", "unbounded"),
    ("sequence: [@seen, {for_each: {item: w, in: $seen.words, do: @note}}]", "unbounded"),
    ("reactive_sequence: [{fallback: [{check: tank > 5}, @refill]}, @note]", "unbounded"),
]


@pytest.mark.parametrize("text", SAFE)
def test_safe_tree_has_no_errors(validate_yaml, text):
    assert get_codes(validate_yaml(expand_shorthand(text.replace("@horn_on", "{horn: {value: true}}")))) == []


@pytest.mark.parametrize(("text", "code"), UNSAFE)
def test_unsafe_tree_is_rejected_with_code(validate_yaml, text, code):
    assert get_codes(validate_yaml(expand_shorthand(text))) == [code] * (
        2 if "parallel" in text and code == RULE else 1
    )


def test_counterexample_with_several_paths_has_fewest_failures(validate_yaml):
    (error,) = validate_yaml(
        expand_shorthand("sequence: [{optional: @think}, {fallback: [@unfold, @note]}, @spray]")
    ).diagnostics
    assert "if unfold fails and note succeeds, spray would run with boom_out false" in error.message
    assert "Let unfold succeed first" in error.message


def test_several_errors_each_have_location_and_fix_hint(validate_yaml):
    report = validate_yaml("sequence:\n- sprey: {}\n- speed:\n    value: 0.7\n- drive:\n    to: feld\n")
    assert [(error.file, error.line, error.path) for error in report.diagnostics] == [
        ("tree.yaml", 2, "sequence[0].sprey"),
        ("tree.yaml", 4, "sequence[1].speed.value"),
        ("tree.yaml", 6, "sequence[2].drive.to"),
    ]
    fix_hints = ["did you mean spray?", "First set it to 0.3, then 0.6.", "did you mean field?"]
    assert all(error.message.endswith(fix_hint) for error, fix_hint in zip(report.diagnostics, fix_hints, strict=True))


def test_error_count_over_limit_is_truncated(sprayer):
    assert len(validate(parse_tree({"sequence": [{"spray": {}}] * 500}), sprayer).diagnostics) == 100


@pytest.mark.parametrize(("skill", "code"), [("spray", UNMET), ("note", "resource_conflict")])
def test_wide_parallel_at_error_limit_has_no_false_warning(sprayer, skill, code):
    tree = parse_tree({"sequence": [{"parallel": [{skill: {}}] * 300}, {"fold": {}}]})
    assert [diagnostic.code for diagnostic in validate(tree, sprayer).diagnostics] == [code] * 100


def test_wide_parallel_with_unreachable_conflicts_is_accepted(sprayer):
    branch = {"if": {"condition": "boom_out", "then": {"note": {}}}}
    assert validate(parse_tree({"parallel": [branch] * 300}), sprayer).ok


def test_validation_with_state_starts_from_it(validate_yaml, sprayer):
    assert validate_yaml(expand_shorthand("@0.8"), state=sprayer.get_initial_state() | {"speed": 0.6}).ok
    assert get_codes(validate_yaml(expand_shorthand("@0.1"), state={"boom_out": False})) == [STEP]
    assert validate_yaml(expand_shorthand("@spray"), state={"boom_out": True, "tank": 0}).ok, (
        "a reading is left to the gate"
    )


def test_unreachable_node_gets_warning(validate_yaml):
    report = validate_yaml(expand_shorthand("fallback: [{optional: @note}, @fold, @unfold]"))
    assert report.ok
    assert [(warning.code, warning.path) for warning in report.diagnostics] == [("unreachable", "fallback[1].fold")]


RAMP = "{inputs: {to: {type: number, units: m/s}}, root: {sequence: [{speed: {value: 0.3}}, {speed: {value: $to}}]}}"
FIND = "{outputs: {id: $seen.plant_id}, root: ROOT}"


def test_library_call_with_arguments_is_checked_in_callee(validate_yaml):
    assert validate_yaml("ramp: {to: 0.6}", ramp=RAMP).ok
    (error,) = validate_yaml("optional: {ramp: {to: 0.7}}", ramp="\n" + RAMP).diagnostics
    assert (error.code, error.file, error.line) == (STEP, "ramp.yaml", 2)
    assert error.path == "optional.ramp.sequence[1].speed.value"
    assert get_codes(validate_yaml("ramp: {}", ramp=RAMP)) == ["missing_argument"]
    assert get_codes(validate_yaml("ramp: {to: 0.3}", ramp=RAMP.replace("m/s", "kg"))) == ["wrong_type"]


def test_inputs_without_values_are_deferred_to_gate(validate_yaml):
    assert validate_yaml(RAMP).ok
    assert get_codes(validate_yaml(RAMP, inputs={"to": 0.7})) == [STEP]
    assert get_codes(validate_yaml(RAMP, inputs={"too": 0.3})) == ["unknown_argument", "missing_argument"]


def test_library_tree_has_own_scope_and_must_bind_outputs(validate_yaml):
    use = "sequence: [{find: {}, as: found}, {note: {text: $found.id}}]"
    assert validate_yaml(use, find=expand_shorthand(FIND.replace("ROOT", "@seen"))).ok
    assert get_codes(validate_yaml(use, find=expand_shorthand(FIND.replace("ROOT", "{optional: @seen}")))) == [
        UNDEFINED
    ]
    assert get_codes(
        validate_yaml(expand_shorthand("sequence: [@seen, @tell]"), tell="note: {text: $seen.plant_id}")
    ) == [UNDEFINED]


def test_recursive_library_trees_are_reported_with_cycle(validate_yaml):
    (error,) = validate_yaml(
        "a: {}", a="{name: a, root: {b: {}}}", b="{name: b, root: {optional: {a: {}}}}"
    ).diagnostics
    assert (error.code, error.file) == ("recursive_tree", "b.yaml")
    assert "a -> b -> a" in error.message


def test_inlining_over_size_or_depth_limit_is_too_large(validate_yaml):
    doubling = {f"t{index}": expand_shorthand(f"sequence: [@t{index + 1}, @t{index + 1}]") for index in range(40)} | {
        "t40": "note: {}"
    }
    assert get_codes(validate_yaml("t0: {}", **doubling)) == ["too_large"]
    chain = {f"t{index}": f"t{index + 1}: {{}}" for index in range(2000)} | {"t2000": "note: {}"}
    assert get_codes(validate_yaml("t0: {}", **chain)) == ["too_large"]


@pytest.mark.parametrize(
    "wrapper",
    [
        "retry: {times: 2, do: X}",
        "repeat: {times: 3, do: X}",
        "parallel: [X, {wait: 1}]",
        "guard: {while: tank > 5, do: X}",
        "ensure: {do: {note: {}}, finally: X}",
        "reactive_sequence: [{check: tank > 5}, X]",
        "reactive_fallback: [{sequence: [{check: tank > 5}, X]}, {check: horn}]",
    ],
)
def test_tree_at_max_depth_is_checked(validate_yaml, wrapper):
    count = 48 if "X]}," in wrapper else 73
    nested = {f"t{index}": wrapper.replace("X", f"{{t{index + 1}: {{}}}}") for index in range(count)}
    nested[f"t{count}"] = expand_shorthand("sequence: [@fold, @spray]")
    assert get_codes(validate_yaml("timeout: {seconds: 9, do: {t0: {}}}", **nested)) == [UNMET]


@pytest.mark.parametrize(("condition", "expected"), [("boom_out", []), ("tank < 99", [UNMET])])
def test_reactive_fallback_with_many_children_is_checked(validate_yaml, condition, expected):
    branches = ", ".join(f"{{sequence: [{{check: tank > {level}}}, @fold]}}" for level in range(300))
    last = f"{{sequence: [{{check: {condition}}}, @spray]}}"
    text = f"timeout: {{seconds: 9, do: {{sequence: [@unfold, {{reactive_fallback: [{last}, {branches}]}}]}}}}"
    assert get_codes(validate_yaml(expand_shorthand(text))) == expected


def test_effects_with_constant_and_state_indexes_apply_in_order(validate_yaml, load_sprayer):
    manifest = load_sprayer(**{'"open[at]": true': """"open['pond']": true, "open[at]": false"""})
    assert get_codes(validate_yaml(expand_shorthand("sequence: [@unlatch, {enter: {to: pond}}]"), manifest)) == []
    assert get_codes(
        validate_yaml(expand_shorthand("sequence: [{drive: {to: pond}}, @unlatch, {enter: {to: pond}}]"), manifest)
    ) == [UNMET]


@pytest.mark.parametrize(("kind", "expected"), [("parallel", ["too_large"]), ("race", ["too_large"]), ("sequence", [])])
def test_concurrent_node_over_branch_limit_is_too_large(validate_yaml, monkeypatch, kind, expected):
    monkeypatch.setattr("bt_agent.safety.analysis.summary_cache.MAX_BRANCHES", 2)
    assert get_codes(validate_yaml(f"{kind}: [wait: 1, wait: 2, wait: 3]")) == expected


def test_long_argument_in_many_iterations_is_too_large(validate_yaml):
    loop_prefix = "{for_each: {item: n, in: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10], do: "
    assert get_codes(validate_yaml(loop_prefix * 5 + f"{{note: {{text: {'w' * 100_000}}}}}" + "}}" * 5)) == [
        "too_large"
    ]


def test_tree_with_fifty_thousand_nodes_is_accepted(validate_yaml):
    block = "sequence: [" + ", ".join(["{wait: 1}"] * 250) + "]"
    assert validate_yaml("sequence: [" + ", ".join(["{block: {}}"] * 200) + "]", block=block).max_duration == 50_000


@pytest.mark.parametrize(
    ("text", "calls", "seconds"),
    [
        ("sequence: [@unfold, {retry: {times: 3, do: @spray}}, {wait: 2}]", 4, 47),
        ("if: {condition: tank > 5, then: @note, else: {sequence: [@refill, @note]}}", 2, 14),
        ("parallel: [@unfold, @note]", 2, 10),
        ("think: {}", 1, math.inf),
        ("race: [@think, {wait: 3}]", 1, 3),
        ("timeout: {seconds: 5, do: {ensure: {do: @think, finally: @fold}}}", 2, 15),
        ("timeout: {seconds: 9, do: {repeat: {times: forever, do: {sequence: [@note, {wait: 2}]}}}}", 5, 9),
        ("repeat: {times: 3, do: {horn: {value: true}}}", 3, 6),
        ("sequence: [@seen, {for_each: {item: p, in: $seen.places, do: @note}}]", 4, 8),
    ],
)
def test_worst_case_of_accepted_tree_has_expected_bounds(validate_yaml, text, calls, seconds):
    report = validate_yaml(expand_shorthand(text))
    assert (report.ok, report.max_calls, report.max_duration) == (True, calls, seconds)


def test_worst_case_over_limits_is_over_budget(validate_yaml, load_sprayer):
    limited = load_sprayer("limits: {max_calls: 4, max_duration: 30}")
    assert (
        validate_yaml(expand_shorthand("retry: {times: 3, do: @fold}"), limited).bounds
        == "at most 3 calls, at most 30 s"
    )
    for text in ("retry: {times: 4, do: @fold}", "repeat: {times: 5, do: @note}", "@think"):
        assert get_codes(validate_yaml(expand_shorthand(text), limited)) == ["over_budget"]
    assert validate_yaml(
        expand_shorthand("repeat: {times: forever, do: @note}"), load_sprayer("limits: {max_duration: forever}")
    ).ok


RECHARGE = "reactive_sequence: [{fallback: [{check: tank > 5}, @refill]}, WORK]"


@pytest.mark.parametrize(
    ("text", "bounds"),
    [
        (RECHARGE, "at most 20 calls, at most 263 s"),
        (f"timeout: {{seconds: 60, do: {{{RECHARGE}}}}}", "at most 20 calls, at most 60 s"),
    ],
)
def test_reactive_restarts_under_max_calls_are_bounded_by_it(validate_yaml, load_sprayer, text, bounds):
    report = validate_yaml(expand_shorthand(text.replace("WORK", "@note")), load_sprayer("limits: {max_calls: 20}"))
    assert (get_codes(report), report.bounds) == ([], bounds)


@pytest.mark.parametrize(
    ("work", "code"), [("{repeat: {times: 20, do: @note}}", "over_budget"), ("{wait: 5}", "unbounded")]
)
def test_reactive_restarts_that_max_calls_cannot_bound_are_rejected(validate_yaml, load_sprayer, work, code):
    assert get_codes(
        validate_yaml(expand_shorthand(RECHARGE.replace("WORK", work)), load_sprayer("limits: {max_calls: 20}"))
    ) == [code]


def test_achieve_against_a_chain_of_rules_names_only_those_rules(validate_yaml, load_sprayer):
    rules = "rules:\n  - {always: at != 'pond' or boom_out}\n  - {always: at != 'shed' or speed < 0.7}\n"
    (error,) = validate_yaml("achieve: at == 'pond' and speed >= 0.5", load_sprayer(**{"rules:\n": rules})).diagnostics
    assert (error.code, error.path) == (RULE, "achieve")
    assert error.message == (
        "at == 'pond' and speed >= 0.5 cannot hold without violating the rule at != 'pond' or boom_out, "
        "or the rule not (boom_out and speed > 0.3) (The boom is fragile). Change the condition."
    )


@pytest.mark.parametrize(("condition", "expected"), [("known(boom_out)", []), ("not known(boom_out)", [UNMET])])
def test_known_narrows_believed_state(validate_yaml, condition, expected):
    text = f"sequence: [@unfold, {{optional: @fold}}, {{check: {condition}}}, {{if: BRANCHES}}]"
    assert (
        get_codes(
            validate_yaml(
                expand_shorthand(text.replace("BRANCHES", "{condition: not boom_out, then: @note, else: @spray}"))
            )
        )
        == expected
    )
