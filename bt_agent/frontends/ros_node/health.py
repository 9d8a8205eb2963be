"""Publish the agent's health on `/diagnostics`, as REP 107 specifies."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from bt_agent.agent import Agent
from bt_agent.periodic import call_periodically
from bt_agent.robots.ros.endpoints import count_receivers
from bt_agent.robots.ros.robot import RosRobot
from bt_agent.tasks.responses import format_unconfirmed
from bt_agent.text import to_printable

logger = logging.getLogger(__name__)

PUBLISH_PERIOD = 1.0  # Seconds.


class HealthPublisher:
    """Pass each trace record of `agent` to `on_record`."""

    def __init__(self, node: Any, agent: Agent) -> None:
        self._node, self._agent = node, agent
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._model_status = DiagnosticStatus.OK, "Not used yet"
        self._discovered_skills: set[str] = set()
        self._failure_codes: dict[str, str | None] = {}  # Of each skill's latest call.

    def on_record(self, record: Mapping[str, Any]) -> None:
        match record["kind"]:
            case "answer":
                self._model_status = DiagnosticStatus.OK, "The last request was answered"
            case "model_failed" | "observer_failed":
                self._model_status = DiagnosticStatus.WARN, record["message"]
            case "result":
                self._failure_codes[record["skill"]] = record["failure"] and record["failure"]["code"]

    def publish_periodically(self) -> AbstractContextManager[None]:
        """Publish from a dedicated thread: `Agent.state` blocks, and the node's executor must be free for a stop."""

        def publish_message() -> None:
            try:
                self._publisher.publish(self.build_message())
            except Exception:
                logger.exception("Publishing /diagnostics failed.")

        return call_periodically(publish_message, PUBLISH_PERIOD, "bt_agent diagnostics")

    def build_message(self) -> Any:
        statuses = [self._check_state(), self._check_servers(), self._check_stop(), self._check_motion()]
        message = DiagnosticArray(status=[*statuses, self._build_status("model", *self._model_status)])
        message.header.stamp = self._node.get_clock().now().to_msg()
        return message

    def _check_stop(self) -> Any:
        if (reason := self._agent.stop_reason) is not None:
            return self._build_status("stop", DiagnosticStatus.WARN, f"Stopped until reset: {reason}")
        return self._build_status("stop", DiagnosticStatus.OK, "Paused" if self._agent.paused else "Not stopped")

    def _check_motion(self) -> Any:
        if skills := self._agent.unconfirmed:
            warning = format_unconfirmed(skills, self._agent.manifest)
            return self._build_status("motion", DiagnosticStatus.ERROR, warning, dict.fromkeys(skills, "unconfirmed"))
        return self._build_status("motion", DiagnosticStatus.OK, "No goal or stop value is unconfirmed")

    def _check_state(self) -> Any:
        """Report a stale reading as WARN: the level STALE means that a diagnostic itself is out of date."""
        state, variables = self._agent.state(), self._agent.manifest.variables_by_key
        if stale := {key: "stale" for key, variable in variables.items() if variable.is_sensed and key not in state}:
            return self._build_status("state", DiagnosticStatus.WARN, f"No fresh reading: {', '.join(stale)}", stale)
        return self._build_status("state", DiagnosticStatus.OK, "Every reading is fresh")

    def _check_servers(self) -> Any:
        if faults := dict(self._find_server_faults()):
            level = DiagnosticStatus.ERROR if "lost" in faults.values() else DiagnosticStatus.WARN
            return self._build_status("servers", level, f"Unavailable: {', '.join(faults)}", faults)
        return self._build_status("servers", DiagnosticStatus.OK, "Every skill is available")

    def _find_server_faults(self) -> Iterator[tuple[str, str]]:
        """Yield each unavailable skill's name and fault. A running goal detects a loss before the graph does."""
        if not isinstance(robot := self._agent.robot, RosRobot):
            return
        for name, skill in self._agent.manifest.skills.items():
            if skill.interface.type == "python":
                continue
            if receiver_count := count_receivers(robot.node_handle, skill.interface):
                self._discovered_skills.add(name)
            if name in self._agent.unconfirmed and self._failure_codes.get(name) == "server_lost":
                yield name, "lost"
            elif not receiver_count:
                yield name, "lost" if name in self._discovered_skills else "not discovered"
            elif receiver_count > 1 and skill.interface.type != "topic":
                yield name, f"{receiver_count} servers"

    def _build_status(self, subject: str, level: bytes, message: str, values: Mapping[str, str] | None = None) -> Any:
        return DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: {subject}",
            message=to_printable(message),
            hardware_id=to_printable(self._agent.manifest.robot),
            values=[KeyValue(key=key, value=value) for key, value in (values or {}).items()],
        )
