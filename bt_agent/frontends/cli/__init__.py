"""The `bt-agent` command. Subcommands import their dependencies lazily, to keep start-up fast."""

import atexit
import copy
import gc
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from io import TextIOWrapper
from typing import Any

import typer

from bt_agent.frontends.cli import (
    ask,
    check,
    evaluate,
    fleet,
    forget,
    library,
    manifest,
    node,
    queue,
    reset,
    run,
    serve,
    show,
    sim,
    state,
    trace,
    waypoint,
)
from bt_agent.frontends.cli.help_format import FlagAwareCommand, FlagAwareGroup
from bt_agent.frontends.cli.options import CommandFunction, add_options
from bt_agent.frontends.cli.verbose import VerboseFlag

# They command no robot, so rarer and longer garbage collections delay no stop.
_SHORT_COMMANDS = {"check", "show", "convert", "library", "trace"}


def _create_group(help_text: str, commands: Mapping[str, CommandFunction], **settings: Any) -> typer.Typer:
    """Return a group of `commands`, keyed by command name. Each gains the `--verbose` option."""
    group = typer.Typer(help=help_text, no_args_is_help=True, cls=FlagAwareGroup, **settings)
    for name, command in commands.items():
        group.command(name, cls=FlagAwareCommand)(add_options(command, {"verbose": (VerboseFlag, False)}))
    return group


app = _create_group(
    "Turn a natural-language goal into a validated behaviour tree, and run it on a ROS 2 robot.",
    {
        "run": run.run_task,
        "plan": run.plan_goal,
        "ask": ask.ask_question,
        "chat": run.run_repl,
        "check": check.check_trees,
        "show": show.show_tree,
        "convert": show.convert_tree,
        "eval": evaluate.evaluate_suite,
        "state": state.show_state,
        "reset": reset.reset_stop,
        "forget": forget.forget_goals,
        "sim": sim.serve_simulator,
        "serve": serve.serve_web,
        "mcp": serve.serve_mcp,
        "node": node.run_ros_node,
        "trace": trace.inspect_traces,
    },
    callback=lambda: None,  # It stays a group when `_select_command` leaves one command.
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(_create_group("Manage the mission queue of a running agent.", queue.COMMANDS), name="queue")
app.add_typer(_create_group("Split one mission among several robots, over ROS 2.", fleet.COMMANDS), name="fleet")
app.add_typer(_create_group("List the library's trees, or save a plan as one.", library.COMMANDS), name="library")
app.add_typer(_create_group("Check, draft or document a robot's manifest.", manifest.COMMANDS), name="manifest")
app.add_typer(_create_group("Record the robot's pose as a waypoint.", waypoint.COMMANDS), name="waypoint")


def _strip_ros_args(arguments: Iterable[str]) -> Iterator[str]:
    """Omit the arguments from `--ros-args` to `--`, which rclpy reads from `sys.argv` itself."""
    is_ros_argument = False
    for argument in arguments:
        if is_ros_argument or argument == "--ros-args":
            is_ros_argument = argument != "--"
        else:
            yield argument


def _select_command(name: str) -> typer.Typer:
    """Return `app` with only the command or group `name`, if it has one. Typer builds every command at each start."""
    selected = copy.copy(app)
    selected.registered_commands = [each for each in app.registered_commands if each.name == name]
    selected.registered_groups = [each for each in app.registered_groups if each.name == name]
    return selected if selected.registered_commands or selected.registered_groups else app


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # A UnicodeEncodeError must not abort a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(_strip_ros_args(sys.argv[1:]))
    name = arguments[0] if arguments else ""
    atexit.register(gc.freeze)  # Every resource is closed explicitly, and the last collection can take a second.
    if name in _SHORT_COMMANDS:
        gc.set_threshold(200_000)
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # Finding them reads every installed package.
    _select_command(name)(arguments, prog_name="bt-agent")
