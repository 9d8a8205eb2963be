"""Draft manifest types from message schemas."""

import json
import re
from collections.abc import Iterator

from bt_agent.expressions.values import Value
from bt_agent.robots.draft.text import allocate_name
from bt_agent.robots.mapping.orientation import ANGLES
from bt_agent.robots.mapping.schema import FLOATS, INTEGERS, QUATERNION, TIMES, FieldPath, MessageSchema, format_path

POSE_TYPES = re.compile(r"geometry_msgs/(Pose|Pose2D|Point|Transform|PoseWithCovariance)(Stamped)?|nav_msgs/Odometry")


def draft_fields(schema: MessageSchema, with_limits: bool) -> dict[str, Value]:
    return {
        name: draft_type(part, with_limits) for name, part in schema.fields.items() if part.type != "std_msgs/Header"
    }


def draft_type(schema: MessageSchema, with_limits: bool) -> dict[str, Value]:
    """Return the manifest type of a field, with a blank for each bound if `with_limits`."""
    bounds = dict.fromkeys(["min", "max"] if with_limits else [])
    if schema.item and schema.max_length == 1 and not schema.is_fixed_length:
        return (item := draft_type(schema.item, with_limits)) | {"type": f"optional_{item['type']}"}
    if schema.item:
        return {"type": "list", "items": draft_type(schema.item, with_limits)} | (
            {"max_items": schema.max_length} if with_limits else {}
        )
    if schema.type == QUATERNION:
        return {"type": "object", "fields": {name: {"type": "number", "units": "rad"} | bounds for name in ANGLES}}
    if schema.type in TIMES:
        return {"type": "number", "units": "s"} | bounds
    if schema.type in (*FLOATS, *INTEGERS):
        return {"type": "number" if schema.type in FLOATS else "integer"} | bounds
    if POSE_TYPES.fullmatch(schema.type):
        return {"type": "pose"}
    if schema.is_message:
        return {"type": "object", "fields": draft_fields(schema, with_limits)}
    return {"type": "boolean" if schema.type == "bool" else "string"}


def is_scalar(schema: MessageSchema) -> bool:
    return schema.fields.keys() == {"data"} and not schema.fields["data"].item and not schema.fields["data"].is_message


def draft_item_mapping(schema: MessageSchema, path: FieldPath) -> tuple[dict[str, Value], dict[str, str]] | None:
    """Flatten the items of an array of detections, which `schema` is or wraps. Return None for any other field.

    Returns:
        The list type, and the quoted path of each field of an item. `path` is that of `schema`.
    """
    if payload := schema.payload:
        schema, path = schema.fields[payload], (*path, payload)
    if not (schema.item and schema.item.is_message and not POSE_TYPES.fullmatch(schema.item.type)):
        return None
    leaves = sorted(_iterate_leaves(schema.item, ()), key=lambda leaf: len(leaf[0]))
    if not any(POSE_TYPES.fullmatch(leaf.type) for _, leaf in leaves):
        return None
    fields, paths, used_names = {}, {}, set[str]()
    for steps, leaf in leaves:
        name = allocate_name([step for step in steps if isinstance(step, str)], used_names)
        declared = draft_type(leaf, with_limits=False)
        if 0 in steps:  # An inner array may be empty.
            declared["type"] = f"optional_{declared['type'].removeprefix('optional_')}"
        fields[name], paths[name] = declared, json.dumps(format_path((*path, *steps)))
    return {"type": "list", "items": {"type": "object", "fields": fields}}, paths


def _iterate_leaves(schema: MessageSchema, path: FieldPath) -> Iterator[tuple[FieldPath, MessageSchema]]:
    """Yield the fields that are neither headers nor to be flattened. An array of messages gives its first item."""
    if schema.item and schema.item.is_message:
        yield from _iterate_leaves(schema.item, (*path, 0))
    elif not schema.is_message or schema.type.startswith(("geometry_msgs/", "builtin_interfaces/")):
        yield path, schema
    elif schema.type != "std_msgs/Header":
        for name, field in schema.fields.items():
            yield from _iterate_leaves(field, (*path, name))
