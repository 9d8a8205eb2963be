"""The interface between the executor and a back end.

One thread drives a robot: it sends and cancels goals without blocking, and collects events with `poll`.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol, cast
from uuid import UUID

from bt_agent.diagnostics import AgentError
from bt_agent.expressions.values import Value
from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.manifest.changes import find_changed_sensors
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill


@dataclass(frozen=True, slots=True)
class Failure:
    """The cause of a failed call, with every detail that the robot reported."""

    message: str
    code: str = "failed"
    stage: str | None = None
    robot_state: Mapping[str, Value] = field(default_factory=dict)
    observations: tuple[str, ...] = ()
    suggested_recoveries: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Accepted:
    """The server accepted `goal`."""

    goal: UUID


@dataclass(frozen=True, slots=True)
class Feedback:
    """The server's feedback on a running `goal`. `progress` ranges from 0 to 1."""

    goal: UUID
    stage: str | None = None
    progress: float | None = None
    message: str | None = None


@dataclass(frozen=True, slots=True)
class Ended:
    """`goal` is confirmed to have terminated. If it was rejected or never sent, `outcome` is "failed"."""

    goal: UUID
    outcome: Literal["succeeded", "failed", "cancelled"]
    outputs: Mapping[str, Value] = field(default_factory=dict)
    failure: Failure | None = None


@dataclass(frozen=True, slots=True)
class Lost:
    """The server is unreachable, so `goal` may still be running. `Ended` follows if its termination is confirmed."""

    goal: UUID
    reason: str


@dataclass(frozen=True, slots=True)
class Reading:
    """A new value of a sensed variable, `age` seconds old. `key` has the format of `format_state_key`."""

    key: str
    value: Value
    age: float = 0.0


@dataclass(frozen=True, slots=True)
class PublisherLost:
    """The topic of the sensed variable `key` has lost its last publisher."""

    key: str


@dataclass(frozen=True, slots=True)
class EndpointsChanged:
    """The subscribers of the setpoint `skill`, or the servers of the service `skill`, are now `ids`.

    An id is the same in every process, and changes when its endpoint restarts.
    """

    skill: str
    ids: frozenset[str]


Event = Accepted | Feedback | Ended | Lost | Reading | PublisherLost | EndpointsChanged


class RobotUnavailableError(AgentError):
    """The back end cannot be used. The message gives the cause and the fix."""


class RobotTakenError(RobotUnavailableError):
    """Another agent commands the robot. The message names its process and host."""

    exit_code = 4


class Robot(Protocol):
    """A robot that executes the skills of one manifest."""

    @property
    def address(self) -> str | None:
        """The identifier of a real robot, such as its domain and namespace; None for a simulator."""

    def now(self) -> float:
        """Return the seconds on the robot's clock, which may be simulated."""

    def missing(self, skills: Collection[Skill], timeout: float) -> list[str]:
        """Wait up to `timeout` seconds for the servers of `skills`; return an error message for each unusable one.

        Raises:
            RobotTakenError: Another agent commands the robot.
        """

    def send(self, goal: UUID, skill: Skill, args: Mapping[str, Value]) -> None:
        """Start a call of `skill` with `args`. `poll` returns all its events, including errors."""

    def cancel(self, goal: UUID, skill: Skill) -> None:
        """Request that `goal` alone be cancelled, now or once it is accepted. It may be an earlier process's goal."""

    def poll(self, until: float | None) -> list[Event]:
        """Block until there are events, `wake` is called, or the robot's clock reaches `until`."""

    def wake(self) -> None:
        """Make the current or next `poll` return. Safe from any thread, and from a signal handler."""

    def close(self) -> None:
        """Release the connection."""


def get_transform_buffer(robot: Robot) -> TransformBuffer | None:
    """Return the optional attribute `transform_buffer`: the tf tree, which `poll` keeps up to date."""
    return getattr(robot, "transform_buffer", None)


def prepare_reload(robot: Robot, previous: Manifest, manifest: Manifest) -> Callable[[], None]:
    """Call the optional method `prepare_reload`, which does the slow work and raises RobotUnavailableError.

    Returns:
        A function for the thread that polls, which switches `robot` to `manifest`. It neither blocks nor fails.
    """
    if prepare := getattr(robot, "prepare_reload", None):
        return cast("Callable[[], None]", prepare(manifest))
    if keys := sorted(find_changed_sensors(previous, manifest)):
        cause = f"The edit changes the sensed variable {keys[0]}, and {type(robot).__name__} has no prepare_reload"
        raise RobotUnavailableError(f"{cause}. Restart the agent.")
    return lambda: None
