"""An executor on a scripted robot with a virtual clock, for tests of semantics and timing."""

import heapq
import itertools
import math
import threading
from collections import Counter
from queue import SimpleQueue

from bt_agent.documents.json_text import to_json_safe
from bt_agent.documents.reader import parse_document
from bt_agent.execution.executor import Executor
from bt_agent.expressions.anchors import serialise_anchors
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.protocol import Accepted, Ended, Failure, Feedback, Reading
from bt_agent.traces.replay import replay_trace
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree

MANIFEST = """
state:
  ok: {type: boolean, topic: /ok}
  level: {type: number, topic: /level}
  fresh: {type: boolean, topic: /fresh, max_age: 2}
  holding: {type: boolean, initial: false}
capabilities:
  - {id: speed, type: number, min: 0, max: 1, max_delta: 0.3, initial: 0, topic: /speed}
  - {id: force, type: number, min: 0, max: 100, initial: 50, min_interval: 2, topic: /force}
skills:
  - &skill
    name: a
    input_schema:
      duration: {type: number, default: 1}
      cancel_delay: {type: number, default: 0.5}
      outcome: {type: string, default: succeeded}
      tag: optional_string
    output_schema: {tag: optional_string, count: integer, items: {type: list, items: string, max_items: 2}}
    interface: {type: action, name: /server}
    repeatable: true
  - {<<: *skill, name: b}
  - {<<: *skill, name: c}
  - {<<: *skill, name: reach, resources: [arm]}
  - {<<: *skill, name: wave, resources: [arm]}
  - {<<: *skill, name: pick, preconditions: [not holding], effects: {holding: true}, on_failure: {holding: unchanged}}
  - {<<: *skill, name: timed, timeout: 2}
  - {<<: *skill, name: monitored, feedback_timeout: 2}
"""


class ScriptedRobot:
    """A `Robot` whose goals end with their argument `outcome` after `duration`, or `cancel_delay` after a cancel.

    The outcome `fails twice` fails a skill's first two goals; `unacknowledged` sends no event. The `delay` of the
    `schedule_` methods is in seconds from the start of the next run.
    """

    address = None

    def __init__(self):
        self.log, self.missing_skills = [], []
        self.running = {}
        # Seconds until a setpoint's value is acknowledged.
        self.setpoint_latency = 0
        # While this returns False, a setpoint's value fails.
        self.has_subscriber = lambda: True
        # By skill name: a function of the seconds since the run began and the arguments, which returns the outputs, a
        # `Failure`, or None for no reply. Such a call lasts `query_latency` seconds, and is logged in `queries`.
        self.responders, self.queries, self.query_latency = {}, [], 0
        # The Unix time at `now() == 0`.
        self.start_time = None
        self._now = self._run_started_at = 0.0
        self._heap, self._counter = [], itertools.count()
        self._wakeups = SimpleQueue()
        self._goal_counts = Counter()
        self._next_run_callbacks = []
        self._call_later(0, lambda: [Reading("ok", True), Reading("level", 50)])

    def schedule_readings(self, delay, **readings):
        self._next_run_callbacks.append((delay, lambda: [Reading(key, value) for key, value in readings.items()]))

    def schedule_event(self, delay, event):
        self._next_run_callbacks.append((delay, lambda: [event]))

    def schedule_call(self, delay, function):
        """Call `function` in another thread, and hold the clock until it has queued a command for the control loop."""

        def call_in_thread():
            while not self._wakeups.empty():
                self._wakeups.get()
            threading.Thread(target=function).start()
            self._wakeups.get()
            while not self.executor._control.commands:
                self._wakeups.get()
            return []

        self._next_run_callbacks.append((delay, call_in_thread))

    def emit_event(self, event):
        """Deliver `event` between runs."""
        self.executor._call_in_loop(lambda: self._call_later(0, lambda: [event]))

    def now(self):
        return self._now

    def missing(self, skills, timeout):
        self._run_started_at = self._now
        while self._next_run_callbacks:
            self._call_later(*self._next_run_callbacks.pop(0))
        return [f"{skill.name} has no server." for skill in skills if skill.name in self.missing_skills]

    def send(self, goal, skill, args):
        if skill.interface.type == "topic" and not self.has_subscriber():
            self._call_later(0.1, lambda: [Ended(goal, "failed", failure=Failure("No subscriber.", "unavailable"))])
            return
        if skill.interface.type == "topic":
            self._append_log(f"{skill.name}={args['value']:g}")
            self._call_later(self.setpoint_latency, lambda: [Ended(goal, "succeeded")])
            return
        if skill.name in self.responders:
            elapsed = round(self._now - self._run_started_at, 6)
            self.queries.append((elapsed, skill.name, dict(args)))
            if (reply := self.responders[skill.name](elapsed, args)) is not None:
                result = (
                    Ended(goal, "failed", {}, reply) if isinstance(reply, Failure) else Ended(goal, "succeeded", reply)
                )
                self._call_later(self.query_latency, lambda: [result])
            return
        name = skill.name + (f":{args['tag']}" if args.get("tag") else "")
        self._goal_counts[skill.name] += 1
        count = self._goal_counts[skill.name]
        outcome = {"fails twice": "failed" if count <= 2 else "succeeded"}.get(args["outcome"], args["outcome"])
        self.running[goal] = name, args
        self._append_log(f"start {name}")
        if outcome != "unacknowledged":
            self._call_later(0, lambda: [Accepted(goal), Feedback(goal, "working", 0.5)])
            outputs = {"tag": args.get("tag"), "count": count, "items": ["x", "y"]}
            self._call_later(args["duration"], lambda: self._end_goal(goal, outcome, outputs))

    def cancel(self, goal, skill):
        if goal in self.running:
            name, args = self.running[goal]
            self._append_log(f"cancel {name}")
            self._call_later(args["cancel_delay"], lambda: self._end_goal(goal, "cancelled", {}))

    def poll(self, until):
        deadline = min(math.inf if until is None else until, self._heap[0][0] if self._heap else math.inf)
        if deadline == math.inf or not self._wakeups.empty():
            self._wakeups.get()
        else:
            self._now = max(self._now, deadline)
        events = []
        while self._heap and self._heap[0][0] <= self._now:
            events += heapq.heappop(self._heap)[2]()
        return events

    def wake(self):
        self._wakeups.put(None)

    def close(self):
        pass

    def _call_later(self, delay, callback):
        """Have `poll` return the events from `callback` after `delay` seconds."""
        heapq.heappush(self._heap, (self._now + delay, next(self._counter), callback))

    def _end_goal(self, goal, outcome, outputs):
        if goal not in self.running:
            return []
        self._append_log(f"{outcome} {self.running.pop(goal)[0]}")
        return [Ended(goal, outcome, outputs, Failure("It slipped.", "slipped") if outcome == "failed" else None)]

    def _append_log(self, text):
        self.log.append(f"{round(self._now - self._run_started_at, 6):g} {text}")


