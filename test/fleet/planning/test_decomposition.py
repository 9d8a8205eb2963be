"""From a mission's text to its parts, with scripted models."""

import json
import threading
from types import SimpleNamespace

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent.diagnostics import AgentError
from bt_agent.fleet.fleet import can_auto_approve
from bt_agent.fleet.graph import FleetSettings, MissionGraph, MissionState
from bt_agent.fleet.planning.decomposition import UnclearMissionError, build_outline
from bt_agent.fleet.planning.mission_builder import build_mission
from bt_agent.fleet.planning.notation import DecompositionError, parse_decomposition
from bt_agent.fleet.planning.planner import MissionPlanner
from bt_agent.llm.client import LlmClient, LlmResponse
from bt_agent.llm.errors import ModelError
from bt_agent.planning.plan import Plan
from bt_agent.tree.formats.parser import parse_tree

NAMES = ["alpha", "beta", "cart_3"]
HONK = Plan("EXECUTE", parse_tree({"honk": {}}), "")
CONTEXT = (lambda *_, **__: None, threading.Event())


class ScriptedLlmClient(LlmClient):
    """Returns each of `responses` once, and then raises ModelError."""

    def __init__(self, *responses, is_embedded=False):
        super().__init__("local:unused" if is_embedded else "openai:unused")
        self.responses, self.prompts = list(responses), []

    def generate_response(self, prompt, context):
        self.prompts.append(prompt)
        if not self.responses:
            raise ModelError("Unreachable.")
        return LlmResponse(self.responses.pop(0))


@pytest.fixture
def decompose_goal(create_robots):
    robots = create_robots(**{name: {} for name in NAMES})
    return lambda goal, model, fallback=None: MissionPlanner(model, fallback).decompose_goal(goal, robots, *CONTEXT)


def parse_outline(answer, goal="Honk"):
    return build_outline(parse_decomposition(answer), goal, NAMES)


def format_json(*tasks, ignored=(), question=""):
    tasks = [dict(zip(("stage", "assignee", "goal"), task, strict=True)) for task in tasks]
    return json.dumps({"tasks": tasks, "ignored": ignored, "question": question})


JSON_ANSWER = format_json((2, "everyone except beta", "Honk"), (1, "Cart 3", "Drive"), (1, "anyone", "Load"))


@pytest.mark.parametrize(
    "answer",
    [
        "cart_3: Drive\nanyone: Load\nthen\nEveryone except Beta: Honk",
        "```text\ncart_3: Drive\nanyone: Load\nthen:\nalpha, cart_3: Honk\n```",
        JSON_ANSWER,
        f"<think>Two stages.</think>Here it is:\n```json\n{JSON_ANSWER}\n```",
    ],
)
def test_outline_keeps_named_robots_and_stage_order(answer):
    assert [(spec.robot, spec.goal, spec.after, spec.standby) for spec in parse_outline(answer).parts] == [
        ("cart_3", "Drive", [], []),
        (None, "Load", [], None),
        *((name, "Honk", ["1", "2"], []) for name in ("alpha", "cart_3")),
    ]


@pytest.mark.parametrize(
    "answer",
    ["", "then", "Sure!\nanyone: Honk", "delta: Honk", "anyone:", ": Honk", "everyone: Honk\n" * 200, JSON_ANSWER[:70]],
    ids=lambda answer: answer[:20],
)
def test_malformed_answer_raises(answer):
    with pytest.raises(DecompositionError):
        parse_outline(answer)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("delta: Honk", "delta is not among the ready robots"),
        ("clarify: How loud?", "How loud"),
        (format_json(question="How loud?"), "How loud"),
        ("everyone except alpha, beta, cart_3: Honk", "No robot is left"),
    ],
)
def test_question_or_unknown_robot_of_the_mission_is_not_repaired(decompose_goal, answer, message):
    with pytest.raises(UnclearMissionError, match=message):
        decompose_goal("delta honks", ScriptedLlmClient(answer, "anyone: Honk"))


@pytest.mark.parametrize(
    ("goal", "task"),
    [
        ("Alpha soll zum Schuppen fahren", "Drive to the shed"),
        ("アルファは3分の半分待って", "Wait 90 s"),
        ("beta has been at the gate since 9, so alpha takes the yard", "Drive to the yard"),
    ],
)
def test_endpoint_outline_is_used_unchanged_after_one_call(decompose_goal, goal, task):
    outline = decompose_goal(goal, model := ScriptedLlmClient(format_json((1, "alpha", task))))
    assert ([(spec.robot, spec.goal) for spec in outline.parts], outline.left_out) == ([("alpha", task)], [])
    assert len(model.prompts) == 1


@pytest.mark.parametrize(
    ("repair", "fallback", "expected_robots", "is_held"),
    [
        ("alpha, beta: Honk", None, ["alpha", "beta"], False),
        ("alpha: Honk", None, ["alpha"], True),
        ("Sorry!", None, ["alpha"], True),
        ("alpha: Honk", ["alpha, beta: Honk"], ["alpha", "beta"], False),
        ("alpha: Honk", [], ["alpha"], True),
    ],
)
def test_discrepancy_is_repaired_escalated_or_held(decompose_goal, repair, fallback, expected_robots, is_held):
    model = ScriptedLlmClient("alpha: Honk", repair, is_embedded=True)
    outline = decompose_goal("alpha and beta honk", model, None if fallback is None else ScriptedLlmClient(*fallback))
    assert [spec.robot for spec in outline.parts] == expected_robots
    assert outline.left_out == ['No task mentions "beta".'] * is_held


