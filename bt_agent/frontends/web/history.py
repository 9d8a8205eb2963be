"""Past runs, read from their traces."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from bt_agent.diagnostics import AgentError
from bt_agent.execution.view import NodeView
from bt_agent.frontends.library_saving import is_resumed_run
from bt_agent.frontends.remote.mission import TimelineEntry
from bt_agent.frontends.web.tree_rows import TreeRow, build_live_rows, build_plan_rows
from bt_agent.manifest.loader import parse_manifest
from bt_agent.text import to_printable
from bt_agent.traces.reader import Record, TraceSummary, list_traces, read_trace, summarise_trace
from bt_agent.traces.replay import replay_with_views
from bt_agent.traces.timeline import Timeline
from bt_agent.tree.formats.parser import parse_tree

MAX_RECORDS = 5000
# Record kinds that serve debugging, and would obscure the robot's calls.
_HIDDEN_KINDS = {"trace", "prompt", "answer", "tree", "begin", "feedback", "yield", "transforms", "outcome"}


@dataclass
class RecordedTree:
    """`has_statuses` is false if the tree did not run, or if its replay does not match the trace."""

    rows: list[TreeRow]
    has_statuses: bool


@dataclass
class RunHistory:
    """`trees` holds the plan, then each replan. `message` is the run's spoken response.

    If `is_resumed`, the plan is the remainder of a suspended mission.
    """

    message: str
    trees: list[RecordedTree]
    lines: list[TimelineEntry]
    totals: str
    is_resumed: bool


def list_latest_runs(count: int, before: str | None) -> list[TraceSummary]:
    """Return the latest `count` runs whose id sorts before `before`, newest first.

    An unfinished run whose process died is `interrupted`.
    """
    paths, runs = list_traces(), []
    end_index = bisect_left(paths, before, key=lambda path: path.stem) if before else len(paths)
    for path in reversed(paths[:end_index][-count:]):
        with suppress(FileNotFoundError):
            run = summarise_trace(path)
            if run.status == "unfinished" and not run.is_open:
                run = replace(run, status="interrupted")
            runs.append(replace(run, goal=run.goal and to_printable(run.goal), who=run.who and to_printable(run.who)))
    return runs


def find_run_path(run_id: str) -> Path | None:
    """Return the trace `run_id`, or None. `run_id` is matched against trace names, never used as a path."""
    return next((path for path in list_traces() if path.stem == run_id), None)


def read_run_history(path: Path) -> RunHistory:
    """Return the history in the first `MAX_RECORDS` records of the trace at `path`."""
    records, timeline = list(islice(read_trace(path), MAX_RECORDS)), Timeline()
    visible_lines = (line for line in timeline.format_records(records) if line[1] not in _HIDDEN_KINDS)
    lines = [
        TimelineEntry(number, seconds, to_printable(kind), to_printable(text))
        for number, (seconds, kind, text) in enumerate(visible_lines, 1)
    ]
    truncation_notice = f"These are the first {MAX_RECORDS:,} records. For all, run: bt-agent trace {path.stem}"
    totals = truncation_notice if len(records) == MAX_RECORDS else to_printable(" ".join(timeline.format_totals()))
    message = records[-1].get("spoken_response", "") if records[-1]["kind"] == "end" else ""
    return RunHistory(to_printable(message), _build_trees(records), lines, totals, is_resumed_run(records))


def _build_trees(records: list[Record]) -> list[RecordedTree]:
    """Return the trees that ran, with the node statuses of their replay. If none ran, return the last plan."""
    tree_records = [record for record in records if record["kind"] == "tree"]
    views: list[NodeView | None] = [None] * len(tree_records)
    if records[-1]["kind"] == "end":  # The replay of a partial trace would report its running nodes as cancelled.
        with suppress(AgentError):
            views = [None if result.divergence else view for result, view in replay_with_views(records)]
    if not tree_records:
        tree_records, views = [record for record in records if record.get("tree")][-1:], [None]
    trees = []
    for record, view in zip(tree_records, views, strict=False):
        with suppress(AgentError):
            rows = build_live_rows(view) if view else _build_unexecuted_rows(record, records[1])
            trees.append(RecordedTree(rows, has_statuses=view is not None))
    return trees


def _build_unexecuted_rows(tree_record: Record, start_record: Record) -> list[TreeRow]:
    library = {name: parse_tree(data) for name, data in tree_record.get("library", {}).items()}
    rows, _ = build_plan_rows(
        parse_tree(tree_record["tree"]), parse_manifest(start_record.get("manifest")), library, ()
    )
    return rows
