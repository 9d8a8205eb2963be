"""Random trees on faulty servers, over real DDS. `benchmarks.chaos` runs the full test.

The servers delay, reject, abort and ignore cancels; the executor is paused and stopped; servers are killed and
restarted. The seed fixes these choices, not the timing. The oracle reads the servers' own logs.
"""

import math
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

from bt_agent.execution.executor import Executor
from bt_agent.robots.connect import connect_robot
from bt_agent.tree.formats.parser import parse_tree
from test.support import rig

# Each resource is shared across the two servers, so neither server could enforce mutual exclusion by itself.
SKILLS = {
    "reach": ("/left", ["arm"]),
    "wave": ("/right", ["arm"]),
    "drive": ("/left", ["base"]),
    "dock": ("/right", ["base", "arm"]),
    "look": ("/left", ["head"]),
    "nod": ("/right", ["head"]),
    "speak": ("/right", []),
}
# A resume sends a cancelled call again, except `drive`: there it fails the run with `interrupted`.
MANIFEST = rig.create_manifest(
    *(
        rig.create_skill(name, server, resources=resources, cancel_timeout=0.5, repeatable=name != "drive")
        for name, (server, resources) in SKILLS.items()
    )
)
OUTCOMES = {"succeeded": "succeeded", "cancelled": "cancelled", "aborted": "failed", "unsuccessful": "failed"}
KINDS = ("sequence", "fallback", "parallel", "race", "race", "timeout", "timeout", "retry", "ensure")
RUN_TIMEOUT = 60.0


def generate_call(rng, is_preempted):
    """Only a call that `is_preempted` may last for minutes, so that a lost cancel request is detected."""
    args = {"takes": rng.uniform(0, 0.01), "brakes": rng.choice([0, 0, 0.005])}
    args["ack"] = rng.choice([0, 0, 0, 0.005, 0.02])
    args["outcome"] = rng.choice(["succeeded"] * 7 + ["aborted", "unsuccessful", "rejected"])
    args["on_cancel"] = rng.choice(["brake"] * 8 + ["finish", "refuse", "ignore"])
    if args["on_cancel"] == "brake" and is_preempted and rng.random() < 0.5:
        args["takes"] = 600
    elif args["on_cancel"] != "brake" and is_preempted and rng.random() < 0.02:
        args["takes"] = 0.7  # Past the cancel's timeout.
    return {rng.choice(list(SKILLS)): args}


def generate_tree(rng, depth, is_preempted=False):
    def generate_child(is_preempted=is_preempted):
        return generate_tree(rng, depth - 1, is_preempted)

    match rng.choice(KINDS) if depth else None:
        case None:
            return generate_call(rng, is_preempted)
        case "timeout":
            return {"timeout": {"seconds": rng.uniform(0, 0.02), "do": generate_child(True)}}
        case "retry":
            return {"retry": {"times": 2, "do": generate_child()}}
        case "ensure":
            return {"ensure": {"do": generate_child(), "finally": generate_child(False)}}
        case kind:
            return {kind: [generate_child() for _ in range(rng.randint(2, 3))]}


