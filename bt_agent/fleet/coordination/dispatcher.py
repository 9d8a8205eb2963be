"""Decide from the robots' reports which part runs on which robot. It reads no clock, and writes only the checkpoint."""

import math
import secrets
from collections.abc import Callable, Iterator
from typing import Any, Literal

from bt_agent.fleet.coordination.checkpoint import Checkpoint, PartAttempt, PartProgress
from bt_agent.fleet.coordination.idempotence import (
    find_reachable_skills,
    find_restart_hazard,
    find_restart_hazard_if_lost,
    find_restartable_skills,
)
from bt_agent.fleet.mission import Part
from bt_agent.fleet.prediction import is_valid_from_initial_state, is_valid_sequence
from bt_agent.fleet.registry import RegistrySnapshot, RobotInstance, RobotType
from bt_agent.fleet.transport.messages import HEARTBEAT_PERIOD, AttemptResult, FleetOrder, FleetStop

# In seconds. A robot whose last report is older may be dead, so no part starts on it.
_MAX_START_REPORT_AGE = 3 * HEARTBEAT_PERIOD


class PartDispatcher:
    """The state machine of a mission's parts.

    `on_change` is called with each change to a part after it is saved. `start_time` is when this coordinator locked the
    checkpoint.
    """

    def __init__(
        self, checkpoint: Checkpoint, who: str, start_time: float, on_change: Callable[[Part, PartProgress], None]
    ) -> None:
        self.mission, self.progress = checkpoint.mission, checkpoint.progress
        self.stop: FleetStop | None = None
        self._stop_sent_time = -math.inf
        self._checkpoint, self._who, self._start_time, self._on_change = checkpoint, who, start_time, on_change
        robot_types = {digest: RobotType.from_profile(profile) for digest, profile in self.mission.profiles.items()}
        self._robot_types = {robot: robot_types[digest] for robot, digest in self.mission.digests.items()}
        self._is_revoking = False
        self._changes: list[tuple[Part, PartProgress]] = []
        self._last_orders: dict[str, tuple[str, str, float]] = {}

    @property
    def is_finished(self) -> bool:
        """Whether no part is running and none can start."""
        if self._get_running_robots() or self._is_revoking:
            return False
        return bool(self.stop) or not any(map(self._is_ready, self.mission.parts))

    def process_snapshot(self, snapshot: RegistrySnapshot, send: Callable[[FleetOrder | FleetStop], None]) -> None:
        """Update the parts from `snapshot`, save the checkpoint, and only then `send` the resulting orders."""
        live_robots = snapshot.get_live_robots(self.mission.lease)
        for name in self._robot_types.keys() & live_robots.keys():
            if (reason := live_robots[name].report.stop) and not self.stop:
                self.stop = FleetStop(who=name, reason=reason[:300])
        # The stop is repeated for robots that were unreachable.
        if self.stop and snapshot.now >= self._stop_sent_time + HEARTBEAT_PERIOD:
            self._stop_sent_time = snapshot.now
            send(self.stop)
        for part in self.mission.parts:
            if self.progress[part.name].status in {"running", "lost"}:
                self._track_attempt(part, snapshot)
        if not self.stop:
            self._start_ready_parts(snapshot, live_robots)
        self._checkpoint.save_updates()
        for order in self._generate_orders(snapshot):
            send(order)
        changes, self._changes = self._changes, []
        for change in changes:
            self._on_change(*change)

    def _track_attempt(self, part: Part, snapshot: RegistrySnapshot) -> None:
        """Update a running or lost `part` from its robot's latest report."""
        progress, lease = self.progress[part.name], self.mission.lease
        attempt = progress.attempt
        assert attempt
        instance = snapshot.instances.get(attempt.instance)
        entries = {entry.id: entry for entry in instance.report.entries} if instance else {}
        # No lease was renewed after `start_time` or the robot's last report, whichever is later.
        report_age = snapshot.now - max(self._start_time, instance.last_seen if instance else self._start_time)
        if instance and attempt.id in entries and (result := entries[attempt.id].ending):
            self._finalise_attempt(part, attempt.robot, result, instance.report.leaving)
        elif progress.status == "lost":
            if instance and snapshot.now - instance.last_seen < lease:
                self._update_progress(part, status="running", note=f"{attempt.robot} is reporting again.")
        elif report_age > lease and report_age > lease + self._compute_stop_time(part, attempt.robot):
            self._on_robot_timeout(part, attempt)
        elif attempt.id in entries and entries[attempt.id].asking and not (attempt.committed or self.stop):
            committed = attempt.model_copy(update={"committed": True})
            self._checkpoint.update_part(part.name, progress.model_copy(update={"attempt": committed}))

    def _compute_stop_time(self, part: Part, robot: str) -> float:
        """Return the maximum time, in seconds, that `robot` needs to end its goals after its lease expires."""
        skills = find_reachable_skills(part.tree, self._robot_types[robot])
        return HEARTBEAT_PERIOD + max((skill.cancel_timeout for skill in skills), default=0.0)

    def _finalise_attempt(self, part: Part, robot: str, result: AttemptResult, is_leaving: bool) -> None:
        note, tried = f"On {robot}: {result.message}", self.progress[part.name].tried
        if result.status == "succeeded" and result.certain:
            self._update_progress(part, status="done", ending=result, note=note)
        elif hazard := find_restart_hazard(result, part, self._robot_types[robot]):
            self._update_progress(
                part, status="held", ending=result, note=f"{note} It is not restarted, since {hazard}."
            )
        elif result.status != "stopped" or is_leaving:
            self._update_progress(part, status="waiting", ending=result, tried=(*tried, robot), note=note)
        else:  # After a fleet stop, `resume` restarts the part. Any other stop was an operator's cancel of it.
            self._update_progress(part, status="waiting" if self.stop else "held", ending=result, note=note)

    def _on_robot_timeout(self, part: Part, attempt: PartAttempt) -> None:
        robot = attempt.robot
        note, tried = f"{robot} has stopped reporting.", (*self.progress[part.name].tried, robot)
        if attempt.committed and (hazard := find_restart_hazard_if_lost(part, self._robot_types[robot])):
            self._update_progress(part, status="lost", note=f"{note} No other robot takes over, since {hazard}.")
        elif self.stop or set(part.robots) <= set(tried):
            self._update_progress(part, status="lost", note=note)
        else:
            self._update_progress(part, status="waiting", tried=tried, note=f"{note} The part is safe to restart.")

    def _is_ready(self, part: Part) -> bool:
        is_waiting = self.progress[part.name].status == "waiting"
        return is_waiting and all(self.progress[name].status == "done" for name in part.after)

    def _start_ready_parts(self, snapshot: RegistrySnapshot, live_robots: dict[str, RobotInstance]) -> None:
        """Start each ready part on its primary robot, and then the orphaned ones on their standbys."""
        running = self._get_running_robots()
        compatible = {
            name: robot for name, robot in live_robots.items() if robot.report.digest == self.mission.digests.get(name)
        }
        idle = {name: robot for name, robot in compatible.items() if name not in running and not robot.report.busy}
        available = {
            name: robot for name, robot in idle.items() if snapshot.now - robot.last_seen < _MAX_START_REPORT_AGE
        }
        is_discovery_over = snapshot.now - self._start_time >= self.mission.lease
        orphans = []
        for part in filter(self._is_ready, self.mission.parts):
            primary = part.robots[0]
            if primary in self.progress[part.name].tried or (primary not in compatible and is_discovery_over):
                orphans.append(part)
            elif primary in available:
                self._start_attempt(part, available.pop(primary))
            elif primary in compatible and primary not in running and primary not in idle:
                self._update_progress(part, note=f"{primary} is busy or paused.")
        for part in orphans:
            candidates = (
                name
                for name in self._get_untried_standbys(part)
                if name in available and self._can_take_over(part, available[name])
            )
            if candidate := next(candidates, None):
                self._start_attempt(part, available.pop(candidate))
        for part in filter(self._is_ready, orphans):
            standbys, progress = self._get_untried_standbys(part), self.progress[part.name]
            all_declined = all(name in available if name in compatible else is_discovery_over for name in standbys)
            if not standbys or (all_declined and not self._get_running_robots()):
                cause = (
                    progress.note if progress.tried else f"{part.robots[0]} is unreachable, or its manifest changed."
                )
                self._update_progress(part, status="held", note=f"{cause} No approved robot can take the part over.")

    def _get_running_robots(self) -> set[str]:
        return {entry.attempt.robot for entry in self.progress.values() if entry.attempt and entry.status == "running"}

    def _get_untried_standbys(self, part: Part) -> list[str]:
        return [name for name in part.robots[1:] if name not in self.progress[part.name].tried]

    def _can_take_over(self, part: Part, instance: RobotInstance) -> bool:
        """Return whether the standby `instance` can run `part` now.

        It cannot between two of its own parts, nor before one that depends on its current state.
        """
        robot, robot_type = instance.report.robot, instance.robot_type
        own_parts = [
            other
            for other in self.mission.parts
            if other.robots[0] == robot and robot not in self.progress[other.name].tried
        ]
        remaining = [other.tree for other in own_parts if self.progress[other.name].status == "waiting"]
        is_between_parts = 0 < len(remaining) < len(own_parts)
        if is_between_parts or not all(is_valid_from_initial_state(tree, robot_type) for tree in remaining):
            return False
        return is_valid_sequence([part.tree, *remaining], robot_type, instance.report.state)

    def _start_attempt(self, part: Part, instance: RobotInstance) -> None:
        # No decision depends on the progress of a part that is repeatable or has no standby, so it starts committed.
        report, committed = instance.report, part.repeatable or len(part.robots) == 1
        attempt = PartAttempt(
            id=secrets.token_hex(8),
            robot=report.robot,
            instance=report.instance,
            first_clock=report.clock,
            committed=committed,
        )
        note = f"On {report.robot}." if report.robot == part.robots[0] else f"{report.robot} takes it over."
        self._update_progress(part, status="running", attempt=attempt, ending=None, note=note)

    def _update_progress(self, part: Part, **changes: Any) -> None:
        if (progress := self.progress[part.name].model_copy(update=changes)) != self.progress[part.name]:
            self._checkpoint.update_part(part.name, progress)
            self._changes.append((part, progress))

    def _generate_orders(self, snapshot: RegistrySnapshot) -> Iterator[FleetOrder]:
        """Yield a renewal for each running attempt, and a revocation for this mission's other unfinished attempts."""
        running_attempts, self._is_revoking = set(), False
        for part in self.mission.parts:
            progress = self.progress[part.name]
            if progress.status == "running" and (attempt := progress.attempt):
                running_attempts.add(attempt.id)
                if instance := snapshot.instances.get(attempt.instance):
                    is_known = any(entry.id == attempt.id for entry in instance.report.entries)
                    fields = attempt.model_dump(include={"first_clock", "committed"})
                    if not is_known:
                        skills = find_restartable_skills(part.tree, self._robot_types[attempt.robot])
                        fields |= {"tree": part.tree_data, "idempotent_skills": skills}
                    yield from self._generate_order("revoke" if self.stop else "run", instance, attempt.id, **fields)
        for instance in snapshot.instances.values():
            for entry in instance.report.entries if snapshot.now - instance.last_seen < self.mission.lease else ():
                if entry.mission == self.mission.id and not entry.ending and entry.id not in running_attempts:
                    self._is_revoking = True
                    yield from self._generate_order("revoke", instance, entry.id)

    def _generate_order(
        self, action: Literal["run", "revoke"], instance: RobotInstance, attempt: str, **fields: Any
    ) -> Iterator[FleetOrder]:
        """Yield the order, unless it has already been sent in response to the latest report of `instance`."""
        report, mission = instance.report, self.mission
        if self._last_orders.get(report.instance) != (action, attempt, report.clock):
            self._last_orders[report.instance] = action, attempt, report.clock
            yield FleetOrder(
                action=action,
                robot=report.robot,
                instance=report.instance,
                clock=report.clock,
                lease=mission.lease,
                who=self._who,
                mission=mission.id,
                attempt=attempt,
                digest=mission.digests[report.robot],
                **fields,
            )
