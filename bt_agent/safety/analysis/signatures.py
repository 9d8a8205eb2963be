"""Propagate values, units and bounds into a tree through its inputs, and out through its outputs."""

from collections.abc import Mapping

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.quantities import attach_units
from bt_agent.expressions.templates import find_placeholders
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Scope, Value
from bt_agent.safety.analysis.definitions import ConstantDefinition, Definition, get_definition_type, is_null
from bt_agent.safety.analysis.formulas import infer_template_type
from bt_agent.safety.analysis.ir import IRNode, SlotUpdates, get_argument_name
from bt_agent.safety.analysis.operands import check_arguments
from bt_agent.safety.analysis.summary_cache import build_object_type
from bt_agent.safety.analysis.symbol_table import SymbolTable
from bt_agent.safety.analysis.tree_summaries import TreeSummary
from bt_agent.safety.analysis.type_compatibility import is_subtype
from bt_agent.safety.analysis.type_inference import ANY_TYPE, refine_type
from bt_agent.tree.nodes import Call


def assign_root_inputs(symbols: SymbolTable, inputs: Scope | None) -> None:
    """Check the `inputs` of the tree that is validated. Without them, a list of subtrees is taken to hold one."""
    summary = symbols.summary
    if inputs is None:
        for name, declared in symbols.types.items():
            if declared and summary.node_inputs.get(name):
                symbols.types[name] = declared.model_copy(update={"max_items": declared.max_items or 1})
        return
    validator = ValueValidator(inherits_units=True)
    schema = {name: declared for name, declared in summary.inputs.items() if name not in summary.node_inputs}
    values = validator.validate_fields(inputs, schema)
    errors = [*validator.diagnostics, *_find_missing_bodies(summary, {})]
    _assign_constants(symbols, values, errors)
    for error in errors:
        message = f"The input {error.message}".replace("an argument", "declared")
        symbols.collector.diagnostics.append(
            Diagnostic(error.code, message, summary.tree.file, 1, f"inputs.{error.path}")
        )


def pass_arguments(node: IRNode, call: Call, caller: SymbolTable, callee: SymbolTable) -> SlotUpdates:
    """Check the arguments of `call`, and assign them. Return the slot updates for the inputs that `callee` rebinds."""
    summary, rebound = callee.summary, dict[str, Definition]()
    missing_bodies = _find_missing_bodies(summary, call.bodies)
    for error in missing_bodies:
        caller.collector.add_diagnostic(node, error)
    args = call.args | {
        name: [*range(len(body))] if isinstance(body, list) else 0 for name, body in call.bodies.items()
    }
    missing_names = set(map(get_argument_name, missing_bodies))
    schema = {name: declared for name, declared in summary.inputs.items() if name not in missing_names}
    values, errors, symbolic_types = check_arguments(node, caller, args, schema, inherits_units=True)
    node.can_fail_on_entry |= bool(symbolic_types)
    constants = _assign_constants(callee, values, [*errors, *missing_bodies])
    for name, declared in summary.inputs.items():
        actual = (
            declared if name in constants else refine_type(declared, infer_template_type(args.get(name), caller), True)
        )
        if name in callee.types:
            callee.types[name] = actual
        else:
            rebound[name] = ConstantDefinition.from_value(constants[name]) if name in constants else actual
    return callee.bind_names(rebound)


def check_outputs(symbols: SymbolTable, node: IRNode, bound_names: frozenset[str]) -> ValueType:
    """Check the tree's outputs, and return an object type with a field for each."""
    symbols.bound_names |= bound_names
    fields = {}
    for name, output in symbols.summary.tree.outputs.items():
        declared, actual = symbols.summary.outputs.get(name), symbols.infer_reference_type(output.source)
        symbols.check_reference(node, output.source, declared, f"outputs.{name}", inherits_units=True)
        fields[name] = refine_type(declared, actual, is_validated=False) if declared else actual or ANY_TYPE
    return build_object_type(fields)


def can_corrupt_memory(summary: TreeSummary) -> bool:
    """Return whether the tree may leave a value in its `memory` that its next call rejects."""
    return not summary.has_exact_memory and not all(
        is_null(definition) or is_subtype(get_definition_type(definition), summary.parameters[name])
        for name in summary.tree.memory.keys() & summary.definitions.keys()
        for definition in summary.read_definitions(name)[1:]
    )


def _assign_constants(symbols: SymbolTable, values: Scope, errors: list[Diagnostic]) -> dict[str, Value]:
    """Return the valid inputs whose `values` are constant, and record those that the tree does not rebind."""
    invalid = set(map(get_argument_name, errors))
    constants = {
        name: attach_units(values.get(name), declared)
        for name, declared in symbols.summary.inputs.items()
        if name not in invalid and not any(find_placeholders(values.get(name)))
    }
    symbols.values = {name: value for name, value in constants.items() if name in symbols.types}
    return constants


def _find_missing_bodies(summary: TreeSummary, bodies: Mapping[str, object]) -> list[Diagnostic]:
    return [
        Diagnostic(
            "missing_argument",
            f"{name} is missing. Pass {'a list of nodes' if is_list else 'a node'} in the call of this tree.",
            path=name,
        )
        for name, is_list in summary.node_inputs.items()
        if name not in bodies and not summary.inputs[name].optional
    ]
