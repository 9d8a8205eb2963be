"""Operations on poses, for the gate and for the functions `distance`, `offset` and `transform`."""

import math
from collections.abc import Mapping

from bt_agent.expressions.anchors import attach_anchor, get_anchor, merge_frames, replace_frame
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.frames import get_frame, to_coordinate
from bt_agent.expressions.quantities import attach_units, create_quantity
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import round_float
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Value, format_truncated
from bt_agent.geometry.transform import (
    ANGLES,
    AXES,
    FIXED_FRAME,
    LookupResult,
    MissingTransform,
    Transform,
    TransformLookup,
    get_position,
)

type Pose = dict[str, Value]

POSE = ValueType(type="pose")
_ROUNDING_ERROR = 1e-9  # Metres and radians. A frame that has moved by less is where it was.


class TransformError(EvaluationError):
    """No transform locates the frame `source` in the frame `target`."""

    def __init__(self, source: str, target: str, missing: MissingTransform) -> None:
        is_measured = isinstance(get_anchor(source), Transform) and source == target
        subject = f"{source[:80]!r}{', where it was measured,' if is_measured else ''} to {target[:80]!r}"
        qualifier = "fresh " if missing.is_stale else ""
        super().__init__("stale_state", f"There is no {qualifier}transform from {subject}: {missing.cause}.")
        self.is_stale = missing.is_stale


def get_pose_frame(pose: Mapping[str, Value], subject: str = "A pose") -> str:
    """Return the frame of a validated pose with its anchor, or an empty string. Raises EvaluationError."""
    frames = list(filter(None, [pose.get("frame"), *map(get_frame, pose.values())]))
    if other_frame := next((frame for frame in frames if frame != frames[0]), None):
        cause = f"{subject} is in the frame {frames[0][:80]!r}, but has a coordinate from {other_frame[:80]!r}"
        raise EvaluationError("outside_zone", f"{cause}. Take all its coordinates from one frame.")
    return merge_frames(frames) if frames else ""


def locate_frame(frame: str, target: str, look_up: TransformLookup) -> Transform:
    """Return the pose of `frame`, at its anchor if it has one, in `target` as that is now. Raises TransformError."""
    anchor = get_anchor(frame)
    result = anchor if isinstance(anchor, MissingTransform) else _follow_anchor(frame, anchor, target, look_up)
    if isinstance(result, MissingTransform):
        raise TransformError(frame, target, result)
    return Transform(result.frame) if result.is_close(Transform(result.frame), _ROUNDING_ERROR) else result


def anchor_frame(frame: str, look_up: TransformLookup) -> str:
    """Return `frame` anchored where it is now; unchanged if it has an anchor, is the fixed frame, or is not located."""
    anchor = None if get_anchor(frame) else look_up(frame, FIXED_FRAME)
    return attach_anchor(frame, anchor) if isinstance(anchor, Transform) and anchor.frame != frame else frame


def express_pose(pose: Pose, frame: str, target: str, look_up: TransformLookup) -> Pose:
    """Return `pose`, which is in `frame`, in `target` as that is now. Raises TransformError."""
    transform = locate_frame(frame, target, look_up)
    if transform != Transform(target):
        pose = transform.compose(Transform.from_pose(pose)).to_pose()
    return dict(replace_frame(pose, anchor_frame(str(target), look_up)))


def compute_distance(look_up: TransformLookup, first: Value, second: Value) -> Value:
    """Return the distance between two poses. One without a frame is in that of the other."""
    poses = [_to_pose(first), _to_pose(second)]
    frames, positions = list(map(get_pose_frame, poses)), list(map(get_position, poses))
    anchors = list(map(get_anchor, frames))
    if all(frames) and (frames[0] != frames[1] or anchors[0] != anchors[1]):
        target = next((anchor.frame for anchor in anchors if isinstance(anchor, Transform)), frames[1])
        positions = [
            locate_frame(frame, target, look_up).apply(position)
            for frame, position in zip(frames, positions, strict=True)
        ]
    return create_quantity(round_float(math.dist(*positions)), "m")


def offset_pose(value: Value, **components: Value) -> Value:
    """Return a pose translated along its own axes, and then rotated about them."""
    pose, step = _to_pose(value), _to_pose({"x": 0, "y": 0} | components)
    return _to_result(Transform.from_pose(pose).compose(Transform.from_pose(step)).to_pose(), get_pose_frame(pose))


def transform_pose(look_up: TransformLookup, value: Value, target: Value) -> Value:
    pose = _to_pose(value)
    if not (target and isinstance(target, str)):
        raise EvaluationError("wrong_type", f"{format_truncated(target)} is not the name of a frame.")
    if not (frame := get_pose_frame(pose)):
        raise EvaluationError("wrong_type", f"{format_truncated(value)} has no frame to transform from. Give it one.")
    result = express_pose(pose, frame, target, look_up)
    return _to_result(result, result["frame"])


def _follow_anchor(frame: str, anchor: Transform | None, target: str, look_up: TransformLookup) -> LookupResult:
    if anchor is None:
        return Transform(str(target)) if frame == target else look_up(frame, target)
    root = look_up(anchor.frame, FIXED_FRAME)
    if not isinstance(root, Transform) or root.frame != anchor.frame:
        return MissingTransform(f"the pose was measured before tf had a parent for {anchor.frame}. Measure it again")
    result = root if anchor.frame == target else look_up(anchor.frame, target)
    return result.compose(anchor) if isinstance(result, Transform) else result


def _to_pose(value: Value) -> Pose:
    validator = ValueValidator()
    pose: Pose = validator.validate_value(value, POSE, "pose")
    if validator.diagnostics:
        raise EvaluationError("wrong_type", validator.diagnostics[0].message)
    return pose


def _to_result(pose: Pose, frame: str) -> Value:
    """Return a pose that has a value for every field, with units."""
    components = {name: to_coordinate(float(pose.get(name) or 0), frame) for name in AXES + ANGLES}
    return attach_units(components | {"frame": frame or None}, POSE)
