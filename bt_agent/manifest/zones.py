"""Zones: boxes and polygons in one frame."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from bt_agent.documents.model import StrictModel
from bt_agent.expressions.values import Value, format_value
from bt_agent.geometry.transform import AXES, Vector, get_position

if TYPE_CHECKING:
    from shapely import Geometry


def _check_interval(interval: list[float]) -> list[float]:
    if interval[0] > interval[1]:
        raise ValueError(f"The lower bound {interval[0]:g} is above the upper bound {interval[1]:g}. Swap them")
    return interval


Pair = Annotated[list[float], Field(min_length=2, max_length=2)]
Interval = Annotated[Pair, AfterValidator(_check_interval)]


class Zone(StrictModel):
    """A box or polygon, including its boundary. With `skills`, it governs those alone."""

    description: str = ""
    frame: str = "map"
    x: Interval | None = None
    y: Interval | None = None
    z: Interval | None = None
    polygon: list[Pair] | None = Field(None, min_length=3)
    forbidden: bool = False
    skills: list[str] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if (self.x or self.y) if self.polygon else not (self.x and self.y):
            raise ValueError("A zone is either a box, with both x and y, or a polygon")
        if self.polygon and not self._outline.is_valid:
            raise ValueError("The polygon crosses itself or has no area. List its vertices in order around the edge")
        return self

    @cached_property
    def _outline(self) -> "Geometry":
        from shapely import MultiPoint, Polygon

        return Polygon(self.polygon) if self.polygon else MultiPoint([*product(self.x or (), self.y or ())]).convex_hull

    def applies_to(self, skill_name: str) -> bool:
        """Return whether this zone governs a skill that does not name it as its workspace."""
        return skill_name in self.skills if self.skills else self.forbidden

    def contains_pose(self, pose: Mapping[str, Value]) -> bool:
        """Return whether `pose`, in this zone's frame, is inside. A missing `z` is sent as 0, so it is tested as 0."""
        return self.contains_position(get_position(pose))

    def contains_position(self, position: Vector) -> bool:
        intervals = zip((self.x, self.y, self.z), position, strict=True)
        if not all(interval[0] <= value <= interval[1] for interval, value in intervals if interval):
            return False
        if self.polygon is None:
            return True
        from shapely import intersects_xy

        return bool(intersects_xy(self._outline, *position[:2]))

    def covers_segment(self, start: Vector, end: Vector) -> bool:
        """Return whether every point of the straight line from `start` to `end` is inside."""
        if not (self.contains_position(start) and self.contains_position(end)):
            return False
        return self.polygon is None or bool(self._outline.covers(_project_segment(start, end, 0, 1)))

    def intersects_segment(self, start: Vector, end: Vector) -> bool:
        """Return whether any point of the straight line from `start` to `end` is inside."""
        low, high = self.z or (-math.inf, math.inf)
        if rise := end[2] - start[2]:
            first, last = sorted(((low - start[2]) / rise, (high - start[2]) / rise))
        else:
            first, last = (0, 1) if low <= start[2] <= high else (1, 0)
        first, last = max(first, 0), min(last, 1)
        return first <= last and bool(self._outline.intersects(_project_segment(start, end, first, last)))

    def format_extent(self) -> str:
        spans = [f"{axis} {span[0]:g} to {span[1]:g}" for axis in AXES if (span := getattr(self, axis))]
        return ", ".join([f"corners {format_value(self.polygon)[:200]}", *spans] if self.polygon else spans)


def _project_segment(start: Vector, end: Vector, *fractions: float) -> "Geometry":
    """Return the part of a segment between two `fractions` of its length, in the xy plane. It may be a point."""
    from shapely import multipoints

    points = [[start[axis] + (end[axis] - start[axis]) * fraction for axis in (0, 1)] for fraction in fractions]
    return multipoints(points).convex_hull
