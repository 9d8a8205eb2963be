"""Report changes in the endpoints that receive calls: a setpoint's subscribers and a service's servers."""

import logging
import re
from collections.abc import Callable

from bt_agent.manifest.changes import has_same_interface
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import EndpointsChanged, Event

logger = logging.getLogger(__name__)

_TOOL_NODE = re.compile(r"_ros2cli_|_bt_agent_reader|rosbag2_|rqt_|rviz|plotjuggler|foxglove_bridge|rosbridge_")


def is_tool_node(node_name: str) -> bool:
    """Whether `node_name` is that of a recorder, viewer or bridge, which subscribes without driving the robot."""
    return _TOOL_NODE.match(node_name.rpartition("/")[2]) is not None


class EndpointReporter:
    """Emits `EndpointsChanged`, and records which ids it has emitted and which the executor has polled."""

    def __init__(self, manifest: Manifest, emit: Callable[[Event], None]) -> None:
        self.monitored_skills = {name: manifest.skills[name] for name in manifest.capabilities}
        self.emitted_ids: dict[str, frozenset[str]] = {}  # By skill name, as is `polled_ids`.
        self.polled_ids: dict[str, frozenset[str]] = {}
        self._emit = emit

    def apply_manifest(self, previous: Manifest, manifest: Manifest) -> None:
        """Monitor the setpoints of `manifest`, and report a skill again if its interface has changed."""
        for name in list(self.monitored_skills):
            if has_same_interface(previous, manifest, name):
                self.monitored_skills[name] = manifest.skills[name]
            else:
                for entries in (self.monitored_skills, self.emitted_ids, self.polled_ids):
                    entries.pop(name, None)
        self.monitored_skills.update({name: manifest.skills[name] for name in manifest.capabilities})

    def monitor_service(self, skill: Skill) -> None:
        if skill.interface.type == "service":
            self.monitored_skills[skill.name] = skill

    def is_unreported(self, skill: Skill) -> bool:
        """Whether `skill` is monitored and has had no `EndpointsChanged` yet."""
        return skill.name in self.monitored_skills and skill.name not in self.emitted_ids

    def report_ids(self, skill: Skill, ids: frozenset[str] | None) -> None:
        """Emit `ids` if they have changed. They are None while discovery is incomplete."""
        if ids is not None and skill.name in self.monitored_skills and ids != self.emitted_ids.get(skill.name):
            logger.debug("%s now has %d endpoints", skill.name, len(ids))
            self.emitted_ids[skill.name] = ids
            self._emit(EndpointsChanged(skill.name, ids))

    def mark_polled(self) -> None:
        """Record that the executor has received every emitted event."""
        self.polled_ids.update(self.emitted_ids)
