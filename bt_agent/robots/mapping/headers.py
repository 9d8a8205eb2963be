"""The frames of a message: read from the nearest enclosing header, and written to it."""

import re
from collections.abc import Iterator
from functools import cache

from bt_agent.expressions.anchors import StampedFrame, attach_stamp
from bt_agent.expressions.frames import Coordinate, find_instances
from bt_agent.expressions.values import Value, is_number
from bt_agent.robots.mapping.schema import JSON, FieldPath, MappingError, MessageSchema, get_at_path, set_at_path

_HEADER_FRAME = ("header", "frame_id")
# A field such as `child_frame_id` or `tool_frame` names what is positioned, not the frame of the coordinates.
_FRAME_FIELD = re.compile(r"(?!child|tool|tip|tcp|eef?_|end_effector)(\w+_)?frame(_id)?")


@cache
def get_frame_paths(schema: MessageSchema) -> list[FieldPath]:
    """Return the fields that can name the frame of a message's coordinates, in order of precedence."""
    if schema is JSON:
        return [("frame",), ("frame_id",), _HEADER_FRAME]
    names = [name for name, part in schema.fields.items() if part.type == "string" and _FRAME_FIELD.fullmatch(name)]
    paths: list[FieldPath] = [_HEADER_FRAME] if str(schema.fields.get("header")) == "std_msgs/Header" else []
    return paths + [(name,) for name in sorted(names, key=len)]


def read_frame(data: Value, schema: MessageSchema) -> str:
    """Return the frame that this message itself names, with the stamp of its header; or an empty string."""
    frames = (get_at_path(data, path) for path in get_frame_paths(schema))
    frame = next((frame for frame in frames if frame and isinstance(frame, str)), "")
    return attach_stamp(frame, stamp) if frame and (stamp := _read_stamp(data)) else frame


def inherit_frame(frame: str | None, outer_frame: str) -> str:
    """Return `frame`, or else `outer_frame`. A frame without a stamp takes that of `outer_frame`."""
    if frame and type(frame) is str and isinstance(outer_frame, StampedFrame):
        return attach_stamp(frame, outer_frame.stamp)
    return frame or outer_frame


def _read_stamp(data: Value) -> float:
    """Return the stamp of the message's header in seconds, or 0."""
    seconds, nanoseconds = (get_at_path(data, ("header", "stamp", name)) for name in ("sec", "nanosec"))
    return seconds + nanoseconds / 1e9 if is_number(seconds) and is_number(nanoseconds) else 0.0


def write_frames(data: Value, schema: MessageSchema, default_frame: str) -> Value:
    """Fill each empty header with the frame of the coordinates under it, and return plain data.

    Coordinates under no header are read by the receiver in `default_frame`, which is also given to those with no frame.
    Raises MappingError if a coordinate would be read in a frame that is not its own.
    """
    if next(find_instances(data, Coordinate), None) is None:
        return data
    if not _has_frame(data, schema):
        _require_frame(_get_frames(data, schema), default_frame)
    return _fill_headers(data, schema, default_frame)


def _fill_headers(data: Value, schema: MessageSchema, outer_frame: str) -> Value:
    if isinstance(data, list):
        return [_fill_headers(item, schema.item or JSON, outer_frame) for item in data]
    if not isinstance(data, dict):
        return float(data) if isinstance(data, Coordinate) else data
    frame = read_frame(data, schema)
    if _has_frame(data, schema) and (frames := _get_frames(data, schema)):
        if not frame:
            frame, *others = sorted({own_frame or outer_frame for own_frame in frames})
            if others:
                raise MappingError(f"{schema} has one frame, but the poses are in {' and '.join([frame, *others])}")
            data = set_at_path(data, get_frame_paths(schema)[0], frame)
        _require_frame(frames, frame)
    return {key: _fill_headers(part, schema.fields.get(key, JSON), frame or outer_frame) for key, part in data.items()}


def _has_frame(data: Value, schema: MessageSchema) -> bool:
    return bool(read_frame(data, schema) if schema is JSON else get_frame_paths(schema))


def _get_frames(data: Value, schema: MessageSchema) -> set[str]:
    """Return the frames under this header. That of a wrapper such as `Path` also covers poses with their own."""
    is_wrapper = schema.payload and get_frame_paths(schema)
    return {
        number.frame for number in (find_instances(data, Coordinate) if is_wrapper else _find_unframed(data, schema))
    }


def _find_unframed(data: Value, schema: MessageSchema) -> Iterator[Coordinate]:
    """Yield the coordinates in `data` that no inner message gives a frame."""
    if isinstance(data, Coordinate):
        yield data
    elif isinstance(data, dict | list):
        for key, part in data.items() if isinstance(data, dict) else enumerate(data):
            part_schema = schema.item or schema.fields.get(str(key), JSON)
            if not _has_frame(part, part_schema):
                yield from _find_unframed(part, part_schema)


def _require_frame(frames: set[str], expected: str) -> None:
    if others := frames - {"", expected}:
        raise MappingError(
            f"a pose in {min(others)} would be read as one in {expected}. Pass a pose in {expected}, "
            "map the pose's frame to a field, or give the skill a workspace in the server's frame"
        )
