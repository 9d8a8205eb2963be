"""Formulas: their types, folding, failure edges, and the state that they read."""

import subprocess
import sys

import pytest

UNMET, STEP, RANGE, TYPE, UNDEFINED = (
    "precondition_unmet",
    "step_too_large",
    "out_of_range",
    "wrong_type",
    "undefined_reference",
)
LOOK = "- {look: {}, as: seen}\n"
STOCK = """
  - name: load
    interface: *server
    effects: {crates: "${crates + 1}"}
    on_failure: {crates: unchanged}
  - {name: ship, interface: *server, preconditions: crates * 2 >= 4}
  - name: creep
    interface: *server
    input_schema: {distance: {type: number, units: m}}
    preconditions: distance + 10 cm < 1 m
  - {name: chime, interface: *server, preconditions: time.hour > 6}
"""


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("- speed: {value: '${0.1 * 3}'}", []),
        ("- speed: {value: '${0.2 * 2}'}", [STEP]),
        ("- speed: {value: '${1 / 1}'}", [RANGE]),
        ("- speed: {value: 30 cm/s}", []),
        ("- speed: {value: '${2 * 20 cm/s}'}", [STEP]),
        ("- speed: {value: '${20 cm}'}", [TYPE]),
        ("- let: {x: 2}\n- follow: {goal: {x: '${x + 3}', y: 5}}", ["outside_zone"]),
        ("- let: {x: 2}\n- follow: {goal: {x: '${x * 100 cm}', y: 5}}", []),
        ("- let: {places: [shed, lake]}\n- unlatch: {}\n- enter: {to: '${places[0]}'}", []),
        ("- let: {places: [shed, lake]}\n- unlatch: {}\n- enter: {to: '${places[-1]}'}", [UNMET]),
        ("- let: {places: [shed]}\n- drive: {to: '${places[1]}'}", [RANGE]),
        ("- let: {x: '${1 / 0}'}", [RANGE]),
        ("- let: {n: 0}\n- wait: ${10 / n}", [RANGE]),
        ("- let: {n: 0}\n- check: 10 / n > 1", [RANGE]),
        ("- let: {n: 0}\n- wait: ${10 / n}\n- repeat: {times: 0, do: {let: {n: '${n + 1}'}}}", [RANGE]),
        ("- state_machine: {initial: a, states: {a: {do: {let: {n: 0}}}}}\n- wait: ${10 / n}", [RANGE]),
        ("- let: {n: 0}\n- if: {condition: n > 0, then: {wait: '${10 / n}'}}", []),
        ("- let: {n: 0}\n- if: {condition: n > 0, then: {wait: '${n - 1}'}}", []),
        ("- let: {n: 0}\n- check: n == 0 or 10 / n > 1", []),
        ("- let: {n: 1}\n- if: {condition: tank > 5, then: {let: {n: 0}}}\n- wait: ${10 / n}", [RANGE]),
    ],
)
def test_constant_formula_gets_the_checks_of_its_value(find_errors, steps, expected):
    assert find_errors(steps) == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("- speed: {value: '${seen.count / 10}'}", []),
        ("- speed: {value: '${seen.count + 1}'}", [RANGE]),
        ("- speed: {value: '${seen.height * 2}'}", [TYPE]),
        ("- speed: {value: '${seen.height / 2 s}'}", []),
        ("- speed: {value: '${seen.count} cm/s'}", []),
        ("- note: {text: '${seen.count + 1}'}", [TYPE]),
        ("- note: {text: 'I see ${seen.count} at ${time.hour}: ${last_failure.code}, ${tank}'}", []),
        ("- note: {text: 'I see ${seen.colour}'}", [UNDEFINED]),
        ("- note: {text: 'I see ${sen.count}'}", [UNDEFINED]),
        ("- let: {x: '${seen.plant_id * 2}'}", [TYPE]),
        ("- optional: {look: {}, as: other}\n- note: {text: '${other.plant_id}!'}", [UNDEFINED]),
        ("- for_each: {item: p, in: '${[p for p in seen.places if p != at]}', do: {drive: {to: $p}}}", []),
        ("- for_each: {item: p, in: '${seen.count + 1}', do: {note: {}}}", [TYPE]),
    ],
)
def test_symbolic_formula_is_checked_by_its_type(find_errors, steps, expected):
    assert find_errors(LOOK + steps) == expected


