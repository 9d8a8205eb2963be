"""`bt-agent run`, `plan` and `chat`: plan goals and run trees."""

from dataclasses import replace
from pathlib import Path
from signal import Signals
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bt_agent.diagnostics import AgentError, Diagnostic
from bt_agent.documents.atomic import write_atomically
from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.connection import add_agent_options, open_agent
from bt_agent.frontends.cli.output import CommandOutput, ExitCode, get_error_status
from bt_agent.frontends.cli.reset import format_reset_command
from bt_agent.frontends.cli.verbose import is_verbose
from bt_agent.frontends.shutdown import UndeliveredStopError
from bt_agent.progress import report_progress

if TYPE_CHECKING:
    from bt_agent.agent import Agent
    from bt_agent.planning.plan import Plan

_SCHEDULE_NOT_SAVED = (
    "{path} was not written: a tree file holds no schedule, so it would run at once. Plan the goal without its time, "
    "and give that to bt-agent queue add --tree with --cron or --at."
)
PicturePath = Annotated[
    Path | None, typer.Option(metavar="FILE.svg", help="Render the final simulated world.", rich_help_panel="Simulator")
]


@add_agent_options()
def run_task(
    context: typer.Context,
    manifest: options.ManifestName,
    goal: Annotated[str | None, typer.Argument(help="The goal, in natural language.")] = None,
    tree: Annotated[Path | None, typer.Option(metavar="FILE", help="Run this tree, with no model.")] = None,
    inputs: options.TreeInputs = None,
    yes: options.AutoApprove = False,
    as_json: options.JsonFlag = False,
    picture: PicturePath = None,
) -> None:
    """Plan a goal, validate the plan, ask for approval, run it, and replan if it fails. Ctrl-C stops the robot."""
    from bt_agent.frontends.cli.terminal import Terminal
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.tasks.signals import handle_signals
    from bt_agent.tree.files import is_xml, load_tree
    from bt_agent.tree.library import load_library

    if bool(goal and goal.strip()) == bool(tree) or (inputs and not tree):
        raise typer.BadParameter("give either a goal in quotes, or --tree FILE with any --input")
    output = CommandOutput(as_json)
    with output.exit_on_error(_build_error_data):
        xml_manifest = load_manifest(manifest) if tree and is_xml(tree) else None
        xml_library = load_library(xml_manifest, context.params["library"] or ()) if xml_manifest else None
    with output.exit_on_error(_build_error_data, invalid_code=ExitCode.REJECTED):
        authored_tree = load_tree(tree, xml_manifest, xml_library, open_inputs=bool(inputs)) if tree else None
    input_values = options.parse_assignments("--input", inputs, authored_tree.inputs) if authored_tree else {}
    with output.exit_on_error(_build_error_data):
        try:
            with (
                open_agent(context) as agent,
                handle_signals(lambda signal: agent.stop(f"{signal.name} was received", persist=False)),
            ):
                if picture:
                    _write_world_picture(agent, picture)  # Detects an invalid path before the run.
                terminal = Terminal(agent, output, auto_approve=yes)
                was_stopped = agent.stop_reason is not None
                result = (
                    terminal.run_tree(authored_tree, input_values)
                    if authored_tree
                    else terminal.run_goal(goal or "", show_planning=True)
                )
                if was_stopped:
                    output.print_warning(f"When it is safe, reset it with: {format_reset_command(context)}")
                if picture:
                    _write_world_picture(agent, picture)
        except UndeliveredStopError as error:
            output.print_line(error, "red", to_stderr=True)
            result = replace(result, unconfirmed=True)
    if result.status == "queued":
        output.print_warning(
            f"It is stored as mission {result.outputs['mission']}, and runs only while bt-agent serve, node, mcp or "
            "chat runs on this robot. bt-agent queue lists and cancels it."
        )
    output.print_line(f"Trace: {result.trace}")
    output.exit_command(ExitCode.from_result(result), result.to_dict())


