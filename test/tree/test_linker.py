"""What a tree's ambiguous parts mean, given a manifest and a library."""

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.documents.reader import parse_document
from bt_agent.expressions.syntax import BuiltinVariable, Variable
from bt_agent.expressions.templates import evaluate_template
from bt_agent.expressions.values import Reference
from bt_agent.manifest.loader import parse_manifest
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.linker import link_tree

SOURCES = {
    "wrap": "{inputs: {body: optional_node}, root: {run: $body}}",
    "each": "{inputs: {children: {type: list, items: node}}, root: {run: '${children[0]}'}}",
}
LIBRARY = {name: parse_tree(parse_document(text)) for name, text in SOURCES.items()}


def build_manifest(skill="go", **keys):
    return parse_manifest({"skills": [{"name": skill, "interface": {"type": "action", "name": "/it"}}], **keys})


def link_text(text, manifest=None):
    """Link `text`, and check that the result survives being saved and linked again."""
    manifest = manifest or build_manifest()
    tree = link_tree(parse_tree(parse_document(text), "tree.yaml"), manifest, LIBRARY)
    assert link_tree(tree, manifest, LIBRARY) is tree
    saved = serialise_tree(tree)
    assert serialise_tree(link_tree(parse_tree(saved), manifest, LIBRARY)) == saved
    return tree.root


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("run", "{speed: 1}"),
        ("run", "{do: {it: 1}}"),
        ("while", "{}"),
        ("state_machine", "{initial: a}"),
        ("wait_until", "{condition: true, timeout: 2 min}"),
        ("wait_until", "{condition: a==1.50}"),
    ],
)
def test_skill_named_like_a_node_kind_keeps_its_arguments(name, arguments):
    call = link_text(f"{name}: {arguments}", build_manifest(name))
    assert (call.kind, call.target, call.args) == ("call", name, parse_document(arguments))


def test_malformed_node_that_names_no_skill_reports_its_syntax_error():
    with pytest.raises(InvalidError, match="did you mean timeout"):
        link_text("wait_until: {condition: 'true', timout: 1}")


@pytest.mark.parametrize(
    "value", ["{wait: 1}", "{sequence: [{a: 1}]}", "{sequence: [{a: {}}]}", "[{retry: {times: 2, do: {a: {}}}}]"]
)
def test_argument_that_looks_like_a_node_stays_a_value(value):
    call = link_text(f"go: {{data: {value}}}")
    assert (call.args, call.bodies) == ({"data": parse_document(value)}, {})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wrap: {body: {check: $a > 1}}", ["check"]),
        ("wrap: {body: {wrap: {body: {go: }}}}", ["wrap", "go"]),
        ("wrap: {body: $outer}", ["run"]),
        ("wrap: {body: null}", []),
        ("each: {children: [{go: }, $outer]}", ["go", "run"]),
        ("each: {children: {wait: 1}}", ["wait"]),
    ],
)
def test_argument_for_node_input_becomes_a_child(text, expected):
    assert [node.key for node in link_text(text).walk_subtree()][1:] == expected


@pytest.mark.parametrize("body", ["[{go: }, {go: }]", "{sequence: [{a: 1}]}", "5"])
def test_invalid_argument_for_node_input_is_reported_with_its_line(body):
    with pytest.raises(InvalidError) as raised:
        link_text(f"wrap:\n  body: {body}")
    assert (raised.value.diagnostics[0].file, raised.value.diagnostics[0].line) == ("tree.yaml", 2)


def test_named_set_called_node_takes_precedence_over_the_type():
    assert link_text("wrap: {body: a}", build_manifest(types={"node": ["a"]})).args == {"body": "a"}


@pytest.mark.parametrize("name", ["time", "len", "if", "for", "known", "while", "last_failure"])
def test_state_variable_named_like_a_builtin_keeps_its_meaning(name):
    manifest = build_manifest(state={name: "integer"})
    assert link_text(f"check: {name} > 1", manifest).condition.left == Variable(name)


def test_bare_name_is_state_then_bound_then_builtin():
    text = "sequence: [{let: {a: 1, b: 2}}, {check: '[a, b, time] == []'}]"
    condition = link_text(text, build_manifest(state={"a": "integer"})).children[1].condition
    assert condition.left.items == (Variable("a"), Reference("b"), BuiltinVariable("time"))


def test_alias_in_formula_equals_its_member():
    manifest = build_manifest(types={"place": [{"name": "dock", "aliases": ["base"]}]}, state={"at": "place"})
    call = link_text("go: {is_home: '${at == $goal}'}", manifest)
    assert evaluate_template(call.args, {"at": "dock"}, {"goal": "base"}) == {"is_home": True}
