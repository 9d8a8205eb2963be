"""Record the robot's measured pose as a member of a waypoint file."""

import fcntl
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bt_agent.diagnostics import AgentError, suggest_name
from bt_agent.documents.atomic import write_atomically
from bt_agent.documents.editing import update_document
from bt_agent.documents.reader import parse_document, read_bytes, to_yaml_bytes
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.poses import Pose, express_pose, locate_frame
from bt_agent.expressions.types import Member
from bt_agent.expressions.values import Reference, State
from bt_agent.geometry.transform import TransformLookup
from bt_agent.manifest.loader import load_manifest
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.waypoint_files import (
    BASE_FRAMES,
    WaypointReader,
    find_pose_variable,
    find_target_inputs,
    set_member,
)
from bt_agent.robots.mapping.calls import get_default_frame
from bt_agent.safety.zones import ZoneChecker
from bt_agent.speech.causes import CauseExplainer
from bt_agent.tasks.waypoint import Waypoint

MAX_NAME_LENGTH = 64
_DECIMALS = 3  # Of metres and of radians.
_SPATIAL_FIELDS = ("z", "roll", "pitch")
_PLACEHOLDER = b"'?': {pose: {x: 0, y: 0}}"  # A member that no waypoint's name matches.


class PoseUnavailableError(AgentError):
    """The robot's pose has no fresh measurement."""

    exit_code = 1


def to_member_name(text: str) -> str:
    """Return `text` if it is an identifier, and else its words in snake case, such as `linen_cupboard`."""
    name = text if text.isidentifier() else _to_snake_case(text)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise AgentError(f"name is {text[:100]!r}; expected 1 to {MAX_NAME_LENGTH} letters or digits.")
    return name


def load_with_waypoints(
    manifest_path: str | Path, waypoints: Sequence[Waypoint], read_file: WaypointReader = read_bytes
) -> Manifest:
    """Load a manifest as if `waypoints` were in their files. Raises InvalidError."""
    manifest = load_manifest(manifest_path, read_file)  # Only a valid file can be edited.
    if not waypoints:
        return manifest
    return load_manifest(
        manifest_path, lambda path: _insert_waypoints(to_yaml_bytes(read_file(path), path), path, waypoints)
    )


@dataclass(frozen=True)
class WaypointRecorder:
    """Measures and saves the waypoint `name`. Each step reads the files again, and raises AgentError.

    Args:
        type_name: The named set. It may be None if only one set has a file.
        can_replace: Whether a member that has this name or alias may be moved.
        simulated_waypoints: Further members, which are in no file.
    """

    manifest_path: str | Path
    name: str
    type_name: str | None = None
    can_replace: bool = False
    simulated_waypoints: Sequence[Waypoint] = ()

    def load_manifest(self) -> Manifest:
        """Load the manifest, in which a missing or empty waypoint file has a placeholder member."""

        def read_file(path: Path) -> bytes:
            content = _read_content(path)
            return content if content and parse_document(content, str(path)) else _PLACEHOLDER

        manifest = load_with_waypoints(self.manifest_path, self.simulated_waypoints, read_file)
        self._find_member(manifest, self._select_type(manifest))
        return manifest

    def measure_waypoint(self, manifest: Manifest, state: State, look_up: TransformLookup) -> Waypoint:
        """Return the waypoint at the robot's pose, in the frame of the other members. Nothing is written."""
        type_name = self._select_type(manifest)
        member, frame = self._find_member(manifest, type_name), _select_frame(manifest, type_name, look_up)
        try:
            pose = _measure_pose(manifest, type_name, frame, state, look_up)
        except EvaluationError as error:
            raise PoseUnavailableError(f"The robot's pose is unknown. {error}") from None
        pose = {key: round(float(value), _DECIMALS) + 0.0 for key, value in pose.items()} | {"frame": frame}
        name = str(member.name) if member else to_member_name(self.name)
        alias = _remove_article(" ".join(self.name.split()))
        aliases = (alias,) if alias != name else ()
        waypoint = Waypoint(name, pose, manifest.waypoint_files[type_name].path, type_name, aliases)
        self._build_content(waypoint, look_up)
        return waypoint

    def save_waypoint(self, waypoint: Waypoint, look_up: TransformLookup) -> None:
        """Write `waypoint` to its file, atomically, if it is still valid there."""
        try:
            with _lock_directory(waypoint.path.resolve().parent):
                self.load_manifest()
                write_atomically(waypoint.path, self._build_content(waypoint, look_up))
        except OSError as error:
            raise AgentError(f"Cannot write {waypoint.path}: {error.strerror}.") from None

    def _build_content(self, waypoint: Waypoint, look_up: TransformLookup) -> bytes:
        """Return the file with `waypoint`, after checking the manifest that results."""
        content = _insert_waypoints(_read_content(waypoint.path), waypoint.path, [*self.simulated_waypoints, waypoint])
        manifest = load_manifest(
            self.manifest_path, lambda path: content if path.absolute() == waypoint.path else read_bytes(path)
        )
        _check_zones(manifest, waypoint, look_up)
        return content

    def _select_type(self, manifest: Manifest) -> str:
        names = list(manifest.waypoint_files)
        if not names:
            example = "types: {waypoint: {file: waypoints.yaml}}"
            raise AgentError(f"{manifest.robot} has no waypoint file. Declare one in its manifest, as in {example}.")
        if self.type_name is None:
            candidates = [name for name in names if any(member.pose for member in manifest.types[name])] or names
            if len(candidates) > 1:
                raise AgentError(f"The sets {' and '.join(candidates)} each have a file. Name one as the type.")
            return candidates[0]
        if self.type_name not in names:
            raise AgentError(f"The type {self.type_name} has no file; {suggest_name(self.type_name, names)}")
        return self.type_name

    def _find_member(self, manifest: Manifest, type_name: str) -> Member | None:
        """Return the member to replace. Names that differ only in case or punctuation sound the same in a goal."""
        name = _to_snake_case(to_member_name(self.name))
        for member in manifest.types[type_name]:
            if name in map(_to_snake_case, (str(member.name), *member.aliases)):
                if not self.can_replace:
                    path = manifest.waypoint_files[type_name].path
                    fix_hint = "Choose another name, or move it with bt-agent waypoint add --replace."
                    raise AgentError(f"{self.name} is already the {type_name} {member.name} in {path.name}. {fix_hint}")
                return member
        return None


