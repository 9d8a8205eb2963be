"""`bt-agent queue`: add, list, cancel and release the missions of a running agent."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.connection import open_agent
from bt_agent.frontends.cli.output import STATUS_COLORS, CommandOutput, ExitCode
from bt_agent.frontends.mission_text import format_mission

if TYPE_CHECKING:
    from bt_agent.frontends.remote.local_client import AgentIdentity

PAGE_SIZE = 100
_AGENT_PANEL = "Which agent, if several are running"

ManifestFilter = Annotated[
    str | None,
    typer.Option("--manifest", "-m", metavar="FILE|NAME", help="Its manifest.", rich_help_panel=_AGENT_PANEL),
]
BackendFilter = Annotated[
    Literal["sim", "ros", "rosbridge"] | None, typer.Option(help="Its back end.", rich_help_panel=_AGENT_PANEL)
]
NamespaceFilter = Annotated[str | None, typer.Option(help="Its robot's namespace.", rich_help_panel=_AGENT_PANEL)]
PidFilter = Annotated[int | None, typer.Option(help="Its process id.", rich_help_panel=_AGENT_PANEL)]
OfflineFlag = Annotated[
    bool, typer.Option("--offline", help="With no agent running, open the stored queue of -m and --backend.")
]
_COMMON_OPTIONS = {
    "manifest": (ManifestFilter, None),
    "backend": (BackendFilter, None),
    "namespace": (NamespaceFilter, None),
    "pid": (PidFilter, None),
    "as_json": (options.JsonFlag, False),
}
_OFFLINE_OPTIONS = {"offline": (OfflineFlag, False), "url": (options.Url, None)}


def add_mission(
    context: typer.Context,
    goal: Annotated[str | None, typer.Argument(help="The goal, in natural language.")] = None,
    tree: Annotated[Path | None, typer.Option(metavar="FILE", help="Queue this tree, with no model.")] = None,
    inputs: options.TreeInputs = None,
    priority: Annotated[int, typer.Option(help="A higher one runs first, and suspends a lower one.")] = 0,
    start_at: Annotated[
        str | None, typer.Option("--start-at", "--at", metavar="TIME", help="Such as 2030-03-01T18:00+01:00.")
    ] = None,
    cron: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="Repeat it, in the robot's local time: '0 9 * * MON-FRI'.")
    ] = None,
) -> None:
    """Queue a goal or a tree. A goal is planned when its turn comes, and approved where the agent's plans are."""
    source = {"goal": goal, "tree": tree and str(tree.absolute()), "inputs": inputs or []}
    _run_command(context, "add", source | {"priority": priority, "start_at": start_at, "cron": cron})


def list_missions(
    context: typer.Context,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="The maximum number of missions.")] = PAGE_SIZE,
    offset: Annotated[int, typer.Option(min=0, max=100_000, help="The number of missions to skip.")] = 0,
) -> None:
    """List the queue in the order in which it will run, and the latest finished missions."""
    _run_command(context, "list", {"limit": limit, "offset": offset})


