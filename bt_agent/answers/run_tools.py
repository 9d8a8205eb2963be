"""The tool that reads past runs from their traces."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from bt_agent.answers.context import ReadContext
from bt_agent.answers.formatting import format_data, format_duration
from bt_agent.traces.reader import Record, TraceError, TraceSummary, list_traces, read_tail, read_trace, summarise_trace

MAX_RUNS = 20
MAX_SCANNED_TRACES = 500
_NOT_RUNS = {"answered", "planned"}


def read_runs(context: ReadContext) -> Iterator[str]:
    if not (runs := list(islice(find_runs(context), MAX_RUNS))):
        yield "There is no past run."
        return
    yield f"The last run: {_describe_run(runs[0])}"
    if len(runs) > 1:
        counts = Counter(map(_get_status, runs))
        yield f"Of the last {len(runs)} runs, {', '.join(f'{count} {status}' for status, count in counts.items())}."
    for index, run in enumerate(runs[1:], 1):
        yield f"{'The run before it' if index == 1 else 'An earlier run'}: {_describe_run(run)}"
    yield f"The last run took {format_duration(runs[0].seconds)}, and was requested by {runs[0].who!r}."


def find_runs(context: ReadContext) -> Iterator[TraceSummary]:
    """Yield the runs of this robot, newest first. Simulated runs and real ones are never mixed."""
    for path in reversed(list_traces()[-MAX_SCANNED_TRACES:]):
        with suppress(TraceError, OSError, ValueError):  # It was pruned, or has no start record.
            _, start = islice(read_trace(path), 2)
            robot = manifest.get("robot") if isinstance(manifest := start.get("manifest"), dict) else None
            is_same_robot = robot == context.manifest.robot if robot else manifest == context.manifest.document
            is_same_backend_kind = (start.get("backend") == "sim") == (context.backend == "sim")
            if is_same_robot and is_same_backend_kind and path != context.own_trace:
                yield from [run] if (run := summarise_trace(path)).status not in _NOT_RUNS else ()


def _get_status(run: TraceSummary) -> str:
    if run.status == "unfinished":
        return "in progress" if run.is_open else "interrupted"
    return run.status.replace("_", " ")


def _describe_run(run: TraceSummary) -> str:
    tail = read_tail(Path(run.path))
    age = format_duration(max(time.time() - run.time - run.seconds, 0))
    summary = f"{repr(run.goal) if run.goal else 'an authored tree'}, {_get_status(run)}, {age} ago."
    cause = _describe_last_failure(tail) if run.status == "failed" else None
    response = tail[0].get("spoken_response") if tail else None
    return " ".join(filter(None, [summary, cause, response and repr(response)]))


def _describe_last_failure(tail: list[Record]) -> str | None:
    """Describe the latest failed call in `tail`, which is newest first."""
    for record in tail:
        match record:
            case {"kind": "result", "skill": skill, "failure": {"message": message, "code": code}}:
                calls = (each for each in tail if each["kind"] == "call" and each.get("goal") == record.get("goal"))
                args = next(calls, {}).get("args")
                detail = "" if code in ("failed", message) else f", code {code!r}"
                return f"{skill}{f' {format_data(args)}' if args else ''} failed: {message!r}{detail}."
    return None
