"""The MCP tools that answer questions."""

from contextlib import closing

import pytest
from mcp import Client

from bt_agent import Agent
from bt_agent.frontends.mcp.server import ClientPermissions, McpServer
from bt_agent.frontends.remote.session import AgentSession
from test.support.answer_model import AnswerEndpoint


@pytest.mark.anyio
async def test_read_tools_and_ask_work_on_a_stopped_agent(exit_stack):
    agent = exit_stack.enter_context(Agent("service", model=AnswerEndpoint(sentence="In the lobby.")))
    session = exit_stack.enter_context(closing(AgentSession(agent)))
    agent.stop("a test")
    async with Client(McpServer(session, ClientPermissions()).server) as client:
        tools = [tool for tool in (await client.list_tools()).tools if tool.name.startswith("agent-read-")]
        assert len(tools) == 4 and all(tool.annotations.read_only_hint for tool in tools)
        result = await client.call_tool("agent-read-manifest", {"name": "room"})
        assert result.structured_content["source"] == "the manifest" and "lobby, office" in result.content[0].text
        assert (await client.call_tool("agent-read-state", {"name": 1})).is_error

        result = await client.call_tool("agent-ask", {"question": "Where are you?"})
        assert (result.is_error, result.structured_content["status"]) == (False, "answered")
        assert result.content[0].text == "In the lobby. Source: the robot's state."
    assert agent.view() is None
