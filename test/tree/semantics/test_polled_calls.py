"""The calls that stand as conditions in an earlier child of a reactive node."""

import pytest
import yaml

from bt_agent.manifest.loader import parse_manifest
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.linker import link_library, link_tree
from bt_agent.tree.semantics.polling import find_polled_calls

MANIFEST = parse_manifest(
    yaml.safe_load("""
state: {open: {type: boolean, initial: false}}
skills:
  - {name: ask, interface: {type: service, name: /ask}, output_schema: {x: number}}
  - {name: peek, interface: {type: service, name: /peek}}
  - {name: scan, interface: {type: action, name: /scan}, poll_period: 1}
  - {name: move, interface: {type: action, name: /move}}
  - {name: beep, interface: {type: service, name: /beep}, repeatable: false}
  - {name: unlock, interface: {type: service, name: /unlock}, effects: {open: true}}
""")
)
SOURCES = {"query": "ask: ", "wrap": "{inputs: {body: node}, root: {run: $body}}", "cycle": "cycle: "}
LIBRARY = link_library(MANIFEST, {name: parse_tree(yaml.safe_load(text)) for name, text in SOURCES.items()})


def parse_node(text):
    return link_tree(parse_tree(yaml.safe_load(text)), MANIFEST, LIBRARY).root


@pytest.mark.parametrize(
    ("child", "expected"),
    [
        ("ask: ", {"ask"}),
        ("scan: ", {"scan"}),
        ("query: ", {"ask"}),
        ("wrap: {body: {peek: }}", {"peek"}),
        ("sequence: [{ask: , as: r}, check: r.x > 1, peek: , move: ]", {"ask", "peek"}),
        ("sequence: [move: , ask: ]", {"ask"}),
        ("fallback: [check: open, ask: ]", {"ask"}),
        ("fallback: [ask: , sequence: [move: , peek: ]]", {"ask"}),
        ("{sequence: [move: , optional: {ask: }], every_tick: true}", {"ask"}),
        ("fallback: [check: open, sequence: [ask: , move: ]]", set()),
        ("optional: {ask: }", set()),
        ("sequence: [move: , beep: , unlock: , cycle: ]", set()),
    ],
)
def test_polled_calls_depend_on_position_and_skill(child, expected):
    node = parse_node(child)
    polled_ids = find_polled_calls(node, MANIFEST, LIBRARY)
    nodes = [*node.walk_subtree(), LIBRARY["query"].root]
    assert {each.key for each in nodes if id(each) in polled_ids} == expected


def test_run_is_resolved_through_callers():
    call = parse_node("wrap: {body: {peek: }}")
    assert find_polled_calls(LIBRARY["wrap"].root, MANIFEST, LIBRARY, (call,)) == {id(call.bodies["body"])}
