"""Routes for the robot's state and surroundings."""

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field

from bt_agent.documents.reader import parse_document
from bt_agent.frontends.remote.access import MAX_TEXT_LENGTH
from bt_agent.frontends.remote.session import AgentSession
from bt_agent.frontends.web.routes.common import RequestBody, identify_client
from bt_agent.frontends.web.site_map import SiteMap, build_site_map
from bt_agent.robots.sim import SimRobot

PICTURE_WIDTH = 480


class StateOverrideRequest(RequestBody):
    key: str
    value: str = Field(max_length=MAX_TEXT_LENGTH, description="YAML text, as in the status.")


def add_robot_routes(session: AgentSession, commands: APIRouter, queries: APIRouter) -> None:
    agent = session.agent

    @commands.post("/state", name="correct_state", status_code=204)
    def override_state(body: StateOverrideRequest, request: Request) -> None:
        """Override a state variable. Nothing is sent to the robot."""
        if agent.busy and not session.broker.pending:
            raise HTTPException(409, "The state cannot be overridden while the agent plans or runs. Wait, or stop it.")
        session.override_state({body.key: parse_document(body.value)}, identify_client(request))

    @queries.get("/examples")
    def list_examples() -> list[str]:
        """Return one example goal per library tree."""
        return [tree.examples[0].goal for tree in agent.library.values() if tree.examples]

    @queries.get("/world", name="draw_world", response_class=Response)
    def render_world() -> Response:
        """Render a top view of the simulated world as SVG. The response is empty if there is no such world."""
        svg = agent.robot.picture(PICTURE_WIDTH) if isinstance(agent.robot, SimRobot) else None
        return Response(svg, 200 if svg else 204, media_type="image/svg+xml")

    @queries.get("/map")
    def read_map() -> SiteMap | None:
        """Return the zones, waypoints and poses in one frame, or null if the manifest has no poses."""
        return build_site_map(agent)