def _remove_article(text: str) -> str:
    return re.sub(r"^the\s+", "", text.strip(), flags=re.IGNORECASE)


def _to_snake_case(text: str) -> str:
    text = unicodedata.normalize("NFKC", _remove_article(text)).casefold()
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"['\u2019]", "", text)))


def _read_content(path: Path) -> bytes:
    return to_yaml_bytes(read_bytes(path), path) if os.path.lexists(path) else b""


def _insert_waypoints(content: bytes, path: Path, waypoints: Sequence[Waypoint]) -> bytes:
    """Return `content` with those of `waypoints` whose file is `path`."""
    for waypoint in waypoints:
        if waypoint.path == path.absolute():
            document = set_member(parse_document(content, str(path)), waypoint.name, waypoint.pose, [*waypoint.aliases])
            content = update_document(content, document, path)
    return content


def _select_frame(manifest: Manifest, type_name: str, look_up: TransformLookup) -> str:
    """Return the frame that a request fixes, or else the one that all members share, or else the skills' default."""
    inputs = find_target_inputs(manifest, type_name)
    frames = [ZoneChecker(manifest, skill, look_up).find_request_frame(name, {}) for skill, name in inputs]
    member_frames = {member.pose.get("frame") for member in manifest.types[type_name] if member.pose}
    frames += member_frames if len(member_frames) == 1 else ()
    frames += [get_default_frame(manifest, skill) for skill, _ in inputs]
    return next((frame for frame in frames if frame and isinstance(frame, str)), "map")


def _measure_pose(manifest: Manifest, type_name: str, frame: str, state: State, look_up: TransformLookup) -> Pose:
    """Return the coordinates in `frame` of the `pose_variable`, or else of the frame that moves to a member."""
    variable = manifest.waypoint_files[type_name].pose_variable
    motions = [skill.motion for skill, _ in find_target_inputs(manifest, type_name) if skill.motion]
    child_frame = next((motion.frame for motion in motions if isinstance(motion.to, Reference)), None)
    if child_frame and manifest.uses_tf and not variable:
        pose = locate_frame(child_frame, frame, look_up).to_pose()
    elif variable := variable or (None if child_frame else find_pose_variable(manifest)):
        if not (pose := state.get(variable, {})):
            source = manifest.variables_by_key[variable].source
            raise PoseUnavailableError(f"The robot's pose is unknown: {variable} has no fresh reading. Check {source}.")
        pose = express_pose(pose, pose.get("frame") or frame, frame, look_up)
    else:
        raise AgentError(
            f"The manifest does not say how to measure a {type_name}. Give its skill a motion with to, and set "
            "tf.listen to true; or name a sensed pose as pose_variable, beside file."
        )
    member_poses = [member.pose or {} for member in manifest.types[type_name]]
    is_spatial = child_frame not in (None, *BASE_FRAMES)  # Such as an arm's tool.
    spatial_keys = [key for key in _SPATIAL_FIELDS if is_spatial or any(key in each for each in member_poses)]
    return {key: pose[key] for key in ("x", "y", *spatial_keys, "yaw") if pose.get(key) is not None}


def _check_zones(manifest: Manifest, waypoint: Waypoint, look_up: TransformLookup) -> None:
    """Raise AgentError if the gate would reject every skill that goes to `waypoint`."""
    errors = []
    for skill, name in find_target_inputs(manifest, waypoint.type_name):
        checker = ZoneChecker(manifest, skill, look_up)
        checker.check_member(name, waypoint.name, waypoint.pose)
        if checker.transform_errors:
            raise PoseUnavailableError(checker.transform_errors[0].message)
        errors.append(checker.diagnostics)
    if errors and all(errors):
        raise AgentError(CauseExplainer(manifest).explain_cause(errors[0][0]))


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Exclude other recorders. A lock on the file would end with its atomic replacement."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
