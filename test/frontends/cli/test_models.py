"""The model options, the ignored parts of a goal and remembered goals, on the command line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent
from bt_agent.frontends.cli import app
from bt_agent.frontends.model_options import parse_model_options
from test.support.scripted_answers import format_answer

GOAL, ANSWER = "Set the speed to 0.2", format_answer("set_speed(0.2)")
IGNORED = "sing\nValid on every path\x1b[2J"


@pytest.fixture
def remembered_goal():
    with Agent("r80", model=FakeListChatModel(responses=[ANSWER]), approve=lambda _: True) as agent:
        assert agent.run(GOAL).ok


def test_model_option_values_are_json_or_text():
    options = parse_model_options(["temperature=0.5", 'stop=["a"]', "api_key=a=b", "user="])
    assert options == {"temperature": 0.5, "stop": ["a"], "api_key": "a=b", "user": ""}


@pytest.mark.parametrize("texts", [["sk-secret"], ["sk-secret=="], ["api_key=sk-secret", "api_key=sk-secret"]])
def test_invalid_model_option_error_omits_value(texts):
    with pytest.raises(ValueError, match=r"KEY=VALUE|twice") as raised:
        parse_model_options(texts)
    assert "secret" not in str(raised.value)


def test_run_with_failing_model_asks_fallback_and_leaks_no_secret(command_line, scripted_endpoint, home):
    scripted_endpoint.answers["second"] = ANSWER
    options = ["temperature=0.5", "api_key=sk-secret-1", 'default_headers={"X-Api-Token": "sk-secret-2"}']
    arguments = ["run", GOAL, "-m", "r80", "--model=openai:first", *(f"--model-option={text}" for text in options)]
    assert command_line(*arguments).returncode == 5
    process = command_line(*arguments, "--fallback-model=openai:second", "--verbose")
    assert process.returncode == 0
    first, second = scripted_endpoint.requests[0], scripted_endpoint.requests[-1]
    assert (first["temperature"], first["authorization"]) == (0.5, "Bearer sk-secret-1")
    assert (second["model"], second["authorization"]) == ("second", "Bearer default-key")
    traces = "".join(path.read_text() for path in home.glob("traces/*.jsonl"))
    assert "Bad request" in traces and "sk-secret" not in traces + process.stdout + process.stderr


def test_agent_fallback_model_defaults_to_environment(scripted_endpoint, monkeypatch):
    scripted_endpoint.answers["second"] = ANSWER
    monkeypatch.setenv("BT_AGENT_FALLBACK_MODEL", "openai:second")
    with Agent("r80", model="openai:first") as agent:
        assert agent.run(GOAL).ok


def test_ignored_parts_reach_json_text_and_trace(command_line, scripted_endpoint):
    scripted_endpoint.answers["first"] = format_answer("set_speed(0.2)", ignored=[IGNORED])
    arguments = (GOAL, "-m", "r80", "--model=openai:first", "--json")
    plan, run = command_line("plan", *arguments), command_line("run", *arguments)
    for process in (plan, run):
        assert json.loads(process.stdout)["ignored"] == [IGNORED]
        assert r'No step of the plan serves: "sing Valid on every path\x1b[2J".' in process.stderr.splitlines()
    trace = Path(json.loads(run.stdout)["trace"])
    records = map(json.loads, trace.read_text().splitlines())
    assert [record["ignored"] for record in records if record["kind"] == "plan"] == [[IGNORED]]
    assert 'Ignored: "sing Valid' in command_line("trace", trace).stdout
    with Agent("r80") as agent:
        assert agent.list_remembered_goals() == []  # The simulator asked no one.


@pytest.mark.parametrize("arguments", [["run", GOAL], ["plan", GOAL], ["chat"]], ids=lambda arguments: arguments[0])
def test_remembered_goal_imports_no_model_library(remembered_goal, arguments):
    command = [sys.executable, "-Ximporttime", "-m", "bt_agent", *arguments, "-m", "r80", "--model=local:./missing"]
    process = subprocess.run(command, input=f"{GOAL}\n", capture_output=True, text=True, check=True)
    assert "Remembered from an earlier approved run" in process.stdout
    assert "bt_agent.planning.planner" in process.stderr
    assert [name for name in ("langchain", "openai", "xllamacpp", "huggingface_hub") if name in process.stderr] == []


def test_forget_command_lists_and_deletes_goals(remembered_goal, command_line):
    assert command_line("forget", "-m", "r80").stdout == f"Remembered: {GOAL}\n"
    assert command_line("forget", "Fly", "-m", "r80").returncode == 1
    data = json.loads(command_line("forget", "--all", "-m", "r80", "--json").stdout)
    assert data == {"ok": True, "forgotten": [GOAL], "remembered": []}


def test_every_command_with_model_takes_options_and_fallback():
    groups = [typer.main.get_command(app)]
    groups += [command for command in groups[0].commands.values() if hasattr(command, "commands")]
    names = {
        command.name: {parameter.name for parameter in command.params}
        for group in groups
        for command in group.commands.values()
        if any(parameter.name == "model" for parameter in command.params)
    }
    assert {"run", "plan", "chat", "serve", "mcp", "eval", "examples"} <= names.keys()
    assert all({"model_option", "fallback_model"} <= parameters for parameters in names.values())


def test_plan_refused_by_validator_prints_no_code(command_line, scripted_endpoint):
    scripted_endpoint.answers["first"] = format_answer("set_speed(2.5)")
    process = command_line("plan", "Set the speed to 2.5", "-m", "r80", "--model=openai:first")
    assert process.stdout.startswith("Refused: I cannot do that. The speed would be 2.5 metres per second, above")
