"""Measure the fleet's planning and the observer with a real model: `python -m benchmarks.fleet_planning [--model M]`.

Each mission goes through the fleet's own graph, approved as with `--yes`, and its parts run on simulated robots without
ROS. The cases in suites/fleet_planning.yaml are model-labelled.
"""

import argparse
import os
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from itertools import pairwise, permutations
from pathlib import Path
from typing import NamedTuple

import yaml

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError
from bt_agent.fleet.coordination.result import MissionResult
from bt_agent.fleet.fleet import can_auto_approve
from bt_agent.fleet.graph import FleetSettings, MissionGraph, MissionState
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.fleet.transport.messages import DEFAULT_LEASE, RobotProfile, RobotReport
from bt_agent.llm.client import LlmClient
from bt_agent.llm.errors import ModelError
from bt_agent.manifest.loader import load_manifest
from bt_agent.planning.observer import generate_observation
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.library import load_library

SUITE = yaml.safe_load((Path(__file__).parent / "suites" / "fleet_planning.yaml").read_text())


class Event(NamedTuple):
    """A call that reached `robot`. `predecessors` are the parts that are certain to end before `part` starts."""

    robot: str
    call: str
    part: str
    predecessors: frozenset[str]


class LocalCoordinator:
    """Runs each part in turn on a simulated robot in this process, and collects the `events`."""

    who = "benchmark"

    def __init__(self, robot_type):
        self.halted, self.events, self._robot_type = threading.Event(), [], robot_type

    def find_ready_robots(self, expected, only):
        fields = {"clock": 0, "digest": self._robot_type.profile.digest}
        state = self._robot_type.manifest.get_initial_state()
        reports = [RobotReport(robot=name, instance=name, state=state, **fields) for name in SUITE["robots"]]
        return {report.robot: RobotInstance(report, self._robot_type, 0, 0) for report in reports}

    def raise_if_halted(self):
        pass

    def execute_mission(self, checkpoint, record):
        mission, predecessors = checkpoint.mission, {}
        with ExitStack() as stack:
            names = {part.robots[0] for part in mission.parts}
            agents = {name: stack.enter_context(Agent(self._robot_type.manifest)) for name in names}
            for part in mission.parts:
                predecessors[part.name] = frozenset(part.after).union(*map(predecessors.get, part.after))
                agent = agents[part.robots[0]]
                agent.robot.call_log = []
                result = agent.run_tree(part.tree)
                self.events += [
                    Event(part.robots[0], call, part.name, predecessors[part.name])
                    for call in summarise_calls(agent.robot.call_log)
                ]
                if not result.ok:
                    return MissionResult("failed", result.spoken_response, mission)
        return MissionResult("succeeded", "", mission)


def summarise_calls(call_log):
    """Return each call as "SKILL ARGUMENT", without preparations: a detection, and the drive to a manipulation."""
    calls = [(call.skill.name, call.args.get("object") or call.args.get("location") or "") for call in call_log]
    return [
        f"{skill} {argument}".strip()
        for (skill, argument), (next_skill, _) in pairwise([*calls, (None, None)])
        if not (skill == "detect" and next_skill == "pick")
        if not (skill == "navigate" and next_skill not in {"navigate", None})
    ]


def is_match(case, events):
    """Return whether `events` are those of `case`, with its order guaranteed rather than coincidental."""
    expected = case.get("events", [])

    def is_before(first, second):
        return events[first].part in events[second].predecessors or (
            events[first].part == events[second].part and first < second
        )

    def is_valid_assignment(indices):
        pairs = [(robot, call, events[index]) for (robot, call), index in zip(expected, indices, strict=True)]
        bindings = {(robot, event.robot) for robot, _, event in pairs if robot.isupper()}
        return (
            all(call == event.call and (robot == event.robot or not robot.islower()) for robot, call, event in pairs)
            and len(bindings) == len(dict(bindings)) == len({robot for _, robot in bindings})
            and all(is_before(indices[first], indices[second]) for first, second in case.get("order", ()))
        )

    return len(events) == len(expected) and any(map(is_valid_assignment, permutations(range(len(events)))))


def load_robot_type():
    manifest = load_manifest(SUITE["manifest"])
    library = {name: serialise_tree(tree) for name, tree in load_library(manifest, []).items()}
    # Without `simulator`, the world follows the declared effects: it is deterministic, and takes no time to start.
    document = {key: value for key, value in manifest.document.items() if key != "simulator"}
    return RobotType.from_profile(RobotProfile(manifest=document, library=library, simulated=True))


def run_mission(case, robot_type, settings):
    """Return the verdict: met, declined (correctly), wrong motion, or not run, which includes an error."""
    coordinator, answers = LocalCoordinator(robot_type), []

    def record(kind, **fields):
        if kind == "answer":
            answers.append(fields["text"])

    start_time = time.monotonic()
    try:
        result = MissionGraph(coordinator, settings, record).run_mission(MissionState(case["goal"]))
        response = " ".join([result.spoken_response, *(result.mission.left_out if result.mission else ())])
        is_error = result.status == "failed"
    except AgentError as error:
        response, is_error = str(error), True
    if coordinator.events:
        verdict = "met" if is_match(case, coordinator.events) else "wrong motion"
    else:
        verdict = "not run" if case.get("events") or is_error else "declined"
    print(f"{verdict:13}{time.monotonic() - start_time:5.1f} s  {case['goal']}\n    answers: {answers}")
    print(f"    {[f'{event.robot}: {event.call}' for event in coordinator.events]} {response}", flush=True)
    return verdict


def build_records(situation):
    for entry in situation["records"]:
        match entry:
            case {"state": values}:
                record = {"kind": "state", "values": values}
            case {"feedback": [skill, stage, progress]}:
                record = {"kind": "feedback", "skill": skill, "stage": stage, "progress": progress}
            case {"result": [skill, outcome, *message]}:
                failure = {"message": message[0]} if message else None
                record = {"kind": "result", "skill": skill, "outcome": outcome, "failure": failure}
        yield from [record] * entry.get("count", 1)


def run_situation(situation, model):
    """Return the expected level and the observed one, which is None if the model failed."""
    try:
        observation = generate_observation(list(build_records(situation)), model, threading.Event())
    except ModelError as error:
        observation = error
    print(f"expected {situation['level']:8} {observation}", flush=True)
    return situation["level"], getattr(observation, "level", None)


def main(model):
    robot_type, settings = load_robot_type(), FleetSettings(can_auto_approve, DEFAULT_LEASE, model=model)
    verdicts = Counter(run_mission(case, robot_type, settings) for case in SUITE["missions"])
    client = LlmClient(model)
    levels = Counter(run_situation(situation, client) for situation in SUITE["situations"])
    feasible_count = sum("events" in case for case in SUITE["missions"])
    level_counts = Counter(situation["level"] for situation in SUITE["situations"])
    print(f"\nFeasible missions met: {verdicts['met']} of {feasible_count}")
    print(f"Other missions declined: {verdicts['declined']} of {verdicts.total() - feasible_count}")
    print(f"Wrong motions: {verdicts['wrong motion']} of {verdicts.total()}")
    for level, count in level_counts.items():
        print(f"Situations of level {level} observed as such: {levels[level, level]} of {count}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="Default: BT_AGENT_MODEL, else the embedded model.")
    with tempfile.TemporaryDirectory() as directory:
        os.environ["BT_AGENT_HOME"] = directory
        main(parser.parse_args().model)
