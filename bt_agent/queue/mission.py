"""A mission, as the queue's users see it."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Literal

from bt_agent.expressions.values import Value
from bt_agent.tasks.result import RunStatus

type MissionStatus = Literal["running", "scheduled", "held", "cancelled"] | RunStatus

UNFINISHED_STATUSES = frozenset({"running", "suspended", "queued", "scheduled", "held"})


@dataclass(frozen=True, slots=True)
class Mission:
    """A snapshot of a goal or a tree in the queue.

    Attributes:
        title: The goal, or the tree's name or steps in words.
        start_at: The earliest start; with `cron`, that of the next run.
        schedule: `start_at` or `cron` in words; empty if there is neither.
        reason: Why the mission is held or suspended, or else the response of its last run.
        trace: The path of its latest trace.
        tree: The tree's document; None for a goal that is planned at its turn.
    """

    id: str
    goal: str | None
    title: str
    priority: int
    status: MissionStatus
    start_at: datetime | None
    cron: str | None
    schedule: str
    who: str
    reason: str
    needs_approval: bool
    trace: str | None
    tree: dict[str, Value] | None = field(repr=False, hash=False)

    @property
    def is_finished(self) -> bool:
        return self.status not in UNFINISHED_STATUSES

    def to_dict(self) -> dict[str, Value]:
        """Return every field but `tree`, as JSON values."""
        data = {item.name: getattr(self, item.name) for item in fields(self) if item.name != "tree"}
        return data | {"start_at": self.start_at and self.start_at.isoformat(timespec="seconds")}
