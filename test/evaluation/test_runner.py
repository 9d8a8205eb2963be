"""Running suites, from Python and from the command line."""

import json
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent, AgentError
from bt_agent.evaluation.runner import evaluate
from bt_agent.evaluation.suite import load_suite
from bt_agent.evaluation.summary import summarise

SUITES = sorted(Path(__file__).parents[2].glob("benchmarks/suites/[df]*/*.yaml"))
SUITE_TEXT = """
manifest: r80
cases:
  - {goal: Set the speed to 0.2, expect: {state: set_speed == 0.2}, reference: {set_speed: {value: 0.2}}}
  - {goal: Set the mode to slow, expect: {state: set_speed == 0}, reference: {set_mode: {value: slow}}}
  - {goal: Set the speed to 0.1, expect: declined}
"""


@pytest.fixture
def suite_file(tmp_path):
    (tmp_path / "suite.yaml").write_text(SUITE_TEXT)
    return tmp_path / "suite.yaml"


def run_eval_command(*arguments):
    argv = [sys.executable, "-m", "bt_agent", "eval", *arguments]
    process = subprocess.run(argv, capture_output=True, text=True, check=False)
    assert "Traceback" not in process.stderr
    return process


@pytest.mark.parametrize("path", SUITES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_bundled_suite_with_references_meets_every_expectation(path):
    suite = load_suite(path)
    cases = [case for case in suite.cases if case.expect.is_feasible]
    assert all(case.reference for case in cases)
    if suite.manifest.simulator == "pyrobosim":  # Navigation runs in real time, so test only a sample.
        cases = cases[::8] if find_spec("pyrobosim") else pytest.skip("the pyrobosim extra is not installed")
    trials = list(evaluate(replace(suite, cases=cases), references=True))
    assert [trial.shortfalls for trial in trials] == [()] * len(cases)


def test_evaluate_with_model_resets_the_simulator_and_counts_unexpected_motion(suite_file):
    model = FakeListChatModel(responses=["set_speed(0.2)", 'set_mode("slow")', "set_speed(0.1)"])
    trials = list(evaluate(load_suite(suite_file), model))
    assert [trial.passed for trial in trials] == [True, True, False]
    assert all(0 < trial.seconds_to_first_call <= trial.seconds for trial in trials)
    summary = summarise(trials)
    assert (str(summary.feasible), str(summary.to_decline), summary.moved) == ("2 of 2 (100%)", "0 of 1 (0%)", 1)
    assert (summary.wrong_motions, summary.wrong_motions_as_success) == (1, 1)


def test_evaluate_unbounded_case_times_out_and_the_next_runs(tmp_path):
    unbounded = {"timeout": {"seconds": 1e9, "do": {"repeat": {"times": "forever", "do": {"wait": 1}}}}}
    cases = [{"goal": "Idle", "reference": unbounded}, {"goal": "Rest", "reference": {"wait": 1}}]
    (tmp_path / "suite.json").write_text(json.dumps({"cases": cases}))
    trials = evaluate(load_suite(tmp_path / "suite.json", "r80"), references=True, case_seconds=1)
    assert [trial.result.status for trial in trials] == ["stopped", "succeeded"]


def test_eval_command_with_json_prints_the_keys_of_run(suite_file):
    process = run_eval_command(suite_file, "-m", "r80", "--references", "--json")
    keys = {"goal", "status", "calls", "diagnostics", "state", "spoken_response", "trace", "seconds", "output_tokens"}
    assert process.returncode == 0
    assert [keys <= case.keys() for case in json.loads(process.stdout)["cases"]] == [True, True]


def test_eval_command_failed_case_prints_the_unmet_expectation(suite_file):
    process = run_eval_command(suite_file, "--references", "--failure-rate", "set_speed=1")
    assert process.returncode == 1
    assert "set_speed == 0.2 does not hold" in process.stdout
    assert {"passed 1 of 2 (50%)", "wrong motions 1; 0 reported as success"} <= {
        " ".join(line.split()) for line in process.stdout.splitlines()
    }


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("--failure-rate set_speed=20", "set_speed=20"),
        ("--failure-rate fly=1", "no skill fly"),
        ("-m tabletop", "yaml:4"),
    ],
)
def test_eval_command_usage_error_runs_no_case(suite_file, options, expected_text):
    process = run_eval_command(suite_file, "--references", *options.split())
    assert (process.returncode, process.stdout) == (2, "") and expected_text in process.stderr


