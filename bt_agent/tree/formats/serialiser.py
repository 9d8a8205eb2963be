"""Serialise a tree to the document that `parse_tree` reads."""

from typing import Any

from bt_agent.expressions.templates import serialise_template
from bt_agent.expressions.types import ValueType
from bt_agent.tree.nodes import Call, MachineState, Node, get_condition_fields, get_file_key, get_own_fields
from bt_agent.tree.tree import Tree


def serialise_tree(tree: Tree) -> dict[str, Any]:
    """Return a library tree document if `tree` has a header, and a bare node otherwise."""
    header, root = serialise_header(tree), serialise_node(tree.root)
    return header | {"root": root} if header else root


def serialise_header(tree: Tree) -> dict[str, Any]:
    """Return the non-empty header fields of `tree`."""
    header = {
        "name": tree.name,
        "description": tree.description,
        "phrase": tree.phrase,
        "inputs": {name: _serialise_type(input_type) for name, input_type in tree.inputs.items()},
        "outputs": {
            name: _serialise_type(output.declared_type) if output.declared_type else str(output.source)
            for name, output in tree.outputs.items()
        },
        "memory": {name: _serialise_type(memory_type) for name, memory_type in tree.memory.items()},
        "examples": [example.model_dump() if example.inputs else example.goal for example in tree.examples],
    }
    return {key: value for key, value in header.items() if value}


def serialise_node(node: Node) -> dict[str, Any]:
    bind = node.bind if isinstance(node, Call) else None
    metadata = {"as": bind, "name": node.name, "why": node.why, "every_tick": node.every_tick}
    return {node.key: _serialise_body(node)} | {key: value for key, value in metadata.items() if value}


def serialise_bodies(bodies: Node | list[Node]) -> Any:
    return [serialise_node(body) for body in bodies] if isinstance(bodies, list) else serialise_node(bodies)


def _serialise_state(state: MachineState) -> dict[str, Any]:
    transitions = {
        key: getattr(state, key) for key, default in state._field_defaults.items() if getattr(state, key) != default
    }
    return {"do": serialise_node(state.do)} | transitions


def _serialise_body(node: Node) -> Any:
    if isinstance(node, Call):
        return serialise_template(node.args) | {name: serialise_bodies(body) for name, body in node.bodies.items()}
    if node.short_form_field:
        return _serialise_field(node, node.short_form_field)
    fields = [
        field for field in get_own_fields(type(node)) if getattr(node, field) != type(node).model_fields[field].default
    ]
    return {get_file_key(node, field): _serialise_field(node, field) for field in fields}


def _serialise_field(node: Node, field: str) -> Any:
    value = getattr(node, field)
    if field == "children" or field in node.child_fields:
        return serialise_bodies(value)
    if field == "states":
        return {name: _serialise_state(state) for name, state in value.items()}
    return str(value) if field in get_condition_fields(type(node)) else serialise_template(value)


def _serialise_type(value_type: ValueType) -> Any:
    keys = [key for key in ValueType.model_fields if key in value_type.model_fields_set and key != "optional"]
    data = {key: getattr(value_type, key) for key in keys}
    data["type"] = f"optional_{value_type.type}" if value_type.optional else value_type.type
    if value_type.items:
        data["items"] = _serialise_type(value_type.items)
    if value_type.fields:
        data["fields"] = {name: _serialise_type(field_type) for name, field_type in value_type.fields.items()}
    return data if len(data) > 1 else data["type"]
