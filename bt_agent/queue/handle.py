"""The task that `Agent.submit` returns."""

from collections.abc import Callable
from contextlib import suppress
from typing import Self

from bt_agent.diagnostics import AgentError
from bt_agent.execution.executor import Executor
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.task import STOP_TIMEOUT, TaskHandle


class MissionHandle(TaskHandle[RunResult]):
    """Resolves when the mission `id` ends or is held, and for a recurring one after its first run.

    It has no trace of its own: each start or resumption of the mission is a `Task`.
    """

    def __init__(self, executor: Executor, mission_id: str, goal: str | None, cancel: Callable[[str], object]) -> None:
        super().__init__(executor, goal)
        self.id, self._cancel = mission_id, cancel

    @classmethod
    def from_result(cls, executor: Executor, goal: str, result: RunResult) -> Self:
        """Return the resolved handle of a goal that was never queued."""
        handle = cls(executor, "", goal, lambda _: None)
        handle.future.set_result(result)
        return handle

    def cancel(self, reason: str = "cancelled") -> None:
        """Cancel the mission, unless it has finished. Does not wait for its goals to end."""
        with suppress(AgentError):
            self._cancel(reason)

    def _wait_for_stop(self) -> None:
        """Wait for the robot, not for the mission, which a stop may leave in the queue."""
        self._executor.wait_until_idle(STOP_TIMEOUT)