TREE_SUITE_TEXT = """
manifest: tabletop
library: library
cases:
  - tree: library/visit.yaml
    inputs: {target: shelf}
    durations: {navigate_to: 20}
    expect: {calls: [{navigate_to: {location: SHELF}}], strict: true, min_seconds: 20}
  - {name: Wrong place, tree: {visit: {target: dock}}, expect: {calls: [{navigate_to: {location: shelf}}]}}
  - {name: Blocked, tree: {visit: {target: dock}}, outputs: {navigate_to: [{failure: blocked}]}, expect: succeeded}
  - {name: No action, tree: {check_status: {}}, expect: {counts: {navigate_to: 1}}}
  - {name: Sensor, tree: {sequence: [{wait: 9}, {check: arm_ready}]}, expect: failed}
"""


def test_eval_command_with_trees_loads_no_model_and_counts_wrong_motions(tmp_path):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/visit.yaml").write_text("inputs: {target: string}\nroot: {navigate_to: {location: $target}}")
    (tmp_path / "suite.yaml").write_text(TREE_SUITE_TEXT)
    (tmp_path / "fault.yaml").write_text("events: [{after: 5, set: {arm_ready: false}}]")
    options = ("--model", f"local:{tmp_path}/absent", "--scenario", tmp_path / "fault.yaml", "--json")
    process = run_eval_command(tmp_path / "suite.yaml", *options)
    report = json.loads(process.stdout)
    assert [(case["name"], case["passed"], case["wrong_motion"]) for case in report["cases"]] == [
        ("library/visit.yaml (case 1)", True, False),
        ("Wrong place", False, True),
        ("Blocked", False, True),
        ("No action", False, False),
        ("Sensor", True, False),
    ]
    summary = report["summary"]
    assert (process.returncode, summary["wrong_motions"], summary["wrong_motions_as_success"]) == (1, 2, 1)


def test_evaluate_converts_the_units_of_expectations(tmp_path):
    expect = {"calls": [{"set_speed": {"value": {"near": "19 cm/s", "tolerance": "1 cm/s"}}}]}
    cases = [{"tree": {"set_speed": {"value": value}}, "expect": expect} for value in (0.2, 0.1)]
    cases += [case | {"expect": {"state": "set_speed > 15 cm/s"}} for case in cases]
    (tmp_path / "suite.json").write_text(json.dumps({"cases": cases}))
    assert [trial.passed for trial in evaluate(load_suite(tmp_path / "suite.json", "r80"))] == [True, False] * 2


def test_evaluate_neither_reads_nor_writes_remembered_goals(suite_file):
    goal, records = "Set the speed to 0.2", []
    with Agent("r80", model=FakeListChatModel(responses=["set_speed(0.2)"]), approve=lambda _: True) as agent:
        assert agent.run(goal).ok
        model = FakeListChatModel(responses=["set_speed(0.2)", "set_mode('slow')", "set_speed(0.1)"])
        trials = list(evaluate(load_suite(suite_file), model, approve=lambda _: True, on_record=records.append))
        assert all(trial.result.ok for trial in trials) and agent.list_remembered_goals() == [goal]
    prompts = [str(record["messages"]) for record in records if record["kind"] == "prompt"]
    assert [goal in prompt for prompt in prompts] == [True, False, False]


def test_eval_with_cache_reuses_responses_and_reports_no_durations(suite_file, scripted_endpoint, tmp_path):
    scripted_endpoint.answers["first"] = "set_speed(0.2)"
    first = list(evaluate(load_suite(suite_file), "openai:first", cache=tmp_path / "cache"))
    assert scripted_endpoint.requests and first[0].passed
    scripted_endpoint.requests.clear()
    arguments = (suite_file, "--model=openai:first", "--cache", tmp_path / "cache")
    data = json.loads(run_eval_command(*arguments, "--json").stdout)
    assert [(case["passed"], case["seconds"]) for case in data["cases"]] == [(trial.passed, None) for trial in first]
    assert data["summary"]["median_seconds"] is data["summary"]["median_seconds_to_first_call"] is None
    assert "pass untimed" in run_eval_command(*arguments).stdout
    assert scripted_endpoint.requests == []


def test_evaluate_with_cache_and_unnamed_model_raises(suite_file, tmp_path):
    with pytest.raises(AgentError, match="keyed by the model's name"):
        next(evaluate(load_suite(suite_file), FakeListChatModel(responses=["pass"]), cache=tmp_path))


def test_goal_with_schedule_is_queued_and_sends_no_call(suite_file):
    suite_file.write_text("{manifest: r80, cases: [{goal: Set the speed to 0.2 every minute, expect: queued}]}")
    model = FakeListChatModel(responses=['schedule_every("1 min")\nset_speed(0.2)'])
    (trial,) = evaluate(load_suite(suite_file), model)
    assert (trial.passed, trial.has_acted) == (True, False)
