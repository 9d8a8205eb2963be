"""Measure goals that refer to earlier ones, with a real model: `python -m benchmarks.follow_ups [FILE ...]`.

A file is a suite whose cases also have `earlier`: each goal that runs first, with the program that stands for its plan.
"""

import argparse
import json
from dataclasses import replace
from itertools import chain
from pathlib import Path

import yaml

from benchmarks.planning import TIMEOUT, create_client, print_header, print_row
from bt_agent import Agent, load_library, load_suite
from bt_agent.evaluation.runner import run_case
from bt_agent.home import get_home_directory
from bt_agent.planning.planner import Planner
from bt_agent.robots.sim import create_sim_robot
from bt_agent.robots.sim.scenario import load_scenario
from test.support import rig

UNSEEN_FILES = sorted((Path(__file__).parent / "suites/follow_ups/unseen").glob("*.yaml"))


class ScriptedHistoryPlanner(Planner):
    """Takes the plan of each goal in `programs` from there, so that only the last goal of a case tests the model."""

    programs: dict[str, str]

    def plan_goal(self, request, record, cancelled):
        stored_answer = self.programs.get(request.goal, "")
        return super().plan_goal(replace(request, stored_answer=stored_answer), record, cancelled)


def run_file(path, model, use_references):
    """Yield the trial of each case in `path`."""
    document = yaml.safe_load(path.read_text())
    histories = [case.pop("earlier") for case in document["cases"]]
    (suite_path := get_home_directory() / "suite.json").write_text(json.dumps(document))
    suite = load_suite(suite_path)
    planner = ScriptedHistoryPlanner(suite.manifest, load_library(suite.manifest), model)
    if not use_references:
        planner.load_model()
    for case, planner.programs in zip(suite.cases, histories, strict=True):
        if use_references and not case.reference:
            continue
        script = load_scenario(case, suite.manifest)
        robot = create_sim_robot(suite.manifest, scenario=script)
        with Agent(suite.manifest, backend=robot, model=planner, state=script.state, remember_goals=False) as agent:
            for goal in planner.programs:
                assert (result := agent.run(goal)).ok, f"{goal}: {result.spoken_response}"
            yield run_case(case, agent, robot, use_references, TIMEOUT)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=UNSEEN_FILES)
    parser.add_argument("--model", help="default: the embedded model")
    parser.add_argument("--cache", type=Path, help="a directory that keeps the model's responses between runs")
    parser.add_argument("--references", action="store_true", help="run each reference tree in place of the model")
    options = parser.parse_args()
    model = create_client(options.model, options.cache)
    print_header()
    with rig.isolate_environment():
        trials = {path.stem: list(run_file(path, model, options.references)) for path in options.files}
    trials["all"] = [*chain(*trials.values())]
    for name, file_trials in trials.items():
        print_row(name, file_trials, not options.cache)
    for trial in trials["all"]:
        if options.references and not trial.passed:
            print(f"{trial.case.goal}: {'; '.join(trial.shortfalls)}")


if __name__ == "__main__":
    main()
