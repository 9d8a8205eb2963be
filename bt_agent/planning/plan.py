"""The planner's request and result types. Importing this module loads no model library."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.values import State
from bt_agent.planning.history import PastGoal
from bt_agent.tree.tree import Tree

MAX_GOAL_LENGTH = 4000  # In characters.

PlanStatus = Literal["EXECUTE", "NEED_MORE_INFO", "REFUSE", "ANSWER", "ADD_WAYPOINT"]


@dataclass(frozen=True, slots=True)
class FailedAttempt:
    """An earlier plan for the same goal that ran and failed.

    `succeeded_step_count` counts the children of the tree's root sequence that succeeded. `advice` is the skill that
    failed last, with the recoveries that its server suggested.
    """

    tree: Tree
    succeeded_calls: tuple[str, ...]
    failure: str
    succeeded_step_count: int = 0
    advice: tuple[str, str] = ("", "")


@dataclass(frozen=True, slots=True)
class PlanRequest:
    """A goal and its context.

    `dialogue` holds the agent's questions, each with the user's answer. The model sees `state` only if `shows_state`.
    `history` holds the agent's latest goals. A `rewritten_goal` means the same as `goal`, but needs no history.
    Remembered goals are read only if `uses_memory`. A `stored_answer` is an earlier `Plan.answer` for this goal, which
    is completed from `state` with no model call if that gives a valid tree.
    """

    goal: str
    state: State
    dialogue: tuple[tuple[str, str], ...] = ()
    attempts: tuple[FailedAttempt, ...] = ()
    observations: tuple[str, ...] = ()
    history: tuple[PastGoal, ...] = ()
    rewritten_goal: str = ""
    shows_state: bool = False
    uses_memory: bool = True
    stored_answer: str = ""

    @property
    def has_context(self) -> bool:
        """Whether the model is given more than the goal."""
        return bool(self.dialogue or self.attempts or self.observations or self.shows_state or self.rewritten_goal)

    @property
    def resolved_goal(self) -> str:
        return self.rewritten_goal or self.goal

    @property
    def goal_text(self) -> str:
        """The goal, followed by the user's answers."""
        return " . ".join([self.resolved_goal, *(answer for _, answer in self.dialogue)])


@dataclass(frozen=True, slots=True)
class Plan:
    """The planner's result. Only status EXECUTE has a `tree`, which has passed the validator.

    Status ANSWER means that the goal is a question which needs no call. ADD_WAYPOINT asks to record the robot's pose
    under the name `waypoint`.

    Attributes:
        ignored: The parts of the goal that no step serves.
        is_unsure: Whether a question or a refusal comes from the model's doubt or error, rather than from the manifest.
        answer: The model's text, if it may be reused for the same goal.
        offered_answer: The program that a question offers to run.
        is_remembered: Whether it comes from a remembered answer, with no model call.
        cron: The recurring schedule that the goal gave, in local time.
        start_at: The start time that the goal gave, with its time zone.
    """

    status: PlanStatus
    tree: Tree | None
    spoken_response: str
    diagnostics: tuple[Diagnostic, ...] = ()
    output_tokens: int = 0
    repairs: int = 0
    ignored: tuple[str, ...] = ()
    is_unsure: bool = False
    answer: str = ""
    offered_answer: str = ""
    is_remembered: bool = False
    cron: str | None = None
    start_at: datetime | None = None
    waypoint: str | None = None

    @property
    def has_schedule(self) -> bool:
        """Whether `tree` is for `cron` or `start_at`, and must not run at once."""
        return bool(self.cron or self.start_at)

    @property
    def rejected(self) -> bool:
        """Whether the model's tree was still invalid after repair, as opposed to a refusal of the goal."""
        return self.repairs > 0 and any(diagnostic.severity == "error" for diagnostic in self.diagnostics)
