"""Format values and ROS messages as short lines. Text from the robot is always quoted."""

import math
from collections.abc import Iterator, Mapping

from bt_agent.answers.redaction import WITHHELD, is_secret
from bt_agent.expressions.values import Value, is_number
from bt_agent.geometry.transform import Transform
from bt_agent.introspection.graph import is_blob
from bt_agent.robots.mapping.schema import NAME_FIELD, QUATERNION, TIMES, MessageSchema, to_seconds

MAX_INLINE_ITEMS = 12
MAX_NESTED_ITEMS = 50  # Of an array of messages.
# The meaning of the fields of standard messages whose names do not give it.
_FIELD_NOTES = {
    ("sensor_msgs/LaserScan", "ranges"): " (distances in m: the minimum is the nearest obstacle)",
    ("sensor_msgs/Range", "range"): " m (the distance to the obstacle)",
    ("sensor_msgs/BatteryState", "percentage"): " (the battery level: 1 is full)",
    ("sensor_msgs/Temperature", "temperature"): " degrees Celsius",
    ("geometry_msgs/Twist", "linear"): " (speed in m/s)",
    ("geometry_msgs/Twist", "angular"): " (turn rate in rad/s)",
}


def format_data(value: Value) -> str:
    """Format `value`, with floats rounded and a long array summarised."""
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "none"}[value]
    if isinstance(value, float):
        return f"{value + 0.0:.4g}" if abs(value) < 1000 else f"{value:.1f}".removesuffix(".0")
    if isinstance(value, Mapping):
        return "{" + ", ".join(format_field(str(key), item, ": ") for key, item in value.items()) + "}"
    if not isinstance(value, list | tuple):
        return repr(value) if isinstance(value, str) else str(value)
    if len(value) <= MAX_INLINE_ITEMS:
        return f"[{', '.join(map(format_data, value))}]"
    if not all(map(is_number, value)):
        return f"{format_data(value[:MAX_INLINE_ITEMS])} and {len(value) - MAX_INLINE_ITEMS} more"
    finite = [number for number in value if math.isfinite(number)]
    nan_count = sum(map(math.isnan, value))
    counts = {"NaN": nan_count, "infinite": len(value) - len(finite) - nan_count}
    extremes = [f"minimum {format_data(min(finite))}, maximum {format_data(max(finite))}"] if finite else []
    return ", ".join(
        [f"{len(value)} values", *extremes, *(f"{count} {kind}" for kind, count in counts.items() if count)]
    )


def format_field(name: str, value: Value, separator: str = " = ") -> str:
    return f"{name}{separator}{WITHHELD if is_secret(name, value) else format_data(value)}"


def format_pose(pose: Mapping[str, Value]) -> str:
    """Format `pose` without its frame. A height or an angle that rounds to 0 is omitted."""
    units = {"x": "m", "y": "m", "z": "m", "roll": "rad", "pitch": "rad", "yaw": "rad"}
    values = {name: round(float(pose.get(name) or 0), 3) for name in units}
    return ", ".join(
        f"{name} {format_data(value)} {units[name]}" for name, value in values.items() if value or name in {"x", "y"}
    )


def format_duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def format_count(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"


def format_message(data: Value, schema: MessageSchema, prefix: str = "") -> Iterator[str]:
    """Yield a line for each field of a message. The content of a blob, such as an image, is never included."""
    labels = data[NAME_FIELD] if schema.has_name_array else []
    if data.keys() == {"key", "value"}:
        yield format_field(f"{prefix}{data['key']!r}", data["value"])
        return
    for name, field in schema.fields.items():
        path, value, note = prefix + name, data[name], _FIELD_NOTES.get((schema.type, name), "")
        if is_blob(field):
            yield f"{path} has {len(value)} bytes"
        elif is_secret(name, value):
            yield format_field(path, value)
        elif field.type == "std_msgs/Header":
            yield from [format_field(f"{prefix}frame_id", value["frame_id"])] if value["frame_id"] else ()
        elif field.is_message:
            yield from (line + note for line in _format_nested_message(path, value, field))
        elif field.item and field.item.is_message:
            yield f"{path} has {format_count(len(value), 'item')}"
            for index, item in enumerate(value[:MAX_NESTED_ITEMS]):
                yield from _format_nested_message(f"{path}[{index}]", item, field.item)
        elif labels and name != NAME_FIELD and field.item and len(value) == len(labels):
            yield from (format_field(f"{path}[{label!r}]", item) for label, item in zip(labels, value, strict=True))
        elif value not in ("", []) and not name.endswith("covariance"):
            yield format_field(path, value) + _format_constant(name, value, field) + note


def _format_nested_message(path: str, data: Value, schema: MessageSchema) -> Iterator[str]:
    if schema.type in TIMES:
        yield f"{path} = {format_data(to_seconds(data))} s"
    elif schema.type == QUATERNION and abs(math.hypot(*data.values()) - 1) < 0.01:
        pose = Transform.from_chain("", [[0, 0, 0, *map(data.get, "xyzw")]]).to_pose()
        yield f"{path} = {format_data({name: round(pose[name], 3) for name in ('roll', 'pitch', 'yaw')})} rad"
    elif all(map(is_number, data.values())) and not schema.constants:
        yield format_field(path, data)
    else:
        yield from format_message(data, schema, f"{path}.")


def _format_constant(name: str, value: Value, field: MessageSchema) -> str:
    """Name `value` by a constant that has the field's `name` as its prefix."""
    prefix = f"{name.upper()}_"
    constants = (key for key, constant in field.constants.items() if key.startswith(prefix) and constant == value)
    return next((f" ({key.removeprefix(prefix).lower()})" for key in constants), "")