class ChaosRunner:
    """`run_indices` and `results`, the executor's `result` records, are keyed by goal id."""

    def __init__(self, seed, goals_per_restart):
        self.rng = random.Random(seed)
        self.goals_per_restart = goals_per_restart
        self.run_indices, self.results, self.run_end_times, self.event_counts = {}, {}, [], Counter()

    def run_goals(self, goal_count):
        with ExitStack() as stack:
            self.servers = [stack.enter_context(rig.ServerProcess(name)) for name in ("/left", "/right")]
            robot = stack.enter_context(closing(connect_robot(MANIFEST, "ros", ros_args=[])))
            pool = stack.enter_context(ThreadPoolExecutor(1))
            self.executor = stack.enter_context(closing(Executor(MANIFEST, robot)))
            while len(self.run_indices) < goal_count and not self.event_counts["hangs"]:
                branches = [{"optional": generate_tree(self.rng, 3)} for _ in range(3)]
                self.wait_for_run(pool.submit(self.run_tree, {"parallel": branches}), self.inject_fault)
            self.wait_for_run(pool.submit(self.recover_resources), lambda _: None)
            return self.count_violations([entry for server in self.servers for entry in self.read_server_goals(server)])

    def wait_for_run(self, future, inject_fault):
        inject_fault(future)
        if not wait([future], RUN_TIMEOUT).done:
            self.event_counts["hangs"] += 1
            self.executor.stop()
        future.result()

    def inject_fault(self, future):
        delay, sample, pause_duration = self.rng.uniform(0, 0.05), self.rng.random(), self.rng.uniform(0, 0.02)
        wait([future], delay)
        if len(self.run_indices) > (self.event_counts["restarts"] + 0.5) * self.goals_per_restart:
            self.event_counts["restarts"] += 1
            (server := self.servers[self.event_counts["restarts"] % 2]).kill()
            server.start()
        elif sample < 0.25:
            self.event_counts["pauses"] += 1
            self.executor.pause()
            time.sleep(pause_duration)
            self.executor.resume()
        elif sample < 0.35:
            self.event_counts["stops"] += 1
            self.executor.abort_run()

    def run_tree(self, tree):
        outcome = self.executor.run_tree(parse_tree(tree), {}, self.on_record)
        self.event_counts["internal errors"] += "Internal error" in (outcome.failure or "")
        self.run_end_times.append(time.monotonic())
        codes = {diagnostic.code for diagnostic in outcome.diagnostics}
        self.event_counts["interrupted runs"] += "interrupted" in codes
        if "resource_conflict" in codes:  # A resource is held by an unconfirmed goal.
            self.recover_resources()

    def recover_resources(self):
        """Call every skill until all have succeeded, which requires that every resource is released."""
        calls = [{"retry": {"times": "forever", "do": {name: {}}}} for name in SKILLS]
        while self.executor.run_tree(parse_tree({"sequence": calls}), {}, self.on_record).status == "failed":
            continue

    def on_record(self, kind, **fields):
        if kind == "call":
            self.run_indices[fields["goal"]] = len(self.run_end_times)
        elif kind == "result":
            self.results.setdefault(fields["goal"], []).append(fields)

    @staticmethod
    def read_server_goals(server):
        """Return the goals in the log of `server`. A kill ends all running goals."""
        goals, running = [], {}
        for entry in server.read_log():
            if entry["event"] == "started":
                goals.append(running.setdefault(entry["goal"], entry | {"ended_at": math.inf, "ending": None}))
            elif entry["event"] == "ended":
                running.pop(entry["goal"]).update(ended_at=entry["at"], ending=entry["ending"])
            while entry["event"] == "killed" and running:
                running.popitem()[1].update(ended_at=entry["at"], ending="killed")
        return goals

    def count_violations(self, goals):
        """Compare the servers' `goals` with the executor's records, and return the violation count by name."""
        counts = dict.fromkeys(("orphaned goals", "overlaps on a resource", "results credited wrongly"), 0)
        free_at = {}
        for goal in sorted(goals, key=lambda goal: goal["at"]):
            for resource in MANIFEST.skills[goal["skill"]].held_resources:
                counts["overlaps on a resource"] += free_at.get(resource, 0) > goal["at"]
                free_at[resource] = max(free_at.get(resource, 0), goal["ended_at"])
            results = self.results.get(goal["goal"], [])
            is_unconfirmed = any(result["outcome"] == "unconfirmed" for result in results)
            run_ended_at = [*self.run_end_times[self.run_indices[goal["goal"]] :][:1], math.inf][0]
            counts["orphaned goals"] += (
                goal["ended_at"] == math.inf or not results or (goal["ended_at"] > run_ended_at and not is_unconfirmed)
            )
        endings = {goal["goal"]: goal["ending"] for goal in goals}
        for goal, results in self.results.items():
            for result in results:
                code = result["failure"] and result["failure"]["code"]
                self.event_counts[code if code in {"rejected", "unknown_goal"} else result["outcome"]] += 1
                if "goal" in result["outputs"]:
                    expected_outcome = OUTCOMES.get(endings.get(goal))
                    is_correct = result["outputs"]["goal"] == goal and result["outcome"] == expected_outcome
                else:  # No result came from a server.
                    is_correct = result["outcome"] == "unconfirmed" or code == "unknown_goal" or goal not in endings
                    is_correct &= result["outcome"] != "succeeded"
                counts["results credited wrongly"] += not is_correct
        return counts | {name: self.event_counts.pop(name, 0) for name in ("hangs", "internal errors")}
