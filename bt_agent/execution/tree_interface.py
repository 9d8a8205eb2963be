"""Bind the inputs and the memory of a tree, and collect its outputs."""

from collections.abc import Mapping

from bt_agent.diagnostics import Diagnostic
from bt_agent.execution.blackboard_scope import RuntimeScope
from bt_agent.expressions.quantities import attach_units, convert_units
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import UNKNOWN, Scope, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.nodes import Node
from bt_agent.tree.tree import Tree, find_node_inputs


def bind_inputs(
    tree: Tree, arguments: Scope, bodies: Mapping[str, Node | list[Node]], manifest: Manifest, scope: RuntimeScope
) -> list[Diagnostic]:
    """Declare the inputs of `tree` in `scope`, and return their diagnostics. A subtree's value is its index."""
    node_inputs = find_node_inputs(tree, manifest)
    schema = {name: declared for name, declared in tree.inputs.items() if name not in node_inputs}
    diagnostics = declare_values(arguments, schema, manifest, scope)
    for name in node_inputs:
        body = bodies.get(name)
        scope.declare_name(name, list(range(len(body))) if isinstance(body, list) else None if body is None else 0)
        if body is None and tree.inputs[name].is_required:
            message = f"{name} is missing. Call this tree from another one, and give it a node."
            diagnostics.append(Diagnostic("missing_argument", message))
    return diagnostics


def declare_values(
    values: Scope, schema: Mapping[str, ValueType], manifest: Manifest, scope: RuntimeScope
) -> list[Diagnostic]:
    """Validate `values` against `schema`, declare them in `scope` with their units, and return the diagnostics."""
    validator = ValueValidator(inherits_units=True)
    resolved_schema = {name: declared.resolve_named_sets(manifest.types) for name, declared in schema.items()}
    validated = validator.validate_fields(values, resolved_schema)
    for name, declared in resolved_schema.items():
        value = validated.get(name)
        scope.declare_name(name, values.get(name) if validator.diagnostics else attach_units(value, declared))
    return validator.diagnostics


def collect_outputs(tree: Tree, scope: RuntimeScope) -> dict[str, Value]:
    """Return the outputs of `tree` that have a value, in their declared units. Raises EvaluationError."""
    return {
        name: convert_units(value, output.declared_type)
        for name, output in tree.outputs.items()
        if (value := output.source.get_value(scope)) is not UNKNOWN
    }