def cancel_mission(context: typer.Context, mission_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Cancel a mission, with its schedule. If it is running, its goals are cancelled and the next one starts."""
    _run_command(context, "cancel", {"id": mission_id})


def release_mission(
    context: typer.Context,
    mission_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    unstarted: Annotated[bool, typer.Option("--unstarted", help="Release each held one that sent no call.")] = False,
) -> None:
    """Let a held mission run. Read its reason first: one that was interrupted repeats its calls."""
    if (mission_id is None) != unstarted:
        raise typer.BadParameter("give either an ID or --unstarted")
    _run_command(context, "release", {"id": mission_id})


def _print_mission(output: CommandOutput, mission: Mapping[str, Any]) -> None:
    color = STATUS_COLORS.get(mission["status"], "yellow" if mission["status"] == "held" else None)
    for line in format_mission(mission):
        output.print_line(line, color)


def print_response(output: CommandOutput, response: Mapping[str, Any]) -> None:
    """Print a response of `local_server.execute_command`."""
    match response:
        case {"mission": dict(mission)}:
            _print_mission(output, mission)
        case {"released": count}:
            output.print_line(f"Missions released: {count}.")
        case {"missions": missions, "finished": finished, "total": total}:
            output.print_line(f"Queue ({len(missions)} of {total}):" if total else "The queue is empty.")
            for mission in missions:
                _print_mission(output, mission)
            if finished:
                output.print_line("Finished, latest first:")
            for mission in finished:
                _print_mission(output, mission)
    if skills := response["unconfirmed_skills"]:
        output.print_line(f"The robot may still be moving. Unconfirmed: {', '.join(skills)}.", "red", to_stderr=True)
    if response["stopped"]:
        output.print_warning("The agent is stopped. No mission runs until it is reset.")
    elif response["paused"]:
        output.print_warning("The agent is paused. No mission runs until it is resumed.")


def _run_command(context: typer.Context, command: str, arguments: dict[str, Any]) -> NoReturn:
    from bt_agent.frontends.remote.local_client import send_command

    output = CommandOutput(context.params["as_json"])
    if context.params.get("offline"):
        with output.exit_on_error():
            response = _execute_offline(context, command, arguments)
    else:
        with output.exit_on_error():
            path, identity = _select_agent(context.params)
        output.print_line(f"{identity}.", "yellow" if identity.address else "blue")
        with output.exit_on_error(invalid_code=ExitCode.REJECTED):
            response = send_command(path, command, arguments)
    if not output.as_json:
        print_response(output, response)
    is_stop = response.get("mission", {}) is None
    output.exit_command(ExitCode.STOPPED if is_stop else ExitCode.SUCCEEDED, {"ok": not is_stop} | response)


def _execute_offline(context: typer.Context, command: str, arguments: dict[str, Any]) -> dict[str, Any]:
    from bt_agent.frontends.remote.local_server import execute_command

    if not (context.params["manifest"] and context.params["backend"]):
        raise AgentError("--offline needs -m and --backend, which identify the stored queue.")
    with open_agent(context) as agent:
        return execute_command(agent, command, arguments)


def _select_agent(params: Mapping[str, Any]) -> tuple[Path, "AgentIdentity"]:
    """Return the socket and the identity of the only running agent that matches `params`."""
    from bt_agent.frontends.remote.local_client import find_agents, get_socket_directory

    agents, expected = find_agents(), {"pid": params["pid"], "backend": params["backend"]}
    manifest_path = params["manifest"] and os.path.realpath(params["manifest"])
    if manifest_path and any(identity.manifest_path == manifest_path for identity in agents.values()):
        expected["manifest_path"] = manifest_path  # Not loaded, since the agent outlives a faulty edit.
    elif manifest_path:
        from bt_agent.manifest.loader import load_manifest

        expected["robot"] = load_manifest(params["manifest"]).robot
    suffix = "" if params["namespace"] is None else f":/{params['namespace'].strip('/')}"
    matches = [
        (path, identity)
        for path, identity in agents.items()
        if (identity.address or "").endswith(suffix)
        and all(value in (None, getattr(identity, name)) for name, value in expected.items())
    ]
    if len(matches) == 1:
        return matches[0]
    if not agents:
        raise AgentError(
            f"No agent is listening in {get_socket_directory()}. Start bt-agent serve, node, mcp or chat as this user, "
            "or list and cancel stored missions with --offline."
        )
    heading = f"{len(matches)} of the running agents match. Select one with -m, --backend, --namespace or --pid:"
    raise AgentError("\n".join([heading, *(f"  {identity}" for identity in agents.values())]))


COMMANDS = {
    "add": options.add_options(add_mission, _COMMON_OPTIONS),
    "list": options.add_options(list_missions, _COMMON_OPTIONS | _OFFLINE_OPTIONS),
    "cancel": options.add_options(cancel_mission, _COMMON_OPTIONS | _OFFLINE_OPTIONS),
    "release": options.add_options(release_mission, _COMMON_OPTIONS),
}
