"""Labels and outlines of trees."""

import pytest

from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import load_manifest
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.linker import link_tree
from bt_agent.tree.rendering.labels import format_label, format_signature
from bt_agent.tree.rendering.outline import build_outline


def parse_yaml_tree(text):
    return parse_tree(parse_document(text))


def format_outline(tree, library=None):
    return [prefix + label for prefix, label, _ in build_outline(tree, library)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wait_until: {condition: pressed}", "wait_until pressed"),
        ("wait_until: {condition: pressed, timeout: 2 min}", "wait_until pressed, timeout 120 s"),
        ("wait_until: {condition: pressed, timeout: 0}", "wait_until pressed, timeout 0 s"),
        ("while: {condition: n < 3, do: {wait: 1}}", "while n < 3"),
        ("while: {condition: n < 3, max_iterations: 1, do: {wait: 1}}", "while n < 3, at most 1 iteration"),
        ("while: {condition: busy, max_iterations: $n, do: {wait: 1}}", "while busy, at most $n iterations"),
        ("for_each: {item: x, in: [1, 2], until: x > 1, do: {wait: 1}}", "for_each x in [1, 2] until x > 1"),
        ("repeat: {times: '${n + 1}', do: {wait: 1}}", "repeat ${n + 1} times"),
        ("wait: '${2 * 1 min}'", "wait ${2 * 1 min}"),
        ("run: '${children[index]}'", "run ${children[index]}"),
        ("say: {text: 'I see ${len(boxes)} boxes'}", "say(text='I see ${len(boxes)} boxes')"),
        ("let: {half: '${distance / 2}'}", "let half = ${distance / 2}"),
    ],
)
def test_format_label_shows_every_parameter(text, expected):
    assert format_label(parse_yaml_tree(text).root) == expected


def test_format_signature_lists_inputs_and_memory():
    text = "{name: patrol, inputs: {room: string}, memory: {index: {type: integer, default: 0}}, root: {wait: 1}}"
    assert format_signature(parse_yaml_tree(text)) == "patrol(room), memory index = 0"


def test_build_outline_of_state_machine_shows_names_and_transitions():
    tree = parse_yaml_tree("""
        state_machine:
          initial: work
          max_transitions: 4
          states:
            work: {do: {wait: 1}, on_failure: rest}
            rest: {do: {wait: 2}, on_success: work}
    """)
    assert format_outline(tree) == [
        "state_machine from work, at most 4 transitions",
        "├─ state work: success → succeeded, failure → rest",
        "│  └─ wait 1 s",
        "└─ state rest: success → work, failure → failed",
        "   └─ wait 2 s",
    ]


def test_build_outline_shows_subtree_arguments_of_every_call_and_definition_once():
    library = {
        "twice": parse_yaml_tree("{inputs: {body: node}, root: {repeat: {times: 2, do: {run: $body}}}}"),
        "first": parse_yaml_tree("{inputs: {children: {type: list, items: node}}, root: {run: '${children[0]}'}}"),
    }
    tree = parse_yaml_tree("""
        sequence:
          - twice: {body: {wait: 1}}
          - twice: {body: {first: {children: [{wait: 2}, {wait: 3}]}}}
    """)
    assert format_outline(link_tree(tree, load_manifest("tabletop"), library), library) == [
        "sequence",
        "├─ twice()",
        "│  ├─ body: wait 1 s",
        "│  └─ definition: repeat 2 times",
        "│     └─ run $body",
        "└─ twice()",
        "   └─ body: first()",
        "      ├─ children[0]: wait 2 s",
        "      ├─ children[1]: wait 3 s",
        "      └─ definition: run ${children[0]}",
    ]
