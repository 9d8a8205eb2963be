"""The manifest's keys for tf: its settings, static frames, the source of a pose, and a skill's motion."""

from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from bt_agent.documents.model import StrictModel
from bt_agent.expressions.poses import POSE, Pose
from bt_agent.expressions.templates import parse_template
from bt_agent.expressions.types import Frame
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Template, Value
from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.geometry.transform import Transform

MAX_FRAMES = 2_000

_Component = Annotated[Template, AfterValidator(parse_template)]


def _parse_frame_pose(data: dict[str, Value]) -> Pose:
    validator = ValueValidator()
    pose: Pose = validator.validate_value({"x": 0, "y": 0} | data, POSE, "pose")
    if validator.diagnostics:
        raise ValueError(validator.diagnostics[0].message.rstrip("."))
    if not pose.get("frame"):
        raise ValueError("frame is missing. Name the parent frame, as in {frame: base_link, z: 1.2}")
    return pose


# The pose of a frame in its parent, `frame`. A missing component is 0.
FramePose = Annotated[dict[str, Value], AfterValidator(_parse_frame_pose)]


class TfSettings(StrictModel):
    """How poses are transformed between frames. `static` has the pose of each frame that never moves in its parent."""

    listen: bool | None = None
    fixed_frame: Frame | None = None
    max_age: float = Field(1.0, gt=0)
    history: float = Field(30.0, gt=0, le=600)
    static: dict[Frame, FramePose] = Field(default_factory=dict, max_length=MAX_FRAMES)
    ros_type: str = "tf2_msgs/msg/TFMessage"

    @model_validator(mode="after")
    def _check_static_tree(self) -> Self:
        if frame := find_cyclic_frame({child: pose["frame"] for child, pose in self.static.items()}):
            raise ValueError(f"The static frame {frame} is its own ancestor. Correct the frame of one entry")
        return self

    def create_buffer(self, clock: Callable[[], float]) -> TransformBuffer:
        """Create a buffer with the `static` frames."""
        buffer = TransformBuffer(clock, self.max_age, self.history, self.fixed_frame)
        self.update_buffer(buffer, TfSettings())
        return buffer

    def update_buffer(self, buffer: TransformBuffer, previous: "TfSettings") -> None:
        """Apply these settings to a `buffer` that has the `previous` ones. Its samples stay."""
        buffer.max_age, buffer.history, buffer.fixed_frame = self.max_age, self.history, self.fixed_frame
        for child in previous.static.keys() - self.static.keys():
            buffer.remove_frame(child)
        for child, pose in self.static.items():
            if pose != previous.static.get(child):
                buffer.add_transform(pose["frame"], child, Transform.from_pose(pose).to_components(), None, 0.0)


class TfSource(StrictModel):
    """The pose of `child_frame` in `frame`."""

    frame: Frame
    child_frame: Frame


class Motion(StrictModel):
    """How a skill moves `frame`: by `x`, `y`, `z` and `yaw` in that frame's own axes, or `to` the pose of an input."""

    frame: Frame = "base_link"
    x: _Component = None
    y: _Component = None
    z: _Component = None
    yaw: _Component = None
    to: _Component = None

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if bool(self.displacement) == (self.to is not None):
            raise ValueError("A motion is either relative, with any of x, y, z and yaw, or absolute, with to")
        return self

    @property
    def displacement(self) -> dict[str, Template]:
        return {name: value for name in ("x", "y", "z", "yaw") if (value := getattr(self, name)) is not None}

    @property
    def is_translation(self) -> bool:
        return bool(self.displacement.keys() - {"yaw"})


def find_cyclic_frame(parents: dict[str, str]) -> str | None:
    """Return a frame that is its own ancestor, given the parent of each frame."""
    try:
        TopologicalSorter({child: [parent] for child, parent in parents.items()}).prepare()
    except CycleError as error:
        return str(error.args[1][0])
    return None
