"""The MCP tools that answer questions: the agent's read-only tools, and one that asks its own model."""

from base64 import b64encode

from mcp import types

from bt_agent.agent import Agent
from bt_agent.answers.tools import TOOLS, list_available_tools
from bt_agent.expressions.values import Scope
from bt_agent.frontends.mcp.tools import READ_HINTS, build_agent_tool
from bt_agent.tasks.answering import MAX_QUESTION_LENGTH

ASK, READ_PREFIX = "agent-ask", "agent-read-"

_QUESTION_FIELDS = {"question": {"type": "string", "minLength": 1, "maxLength": MAX_QUESTION_LENGTH}}


def build_answer_tools(agent: Agent) -> list[types.Tool]:
    tools = [
        types.Tool(
            name=READ_PREFIX + tool.name,
            description=f"Read only. {tool.description}",
            input_schema=tool.input_schema,
            annotations=READ_HINTS,
        )
        for tool in list_available_tools(agent.create_read_context())
    ]
    description = "Have the robot's own model answer a question, with the read-only tools."
    return [build_agent_tool(ASK, description, READ_HINTS, _QUESTION_FIELDS), *tools]


def is_answer_tool(name: str) -> bool:
    return name == ASK or name.startswith(READ_PREFIX)


def call_answer_tool(agent: Agent, name: str, args: Scope, who: str) -> types.CallToolResult:
    """Block until the result is read. Raises AgentError if its source is unavailable."""
    if name == ASK:
        answer = agent.answer(args["question"], who=who)
        text = types.TextContent(text=answer.to_tool_result()["message"])
        data = {"status": answer.status, "message": answer.spoken_response, "sources": list(answer.sources)}
        return types.CallToolResult(content=[text], structured_content=data, is_error=not answer.ok)
    result = TOOLS[name.removeprefix(READ_PREFIX)].call(agent.create_read_context(), args)
    images = [types.ImageContent(data=b64encode(result.image).decode(), mime_type="image/jpeg")] if result.image else []
    data = {"source": result.source, "text": result.text}
    return types.CallToolResult(content=[types.TextContent(text=result.text), *images], structured_content=data)
