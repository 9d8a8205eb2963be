"""Find and read traces, including those whose last line is truncated."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bt_agent.diagnostics import AgentError
from bt_agent.expressions.values import is_number
from bt_agent.traces.retention import is_being_written
from bt_agent.traces.writer import VERSION, get_traces_directory

type Record = dict[str, Any]

TAIL_BYTES = 65_536
MAX_LINE_BYTES = 64 * 2**20
MAX_LINE_VALUES = 4_000_000
_TAIL_RECORDS = 50
_MAX_SECONDS = 1e11


class TraceError(AgentError):
    """A trace cannot be found or read."""


@dataclass(frozen=True, slots=True)
class TraceSummary:
    """One row of the run list. A trace with no `end` record is `unfinished`: still running, or killed.

    `is_open` is true while a process is writing the trace. `unconfirmed` is that of the run's last outcome.
    """

    id: str
    time: float
    status: str
    seconds: float
    who: str | None
    goal: str | None
    output_tokens: int | None
    path: str
    unconfirmed: bool = False
    is_open: bool = False


def list_traces() -> list[Path]:
    """Return the paths of all traces, oldest first."""
    return sorted(get_traces_directory().glob("*.jsonl"))


def find_trace(name: str) -> Path:
    """Return the path of the trace `name`: a path, a unique substring of an id, or `last`."""
    if Path(name).is_file():
        return Path(name)
    traces = list_traces()
    matches = traces[-1:] if name == "last" else [path for path in traces if name in path.stem]
    if not matches:
        raise TraceError(f"There is no trace {name} in {get_traces_directory()}. `bt-agent trace` lists them.")
    if len(matches) > 1:
        raise TraceError(f"{len(matches)} traces have {name} in their id. Give a longer part of the id.")
    return matches[0]


def read_trace(path: Path) -> Iterator[Record]:
    """Yield every record, starting with the header."""
    with path.open("rb") as file:
        header = _parse_record(file.readline(TAIL_BYTES))
        if not header or header["kind"] != "trace" or not isinstance(header.get("version"), int):
            raise TraceError(f"{path}:1: This is not a trace of bt_agent.")
        if header["version"] > VERSION:
            raise TraceError(f"{path}:1: This trace was written by a later release of bt_agent. Upgrade to read it.")
        yield header
        for line_number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES + 1), b""), 2):
            if len(line) > MAX_LINE_BYTES or line.count(b",") > MAX_LINE_VALUES:
                raise TraceError(f"{path}:{line_number}: This line is too large to be a record. Remove it.")
            if record := _parse_record(line):
                yield record
            elif line.endswith(b"\n"):
                raise TraceError(f"{path}:{line_number}: This line is not a record. Remove it, or restore the file.")


def summarise_trace(path: Path) -> TraceSummary:
    """Summarise a trace from its first and last records only."""
    header: Record = {}
    start: Record = {}
    with suppress(TraceError, StopIteration):
        records = read_trace(path)
        header, start = next(records), next(records)
    is_open = is_being_written(path)  # Before the tail is read, so that a run that ends meanwhile is not "killed".
    tail = read_tail(path)
    last = tail[0] if tail else {}
    status = str(last.get("status")) if last.get("kind") == "end" else "unfinished" if header else "unreadable"
    return TraceSummary(
        id=path.stem,
        time=header.get("time") or path.stat().st_mtime,
        status=status,
        seconds=last.get("t", 0.0),
        who=start.get("who"),
        goal=start.get("goal"),
        output_tokens=last.get("output_tokens"),
        path=str(path),
        unconfirmed=next((bool(record["unconfirmed"]) for record in tail if "unconfirmed" in record), False),
        is_open=is_open,
    )


def read_tail(path: Path) -> list[Record]:
    """Return the last records, newest first."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return list(filter(None, map(_parse_record, reversed(deque(file, _TAIL_RECORDS)))))


def _parse_record(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict) or not isinstance(record.get("kind"), str):
        return None
    times = (record.get(key, 0) for key in ("t", "clock", *(["time"] if record["kind"] == "trace" else [])))
    return record if all(is_number(time) and 0 <= time < _MAX_SECONDS for time in times) else None
