"""Run a case in one thread on a virtual clock, with the real control loop, gate and store."""

import math
import os
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from unittest.mock import patch

from bt_agent.execution.control_loop import ControlLoop
from bt_agent.execution.outcome import RunOutcome
from bt_agent.robots.protocol import (
    Accepted,
    Ended,
    EndpointsChanged,
    Failure,
    Lost,
    PublisherLost,
    Reading,
    get_transform_buffer,
)
from bt_agent.safety.gate import Gate
from bt_agent.safety.state_store import StateStore, get_state_path
from test.support.plant.history import RunReport, Tolerances
from test.support.plant.manifests import ACTIONS, SENSORS, SERVICES, SETPOINTS
from test.support.plant.model import Entry, Plant, Scheduler

# In virtual seconds.
DELIVERY_TIMEOUT = 0.2
RESTART_DELAY = 0.15
CASE_TIMEOUT = 120.0
MAX_POLLS = 20_000
OUTCOMES = {"succeeded": "succeeded", "cancelled": "cancelled"}


class ProcessExit(BaseException):
    """Ends the agent at once. Like SIGKILL, it passes every `except Exception`."""


class VirtualClock:
    def __init__(self):
        self.time = 0.0

    def __call__(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds


class VirtualRobot:
    """A `Robot` for the agent and a transport for the plant. Each message takes `case.latency` seconds."""

    address = "plant"

    def __init__(self, case, scheduler):
        self.now = scheduler.clock
        self.before_poll = lambda: None
        self._case = case
        self._scheduler = scheduler
        self._events = []
        self._is_woken = False
        self._poll_count = 0
        self._restart_counts = Counter()
        # The goals of the current agent, by id; the skills of those whose server was killed; every goal's result.
        self._tracked_goals, self._lost_goals, self._results = set(), {}, {}
        self.plant = Plant(case, scheduler, self)

    def connect_agent(self):
        self._events, self._tracked_goals, self._lost_goals = [], set(), {}
        for name in (*SETPOINTS, *SERVICES):
            self._emit_endpoints(name)

    def missing(self, skills, timeout):
        return [f"{skill.interface.name} has no server." for skill in skills if skill.name in self.plant.offline]

    def send(self, goal, skill, args):
        self._tracked_goals.add(goal)
        self._scheduler.call_later(self._case.latency, self._deliver_call, goal, skill.name, dict(args))

    def cancel(self, goal, skill):
        if skill.name in ACTIONS:
            is_inherited = goal not in self._tracked_goals
            self._tracked_goals.add(goal)
            self._scheduler.call_later(self._case.latency, self._deliver_cancel, goal, skill.name, is_inherited)
        elif goal not in self._tracked_goals:
            self._emit(Lost(goal, "An earlier process made the call"))

    def poll(self, until):
        self.before_poll()
        self._poll_count += 1
        until = math.inf if until is None else until
        while True:
            self._scheduler.run_due()
            if self.now() > CASE_TIMEOUT or self._poll_count > MAX_POLLS:
                message = f"The case had not ended after {self.now():.1f} s and {self._poll_count} polls."
                self.plant.log.append(Entry(self.now(), "error", value=message))
                raise ProcessExit
            if self._events or self._is_woken or until <= self.now():
                events, self._events, self._is_woken = self._events, [], False
                return events
            self.now.time = min(self._scheduler.next_time, until)

    def wake(self):
        self._is_woken = True

    def publish(self, sensor, value):
        self._emit(Reading(sensor, value))

    def send_result(self, goal, outcome, outputs):
        if outcome == "killed":
            return
        self._results[goal] = Ended(goal, OUTCOMES.get(outcome, "failed"), outputs)
        if goal in self._tracked_goals:
            self._emit(self._results[goal])

    def set_online(self, name, is_online):
        self._restart_counts[name] += is_online
        if name in SENSORS and not is_online:
            self._emit(PublisherLost(name))
        elif name in SETPOINTS or name in SERVICES:
            self._emit_endpoints(name)
        for goal, running in self.plant.goals.items():
            if running.skill == name and goal in self._tracked_goals:
                self._lose_goal(goal, name)
        for goal in [goal for goal, skill in self._lost_goals.items() if skill == name and is_online]:
            del self._lost_goals[goal]
            self._emit_failure(goal, "unknown_goal")

    def _deliver_call(self, goal, name, arguments):
        if name in self.plant.offline:
            self._scheduler.call_later(DELIVERY_TIMEOUT, self._emit_failure, goal, "unavailable")
        elif name in SETPOINTS:
            self.plant.apply_setpoint(name, arguments["value"])
            self._emit(Ended(goal, "succeeded"))
        elif name in SERVICES or self.plant.should_accept_goal():
            self._emit(Accepted(goal))
            self.plant.start_goal(goal, name, arguments)
        else:
            self._emit_failure(goal, "rejected")

    def _deliver_cancel(self, goal, name, is_inherited):
        if goal in self.plant.goals:
            self.plant.cancel_goal(goal)
        elif is_inherited and name in self.plant.offline:
            self._lose_goal(goal, name)
        elif is_inherited and goal in self._results:
            self._emit(self._results[goal])
        elif is_inherited:
            self._emit_failure(goal, "unknown_goal")

    def _lose_goal(self, goal, name):
        self._lost_goals[goal] = name
        self._emit(Lost(goal, f"The server of {name} went away"))

    def _emit_endpoints(self, name):
        ids = [] if name in self.plant.offline else [f"{name}_{self._restart_counts[name]}"]
        self._emit(EndpointsChanged(name, frozenset(ids)))

    def _emit_failure(self, goal, code):
        self._emit(Ended(goal, "failed", failure=Failure(code, code)))

    def _emit(self, event):
        self._scheduler.call_later(self._case.latency, self._receive_message, event)

    def _receive_message(self, event):
        self._events.append(event)


class AgentProcess:
    """One agent, from its start to the end of its script. It uses `ControlLoop` as `Executor` does, with no thread."""

    def __init__(self, case, robot, scheduler, store):
        self._case = case
        self._robot = robot
        self._scheduler = scheduler
        self._store = store
        robot.connect_agent()
        buffer = get_transform_buffer(robot)
        self._gate = Gate(case.manifest, robot.now, store, look_up_transform=buffer and buffer.look_up_transform)
        self._control = ControlLoop(case.manifest, robot, self._gate)
        self._steps = iter(())
        self._run = None
        self._run_context = ExitStack()
        self._is_ready = self._is_joining = False

    def execute_script(self, script):
        self._steps = iter(script)
        self._robot.before_poll = self._check_progress
        with suppress(ProcessExit):
            self._control.run_loop()

    def _check_progress(self):
        if not self._is_ready and self._control.state_ready.is_set():
            self._is_ready = True
            self._record_entry("ready")
            self._execute_steps()
        while self._run and not self._run.outbox.empty():
            if isinstance(outcome := self._run.outbox.get(), RunOutcome):
                self._run = None
                self._run_context.close()
                self._record_entry(
                    "report", RunReport(outcome.status, outcome.unconfirmed, self._gate.get_state(), outcome.failure)
                )
        if self._is_joining and not self._run:
            self._is_joining = False
            self._execute_steps()

    def _execute_steps(self):
        control = self._control
        for command, value in self._steps:
            if command == "sleep":
                self._scheduler.call_later(value, self._execute_steps)
                return
            if command == "join":
                if self._run:
                    self._is_joining = True
                    return
                continue
            self._record_entry(command, value)
            match command:
                case "run":
                    self._start_run(value)
                case "pause" | "resume":
                    control.commands.append(control.pause_run if command == "pause" else control.resume_run)
                case "stop":
                    control.commands.append(partial(control.halt_run, "stopped", "The script requested a stop."))
                case "kill" | "exit":
                    raise ProcessExit
            self._robot.wake()

    def _start_run(self, mission_index):
        if mission_index == 0:
            self._robot.plant.schedule_faults()
        mission = self._case.missions[mission_index]
        self._run_context.enter_context(self._store.mark_run_active())
        self._run = self._control.create_run(mission.tree, {}, mission.library)
        self._control.commands.append(partial(self._control.begin_run, self._run, is_latched=False))

    def _record_entry(self, kind, value=None):
        self._robot.plant.log.append(Entry(self._robot.now(), kind, value=value))


@contextmanager
def use_memory_home():
    """Keep the saved state in memory: on a disk, its `fsync` calls take longer than the rest of a case."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as home, patch.dict(os.environ, BT_AGENT_HOME=home):
        yield


def get_tolerances(case):
    """A reply takes two messages, or four if the agent awaits a result first: less than one sensor period."""
    round_trip = 4 * case.latency + 0.001
    return Tolerances(round_trip, discovery=round_trip, redelivery=0.6)


def run_case(case):
    """Return the plant's log."""
    plant = run_scripts(case, VirtualRobot)
    plant.record_odometer()
    return plant.log


def run_scripts(case, robot_class):
    """Run one agent for each script, and return the plant. `time` follows the virtual clock, so load has no effect."""
    scheduler = Scheduler(clock := VirtualClock())
    get_state_path(case.manifest, robot_class.address).unlink(missing_ok=True)
    with (
        patch.object(time, "monotonic", clock),
        patch.object(time, "time", clock),
        patch.object(time, "sleep", clock.sleep),
    ):
        robot = robot_class(case, scheduler)
        for script in case.scripts:
            restart_time = clock() + RESTART_DELAY
            while scheduler.next_time < restart_time:
                clock.time = max(clock(), scheduler.next_time)
                scheduler.run_due()
            clock.time = restart_time
            with closing(StateStore(case.manifest, robot.address)) as store:
                AgentProcess(case, robot, scheduler, store).execute_script(script)
    return robot.plant
