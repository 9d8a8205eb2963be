"""The outcome of a run and of each of its calls."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from bt_agent.diagnostics import Diagnostic, SpeakableMessage
from bt_agent.expressions.values import Value, format_value
from bt_agent.robots.protocol import Failure
from bt_agent.tree.rendering.labels import format_call

CallOutcome = Literal["succeeded", "failed", "cancelled", "unconfirmed"]
RunStatus = Literal["succeeded", "failed", "stopped"]


@dataclass(slots=True)
class CallRecord:
    """A call that was sent to the robot. `outcome` is `unconfirmed` until the robot reports a result."""

    skill: str
    args: Mapping[str, Value]
    outcome: CallOutcome = "unconfirmed"
    outputs: Mapping[str, Value] = field(default_factory=dict)
    failure: Failure | None = None

    def __str__(self) -> str:
        """Format the call, its outcome, and every detail of `failure`."""
        summary = {"cancelled": "was cancelled", "unconfirmed": "may still be running"}.get(self.outcome, self.outcome)
        text = f"{format_call(self.skill, self.args)} {summary}"
        if (failure := self.failure) is None:
            return text
        details = {
            "code": "" if failure.code in {"failed", failure.message} else failure.code,
            "observed": "; ".join(failure.observations),
            "robot state": format_value(dict(failure.robot_state)) if failure.robot_state else "",
            "suggested": "; ".join(failure.suggested_recoveries),
        }
        text += f" at stage {failure.stage}" if failure.stage else ""
        return f"{text}: {failure.message}" + "".join(
            f" ({key}: {detail})" for key, detail in details.items() if detail
        )

    def to_message(self) -> SpeakableMessage:
        """Return the failure reason of a call that did not succeed."""
        result = "do not know how that ended" if self.outcome == "unconfirmed" else "failed"
        cause = self.failure.message if self.failure else ""
        return SpeakableMessage(
            str(self), f"I tried to {{:step}}, but {result}. {{:report}}", (self.skill, self.args), cause
        )


class PollRecord(CallRecord):
    """A poll whose result differs from the previous one."""

    __slots__ = ()


def exclude_polls(calls: Iterable[CallRecord]) -> list[CallRecord]:
    return [call for call in calls if not isinstance(call, PollRecord)]


@dataclass(frozen=True, slots=True)
class RunOutcome:
    """`diagnostics` are the gate's rejections. `failure` is the reason that the run failed or was stopped."""

    status: RunStatus
    calls: list[CallRecord] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    failure: str | None = None
    outputs: Mapping[str, Value] = field(default_factory=dict)
    unconfirmed: bool = False
