"""Wait, on a real robot, for the first readings and for the servers that a run needs."""

import time
from collections.abc import Collection, Set
from threading import Event

from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Robot
from bt_agent.robots.python.robot import PythonSkillRobot

# In seconds of wall time.
FIRST_READING_TIMEOUT = 3.0
DEFAULT_DISCOVERY_TIMEOUT = 5.0
# The maximum time by which one blocking wait of the control thread delays a stop.
POLL_INTERVAL = 0.05


class Discovery:
    """`state_ready` is set once every sensor and tf have reported, or FIRST_READING_TIMEOUT has passed."""

    def __init__(self, manifest: Manifest, robot: Robot) -> None:
        self._robot = robot
        self.state_ready = Event()
        self.unread_keys = {key for key, variable in manifest.variables_by_key.items() if variable.is_sensed}
        self._reading_deadline = time.monotonic() + (FIRST_READING_TIMEOUT if robot.address else 0.0)
        self._started_at = 0.0

    def apply_manifest(self, manifest: Manifest, changed_keys: Set[str]) -> None:
        """Wait for a first reading of those `changed_keys` that `manifest` senses."""
        variables = manifest.variables_by_key
        new_keys = {key for key in changed_keys if key in variables and variables[key].is_sensed}
        self.unread_keys = (self.unread_keys - changed_keys) | new_keys
        if new_keys:
            self._reading_deadline = time.monotonic() + (FIRST_READING_TIMEOUT if self._robot.address else 0.0)
            self.state_ready.clear()

    def update_state_ready(self) -> None:
        if not self.state_ready.is_set() and not self._is_awaiting_readings():
            self.state_ready.set()

    def start_search(self) -> None:
        self._started_at = time.monotonic()

    def find_missing_servers(self, skills: Collection[Skill]) -> list[str] | None:
        """Return a message per unusable server, or None while servers or their sensors may still be discovered."""
        if isinstance(self._robot, PythonSkillRobot) and (errors := self._robot.load_skills(skills)) != []:
            self.start_search()  # The servers' timeouts start after the imports.
            return errors
        missing = self._robot.missing(skills, POLL_INTERVAL)
        if missing and not self._has_search_timed_out(skills):
            self._reading_deadline = time.monotonic() + FIRST_READING_TIMEOUT
            return None
        return missing if missing or not self._is_awaiting_readings() else None

    def _is_awaiting_readings(self) -> bool:
        is_incomplete = self.unread_keys or not getattr(self._robot, "is_tf_complete", True)
        return bool(is_incomplete) and time.monotonic() < self._reading_deadline

    def _has_search_timed_out(self, skills: Collection[Skill]) -> bool:
        """Return whether a server of `skills` is still missing after its `discovery_timeout`."""
        elapsed = time.monotonic() - self._started_at
        timeouts = [skill.interface.discovery_timeout or DEFAULT_DISCOVERY_TIMEOUT for skill in skills]
        if not self._robot.address or elapsed >= max(timeouts, default=DEFAULT_DISCOVERY_TIMEOUT):
            return True
        overdue = [skill for skill, timeout in zip(skills, timeouts, strict=True) if elapsed >= timeout]
        return bool(overdue and self._robot.missing(overdue, 0.0))
