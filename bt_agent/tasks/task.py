"""The handle of a task: its future, cancellation state, trace and metrics."""

import logging
import signal
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NoReturn

from bt_agent.execution.executor import Executor
from bt_agent.execution.outcome import CallRecord
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.signals import handle_signals
from bt_agent.traces import Trace

logger = logging.getLogger(__name__)

type RecordListener = Callable[[Mapping[str, Any]], None]

STOP_TIMEOUT = 25.0  # Seconds for the goals to end after a stop.


class TaskHandle[T]:
    """The future of work on a robot."""

    def __init__(self, executor: Executor, goal: str | None) -> None:
        self._executor = executor
        self.goal = goal  # None for an authored tree.
        self.future: Future[T] = Future()
        self.future.set_running_or_notify_cancel()  # Only `cancel` ends a task, never the future's own method.

    def result(self) -> T:
        """Wait for the result. Ctrl-C, or a signal that would terminate the process, stops the robot first."""
        try:
            with handle_signals(_exit_on_signal, unhandled_only=True):
                self.future.exception()
        except BaseException:
            self._executor.stop("interrupted", persist=False)
            self._wait_for_stop()
            raise
        return self.future.result()

    def _wait_for_stop(self) -> None:
        self.future.exception()


class Task[T](TaskHandle[T]):
    """A handle to one task. Listeners run in the task's thread, so one that raises or blocks cannot delay a stop."""

    def __init__(self, executor: Executor, who: str, goal: str | None, listeners: Sequence[RecordListener]) -> None:
        super().__init__(executor, goal)
        self.who = who
        self.listeners = list(listeners)
        self.trace = Trace()
        self.cancelled = threading.Event()
        self.cancel_reason = ""
        self.is_executing = False
        self.has_ended = False
        self.calls: list[CallRecord] = []
        self.observations: deque[str] = deque(maxlen=5)
        self.ignored: list[str] = []
        self.output_tokens = 0
        self.repairs = 0
        self.replans = 0

    def cancel(self, reason: str = "cancelled") -> None:
        """End this task as a stop would, but without latching the agent. Does not block."""
        self.mark_cancelled(reason)
        if self.is_executing:
            self._executor.cancel_run(self.cancelled, reason)

    def mark_cancelled(self, reason: str) -> None:
        """Set `cancelled`, which aborts planning and withdraws a pending operator request."""
        if not self.cancel_reason:  # Also keeps a signal handler from re-entering `Event.set`, which would deadlock.
            self.cancel_reason = reason or "cancelled"
            self.cancelled.set()

    def attach_metrics(self, result: RunResult) -> RunResult:
        """Return `result` with the task's calls, ignored parts of the goal, trace path and counters."""
        return replace(
            result,
            calls=tuple(self.calls),
            ignored=tuple(dict.fromkeys(self.ignored)),
            trace=str(self.trace.path),
            output_tokens=self.output_tokens + result.output_tokens,
            repairs=self.repairs,
            replans=self.replans,
        )

    def emit_record(self, kind: str, /, **fields: Any) -> None:
        """Write a record to the trace, and pass it to the listeners."""
        self.trace.write_record(kind, **fields)
        self.has_ended |= kind == "end"  # Before the listeners: a client that sees the end may send a goal at once.
        for listener in self.listeners:
            try:
                listener({"kind": kind, **fields})
            except Exception:
                logger.exception("A listener failed on a %s record.", kind)

    def record_end(self, result: RunResult) -> None:
        logger.info("Task %s ended: status=%s", self.trace.path.stem, result.status)
        self.emit_record(
            "end", status=result.status, spoken_response=result.spoken_response, unconfirmed=result.unconfirmed
        )


def get_task_result(task: Task[RunResult]) -> RunResult:
    """Return the result of the finished `task`. An exception becomes a failed result."""
    if error := task.future.exception():
        return task.attach_metrics(RunResult("failed", str(error) or repr(error)))
    return task.future.result()


def _exit_on_signal(number: signal.Signals) -> NoReturn:
    raise SystemExit(128 + number)
