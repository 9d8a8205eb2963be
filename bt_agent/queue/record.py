"""A mission, as it is stored."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bt_agent.diagnostics import AgentError, format_argument
from bt_agent.execution.outcome import CallRecord
from bt_agent.expressions.values import Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.plan import MAX_GOAL_LENGTH
from bt_agent.queue.mission import Mission, MissionStatus
from bt_agent.queue.times import MAX_CRON_LENGTH, format_schedule, to_local_time
from bt_agent.tasks.approval import Job
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.library import Library

MAX_PRIORITY = 1_000_000
MAX_SUBMISSION_LENGTH = 1_000_000  # In characters of JSON.


class _StoredModel(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class StoredJob(_StoredModel):
    """A tree's document with its inputs. `library` has the trees that it needs beside those of the agent."""

    tree: dict[str, Value]
    inputs: dict[str, Value] = Field(default_factory=dict)
    library: dict[str, Value] = Field(default_factory=dict)

    @classmethod
    def from_job(cls, job: Job, library: Library) -> Self:
        """Return `job` as it would be read back from the store, without the trees that `library` has."""
        data = job.data()
        data["library"] = {name: document for name, document in data["library"].items() if name not in library}
        return cls.model_validate_json(cls(**data).model_dump_json())

    def to_job(self, manifest: Manifest, library: Library, schedule: str = "") -> Job:
        """Raises InvalidError."""
        trees = {name: parse_tree(document) for name, document in self.library.items()}
        return Job(parse_tree(self.tree), self.inputs, manifest, {**library, **trees}, schedule)


class Continuation(_StoredModel):
    """What a suspended mission has done, and what is left.

    Attributes:
        fingerprint: That of `remainder` at the suspension, which the mission's approval covers.
        expected_state: The values that `calls` set, and that the next call does not replace.
        has_open_effects: Whether `remainder` has yet to undo one of those values, as `place` undoes `pick`.
    """

    remainder: StoredJob
    fingerprint: str
    calls: list[CallRecord]
    expected_state: dict[str, Value]
    has_open_effects: bool


class MissionRecord(_StoredModel):
    """The fields of `Mission`, and those that only the queue reads.

    Attributes:
        start_time: `Mission.start_at`, as a Unix time.
        answer: The model's text for `goal`, if it may be reused.
        is_schedule_final: Whether the schedule in the text of `goal` has been handled, so that a plan's is ignored.
        approvals: The fingerprints that an approver has accepted for this mission's schedule.
        has_started: Whether the present or last attempt may have sent a call. It is saved before the tree runs.
    """

    id: str = ""
    goal: str | None = Field(None, pattern=r"\S", max_length=MAX_GOAL_LENGTH)
    job: StoredJob | None = None
    title: str = ""
    priority: int = Field(0, strict=True, ge=-MAX_PRIORITY, le=MAX_PRIORITY)
    status: MissionStatus = "queued"
    start_time: float | None = None
    cron: str | None = Field(None, max_length=MAX_CRON_LENGTH)
    who: str = Field(max_length=MAX_GOAL_LENGTH)
    reason: str = ""
    needs_approval: bool = False
    trace: str | None = None
    answer: str = ""
    is_schedule_final: bool = False
    approvals: tuple[str, ...] = ()
    has_started: bool = False
    continuation: Continuation | None = None

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Self:
        """Return a record as it would be read back from the store. Raises AgentError."""
        try:
            text = cls(**arguments).model_dump_json()
        except ValidationError as error:
            first = error.errors()[0]
            cause = "it is blank" if first["type"] == "string_pattern_mismatch" else first["msg"]
            raise AgentError(f"{first['loc'][-1]} is {format_argument(first['input'])}: {cause}.") from None
        except ValueError as error:
            raise AgentError(f"The mission cannot be stored as JSON: {error}.") from None
        if len(text) > MAX_SUBMISSION_LENGTH:
            raise AgentError(
                f"tree and inputs have {len(text):,} characters; the maximum is {MAX_SUBMISSION_LENGTH:,}. "
                "Move the tree to the library, and submit a call of it."
            )
        return cls.model_validate_json(text)

    @property
    def schedule(self) -> str:
        return format_schedule(self.start_time, self.cron)

    def replace_fields(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def to_mission(self) -> Mission:
        return Mission(
            self.id,
            self.goal,
            self.goal or self.title,
            self.priority,
            self.status,
            None if self.start_time is None else to_local_time(self.start_time),
            self.cron,
            self.schedule,
            self.who,
            self.reason,
            self.needs_approval,
            self.trace,
            self.job.tree if self.job else None,
        )