@pytest.mark.parametrize(
    ("node", "can_fail"),
    [
        ("let: {x: '${seen.count + 1}'}", False),
        ("let: {x: 'at ${time.hour}: ${tank}'}", False),
        ("let: {x: '${6 / (seen.count + 1)}'}", False),
        ("let: {x: '${6 / seen.count}'}", True),
        ("let: {x: '${seen.places[0]}'}", True),
        ("let: {x: '${seen.pose.z > 1}'}", True),
        ("wait: '${seen.count * 2}'", False),
        ("wait: '${seen.count - 1}'", True),
        ("if: {condition: seen.count + 1 > 2, then: {wait: 1}}", False),
        ("if: {condition: 6 / seen.count > 2, then: {wait: 1}}", True),
        ("if: {condition: 6 / seen.count > 2 or true, then: {wait: 1}}", True),
        ("if: {condition: true or 6 / seen.count > 2, then: {wait: 1}}", False),
        ("wait_until: {condition: 6 / seen.count > 2 or true, timeout: 1}", True),
        ("for_each: {item: p, in: ['${seen.places[0]}'], do: {wait: 1}}", True),
    ],
)
def test_evaluation_that_can_fail_has_a_failure_edge(find_errors, node, can_fail):
    assert find_errors(f"{LOOK}- fallback: [{{{node}}}, spray: {{}}]") == ([UNMET] if can_fail else [])


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("- speed: {value: '${speed + 0.3}'}\n- speed: {value: '${speed + 0.3}'}", []),
        ("- speed: {value: 0.3}\n- speed: {value: '${speed + 0.4}'}", [STEP]),
        ("- repeat: {times: 3, do: {speed: {value: '${speed + 0.3}'}}}", [RANGE]),
        ("- repeat: {times: 70, do: {speed: {value: '${speed + 0.01}'}}}", []),
        ("- let: {start: '${at}'}\n- drive: {to: pond}\n- drive: {to: $start}\n- unlatch: {}\n- enter: {to: shed}", []),
        (
            "- drive: {to: pond}\n- let: {start: '${at}'}\n- drive: {to: shed}\n- unlatch: {}\n- enter: {to: $start}",
            [UNMET],
        ),
        ("- optional: {drive: {to: pond}}\n- note: {text: 'I am at ${at}'}", [UNDEFINED]),
        ("- optional: {drive: {to: pond}}\n- if: {condition: known(at), then: {note: {text: 'At ${at}'}}}", []),
        ("- unlatch: {}\n- check: len([p for p in ['shed', 'pond'] if open[p]]) == 1\n- spray: {}", [UNMET]),
        ("- check: len([p for p in ['shed', 'pond'] if open[p]]) == 1\n- spray: {}", []),
    ],
)
def test_formula_follows_believed_state(find_errors, steps, expected):
    assert find_errors(steps) == expected


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("- note: {text: '${seen.count} at ${at}'}", [UNDEFINED]),
        ("- wait: ${seen.count / len(at)}", [UNDEFINED]),
        ("- check: not (seen.count + len(at) > 2)\n- check: not known(at)\n- spray: {}", []),
        ("- while: {condition: at == 'shed' and tank > 5, max_iterations: 1, do: {wait: 1}}", [UNDEFINED]),
        ("- while: {condition: known(at) and at == 'shed' and tank > 5, max_iterations: 1, do: {wait: 1}}", []),
    ],
)
def test_unknown_state_beside_a_symbolic_value_is_followed(find_errors, step, expected):
    assert find_errors(f"{LOOK}- optional: {{drive: {{to: pond}}}}\n{step}") == expected


