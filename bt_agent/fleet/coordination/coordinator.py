"""The coordinator's side of the protocol: discover the robots, execute a mission, and stop or reset them."""

import logging
import math
import socket
import threading
import time
from collections.abc import Callable, Collection

from bt_agent.diagnostics import AgentError, format_list
from bt_agent.fleet.coordination.checkpoint import Checkpoint, PartProgress
from bt_agent.fleet.coordination.dispatcher import PartDispatcher
from bt_agent.fleet.coordination.result import MissionResult, summarise_mission
from bt_agent.fleet.mission import Part
from bt_agent.fleet.registry import RegistrySnapshot, RobotInstance, RobotRegistry
from bt_agent.fleet.transport.messages import HEARTBEAT_PERIOD, FleetOrder, FleetStop, RobotProfile, RobotReport
from bt_agent.fleet.transport.signing import load_key
from bt_agent.home import get_user_name
from bt_agent.llm.client import Recorder
from bt_agent.llm.errors import PlanningCancelledError
from bt_agent.robots.ros import require_ros
from bt_agent.safety.state_store import RobotBusyError
from bt_agent.text import to_printable

logger = logging.getLogger(__name__)

# Durations in seconds.
DISCOVERY_TIMEOUT = 10.0
DISCOVERY_QUIET_PERIOD = 1.5  # Discovery is complete once no new robot has appeared for this long.
MAX_REPORT_AGE = 2.0  # A robot whose last report is older is not live.
STOP_REPEAT_PERIOD = 0.01
JOIN_HINT = "A robot joins with: bt-agent node --ros-args -p manifest:=FILE -p fleet_name:=NAME"


