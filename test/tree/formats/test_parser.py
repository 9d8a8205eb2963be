"""Parsing and serialisation of trees and flat plans."""

import random

import pytest

from bt_agent.bundled import get_bundled_directory
from bt_agent.diagnostics import InvalidError
from bt_agent.documents.reader import parse_document, read_document
from bt_agent.expressions.values import Reference
from bt_agent.manifest.consistency import RESERVED
from bt_agent.manifest.loader import parse_manifest
from bt_agent.tree.files import load_tree, save_tree
from bt_agent.tree.formats.parser import MAX_DEPTH, MAX_NODES, parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.nodes import KINDS

EVERY_KIND = """\
name: everything
inputs:
  rounds: {type: integer, min: 1, max: 3}
  stops: {type: list, items: optional_place, max_items: 4}
outputs: {found: $cup.id, level: number}
examples: [Do it all, {goal: Twice, inputs: {rounds: 2}}]
root:
  sequence:
    - {look: {label: on, price: $$5, code: '1e3'}, as: cup, why: To find it., name: first}
    - {measure: {}, as: {value: level}}
    - let: {tries: 0, found: $cup.id}
    - fallback: [{check: battery > 20}, {achieve: at == 'dock'}]
    - reactive_sequence: [{reactive_fallback: [{wait: 1.5}]}]
    - parallel: [{race: [{optional: {invert: {wait: 0}}}]}]
    - retry: {times: $rounds, do: {repeat: {times: forever, do: {wait: 1}}}}
    - timeout: {seconds: 5, do: {guard: {while: not holding, do: {wait: 1}}}}
    - if: {condition: $cup.id != null, then: {wait: 1}, else: {wait: 2}}
    - ensure: {do: {for_each: {item: stop, in: $stops, do: {go: {to: [{x: $stop.x}]}}}}, finally: {wait: 1}}
    - wait_until: {condition: time.hour >= 8, timeout: "${2 min * rounds}"}
    - while: {condition: tries < 3, max_iterations: 3, do: {say: {text: "Try ${tries + 1} costs $${1}"}}}
    - state_machine: {initial: a, states: {a: {do: {run: $body}, on_failure: a}}}
    - wrap: {body: {sequence: [{for_each: {item: n, in: [1], until: n > 0, do: {wait: 1}}}]}}
"""


def parse_text(text):
    return parse_tree(parse_document(text, "tree.yaml"), "tree.yaml")


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_save_tree_with_every_kind_round_trips(tmp_path, suffix):
    tree = parse_text(EVERY_KIND)
    assert {node.kind for node in tree.root.walk_subtree()} == {*KINDS, "call"}
    assert tree.root.children[0].args == {"label": "on", "price": "$5", "code": "1e3"}
    save_tree(tree, tmp_path / f"tree{suffix}")
    assert serialise_tree(load_tree(tmp_path / f"tree{suffix}")) == parse_document(EVERY_KIND)


def test_reserved_names_are_all_kinds_or_metadata_keys():
    assert RESERVED - KINDS.keys() == {"as", "why", "name", "every_tick", "root"}


def test_steps_plan_with_ref_arguments_binds_earlier_results():
    look, pick = parse_text(
        '{"steps": [{"skill": "look"},\n'
        '{"skill": "pick", "args": {"object_ref": "step_1.object_id", "target_ref": "step_1.pose"}}]}'
    ).root.children
    assert (look.bind, pick.line) == ("step_1", 2)
    assert pick.args == {
        "object_id": Reference("step_1", ("object_id",)),
        "target_pose": Reference("step_1", ("pose",)),
    }


def test_primitives_plan_with_justification_keeps_it_as_why():
    tree = parse_text(
        "{status: EXECUTE, spoken_response: Go,"
        " plan: [{primitive: speed, parameters: {value: 0.2}, justification: Slow}]}"
    )
    assert serialise_tree(tree) == {"sequence": [{"speed": {"value": 0.2}, "why": "Slow"}]}