def test_formula_on_unknown_state_names_the_cause_and_the_fix(validate_yaml):
    (error,) = validate_yaml("fallback: [drive: {to: pond}, note: {text: 'Stuck at ${at}'}]").diagnostics
    assert (error.path, error.message) == (
        "fallback[1].note.text",
        "If drive('pond') fails, Stuck at ${at} reads at, which may be unknown here. Test known(at) first.",
    )


def test_builtin_variable_may_change_between_two_tests(find_errors):
    steps = "- if: {condition: time.hour > 6, then: {unfold: {}}}\n- if: {condition: time.hour > 6, then: {spray: {}}}"
    assert find_errors(steps) == [UNMET]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("- repeat: {times: 2, do: {load: {}}}\n- ship: {}", []),
        ("- load: {}\n- optional: {load: {}}\n- ship: {}", [UNMET]),
        ("- repeat: {times: 4, do: {load: {}}}", [RANGE]),
        ("- while: {condition: crates < 3, max_iterations: 9, do: {load: {}}}\n- ship: {}", []),
        ("- creep: {distance: 80 cm}", []),
        ("- creep: {distance: 90 cm}", [UNMET]),
        ("- chime: {}", []),
    ],
)
def test_formula_in_a_precondition_or_an_effect_is_evaluated(find_errors, load_sprayer, steps, expected):
    manifest = load_sprayer(STOCK, **{"state:\n": "state:\n  crates: {type: integer, min: 0, max: 3, initial: 0}\n"})
    assert find_errors(steps, manifest) == expected


@pytest.mark.parametrize(
    ("units", "value", "expected"), [("cm/s", 30, []), ("cm/s", 40, [STEP]), ("km/h", 3, [RANGE]), ("kg", 0.1, [TYPE])]
)
def test_constant_input_is_converted_from_its_declared_units(find_errors, units, value, expected):
    go = f"{{inputs: {{v: {{type: number, units: {units}}}}}, root: {{speed: {{value: $v}}}}}}"
    assert find_errors(f"- go: {{v: {value}}}", go=go) == expected


def test_range_of_a_duration_is_converted_to_seconds(validate_yaml):
    assert (
        validate_yaml("{inputs: {t: {type: number, units: min, min: 0, max: 2}}, root: {wait: $t}}").max_duration == 120
    )


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("Thanks, $seen.plant_id", "Write ${seen.plant_id}."),
        ("I see {seen.count} plants", "Write ${seen.count}."),
        ("I see {} plants", "such as ${seen}."),
        ("${seen.count} of $seen.count", "Write ${seen.count}."),
        ("It costs $5, or $money", None),
        ("Write $${seen.count}", None),
        ("$$seen.count", None),
        ('{"plants": {}, "at": {other}}', None),
    ],
)
def test_text_that_looks_like_a_formula_gets_a_warning(validate_yaml, text, fix):
    report = validate_yaml(f"sequence:\n{LOOK}- note: {{text: '{text}'}}")
    warnings = [(each.code, each.path, each.message.endswith(fix or "")) for each in report.diagnostics]
    assert (report.ok, warnings) == (True, [("literal_placeholder", "sequence[1].note.text", True)] if fix else [])


