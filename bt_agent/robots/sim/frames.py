"""The frames of a simulated world, and the tf tree that it publishes."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.poses import Pose
from bt_agent.expressions.values import Reference, Scope
from bt_agent.geometry.transform import Components, Transform
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill

_ORIGIN = (0, 0, 0, 0, 0, 0, 1)


class SimFrames:
    """Every frame that the manifest names starts at the origin of its parent.

    Attributes:
        buffer: What the agent sees. A frame is always fresh there, until it is muted.
        published: The parent and the transform of each frame that is neither muted nor under `tf.static`.
    """

    def __init__(self, manifest: Manifest) -> None:
        self.clock: Callable[[], float] = lambda: 0.0
        self.buffer, self._truth = (manifest.tf.create_buffer(lambda: self.clock()) for _ in range(2))  # noqa: PLW0108
        self.buffer.fix_hint = "The simulator has only the frames that the manifest or a scenario names"
        self.published: dict[str, tuple[str, Components]] = {}
        self._manifest = manifest
        self._muted_frames: set[str] = set()
        self.apply_manifest(manifest)

    def apply_manifest(self, manifest: Manifest) -> None:
        """Add the frames that are new in `manifest`. The others stay where they are."""
        for buffer in (self.buffer, self._truth):
            manifest.tf.update_buffer(buffer, self._manifest.tf)
        self._manifest, frames = manifest, manifest.frames
        self.world_frame = manifest.tf.fixed_frame or ("map" if "map" in frames else next(iter(frames), "map"))
        for source in sorted(manifest.tf_sources.values(), key=lambda source: source.frame == self.world_frame):
            self._connect_frames(source.frame, source.child_frame)
        for frame in frames:
            self._connect_frames(self.world_frame, frame)

    def set_poses(self, poses: Mapping[str, Pose | None]) -> None:
        """Give each frame its parent and its pose there. None mutes a frame, so that its transform goes stale."""
        for frame, pose in poses.items():
            if pose:
                self._muted_frames.discard(frame)
                self._set_edge(pose["frame"], frame, Transform.from_pose(pose).to_components())
            elif edge := self.published.pop(frame, None):
                self._muted_frames.add(frame)
                self.buffer.add_transform(edge[0], frame, edge[1], self.clock(), self.clock())

    def move_frame(self, frame: str, pose: Pose) -> None:
        """Bring `frame` to `pose`, by moving it, or else its nearest ancestor that is not under `tf.static`."""
        moving_frame = next(each for each in self._truth.list_ancestors(frame) if each not in self._manifest.tf.static)
        if not (parent := self._truth.get_parent(moving_frame)):
            return
        origin = self._truth.look_up_transform(pose.get("frame") or self.world_frame, parent)
        mount = self._truth.look_up_transform(moving_frame, frame)
        if isinstance(origin, Transform) and isinstance(mount, Transform):
            transform = origin.compose(Transform.from_pose(pose)).compose(mount)
            self._set_edge(parent, moving_frame, transform.to_components())

    def apply_motion(self, skill: Skill, args: Scope) -> None:
        """Apply the `motion` of a successful call."""
        if not (motion := skill.motion):
            return
        if not isinstance(motion.to, Reference):
            with suppress(EvaluationError):
                self.move_frame(motion.frame, skill.compute_displacement(args) | {"frame": motion.frame})
            return
        declared, value = skill.input_schema[motion.to.name], args.get(motion.to.name)
        members = (declared.items or declared).members
        default_frame = next((zone.frame for zone in self._manifest.get_zones(skill).values()), None)
        for target in filter(None, (value or [])[-1:] if declared.items else [value]):
            if pose := members[target].pose if members else target:
                self.move_frame(motion.frame, {"frame": default_frame} | pose)

    def read_poses(self) -> dict[str, Pose | None]:
        """Return the value of each variable that is read from tf, by state key; None if tf does not publish it."""
        poses: dict[str, Pose | None] = {}
        for key, source in self._manifest.tf_sources.items():
            path = {*self._truth.list_ancestors(source.child_frame)} ^ {*self._truth.list_ancestors(source.frame)}
            result = self._truth.look_up_transform(source.child_frame, source.frame)
            poses[key] = result.to_pose() if isinstance(result, Transform) and not path & self._muted_frames else None
        return poses

    def _connect_frames(self, parent: str, frame: str) -> None:
        if (root := self._truth.list_ancestors(frame)[-1]) != self._truth.list_ancestors(parent)[-1]:
            self._set_edge(parent, root, _ORIGIN)

    def _set_edge(self, parent: str, frame: str, components: Components) -> None:
        self._truth.add_transform(parent, frame, components, None, 0.0)
        if frame not in self._muted_frames:
            self.buffer.add_transform(parent, frame, components, None, 0.0)
            self.published[frame] = parent, components
