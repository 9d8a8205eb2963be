"""Keep a pose's frame attached to its coordinates, so that `{x: $p.x, y: $p.y}` is in the frame of `$p`."""

import sys
from collections.abc import Iterator, Mapping

from bt_agent.expressions.quantities import IntegerQuantity, Quantity
from bt_agent.expressions.values import Template, Value


class Coordinate(Quantity):
    """A component of a pose. `frame` is empty if the pose has none."""

    frame = ""


def to_coordinate(value: Value, frame: str) -> Value:
    """Attach `frame` to a number that has none. Return any other value unchanged."""
    if (
        type(value) not in (int, float, IntegerQuantity, Quantity, Coordinate)
        or get_frame(value)
        or abs(value) > sys.float_info.max
    ):
        return value
    coordinate = Coordinate(value)
    vars(coordinate).update(getattr(value, "__dict__", {}), frame=frame)
    return coordinate


def get_frame(value: Value) -> str:
    """Return the frame of a coordinate, or an empty string."""
    return value.frame if isinstance(value, Coordinate) else ""


def find_instances[T](value: Value, instance_type: type[T]) -> Iterator[T]:
    """Yield the instances of `instance_type` in `value`, at any depth."""
    if isinstance(value, instance_type):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from find_instances(item, instance_type)


def propagate_frame(pose: Mapping[str, Template]) -> dict[str, Template]:
    """Attach the pose's frame to its coordinates. A pose without a frame takes the one that its `x` and `y` share."""
    frame = pose.get("frame")
    if not frame and get_frame(pose.get("x")) == get_frame(pose.get("y")):
        frame = get_frame(pose.get("x"))
    if not (frame and isinstance(frame, str)):
        return dict(pose)
    return {name: to_coordinate(component, frame) for name, component in pose.items()} | {"frame": frame}
