"""Routes that start, follow and control the current mission."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from pydantic_core import to_json

from bt_agent.documents.json_text import to_json_safe
from bt_agent.frontends.remote.access import MAX_TEXT_LENGTH, check_size
from bt_agent.frontends.remote.mission import RemoteMission
from bt_agent.frontends.remote.session import AgentSession, create_done_event, parse_request_tree
from bt_agent.frontends.web.activity import ActivityPage, get_activity
from bt_agent.frontends.web.routes.common import RequestBody, identify_client
from bt_agent.frontends.web.status import ConsoleStatus, build_status


class RunRequest(RequestBody):
    review: bool = Field(False, description="Require approval, even if the session does not.")
    wait: bool = Field(False, description="Respond when the run ends, with the keys of `bt-agent run --json`.")


class GoalRequest(RunRequest):
    goal: str


class TreeRequest(RunRequest):
    tree: dict[str, Any] | str = Field(description="The tree, as JSON or as YAML text.")
    inputs: dict[str, Any] = Field(default_factory=dict)


class ReplyRequest(RequestBody):
    id: str = Field(description="The id in the status, under `mission.waiting`.")
    reply: bool | Annotated[str, Field(max_length=MAX_TEXT_LENGTH)] = Field(description="true, false, or an answer.")


def add_mission_routes(session: AgentSession, commands: APIRouter, queries: APIRouter) -> None:
    async def build_response(mission: RemoteMission, body: RunRequest) -> Any:
        if not mission.is_accepted and (rejection := mission.get_result()) and not body.wait:
            raise HTTPException(409, rejection.spoken_response)
        if body.wait:
            await create_done_event(mission).wait()
        result = mission.get_result()
        return {"id": mission.id} | (to_json_safe(result.to_dict()) if result and body.wait else {})

    @commands.post("/goal", name="give_goal")
    async def submit_goal(body: GoalRequest, request: Request) -> Any:
        """Plan a goal and run it. A stop request stops the agent, and bypasses the model."""
        if session.agent.is_stop_request(body.goal):
            session.stop_agent(identify_client(request))
            return {"status": "stopped"}
        mission = await run_in_threadpool(
            session.start_goal, body.goal, identify_client(request), review=body.review, is_interactive=True
        )
        return await build_response(mission, body)

    @commands.post("/tree", name="give_tree")
    async def submit_tree(body: TreeRequest, request: Request) -> Any:
        """Validate an authored tree and run it, with no model."""

        def start_mission() -> RemoteMission:
            check_size([body.tree, body.inputs])
            tree = parse_request_tree(body.tree)
            return session.start_tree(
                tree, body.inputs, identify_client(request), review=body.review, is_interactive=True
            )

        return await build_response(await run_in_threadpool(start_mission), body)

    @commands.post("/reply", name="reply", status_code=204)
    def submit_reply(body: ReplyRequest, request: Request) -> None:
        """Approve or reject the pending plan, or answer the pending question."""
        if isinstance(body.reply, str) and session.agent.is_stop_request(body.reply):
            session.stop_agent(identify_client(request))
        elif not session.reply_to_prompt(body.id, body.reply, identify_client(request)):
            raise HTTPException(409, f"The prompt {body.id[:100]!r} is no longer pending.")

    @commands.post("/{action}", name="control", status_code=204)
    def apply_control(action: Literal["pause", "resume", "reset"], request: Request) -> None:
        """Pause the robot and its tree, resume them, or clear a latched stop."""
        session.apply_control(action, identify_client(request))

    @queries.get("/status", response_model=ConsoleStatus)
    def read_status() -> Response:
        """Return the robot, its state, and the current or last mission."""
        return Response(to_json(build_status(session)), media_type="application/json")

    @queries.get("/activity")
    def read_activity(after: Annotated[int, Query(ge=0)] = 0) -> ActivityPage:
        """Return the calls, results and controls of the current or last mission, from line `after` + 1."""
        if mission := session.mission:
            return get_activity(mission, after)
        raise HTTPException(404, "No mission has started.")
