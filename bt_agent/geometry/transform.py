"""Rigid transforms, and their conversion from and to poses and the fields of `geometry_msgs/Transform`."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple, Self

type Vector = tuple[float, float, float]
# A homogeneous 4 x 4 matrix in row-major order.
type Matrix = tuple[float, ...]
# A translation followed by a quaternion: x, y, z, qx, qy, qz, qw.
type Components = Sequence[float]

AXES = ("x", "y", "z")
ANGLES = ("roll", "pitch", "yaw")  # About the fixed x, y and z axes, as in tf2.
IDENTITY: Matrix = tuple(float(row == column) for row in range(4) for column in range(4))
_DECIMALS = 12  # Of a pose, so that rounding errors do not move one across the boundary of a zone.


class Transform(NamedTuple):
    """The position and orientation, in `frame`, of a pose or of another frame."""

    frame: str
    matrix: Matrix = IDENTITY

    @classmethod
    def from_pose(cls, pose: Mapping[str, Any]) -> Self:
        """Convert a pose in metres and radians. A missing component is 0."""
        from scipy.spatial.transform import Rotation

        rows = Rotation.from_euler("xyz", [pose.get(name) or 0.0 for name in ANGLES]).as_matrix().tolist()
        numbers = (number for row, length in zip(rows, get_position(pose), strict=True) for number in (*row, length))
        return cls(pose.get("frame") or "", (*numbers, *IDENTITY[12:]))

    @classmethod
    def from_chain(cls, frame: str, chain: Sequence[Components]) -> Self:
        """Compose the transforms in `chain`. The first is in `frame`, and each is the parent of the next."""
        return cls(frame, _compose_chain(tuple(map(tuple, chain))) if chain else IDENTITY)

    def to_pose(self) -> dict[str, Any]:
        """Return all six components, and the frame. At gimbal lock, roll is 0."""
        (xx, xy, xz, x), (yx, yy, yz, y), (zx, zy, zz, z) = (self.matrix[start : start + 4] for start in (0, 4, 8))
        roll = math.atan2(_round_component(zy), _round_component(zz))
        sine, cosine = math.sin(roll), math.cos(roll)
        pitch = math.atan2(-zx, math.hypot(xx, yx))
        yaw = math.atan2(sine * xz - cosine * xy, cosine * yy - sine * yz)
        components = map(_round_component, (x, y, z, roll, pitch, yaw))
        return {**dict(zip(AXES + ANGLES, components, strict=True)), "frame": self.frame}

    def to_components(self) -> Components:
        from scipy.spatial.transform import Rotation

        return [*self.matrix[3:12:4], *Rotation.from_matrix(self._to_array()[:3, :3]).as_quat().tolist()]

    def compose(self, child: "Transform") -> "Transform":
        """Return `child`, which is relative to this transform, in `frame`."""
        if IDENTITY in (self.matrix, child.matrix):
            return Transform(self.frame, child.matrix if self.matrix == IDENTITY else self.matrix)
        return Transform(self.frame, tuple((self._to_array() @ child._to_array()).ravel().tolist()))

    def invert(self, child_frame: str) -> "Transform":
        """Return the pose of `frame` in `child_frame`, the frame that this transform locates."""
        return Transform(child_frame, IDENTITY if self.matrix == IDENTITY else _invert_matrix(self.matrix))

    def apply(self, position: Vector) -> Vector:
        """Return `position`, which is relative to this transform, in `frame`."""
        if self.matrix == IDENTITY:
            return position
        x, y, z = (_round_component(math.sumprod(self.matrix[row : row + 4], (*position, 1))) for row in (0, 4, 8))
        return x, y, z

    def is_close(self, other: "Transform", tolerance: float) -> bool:
        """Return whether the two have one frame, and differ by at most `tolerance` metres and radians on each axis."""
        return self.frame == other.frame and all(
            abs(left - right) <= tolerance for left, right in zip(self.matrix, other.matrix, strict=True)
        )

    def _to_array(self) -> Any:
        import numpy as np

        return np.array(self.matrix).reshape(4, 4)


class MissingTransform(NamedTuple):
    """The result of a lookup that failed. `is_stale`: the frames are connected, but not at the requested time."""

    cause: str
    is_stale: bool = False


type LookupResult = Transform | MissingTransform
# Returns the present pose of a source frame in a target frame. The target FIXED_FRAME stands for the fixed frame.
type TransformLookup = Callable[[str, str], LookupResult]

FIXED_FRAME = ""


def get_position(pose: Mapping[str, Any]) -> Vector:
    return float(pose.get("x") or 0), float(pose.get("y") or 0), float(pose.get("z") or 0)


def interpolate_components(first: Components, second: Components, fraction: float) -> Components:
    """Interpolate the translation linearly and the rotation spherically, as tf2 does."""
    from scipy.spatial.transform import Rotation, Slerp

    translation = [start + (end - start) * fraction for start, end in zip(first[:3], second[:3], strict=True)]
    return [*translation, *Slerp([0, 1], Rotation.from_quat([first[3:], second[3:]]))(fraction).as_quat()]


def parse_lookup_result(fields: Sequence[Any]) -> LookupResult:
    """Convert the JSON array of a `LookupResult`. Raises ValueError or TypeError."""
    text, detail = fields
    if isinstance(detail, bool):
        return MissingTransform(str(text), detail)
    return Transform(str(text), tuple(float(number) for number, _ in zip(detail, IDENTITY, strict=True)))


@lru_cache(maxsize=256)  # The control loop repeats its lookups more often than tf changes.
def _compose_chain(chain: tuple[Components, ...]) -> Matrix:
    import numpy as np
    from scipy.spatial.transform import Rotation

    components, matrices = np.array(chain, dtype=float), np.zeros((len(chain), 4, 4))
    matrices[:, :3, :3] = Rotation.from_quat(components[:, 3:]).as_matrix()
    matrices[:, :3, 3], matrices[:, 3, 3] = components[:, :3], 1
    return tuple(reduce(np.matmul, matrices).ravel().tolist())


@lru_cache(maxsize=256)
def _invert_matrix(matrix: Matrix) -> Matrix:
    import numpy as np

    return tuple(np.linalg.inv(np.reshape(matrix, (4, 4))).ravel().tolist())


def _round_component(number: float) -> float:
    return round(number, _DECIMALS) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
