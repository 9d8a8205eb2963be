"""A measured waypoint, as it is approved and saved."""

from dataclasses import dataclass
from pathlib import Path

from bt_agent.expressions.poses import Pose
from bt_agent.expressions.values import Value


@dataclass(frozen=True)
class Waypoint:
    """The member `name` of the named set `type_name`, whose file is at `path`."""

    name: str
    pose: Pose
    path: Path
    type_name: str
    aliases: tuple[str, ...] = ()

    def describe_pose(self) -> str:
        """Return the pose as text, such as `x 2, y 0.5, yaw 0 in the frame map`."""
        coordinates = ", ".join(f"{key} {value:.10g}" for key, value in self.pose.items() if key != "frame")
        return f"{coordinates} in the frame {self.pose['frame']}"

    def to_dict(self) -> dict[str, Value]:
        return {"name": self.name, "pose": dict(self.pose), "path": str(self.path), "type_name": self.type_name}
