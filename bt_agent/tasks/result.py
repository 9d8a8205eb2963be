"""The result of a task."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Literal

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.values import Scope, Value

if TYPE_CHECKING:
    from bt_agent.execution.outcome import CallRecord

RunStatus = Literal[
    "succeeded", "answered", "failed", "rejected", "refused", "needs_more_info", "stopped", "queued", "suspended"
]


@dataclass(frozen=True)
class RunResult:
    """The result of a task. `calls` lists every call sent to the robot, and `world` is a simulator's ground truth.

    `unconfirmed` is True if a goal may still be running, or a stop value has not been delivered. `ignored` holds
    the parts of the goal that a plan had no step for. `sources` names what an answer was read from.
    """

    status: RunStatus
    spoken_response: str
    calls: "tuple[CallRecord, ...]" = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    state: Scope = field(default_factory=dict)
    trace: str | None = None
    backend: str | None = None
    outputs: Scope = field(default_factory=dict)
    world: Value = None
    output_tokens: int = 0
    repairs: int = 0
    replans: int = 0
    model_failed: bool = False
    unconfirmed: bool = False
    ignored: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.status in {"succeeded", "answered", "queued"}

    @property
    def source_notice(self) -> str:
        """The sentence that cites `sources`; empty if there is none."""
        return f"Source: {', '.join(self.sources)}." if self.sources else ""

    def to_dict(self) -> dict[str, Value]:
        """Return the fields that `run --json` prints."""
        data = asdict(self)
        return {key: value for key, value in data.items() if key != "world" or value is not None}

    def to_tool_result(self) -> dict[str, Value]:
        """Return the fields that a model needs after a tool call."""
        return {
            "status": self.status,
            "message": f"{self.spoken_response} {self.source_notice}".rstrip(),
            "outputs": dict(self.outputs or (self.calls[-1].outputs if self.calls else {})),
            "errors": [f"{item.code}: {item.message}" for item in self.diagnostics if item.severity == "error"],
            "unconfirmed": self.unconfirmed,
        }
