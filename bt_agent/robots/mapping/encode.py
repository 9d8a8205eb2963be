"""Encode a manifest value as the data of a ROS field."""

import math
import reprlib
from collections.abc import Mapping

from bt_agent.diagnostics import suggest_name
from bt_agent.expressions.frames import Coordinate, find_instances, propagate_frame, to_coordinate
from bt_agent.expressions.types import POSE_FIELDS, ValueType
from bt_agent.expressions.values import Value, is_number
from bt_agent.robots.mapping.orientation import ANGLES, require_planar, to_quaternion
from bt_agent.robots.mapping.schema import FLOATS, INTEGERS, JSON, QUATERNION, TIMES, MappingError, MessageSchema

FLOAT32_MAX = 3.4028234e38


class MemberValue(dict[str, Value]):
    """A member with a `pose` or `joints`. It fills a text field with its `name`, and a message with its `pose`."""


def mark_poses(value: Value, declared: ValueType, default_frame: str = "") -> Value:
    """Return `value` with a `MemberValue` for each member with data, and each pose's numbers as coordinates."""
    if isinstance(value, list):
        return [mark_poses(item, declared.items, default_frame) for item in value] if declared.items else value
    if isinstance(value, dict) and declared.type == "pose":
        return _mark_pose(value, default_frame)
    if isinstance(value, dict):
        fields = declared.fields or {}
        return {key: mark_poses(it, fields[key], default_frame) if key in fields else it for key, it in value.items()}
    member = declared.members.get(value) if declared.members else None
    if not (member and (member.pose or member.joints)):
        return value
    parts = {
        "name": member.name,
        "pose": member.pose and _mark_pose(member.pose, default_frame),
        "joints": member.joints,
    }
    return MemberValue({name: part for name, part in parts.items() if part is not None})


def _mark_pose(pose: Mapping[str, Value], default_frame: str = "") -> dict[str, Value]:
    return {name: to_coordinate(part, default_frame) for name, part in propagate_frame(pose).items()}


def encode_value(value: Value, schema: MessageSchema) -> Value:
    """Encode `value` as `schema`. Omitted fields keep their defaults, and `write_frames` fills the headers."""
    if schema.item:
        items = value if isinstance(value, list) else [value]
        if schema.max_length is not None and (
            len(items) > schema.max_length or (schema.is_fixed_length and len(items) < schema.max_length)
        ):
            raise MappingError(
                f"it holds {'' if schema.is_fixed_length else 'at most '}{schema.max_length} items, not {len(items)}"
            )
        return [encode_value(item, schema.item) for item in items]
    if isinstance(value, MemberValue):
        value = value["pose" if "pose" in value and schema.is_message and not _has_text_payload(schema) else "name"]
    if schema is JSON:
        return _encode_json(value)
    return _encode_message(value, schema) if schema.is_message else _encode_primitive(value, schema)


def _has_text_payload(schema: MessageSchema) -> bool:
    return schema.payload is not None and schema.fields[schema.payload].type == "string"


def _encode_json(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: encode_value(part, JSON) for key, part in value.items()}
    return [encode_value(item, JSON) for item in value] if isinstance(value, list) else value


def _encode_message(value: Value, schema: MessageSchema) -> Value:
    fields = schema.fields
    if is_number(value) and schema.type in TIMES:
        return {"sec": _encode_primitive(value // 1, fields["sec"]), "nanosec": min(round(value % 1 * 1e9), 10**9 - 1)}
    if schema.type == QUATERNION and (is_number(value) or _has_angles(value)):
        quaternion = to_quaternion(value if isinstance(value, dict) else {"yaw": value})
        frames = [number.frame for number in find_instances(value, Coordinate)]
        return {axis: to_coordinate(part, max(frames)) for axis, part in quaternion.items()} if frames else quaternion
    if isinstance(value, dict) and (value.keys() <= fields.keys() or not _is_pose(value)):
        return {key: encode_value(part, schema.get_field((key,))) for key, part in value.items() if part is not None}
    value = _mark_pose(value) if _is_pose(value) else value
    if schema.payload:
        return {schema.payload: encode_value(value, fields[schema.payload])}
    if _is_pose(value) and (parts := _split_pose(value, fields)):
        return _encode_message(parts, schema)
    raise _build_type_error(value, schema)


def _has_angles(value: Value) -> bool:
    """Whether `value` is a pose or a mapping of angles, as against the components of a quaternion."""
    if not isinstance(value, dict):
        return False
    return value.keys() <= set(ANGLES) or (_is_pose(value) and isinstance(value["x"], Coordinate))


def _split_pose(pose: Mapping[str, Value], fields: Mapping[str, MessageSchema]) -> dict[str, Value]:
    point = {"x": pose["x"], "y": pose["y"], "z": pose.get("z") or 0.0}
    angles = {name: pose.get(name) or 0.0 for name in ANGLES}
    for position, orientation in (("position", "orientation"), ("translation", "rotation")):
        if fields.keys() >= {position, orientation}:
            return {position: point, orientation: angles}
    if fields.keys() & {"theta", "yaw"} and not fields.keys() >= {"roll", "pitch"}:
        require_planar(pose)
    flat = point | angles | {"theta": angles["yaw"]}
    return {key: part for key, part in flat.items() if key in fields} if fields.keys() >= {"x", "y"} else {}


def _is_pose(value: Value) -> bool:
    return isinstance(value, dict) and {"x", "y"} <= value.keys() <= POSE_FIELDS.keys()


def _encode_primitive(value: Value, schema: MessageSchema) -> Value:
    """Encode a scalar. Reject what ROS would alter: it wraps a large integer, and truncates text at a NUL."""
    if isinstance(value, str) and schema.type != "string" and schema.constants:
        if (constant := schema.get_constant(value)) is None:
            raise MappingError(
                f"{value!r} names none of the message's constants; {suggest_name(value, schema.constants)}"
            )
        value = constant
    if schema.type == "string" and isinstance(value, str):
        size = len(value.encode(errors="replace"))
        if (
            value.encode(errors="replace").decode() == value
            and "\0" not in value
            and size <= (schema.max_length or size)
        ):
            return value
    elif schema.type == "bool" and isinstance(value, bool):
        return value
    elif schema.type in FLOATS and is_number(value):
        if schema.type == "float64" or not FLOAT32_MAX < abs(value) < math.inf:
            return value if isinstance(value, Coordinate) else float(value)
    elif schema.type in INTEGERS and is_number(value) and value % 1 == 0 and int(value) in INTEGERS[schema.type]:
        return int(value)
    raise _build_type_error(value, schema)


def _build_type_error(value: Value, schema: MessageSchema) -> MappingError:
    return MappingError(f"{reprlib.repr(value)} does not fit the type {schema}")
