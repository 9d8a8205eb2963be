"""Replanning with formulas, units and the loop nodes."""

import pytest

from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.plan import FailedAttempt
from bt_agent.planning.replanning import apply_advice, find_repetition
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.linker import link_tree
from bt_agent.tree.rendering.labels import format_label

MANIFEST = parse_manifest(
    parse_document("""
state: {level: {type: number, initial: 0}}
skills:
  - name: pour
    input_schema: {amount: {type: number, units: l}, mode: {type: string, enum: [fast, gentle], default: fast}}
    interface: &action {type: action, name: /do}
  - {name: stir, interface: *action}
""")
)


def parse_steps(steps):
    return link_tree(parse_tree(parse_document(f"sequence: [{steps}]")), MANIFEST, {})


def advise_steps(steps, succeeded_step_count):
    attempt = FailedAttempt(parse_steps(steps), (), "It spilt.", succeeded_step_count, ("pour", "Use gentle"))
    return apply_advice((attempt,), MANIFEST)


def test_apply_advice_recomputes_the_names_that_remaining_steps_read():
    root = advise_steps("let: {a: 1}, let: {b: '${a + 1}'}, let: {unread: 0}, stir: {}, pour: {amount: '${b * 2}'}", 4)
    assert list(map(format_label, root.children)) == [
        "let a = 1",
        "let b = ${$a + 1}",
        "pour(mode='gentle', amount=${$b * 2})",
    ]


@pytest.mark.parametrize(
    ("steps", "succeeded_step_count"),
    [
        ("let: {start: '${level}'}, stir: {}, pour: {amount: $start}", 2),
        ("let: {n: 0}, repeat: {times: 2, do: {let: {n: '${n + 1}'}}}, pour: {amount: $n}", 2),
        ("while: {condition: level < 3, max_iterations: 3, do: {pour: {amount: 1}}}", 0),
    ],
)
def test_apply_advice_that_would_change_a_value_or_repeat_work_returns_none(steps, succeeded_step_count):
    assert advise_steps(steps, succeeded_step_count) is None


@pytest.mark.parametrize(
    ("finished", "written", "is_repetition"),
    [
        ("0.5", "500 ml", True),
        ("0.5", "'${1 / 2}'", True),
        ("0.5", "400 ml", False),
        ("'${a * 2}'", "'${b * 2}'", True),
        ("'${a * 2}'", "'${a * 3}'", False),
    ],
)
def test_find_repetition_compares_values_and_formulas(finished, written, is_repetition):
    attempt = FailedAttempt(parse_steps(f"let: {{a: 1}}, pour: {{amount: {finished}}}, stir: {{}}"), (), "Jam.", 2)
    root = parse_steps(f"let: {{a: 1, b: 1}}, pour: {{amount: {written}}}").root
    assert (find_repetition(root, root, (attempt,), MANIFEST) is not None) == is_repetition
