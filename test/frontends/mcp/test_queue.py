"""The queue's MCP tools, on a simulator that counts as a real robot, with the operator on the session."""

import time

import pytest
from mcp import Client

from bt_agent.frontends.mcp.server import ClientPermissions, McpServer
from test.frontends.mcp.test_server import poll_until
from test.support.goal_planner import NEW_YEAR, QUESTION, GoalPlanner, list_destinations
from test.support.site_files import SiteFiles

pytestmark = pytest.mark.anyio

KITCHEN = {"go_to": {"waypoint": "kitchen"}}


@pytest.fixture
def session(open_session, tmp_path, monkeypatch):
    monkeypatch.setattr("bt_agent.frontends.remote.session.RECONNECT_TIMEOUT", 0)
    manifest_path = SiteFiles(tmp_path).manifest
    session = open_session(manifest_path, is_real=True)
    session.agent.planner, session.agent.robot.call_log = GoalPlanner(manifest_path), []
    return session


def connect_client(session, **permissions):
    return Client(McpServer(session, ClientPermissions(**permissions), "CONSOLE").server)


async def add_mission(client, **arguments):
    return {"id": (await client.call_tool("agent-queue-add", arguments)).structured_content["mission"]["id"]}


async def reply_to_prompt(session, reply):
    prompt = await poll_until(lambda: session.broker.pending)
    assert session.reply_to_prompt(prompt.id, reply, "the operator")
    return prompt


@pytest.mark.parametrize("arguments", [{"tree": KITCHEN}, {"goal": "kitchen"}])
async def test_mission_without_operator_is_held_until_released_and_approved(session, arguments):
    messages = []

    async def on_progress(progress, total, message):
        messages.append(message)

    async with connect_client(session, preapproved_skills=["go_to"]) as client:
        assert "agent-queue-release" not in [tool.name for tool in (await client.list_tools()).tools]
        mission = await add_mission(client, **arguments)
        result = await client.call_tool("agent-queue-wait", mission)
        assert result.is_error and result.structured_content["mission"]["status"] == "held"
        session.last_operator_request_time = time.monotonic()
        session.release_mission(mission["id"], "the operator")
        await poll_until(lambda: session.broker.pending)
        assert session.mission.queue_id == mission["id"] and list_destinations(session.agent.robot) == []
        await reply_to_prompt(session, True)
        result = await client.call_tool("agent-queue-wait", mission, progress_callback=on_progress)
    assert not result.is_error and result.structured_content["mission"]["status"] == "succeeded"
    assert list_destinations(session.agent.robot) == ["kitchen"] and "result: " in "".join(messages)


async def test_prompts_reach_the_operator_and_expire_when_the_console_closes(session):
    session.last_operator_request_time = time.monotonic()
    async with connect_client(session) as client:
        mission = await add_mission(client, goal="somewhere")
        assert (await reply_to_prompt(session, "home")).text == QUESTION
        await reply_to_prompt(session, False)
        assert (await client.call_tool("agent-queue-wait", mission)).structured_content["mission"][
            "status"
        ] == "refused"
        mission = await add_mission(client, tree=KITCHEN)
        await poll_until(lambda: session.broker.pending)
        session.last_operator_request_time = -float("inf")
        assert (await client.call_tool("agent-queue-wait", mission)).structured_content["mission"]["status"] == "held"
    assert session.broker.pending is None and list_destinations(session.agent.robot) == []


async def test_client_without_approval_cannot_outrank_or_cancel_operator_mission(session):
    patrol = session.submit_mission("web at 127.0.0.1", tree=KITCHEN, cron=NEW_YEAR)
    async with connect_client(session) as client:
        addition = await client.call_tool("agent-queue-add", {"tree": KITCHEN, "priority": 1})
        cancellation = await client.call_tool("agent-queue-cancel", {"id": patrol.id})
    assert addition.is_error and "maximum of 0" in addition.structured_content["message"]
    assert cancellation.is_error and "only the operator" in cancellation.structured_content["message"]
    assert session.agent.missions() == [patrol]


async def test_stop_holds_the_queue_and_bad_input_is_a_tool_error(session):
    async with connect_client(session, max_priority=2) as client:
        await client.call_tool("agent-queue-add", {"goal": "Stop!"})
        mission = await add_mission(client, tree=KITCHEN, priority=2)
        result = await client.call_tool("agent-queue-wait", mission)
        assert result.is_error and result.structured_content["stopped"]
        for name, arguments, expected_text in [
            ("add", {}, "either a goal"),
            ("add", {"goal": "home", "priority": 3}, "$.priority"),
            ("add", {"goal": "home", "cron": "x"}, "cron is 'x'"),
            ("add", {"goal": "home", "start_at": "2999-01-01T00:00"}, "no UTC offset"),
            ("add", {"tree": KITCHEN, "review": False}, "review"),
            ("add", {"tree": {"fly": {}}}, "unknown_skill"),
            ("wait", {"id": "99"}, "'99'"),
            ("cancel", {}, "'id' is a required"),
        ]:
            result = await client.call_tool(f"agent-queue-{name}", arguments)
            assert result.is_error and expected_text in result.structured_content["message"], arguments
        assert (await client.call_tool("agent-queue-list")).structured_content["total"] == 1
        await client.call_tool("agent-queue-cancel", mission)
        listing = (await client.call_tool("agent-queue-list")).structured_content
    assert (listing["missions"], listing["finished"][0]["status"]) == ([], "cancelled")
    assert list_destinations(session.agent.robot) == []


@pytest.mark.parametrize("auto_approve", [True, False])
async def test_tree_queued_with_auto_approval_follows_the_policy_at_its_turn(session, auto_approve):
    session.auto_approve = True
    session.agent.pause()
    async with connect_client(session) as client:
        mission = await add_mission(client, tree=KITCHEN)
        session.auto_approve = auto_approve
        session.agent.resume()
        await client.call_tool("agent-queue-wait", mission)
    assert list_destinations(session.agent.robot) == (["kitchen"] if auto_approve else [])
