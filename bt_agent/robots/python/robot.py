"""A `Robot` that runs a manifest's Python skills, and passes every other skill to a back end."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from uuid import UUID

from bt_agent.expressions.values import Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.connect import remove_python_skills
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.protocol import (
    Accepted,
    Ended,
    Event,
    Failure,
    Feedback,
    Robot,
    RobotUnavailableError,
    prepare_reload,
)
from bt_agent.robots.python.mapping import PythonMapping
from bt_agent.robots.python.messages import (
    CallFeedback,
    CallRequest,
    CancelRequest,
    LoadRequest,
    LoadResult,
    WorkerExited,
    WorkerRequest,
    WorkerResponse,
    WorkerSettings,
)
from bt_agent.robots.python.process import WorkerProcess
from bt_agent.robots.sim import SimRobot

LOAD_TIMEOUT = 30.0  # Seconds for a skill's import and setup, unless `interface.discovery_timeout` is set.
CLOCK_STEP = 0.01  # Seconds of wall time between advances of a simulator's clock, while a function runs.


@dataclass
class _PythonCall:
    """Times are on the robot's clock, except `sent_at_wall_time`. `result` is withheld until `earliest_end`."""

    mapping: PythonMapping
    sent_at: float
    sent_at_wall_time: float
    earliest_end: float
    result: Ended | None = None


