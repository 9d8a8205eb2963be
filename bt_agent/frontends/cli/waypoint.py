"""`bt-agent waypoint add`: record the robot's pose in the manifest's waypoint file."""

from typing import Annotated

import typer

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.connection import get_given_options
from bt_agent.frontends.cli.output import CommandOutput, ExitCode


def add_waypoint(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help='Its name, such as lab or "linen cupboard".')],
    manifest: options.ManifestName,
    replace: Annotated[bool, typer.Option("--replace", help="Move the waypoint if it exists.")] = False,
    type_name: Annotated[
        str | None, typer.Option("--type", metavar="SET", help="The named set, if several have a file.")
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0, max=3600, help="The wait for a pose.")] = 10,
    backend: options.BackendName = "ros",
    namespace: options.Namespace = "",
    url: options.Url = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Record the robot's present pose as a waypoint. It commands nothing, so it works beside a running agent."""
    from bt_agent.tasks.site.recording import record_waypoint
    from bt_agent.tasks.site.waypoints import WaypointRecorder

    output, given_options = CommandOutput(as_json), get_given_options(context)
    backend_options = {key: given_options[key] for key in ("namespace", "url") if key in given_options}
    with output.exit_on_error():
        recorder = WaypointRecorder(manifest, name, type_name, replace)
        waypoint = record_waypoint(recorder, timeout, backend, **backend_options)
    output.print_line(f"Saved {waypoint.name} in {waypoint.path}, at {waypoint.describe_pose()}.")
    output.exit_command(ExitCode.SUCCEEDED, {"ok": True, "waypoint": waypoint.to_dict()})


COMMANDS = {"add": add_waypoint}
