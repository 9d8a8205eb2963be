"""Decode the data of a ROS field as a value of a manifest type."""

from collections.abc import Callable
from functools import partial, reduce

from bt_agent.expressions.frames import Coordinate, to_coordinate
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.headers import get_frame_paths, inherit_frame, read_frame
from bt_agent.robots.mapping.orientation import ANGLES, to_angles, to_yaw
from bt_agent.robots.mapping.schema import (
    FLOATS,
    INTEGERS,
    JSON,
    QUATERNION,
    TIMES,
    FieldPath,
    MappingError,
    MessageSchema,
    get_at_path,
    parse_path,
)

Decoder = Callable[[Value], Value]

NUMBER = ValueType(type="number")
_POINTS = ("geometry_msgs/Point", "geometry_msgs/Point32")


def build_field_decoder(path: str | FieldPath, schema: MessageSchema, declared: ValueType) -> Decoder:
    """Return a decoder for the field at `path`. Raise MappingError if it cannot have the type `declared`.

    A pose, and a coordinate of a point, takes the frame of the nearest enclosing header that names one.
    """
    steps = parse_path(path) if isinstance(path, str) else path
    decode = build_decoder(schema.get_field(steps), declared)
    is_coordinate = bool(steps) and declared.type == "number" and schema.get_field(steps[:-1]).type in _POINTS
    enclosing = [(steps[:length], schema.get_field(steps[:length])) for length in range(len(steps), -1, -1)]
    can_have_frame = is_coordinate or declared.type in {"pose", "object", "list"}
    headers = [(prefix, message) for prefix, message in enclosing if can_have_frame and get_frame_paths(message)]

    def decode_field(data: Value) -> Value:
        if (part := get_at_path(data, steps)) is None:
            return None
        value = Coordinate(decode(part)) if is_coordinate else decode(part)
        frame = reduce(
            inherit_frame, (read_frame(get_at_path(data, prefix), message) for prefix, message in headers), ""
        )
        return _apply_frame(value, declared, frame) if frame else value

    return decode_field


def build_decoder(schema: MessageSchema, declared: ValueType) -> Decoder:
    """Return a decoder for a whole field. An empty array or string is null if one optional value is declared."""
    kind = declared.type
    if schema is JSON or (kind == "object" and schema.is_message and not declared.fields):
        return _keep_value
    if schema.item and declared.items:
        item = build_field_decoder(".", schema.item, declared.items)
        return lambda data: [item(part) for part in data]
    if schema.item and schema.max_length == 1:
        return build_field_decoder("0", schema, declared)
    if schema.is_message:
        return _build_message_decoder(schema, declared)
    if kind == "string" and schema.type == "string":
        return _keep_value if declared.is_required else lambda text: text or None
    if kind == "string" and schema.type in INTEGERS and schema.constants:
        return partial(schema.get_constant_name, preferred=declared.enum or ())
    if kind in {"number", "integer"} and schema.type == "float32":
        return lambda number: float(f"{number:.7g}")  # Else 0.8 decodes as 0.800000012, out of range.
    if kind in {"number", "integer"} and schema.type in (*FLOATS, *INTEGERS):
        return _keep_value
    if kind == "boolean" and schema.type == "bool":
        return _keep_value
    raise MappingError(f"{schema} cannot be read as the type {kind}")


def _keep_value(data: Value) -> Value:
    return data


def _build_message_decoder(schema: MessageSchema, declared: ValueType) -> Decoder:
    kind = declared.type
    if kind == "number" and schema.type in TIMES:
        return lambda time: time["sec"] + time["nanosec"] / 1e9
    if kind == "number" and schema.type == QUATERNION:
        return to_yaw
    if schema.type == QUATERNION and declared.fields and declared.fields.keys() <= set(ANGLES):
        return partial(_decode_angles, list(declared.fields))
    if declared.fields and (declared.fields.keys() <= schema.fields.keys() or not schema.payload):
        return _build_object_decoder(
            {name: build_field_decoder(name, schema, part) for name, part in declared.fields.items()}
        )
    if schema.payload:
        return build_field_decoder(schema.payload, schema, declared)
    if kind == "pose" and "pose" in schema.fields:
        return build_field_decoder("pose", schema, declared)
    if kind == "pose":
        return _build_pose_decoder(schema)
    raise MappingError(
        f"{schema} cannot be read as the type {kind}. Name one of its fields: {', '.join(schema.fields)}"
    )


def _build_object_decoder(parts: dict[str, Decoder]) -> Decoder:
    return lambda data: {name: value for name, decode in parts.items() if (value := decode(data)) is not None}


def _decode_angles(names: list[str], quaternion: Value) -> dict[str, float]:
    angles = to_angles(quaternion)
    if not {"roll", "pitch"} <= set(names):
        angles["yaw"] = to_yaw(quaternion)
    return {name: angles[name] for name in names}


def _apply_frame(value: Value, declared: ValueType, frame: str) -> Value:
    """Give `frame` to each pose and coordinate in `value` that has none."""
    if isinstance(value, Coordinate):
        return to_coordinate(value, frame)
    if isinstance(value, list) and declared.items:
        return [_apply_frame(item, declared.items, frame) for item in value]
    if isinstance(value, dict) and declared.type == "pose":
        return value | {"frame": inherit_frame(value.get("frame"), frame)}
    if isinstance(value, dict) and (fields := declared.fields):
        return {key: _apply_frame(part, fields[key], frame) if key in fields else part for key, part in value.items()}
    return value


def _build_pose_decoder(schema: MessageSchema) -> Decoder:
    position = next((name for name in ("position", "translation") if name in schema.fields), ".")
    axes = ["x", "y", *schema.get_field(parse_path(position)).fields.keys() & {"z"}]
    paths = {axis: f"{position}.{axis}" for axis in axes}
    orientation = None
    for name, field in schema.fields.items():
        if name in {"orientation", "rotation"} and field.type == QUATERNION:
            orientation = name
        elif name in {"orientation", "rotation", "theta", *ANGLES}:
            paths[name if name in ANGLES else "yaw"] = name
    decode = _build_object_decoder({name: build_field_decoder(path, schema, NUMBER) for name, path in paths.items()})
    return (lambda data: decode(data) | to_angles(data[orientation])) if orientation else decode
