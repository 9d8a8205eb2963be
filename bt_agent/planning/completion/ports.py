"""The inputs and outputs of a skill or a library tree, and the matching of outputs to inputs."""

from collections.abc import Mapping
from typing import NamedTuple

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import can_convert_units
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Call
from bt_agent.tree.tree import Tree, TreeOutput, find_node_inputs

# The outputs that only report a call's outcome.
STATUS_OUTPUTS = {"success", "reason", "stage", "message"}


class Ports(NamedTuple):
    """The resolved types of the values that a call takes and gives. An input of the type `node` is not among them."""

    inputs: Mapping[str, ValueType]
    outputs: Mapping[str, ValueType]


def get_ports(target: str, manifest: Manifest, library: Library) -> Ports | None:
    """Return the ports of `target`, or None if it is unknown or is a tree with types that `manifest` lacks."""
    if skill := manifest.skills.get(target):
        return Ports(skill.input_schema, skill.output_schema)
    if tree := library.get(target):
        try:
            inputs = {
                name: declared.resolve_named_sets(manifest.types)
                for name, declared in tree.inputs.items()
                if name not in find_node_inputs(tree, manifest)
            }
            outputs = {name: _infer_output_type(output, tree, manifest) for name, output in tree.outputs.items()}
        except ValueError:
            return None
        return Ports(inputs, {name: declared for name, declared in outputs.items() if declared})
    return None


def _infer_output_type(output: TreeOutput, tree: Tree, manifest: Manifest) -> ValueType | None:
    if output.declared_type:
        return output.declared_type.resolve_named_sets(manifest.types)
    for node in tree.root.walk_subtree():
        if isinstance(node, Call) and node.bind == output.source.name and node.target in manifest.skills:
            return manifest.skills[node.target].output_schema.get(".".join(output.source.fields))
    return None


def is_id(name: str) -> bool:
    return name == "id" or name.endswith("_id")


def find_matching_output(name: str, expected: ValueType, outputs: Mapping[str, ValueType]) -> str | None:
    """Return the output called `name`, else the only one that matches its suffix or its non-primitive type."""
    assignable = [key for key, actual in outputs.items() if _is_assignable(actual, expected)]
    if name in assignable:
        return name
    matches = [key for key in assignable if name.endswith(f"_{key}") or (name == "id" and is_id(key))]
    if not matches and (expected.type == "pose" or expected.set_name or expected.fields):
        matches = [key for key in assignable if outputs[key].set_name == expected.set_name]
    return matches[0] if len(matches) == 1 else None


def _is_assignable(actual: ValueType, expected: ValueType) -> bool:
    types_match = actual.type == expected.type or (actual.type, expected.type) == ("integer", "number")
    units_match = not (actual.units and expected.units) or can_convert_units(actual.units, expected.units)
    return types_match and units_match and expected.field_types.keys() <= actual.field_types.keys()
