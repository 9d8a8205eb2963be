"""A robot's skills as LangChain tools. Each call runs as a single-leaf tree, through the validator and the gate."""

import json
from collections.abc import Callable

from langchain_core.tools import BaseTool

from bt_agent.answers.langchain_tools import HandlerTool
from bt_agent.expressions.values import Scope, State
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.reference_page import summarise_skill
from bt_agent.manifest.skills import Skill
from bt_agent.manifest.tool_schema import build_arguments_schema, to_tool_name
from bt_agent.tasks.result import RunResult


def create_langchain_tools(
    manifest: Manifest, call_skill: Callable[[str, Scope], RunResult], get_state: Callable[[], State]
) -> list[BaseTool]:
    """Return a tool for each skill of `manifest`, followed by one that reads the state."""

    def create_skill_tool(skill: Skill) -> BaseTool:
        return HandlerTool(
            name=to_tool_name(skill.name),
            description=summarise_skill(manifest, skill),
            args_schema=build_arguments_schema(skill.input_schema),
            handler=lambda args: json.dumps(call_skill(skill.name, args).to_tool_result()),
        )

    name = "robot_state"
    while name in manifest.skills:
        name += "_"
    state_tool = HandlerTool(
        name=name,
        description="Read the robot's present state. A null value is unknown.",
        args_schema=build_arguments_schema({}),
        handler=lambda _: json.dumps(manifest.serialise_state(get_state())),
    )
    return [*map(create_skill_tool, manifest.skills.values()), state_tool]
