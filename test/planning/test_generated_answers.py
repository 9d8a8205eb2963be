"""Any tree that an endpoint may write results in a plan, a question or a refusal, never an exception."""

import json
import random
import threading

from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent
from bt_agent.manifest.loader import load_manifest
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.plan import FailedAttempt, PlanRequest
from bt_agent.planning.planner import Planner
from bt_agent.planning.replanning import apply_advice
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.library import load_library

CUP = {"detect_object": {"label": "cup"}, "as": {"object_id": "cup"}}
VALUES = ["cup", "$cup", "$cup.object_id", "on", "", 2, -0.5, True, [], ["cup", ["$cup"]], {"x": 1, "y": "$cup"}, {}]
BINDINGS = [None, "cup", "book", {"object_id": "cup"}, {"answer": "drink"}, {}]
CONDITIONS = ["holding == null", "$cup", "known(holding)", "not known(missing)", "holding in [$cup]", "true", "x[$cup]"]


def to_response(steps):
    return json.dumps({"status": "EXECUTE", "steps": steps, "spoken_response": ""})


def test_endpoint_with_bindings_by_output_runs():
    laptop = {"detect_object": {"label": "laptop"}, "as": {"object_id": "laptop"}}
    place = {"place": {"reference_object_id": "$laptop", "relation": "behind"}}
    model = FakeListChatModel(responses=[to_response([CUP, {"pick": {"object_id": "$cup"}}, laptop, place])])
    with Agent("tabletop", model=model) as agent:
        result = agent.run("Put the cup behind the laptop")
    assert result.status == "succeeded"
    assert [call.skill for call in result.calls] == ["detect_object", "pick", "detect_object", "place"]


def test_advised_plan_with_binding_by_output_keeps_its_lookup():
    tree = parse_tree({"sequence": [CUP, {"pick": {"object_id": "$cup"}}]})
    attempt = FailedAttempt(tree, (), "It slipped.", succeeded_step_count=1, advice=("pick", "grasp from the side"))
    assert [step.key for step in apply_advice((attempt,), load_manifest("tabletop")).children] == [
        "detect_object",
        "pick",
    ]


def generate_step(rng, inputs, depth):
    if not depth or rng.random() < 0.6:
        target = rng.choice(sorted(inputs))
        args = {name: rng.choice([*VALUES, *["cup"] * 12]) for name in inputs[target] if rng.random() < 0.5}
        return {target: args, "as": rng.choice(BINDINGS)}
    first, second = (generate_step(rng, inputs, depth - 1) for _ in range(2))
    condition = rng.choice(CONDITIONS)
    return rng.choice(
        [
            {rng.choice(["sequence", "fallback", "parallel", "race", "reactive_fallback"]): [first, second]},
            {rng.choice(["retry", "repeat"]): {"times": rng.choice([1, 2, "forever", "$cup"]), "do": first}},
            {rng.choice(["optional", "invert"]): first},
            {rng.choice(["check", "achieve"]): condition},
            {"if": {"condition": condition, "then": first, "else": second}},
            {"guard": {"while": condition, "do": first}},
            {"ensure": {"do": first, "finally": second}},
            {"timeout": {"seconds": rng.choice([1, "$cup"]), "do": first}},
            {"for_each": {"item": "cup", "in": rng.choice([VALUES[:2], VALUES[5:], "$book"]), "do": first}},
            {"let": {"cup": rng.choice(VALUES)}},
        ]
    )


def test_planner_with_generated_responses_raises_no_exception():
    rng = random.Random(3)
    for robot in ("tabletop", "household", "r80", "nav2"):
        manifest, model = load_manifest(robot), FakeListChatModel(responses=[""])
        library = load_library(manifest)
        planner = Planner(manifest, library, model)
        inputs = {each.target: [*each.inputs] for each in FunctionRegistry(manifest, library).functions.values()}
        for _ in range(30):
            model.responses = [to_response([generate_step(rng, inputs, 2) for _ in range(rng.randint(1, 3))])]
            request = PlanRequest("Move the cup 2 m to the left, twice", manifest.get_initial_state())
            plan = planner.plan_goal(request, lambda *_, **__: None, threading.Event())
            assert (plan.tree is not None) == (plan.status == "EXECUTE")
