"""The XML writer, and round trips through the reader."""

import random
from itertools import product

import pytest
from lxml import etree

from bt_agent.bundled import get_bundled_directory
from bt_agent.tree.files import load_tree
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.linker import link_tree
from bt_agent.tree.nodes import KINDS
from bt_agent.tree.xml.reader import XmlReader
from bt_agent.tree.xml.writer import to_xml
from test.support.xml_text import parse_xml

TEXTS = ["42", "true", "", " a ", "{key}", "json:1", "$$5", "a;b", "<&\"'>", "two\nlines", "\x01", "é☃", "$found.thing"]
TEXTS += ["${1 + 2} at ${time.weekday * 0}", "${one}!", "$${one}", "${join([x for x in [mode, $one]], '\"')}"]
CONDITIONS = ["ready", "not ready", "mode == 'slow' and not (mode == \"it's\")", "mode in ['a', 'slow']", True, False]
CONDITIONS += ["$found.size >= 0 or $one == 'cup_1'", "not not ready", "$ready"]
CONDITIONS += ["found.size * 2 == 1", "len(one) > 2", "last_failure.skill == 'a'", "2 m > 40 cm"]


def generate_node(rng, depth):
    def generate_child():
        return generate_node(rng, depth - 1)

    def generate_children():
        return [generate_child() for _ in range(rng.randint(1, 3))]

    use_args = {
        "text": rng.choice(TEXTS),
        "name": rng.choice(TEXTS),
        "amount": rng.choice([1, 0.25, 1e-7, "$found.size"]),
    }
    use_args |= {"flag": False, "counts": [1, 2], "spot": {"x": "$found.size", "y": 2}}
    leaves = [
        lambda: {rng.choice(["a", "b", "c", "unready"]): {}},
        lambda: {"use": dict(rng.sample(list(use_args.items()), rng.randint(0, 4)))},
        lambda: {"look": {}, "as": rng.choice(["found", "unread", {"thing": "one"}])},
        lambda: {"check": rng.choice(CONDITIONS)},
        lambda: {"wait": rng.choice([0, 0.1, 0.0001, "$found.size"])},
        lambda: {"wait": rng.choice(["20 ms", "${found.size + 0.1}"])},
        lambda: {"wait_until": {"condition": rng.choice(CONDITIONS), "timeout": rng.choice([0, "${1 s}"])}},
        lambda: {"achieve": "not ready"},
        lambda: {"let": {rng.choice(["ready", "one"]): rng.choice([True, "1", "$found.thing"])}},
    ]
    composites = ["sequence", "fallback", "reactive_sequence", "reactive_fallback", "parallel", "race"]
    controls = [
        *[lambda: {rng.choice(composites): generate_children()}] * 4,
        lambda: {rng.choice(["retry", "repeat"]): {"times": rng.randint(1, 3), "do": generate_child()}},
        lambda: {"timeout": {"seconds": rng.choice([0, 0.2, 1.00005, 5]), "do": generate_child()}},
        lambda: {"guard": {"while": rng.choice(CONDITIONS), "do": generate_child()}},
        lambda: {
            "if": {"condition": rng.choice(CONDITIONS), "then": generate_child()}
            | rng.choice([{}, {"else": generate_child()}])
        },
        lambda: {"for_each": {"item": "one", "in": rng.choice([[], ["x", "$found.thing"]]), "do": generate_child()}},
        lambda: {"for_each": {"item": "one", "in": "${[one] + ['x']}", "until": "not ready", "do": generate_child()}},
        lambda: {"while": {"condition": rng.choice(CONDITIONS), "max_iterations": "${1 + 1}", "do": generate_child()}},
        lambda: {
            "state_machine": {
                "initial": "second",
                "max_transitions": 3,
                "states": {
                    "first": {"do": generate_child(), "on_failure": "second"},
                    "second": {"do": generate_child(), "on_success": "first"},
                },
            }
        },
        lambda: {"ensure": {"do": generate_child(), "finally": generate_child()}},
        lambda: {rng.choice(["optional", "invert"]): generate_child()},
    ]
    metadata = rng.choice([{}, {}, {"name": "<one>"}, {"why": "It's due."}])
    return rng.choice(controls if depth and rng.random() < 0.8 else leaves)() | metadata


