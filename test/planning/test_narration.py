"""The summary of a plan, and the model's own words."""

import threading
from dataclasses import replace

import pytest
import yaml
from langchain_core.language_models import FakeListChatModel

from bt_agent import load_library, load_manifest
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.narration import clean_model_text, describe_plan
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.linker import link_tree
from test.support.phrases import remove_phrases
from test.support.scripted_model import ScriptedEmbeddedModel

FIND_CUP = "{detect_object: {label: cup, color: red}, as: result}"
FIND_BOOK = "{detect_object: {label: book}, as: result}"
PICK = "pick: {object_id: $result.object_id}"


@pytest.mark.parametrize(
    ("robot", "steps", "expected"),
    [
        (
            "tabletop",
            f"{FIND_CUP}, {PICK}, {FIND_BOOK}, place: {{reference_object_id: $result.object_id, relation: right_of}}",
            "look for the red cup; pick up the red cup; look for the book; put it to the right of the book",
        ),
        (
            "tabletop",
            f"fallback: [{FIND_CUP}, {FIND_BOOK}], {PICK}",
            "try to look for the red cup, and if that fails, look for the book; pick up the result",
        ),
        (
            "nav2",
            "let: {d: 40 cm}, back_up: {distance: $d, speed: 0.2}, patrol: {waypoints: [office, kitchen], rounds: 2}",
            "back up 40 centimetres at 0.2 metres per second; patrol the office and the kitchen for 2 rounds",
        ),
        (
            "household",
            """if: {condition: "holding != null and not open['fridge']", then: {charge: {}}, else: {wait: 5}}""",
            "if I am holding an item and the fridge is not open, recharge my battery, otherwise wait 5 seconds",
        ),
        (
            "service",
            (
                "while: {condition: battery > 20, max_iterations: 3, "
                "do: {sequence: [if: {condition: button, then: {charge: {}}}, go_to: {room: lab}]}}"
            ),
            (
                "while the battery is above 20 percent, up to 3 times, "
                "(if my button is pressed, recharge my battery), then drive to the lab"
            ),
        ),
        (
            "service",
            "let: {n: 0}, let: {n: '${(n + 1) * 2}'}, say: {text: 'I see ${n} boxes'}",
            'take 0 as the n; take (the n plus 1) times 2 as the n; say "I see (the n) boxes"',
        ),
        (
            "service",
            "with_help: {body: {wait_until: {condition: button, timeout: 5}}}",
            "do this and ask for help if it fails: wait up to 5 seconds until my button is pressed",
        ),
        (
            "service",
            "state_machine: {initial: fill, states: {fill: {do: {charge: {}}, on_failure: fill}}}",
            "start in stage fill (in stage fill, recharge my battery, then finish, or on failure go to stage fill)",
        ),
    ],
)
def test_describe_plan_shows_each_step_and_argument(robot, steps, expected):
    library = load_library(manifest := load_manifest(robot))
    tree = link_tree(parse_tree(yaml.safe_load(f"sequence: [{steps}]")), manifest, library)
    assert describe_plan(tree.root, manifest, library) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Which object id?", "Which object?"),
        ("Which reference_object_id, the red_cup?", "Which reference object, the red cup?"),
        ("I cannot scan your ID.", "I cannot scan your ID."),
        ("NEED_MORE_INFO", ""),
        ("I need holding != null.", ""),
        ("I will call pick(cup).", ""),
    ],
)
def test_clean_model_text_removes_identifiers_and_code(text, expected):
    assert clean_model_text(text, load_manifest("tabletop")) == expected


def test_prompts_with_and_without_phrases_are_equal():
    def collect_prompts(manifest, library):
        records, program = [], 'navigate_to("shelf")'
        embedded, endpoint = ScriptedEmbeddedModel(program), FakeListChatModel(responses=[program])
        request = PlanRequest("Drive to the shelf", manifest.get_initial_state())
        for model in (embedded, endpoint):
            Planner(manifest, library, model).plan_goal(
                request, lambda _, **fields: records.append(fields), threading.Event()
            )
        prompts = [(prompt.prefix, prompt.turns, prompt.grammar) for prompt in embedded.prompts]
        return prompts, [record for record in records if "messages" in record]

    library = load_library(manifest := load_manifest("tabletop"))
    bare_library = {name: replace(tree, phrase="") for name, tree in library.items()}
    prompts = collect_prompts(manifest, library)
    assert all(prompts) and prompts == collect_prompts(parse_manifest(remove_phrases(manifest.document)), bare_library)
