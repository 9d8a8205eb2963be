"""Run the coroutines of async skills on one event loop, so that they can share connections."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from threading import Thread
from typing import Any

_thread_jobs: ContextVar[set[Future[Any]]] = ContextVar("thread_jobs")


def run_awaitable(awaitable: Awaitable[Any], loop: asyncio.AbstractEventLoop, cancel_request: Future[None]) -> Any:
    """Block until `awaitable` and its `asyncio.to_thread` jobs have ended, and return its result.

    Raises `asyncio.CancelledError` if its task was cancelled, even if it suppressed that.
    """
    result: Future[Any] = Future()
    jobs: set[Future[Any]] = set()

    async def await_result() -> None:
        task = asyncio.current_task()
        assert task
        _thread_jobs.set(jobs)
        cancel_request.add_done_callback(lambda _: loop.call_soon_threadsafe(task.cancel))
        try:
            value = await awaitable
            if task.cancelling() and cancel_request.done():
                raise asyncio.CancelledError
            result.set_result(value)
        except BaseException as error:  # SystemExit would end the loop.
            result.set_exception(error)

    asyncio.run_coroutine_threadsafe(await_result(), loop)
    wait([result])
    wait(jobs.copy())
    return result.result()


class _TrackingExecutor(ThreadPoolExecutor):
    """Records each call's unfinished jobs, since cancelling a task does not end the thread that it awaits."""

    def submit[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        job, jobs = super().submit(function, *args, **kwargs), _thread_jobs.get(set())
        jobs.add(job)
        job.add_done_callback(jobs.discard)
        return job


def start_event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_TrackingExecutor())
    Thread(target=loop.run_forever, name="event loop", daemon=True).start()
    return loop