def test_validation_without_a_conversion_does_not_import_pint():
    program = """
import sys
from bt_agent.manifest.loader import load_manifest
from bt_agent.safety.validator import validate
from bt_agent.tree.formats.parser import parse_tree
steps = [{"let": {"v": 0.1}}, {"let": {"v": "${v * 2}"}}, {"set_speed": {"value": "${set_speed + v}"}}]
print(validate(parse_tree({"sequence": steps}), load_manifest("r80")).ok, "pint" in sys.modules)
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
        == "True False\n"
    )


@pytest.mark.parametrize(
    ("step", "code", "is_error_if_unreachable"),
    [
        ("{wait: '${1 / 0}'}", RANGE, False),
        ("{wait: '${seen.count // 0}'}", RANGE, False),
        ("{wait: '${[1, 2][2]}'}", RANGE, False),
        ("{check: seen.count % 0 > 1}", RANGE, False),
        ("{for_each: {item: p, in: [a], until: tank / 0 > 1, do: {note: {}}}}", RANGE, False),
        ("{check: at == 'shde'}", RANGE, True),
        ("{wait: '${20 cm}'}", TYPE, True),
    ],
)
def test_only_evaluation_errors_depend_on_reachability(find_errors, step, code, is_error_if_unreachable):
    def find_branch_errors(condition):
        return find_errors(f"- {{look: {{}}, as: seen}}\n- if: {{condition: {condition}, then: {step}}}")

    assert find_branch_errors("not boom_out") == [code]
    assert find_branch_errors("boom_out") == [code] * is_error_if_unreachable


@pytest.mark.parametrize(
    ("items", "expected"),
    [("[seen.count]", []), ("[seen.count, time.hour]", []), ("[p for p in seen.places]", [UNMET])],
)
def test_loop_over_a_list_literal_of_symbolic_items_runs_its_body(find_errors, items, expected):
    loop = f"for_each: {{item: each, in: '${{{items}}}', do: {{unfold: {{}}}}}}"
    assert find_errors(f"- {{look: {{}}, as: seen}}\n- {loop}\n- spray: {{}}") == expected


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("seen.count / n", [RANGE]),
        ("seen.count / n if n > 0 else tank", []),
        ("seen.count / n if tank > 5 else 0", []),
        ("len(seen.places[3])", [RANGE]),
        ("len(seen.places[-3])", []),
        ("tank + [1, 2][n + 2]", [RANGE]),
    ],
)
def test_divisor_or_index_beside_symbolic_value_is_rejected_if_it_always_fails(find_errors, formula, expected):
    assert find_errors(f"{LOOK}- let: {{n: 0}}\n- let: {{result: '${{{formula}}}'}}") == expected


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("for_each: {item: x, in: '${mixed}', do: {let: {total: '${1 m + x}'}}}", [TYPE]),
        ("for_each: {item: x, in: '${mixed}', do: {let: {total: '${max(x, 1 m)}'}}}", [TYPE]),
        ("for_each: {item: x, in: '${[seen.height] + [2 s]}', do: {check: x > 1 m}}", [TYPE]),
        ("for_each: {item: x, in: '${mixed}', do: {note: {text: 'Twice ${x * 2}'}}}", []),
        ("let: {total: '${sum(mixed)}'}", [TYPE]),
        ("let: {total: '${[x for x in mixed if x < 1 m]}'}", [TYPE]),
        ("let: {total: '${mixed[seen.count] - 1 m}'}", [TYPE]),
        ("let: {total: '${mixed[1] + 1 m}'}", []),
        ("let: {total: '${[30 deg, seen.height][0] + 1 m}'}", [TYPE]),
        ("let: {total: '${[30 deg, seen.height][1] + 1 m}'}", []),
    ],
)
def test_item_of_list_with_mixed_units_is_rejected_where_it_must_convert(find_errors, step, expected):
    assert find_errors(f"{LOOK}- let: {{mixed: '${{[30 deg, seen.height]}}'}}\n- {step}") == expected


@pytest.mark.parametrize(
    ("formula", "expected"),
    [("SUM / 30 cm", [TYPE]), ("SUM / 2 s", [TYPE]), ("SUM / 2", []), ("(SUM + 0 cm) / 30 cm", [])],
)
def test_quotient_whose_units_depend_on_an_empty_sum_is_rejected(find_errors, formula, expected):
    formula = formula.replace("SUM", "sum([seen.height for place in seen.places])")
    assert find_errors(f"{LOOK}- let: {{result: '${{{formula}}}'}}") == expected