@add_agent_options(exclude=("fail", "real_time", "observe"))
def plan_goal(
    context: typer.Context,
    goal: Annotated[str, typer.Argument(help="The goal, in natural language.")],
    manifest: options.ManifestName,
    output_path: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the tree.")] = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Plan and validate a goal. Nothing runs."""
    from bt_agent.queue.times import format_schedule
    from bt_agent.tasks.responses import REMEMBERED_NOTICE, format_ignored, format_status
    from bt_agent.tree.files import save_tree
    from bt_agent.tree.formats.serialiser import serialise_tree

    output = CommandOutput(as_json)
    with output.exit_on_error(lambda message, diagnostics, _: _build_plan_data("REFUSE", None, message, diagnostics)):
        with open_agent(context) as agent, report_progress("Planning"):
            plan = agent.plan(goal)
        if plan.tree or is_verbose():
            output.print_diagnostics(plan.diagnostics)
        output.print_line(f"{format_status(plan.status)}: {_describe_plan(plan)}", None if plan.tree else "yellow")
        if plan.tree:
            output.print_tree(plan.tree, agent.library)
            if plan.is_remembered:
                output.print_line(REMEMBERED_NOTICE)
            if plan.ignored:
                output.print_line(format_ignored(plan.ignored), "yellow")
            if plan.has_schedule:
                schedule = format_schedule(plan.start_at.timestamp() if plan.start_at else None, plan.cron)
                output.print_line(f"Schedule: {schedule}.", "yellow")
                if output_path:
                    raise AgentError(_SCHEDULE_NOT_SAVED.format(path=output_path))
            if output_path:
                save_tree(plan.tree, output_path)
    is_accepted = plan.tree or (plan.status in {"ANSWER", "ADD_WAYPOINT"} and not output_path)
    code = ExitCode.SUCCEEDED if is_accepted else ExitCode.REJECTED if plan.rejected else ExitCode.REFUSED
    tree = plan.tree and serialise_tree(plan.tree)
    data = _build_plan_data(plan.status, tree, plan.spoken_response, plan.diagnostics, plan.ignored)
    output.exit_command(code, data | {"cron": plan.cron, "start_at": plan.start_at and plan.start_at.isoformat()})


@add_agent_options()
def run_repl(context: typer.Context, manifest: options.ManifestName, yes: options.AutoApprove = False) -> None:
    """Run goals interactively, with the model kept loaded. Typing stop bypasses the model."""
    from bt_agent.frontends.cli.repl import Repl
    from bt_agent.frontends.reloading import watch_and_report
    from bt_agent.frontends.remote.local_server import serve_queue
    from bt_agent.tasks.signals import handle_signals

    def on_signal(signal: Signals) -> None:
        agent.stop(f"{signal.name} was received", persist=False)
        repl.is_closing = True

    output = CommandOutput()
    with output.exit_on_error(), open_agent(context, persist_stop=True) as agent:
        repl = Repl(agent, output, auto_approve=yes)
        agent.start_log_capture()
        agent.preload_model()
        with (
            handle_signals(on_signal),
            watch_and_report(agent, output.print_line, output.print_warning),
            serve_queue(agent, "chat"),
        ):
            repl.run_loop()
    raise typer.Exit(ExitCode.STOPPED if repl.is_closing else ExitCode.SUCCEEDED)


def _describe_plan(plan: "Plan") -> str:
    match plan.status:
        case "ANSWER":
            return "The goal is a question, so it has no tree. bt-agent ask answers it."
        case "ADD_WAYPOINT":
            return f"The goal saves the robot's pose as {plan.waypoint!r}, so it has no tree."
    return plan.spoken_response


def _write_world_picture(agent: "Agent", file: Path) -> None:
    from bt_agent.robots.sim import SimRobot

    svg = agent.robot.picture() if isinstance(agent.robot, SimRobot) else None
    if svg is None or file.suffix.lower() != ".svg":
        raise typer.BadParameter("needs an .svg file and a tabletop or pyrobosim simulator", param_hint="--picture")
    write_atomically(file, svg)


def _build_error_data(message: str, diagnostics: tuple[Diagnostic, ...], code: int) -> dict[str, Any]:
    from bt_agent.tasks.result import RunResult

    return RunResult(get_error_status(diagnostics, code), message, diagnostics=diagnostics).to_dict()


def _build_plan_data(
    status: str, tree: Any, spoken_response: str, diagnostics: tuple[Diagnostic, ...], ignored: tuple[str, ...] = ()
) -> dict[str, Any]:
    return {
        "status": status,
        "tree": tree,
        "spoken_response": spoken_response,
        "diagnostics": diagnostics,
        "ignored": ignored,
        "cron": None,
        "start_at": None,
    }
