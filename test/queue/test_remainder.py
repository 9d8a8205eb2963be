"""A tree that is replaced by its remainder, again and again, sends what it would have sent in one run."""

import random
from collections import Counter
from contextlib import suppress
from functools import partial

from bt_agent.execution.control_loop import ControlLoop
from bt_agent.execution.suspension import Suspender
from bt_agent.queue.record import StoredJob
from bt_agent.queue.remainder import IndivisibleError, RemainderBuilder
from bt_agent.robots.protocol import Accepted, Ended, Reading
from bt_agent.safety.gate import Gate
from bt_agent.safety.validator import validate
from bt_agent.tasks.approval import Job
from test.support.agreement_oracle import generate_cases
from test.support.nondeterministic_robot import OUTPUTS, READINGS

MAX_SUSPENSIONS = 10


class SeededRobot:
    """The result of each call depends only on `seed` and on the number of calls before it."""

    address, start_time = None, 0

    def __init__(self, manifest, seed):
        self.manifest, self.rng, self.time, self.calls, self.results = manifest, random.Random(seed), 0.0, [], []
        self.events = self.read_sensors()

    def read_sensors(self):
        return [Reading(key, values[0], float("-inf")) for key, values in READINGS.items()]

    def now(self):
        return self.time

    def missing(self, skills, timeout):
        return []

    def send(self, goal, skill, args):
        self.events.append(Accepted(goal))
        if capability := self.manifest.capabilities.get(skill.name):
            self.events.append(Ended(goal, "succeeded"))
            self.calls += [(skill.name, args)] * (args["value"] != capability.stop_value)
            return
        self.calls.append((skill.name, args))
        outcome, outputs = (
            self.rng.choice(["succeeded"] * 3 + ["failed"]),
            self.rng.choice(OUTPUTS.get(skill.name, [{}])),
        )
        self.results.append((self.time + 0.7, Ended(goal, outcome, outputs)))

    def cancel(self, goal, skill):
        pass

    def poll(self, until):
        if not self.events:
            self.time = max(self.time, min(time for time in (until, *(t for t, _ in self.results)) if time is not None))
            while self.results and self.results[0][0] <= self.time:
                self.events += [self.results.pop(0)[1], *self.read_sensors()]
        events, self.events = self.events, []
        return events


def run_job(job, seed, suspension_rate, kind_counts):
    """Return the final status and the calls. `kind_counts` counts the nodes that were in progress at a suspension."""
    robot, rng, base_library = SeededRobot(job.manifest, seed), random.Random(seed), job.library
    control, remainders = ControlLoop(job.manifest, robot, Gate(job.manifest, robot.now)), [job]

    def capture_point(run):
        with suppress(IndivisibleError):
            tree, inputs, library = RemainderBuilder(run).build_remainder()
            if len(remainders) <= MAX_SUSPENSIONS and rng.random() < suspension_rate:
                stored = StoredJob.from_job(Job(tree, inputs, job.manifest, library), base_library)
                rest = stored.to_job(job.manifest, base_library)
                if validate(rest.tree, rest.manifest, rest.library, run.context.gate.get_state(), rest.inputs).ok:
                    kind_counts.update(each.node.kind for each in run.root.iterate() if each.status.name == "RUNNING")
                    remainders.append(rest)
                    control.commands.append(partial(control.decide_suspension, True))
                    return bool
                kind_counts["invalid remainder"] += 1
        return None

    while True:
        job, suspender = remainders[-1], Suspender(capture_point)
        suspender.request, control.is_closing = "any", False
        control.begin_run(run := control.create_run(job.tree, job.inputs, job.library), False, suspender)
        control.is_closing = True
        control.run_loop()
        if not suspender.has_suspended:
            return run.status, robot.calls


def generate_jobs(seed):
    return (Job(case.tree, {}, case.manifest, case.library) for case, _ in generate_cases(seed) if case.report.ok)


def compare_runs(seeds):
    kind_counts = Counter()
    for seed in seeds:
        for index, job in enumerate(generate_jobs(seed)):
            expected = run_job(job, index, 0, kind_counts)
            assert run_job(job, index, 0.6, kind_counts) == expected, f"seed {seed}, tree {index}: {job.data()}"
            kind_counts["trees"] += 1
    return kind_counts


def test_generated_trees_send_the_same_calls_with_and_without_suspensions():
    kind_counts = compare_runs([1, 3, 7, 10, 20])
    assert {"sequence", "fallback", "for_each", "state_machine", "run"} <= kind_counts.keys()
