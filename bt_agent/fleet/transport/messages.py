"""The messages between coordinator and workers. Each carries full state, so the protocol tolerates any loss."""

import hashlib
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from bt_agent.execution.outcome import CallOutcome
from bt_agent.expressions.values import Value
from bt_agent.tasks.result import RunStatus

# The maximum interval between a robot's reports, in seconds.
HEARTBEAT_PERIOD = 0.25
MIN_LEASE, DEFAULT_LEASE, MAX_LEASE = 1.0, 5.0, 600.0
NAME_PATTERN = r"[A-Za-z][A-Za-z0-9]{0,19}(_[A-Za-z0-9]{1,20}){0,4}"

RobotName = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
SenderName = Annotated[str, Field(max_length=200)]


class FrozenModel(BaseModel):
    """An immutable model that ignores unknown keys, for forward compatibility."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants", serialize_by_alias=True, validate_by_name=True)


class FleetMessage(FrozenModel):
    """A message on a fleet topic. `type_tag` is part of the signed text, so it must never change."""

    type_tag: ClassVar[str]
    version: Literal[1] = 1


class RobotProfile(FleetMessage):
    """A robot's capabilities. An approval is bound to `digest`, so a simulator's never applies to a real robot."""

    type_tag = "Profile"
    manifest: Value
    library: dict[str, Value]
    simulated: bool
    digest: str = Field(default_factory=lambda fields: hashlib.sha256(to_json(fields)).hexdigest())


class ReportedCall(FrozenModel):
    skill: str
    args: dict[str, Value]
    outcome: CallOutcome


class AttemptResult(FrozenModel):
    """The result of an attempt. If `certain` is False, `calls` may be incomplete or a goal may still be running."""

    status: RunStatus
    message: str
    calls: list[ReportedCall] = Field(default_factory=list)
    certain: bool = True
    trace: str | None = None


class AttemptStatus(FrozenModel):
    """A worker's view of an attempt. `ending` is None while it runs, and `asking` is True if it awaits a commit."""

    id: str
    mission: str
    ending: AttemptResult | None = None
    asking: bool = False


class RobotReport(FleetMessage):
    """A worker's heartbeat. `instance` and `clock` are specific to its process. `stop` is a latched stop's reason."""

    type_tag = "Report"
    robot: RobotName
    instance: str
    clock: float
    digest: str
    state: dict[str, Value]
    busy: bool = False
    stop: str | None = None
    # While stopped: a goal has not ended, or a stop value has not been delivered.
    may_be_moving: bool = False
    leaving: bool = False
    entries: list[AttemptStatus] = Field(default_factory=list)

    @property
    def is_stop_confirmed(self) -> bool:
        return bool(self.stop) and not self.may_be_moving


class FleetOrder(FleetMessage):
    """A command for the process `instance`, valid until that process's clock reaches `clock + lease`.

    `run` starts an attempt that is unknown to the worker, and otherwise only renews its lease. `first_clock` is the
    `clock` of the attempt's first order. Until `committed`, it may call only the `idempotent_skills`.
    """

    type_tag = "Order"
    action: Literal["run", "revoke", "reset"]
    robot: RobotName
    instance: str
    clock: float
    lease: float = Field(DEFAULT_LEASE, gt=0, le=MAX_LEASE)
    who: SenderName
    mission: str = Field("", max_length=100)
    attempt: str = Field("", max_length=100)
    first_clock: float = 0.0
    digest: str = ""
    tree: Value = None
    committed: bool = False
    idempotent_skills: frozenset[str] = Field(frozenset(), alias="harmless")


class FleetStop(FleetMessage):
    """A stop for every robot in the ROS domain."""

    type_tag = "Stop"
    who: SenderName
    reason: str = Field(max_length=300)

    def __str__(self) -> str:
        return f"{self.who} stopped the fleet: {self.reason.rstrip('.')}."
