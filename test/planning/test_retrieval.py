"""Retrieval, and the size of the prompt."""

import threading

import pytest

from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.decoding import MAX_RETRIEVED
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from bt_agent.planning.prompt import format_request, format_robot
from bt_agent.planning.retrieval import Retriever
from bt_agent.tree.formats.parser import parse_tree
from test.support.large_robot import ALIASES, PART_NUMBERS, build_robot, build_skill
from test.support.scripted_model import ScriptedEmbeddedModel

MAX_REQUEST_CHARACTERS = 350  # About 100 tokens.
SKILLS = [build_skill(f"toggle_{number}", f"Switch relay {number}.") for number in range(200)]
SKILLS += [
    build_skill("waterPlants", "Pour on the ferns."),
    build_skill("scan", "Use the camera.", output_schema={"crate_id": "string"}),
    build_skill("lift", "Raise a load.", input_schema={"crate_id": "string"}),
    build_skill("brew", "", input_schema={"drink": {"type": "string", "enum": ["latte", "tea"]}}),
    build_skill("drive", "", input_schema={"to": "room"}),
]
MANIFEST = parse_manifest({"types": {"room": {"galley": ["kitchen"]}}, "skills": SKILLS})


def build_tree(description, target="scan"):
    return parse_tree({"description": description, "root": {target: {}}})


def retrieve_functions(goal, max_count, library=None):
    return list(Retriever(FunctionRegistry(MANIFEST, library or {})).retrieve_selection(goal, max_count).functions)


@pytest.fixture(scope="module")
def large_robot():
    return FunctionRegistry(*build_robot())


def test_selection_from_many_skills_covers_each_clause():
    assert set(retrieve_functions("Water the plant, lift it, and a latte", 4)) == {
        "waterPlants",
        "scan",
        "lift",
        "brew",
    }


def test_selection_without_match_is_empty():
    assert retrieve_functions("???", 3) == retrieve_functions("xylophone", 3) == []


def test_selection_from_library_omits_incompatible_trees():
    library = {f"job_{number}": build_tree(f"Routine number {number}.") for number in range(20)}
    library |= {"feed_fish": build_tree("Feed the fish.", "dispense"), "check_fish": build_tree("Check on the fish.")}
    assert retrieve_functions("feed fish", 1, library) == ["check_fish"]


def test_selection_from_many_variables_has_the_named_one():
    state = {f"valve_{number}": {"type": "boolean", "initial": False} for number in range(100)}
    retriever = Retriever(FunctionRegistry(parse_manifest({"state": state, "skills": SKILLS[:1]}), {}))
    assert retriever.retrieve_selection("Is valve 73 open?", 1).variables == ["valve_73"]


def test_every_function_and_name_of_large_robot_reaches_a_bounded_prompt(large_robot):
    manifest, retriever = large_robot.manifest, Retriever(large_robot)
    goals = {f"Please {name.replace('_', ' ')} now": f"\n{name}(" for name in large_robot.functions}
    goals |= {each.description: f"\n{name}(" for name, each in large_robot.functions.items()}
    goals |= {f"Drive to bay_{number:04}": f'"bay_{number:04}"' for number in range(2000)}
    goals |= {f"Go to bay {number}, quickly": f'"bay_{number:04}"' for number in range(0, 2000, 7)}
    goals |= {f"Drive to the {alias}": f'"{name}"' for alias, name in ALIASES.items()}
    goals |= {f"Order {part.replace('_', ' ')}": f'"{part}"' for part in PART_NUMBERS}
    prefix = format_robot(manifest, retriever.fixed)
    for goal, expected in goals.items():
        text = format_request(PlanRequest(goal, {}), manifest, retriever.retrieve_selection(goal, MAX_RETRIEVED))
        assert expected in prefix or expected in text, goal
        assert len(text) <= MAX_REQUEST_CHARACTERS, text


def test_prompt_for_large_robot_has_one_prefix_and_a_grammar_for_the_goal(large_robot):
    model, manifest = ScriptedEmbeddedModel(), large_robot.manifest
    planner, prefixes = Planner(manifest, large_robot.library, model), []
    for goal, name in {
        "Seal the large belt": "seal_large_belt",
        "Cool every door in the roof": "roof_cool_door",
    }.items():
        model.programs, model.prompts = [f"{name}()"], []
        request = PlanRequest(goal, manifest.get_initial_state())
        assert planner.plan_goal(request, lambda *_, **__: None, threading.Event()).tree
        assert f'"{name}("' in model.prompts[0].grammar
        prefixes.append(model.prompts[0].prefix)
    assert prefixes[0] == prefixes[1]
    assert sum(len(text) for _, text in prefixes[0]) < 5000
