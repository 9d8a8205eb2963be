"""One task of the agent, as remote clients observe it."""

import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from uuid import uuid4

from bt_agent.expressions.values import Scope, Value
from bt_agent.safety.validator import Report
from bt_agent.tasks.approval import Proposal
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.task import Task, get_task_result
from bt_agent.tasks.waypoint import Waypoint
from bt_agent.text import to_printable
from bt_agent.traces.timeline import Timeline
from bt_agent.tree.tree import Tree

MAX_RECENT_LINES = 100
MAX_ACTIVITY_LINES = 5000
_REPORTED_KINDS = {
    "plan",
    "reply",
    "call",
    "feedback",
    "result",
    "poll",
    "refusal",
    "missing",
    "pause",
    "resume",
    "stop",
    "observation",
}


@dataclass(frozen=True, slots=True)
class TimelineEntry:
    """One trace record, formatted as text. `number` starts at 1."""

    number: int
    seconds: float
    kind: str
    text: str


@dataclass(frozen=True)
class PendingPlan:
    """A tree that has not started to run."""

    tree: Tree
    inputs: Scope = field(default_factory=dict)
    report: Report | None = None
    spoken_response: str = ""
    replan_cause: str = ""
    ignored: tuple[str, ...] = ()
    is_remembered: bool = False
    schedule: str = ""
    waypoint: Waypoint | None = None

    @classmethod
    def from_proposal(cls, proposal: Proposal) -> Self:
        return cls(
            proposal.job.tree,
            proposal.job.inputs,
            proposal.report,
            proposal.spoken_response,
            proposal.replan_cause,
            proposal.ignored,
            proposal.is_remembered,
            proposal.schedule,
            proposal.waypoint,
        )


@dataclass
class RemoteMission:
    """A task's progress. The task's thread writes it, and any thread reads it.

    With `needs_approval`, each plan waits for approval. `is_interactive` is set if the operator started the task;
    only then do the model's questions wait for an answer. `queue_id` is set if the queue started the task.
    """

    who: str
    goal: str | None
    needs_approval: bool
    is_interactive: bool = False
    id: str = field(default_factory=lambda: uuid4().hex)
    queue_id: str | None = None
    task: Task[RunResult] | None = None
    is_accepted: bool = False  # False if the agent was busy or stopped.
    plan: PendingPlan | None = None
    # The last candidate that the planner validated, serialised. It is displayed if no candidate was valid.
    last_validated_tree: Value = None
    # Whether `plan` has begun to run, so that `Agent.view` shows it.
    has_begun: bool = False
    is_executing: bool = False
    lines: deque[TimelineEntry] = field(default_factory=lambda: deque(maxlen=MAX_RECENT_LINES))
    # Numbered separately from `lines`, and without feedback or observations.
    activity: deque[TimelineEntry] = field(default_factory=lambda: deque(maxlen=MAX_ACTIVITY_LINES))
    _start_time: float = field(default_factory=time.monotonic)
    _timeline: Timeline = field(default_factory=Timeline)

    def on_record(self, record: Mapping[str, Any]) -> None:
        match record["kind"]:
            case "verdict" if record.get("tree"):
                self.last_validated_tree = record["tree"]
            case "tree" | "outcome":
                self.is_executing = record["kind"] == "tree"
            case "begin":
                self.has_begun = True
            case kind if kind in _REPORTED_KINDS:
                ((_, _, text),) = self._timeline.format_records([dict(record)])
                self._append_line(self.lines, kind, text)
                if kind not in {"feedback", "observation"}:
                    self._append_line(self.activity, kind, text)

    def set_plan(self, plan: PendingPlan) -> None:
        self.has_begun, self.plan = False, plan

    def get_result(self) -> RunResult | None:
        """Return the task's result, or None until it has finished."""
        return get_task_result(self.task) if self.task and self.task.future.done() else None

    def _append_line(self, lines: deque[TimelineEntry], kind: str, text: str) -> None:
        number = lines[-1].number + 1 if lines else 1
        lines.append(TimelineEntry(number, time.monotonic() - self._start_time, kind, to_printable(text)))
