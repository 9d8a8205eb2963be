"""Exhaustive dispatch, and the registration of node classes."""

import pytest

from bt_agent.tree import nodes
from bt_agent.tree.nodes import KINDS, Call, Node, Wait
from bt_agent.tree.visitor import NodeVisitor

TRAITS = dict.fromkeys(("repeats_children", "runs_concurrently", "can_preempt", "is_action"), False)
HANDLERS = {f"visit_{kind}": lambda *_, **__: None for kind in (*KINDS, "call")}


def define_node_class(base=Node, module=nodes.__name__, **attributes):
    return type(Node)("Shuffle", (base,), {"__module__": module, **attributes})


@pytest.fixture
def new_kind():
    yield define_node_class(kind="shuffle", **TRAITS)
    del KINDS["shuffle"]


def test_visitor_without_handler_for_new_kind_fails_at_class_creation(new_kind):
    assert KINDS["shuffle"] is new_kind
    with pytest.raises(TypeError, match=r"^Visitor Incomplete does not define visit_shuffle$"):
        type("Incomplete", (NodeVisitor,), HANDLERS)


def test_visitor_without_call_handler_fails_at_class_creation():
    with pytest.raises(TypeError, match="visit_call"):
        type("Incomplete", (NodeVisitor,), {name: HANDLERS[name] for name in HANDLERS.keys() - {"visit_call"}})


def test_visit_with_extra_arguments_forwards_them_to_the_handler_of_the_kind():
    handlers = HANDLERS | {"visit_call": lambda _, node, depth, *, path: (node.target, depth, path)}
    visitor = type("Complete", (NodeVisitor,), handlers)()
    assert visitor.visit(Call(target="pick"), 2, path="sequence[0]") == ("pick", 2, "sequence[0]")
    assert visitor.visit(Wait(seconds=1), 2, path="sequence[1]") is None


@pytest.mark.parametrize("omitted", ["kind", *TRAITS])
def test_node_class_with_inherited_kind_or_trait_fails_at_class_creation(omitted):
    attributes = {name: value for name, value in (TRAITS | {"kind": "shuffle"}).items() if name != omitted}
    with pytest.raises(TypeError, match=f"does not declare {omitted}$"):
        define_node_class(nodes.Sequence, **attributes)


def test_node_class_outside_nodes_module_fails_at_class_creation():
    with pytest.raises(TypeError, match=f"must be defined in {nodes.__name__}"):
        define_node_class(module=__name__, kind="shuffle", **TRAITS)


def test_node_class_with_duplicate_kind_fails_at_class_creation():
    with pytest.raises(TypeError, match="kind='wait'"):
        define_node_class(kind="wait", **TRAITS)
    assert KINDS["wait"] is Wait


@pytest.mark.parametrize(
    ("trait", "expected_kinds"),
    [
        (
            "repeats_children",
            {
                "retry",
                "repeat",
                "for_each",
                "while",
                "state_machine",
                "reactive_sequence",
                "reactive_fallback",
            },
        ),
        ("runs_concurrently", {"parallel", "race"}),
        ("can_preempt", {"timeout", "guard", "parallel", "race", "reactive_sequence", "reactive_fallback"}),
        ("is_action", {"call", "wait", "wait_until", "let", "achieve", "run"}),
    ],
)
def test_trait_is_set_on_exactly_the_expected_kinds(trait, expected_kinds):
    assert {node_class.kind for node_class in (Call, *KINDS.values()) if getattr(node_class, trait)} == expected_kinds
