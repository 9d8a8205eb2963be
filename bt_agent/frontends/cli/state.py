"""`bt-agent state`: show and override the persisted state of a real robot."""

from typing import Annotated

import typer

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.connection import open_agent
from bt_agent.frontends.cli.output import CommandOutput, ExitCode


def show_state(
    context: typer.Context,
    manifest: options.ManifestName,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Override a state value. Nothing is sent.")
    ] = None,
    release: Annotated[
        bool, typer.Option("--release", help="Free the resources of unconfirmed goals that you know have ended.")
    ] = False,
    backend: options.BackendName = "ros",
    namespace: options.Namespace = "",
    url: options.Url = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show or override the state that is persisted for a real robot between runs."""
    from bt_agent.tasks.task import STOP_TIMEOUT

    output = CommandOutput(as_json)
    with output.exit_on_error(), open_agent(context) as agent:
        if release:
            agent.release_goals()
        for key, value in options.parse_state_overrides(agent.manifest, overrides, "--set").items():
            agent.wait_until_idle(STOP_TIMEOUT)  # The result of an inherited stop value would replace the override.
            agent.override_state(key, value)
        values = agent.state()
    output.print_state(agent.manifest, values)
    output.exit_command(ExitCode.SUCCEEDED, {"ok": True, "state": agent.manifest.serialise_state(values)})
