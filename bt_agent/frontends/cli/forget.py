"""`bt-agent forget`: list or delete the remembered goals."""

from typing import Annotated

import typer

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.connection import open_agent
from bt_agent.frontends.cli.output import CommandOutput, ExitCode


def forget_goals(
    context: typer.Context,
    manifest: options.ManifestName,
    goal: Annotated[str | None, typer.Argument(help="The goal. Without it or --all, list the goals.")] = None,
    forgets_all: Annotated[bool, typer.Option("--all", help="Forget every goal of this manifest and library.")] = False,
    library: options.LibraryDirectories = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Forget a remembered goal, so that the model plans it again."""
    if goal is not None and forgets_all:
        raise typer.BadParameter("give either a goal in quotes, or --all")
    output = CommandOutput(as_json)
    with output.exit_on_error(), open_agent(context) as agent:
        forgotten = agent.forget_goals(goal) if forgets_all or goal is not None else []
        remembered = agent.list_remembered_goals()
    is_missing = goal is not None and not forgotten
    for text in forgotten:
        output.print_line(f"Forgot: {text}")
    if is_missing:
        output.print_warning(f"{goal!r} was not forgotten. Give its exact text, with the -m and --library of its run.")
    if not forgotten:
        for line in [f"Remembered: {text}" for text in remembered] or ["No goal is remembered."]:
            output.print_line(line)
    data = {"ok": not is_missing, "forgotten": forgotten, "remembered": remembered}
    output.exit_command(ExitCode.FAILED if is_missing else ExitCode.SUCCEEDED, data)
