"""The MCP tools of the mission queue."""

from mcp.types import Tool

from bt_agent.diagnostics import AgentError
from bt_agent.expressions.values import Scope, Value
from bt_agent.frontends.mcp.tools import GOAL_FIELDS, MOTION_HINTS, READ_HINTS, TREE_FIELDS, build_agent_tool
from bt_agent.frontends.remote.access import MCP_CALLER_PREFIX
from bt_agent.frontends.remote.queue_commands import describe_change, describe_queue
from bt_agent.frontends.remote.session import AgentSession
from bt_agent.queue.record import MAX_PRIORITY

PREFIX = "agent-queue-"
ADD, LIST, WAIT, CANCEL, RELEASE = (PREFIX + verb for verb in ("add", "list", "wait", "cancel", "release"))
PAGE_SIZE = 50

_ID_FIELDS = {"id": {"type": "string"}}
_PAGE_FIELDS = {
    "limit": {"type": "integer", "minimum": 1, "maximum": 1000, "default": PAGE_SIZE},
    "offset": {"type": "integer", "minimum": 0, "maximum": 100_000},
}
_SCHEDULE_FIELDS = {
    "start_at": {"type": "string", "description": "ISO 8601 with a UTC offset, such as 2030-03-01T18:00+01:00."},
    "cron": {"type": "string", "description": "Repeat it, in the robot's local time, such as 0 9 * * MON-FRI."},
}


def build_queue_tools(*, can_release: bool, max_priority: int) -> list[Tool]:
    """A mission is held for a person, as a stop is, so `can_release` follows the permission to reset."""
    priority = {
        "type": "integer",
        "minimum": -MAX_PRIORITY,
        "maximum": max_priority,
        "description": "0 by default. A higher one runs first, and suspends a lower one.",
    }
    tools = [
        build_agent_tool(
            ADD,
            "Queue either a goal or a tree, and return at once. It runs in its turn, even after you disconnect.",
            MOTION_HINTS,
            GOAL_FIELDS | TREE_FIELDS | {"priority": priority} | _SCHEDULE_FIELDS,
            required_count=0,
        ),
        build_agent_tool(
            LIST, "List the queue in order, and the latest results.", READ_HINTS, _PAGE_FIELDS, required_count=0
        ),
        build_agent_tool(WAIT, "Wait while a mission is due or running, and return it.", READ_HINTS, _ID_FIELDS),
        build_agent_tool(CANCEL, "Cancel a mission, with its schedule.", MOTION_HINTS, _ID_FIELDS),
    ]
    release_tool = build_agent_tool(RELEASE, "Let a held mission run. Ask the user first.", MOTION_HINTS, _ID_FIELDS)
    return [*tools, release_tool] if can_release else tools


def call_queue_tool(session: AgentSession, name: str, args: Scope, who: str) -> dict[str, Value]:
    """Run a queue tool; WAIT only reads its mission. A model chose each tree, so it needs approval as a plan does."""
    agent = session.agent
    if name == ADD:
        return describe_change(agent, session.submit_mission(who, **args, review=agent.needs_approval))
    if name == CANCEL:
        mission = agent.queue.get_mission(args["id"])
        if session.needs_approval and not mission.who.startswith(MCP_CALLER_PREFIX):
            raise AgentError(f"Mission {mission.id} was not added over MCP, so only the operator can cancel it.")
        return describe_change(agent, session.cancel_mission(args["id"], who))
    if name == RELEASE:
        return describe_change(agent, session.release_mission(args["id"], who))
    session.access_log.write_record("read", who=who, tool=name)
    if name == WAIT:
        return describe_change(agent, agent.queue.get_mission(args["id"]))
    return describe_queue(agent, int(args.get("limit", PAGE_SIZE)), int(args.get("offset", 0)))