def test_random_tree_after_round_trip_behaves_the_same(manifest, simulate_tree):
    rng, kinds, call_count = random.Random(2), set(), 0
    for _ in range(150):
        setup_steps = [{"look": {}, "as": "found"}, {"look": {}, "as": {"thing": "one"}}]
        tree = parse_tree({"timeout": {"seconds": 20, "do": {"sequence": [*setup_steps, generate_node(rng, 3)]}}})
        kinds |= {node.kind for node in tree.root.walk_subtree()}
        fail = {skill: rng.randint(1, 2) for skill in rng.sample("abc", 2)}
        original = simulate_tree(tree, **fail)
        restored = simulate_tree(parse_xml(to_xml(tree), manifest=rng.choice([manifest, None])), **fail)
        assert (restored.status, restored.calls) == (original.status, original.calls), to_xml(tree)
        call_count += len(original.calls) - len(setup_steps)
    assert kinds == {*KINDS, "call"} - {"run"}
    assert call_count > 100


@pytest.mark.parametrize("path", sorted(get_bundled_directory("trees").rglob("*.yaml")), ids=lambda path: path.stem)
def test_bundled_tree_after_round_trip_is_unchanged(path):
    tree = load_tree(path)
    assert serialise_tree(parse_xml(to_xml(tree))) == serialise_tree(tree)


def test_random_tree_after_round_trip_is_unchanged(manifest):
    rng = random.Random(3)
    for _ in range(300):
        setup_steps = [{"look": {}, "as": "found"}, {"look": {}, "as": {"thing": "one"}}]
        tree = parse_tree({"sequence": [*setup_steps, generate_node(rng, 3)]})
        for original in (tree, link_tree(tree, manifest, {})):
            restored = parse_xml(to_xml(original), manifest=rng.choice([manifest, None]))
            assert serialise_tree(restored) == serialise_tree(original), to_xml(original)


DECORATOR = {
    "name": "wrap",
    "inputs": {"body": "optional_node", "steps": {"type": "list", "items": "node"}, "limit": "optional_integer"},
    "memory": {"index": {"type": "integer", "default": 0}},
    "root": {"sequence": [{"run": "${steps[index]}"}, {"let": {"index": "${index + 1}"}}, {"run": "$body"}]},
}


@pytest.mark.parametrize(
    "document",
    [
        DECORATOR,
        {"wrap": {"limit": 2, "steps": [{"a": {}}, {"use": {"text": "$$5"}}], "body": {"check": "${not ready}"}}},
        {"wrap": {"body": {"sequence": [{"look": {}, "as": "found"}]}, "steps": [{"check": "$found.size > 1"}]}},
        {"wrap": {"steps": []}},
        {"sequence": [{"wrap": {"steps": [{"look": {}, "as": "found"}]}}, {"use": {"text": "$found.thing"}}]},
        {"sequence": [{"wait_until": {"condition": "ready"}}, {"while": {"condition": "ready", "do": {"a": {}}}}]},
        {"sequence": [{"let": {"n": 2}}, {"repeat": {"times": "$n", "do": {"let": {"n": 5}}}}]},
        {"wrap": {"steps": [{"wrap": {"steps": [{"sequence": [{"a": {}}]}, {"b": {}}]}}]}},
    ],
)
def test_subtree_arguments_and_memory_round_trip_linked_or_not(manifest, document):
    library, tree = {"wrap": parse_tree(DECORATOR)}, parse_tree(document)
    linked = link_tree(tree, manifest, library)
    for original, reader in product((tree, linked), (XmlReader(), XmlReader(manifest, library, open_inputs=True))):
        restored = reader.read_tree(to_xml(original))
        assert serialise_tree(link_tree(restored, manifest, library)) == serialise_tree(linked)


def test_condition_is_written_as_script_only_if_expressible():
    assert "code=\"mode != 'slow' &amp;&amp; !ready\"" in to_xml(parse_tree({"check": "mode != 'slow' and not ready"}))
    assert "ScriptCondition" not in to_xml(parse_tree({"check": "mode in ['slow']"}))


def test_node_model_declares_every_custom_node_and_port():
    root = etree.fromstring(to_xml(load_tree(get_bundled_directory("trees") / "tabletop/grasp.yaml")).encode())
    assert root.attrib == {"BTCPP_format": "4", "main_tree_to_execute": "grasp"}
    model = {node.get("ID"): {port.get("name"): port.tag for port in node} for node in root.find("TreeNodesModel")}
    assert model["detect_object"] == {"label": "input_port", "color": "input_port", "object_id": "output_port"}
    assert model.keys() == {"detect_object", "pick", "grasp"}
    assert root.find(".//detect_object").get("object_id") == root.find(".//pick").get("object_id")


@pytest.mark.parametrize("skill", ["Sleep", "Action", "SubTree", "SequenceStar", "größe"])
def test_skill_named_like_an_xml_node_round_trips(skill):
    data = {skill: {"ID": 1, "msec": 2}}
    assert serialise_tree(parse_xml(to_xml(parse_tree(data)))) == data
