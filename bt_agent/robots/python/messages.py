"""The messages between the agent and the worker process. They hold no instance of a user's class."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import UUID


@dataclass(frozen=True)
class WorkerSettings:
    """The first message. `exit_timeout` is the seconds between the agent's exit and the worker being killed."""

    directories: list[Path]
    lock_path: Path | None
    exit_timeout: float
    is_simulated: bool
    node_options: dict[str, Any] | None  # The arguments of `open_skill_node`, on the `ros` back end.


@dataclass(frozen=True)
class ValueSpec:
    """The Python values that an input can have. `choices` is its enum, and `items` describes a list's elements."""

    python_type: type
    is_optional: bool
    choices: tuple[Any, ...]
    items: "ValueSpec | None"


@dataclass(frozen=True)
class SkillSpec:
    """What the worker needs of a skill's declaration. `target` is `package.module:attribute`."""

    name: str
    target: str
    inputs: dict[str, ValueSpec]
    outputs: list[str]
    required_outputs: list[str]
    tick_period: float


@dataclass(frozen=True)
class LoadRequest:
    skill: SkillSpec


@dataclass(frozen=True)
class CallRequest:
    goal: UUID
    skill: SkillSpec
    args: dict[str, Any]


@dataclass(frozen=True)
class CancelRequest:
    goal: UUID


@dataclass(frozen=True)
class LoadResult:
    skill: str
    error: str | None


@dataclass(frozen=True)
class CallFeedback:
    goal: UUID
    stage: str | None
    progress: float | None
    message: str | None


@dataclass(frozen=True)
class CallReturned:
    goal: UUID
    result_json: bytes


@dataclass(frozen=True)
class CallFailed:
    goal: UUID
    message: str
    code: str
    traceback: str = ""


@dataclass(frozen=True)
class CallCancelled:
    goal: UUID


@dataclass(frozen=True)
class WorkerExited:
    reason: str


type WorkerRequest = LoadRequest | CallRequest | CancelRequest
type CallEnd = CallReturned | CallFailed | CallCancelled
type WorkerResponse = LoadResult | CallFeedback | CallEnd | WorkerExited