class ExecutorHarness:
    """An executor on a ScriptedRobot. `manifest_suffix` is appended to MANIFEST; `records` have a trace's format."""

    def __init__(self, manifest_suffix="", **library):
        self.manifest = parse_manifest(parse_document(MANIFEST + manifest_suffix))
        self.robot = ScriptedRobot()
        self.library = {name: parse_tree(parse_document(text), f"{name}.yaml") for name, text in library.items()}
        self.executor = self.robot.executor = Executor(self.manifest, self.robot, self.library)
        self.records = [{"kind": "start", "manifest": self.manifest.document}]
        self.expects_errors = False

    def run_tree(self, tree, **inputs):
        """Run `tree`, given as YAML text or as a document, and return its status."""
        tree = parse_tree(parse_document(tree) if isinstance(tree, str) else tree, "tree.yaml")
        library = {name: serialise_tree(callee) for name, callee in self.library.items()}
        state = self.executor.get_state()
        self.add_record("tree", tree=serialise_tree(tree), inputs=inputs, library=library, state=state)
        self.robot.log.clear()
        self.outcome = self.executor.run_tree(tree, inputs, self.add_record)
        assert not (self.outcome.failure or "").startswith("Internal") or self.expects_errors, self.outcome.failure
        return self.outcome.status

    def schedule_pause(self, start, end):
        self.robot.schedule_call(start, self.executor.pause)
        self.robot.schedule_call(end, self.executor.resume)

    def replay_runs(self):
        return replay_trace(to_json_safe(self.records))

    def run_and_replay(self, tree, **inputs):
        """Run `tree`, assert that its replay matches, and return its status and the robot's log."""
        status = self.run_tree(tree, **inputs)
        self.assert_replay_matches()
        return status, self.log

    def assert_replay_matches(self):
        """Assert that a replay of the last run has the same calls, with the same outcomes, and the same status."""
        replay = self.replay_runs()[-1]
        assert (replay.divergence, replay.status) == (None, self.outcome.status)
        assert [str(call) for call in replay.calls] == [str(call) for call in self.outcome.calls]

    def add_record(self, kind, **fields):
        self.records.append({"kind": kind, **serialise_anchors(fields)})

    @property
    def run_time(self):
        """The robot's seconds since the last run that was able to start."""
        return self.robot.now() - self.robot._run_started_at

    @property
    def log(self):
        """The robot's log, without the redundant stop value that follows every failure."""
        log = self.robot.log
        has_redundant_stop = log and log[-1].endswith(" speed=0") and not any("speed=" in line for line in log[:-1])
        return ", ".join(log[:-1] if has_redundant_stop else log)

    @property
    def calls(self):
        return [(call.skill, call.outcome) for call in self.outcome.calls]

    @property
    def codes(self):
        return [diagnostic.code for diagnostic in self.outcome.diagnostics]
