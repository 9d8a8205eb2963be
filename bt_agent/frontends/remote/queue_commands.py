"""The queue operations that the command line, the console, MCP and the node share. Each may raise AgentError."""

from bt_agent.agent import Agent
from bt_agent.expressions.values import Scope, Value
from bt_agent.frontends.remote.access import check_goal
from bt_agent.queue.mission import Mission
from bt_agent.tree.tree import Tree

MAX_FINISHED_COUNT = 10


def submit_mission(
    agent: Agent,
    who: str,
    goal: str | None = None,
    *,
    tree: Tree | None = None,
    inputs: Scope | None = None,
    priority: int = 0,
    start_at: str | None = None,
    cron: str | None = None,
    needs_approval: bool = False,
) -> Mission | None:
    """Queue `goal` or `tree`. Return None if `goal` was a stop request, which stopped the agent."""
    if goal is not None:
        check_goal(goal)
    handle = agent.submit(
        goal,
        tree=tree,
        inputs=inputs,
        priority=priority,
        start_at=start_at,
        cron=cron,
        who=who,
        needs_approval=needs_approval,
    )
    return agent.queue.get_mission(handle.id) if handle.id else None


def release_mission(agent: Agent, mission_id: str) -> Mission:
    return agent.queue.get_mission(agent.release_mission(mission_id).id)


def describe_queue(agent: Agent, limit: int, offset: int) -> dict[str, Value]:
    """Return a page of the queue, and the latest finished missions."""
    return {
        "total": len(agent.queue),
        "missions": [mission.to_dict() for mission in agent.missions(limit=limit, offset=offset)],
        "finished": [mission.to_dict() for mission in agent.queue.list_finished(MAX_FINISHED_COUNT)],
    } | describe_controls(agent)


def describe_change(agent: Agent, mission: Mission | None) -> dict[str, Value]:
    return {"mission": mission and mission.to_dict()} | describe_controls(agent)


def describe_controls(agent: Agent) -> dict[str, Value]:
    """Return the three conditions that hold the whole queue."""
    return {"stopped": agent.stopped, "paused": agent.paused, "unconfirmed_skills": list(agent.unconfirmed)}
