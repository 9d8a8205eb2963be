"""The tf tree with its recent history. Times are ROS times in seconds, as in message stamps."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Callable

from bt_agent.geometry.transform import (
    FIXED_FRAME,
    Components,
    LookupResult,
    MissingTransform,
    Transform,
    interpolate_components,
)

MAX_FRAMES = 10_000
QUATERNION_TOLERANCE = 0.01  # Of its squared norm, as in tf2.
MIN_CLOCK_RESET = 0.5  # Seconds by which the clock must jump back to count as a simulator's reset.
_WIDTH = 7  # The length of `Components`.


class _Edge:
    """The samples of one frame's pose in `parent`, ordered by stamp. A static edge has one, and no stamps."""

    __slots__ = ("components", "created_at", "parent", "stamps", "updated_at")

    def __init__(self, parent: str, created_at: float) -> None:
        self.parent, self.created_at = parent, created_at
        self.stamps, self.components = array("d"), array("d")
        self.updated_at = math.inf  # The latest stamp, or its time of arrival if it was postdated.

    def get_sample(self, index: int) -> Components:
        return self.components[index * _WIDTH : (index + 1) * _WIDTH]


class TransformBuffer:
    """Not thread-safe.

    Attributes:
        fix_hint: A sentence that is appended to the cause when two frames are not connected.
    """

    def __init__(self, clock: Callable[[], float], max_age: float, history: float, fixed_frame: str | None) -> None:
        self.max_age, self.fix_hint = max_age, ""
        self._clock, self.history, self.fixed_frame = clock, history, fixed_frame
        self._edges: dict[str, _Edge] = {}  # By child frame.
        self._last_time = -math.inf

    @property
    def frame_count(self) -> int:
        return len(self._edges)

    @property
    def frames(self) -> set[str]:
        return {*self._edges, *(edge.parent for edge in self._edges.values())}

    def get_parent(self, frame: str) -> str | None:
        return edge.parent if (edge := self._edges.get(frame)) else None

    def read_clock(self) -> float:
        """Return the time. If it has jumped back, mark each moving frame as stale until its next sample."""
        now, last_time = self._clock(), self._last_time
        self._last_time = now
        if now < last_time - MIN_CLOCK_RESET:
            for edge in (edge for edge in self._edges.values() if edge.stamps):
                edge.updated_at = -math.inf
        return now

    def add_transform(self, parent: str, child: str, components: Components, stamp: float | None, now: float) -> None:
        """Store the pose of `child` in `parent`, which is static without a `stamp`. Ignore one that tf2 would."""
        parent, child = parent.removeprefix("/"), child.removeprefix("/")
        is_valid = math.isfinite(sum(components)) and abs(math.hypot(*components[3:]) ** 2 - 1) < QUATERNION_TOLERANCE
        edge = self._edges.get(child)
        if not (is_valid and parent and child and parent != child and (edge or len(self._edges) < MAX_FRAMES)):
            return
        if not edge or stamp is None or not self._can_extend(edge, parent, stamp):
            edge = self._edges[child] = _Edge(parent, now)
        stamps = edge.stamps
        if stamp is None:
            edge.components.extend(components)
        elif not stamps or stamp > stamps[-1]:
            stamps.append(stamp)
            edge.components.extend(components)
            edge.updated_at = min(stamp, now)
            if stamp - stamps[0] > 1.25 * self.history:  # Deleting in batches takes constant time for each sample.
                count = bisect_left(stamps, stamp - self.history)
                del stamps[:count], edge.components[: count * _WIDTH]
                edge.created_at = math.inf
        elif stamps[index := bisect_left(stamps, stamp)] != stamp:
            stamps.insert(index, stamp)
            edge.components[index * _WIDTH : index * _WIDTH] = array("d", components)

    def remove_frame(self, child: str) -> None:
        self._edges.pop(child.removeprefix("/"), None)

    def look_up_transform(
        self, source: str, target: str, stamp: float | None = None, *, can_extrapolate: bool = False
    ) -> LookupResult:
        """Return the pose of the frame `source` in the frame `target`.

        Args:
            stamp: The time to interpolate at. If None, the latest samples are used, unless one is stale.
            can_extrapolate: Whether the latest sample also serves a `stamp` that is up to `max_age` after it.
        """
        path = self._find_path(source, target)
        if isinstance(path, MissingTransform):
            return path
        target, ancestor, *branches = path
        now, transforms = self.read_clock(), []
        for frames in branches:
            chain = []
            for frame in frames:
                sample = self._sample_edge(edge := self._edges[frame], stamp, now, can_extrapolate)
                if isinstance(sample, str):
                    return MissingTransform(f"{edge.parent} -> {frame} {sample}", is_stale=True)
                chain.append(sample)
            transforms.append(Transform.from_chain(ancestor, chain))
        return transforms[1].invert(target).compose(transforms[0])

    def get_age(self, source: str, target: str) -> float:
        """Return the seconds since the least recent update between two frames."""
        path, now = self._find_path(source, target), self.read_clock()
        if isinstance(path, MissingTransform):
            return math.inf
        return max([0.0, *(now - self._edges[frame].updated_at for frame in path[2] + path[3])])

    def list_ancestors(self, frame: str) -> list[str]:
        """Return `frame` and its ancestors. The last is the root, unless they form a cycle."""
        frames = {frame: None}
        while (edge := self._edges.get(frame)) and edge.parent not in frames:
            frames[frame := edge.parent] = None
        return list(frames)

    def _can_extend(self, edge: _Edge, parent: str, stamp: float) -> bool:
        """Return whether a sample continues the history of `edge`, rather than replacing it."""
        is_same_clock = edge.updated_at > -math.inf and bool(edge.stamps) and stamp >= edge.stamps[-1] - self.history
        return is_same_clock and edge.parent == parent

    def _find_path(self, source: str, target: str) -> tuple[str, str, list[str], list[str]] | MissingTransform:
        """Return the target, the nearest common ancestor, and the frames from there down to `source` and `target`."""
        source_frames = self.list_ancestors(source.removeprefix("/"))
        target = (self.fixed_frame or source_frames[-1]) if target == FIXED_FRAME else target
        target_frames = self.list_ancestors(target.removeprefix("/"))
        roots = source_frames[-1], target_frames[-1]
        if cyclic_frames := [root for root in roots if root in self._edges]:
            return self._build_failure(f"the tf tree has a cycle through {cyclic_frames[0]}")
        if roots[0] != roots[1]:
            known_frames = self.frames
            unknown = " or ".join(repr(root[:80]) for root in roots if root not in known_frames)
            return self._build_failure(
                f"tf has no frame {unknown}" if unknown else f"their trees have the roots {' and '.join(roots)}"
            )
        ancestor = next(frame for frame in source_frames if frame in target_frames)
        source_branch, target_branch = (each[: each.index(ancestor)][::-1] for each in (source_frames, target_frames))
        return target, ancestor, source_branch, target_branch

    def _sample_edge(self, edge: _Edge, stamp: float | None, now: float, can_extrapolate: bool) -> Components | str:
        """Return the transform at `stamp`, or the clause that says why there is none."""
        stamps, limit = edge.stamps, f"tf.max_age is {self.max_age:g} s"
        if not stamps:
            return edge.components
        if edge.updated_at == -math.inf:
            return "has had no update since the clock jumped back"
        if stamp is None:
            age = now - edge.updated_at
            return edge.get_sample(len(stamps) - 1) if age <= self.max_age else f"is {age:.3g} s old, and {limit}"
        index = bisect_left(stamps, stamp)
        if index == len(stamps):
            is_usable = can_extrapolate and stamp - stamps[-1] <= self.max_age
            return edge.get_sample(index - 1) if is_usable else f"ends {stamp - stamps[-1]:.3g} s before its stamp"
        if stamps[index] == stamp:
            return edge.get_sample(index)
        if index == 0:
            # A localiser such as AMCL postdates its samples, so its first one also covers the time since it arrived.
            is_postdated = max(edge.created_at, stamps[0] - 2 * self.max_age) <= stamp
            cause = f"begins {stamps[0] - stamp:.3g} s after its stamp, and tf.history is {self.history:g} s"
            return edge.get_sample(0) if is_postdated else cause
        if (gap := stamps[index] - stamps[index - 1]) > self.max_age:
            return f"has a gap of {gap:.3g} s at its stamp, and {limit}"
        fraction = (stamp - stamps[index - 1]) / gap
        return interpolate_components(edge.get_sample(index - 1), edge.get_sample(index), fraction)

    def _build_failure(self, cause: str) -> MissingTransform:
        return MissingTransform(f"{cause}. {self.fix_hint}".rstrip(". "))
