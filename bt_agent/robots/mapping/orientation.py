"""Conversions between quaternions and roll, pitch and yaw: rotations about the fixed x, y and z axes, as in tf2."""

import math
from collections.abc import Mapping

from bt_agent.expressions.quantities import Quantity
from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.schema import MappingError

ANGLES = ("roll", "pitch", "yaw")
MAX_PLANAR_TILT = 0.02  # Radians. An orientation that is tilted by less may be reduced to its yaw.
_GIMBAL_LOCK_TOLERANCE = 1e-12


class TiltedYaw(Quantity):
    """The yaw of a quaternion that was tilted by `tilt` radians. It can be tested, but not sent."""

    tilt = 0.0


def to_quaternion(angles: Mapping[str, Value]) -> dict[str, float]:
    """Convert `angles` to a quaternion. A missing angle is 0."""
    halves = [(angles.get(name) or 0.0) / 2 for name in ANGLES]
    (cr, cp, cy), (sr, sp, sy) = map(math.cos, halves), map(math.sin, halves)
    return {
        "x": sr * cp * cy - cr * sp * sy,
        "y": cr * sp * cy + sr * cp * sy,
        "z": cr * cp * sy - sr * sp * cy,
        "w": cr * cp * cy + sr * sp * sy,
    }


def to_angles(quaternion: Mapping[str, Value]) -> dict[str, float]:
    """Convert a quaternion, which need not be normalised, to angles. At gimbal lock, roll is 0.

    The half sum and half difference of roll and yaw stay accurate near gimbal lock, where `asin` does not.
    """
    x, y, z, w = (quaternion[axis] for axis in "xyzw")
    if not all(map(math.isfinite, (x, y, z, w))):
        return dict.fromkeys(ANGLES, math.nan)
    half_sum, sum_norm = math.atan2(z + x, w - y), math.hypot(z + x, w - y)
    half_difference, difference_norm = math.atan2(z - x, w + y), math.hypot(z - x, w + y)
    if sum_norm < _GIMBAL_LOCK_TOLERANCE * difference_norm:
        half_sum = half_difference
    elif difference_norm < _GIMBAL_LOCK_TOLERANCE * sum_norm:
        half_difference = half_sum
    return {
        "roll": math.remainder(half_sum - half_difference, math.tau),
        "pitch": 2 * math.atan2(difference_norm - sum_norm, difference_norm + sum_norm),
        "yaw": math.remainder(half_sum + half_difference, math.tau),
    }


def to_yaw(quaternion: Mapping[str, Value]) -> float:
    """Return the yaw, as a `TiltedYaw` if it does not represent the whole orientation."""
    angles = to_angles(quaternion)
    if not (tilt := compute_tilt(angles)) > MAX_PLANAR_TILT:
        return angles["yaw"]
    yaw = TiltedYaw(angles["yaw"])
    yaw.tilt = tilt
    return yaw


def compute_tilt(angles: Mapping[str, Value]) -> float:
    """Return the angle between the rotated z axis and the fixed one, in radians."""
    return math.acos(math.cos(angles.get("roll") or 0.0) * math.cos(angles.get("pitch") or 0.0))


def require_planar(pose: Mapping[str, Value]) -> None:
    """Raise MappingError if sending only the yaw would lose the pose's tilt."""
    if (tilt := compute_tilt(pose)) > MAX_PLANAR_TILT:
        raise MappingError(
            f"the pose is tilted by {tilt:.3g} rad (the maximum is {MAX_PLANAR_TILT}), but only its yaw is sent. "
            "Map the whole pose, or pass one without roll and pitch"
        )
