"""The console's HTTP API. Blocking operations run in worker threads, so the event loop can always serve a stop."""

import time
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Depends, Request
from pydantic import ValidationError

from bt_agent.frontends.remote.access import RateLimiter
from bt_agent.frontends.remote.session import AgentSession
from bt_agent.frontends.web.routes.answers import QuestionRequest, add_answer_routes
from bt_agent.frontends.web.routes.common import RequestBody, identify_client
from bt_agent.frontends.web.routes.mission import GoalRequest, add_mission_routes
from bt_agent.frontends.web.routes.queue import MissionRequest, add_queue_routes
from bt_agent.frontends.web.routes.robot import add_robot_routes
from bt_agent.frontends.web.routes.runs import add_run_routes

_TEXT_FIELDS: dict[str, tuple[type[RequestBody], str]] = {
    "/api/goal": (GoalRequest, "goal"),
    "/api/queue": (MissionRequest, "goal"),
    "/api/ask": (QuestionRequest, "question"),
}


def create_router(session: AgentSession) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.post("/stop", name="stop", status_code=204)
    async def stop_agent(request: Request) -> None:
        """Cancel every goal, and reject new tasks until a reset. Never rate-limited."""
        session.stop_agent(identify_client(request))

    commands, queries = APIRouter(), APIRouter()
    # The mission routes are last, since their `/{action}` matches any command.
    for add_routes in (add_answer_routes, add_queue_routes, add_robot_routes, add_run_routes, add_mission_routes):
        add_routes(session, commands, queries)
    # Separate rate limiters, so that polling cannot starve a command such as pause.
    for limited_router in (commands, queries):
        router.include_router(limited_router, dependencies=[_create_rate_limit(session)])
    return router


def _create_rate_limit(session: AgentSession) -> Any:
    rate_limiter = RateLimiter()

    async def check_rate_limit(request: Request) -> None:
        if not await _has_stop_text(session, request):
            rate_limiter.consume_token()
        session.last_operator_request_time = time.monotonic()

    return Depends(check_rate_limit)


async def _has_stop_text(session: AgentSession, request: Request) -> bool:
    """Return whether the goal or the question in `request` is a stop request."""
    if request.method != "POST" or request.url.path not in _TEXT_FIELDS:
        return False
    body_type, field_name = _TEXT_FIELDS[request.url.path]
    with suppress(ValidationError):
        return session.agent.is_stop_request(
            getattr(body_type.model_validate_json(await request.body()), field_name) or ""
        )
    return False
