"""A Python skill runs for real in a simulator, so a model's plan needs approval there if the skill can act."""

import json

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent.frontends.remote.session import AgentSession
from test.support.scripted_answers import format_answer

GOAL, ANSWER = "Open the valve", format_answer("open_valve()")
SOURCE = "def open_valve():\n    log('opened')\n"


@pytest.fixture
def project(create_project):
    return create_project("site").write_files(SOURCE, open_valve={"resources": ["valve"]})


@pytest.mark.parametrize(
    ("options", "expected_status", "expected_log"),
    [
        ({}, "refused", []),
        ({"approve": lambda _: True}, "succeeded", ["opened"]),
        ({"scenario": {"outputs": {"open_valve": [{}]}}}, "succeeded", []),
    ],
)
def test_plan_with_acting_skill_runs_only_if_approved_or_scripted(project, options, expected_status, expected_log):
    agent = project.open_agent(model=FakeListChatModel(responses=[ANSWER]), **options)
    assert (agent.run(GOAL).status, project.read_log()) == (expected_status, expected_log)


def test_skill_that_cannot_act_needs_no_approval(create_project):
    project = create_project("query").write_files(SOURCE, open_valve={})
    assert project.open_agent(model=FakeListChatModel(responses=[ANSWER])).run(GOAL).ok


def test_remote_goal_with_no_operator_is_refused(project):
    session = AgentSession(project.open_agent(model=FakeListChatModel(responses=[ANSWER])))
    result = session.start_goal(GOAL, "client", review=False).task.result()
    session.close()
    assert (result.status, project.read_log()) == ("refused", [])


@pytest.mark.parametrize(
    ("command", "expected_message"), [("run", "Run it with the real Python skills?"), ("eval", "for real: open_valve")]
)
def test_command_runs_acting_skill_only_with_yes(project, command_line, scripted_endpoint, command, expected_message):
    scripted_endpoint.answers["plan"] = ANSWER
    (suite_path := project.directory / "suite.json").write_text(json.dumps({"cases": [GOAL]}))
    arguments = (command, GOAL if command == "run" else suite_path, "-m", project.manifest, "--model", "openai:plan")
    process = command_line(*arguments)
    assert expected_message in process.stdout + process.stderr
    assert process.returncode and project.read_log() == []
    assert command_line(*arguments, "--yes").returncode == 0
    assert project.read_log() == ["opened"]
