"""The part of the public API that needs only the executor, and so works at any time, whatever task is active."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from bt_agent.execution.executor import OPERATOR, Executor
from bt_agent.execution.view import NodeView
from bt_agent.expressions.values import State, Value
from bt_agent.geometry.transform import LookupResult
from bt_agent.manifest.skills import Skill


class RobotControls:
    """Stops, pauses and observes a robot. It is the base class of `Agent`. Every method is thread-safe."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    @property
    def stopped(self) -> bool:
        return self._executor.is_stopped

    @property
    def stop_reason(self) -> str | None:
        """The reason of the latched stop, or None if the agent is not stopped."""
        return self._executor.stop_reason

    @property
    def paused(self) -> bool:
        return self._executor.is_paused

    @property
    def pause_holders(self) -> frozenset[str]:
        """The `holder` of each unreleased `pause`."""
        return self._executor.pause_holders

    @property
    def unconfirmed(self) -> tuple[str, ...]:
        """The skills that may still be moving the robot: unconfirmed goals and undelivered stop values."""
        return self._executor.unconfirmed_skills

    def stop(self, reason: str = "asked to stop", *, persist: bool = True) -> None:
        """Cancel every goal, apply the stop values, and reject tasks until `reset`. Does not block.

        `persist=False` exempts this stop from `persist_stop`, as a shutdown requires.
        """
        self._executor.stop(reason, persist=persist)

    def reset(self, *, reason_prefix: str = "") -> None:
        """Clear the latched stops whose reason starts with `reason_prefix`: by default, all of them."""
        self._executor.reset(lambda request: request.reason.startswith(reason_prefix))

    def abort_run(self, reason: str) -> None:
        """Halt the running tree, if any, and apply the stop values, without latching a stop or ending a pause."""
        self._executor.abort_run(reason)

    def pause(self, *, holder: str = OPERATOR) -> None:
        """Cancel the goals, apply the stop values and suspend the tree until `holder` calls `resume`."""
        self._executor.pause(holder)

    def resume(self, *, holder: str = OPERATOR) -> None:
        """Release the pause of `holder`. The tree continues once no holder remains."""
        self._executor.resume(holder)

    def wait_until_idle(self, timeout: float) -> bool:
        """Wait until no tree or goal is active. Returns False after `timeout` seconds."""
        return self._executor.wait_until_idle(timeout)

    def state(self) -> State:
        """Return the known, fresh values by state key."""
        return self._executor.get_state()

    def look_up_transform(self, source: str, target: str) -> LookupResult:
        """Return the present pose of the tf frame `source` in the frame `target`, or the reason that there is none."""
        return self._executor.look_up_transform(source, target)

    def override_state(self, key: str, value: Value) -> None:
        """Set the state variable `key` to `value`, as an operator override."""
        self._executor.override_state(key, value)

    def release_goals(self) -> None:
        """Discard the unconfirmed goals and free their resources, as an operator override."""
        self._executor.release_goals()

    def view(self) -> NodeView | None:
        """Return a snapshot of the running tree, or else of the last one."""
        return self._executor.get_view()

    def add_stop_listener(self, listener: Callable[[str], None]) -> None:
        """Call `listener` with the reason of each stop, in a new thread, after the goals are cancelled."""
        self._executor.on_stop.append(listener)

    def remove_stop_listener(self, listener: Callable[[str], None]) -> None:
        self._executor.on_stop.remove(listener)

    def set_call_guard(self, can_call: Callable[[Skill], bool]) -> None:
        """Defer each call of a later tree while `can_call(skill)` is False.

        `can_call` runs on the control thread, so it must not block. `robot.wake()` re-evaluates it.
        """
        self._executor.can_call = can_call

    def create_control_services(self, node: Any, on_change: Callable[[], None] = lambda: None) -> None:
        """Create the stop, reset, pause and resume services on the rclpy `node`. Each request calls `on_change`."""
        from bt_agent.execution.ros.controls import create_control_services

        create_control_services(node, self._executor, on_change)

    def serve_viewer(self, node: Any, warn: Callable[[str], None]) -> AbstractContextManager[None]:
        """Serve the py_trees viewer in the namespace of the rclpy `node`. `warn` is called if it is unavailable."""
        from bt_agent.execution.ros.controls import open_viewer_streams

        return open_viewer_streams(self._executor, node, warn)
