"""Drafting a skill's examples, with scripted goals."""

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent.documents.reader import parse_document
from bt_agent.llm.client import LlmClient
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.example_drafts import ExampleDrafter

MANIFEST = """
types: {bed: [roses]}
zones: {shed: {x: [5, 6], y: [5, 6]}}
state: {is_filled: {type: boolean, initial: false}}
skills:
  - name: water
    input_schema: {bed: bed, amount: {type: integer, units: ml, example: 80}}
    preconditions: is_filled
    interface: {type: action, name: /water, encoding: json}
  - name: reach
    input_schema: {target: pose}
    safety_limits: {workspace: shed}
    interface: {type: action, name: /reach, encoding: json}
"""
GOAL = "Give the roses 80 ml"


def draft_examples(skill, *goals):
    model = LlmClient(FakeListChatModel(responses=list(goals)))
    return ExampleDrafter(parse_manifest(parse_document(MANIFEST)), model).draft_examples(skill, 2)


@pytest.mark.parametrize("goal", ["Give the roses 90 ml", "Give it 80 ml", "water('roses', 80)", " ", GOAL.upper()])
def test_inconsistent_or_duplicate_goal_is_discarded(goal):
    drafts = draft_examples("water", f'<think>\nHm.\n</think>\n"{GOAL}"', goal, "Pour 80 ml on the roses")
    assert [draft.goal for draft in drafts] == [GOAL, "Pour 80 ml on the roses"]


def test_call_outside_workspace_gets_no_draft():
    assert draft_examples("reach", "Reach out") == []


def test_examples_command_prints_loadable_yaml_and_keeps_manifest(command_line, scripted_endpoint, tmp_path):
    (path := tmp_path / "garden.yaml").write_text(MANIFEST)
    scripted_endpoint.answers["second"] = GOAL
    models = ("--model=openai:first", "--fallback-model=openai:second")
    process = command_line("manifest", "examples", "-m", path, "--count=1", *models)
    (entry,) = parse_document(process.stdout)
    assert entry == {"name": "water", "examples": [{"goal": GOAL, "inputs": {"bed": "roses", "amount": 80}}]}
    assert process.returncode == 0 and "reach: 0 of 1" in process.stderr and path.read_text() == MANIFEST
    document = parse_document(MANIFEST)
    document["skills"][0].update(entry)
    assert parse_manifest(document).skills["water"].examples[0].goal == GOAL


@pytest.mark.parametrize(
    ("arguments", "message"), [(["-m", "r80"], "only capabilities"), (["-m", "tabletop", "--skill=pik"], "pick")]
)
def test_examples_command_without_valid_skill_is_usage_error(command_line, arguments, message):
    process = command_line("manifest", "examples", *arguments, "--model=local:./missing")
    assert process.returncode == 2 and message in process.stderr
