"""Believed state that becomes unknown, and the formulas and loops that read it beside a symbolic value."""

import pytest

UNMET, UNDEFINED = ["precondition_unmet"], ["undefined_reference"]
SKILLS = """
  - {name: empty, interface: *server, effects: {crates: 0}, on_failure: {crates: unchanged}}
  - {name: spill, interface: *server, effects: {crates: 0}}
  - name: load
    interface: *server
    input_schema: {count: {type: integer, default: 1}}
    effects: {crates: "${crates + $count}"}
    on_failure: {crates: unchanged}
  - {name: ship, interface: *server, preconditions: known(crates)}
  - {name: rinse, interface: *server, invariants: tank > 5, effects: {crates: 0}, on_failure: {crates: unchanged}}
  - {name: stack, interface: *server, invariants: not boom_out, effects: {crates: 0}, on_failure: {crates: unchanged}}
"""


@pytest.fixture(scope="module")
def manifest(load_sprayer):
    return load_sprayer(SKILLS, **{"  held: {": "  crates: {type: integer, initial: 1}\n  held: {"})


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("crates * time.hour", UNDEFINED),
        ("(1 if crates > 0 else 2) * time.hour", UNDEFINED),
        ("[1, 2][crates] * time.hour", UNDEFINED),
        ("sum([time.hour, crates])", UNDEFINED),
        ("(crates if tank > 5 else 1)", UNDEFINED),
        ("len([x for x in [tank] if x > crates])", UNDEFINED),
        ("(crates if boom_out else time.hour)", []),
        ("(crates if tank > 5 and known(crates) else time.hour)", []),
    ],
)
@pytest.mark.parametrize(
    "step", ["let: {n: '${TERM}'}", "while: {condition: 'TERM > 1', max_iterations: 2, do: {note: {}}}"]
)
def test_symbolic_term_that_may_read_unknown_state_is_rejected(find_errors, manifest, step, term, expected):
    step = step.replace("TERM", term)
    assert find_errors(f"- optional: {{spill: {{}}}}\n- {step}", manifest) == expected
    assert find_errors(f"- spill: {{}}\n- {step}", manifest) == []


def test_list_with_unknown_item_beside_symbolic_item_is_rejected(find_errors, manifest):
    loop = "for_each: {item: n, in: '${[time.hour, crates]}', do: {note: {}}}"
    assert find_errors(f"- optional: {{spill: {{}}}}\n- {loop}", manifest) == UNDEFINED


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("- optional: {rinse: {}}", UNMET),  # It may succeed as it is cancelled for its invariant.
        ("- rinse: {}", []),
        ("- optional: {stack: {}}", []),  # Nothing can violate its invariant.
        ("- parallel: [load: {}, empty: {}]", UNMET),  # `load` may compute from a value that is then overwritten.
        ("- parallel: [load: {}, note: {}]", []),
        ("- optional: {spill: {}}\n- load: {count: '${time.hour}'}", UNMET),
    ],
)
def test_outcome_that_gate_makes_unknown_is_followed(find_errors, manifest, steps, expected):
    assert find_errors(f"{steps}\n- ship: {{}}", manifest) == expected


@pytest.mark.parametrize(("step", "expected"), [("load: {}", []), ("load: {count: '${time.hour}'}", UNMET)])
def test_formula_over_believed_state_fails_only_if_that_may_be_unknown(find_errors, manifest, step, expected):
    assert find_errors(f"- {step}\n- fallback: [let: {{n: '${{crates + 1}}'}}, spray: {{}}]", manifest) == expected
