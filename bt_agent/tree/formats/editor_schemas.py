"""JSON Schemas of manifest and tree files, for editors, derived from the models that parse them."""

from typing import Any

from pydantic import BaseModel, TypeAdapter

from bt_agent.manifest.manifest import ManifestFile
from bt_agent.tree.formats.flat_plan import PrimitivesPlan, StepsPlan
from bt_agent.tree.nodes import KINDS, Call, MachineState, Node, get_file_key, get_own_fields
from bt_agent.tree.tree import TreeFile

Schema = dict[str, Any]

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_NODE = {"$ref": "#/$defs/Node"}
_STRING = {"type": "string"}
_METADATA = {"as": {"type": ["string", "object"]}, "why": _STRING, "name": _STRING, "every_tick": {"type": "boolean"}}


def build_file_schema(model: type[BaseModel], name: str) -> Schema:
    return _DIALECT | model.model_json_schema() | {"title": f"bt_agent {name}"}


def build_manifest_schema() -> Schema:
    return build_file_schema(ManifestFile, "manifest")


def build_tree_schema() -> Schema:
    file_schemas = [model.model_json_schema() for model in (TreeFile, StepsPlan, PrimitivesPlan)]
    properties = file_schemas[0]["properties"]
    properties["root"] = _NODE
    properties["outputs"] = {"anyOf": [properties["outputs"], {"type": "array", "items": _STRING}]}
    definitions = {name: schema for file_schema in file_schemas for name, schema in file_schema.pop("$defs").items()}
    definitions["Node"] = _build_node_schema()
    return _DIALECT | {"title": "bt_agent tree", "anyOf": [_NODE, *file_schemas], "$defs": definitions}


def _build_node_schema() -> Schema:
    bodies = {
        kind: _build_body_schema(node_class) | {"description": node_class.__doc__} for kind, node_class in KINDS.items()
    }
    for kind in (kind for kind, node_class in KINDS.items() if node_class.is_shadowable):
        bodies[kind] = {"anyOf": [bodies[kind], {"type": ["object", "null"]}]}  # It may be the name of a skill.
    return {
        "type": "object",
        "properties": bodies | _METADATA,
        "propertyNames": {"not": {"const": "root"}},
        "additionalProperties": {"type": ["object", "null"], "description": Call.__doc__},
        "minProperties": 1,
    }


def _build_body_schema(node_class: type[Node]) -> Schema:
    if node_class.short_form_field:
        return _build_field_schema(node_class, node_class.short_form_field)
    keys = {field: get_file_key(node_class, field) for field in get_own_fields(node_class)}
    return {
        "type": "object",
        "properties": {key: _build_field_schema(node_class, field) for field, key in keys.items()},
        "required": [key for field, key in keys.items() if node_class.model_fields[field].is_required()],
        "additionalProperties": False,
    }


def _build_field_schema(node_class: type[Node], field: str) -> Schema:
    if field == "children":
        return {"type": "array", "items": _NODE, "minItems": 1}
    if field == "states":
        properties = {"do": _NODE} | dict.fromkeys(MachineState._field_defaults, _STRING)
        state = {"type": "object", "properties": properties, "required": ["do"], "additionalProperties": False}
        return {"type": "object", "additionalProperties": state, "minProperties": 1}
    if field in node_class.child_fields:
        return _NODE
    return TypeAdapter(node_class.model_fields[field].rebuild_annotation()).json_schema()
