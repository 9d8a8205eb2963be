"""Check the poses and the relative motion of one call against its zones, and express each pose as it is sent."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from bt_agent.diagnostics import Diagnostic, SpeakableMessage
from bt_agent.expressions.anchors import MAX_DRIFT, get_anchor
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.frames import Coordinate, find_instances, propagate_frame
from bt_agent.expressions.poses import Pose, TransformError, express_pose, get_pose_frame, locate_frame
from bt_agent.expressions.templates import find_placeholders, find_references, substitute_references
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Placeholder, Scope, Template, format_value
from bt_agent.geometry.transform import AXES, Transform, TransformLookup, Vector, get_position
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.manifest.zones import Zone
from bt_agent.safety.poses import KnownPoses, select_poses


@dataclass(slots=True)
class ZoneChecker:
    """Collects the errors of one call. Each diagnostic's `path` is the label of the value.

    Attributes:
        transform_errors: The checks for which `look_up` had no transform. They are not among the `diagnostics`.
    """

    manifest: Manifest
    skill: Skill
    look_up: TransformLookup
    diagnostics: list[Diagnostic] = field(default_factory=list)
    transform_errors: list[Diagnostic] = field(default_factory=list)
    _zones: dict[str, Zone] = field(init=False)
    _coordinates: list[Coordinate] = field(default_factory=list)  # Those outside any pose.

    def __post_init__(self) -> None:
        self._zones = self.manifest.get_zones(self.skill)

    def check_arguments(self, args: dict[str, Template]) -> dict[str, Template]:
        """Check the poses in well-typed `args`, except placeholders. Return `args` with each pose as it is sent."""
        checked = dict(args)
        for name, value in args.items():
            if name in self.skill.pose_inputs:
                declared = self.skill.input_schema[name]
                checked[name] = self._check_value(value, declared, name, self.find_request_frame(name, args))
            elif self.manifest.uses_tf:
                self._coordinates += find_instances(value, Coordinate)
        if len(self._coordinates) > 1:  # One coordinate alone is a length or an angle.
            self._check_drift()
        return checked

    def check_member(self, name: str, member: str, pose: Pose) -> None:
        """Check `pose` as that of `member`, a value of the input `name`."""
        self._check_named_pose(pose, name, member, self.find_request_frame(name, {}))

    def check_ids(self, args: Scope, known: KnownPoses) -> None:
        """Check the pose that an earlier result returned with each id in `args`."""
        workspace = next((name for name, zone in self._zones.items() if not zone.forbidden), None)
        for name in self.manifest.find_id_inputs(self.skill) if self._zones else ():
            if name not in args:
                continue
            poses = select_poses(name, known.get(str(args[name]), {}))
            subject = f"{name} {format_value(args[name])[:80]}"
            if workspace and not poses:
                fix_hint = "Pass an id that an earlier result gave with a pose."
                self._add_error(name, f"{subject} has no known pose, so it may lie outside {workspace}. {fix_hint}")
            for pose in poses:
                self._check_zones(pose, pose.get("frame") or self._default_frame, name, subject)

    def check_motion(self, args: Scope) -> None:
        """Check the straight line along which the skill's relative `motion` moves the origin of its frame."""
        motion = self.skill.motion
        if not (motion and motion.is_translation and self._zones):
            return
        subject = f"The motion of {self.skill.name}"
        with self._collect_errors(None, f"{subject} has no value"):
            displacement = get_position(self.skill.compute_displacement(args))
            for name, zone in self._zones.items():
                with self._collect_errors(None, f"{subject} cannot be checked against the zone {name}"):
                    origin = locate_frame(motion.frame, zone.frame, self.look_up)
                    start, end = origin.apply((0.0, 0.0, 0.0)), origin.apply(displacement)
                    if zone.intersects_segment(start, end) if zone.forbidden else not zone.covers_segment(start, end):
                        path = f"from {_format_position(start)} to {_format_position(end)} in {zone.frame!r}"
                        relation = "enters the forbidden zone" if zone.forbidden else "leaves the workspace"
                        cause = f"{subject}, {path}, {relation} {name} ({zone.format_extent()})"
                        fix_hint = "Move a shorter distance, or in another direction."
                        template = f"That move {relation} {{:words}}. {fix_hint}"
                        self._add_error(None, SpeakableMessage(f"{cause}. {fix_hint}", template, name))

    @property
    def _default_frame(self) -> str:
        return next((zone.frame for zone in self._zones.values()), "")

    def find_request_frame(self, name: str, args: Scope) -> Template:
        """Return the `frame_id` that the interface's `request` sets for the input `name`."""
        request = self.skill.interface.request
        for path, template in request.items():
            if path.rpartition(".")[2] == "frame_id" and all(
                reference.name != name for reference in find_references(template)
            ):
                prefix = path.removesuffix("frame_id").removesuffix("header.")
                siblings = [value for key, value in request.items() if f"{key}.".startswith(prefix)]
                if prefix in ("", f"{name}.") or any(reference.name == name for reference in find_references(siblings)):
                    return substitute_references(template, dict.fromkeys(self.skill.input_schema) | dict(args))
        return None

    def _check_value(self, value: Template, declared: ValueType, label: str, request_frame: Template) -> Template:
        if value is None or isinstance(value, Placeholder):
            return value
        if declared.type == "pose":
            return self._check_pose(value, label, request_frame or declared.frame)
        if declared.items:
            return [
                self._check_value(item, declared.items, f"{label}[{index}]", request_frame)
                for index, item in enumerate(value)
            ]
        if fields := declared.fields:
            return {
                key: self._check_value(part, fields[key], f"{label}.{key}", request_frame)
                for key, part in value.items()
            }
        if declared.members and (pose := declared.members[value].pose):
            self._check_named_pose(pose, label, f"{label} {format_value(value)}", request_frame)
        self._coordinates += find_instances(value, Coordinate)
        return value

    def _check_pose(self, pose: Pose, label: str, target: Template) -> Pose:
        """Check `pose`, and return it in the frame `target`, or else in its own frame as that is now."""
        frame = propagate_frame(pose).get("frame") or target or self._default_frame
        if not frame or isinstance(frame, Placeholder) or isinstance(target, Placeholder):
            return pose
        with self._collect_errors(label, f"{label} cannot be sent"):
            frame = get_pose_frame(pose | {"frame": frame}, label)
            error_count = len(self.transform_errors)
            self._check_zones(pose, frame, label, label)
            if any(find_placeholders(pose)):  # The validator cannot compute what the gate will send.
                return dict.fromkeys(pose, next(find_placeholders(pose))) if target and target != frame else pose
            if len(self.transform_errors) == error_count:
                return express_pose(pose, frame, target or frame, self.look_up)
        return pose

    def _check_named_pose(self, pose: Pose, label: str, subject: str, request_frame: Template) -> None:
        """Check the pose of a member, which the back end sends as it is written."""
        frame = pose.get("frame") or request_frame or self._default_frame
        if isinstance(request_frame, Placeholder):
            return
        if request_frame and frame != request_frame:
            cause = f"{subject} is in the frame {frame!r}, but is sent as {request_frame!r}"
            self._add_error(label, f"{cause}. Use that frame.")
        else:
            self._check_zones(pose, frame, label, subject)

    def _check_zones(self, pose: Pose, frame: str, label: str, subject: str) -> None:
        written = {axis: pose[axis] for axis in AXES if pose.get(axis) is not None}
        for name, zone in self._zones.items():
            with self._collect_errors(label, f"{subject} cannot be checked against the zone {name}"):
                transform = locate_frame(frame, zone.frame, self.look_up)
                if any(find_placeholders(written)):
                    continue
                position = transform.apply(get_position(written))
                if zone.contains_position(position) == zone.forbidden:
                    location = format_value(written)
                    if transform != Transform(frame):
                        location += f" in {frame!r}, which is {_format_position(position)} in {zone.frame!r},"
                    relation = "inside the forbidden zone" if zone.forbidden else "outside the workspace"
                    fix_hint = f"Choose a pose {'outside' if zone.forbidden else 'inside'} it."
                    cause = f"{subject} at {location} is {relation} {name} ({zone.format_extent()})"
                    template = f"{{:input}} is {relation} {{:words}}"
                    self._add_error(label, SpeakableMessage(f"{cause}. {fix_hint}", template, label, name))

    def _check_drift(self) -> None:
        """Reject coordinates in number inputs, which cannot be transformed, if their frame has moved."""
        frames = {(each.frame, get_anchor(each.frame)): each.frame for each in self._coordinates if each.frame}
        for frame in frames.values():
            with self._collect_errors(None, f"The coordinates of {self.skill.name} cannot be sent"):
                if not locate_frame(frame, frame, self.look_up).is_close(Transform(frame), MAX_DRIFT):
                    cause = f"{self.skill.name} has coordinates from before the frame {frame!r} moved"
                    self._add_error(None, f"{cause}. Take them from transform(pose, {frame!r}), or pass a pose.")

    @contextmanager
    def _collect_errors(self, label: str | None, subject: str) -> Iterator[None]:
        try:
            yield
        except TransformError as error:
            code = error.diagnostic.code if error.is_stale else "outside_zone"
            self.transform_errors.append(Diagnostic(code, f"{subject}. {error}", path=label))
        except EvaluationError as error:
            self.diagnostics.append(Diagnostic(error.diagnostic.code, f"{subject}. {error}", path=label))

    def _add_error(self, label: str | None, message: str) -> None:
        self.diagnostics.append(Diagnostic("outside_zone", message, path=label))


def _format_position(position: Vector) -> str:
    return format_value({axis: round(value, 3) for axis, value in zip(AXES, position, strict=True)})
