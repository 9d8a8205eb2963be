"""`bt-agent reset`: clear a stop that an earlier process left latched."""

import shlex

import typer

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.connection import open_agent
from bt_agent.frontends.cli.output import CommandOutput, ExitCode


def reset_stop(
    context: typer.Context,
    manifest: options.ManifestName,
    backend: options.BackendName = "ros",
    namespace: options.Namespace = "",
    url: options.Url = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Clear a stop that serve, node, mcp or chat left latched on a real robot."""
    output = CommandOutput(as_json)
    with output.exit_on_error(), open_agent(context) as agent:
        reason = agent.stop_reason
        agent.reset()
    output.print_line("No stop was latched." if reason is None else f"Cleared the stop ({reason}).")
    output.exit_command(ExitCode.SUCCEEDED, {"ok": True, "stop": reason})


def format_reset_command(context: typer.Context) -> str:
    """Return the `bt-agent reset` command line for the robot that `context.params` identifies."""
    names = [name for name in ("manifest", "backend", "namespace", "url") if context.params.get(name)]
    return shlex.join(["bt-agent", "reset", *(f"--{name}={context.params[name]}" for name in names)])
