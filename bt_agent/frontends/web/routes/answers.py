"""Routes for questions. The page polls for an answer, so that a slow model holds none of the browser's connections."""

import asyncio
import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal
from uuid import uuid4

from fastapi import APIRouter, HTTPException, Request
from pydantic import Field

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.remote.session import AgentSession
from bt_agent.frontends.web.routes.common import RequestBody, identify_client
from bt_agent.tasks.answering import MAX_QUESTION_LENGTH
from bt_agent.tasks.result import RunResult, RunStatus
from bt_agent.text import to_printable

MAX_PENDING_QUESTIONS = 4
MAX_STORED_ANSWERS = 50


class QuestionRequest(RequestBody):
    question: str = Field(max_length=MAX_QUESTION_LENGTH)
    wait: bool = Field(False, description="Respond when the answer is ready.")


@dataclass
class AnswerView:
    """`sources` is empty if no tool was read."""

    id: str
    status: Literal["pending"] | RunStatus
    spoken_response: str = ""
    sources: list[str] = field(default_factory=list)


def add_answer_routes(session: AgentSession, commands: APIRouter, queries: APIRouter) -> None:
    # Only the event loop accesses it.
    futures: dict[str, Future[RunResult]] = {}

    @commands.post("/ask")
    async def submit_question(body: QuestionRequest, request: Request) -> AnswerView:
        """Answer a question without commanding the robot, also while the agent is busy or stopped."""
        if session.agent.is_stop_request(body.question):
            session.stop_agent(identify_client(request))
            return AnswerView("", "stopped")
        if not body.question.strip():
            raise AgentError("question is empty.")
        if sum(not future.done() for future in futures.values()) >= MAX_PENDING_QUESTIONS:
            raise HTTPException(429, f"{MAX_PENDING_QUESTIONS} questions are pending, the maximum. Ask again later.")
        if len(futures) >= MAX_STORED_ANSWERS:
            del futures[next(key for key, future in futures.items() if future.done())]
        answer_id = uuid4().hex
        futures[answer_id] = future = _start_answer(session, body.question, identify_client(request))
        if body.wait:
            await asyncio.wrap_future(future)
        return _build_answer_view(answer_id, future)

    @queries.get("/answers/{answer_id}")
    async def read_answer(answer_id: str) -> AnswerView:
        """Return the answer `answer_id`, whose status is `pending` until it is ready."""
        if answer_id not in futures:
            raise HTTPException(404, f"Unknown answer_id {answer_id[:100]!r}. Ask again.")
        return _build_answer_view(answer_id, futures[answer_id])


def _start_answer(session: AgentSession, question: str, who: str) -> Future[RunResult]:
    """Answer `question` in a daemon thread, so that a slow model cannot delay a shutdown."""
    future: Future[RunResult] = Future()
    future.set_running_or_notify_cancel()

    def answer_question() -> None:
        try:
            future.set_result(session.agent.answer(question, who=who))
        except Exception as error:
            future.set_result(RunResult("failed", str(error) or repr(error)))

    threading.Thread(target=answer_question, name="bt_agent answer", daemon=True).start()
    return future


def _build_answer_view(answer_id: str, future: Future[RunResult]) -> AnswerView:
    if not future.done():
        return AnswerView(answer_id, "pending")
    result = future.result()
    sources = list(map(to_printable, result.sources))
    return AnswerView(answer_id, result.status, to_printable(result.spoken_response), sources)
