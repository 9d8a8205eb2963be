"""Substitute values for the references in a subtree."""

from collections.abc import Mapping

from bt_agent.expressions.syntax import walk_expression
from bt_agent.expressions.templates import substitute_references
from bt_agent.expressions.values import Reference, Template
from bt_agent.tree.nodes import ForEach, Node, get_condition_fields, get_template_fields
from bt_agent.tree.semantics.symbolic import substitute_bindings


def substitute_inputs(node: Node, inputs: Mapping[str, Template]) -> Node:
    """Return a copy of the subtree with references to `inputs` replaced. A value may itself be a reference."""
    update = {field: substitute_references(getattr(node, field), inputs) for field in get_template_fields(type(node))}
    if isinstance(node, ForEach):  # In `do` and `until`, the loop variable shadows an input.
        inputs = {name: value for name, value in inputs.items() if name != node.item}
    for field in get_condition_fields(type(node)):
        if (condition := getattr(node, field)) is None:
            continue
        names = {term.name for term in walk_expression(condition) if isinstance(term, Reference)}
        if names & inputs.keys():
            update[field] = substitute_bindings(condition, {name: inputs.get(name, Reference(name)) for name in names})
    return node.map_children(lambda child: substitute_inputs(child, inputs)).model_copy(update=update)
