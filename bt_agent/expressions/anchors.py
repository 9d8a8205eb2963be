"""Anchors keep a pose in place in the world. One is the pose of its frame in the fixed frame, when it was measured.

An anchor is an attribute of the frame's name, so it follows the pose and each coordinate wherever the frame does.
"""

from collections.abc import Callable, Iterator
from typing import Any

from bt_agent.expressions.frames import Coordinate, get_frame, propagate_frame, to_coordinate
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value
from bt_agent.geometry.transform import LookupResult, MissingTransform, Transform, parse_lookup_result

# Metres and radians by which a frame may have moved, where coordinates cannot be transformed to follow it.
MAX_DRIFT = 0.005
ANCHORS_KEY = "anchors"
_PLAIN_TYPES = frozenset({str, int, float, bool, type(None)})


class StampedFrame(str):
    """The frame of a message's header, with the header's `stamp` in seconds."""

    __slots__ = ("stamp",)
    stamp: float


class AnchoredFrame(str):
    """A frame at one instant. Its `anchor` is a `MissingTransform` if tf could not locate it then."""

    anchor: LookupResult


def attach_stamp(frame: str, stamp: float) -> str:
    stamped = StampedFrame(frame)
    stamped.stamp = stamp
    return stamped


def attach_anchor(frame: str, anchor: LookupResult) -> str:
    anchored = AnchoredFrame(frame)
    anchored.anchor = anchor
    return anchored


def get_anchor(frame: str) -> LookupResult | None:
    return frame.anchor if isinstance(frame, AnchoredFrame) else None


def merge_frames(frames: list[str]) -> str:
    """Return the frame of a value that combines coordinates from `frames`, which all have one name."""
    first, *others = [frame for frame in frames if isinstance(frame, AnchoredFrame)] or frames
    for left, right in ((get_anchor(first), get_anchor(other)) for other in others):
        if left != right and not (
            isinstance(left, Transform) and isinstance(right, Transform) and left.is_close(right, MAX_DRIFT)
        ):
            return attach_anchor(first, MissingTransform(f"it has coordinates from before and after {first} moved"))
    return first


def replace_frame(value: Value, frame: str) -> Value:
    """Return a pose or a coordinate with the same numbers, and `frame` as its frame."""
    if not isinstance(value, dict):
        return to_coordinate(float(value), frame)
    numbers = {name: float(part) for name, part in value.items() if isinstance(part, Coordinate)}
    return propagate_frame(value | numbers | {"frame": frame})


def map_frames(value: Value, declared: ValueType, convert: Callable[[str], str]) -> Value:
    """Return `value` with `convert` applied to the frame of each pose, and of each coordinate outside a pose."""
    if isinstance(value, list) and declared.items:
        return [map_frames(item, declared.items, convert) for item in value]
    if isinstance(value, dict) and (fields := declared.fields):
        return {key: map_frames(part, fields[key], convert) if key in fields else part for key, part in value.items()}
    is_pose = isinstance(value, dict) and declared.type == "pose"
    frame = (value.get("frame") or declared.frame) if is_pose else get_frame(value)
    if not (frame and isinstance(frame, str)) or (converted := convert(frame)) is frame:
        return value
    return replace_frame(value, converted)


def serialise_anchors(record: dict[str, Value]) -> dict[str, Value]:
    """Return `record` with a list of its anchors, which JSON would otherwise drop."""
    fields = {key: value for key, value in record.items() if key != "manifest"}  # It is large, and has no anchor.
    anchors = [[path, str(frame), frame.anchor] for path, frame in _find_anchored_frames(fields, ())]
    return {**record, ANCHORS_KEY: anchors} if anchors else record


def restore_anchors(record: dict[str, Any]) -> dict[str, Any]:
    """Undo `serialise_anchors` in place. Raises LookupError, TypeError or ValueError if the list is damaged."""
    for (*parents, key), frame, anchor in record.pop(ANCHORS_KEY, ()):
        container = record
        for parent in parents:
            container = container[parent]
        container[key] = replace_frame(container[key], attach_anchor(frame, parse_lookup_result(anchor)))
    return record


def _find_anchored_frames(
    container: dict[str, Value] | list[Value], path: tuple[Value, ...]
) -> Iterator[tuple[tuple[Value, ...], AnchoredFrame]]:
    """Yield each anchored pose or coordinate under `container`, with its path."""
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        if type(value) in _PLAIN_TYPES:
            continue
        frame = get_frame(value.get("x") if isinstance(value, dict) and "frame" in value else value)
        if isinstance(frame, AnchoredFrame):
            yield (*path, key), frame
        elif isinstance(value, (dict, list)):
            yield from _find_anchored_frames(value, (*path, key))
