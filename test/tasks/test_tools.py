"""The LangChain tools."""

import asyncio
import json
import re

import pytest
from langchain_core.utils.function_calling import convert_to_openai_tool

from bt_agent import Agent
from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.robots.sim import create_sim_robot


@pytest.fixture
def tools():
    with Agent("r80") as agent:
        yield {tool.name: tool for tool in agent.tools()}


def test_tools_expose_each_skill_with_its_limits(tools):
    assert list(tools) == ["set_speed", "set_gripper_force", "set_mode", "robot_state"]
    function = convert_to_openai_tool(tools["set_speed"])["function"]
    assert function["parameters"]["properties"]["value"]["maximum"] == 0.8
    assert "Largest step: 0.3 m/s" in function["description"]


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ({"value": 0.9}, "out_of_range"),
        ({"value": 0.7}, "step_too_large"),
        ({"value": "$x"}, "wrong_type"),
        ({}, "missing_argument"),
    ],
)
def test_invalid_tool_call_returns_a_rejection_and_keeps_the_state(tools, args, code):
    assert json.loads(tools["set_speed"].invoke({"value": 0.3}))["status"] == "succeeded"
    result = json.loads(tools["set_speed"].invoke(args))
    assert result["status"] == "rejected" and result["errors"][0].startswith(code)
    assert json.loads(tools["robot_state"].invoke({}))["set_speed"] == 0.3


def test_tool_output_is_usable_in_the_next_call():
    with Agent("tabletop") as agent:
        tools = {tool.name: tool for tool in agent.tools()}
        cup = json.loads(tools["detect_object"].invoke({"label": "cup", "color": "red"}))["outputs"]
        assert "outside_zone" in tools["pick"].invoke({"object_id": "made_up"})
        assert json.loads(tools["pick"].invoke({"object_id": cup["object_id"]}))["status"] == "succeeded"


def create_manifest(names, inputs):
    interface = {"type": "action", "name": "/go"}
    return parse_manifest(
        {"skills": [{"name": name, "input_schema": inputs, "interface": interface} for name in names]}
    )


def test_argument_with_langchain_reserved_name_reaches_the_skill():
    args, records = dict.fromkeys(("config", "run_manager", "callbacks", "self", "args", "func"), "slow"), []
    with Agent(create_manifest(["go"], dict.fromkeys(args, "optional_string")), on_record=records.append) as agent:
        agent.tools()[0].invoke(args)
        asyncio.run(agent.tools()[0].ainvoke(args))
    assert [record["args"] for record in records if record["kind"] == "call"] == [args, args]


def test_tool_names_of_any_skills_are_unique_and_valid_for_openai():
    names = ["öffnen", "offnen", "移動", "回転", "a" * 70, "a" * 71]
    with Agent(create_manifest(names, {})) as agent:
        tools = agent.tools()[:-1]
        assert len({tool.name for tool in tools if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name)}) == len(names)
        assert all(name in json.loads(tool.invoke({}))["message"] for name, tool in zip(names, tools, strict=True))


@pytest.mark.parametrize(("approve", "status"), [(None, "refused"), (lambda _: True, "succeeded")])
def test_tool_call_on_real_robot_requires_approval(approve, status):
    real_robot = create_sim_robot(load_manifest("r80"), real_time=True)
    real_robot.address = "test bench"
    with Agent("r80", backend=real_robot, approve=approve) as agent:
        assert json.loads(agent.tools()[0].invoke({"value": 0.2}))["status"] == status
        assert agent.state()["set_speed"] == (0.2 if approve else 0)
