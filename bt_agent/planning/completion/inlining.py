"""Inline a call of a library tree, without capturing the caller's names."""

from collections.abc import Mapping

from bt_agent.expressions.quantities import attach_units
from bt_agent.expressions.syntax import Compare, Constant, Expression, walk_expression
from bt_agent.expressions.templates import (
    find_placeholders,
    find_references,
    reads_state,
    substitute_expression,
    substitute_references,
    to_expression,
)
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Reference, Scope, Template
from bt_agent.planning.completion.names import get_bound_names
from bt_agent.tree.nodes import Call, Check, ForEach, If, Let, Node, Run, get_condition_fields, get_template_fields
from bt_agent.tree.semantics.symbolic import FALSE
from bt_agent.tree.tree import Tree


def get_local_names(target: str, tree: Tree) -> dict[str, str]:
    """Map each name in the scope of the library tree `target` to one that no file can contain."""
    return {name: f"{name}@{target}" for name in (*tree.inputs, *tree.memory, *get_bound_names(tree.root))}


def inline_tree(call: Call, tree: Tree, input_types: Mapping[str, ValueType]) -> Node | None:
    """Return the root of `tree` with the arguments and subtrees of `call`, or None if an argument is invalid.

    An input is replaced only by an argument that has the same value throughout the call. Any other name is renamed by
    `get_local_names`.
    """
    validator = ValueValidator(on_reference=lambda *_: None, inherits_units=True)
    args = validator.validate_fields(call.args, input_types)
    if validator.diagnostics:
        return None
    local_names = get_local_names(call.target, tree)
    scope: dict[str, Template] = {name: Reference(local_name) for name, local_name in local_names.items()}
    rebound_inputs, rebound_by_bodies = get_bound_names(tree.root), get_bound_names(*call.get_children())
    for name, declared in input_types.items():
        value = args.get(name)
        needs_conversion = declared.has_units and any(find_placeholders(value))
        is_rebound = name in rebound_inputs or any(term.name in rebound_by_bodies for term in find_references(value))
        if not (reads_state(value) or needs_conversion or is_rebound):
            scope[name] = attach_units(value, declared)
    root = _substitute_names(tree.root, scope, local_names)
    return _replace_runs(root, {local_names.get(name, name): body for name, body in call.bodies.items()})


def _substitute_names(node: Node, scope: Scope, local_names: Mapping[str, str]) -> Node:
    """Read each name from `scope`, and bind its local name. Conditions are not simplified, so they fail as before."""
    update = {field: substitute_references(getattr(node, field), scope) for field in get_template_fields(type(node))}
    for field in get_condition_fields(type(node)):
        if (condition := getattr(node, field)) is not None:
            update[field] = substitute_expression(condition, scope)
    match node:
        case Let():
            update["values"] = {local_names[name]: value for name, value in update["values"].items()}
        case ForEach(item=item):
            update["item"] = local_names[item]
        case Call(bind=str(name)):
            update["bind"] = local_names[name]
        case Call(bind=dict(outputs)):
            update["bind"] = {output: local_names[name] for output, name in outputs.items()}
    return node.map_children(lambda child: _substitute_names(child, scope, local_names)).model_copy(update=update)


def _replace_runs(node: Node, bodies: Mapping[str, Node | list[Node]]) -> Node:
    if not isinstance(node, Run):
        return node.map_children(lambda child: _replace_runs(child, bodies))
    selector = to_expression(node.body)
    name = next((term.name for term in walk_expression(selector) if isinstance(term, Reference)), "")
    body = bodies.get(name) or Check(condition=FALSE)
    if isinstance(body, Node):
        return body
    return _build_dispatch(substitute_expression(selector, {name: list(range(len(body)))}), body, 0)


def _build_dispatch(index: Expression, bodies: list[Node], offset: int) -> Node:
    """Return a binary search that runs `bodies[index - offset]`, and fails if `index` cannot be evaluated."""
    if len(bodies) == 1:
        return If(condition=Compare(index, "==", Constant(offset)), then=bodies[0], otherwise=Check(condition=FALSE))
    middle = len(bodies) // 2
    return If(
        condition=Compare(index, "<", Constant(offset + middle)),
        then=_build_dispatch(index, bodies[:middle], offset),
        otherwise=_build_dispatch(index, bodies[middle:], offset + middle),
    )
