"""The guided decoder and its grammar."""

import re
import threading

import pytest

from bt_agent.llm.client import GenerationContext, LlmClient, Prompt
from bt_agent.manifest.loader import load_manifest
from bt_agent.planning.decoding import MAX_BACKTRACKS
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.notation.grammar import build_grammar
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from bt_agent.tree.library import load_library
from bt_agent.tree.nodes import Call
from test.support.scripted_model import ScriptedEmbeddedModel


@pytest.fixture
def decode_goal(porter_manifest, monkeypatch):
    """Return a function that gives the plan, its calls and the prompts. The checks have their own tests."""
    monkeypatch.setattr("bt_agent.planning.decoding.find_hold_reason", lambda *_: None)

    def decode(goal, *programs):
        model, request = ScriptedEmbeddedModel(*programs), PlanRequest(goal, porter_manifest.get_initial_state())
        plan = Planner(porter_manifest, {}, model).plan_goal(request, lambda *_, **__: None, threading.Event())
        nodes = plan.tree.root.walk_subtree() if plan.tree else ()
        return plan, [(node.target, *node.args.values()) for node in nodes if isinstance(node, Call)], model.prompts

    return decode


def get_rule(prompt, name):
    return next(line for line in prompt.grammar.split("\n") if line.startswith(f"{name} ::="))


def test_valid_program_needs_one_request(decode_goal):
    plan, calls, prompts = decode_goal("Go to the lobby and chime", 'go("lobby")\nchime()', "chime()")
    assert (calls, plan.repairs, len(prompts)) == ([("go", "lobby"), ("chime",)], 0, 1)


def test_prompt_lists_mentioned_names_after_the_goal(decode_goal):
    _, _, (prompt,) = decode_goal("Chime in the Lobby", 'go("lobby")\nchime()')
    assert re.fullmatch(r'Chime in the Lobby\n\(\w+ "lobby"\)', prompt.turns[-1][1])


def test_invalid_statement_backtracks_and_keeps_earlier_lines(decode_goal):
    plan, calls, prompts = decode_goal(
        "Chime, go to the lobby and dispense 2 pills",
        'chime()\ngo("corridor")\ndispense(2)',
        'chime()\ngo("lobby")\ndispense(2)',
    )
    assert (calls, plan.repairs) == ([("chime",), ("go", "lobby"), ("dispense", 2)], 1)
    assert prompts[1].turns[-1] == ("assistant", 'chime()\ngo("lobby')


def test_confidence_after_backtracking_excludes_invalid_statement(porter_manifest):
    model = ScriptedEmbeddedModel('go("corridor")', 'go("lobby")')
    request = PlanRequest("Go to the lobby", porter_manifest.get_initial_state())
    plan = Planner(porter_manifest, {}, model).plan_goal(request, lambda *_, **__: None, threading.Event())
    assert (plan.status, plan.repairs) == ("EXECUTE", 1)


def test_invalid_statement_does_not_backtrack_into_valid_lines(decode_goal):
    plan, _, prompts = decode_goal("Chime, then leave", 'chime()\ngo("corridor")', 'go("lobby")')
    assert (plan.tree, len(prompts)) == (None, 1)


def test_invalid_condition_backtracks_before_its_body(decode_goal):
    _, calls, prompts = decode_goal(
        "If the battery is under 20, chime", 'if at < 20:\n    go("lobby")', "if battery < 20:\n    chime()"
    )
    assert (calls, prompts[1].turns[-1]) == ([("chime",)], ("assistant", "if battery"))


@pytest.mark.parametrize(
    ("goal", "program", "alternative", "reason"),
    [
        ("Set the speed to 2.5", "set_speed(2.5)", "set_speed(0.2)", "0.8"),
        ("Dispense 50 pills", "dispense(50)\nchime()", "dispense(5)\nchime()", "9"),
        ("Go to the garage", 'go("garage")', 'go("lobby")', "garage"),
        ("Chime and mop", "chime()\nmop()", "chime()", "mop"),
    ],
)
def test_value_from_goal_is_refused_without_backtracking(decode_goal, goal, program, alternative, reason):
    plan, _, prompts = decode_goal(goal, program, alternative)
    assert (plan.status, plan.is_unsure, len(prompts)) == ("REFUSE", False, 1)
    assert reason in plan.spoken_response


def test_backtracking_stops_at_max_backtracks(decode_goal):
    plan, _, prompts = decode_goal("Leave", *(f'go("{letter * 3}")' for letter in "abcdefg"))
    assert (plan.tree, plan.is_unsure, len(prompts)) == (None, True, MAX_BACKTRACKS + 1)


@pytest.mark.parametrize(
    ("program", "name"), [('tray = scan("tray")\nlift(tray)', "tray"), ('for stop in ["lobby"]:\n    go(stop)', "stop")]
)
def test_binding_adds_its_name_to_the_grammar(decode_goal, program, name):
    plan, _, (first, second) = decode_goal("Handle the tray in the lobby", program)
    assert plan.tree
    assert f'"{name}"' not in get_rule(first, "variable")
    assert f'"{name}"' in get_rule(second, "variable")
    assert first.prefix == second.prefix


@pytest.mark.model
@pytest.mark.parametrize("robot", ["r80", "tabletop", "household", "nav2", "turtlesim", "service"])
def test_grammar_for_bundled_robot_constrains_llama_cpp(robot):
    manifest = load_manifest(robot)
    functions = FunctionRegistry(manifest, load_library(manifest)).functions
    grammar = build_grammar(functions, manifest.state, manifest.types, {"item": None, **functions}, "")
    prompt = Prompt([("system", "Reply.")], [("user", "Hello!")], grammar, should_pause=bool)
    context = GenerationContext(lambda *_, **__: None, threading.Event(), 60)
    response = LlmClient("local:HuggingFaceTB/SmolLM2-360M-Instruct").generate_response(prompt, context)
    assert response.text.partition("(")[0].split()[0].isidentifier()
