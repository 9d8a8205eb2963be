"""The gate's decisions on a call."""

from collections.abc import Mapping
from dataclasses import dataclass
from uuid import UUID

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.values import Value
from bt_agent.manifest.skills import Skill


@dataclass(frozen=True, slots=True)
class CallAuthorisation:
    """Authorisation to send `goal` to `skill` with exactly `args`."""

    goal: UUID
    skill: Skill
    args: Mapping[str, Value]


@dataclass(frozen=True, slots=True)
class CallRejection:
    """The reasons for rejecting a call. The `path` of a diagnostic about one argument is that argument's label."""

    diagnostics: tuple[Diagnostic, ...]
    is_fatal: bool = False  # Whether the whole run must fail, because this rejection must not select a fallback.
    needs_transform: bool = False  # Whether a transform that tf has yet to deliver could change the decision.

    @property
    def needs_reading(self) -> bool:
        return any(diagnostic.code == "stale_state" for diagnostic in self.diagnostics)
