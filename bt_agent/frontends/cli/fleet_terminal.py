"""The terminal interface of a fleet mission: prints the mission and its progress, and prompts for approval."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from signal import Signals
from typing import Any

import typer

from bt_agent.diagnostics import format_list
from bt_agent.fleet.coordination.idempotence import find_restart_hazard_if_lost
from bt_agent.fleet.coordination.result import MissionResult
from bt_agent.fleet.fleet import Fleet
from bt_agent.fleet.mission import FleetMission, Part
from bt_agent.fleet.registry import RobotType
from bt_agent.frontends.cli.output import STATUS_COLORS, CommandOutput
from bt_agent.frontends.cli.stdin_reader import StdinReader, is_affirmative
from bt_agent.tasks.responses import format_status
from bt_agent.tasks.result import RunStatus
from bt_agent.tasks.signals import handle_signals

_STATUS_COLORS = STATUS_COLORS | {"done": "green", "lost": "red", "held": "red"}


class FleetTerminal:
    """Prints progress from a separate thread, so that a blocked terminal delays neither a lease nor a stop."""

    def __init__(self, output: CommandOutput, *, auto_approve: bool, dry_run: bool) -> None:
        self._output, self._auto_approve, self._dry_run = output, auto_approve, dry_run
        self._records: SimpleQueue[Mapping[str, Any] | None] = SimpleQueue()

    def execute_mission(
        self, operation: Callable[[Fleet], MissionResult], settings: Mapping[str, Any]
    ) -> MissionResult:
        """Call `operation` on a `Fleet` that is created with `settings`, and print its progress and result."""

        def on_signal(signal: Signals) -> None:
            threading.Thread(target=fleet.coordinator.interrupt_mission, args=(f"{signal.name} was received",)).start()

        with (
            Fleet(approve=self._approve_mission, on_record=self._records.put, **settings) as fleet,
            handle_signals(on_signal),
            ThreadPoolExecutor(1) as printer,
        ):
            self._halted = fleet.coordinator.halted
            printer.submit(self._print_records)
            try:
                result = operation(fleet)
            finally:
                self._records.put(None)
        if self._dry_run and result.mission:
            status: RunStatus = "needs_more_info" if result.mission.left_out else "succeeded"
            result = replace(result, status=status, spoken_response="Planned only. Nothing was sent.")
        self._output.print_diagnostics(result.diagnostics)
        summary = f"{format_status(result.status)}. {result.spoken_response}"
        self._output.print_line(summary, _STATUS_COLORS.get(result.status, "yellow"))
        if result.mission and result.progress and not result.ok:
            needs_decision = any(part_progress.status in {"lost", "held"} for part_progress in result.progress.values())
            decision_hint = (
                ", with --done PART or --retry PART once you have checked the robot" if needs_decision else ""
            )
            reset_hint = "bt-agent fleet reset, then " if result.status == "stopped" else ""
            self._output.print_line(f"To resume: {reset_hint}bt-agent fleet resume {result.mission.id}{decision_hint}")
        if result.trace:
            self._output.print_line(f"Trace: {result.trace}")
        return result

    def _approve_mission(self, mission: FleetMission) -> bool:
        """Print `mission` and return whether it is approved. One with a possible omission is never auto-approved."""
        output = self._output
        robot_types = {digest: RobotType.from_profile(profile) for digest, profile in mission.profiles.items()}
        is_simulated = mission.simulated
        target = "simulated robots" if is_simulated else "real robots"
        output.print_line(f"Mission for {target}: {mission.goal}", "blue" if is_simulated else "yellow")
        if changed := format_list(mission.changed_robots):
            output.print_line(f"The manifest or library of {changed} has changed. These parts are left:", "yellow")
        for part in mission.parts:
            self._print_part(part, primary_type := robot_types[mission.digests[part.robots[0]]])
            for name in filter(mission.changed_robots.__contains__, part.robots):
                if (robot_type := robot_types[mission.digests[name]]) is not primary_type:
                    output.print_line(f"On its standby {name}:", "cyan")
                    output.print_tree(robot_type.link_tree(part.tree), robot_type.library)
        for text in mission.ignored:
            output.print_line(f'Ignored: "{text}"', "yellow")
        for omission in mission.left_out:
            output.print_line(f"Check the split. {omission}", "red")
        if self._dry_run or ((self._auto_approve or is_simulated) and not mission.left_out):
            return not self._dry_run
        stdin = StdinReader()
        stdin.discard_input()
        typer.secho("Run all of it? [y/N] ", bold=True, nl=not stdin.is_terminal)
        while not self._halted.is_set():
            with suppress(Empty):
                return is_affirmative(stdin.read_line())
        return False

    def _print_part(self, part: Part, robot_type: RobotType) -> None:
        dependencies = f", after {', '.join(part.after)}" if part.after else ""
        self._output.print_line(
            f"Part {part.name}, for {part.robots[0]}{dependencies}{f': {part.goal}' if part.goal else ''}", "cyan"
        )
        self._output.print_tree(robot_type.link_tree(part.tree), robot_type.library)
        failover_limit = (
            "until it has had a lasting effect" if find_restart_hazard_if_lost(part, robot_type) else "at any point"
        )
        standby = f"{', '.join(part.robots[1:])} may take it over {failover_limit}" if part.robots[1:] else "No standby"
        self._output.print_line(f"Valid on every path; {part.bounds}. {standby}.")

    def _print_records(self) -> None:
        while record := self._records.get():
            if record["kind"] == "mission":
                self._output.print_line(f"Running mission {record['id']}.")
            elif record["kind"] == "part":
                line = f"Part {record['name']}: {record['status']}. {record['note']}"
                self._output.print_line(line, _STATUS_COLORS.get(record["status"]))
