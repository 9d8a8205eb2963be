"""`bt-agent fleet`: run one mission on several robots."""

import os
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from bt_agent.diagnostics import AgentError, Diagnostic
from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.output import CommandOutput, ExitCode, get_error_status

if TYPE_CHECKING:
    from bt_agent.fleet.coordination.result import MissionResult
    from bt_agent.fleet.fleet import Fleet
    from bt_agent.fleet.registry import RobotInstance

RobotNames = Annotated[
    list[str] | None, typer.Option("--robot", metavar="NAME", help="Only this robot; repeat it. Default: all.")
]
MissionId = Annotated[str | None, typer.Argument(metavar="[MISSION]", help="Its id. Default: the latest.")]
PartNames = list[str] | None


def run_mission(
    mission: Annotated[str | None, typer.Argument(help="The mission, in natural language.")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", metavar="FILE", help="Run this mission file.")] = None,
    robots: RobotNames = None,
    yes: options.AutoApprove = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Plan and validate only.")] = False,
    reassign: Annotated[bool, typer.Option(help="Allow a standby robot to take over a part.")] = True,
    lease: Annotated[float, typer.Option(metavar="SECONDS", help="A robot's timeout for its planner.")] = 5,
    as_json: options.JsonFlag = False,
    model: options.ModelName = None,
    model_option: options.ModelOptions = None,
    fallback_model: options.FallbackModel = None,
    model_timeout: options.ModelTimeout = None,
) -> None:
    """Split a mission, validate each part, ask for approval, and run it. Ctrl-C stops every robot."""
    from bt_agent.fleet.mission import load_outline

    if bool(mission and mission.strip()) == bool(file):
        raise typer.BadParameter("give either a mission in quotes, or --file FILE")
    output = CommandOutput(as_json)
    with output.exit_on_error(_build_error_data, invalid_code=ExitCode.REJECTED):
        source = load_outline(file) if file else mission or ""
    settings = {
        "model": model,
        "model_timeout": model_timeout,
        "lease": lease,
        "reassign": reassign,
        "model_options": options.parse_model_option(model_option),
        "fallback_model": fallback_model,
    }
    _execute_mission(output, lambda fleet: fleet.run(source), yes, dry_run, robots=robots or (), **settings)


def resume_mission(
    mission: MissionId = None,
    done: Annotated[PartNames, typer.Option(metavar="PART", help="Mark this lost or held part as done.")] = None,
    retry: Annotated[
        PartNames, typer.Option(metavar="PART", help="Restart this part, once you have checked that it is safe.")
    ] = None,
    yes: options.AutoApprove = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Resume an approved mission. Finished parts are skipped, and running ones continue."""
    output = CommandOutput(as_json)
    _execute_mission(output, lambda fleet: fleet.resume(mission, done=done or (), retry=retry or ()), yes)


def show_status(mission: MissionId = None, as_json: options.JsonFlag = False) -> None:
    """Show a mission's status, from its checkpoint."""
    from bt_agent.fleet.coordination.checkpoint import find_checkpoint, read_checkpoint
    from bt_agent.fleet.coordination.result import serialise_parts

    output = CommandOutput(as_json)
    with output.exit_on_error():
        saved_mission, progress = read_checkpoint(find_checkpoint(mission))
    output.print_line(f"Mission {saved_mission.id}: {saved_mission.goal}")
    for name, part_progress in progress.items():
        output.print_line(f"Part {name}: {part_progress.status}. {part_progress.note}".strip())
    output.exit_command(
        ExitCode.SUCCEEDED,
        {"mission": saved_mission.id, "goal": saved_mission.goal, "parts": serialise_parts(saved_mission, progress)},
    )


def list_robots(as_json: options.JsonFlag = False) -> None:
    """List the robots that are discovered in this ROS domain."""
    from bt_agent.fleet.coordination.coordinator import MAX_REPORT_AGE, FleetCoordinator

    output = CommandOutput(as_json)
    with output.exit_on_error(), closing(FleetCoordinator()) as coordinator:
        instances = coordinator.discover_robots().get_live_robots(MAX_REPORT_AGE)
    _report_robots(output, instances, ok=True)


def stop_robots(reason: Annotated[str, typer.Argument()] = "asked to stop", as_json: options.JsonFlag = False) -> None:
    """Stop every reachable robot and planner, and list the robots that confirm it."""
    from bt_agent.fleet.coordination.coordinator import FleetCoordinator
    from bt_agent.fleet.transport.signing import load_key

    output = CommandOutput(as_json)
    try:
        key = load_key()
    except (AgentError, OSError) as error:
        key = os.urandom(32)
        output.print_warning(f"The stop is sent, but without the key no robot's confirmation can be read. {error}")
    with output.exit_on_error(), closing(FleetCoordinator(key=key)) as coordinator:
        instances = coordinator.stop_robots(reason)
    _report_robots(output, instances, ok=all(instance.report.is_stop_confirmed for instance in instances.values()))


def reset_robots(robots: RobotNames = None, as_json: options.JsonFlag = False) -> None:
    """Clear the fleet's stop. A stop that was requested at a robot must be reset there."""
    from bt_agent.fleet.coordination.coordinator import FleetCoordinator

    output = CommandOutput(as_json)
    with output.exit_on_error(), closing(FleetCoordinator()) as coordinator:
        instances = coordinator.reset_robots(robots or ())
    _report_robots(
        output,
        instances,
        ok=set(robots or ()) <= instances.keys() and not any(instance.report.stop for instance in instances.values()),
    )


def _execute_mission(
    output: CommandOutput,
    operation: "Callable[[Fleet], MissionResult]",
    auto_approve: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> NoReturn:
    from bt_agent.frontends.cli.extras import require_extra

    with output.exit_on_error(_build_error_data):
        require_extra("fleet")
        from bt_agent.frontends.cli.fleet_terminal import FleetTerminal

        result = FleetTerminal(output, auto_approve=auto_approve, dry_run=dry_run).execute_mission(operation, settings)
    output.exit_command(ExitCode.from_result(result), result.to_dict())


def _report_robots(output: CommandOutput, instances: "Mapping[str, RobotInstance]", ok: bool) -> NoReturn:
    from bt_agent.fleet.coordination.coordinator import JOIN_HINT

    rows = []
    for name, instance in sorted(instances.items()):
        report, manifest = instance.report, instance.robot_type.manifest
        is_simulated = instance.robot_type.profile.simulated
        status = "stopped" if report.stop else "busy" if report.busy else "ready"
        reason = f": {report.stop}" if report.stop else ""
        output.print_line(f"{name}: {manifest.robot}{' (simulated)' * is_simulated}, {status}{reason}")
        if report.may_be_moving:
            output.print_line(f"{name} may still be moving: its stop is unconfirmed.", "red")
        rows.append(
            {
                "name": name,
                "manifest": manifest.robot,
                "status": status,
                "stop": report.stop,
                "unconfirmed": report.may_be_moving,
                "simulated": is_simulated,
                "state": manifest.serialise_state(report.state),
            }
        )
    if not rows:
        output.print_warning(f"No robot was discovered in this ROS domain. {JOIN_HINT}")
    output.exit_command(
        ExitCode.SUCCEEDED if ok and rows else ExitCode.FAILED, {"ok": ok and bool(rows), "robots": rows}
    )


def _build_error_data(message: str, diagnostics: tuple[Diagnostic, ...], code: int) -> dict[str, Any]:
    from bt_agent.fleet.coordination.result import MissionResult

    return MissionResult(get_error_status(diagnostics, code), message, diagnostics=diagnostics).to_dict()


COMMANDS: dict[str, options.CommandFunction] = {
    "run": run_mission,
    "resume": resume_mission,
    "status": show_status,
    "robots": list_robots,
    "stop": stop_robots,
    "reset": reset_robots,
}