class PythonSkillRobot:
    """Starts the worker on first use. `close` ends the worker, and leaves `robot` open.

    Args:
        lock_path: A file that the workers of a real robot lock, so that one never starts beside an earlier one.
    """

    def __init__(self, manifest: Manifest, robot: Robot, lock_path: Path | None = None) -> None:
        self._manifest, self._robot, self._lock_path = manifest, robot, lock_path
        self._simulator = robot if isinstance(robot, SimRobot) else None
        self._mappings, self._settings = self._build_configuration(manifest)
        self._worker: WorkerProcess | None = None
        self._inbox: SimpleQueue[LoadResult | Feedback | Ended | WorkerExited | None] = SimpleQueue()
        self._events: list[Event] = []
        self._calls: dict[UUID, _PythonCall] = {}
        self._load_deadlines: dict[str, float] = {}  # On the wall clock.
        self._load_results: dict[str, str | None] = {}  # An error, or None if the skill is loaded.
        self._is_awaiting_load = False

    def __getattr__(self, name: str) -> Value:
        """Forward the optional attributes of a back end, such as `start_time`."""
        return getattr(self._robot, name)

    @property
    def address(self) -> str | None:
        return self._robot.address

    def now(self) -> float:
        return self._robot.now()

    def load_skills(self, skills: Collection[Skill]) -> list[str] | None:
        """Import the Python skills among `skills`. Return an error for each unusable one, or None while importing."""
        skills = [
            skill
            for skill in skills
            if skill.name in self._mappings and not (self._simulator and self._simulator.is_overridden(skill))
        ]
        now = time.monotonic()
        pending_skills = [skill for skill in skills if skill.name not in self._load_results]
        for skill in pending_skills:
            if skill.name not in self._load_deadlines:
                self._send_request(LoadRequest(self._mappings[skill.name].spec))
            # The worker imports one skill at a time, so only the first one's timeout runs.
            timeout = skill.interface.discovery_timeout or LOAD_TIMEOUT
            if skill is not pending_skills[0] or skill.name not in self._load_deadlines:
                self._load_deadlines[skill.name] = now + timeout
            elif now >= self._load_deadlines[skill.name]:
                self._load_deadlines.clear()
                cause = f"{skill.interface.name} was not imported and set up within {timeout:g} s"
                return [f"{skill.name}: {cause}. Remove the call that blocks, or raise interface.discovery_timeout."]
        if pending_skills:
            self._is_awaiting_load = True
            return None
        # An error is reported once, so that the next run retries the import.
        failed_names = [skill.name for skill in skills if self._load_results[skill.name]]
        return [f"{name}: {self._load_results.pop(name)}" for name in failed_names]

    def missing(self, skills: Collection[Skill], timeout: float) -> list[str]:
        return self._robot.missing([skill for skill in skills if skill.name not in self._mappings], timeout)

    def send(self, goal: UUID, skill: Skill, args: Mapping[str, Value]) -> None:
        if skill.name not in self._mappings:
            self._robot.send(goal, skill, args)
        elif not (self._simulator and self._simulator.intercept_call(goal, skill, args)):
            call = self._track_call(goal, skill)
            try:
                self._send_request(CallRequest(goal, call.mapping.spec, call.mapping.encode_arguments(args)))
                self._events.append(Accepted(goal))
            except MappingError as error:
                call.result = Ended(goal, "failed", failure=Failure(f"{skill.name}: {error}", "bad_interface"))

    def cancel(self, goal: UUID, skill: Skill) -> None:
        if skill.name not in self._mappings or (self._simulator and goal not in self._calls):
            self._robot.cancel(goal, skill)
        elif not (self._calls.get(goal) or self._track_call(goal, skill)).result:
            self._send_request(CancelRequest(goal))

    def poll(self, until: float | None) -> list[Event]:
        """May return early with no events, while a simulator's clock is held back."""
        deadline = math.inf if until is None else until
        for call in self._calls.values():
            deadline = min(deadline, call.earliest_end if call.result else math.inf)
        if self._events:
            deadline = self.now()
        clock_limit, self._is_awaiting_load = self._get_clock_limit(), False
        limit = min(deadline, clock_limit)
        self._events += self._robot.poll(None if limit == math.inf else limit)
        self._read_inbox(CLOCK_STEP if clock_limit < deadline and not self._events else 0)
        now = self.now()
        for goal, call in list(self._calls.items()):
            if call.result and call.earliest_end <= now:
                del self._calls[goal]
                self._events.append(call.result)
                if self._simulator:
                    self._simulator.finish_external_call(call.result)
        events, self._events = self._events, []
        return events

    def prepare_reload(self, manifest: Manifest) -> Callable[[], None]:
        """End the worker if a Python skill has changed, so that the next run imports its module again."""
        mappings, settings = self._build_configuration(manifest)
        update_robot = prepare_reload(
            self._robot, self._manifest, manifest if self._simulator else remove_python_skills(manifest)
        )
        specs, previous_specs = ([each.spec for each in items.values()] for items in (mappings, self._mappings))
        if (specs, settings) != (previous_specs, self._settings):
            self.close()

        def apply_manifest() -> None:
            update_robot()
            self._manifest, self._mappings, self._settings = manifest, mappings, settings

        return apply_manifest

    def wake(self) -> None:
        self._inbox.put(None)
        self._robot.wake()

    def close(self) -> None:
        if worker := self._worker:
            worker.close()

    def _build_configuration(self, manifest: Manifest) -> tuple[dict[str, PythonMapping], WorkerSettings]:
        skills = [skill for skill in manifest.skills.values() if skill.interface.type == "python"]
        if skills and not manifest.directories:  # As for a manifest from a trace or a fleet peer.
            raise RobotUnavailableError(f"{manifest.robot} has Python skills, so it must be loaded from a file.")
        settings = WorkerSettings(
            manifest.directories,
            self._lock_path,
            exit_timeout=max((skill.cancel_timeout for skill in skills), default=0.0),
            is_simulated=not self._robot.address,
            node_options=getattr(self._robot, "skill_node_options", None),
        )
        return {skill.name: PythonMapping(manifest, skill) for skill in skills}, settings

    def _track_call(self, goal: UUID, skill: Skill) -> _PythonCall:
        """In the simulator a call lasts at least as long as a simulated one, so that a fast function is repeatable."""
        duration = self._simulator.world.get_duration(skill) if self._simulator else 0.0
        earliest_end = self.now() + min(duration, (skill.timeout or math.inf) / 2)
        call = self._calls[goal] = _PythonCall(self._mappings[skill.name], self.now(), time.monotonic(), earliest_end)
        return call

    def _get_clock_limit(self) -> float:
        """Return the latest time for a simulator's clock: it stands during an import, and a call runs in wall time."""
        if self.address:
            return math.inf
        if self._is_awaiting_load:
            return self.now()
        wall_time = time.monotonic()
        running_calls = (call for call in self._calls.values() if not call.result)
        return min((call.sent_at + wall_time - call.sent_at_wall_time for call in running_calls), default=math.inf)

    def _send_request(self, request: WorkerRequest) -> None:
        self._worker = self._worker or WorkerProcess(self._settings, self._on_response)
        self._worker.send_request(request)

    def _on_response(self, response: WorkerResponse) -> None:
        """Decode `response` in the reader thread, and wake the control thread."""
        if isinstance(response, LoadResult | WorkerExited):
            self._inbox.put(response)
        elif isinstance(response, CallFeedback):
            self._inbox.put(Feedback(response.goal, response.stage, response.progress, response.message))
        elif call := self._calls.get(response.goal):
            self._inbox.put(call.mapping.decode_result(response))
        self._robot.wake()

    def _read_inbox(self, timeout: float) -> None:
        with suppress(Empty):
            self._handle_message(self._inbox.get(timeout=timeout))
            for _ in range(self._inbox.qsize()):
                self._handle_message(self._inbox.get_nowait())

    def _handle_message(self, message: LoadResult | Feedback | Ended | WorkerExited | None) -> None:
        if isinstance(message, LoadResult):
            if self._load_deadlines.pop(message.skill, None) or not message.error:
                self._load_results[message.skill] = message.error
        elif isinstance(message, WorkerExited):
            reason = f"The process of the Python skills {message.reason}."
            self._worker = None
            self._load_results = dict.fromkeys(self._load_deadlines, reason)
            self._load_deadlines.clear()
            for goal, running_call in self._calls.items():
                failure = Failure(reason, "unknown_goal")
                running_call.result = running_call.result or Ended(goal, "failed", failure=failure)
        elif message and (call := self._calls.get(message.goal)) and not call.result:
            if isinstance(message, Ended):
                call.result = message
            else:
                self._events.append(message)