class FleetCoordinator:
    """Commands the workers. Every received stop, and `interrupt_mission`, sets `halted` and `halted_by`."""

    def __init__(self, who: str | None = None, key: bytes | None = None) -> None:
        require_ros()
        from bt_agent.fleet.transport.topics import FleetTransport

        self.who = (who or f"{get_user_name()}@{socket.gethostname()}")[:200]
        self.halted = threading.Event()
        self.halted_by: FleetStop | None = None
        self._is_dispatching = False
        self._registry = RobotRegistry()
        self._transport = FleetTransport(key or load_key())
        self._transport.get_publisher(FleetStop)
        self._transport.subscribe_to(FleetStop, self._on_stop)
        self._transport.subscribe_to(RobotProfile, self._registry.on_profile)
        self._transport.subscribe_to(RobotReport, self._on_report)

    def broadcast_stop(self, reason: str = "asked to stop") -> None:
        """Stop every reachable robot. Thread-safe, and does not block."""
        stop = FleetStop(who=self.who, reason=to_printable(reason)[:300])
        self._transport.publish_message(stop)
        self._on_stop(stop)

    def interrupt_mission(self, reason: str) -> None:
        """Stop every robot if a mission is being dispatched. Otherwise only cancel its planning."""
        if self._is_dispatching:
            self.broadcast_stop(reason)
        else:
            self._on_stop(FleetStop(who=self.who, reason=reason))

    def interrupt_and_wait(self, reason: str) -> bool:
        """Stop every robot if a mission is being dispatched, and return whether all live robots confirm the stop."""
        if not self._is_dispatching:
            return True
        live_robots = self._registry.get_snapshot(MAX_REPORT_AGE).get_live_robots(MAX_REPORT_AGE)
        discovered = self.stop_robots(reason)
        return all(discovered[name].report.is_stop_confirmed for name in live_robots)

    def has_busy_robot(self) -> bool:
        """Return True as soon as a robot reports that it is busy, or False once discovery is complete."""

        def is_any_busy(snapshot: RegistrySnapshot) -> bool:
            return any(robot.report.busy for robot in snapshot.get_live_robots(MAX_REPORT_AGE).values())

        def is_decided(snapshot: RegistrySnapshot) -> bool:
            return is_any_busy(snapshot) or _is_discovery_complete(snapshot)

        return self._is_dispatching or is_any_busy(self._wait_until(is_decided, DISCOVERY_TIMEOUT))

    def raise_if_halted(self) -> None:
        if self.halted.is_set():
            raise PlanningCancelledError

    def discover_robots(
        self, expected: Collection[str] = (), expected_only: bool = False, timeout: float = DISCOVERY_TIMEOUT
    ) -> RegistrySnapshot:
        """Wait up to `timeout` seconds for the `expected` robots and, unless `expected_only`, for all others."""

        def is_complete(snapshot: RegistrySnapshot) -> bool:
            discovered = snapshot.get_live_robots(MAX_REPORT_AGE).keys() | snapshot.duplicate_names
            return self.halted.is_set() or (
                set(expected) <= discovered and (expected_only or _is_discovery_complete(snapshot))
            )

        return self._wait_until(is_complete, timeout)

    def find_ready_robots(self, expected: Collection[str], only: Collection[str]) -> dict[str, RobotInstance]:
        """Return the robots named in `only`, or all if it is empty.

        Raises:
            AgentError: A name is duplicated, or a robot in `expected` or `only` is not discovered.
            RobotBusyError: A selected robot is stopped, busy or paused.
        """
        required = {*expected, *only}
        snapshot = self.discover_robots(required, bool(only))
        self.raise_if_halted()
        live_robots = snapshot.get_live_robots(MAX_REPORT_AGE)
        if duplicates := sorted(snapshot.duplicate_names):
            raise AgentError(f"Duplicate robot names: {format_list(duplicates)}. Give each a unique fleet_name.")
        if missing := sorted(required - live_robots.keys()):
            raise AgentError(
                f"Not discovered: {format_list(missing)}. Discovered: {format_list(live_robots) or 'none'}. {JOIN_HINT}"
            )
        if not live_robots:
            raise AgentError(f"No robot was discovered in this ROS domain. {JOIN_HINT}")
        selected = {name: live_robots[name] for name in sorted(only or live_robots)}
        _raise_if_stopped(selected)
        if busy := [name for name, robot in selected.items() if robot.report.busy]:
            raise RobotBusyError(f"Busy or paused: {format_list(busy)}. Wait, or name the other robots with --robot.")
        return selected

    def execute_mission(self, checkpoint: Checkpoint, record: Recorder) -> MissionResult:
        """Dispatch the mission until it is done, stopped or blocked. An exception stops every robot."""

        def record_progress(part: Part, progress: PartProgress) -> None:
            logger.info("Part %s is %s: %s", part.name, progress.status, progress.note)
            attempt_id = progress.attempt and progress.attempt.id
            record("part", name=part.name, status=progress.status, note=progress.note, attempt=attempt_id)

        mission, self._is_dispatching = checkpoint.mission, True
        live_robots = self._registry.get_snapshot(MAX_REPORT_AGE).get_live_robots(mission.lease)
        self.raise_if_halted()
        _raise_if_stopped({name: robot for name, robot in live_robots.items() if name in mission.digests})
        logger.info("Dispatching mission %s to %s", mission.id, list(mission.digests))
        record("mission", id=mission.id)
        dispatcher = PartDispatcher(checkpoint, self.who, time.monotonic(), record_progress)
        try:
            while True:
                self._registry.updated.clear()
                dispatcher.stop = dispatcher.stop or self.halted_by
                dispatcher.process_snapshot(self._registry.get_snapshot(mission.lease), self._transport.publish_message)
                if dispatcher.is_finished:
                    return summarise_mission(mission, dispatcher.progress, dispatcher.stop)
                self._registry.updated.wait(HEARTBEAT_PERIOD)
        except BaseException as error:
            self.broadcast_stop(f"the coordinator failed with {type(error).__name__}")
            raise
        finally:
            self._is_dispatching = False

    def stop_robots(self, reason: str, timeout: float = DISCOVERY_TIMEOUT) -> dict[str, RobotInstance]:
        """Repeat a stop until all robots confirm it or `timeout` expires. Returns every discovered robot."""
        next_stop_time = 0.0

        def repeat_stop(snapshot: RegistrySnapshot) -> bool:
            nonlocal next_stop_time
            if snapshot.now >= next_stop_time:
                next_stop_time = snapshot.now + STOP_REPEAT_PERIOD
                self.broadcast_stop(reason)
            robots = snapshot.get_live_robots(MAX_REPORT_AGE).values()
            return _is_discovery_complete(snapshot) and all(robot.report.is_stop_confirmed for robot in robots)

        return self._wait_until(repeat_stop, timeout, STOP_REPEAT_PERIOD).by_name

    def reset_robots(self, names: Collection[str] = ()) -> dict[str, RobotInstance]:
        """Clear the fleet's stop on the robots in `names`, or on all. A robot's local stop stays latched."""
        robots = self.discover_robots(names, bool(names)).get_live_robots(MAX_REPORT_AGE)
        robots = {name: robot for name, robot in robots.items() if not names or name in names}
        for name, robot in robots.items():
            report = robot.report
            self._transport.publish_message(
                FleetOrder(action="reset", robot=name, instance=report.instance, clock=report.clock, who=self.who)
            )
        snapshot = self._wait_until(
            lambda snapshot: not any(snapshot.by_name[name].report.stop for name in robots), MAX_REPORT_AGE
        )
        return {name: snapshot.by_name[name] for name in robots}

    def close(self) -> None:
        self._transport.close()

    def _wait_until(
        self, predicate: Callable[[RegistrySnapshot], bool], timeout: float, poll_interval: float = 0.05
    ) -> RegistrySnapshot:
        deadline = time.monotonic() + timeout
        while not predicate(snapshot := self._registry.get_snapshot(MAX_REPORT_AGE)) and snapshot.now < deadline:
            time.sleep(poll_interval)
        return snapshot

    def _on_report(self, report: RobotReport) -> None:
        self._transport.get_publisher(FleetOrder, report.robot)
        self._registry.on_report(report)

    def _on_stop(self, stop: FleetStop) -> None:
        self.halted_by = self.halted_by or stop
        self.halted.set()
        self._registry.updated.set()


def _is_discovery_complete(snapshot: RegistrySnapshot) -> bool:
    """Return whether a robot has been discovered, and no new one for `DISCOVERY_QUIET_PERIOD`."""
    last_discovery_time = max((robot.first_seen for robot in snapshot.by_name.values()), default=math.inf)
    return snapshot.now - last_discovery_time > DISCOVERY_QUIET_PERIOD


def _raise_if_stopped(robots: dict[str, RobotInstance]) -> None:
    if stopped := [f"{name} ({robot.report.stop})" for name, robot in robots.items() if robot.report.stop]:
        raise RobotBusyError(f"Stopped: {format_list(stopped)}. When it is safe, run: bt-agent fleet reset")
