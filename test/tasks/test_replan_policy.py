"""Replans after a failed run. The planner is scripted, so that only the task loop can hold a plan back."""

import pytest

from bt_agent import Agent, load_manifest
from bt_agent.diagnostics import Diagnostic
from bt_agent.execution.outcome import CallRecord, RunOutcome
from bt_agent.planning.plan import Plan
from bt_agent.planning.planner import Planner
from bt_agent.robots.sim import create_sim_robot
from bt_agent.tasks.approval import Job
from bt_agent.tasks.replan_policy import can_replan, find_repeated_call
from bt_agent.tree.formats.parser import parse_tree

MANIFEST = """
robot: waterer
state: {moved: {type: boolean, initial: false}, heading: {type: number, topic: /heading, initial: 0}}
skills:
  - {name: beep, interface: {type: action, name: /beep}}
  - {name: open_valve, interface: {type: action, name: /open_valve}}
  - name: reverse
    input_schema: {distance: {type: number, min: 0, max: 1}}
    interface: {type: action, name: /reverse}
    effects: {moved: true}
    repeatable: false
  - name: water
    input_schema: {plant: {type: string, enum: [fern, cactus]}, volume: {type: number, min: 0, max: 500}}
    interface: {type: action, name: /water}
  - name: turn_to
    input_schema: {heading: {type: number, min: 0, max: 360}}
    interface: {type: action, name: /turn_to}
    repeatable: true
"""
BEEP, OPEN_VALVE = {"beep": {}}, {"open_valve": {}}
REVERSE, TURN = {"reverse": {"distance": 1.0}}, {"turn_to": {"heading": 90}}
WATER_FERN = {"water": {"plant": "fern", "volume": 100}}


class ScriptedPlanner(Planner):
    def __init__(self, *trees):
        self._trees = list(trees)

    def plan_goal(self, request, record, cancelled):
        return Plan("EXECUTE", parse_tree(self._trees.pop(0)), "")

    def record_outcome(self, goal, plan, is_confirmed):
        pass


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "waterer.yaml").write_text(MANIFEST)
    return load_manifest(tmp_path / "waterer.yaml")


@pytest.fixture
def run_plans(manifest):
    """run_plans(plan, replan, fail=...) returns the result and the skills that the robot received."""

    def run_plans(*trees, fail, **options):
        robot, received = create_sim_robot(manifest, fail={fail: 1}), []
        send = robot.send
        robot.send = lambda goal, skill, args: received.append(skill.name) or send(goal, skill, args)
        with Agent(manifest, backend=robot, model=ScriptedPlanner(*trees), **options) as agent:
            return agent.run("Do the work"), received

    return run_plans


def test_replan_not_approved_reports_failure_with_cause_and_completed_calls(run_plans):
    proposals = []

    def approve_first(proposal):
        proposals.append(proposal)
        return len(proposals) == 1

    result, received = run_plans({"sequence": [BEEP, OPEN_VALVE]}, TURN, fail="open_valve", approve=approve_first)
    assert (result.status, received) == ("failed", ["beep", "open_valve"])
    assert result.spoken_response.startswith("I could not finish. I beeped. I tried to open the valve, but failed.")
    assert result.spoken_response.endswith("The replan was not approved.")
    assert proposals[0].replan_cause == "" and result.spoken_response.startswith(proposals[1].replan_cause + " The")


def test_replan_rejected_by_validator_reports_failure_without_denying_the_run(run_plans):
    result, _ = run_plans({"sequence": [BEEP, OPEN_VALVE]}, {"reverse": {"distance": 9}}, fail="open_valve")
    assert result.status == "failed" and "did not run" not in result.spoken_response
    assert "I beeped." in result.spoken_response and "The replan was rejected. " in result.spoken_response


@pytest.mark.parametrize(
    ("plan", "replan", "skill"),
    [
        (REVERSE, {"sequence": [BEEP, REVERSE]}, "reverse"),
        (REVERSE, {"reverse": {"distance": 0.5}}, "reverse"),
        (
            WATER_FERN,
            {"for_each": {"item": "p", "in": ["fern"], "do": {"water": {"plant": "$p", "volume": 9}}}},
            "water",
        ),
    ],
)
def test_replan_repeating_a_partly_executed_call_is_not_sent(run_plans, plan, replan, skill):
    result, received = run_plans(plan, replan, fail=skill)
    assert (result.status, received) == ("failed", [skill])
    assert f"I will not try again to {skill}" in result.spoken_response


@pytest.mark.parametrize(
    ("plan", "replan", "skill"),
    [(TURN, TURN, "turn_to"), (WATER_FERN, {"water": {"plant": "cactus", "volume": 100}}, "water")],
)
def test_replan_with_repeatable_call_or_other_target_runs(run_plans, plan, replan, skill):
    result, received = run_plans(plan, replan, fail=skill)
    assert (result.status, received) == ("succeeded", [skill, skill])


@pytest.mark.parametrize("code", ["rule_violated", "stale_state", "interrupted", "setpoint_lost", "precondition_unmet"])
def test_can_replan_after_abort_code_only_if_nothing_was_sent(code):
    diagnostics, calls = [Diagnostic(code, "")], [CallRecord("set_speed", {"value": 0.2}, "succeeded")]
    assert can_replan(RunOutcome("failed", [], diagnostics))
    assert can_replan(RunOutcome("failed", calls, diagnostics)) is (code == "precondition_unmet")


def test_run_interrupted_by_pause_is_not_replanned(manifest, wait_until):
    robot, kinds = create_sim_robot(manifest, real_time=True), []
    robot.world.get_duration = lambda skill: 60 if skill.name == "reverse" else 0.01
    planner = ScriptedPlanner(REVERSE, BEEP)
    with Agent(manifest, backend=robot, model=planner, on_record=lambda record: kinds.append(record["kind"])) as agent:
        task = agent.start("Reverse")
        wait_until(lambda: "call" in kinds)
        agent.pause()
        agent.resume()
        result = task.result()
    assert (result.status, result.replans, [call.skill for call in result.calls]) == ("failed", 0, ["reverse"])
    assert [diagnostic.code for diagnostic in result.diagnostics] == ["interrupted"]


@pytest.mark.parametrize(
    ("failed_call", "node", "is_repeated"),
    [
        (WATER_FERN, {"water": {"plant": "${lower('FERN')}", "volume": "${50 + 50}"}}, True),
        (WATER_FERN, {"while": {"condition": "not moved", "do": WATER_FERN}}, True),
        (WATER_FERN, {"state_machine": {"initial": "s", "states": {"s": {"do": WATER_FERN}}}}, True),
        (WATER_FERN, {"once": {"body": WATER_FERN}}, True),
        (TURN, {"turn_to": {"heading": "${heading + 90}"}}, True),
        (TURN, {"turn_to": {"heading": "${45 + 45}"}}, False),
    ],
)
def test_find_repeated_call_sees_formulas_and_nested_calls(manifest, failed_call, node, is_repeated):
    ((skill, args),) = failed_call.items()
    library = {"once": parse_tree({"inputs": {"body": "node"}, "root": {"run": "$body"}})}
    job = Job(parse_tree(node), {}, manifest, library)
    assert bool(find_repeated_call(job, [CallRecord(skill, args, "failed")])) is is_repeated