def test_unreachable_model_is_replaced_by_the_fallback_or_raises(decompose_goal):
    assert decompose_goal("beta honks", ScriptedLlmClient(), ScriptedLlmClient("beta: Honk")).parts[0].robot == "beta"
    with pytest.raises(ModelError, match="Unreachable"):
        decompose_goal("beta honks", ScriptedLlmClient(), ScriptedLlmClient())


@pytest.mark.parametrize(
    ("answer", "expected_robots"),
    [
        ("anyone: Load\nthen\nanyone: Honk", [["alpha", "beta"], ["alpha", "beta"]]),
        ("anyone: Load\nthen\nanother: Honk", [["alpha"], ["beta"]]),
        ("beta: Load\nalpha: Wait\nanother: Honk", [["beta"], ["alpha"], ["beta"]]),
        ("anyone: Honk\nanyone: Honk", [["alpha"], ["beta"]]),
    ],
)
def test_unnamed_tasks_share_a_robot_only_if_allowed(create_robots, answer, expected_robots):
    mission = build_mission(parse_outline(answer), create_robots(alpha={}, beta={}), lambda *_: HONK, 5, reassign=True)
    assert [part.robots for part in mission.parts] == expected_robots


@pytest.mark.parametrize("answer", ["anyone: Honk\n" * 3, "anyone: Load\nanother: Honk\nanother: Wait"])
def test_mission_with_too_few_robots_raises(create_robots, answer):
    with pytest.raises(AgentError, match="needs more robots"):
        build_mission(parse_outline(answer), create_robots(alpha={}, beta={}), lambda *_: HONK, 5, reassign=True)


@pytest.mark.parametrize("answer", ["beta, beta, nobody", '{"robots": ["beta", "beta", "nobody"]}'])
def test_allocation_prompts_with_skills_and_state_and_balances_load(create_robots, answer):
    robots, model = create_robots(alpha={"at": "gate"}, beta={}, other={"manifest": "r80"}), ScriptedLlmClient(answer)
    outline = parse_outline("anyone: Honk\nanyone: Load\nanyone: Slow down")
    outline = MissionPlanner(model, None).allocate_tasks(outline, robots, *CONTEXT)
    assert [spec.robot for spec in outline.parts] == ["beta", "alpha", None]
    assert (
        "alpha: at = gate" in model.prompts[0].turns[0][1] and "other can: set_speed" in model.prompts[0].prefix[0][1]
    )


def test_task_refused_by_the_chosen_robot_goes_to_another_type(create_robots):
    def plan_goal(robot_type, _):
        return HONK if "honk" in robot_type.manifest.skills else Plan("REFUSE", None, "I cannot.")

    robots = create_robots(alpha={}, other={"manifest": "r80"})
    planner = MissionPlanner(ScriptedLlmClient("other"), None)
    outline = planner.allocate_tasks(parse_outline("anyone: Honk"), robots, *CONTEXT)
    assert outline.parts[0].robot == "other"
    assert build_mission(outline, robots, plan_goal, 5, reassign=True).parts[0].robots == ["alpha"]


def test_approval_gets_ignored_text_and_trees_with_formulas(create_robots):
    def format_plan(code, ignored=()):
        steps = [{"code": code, "why": "Requested."}]
        return json.dumps({"status": "EXECUTE", "steps": steps, "ignored": ignored, "spoken_response": "Ok."})

    responses = [
        format_json((1, "alpha", "Speed up, quietly"), (2, "alpha", "Honk or wait"), ignored=["Thanks"]),
        format_plan("set_speed(min(set_speed + 0.2, 1))", ["quietly"]),
        format_plan("with race():\n    honk()\n    wait(5)"),
    ]
    robots = create_robots(alpha={})
    coordinator = SimpleNamespace(find_ready_robots=lambda *_: robots, halted=CONTEXT[1], raise_if_halted=lambda: None)
    settings = FleetSettings((proposed := []).append, 5, model=FakeListChatModel(responses=responses))
    MissionGraph(coordinator, settings, CONTEXT[0]).run_mission(MissionState("Speed up, then honk or wait. Thanks"))
    (mission,) = proposed
    assert mission.ignored == ["Thanks", "quietly"] and can_auto_approve(mission)
    assert "race" in {node.key for node in mission.parts[1].tree.root.walk_subtree()}


@pytest.mark.model
@pytest.mark.timeout(1200)  # The first run downloads the model.
def test_embedded_model_decomposes_a_mission_in_order(decompose_goal):
    goal = "beta drives to the yard and alpha to the dock. Once both have arrived, cart_3 honks."
    outline = decompose_goal(goal, LlmClient(timeout=280))
    specs = {spec.robot: spec for spec in outline.parts}
    assert "yard" in specs["beta"].goal and "dock" in specs["alpha"].goal and "onk" in specs["cart_3"].goal
    assert [spec.after for spec in outline.parts] == [[], [], ["1", "2"]]
    assert not outline.left_out
