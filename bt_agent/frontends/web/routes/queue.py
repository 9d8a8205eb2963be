"""Routes for the mission queue."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field

from bt_agent.frontends.remote.session import AgentSession
from bt_agent.frontends.web.routes.common import RequestBody, identify_client
from bt_agent.queue.mission import Mission
from bt_agent.text import to_printable

type MissionFields = dict[str, Any]


class MissionRequest(RequestBody):
    goal: str | None = Field(None, description="Give either this or `tree`.")
    tree: dict[str, Any] | str | None = Field(None, description="The tree, as JSON or as YAML text.")
    inputs: dict[str, Any] | None = None
    priority: int = Field(0, description="A higher one suspends the running mission at its next safe point.")
    start_at: str | None = Field(None, description="A future time in ISO 8601, with its UTC offset.")
    cron: str | None = Field(None, description="Minute, hour, day, month and weekday, in the agent's time zone.")
    review: bool = Field(False, description="Require approval, even if the session does not.")


@dataclass
class QueuePage:
    """The queue has `total_count` missions. The last `held_count` of them wait for a release."""

    missions: list[MissionFields]
    total_count: int
    held_count: int


def add_queue_routes(session: AgentSession, commands: APIRouter, queries: APIRouter) -> None:
    agent = session.agent

    @queries.get("/queue")
    def list_missions(
        limit: Annotated[int, Query(ge=1, le=200)] = 20, offset: Annotated[int, Query(ge=0, le=1_000_000)] = 0
    ) -> QueuePage:
        """Return `limit` unfinished missions from index `offset`, in the order in which they will run."""
        missions = list(map(_serialise_mission, agent.missions(limit, offset)))
        return QueuePage(missions, len(agent.queue), agent.queue.held_count)

    @queries.get("/queue/{mission_id}")
    def read_mission(mission_id: str) -> MissionFields:
        """Return a mission that is in the queue, or that finished recently."""
        return _serialise_mission(agent.queue.get_mission(mission_id))

    @commands.post("/queue")
    def submit_mission(body: MissionRequest, request: Request) -> MissionFields:
        """Queue a goal or a tree. A stop request stops the agent instead."""
        mission = session.submit_mission(identify_client(request), **dict(body))
        return _serialise_mission(mission) if mission else {"status": "stopped"}

    @commands.post("/queue/{mission_id}/cancel")
    def cancel_mission(mission_id: str, request: Request) -> MissionFields:
        """Remove a mission or a schedule. A running mission is halted, and no stop is latched."""
        return _serialise_mission(session.cancel_mission(mission_id, identify_client(request)))

    @commands.post("/queue/{mission_id}/release")
    def release_mission(mission_id: str, request: Request) -> MissionFields:
        """Return a held mission to the queue."""
        return _serialise_mission(session.release_mission(mission_id, identify_client(request)))


def _serialise_mission(mission: Mission) -> MissionFields:
    return {key: to_printable(value) if isinstance(value, str) else value for key, value in mission.to_dict().items()}
