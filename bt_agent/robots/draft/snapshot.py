"""What a ROS graph offers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.schema import MessageSchema

TF_TOPICS = ("/tf", "/tf_static")

InterfaceKind = Literal["action", "service", "topic", "state"]


@dataclass(frozen=True)
class GraphInterface:
    """A server, a subscribed topic or a `state` topic. `schemas` is empty if its type is not installed."""

    kind: InterfaceKind
    name: str
    ros_type: str
    schemas: Sequence[MessageSchema]

    @property
    def is_tf(self) -> bool:
        return self.name in TF_TOPICS

    @property
    def has_joints(self) -> bool:
        """Whether it publishes positions by name, as `sensor_msgs/JointState` does."""
        return self.kind == "state" and any(it.has_name_array and "position" in it.fields for it in self.schemas)


@dataclass
class GraphSnapshot:
    """The interfaces, and what their messages and the nodes' parameter services showed."""

    interfaces: list[GraphInterface]
    joints_by_topic: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    parents_by_frame: dict[str, str] = field(default_factory=dict)
    parameters_by_node: dict[str, dict[str, Value]] = field(default_factory=dict)
