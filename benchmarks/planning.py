"""Measure plans and the time to the first command, with a real model: `python -m benchmarks.planning [SUITE ...]`.

A goal takes about 10 s on two cores, and each robot's prompt prefix more than a minute.
"""

import argparse
import dataclasses
import os
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from benchmarks.released_planner import ReleasedPlanner
from bt_agent.evaluation.runner import evaluate
from bt_agent.evaluation.suite import load_suite
from bt_agent.evaluation.summary import summarise
from bt_agent.llm.cache import CachingLlmClient
from bt_agent.llm.client import LlmClient
from bt_agent.planning.planner import Planner
from bt_agent.tree.library import load_library

DEVELOPMENT_SUITES = sorted((Path(__file__).parent / "suites/dev").glob("*.yaml"))
TIMEOUT = 3600


def create_client(model, cache_directory):
    return CachingLlmClient(model, TIMEOUT, directory=cache_directory) if cache_directory else LlmClient(model, TIMEOUT)


def create_planners(manifest, options):
    """Return the planners to compare, by name."""
    library, model = load_library(manifest), options.model
    planners = {"current": Planner(manifest, library, create_client(model, options.cache))}
    if options.release:
        planners["release"] = ReleasedPlanner(manifest, library, model, options.release)
    return planners


def run_suite(suite, options):
    """Yield each planner's name and trial. The planners alternate, so that the machine's load affects them equally."""
    planners = create_planners(suite.manifest, options)
    for case in suite.cases[options.first :: options.step]:
        for name, planner in planners.items():
            planner.load_model()
            yield name, next(evaluate(dataclasses.replace(suite, cases=[case]), planner, case_seconds=TIMEOUT))


def print_header():
    print("| | feasible goals met | wrong motions | questions | moved when it must not | to first command |")
    print("| --- | --- | --- | --- | --- | --- |")


def print_row(name, trials, is_timed):
    summary = summarise(trials)
    seconds = summary.median_seconds_to_first_call
    cells = [
        name,
        summary.feasible,
        f"{summary.wrong_motions} of {len(trials)}",
        sum(trial.case.expect.is_feasible and trial.result.status == "needs_more_info" for trial in trials),
        f"{summary.moved} of {summary.to_decline.of}",
        f"{seconds:.1f} s" if seconds and is_timed else "",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", type=Path, default=DEVELOPMENT_SUITES)
    parser.add_argument("--model", help="default: each planner's own")
    parser.add_argument("--release", type=Path, help="a checkout of release 0.1.0, to run beside this one")
    parser.add_argument("--cache", type=Path, help="a directory that keeps the model's responses between runs")
    parser.add_argument("--no-checks", action="store_true", help="run every valid plan")
    parser.add_argument("--first", type=int, default=0, help="the index of each suite's first case")
    parser.add_argument("--step", type=int, default=1, help="run every STEP-th case")
    return parser.parse_args()


def main():
    options, trials = parse_arguments(), {}
    print_header()
    checks = (
        patch("bt_agent.planning.decoding.find_hold_reason", return_value=None) if options.no_checks else nullcontext()
    )
    with tempfile.TemporaryDirectory() as home_directory, checks:
        os.environ["BT_AGENT_HOME"] = home_directory
        for path in options.suites:
            results = list(run_suite(load_suite(path), options))
            for name in dict(results):
                suite_trials = [trial for planner_name, trial in results if planner_name == name]
                trials.setdefault(name, []).extend(suite_trials)
                print_row(f"{name}, {path.stem}", suite_trials, not options.cache)
    for name, all_trials in trials.items():
        print_row(name, all_trials, not options.cache)


if __name__ == "__main__":
    main()
