"""`bt-agent trace`: list past runs, show one as a timeline, or replay it."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.output import CommandOutput, ExitCode

_STATUS_COLORS = {"succeeded": "green", "failed": "red", "stopped": "yellow", "unfinished": "yellow"}


def inspect_traces(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A trace's file, a unique part of its id, or last.")
    ] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Run it again against its recorded results.")] = False,
    manifest: Annotated[
        str | None, typer.Option("--manifest", "-m", metavar="FILE|NAME", help="Replay under this manifest instead.")
    ] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="The maximum number of runs to list.")] = 20,
    as_json: options.JsonFlag = False,
) -> None:
    """List past runs, show one as a timeline, or replay it with no robot and no model."""
    from bt_agent.traces.reader import find_trace

    if manifest and not replay:
        raise typer.BadParameter("it applies to --replay only", param_hint="--manifest")
    output = CommandOutput(as_json)
    with output.exit_on_error():
        if replay:
            _replay_trace(output, find_trace(run or "last"), manifest)
        elif run:
            _print_timeline(output, find_trace(run))
        else:
            _list_runs(output, limit)


def _list_runs(output: CommandOutput, limit: int) -> None:
    from bt_agent.traces.reader import list_traces, summarise_trace
    from bt_agent.traces.writer import get_traces_directory

    runs = []
    for path in list_traces()[-limit:]:
        with suppress(FileNotFoundError):  # Pruned since it was listed.
            runs.append(summarise_trace(path))
    if not output.as_json:
        for run in runs:
            start_time = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(run.time))
            request = f"{run.who or 'unknown'}: {str(run.goal or 'an authored tree')[:100]}"
            status, color = (
                (f"{run.status}, unconfirmed", "red")
                if run.unconfirmed
                else (run.status, _STATUS_COLORS.get(run.status))
            )
            output.print_line(f"{run.id}  {start_time}  {status:<15} {run.seconds:7.2f} s  {request}", color)
        if not runs:
            output.print_line(f"There are no traces in {get_traces_directory()}.")
    output.exit_command(ExitCode.SUCCEEDED, {"runs": runs})


def _print_timeline(output: CommandOutput, path: Path) -> None:
    from bt_agent.traces.reader import read_trace
    from bt_agent.traces.timeline import Timeline

    if output.as_json:
        output.exit_command(ExitCode.SUCCEEDED, {"path": str(path), "records": list(read_trace(path))})
    timeline = Timeline()
    for seconds, kind, text in timeline.format_records(read_trace(path)):
        output.print_line(f"{seconds:9.3f}  {kind:<10} {text}")
    for line in timeline.format_totals():
        output.print_line(line)


def _replay_trace(output: CommandOutput, path: Path, manifest: str | None) -> None:
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.traces.reader import read_trace
    from bt_agent.traces.replay import replay_trace

    runs = replay_trace(read_trace(path), load_manifest(manifest) if manifest else None)
    for run in () if output.as_json else runs:
        for call in run.calls:
            output.print_line(call)
        output.print_line(
            run.divergence or f"The tree {run.status}, as recorded.", "red" if run.divergence else "green"
        )
    all_match = not any(run.divergence for run in runs)
    output.exit_command(ExitCode.SUCCEEDED if all_match else ExitCode.FAILED, {"ok": all_match, "runs": runs})
