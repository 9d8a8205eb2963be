"""Admission control and serial execution of an agent's tasks."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from bt_agent.execution.executor import Executor
from bt_agent.home import get_user_name
from bt_agent.manifest.manifest import Manifest
from bt_agent.tasks.rclpy_signals import replace_rclpy_handlers
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.task import STOP_TIMEOUT, RecordListener, Task

logger = logging.getLogger(__name__)

CLOSING_REASON = "the agent is closing"
TASK_END_TIMEOUT = 2.0  # Seconds for the tasks to complete their traces, once a stop has ended their goals.


class TaskScheduler:
    """Runs tasks in submission order on one thread. `tasks` lists the unfinished ones, and is copy-on-write."""

    def __init__(self, executor: Executor, manifest: Manifest, backend: str, *, is_real_robot: bool) -> None:
        self.tasks: list[Task[Any]] = []
        self.listeners: list[RecordListener] = []
        self._executor, self.manifest, self._backend, self._is_real_robot = executor, manifest, backend, is_real_robot
        self.on_idle: Callable[[], None] = lambda: None  # Called before and after each task, while none is running.
        self._lock = threading.RLock()
        self._thread_pool = ThreadPoolExecutor(1, "bt_agent task")

    @property
    def is_busy(self) -> bool:
        return not all(task.has_ended for task in self.tasks)

    def try_submit_task(
        self, function: Callable[[Task[RunResult]], RunResult], who: str | None, goal: str | None, interrupt: bool
    ) -> Task[RunResult]:
        """Submit `function`, or reject it if a stop is latched or another task is active and `interrupt` is False."""
        with self._lock:
            if (reason := self._executor.stop_reason) is not None:
                message = f"The agent is stopped ({reason}), and takes no work until it is reset."
                return self.reject_task(RunResult("stopped", message), who, goal)
            active_tasks = [task for task in self.tasks if not (task.cancel_reason or task.has_ended)]
            if active_tasks and not interrupt:
                return self.reject_task(RunResult("refused", "The agent is busy. Wait for it, or stop it."), who, goal)
            for active_task in active_tasks:
                active_task.cancel("a new instruction came")
            task = self.submit_task(function, who, goal)
            if (reason := self._executor.stop_reason) is not None:  # A concurrent stop may have missed the task.
                task.mark_cancelled(reason)
            return task

    def submit_if_idle(
        self, function: Callable[[Task[RunResult]], RunResult], who: str, goal: str | None
    ) -> Task[RunResult] | None:
        """Submit `function` as `try_submit_task` does, or return None if there is another task."""
        with self._lock:
            return None if self.tasks else self.try_submit_task(function, who, goal, interrupt=False)

    def submit_task[T](self, function: Callable[[Task[T]], T], who: str | None, goal: str | None) -> Task[T]:
        """Queue a task whose result is `function(task)`, without admission control."""

        def run_task() -> None:
            try:
                with self._lock:
                    self.on_idle()  # A task that this one interrupted was still active at its creation.
                if self.manifest is not manifest:
                    task.emit_record("reload", manifest=self.manifest.document)
                resolve_future = partial(task.future.set_result, function(task))
            except BaseException as error:
                resolve_future = partial(task.future.set_exception, error)
                task.record_end(RunResult("stopped" if task.cancel_reason else "failed", str(error)))
            task.trace.close()
            with self._lock:
                self.tasks = [other for other in self.tasks if other is not task]
            try:
                self.call_if_idle(self.on_idle)
            finally:
                resolve_future()

        if self._is_real_robot:  # `rclpy.init` may have been called since the agent was created.
            replace_rclpy_handlers()
        with self._lock:
            self.call_if_idle(self.on_idle)
            manifest = self.manifest
            task: Task[T] = self._create_task(who, goal, self.listeners)
            self._thread_pool.submit(run_task)
            self.tasks = [*self.tasks, task]
        return task

    def call_if_idle(self, function: Callable[[], None]) -> None:
        """Call `function` unless a task is active. No task is created meanwhile."""
        with self._lock:
            if not self.is_busy:
                function()

    def reject_task(self, result: RunResult, who: str | None, goal: str | None) -> Task[RunResult]:
        """Return a finished task with `result`. It is traced, but no listener is notified."""
        task: Task[RunResult] = self._create_task(who, goal, ())
        with closing(task.trace):
            task.record_end(result)
        task.future.set_result(replace(task.attach_metrics(result), backend=self._backend))
        return task

    def mark_tasks_cancelled(self, reason: str) -> None:
        """Mark every task as cancelled. Takes no lock, so it is safe in a signal handler."""
        for task in self.tasks:
            task.mark_cancelled(reason)

    def stop_and_wait(self, reason: str) -> bool:
        """Stop, and return whether the stop is confirmed. An idle agent that never ran a tree sends nothing."""
        if not (self.is_busy or self._executor.has_commanded):
            return True
        self._executor.stop(reason, persist=False)
        is_idle = self._executor.wait_until_idle(STOP_TIMEOUT)
        wait([task.future for task in self.tasks], TASK_END_TIMEOUT)
        return is_idle and not self._executor.unconfirmed_skills

    def close(self) -> None:
        """Cancel every task and wait for it to finish."""
        for task in self.tasks:
            task.cancel(CLOSING_REASON)
        self._thread_pool.shutdown()

    def _create_task(self, who: str | None, goal: str | None, listeners: Sequence[RecordListener]) -> Task[Any]:
        who = who or get_user_name()
        task: Task[Any] = Task(self._executor, who, goal, listeners)
        logger.info("Task %s created: who=%r, goal=%r", task.trace.path.stem, who, goal)
        task.emit_record("start", who=who, goal=goal, backend=self._backend, manifest=self.manifest.document)
        return task