@pytest.mark.parametrize(
    ("text", "line", "fragment"),
    [
        ("", 1, "empty"),
        ("sequnce:\n  - a: {}", 1, "did you mean sequence?"),
        ("sequence: []", 1, "one or more"),
        ("sequence:\n  - a: {}\n  - b", 3, "b: {}"),
        ("sequence:\n  - a:\n    value: 1", 2, "Indent arguments"),
        ("retry:\n  do: {a: {}}\n  times: -1", 3, "whole number from 1"),
        ("retry: {times: true, do: {a: {}}}", 1, "whole number"),
        ("retry: {time: 2, do: {a: {}}}", 1, "did you mean times?"),
        ("guard: {do: {a: {}}}", 1, "needs the key while"),
        ("guard:\n  do: {a: {}}\n  while: a = 1", 3, "Write =="),
        ("wait: 2 m", 1, "a time such as 2 min"),
        ("a: {b: 1}\nc: {value: ${n + 1}}", 2, "put a formula in double quotes"),
        ("a: {text: '${1 +}'}", 1, "In the expression"),
        ("state_machine: {initial: b, states: {a: {do: {wait: 1}}}}", 1, "not a state"),
        ("wait: .inf", 1, "seconds"),
        ("a: {price: $5}", 1, "$$"),
        ("a: {}\nas: $cup", 1, "no $"),
        ("sequence: [{a: {}}]\nas: x", 1, "no outputs"),
        ("name: x\ninput: {}\nroot: {a: {}}", 2, "did you mean inputs?"),
        ("status: REFUSE\nplan: [{primitive: a}]", 1, "must not run"),
        ("steps:\n  - {skill: a}\n  - {skill: a, arg: {}}", 3, "did you mean args?"),
    ],
)
def test_parse_tree_with_syntax_error_reports_its_line(text, line, fragment):
    with pytest.raises(InvalidError) as raised:
        parse_text(text)
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.code, diagnostic.file, diagnostic.line) == ("syntax", "tree.yaml", line)
    assert fragment in diagnostic.message


def test_parse_tree_with_several_errors_reports_every_path():
    with pytest.raises(InvalidError) as raised:
        parse_text("sequence:\n  - wait: x\n  - retry: {times: 2, do: {check: 3}}")
    assert [diagnostic.path for diagnostic in raised.value.diagnostics] == [
        "sequence[0].wait",
        "sequence[1].retry.do.check",
    ]


def test_parse_tree_over_size_limits_raises_too_large():
    deepest_text = "{sequence: [" * (MAX_DEPTH - 1) + "{wait: 1}" + "]}" * (MAX_DEPTH - 1)
    assert len(list(parse_text(deepest_text).root.walk_subtree())) == MAX_DEPTH
    for document in (parse_document(f"optional: {deepest_text}"), {"sequence": [{"wait": 1}] * MAX_NODES}):
        with pytest.raises(InvalidError, match="too_large"):
            parse_tree(document)


EDGE_VALUES = [
    None,
    True,
    -1,
    2.5,
    float("nan"),
    "",
    "x",
    "$",
    "$x",
    "a ==",
    [],
    [[]],
    [None],
    {},
    {"x": None},
    {"type": 1},
]


def mutate_document(data, rng):
    if not isinstance(data, dict | list) or not data or rng.random() < 0.15:
        return rng.choice(EDGE_VALUES)
    copy = data.copy()
    key = rng.choice(list(data) if isinstance(data, dict) else range(len(data)))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mutate_document(data[key], rng)
    return copy


def test_mutated_document_parses_or_raises_diagnostics_with_lines():
    samples = [
        (parse_manifest, read_document(path)) for path in sorted(get_bundled_directory("manifests").glob("*.yaml"))
    ]
    samples += [(parse_tree, parse_document(EVERY_KIND))] * 3
    samples += [(parse_tree, {"steps": [{"skill": "a"}, {"skill": "b", "args": {"c_ref": "step_1.d"}}]})]
    rng, rejected_count = random.Random(1), 0
    for _ in range(1500):
        parse_sample, document = rng.choice(samples)
        try:
            parse_sample(mutate_document(document, rng), "file")
        except InvalidError as error:
            rejected_count += all(diagnostic.line for diagnostic in error.diagnostics)
    assert rejected_count > 750
