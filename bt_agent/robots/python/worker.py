"""The worker process. Its main thread imports skills, one thread reads requests, and each call has a thread."""

import inspect
import math
import os
import sys
import traceback
from asyncio import CancelledError
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any
from uuid import UUID

from pydantic_core import to_json

from bt_agent.diagnostics import to_sentence
from bt_agent.robots.python.context import SkillContext, SkillError
from bt_agent.robots.python.coroutines import run_awaitable, start_event_loop
from bt_agent.robots.python.messages import (
    CallCancelled,
    CallEnd,
    CallFailed,
    CallFeedback,
    CallRequest,
    CallReturned,
    CancelRequest,
    LoadRequest,
    LoadResult,
    SkillSpec,
    WorkerResponse,
    WorkerSettings,
)
from bt_agent.robots.python.supervisor import fork_worker
from bt_agent.robots.python.targets import SkillFunction, load_skill

# Decoding a result holds the agent's GIL, so its size bounds the delay of a stop.
MAX_RESULT_BYTES = 1_000_000
MAX_TEXT_LENGTH = 2000


class SkillWorker:
    def __init__(self, connection: Connection, settings: WorkerSettings) -> None:
        self._connection, self._settings = connection, settings
        self._send_lock, self._node_lock = Lock(), Lock()
        self._node: Any = None
        self._loop = start_event_loop()
        self._cleanups, self._node_cleanup = ExitStack(), ExitStack()
        self._functions: dict[str, Future[SkillFunction]] = {}
        self._load_queue: SimpleQueue[tuple[SkillSpec, Future[SkillFunction]] | None] = SimpleQueue()
        self._calls: dict[UUID, tuple[Thread, Future[None]]] = {}  # Each with its cancel request.

    def serve_requests(self) -> None:
        """Serve until the agent disconnects and every call has ended."""
        Thread(target=self._read_requests, name="requests", daemon=True).start()
        with self._node_cleanup, self._cleanups:
            for skill, future in iter(self._load_queue.get, None):
                try:
                    future.set_result(load_skill(skill, self._get_node, self._cleanups))
                except BaseException as error:
                    message = f"{skill.target} cannot be used. {to_sentence(self._format_error(error))}"
                    future.set_exception(SkillError(message, "bad_interface"))

    def _read_requests(self) -> None:
        with suppress(EOFError, OSError):
            for request in iter(self._connection.recv, None):
                match request:
                    case LoadRequest(skill):
                        self._request_load(skill).add_done_callback(partial(self._report_load, skill.name))
                    case CallRequest():
                        self._start_call(request)
                    case CancelRequest(goal):
                        self._cancel_call(goal)
        calls = self._calls.copy()
        for goal in calls:
            self._cancel_call(goal)
        for thread, _ in calls.values():
            thread.join()
        if not all(future.done() for future in self._functions.values()):
            os._exit(0)  # The main thread is blocked in an import.
        self._load_queue.put(None)

    def _request_load(self, skill: SkillSpec) -> Future[SkillFunction]:
        """Queue `skill` for the main thread, where a module may set signal handlers. A failed load is retried."""
        future = self._functions.get(skill.name)
        if future is None or (future.done() and future.exception()):
            future = self._functions[skill.name] = Future()
            self._load_queue.put((skill, future))
        return future

    def _report_load(self, name: str, future: Future[SkillFunction]) -> None:
        self._send_response(LoadResult(name, str(future.exception()) if future.exception() else None))

    def _start_call(self, request: CallRequest) -> None:
        function, cancel_request = self._request_load(request.skill), Future[None]()

        def run_call() -> None:
            self._send_response(self._call_function(function, request, cancel_request))
            del self._calls[request.goal]

        thread = Thread(target=run_call, name=request.skill.name, daemon=True)
        self._calls[request.goal] = thread, cancel_request
        thread.start()

    def _cancel_call(self, goal: UUID) -> None:
        if (call := self._calls.get(goal)) is None:  # It has ended, here or with an earlier worker.
            self._send_response(CallFailed(goal, "The process that ran the call has exited.", "unknown_goal"))
        elif not call[1].done():
            call[1].set_result(None)

    def _call_function(
        self, function: Future[SkillFunction], request: CallRequest, cancel_request: Future[None]
    ) -> CallEnd:
        goal = request.goal
        on_feedback = partial(self._send_feedback, goal)
        context = SkillContext(cancel_request, on_feedback, self._get_node, self._settings.is_simulated)
        try:
            call_skill = function.result()
            result = None if context.is_cancelled else call_skill(request.args, context)
            if inspect.isawaitable(result):
                result = run_awaitable(result, self._loop, cancel_request)
            return CallCancelled(goal) if context.has_seen_cancel else _encode_result(request, result)
        except BaseException as error:
            if isinstance(error, CancelledError) and cancel_request.done():
                return CallCancelled(goal)
            code = str(error.code) if isinstance(error, SkillError) else type(error).__name__
            return CallFailed(goal, self._format_error(error), _to_text(code) or "failed", traceback.format_exc())

    def _format_error(self, error: BaseException) -> str:
        """Return the message of `error`, with its innermost line in a manifest's directory."""
        if isinstance(error, SkillError):
            return _to_text(error) or "It raised SkillError."
        text = _to_text(traceback.format_exception_only(error)[-1 if isinstance(error, SyntaxError) else 0].strip())
        locations = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        locations += [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
        for file, line in reversed(locations):
            path = Path(file)
            directory = next(filter(path.is_relative_to, self._settings.directories), None)
            if directory and not path.is_relative_to(Path(__file__).parent):
                return f"{text} ({path.relative_to(directory)}:{line})"
        return str(text)

    def _get_node(self) -> Any:
        with self._node_lock:
            if self._node is None and self._settings.node_options:
                from bt_agent.robots.ros.skill_node import open_skill_node

                self._node = self._node_cleanup.enter_context(open_skill_node(**self._settings.node_options))
            return self._node

    def _send_feedback(self, goal: UUID, stage: str | None, progress: float | None, message: str | None) -> None:
        fraction = min(max(float(progress), 0), 1) if progress is not None and math.isfinite(progress) else None
        self._send_response(CallFeedback(goal, _to_text(stage), fraction, _to_text(message)))

    def _send_response(self, response: WorkerResponse) -> None:
        with self._send_lock, suppress(OSError):
            self._connection.send(response)


def _encode_result(request: CallRequest, result: Any) -> CallEnd:
    try:
        data = to_json(result, fallback=_to_builtin)
    except ValueError as error:
        return CallFailed(
            request.goal, f"The result of {request.skill.target} is not plain data: {error}", "bad_result"
        )
    if len(data) > MAX_RESULT_BYTES:
        message = f"The result of {request.skill.target} has {len(data):,} bytes; the maximum is {MAX_RESULT_BYTES:,}."
        return CallFailed(request.goal, message, "bad_result")
    return CallReturned(request.goal, data)


def _to_builtin(value: Any) -> Any:
    """Convert a mapping, or an array or scalar of NumPy's kind."""
    if not (isinstance(value, Mapping) or hasattr(value, "tolist")):
        raise TypeError(f"it has a value of type {type(value).__name__}")
    return dict(value) if isinstance(value, Mapping) else value.tolist()


def _to_text(value: object) -> str | None:
    """Return a bounded `str` that is valid UTF-8, or None for no text."""
    return None if value is None else str(value)[:MAX_TEXT_LENGTH].encode(errors="replace").decode() or None


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    try:
        settings: WorkerSettings = connection.recv()
    except EOFError:
        return
    fork_worker(settings)
    sys.path[:0] = map(str, settings.directories)
    SkillWorker(connection, settings).serve_requests()
