"""Run trees on a robot, one at a time, and stop it. Every public method is thread-safe."""

import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from queue import Empty
from threading import Event, Lock, RLock, Thread
from typing import Any, Protocol

from bt_agent.diagnostics import AgentError
from bt_agent.execution.control_loop import ControlLoop
from bt_agent.execution.discovery import POLL_INTERVAL
from bt_agent.execution.outcome import RunOutcome
from bt_agent.execution.robot_stopper import DELIVERY_TIMEOUT, format_undelivered
from bt_agent.execution.run import TreeRun
from bt_agent.execution.stop_latch import StopLatch, StopRequest
from bt_agent.execution.suspension import Suspender, call_decider
from bt_agent.execution.unit_preloading import preload_units
from bt_agent.execution.view import NodeView, build_view
from bt_agent.expressions.quantities import convert_constant
from bt_agent.expressions.syntax import walk_expression
from bt_agent.expressions.values import State, Value
from bt_agent.geometry.transform import LookupResult
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Robot, get_transform_buffer, prepare_reload
from bt_agent.safety.gate import Gate
from bt_agent.safety.state_store import StateStore
from bt_agent.tree.library import Library
from bt_agent.tree.linker import link_library
from bt_agent.tree.tree import Tree

logger = logging.getLogger(__name__)


# A thread that waits on the control thread wakes it at this interval, so that wall-clock deadlines expire.
WAKE_INTERVAL = 0.25
IDLE_POLL_INTERVAL = 0.005
OPERATOR = "operator"
_LOGGED_RECORD_KINDS = frozenset({"call", "result", "refusal", "missing", "pause", "resume", "stop", "outcome"})


class RecordListener(Protocol):
    def __call__(self, kind: str, /, **fields: Any) -> object: ...


class Executor:
    """Owns the gate and the control thread. It does not validate trees, and does not close the robot."""

    def __init__(
        self, manifest: Manifest, robot: Robot, library: Library | None = None, *, persist_stop: bool = False
    ) -> None:
        _preload_state_units(manifest)
        self._manifest = manifest
        self._robot = robot
        self._library = link_library(manifest, library or {})
        self._store = StateStore(manifest, robot.address) if robot.address else None
        buffer = get_transform_buffer(robot)
        self._gate = Gate(
            manifest, robot.now, self._store, look_up_transform=buffer.look_up_transform if buffer else None
        )
        self._control = ControlLoop(manifest, robot, self._gate)
        self._run_lock = Lock()
        self._last_run: TreeRun | None = None
        # Orders the start of a run against `cancel_run`.
        self._begin_lock = RLock()
        # Whether a run has used the robot, and no other agent was found to command it.
        self.has_commanded = False
        # The names of the current pause holders. Only the control thread assigns it.
        self.pause_holders: frozenset[str] = frozenset()
        self._latch = StopLatch(self._store.path.with_suffix(".stop") if self._store else None, persist_stop)
        # Called with the reason inside `stop`, so it must not block and must be safe in a signal handler.
        self.before_stop: Callable[[str], None] = lambda _: None
        # Each is called with the reason of every stop, in its own thread, after the goals have been cancelled.
        self.on_stop: list[Callable[[str], None]] = []
        # A call stays queued while this returns False. The control thread calls it again whenever it wakes.
        self.can_call: Callable[[Skill], bool] = lambda _: True
        # The plan that awaits approval, which the viewer shows instead of the last run.
        self.proposal_view: NodeView | None = None
        self._thread = Thread(target=self._control.run_loop, name="bt_agent control", daemon=True)
        self._thread.start()

    def run_tree(
        self,
        tree: Tree,
        inputs: Mapping[str, Value] | None = None,
        record: RecordListener = lambda kind, /, **fields: None,
        cancelled: Event | None = None,
        *,
        library: Library | None = None,
        suspender: Suspender | None = None,
    ) -> RunOutcome:
        """Run `tree`, and block until it and all its goals have finished. `record` is called in this thread.

        Nothing is sent if `cancelled` is set by the time the run starts. Raises RobotTakenError if another agent
        is found to command the robot. `library` replaces the executor's. A run that `suspender` ends is `stopped`.
        """
        with self._run_lock, self._store.mark_run_active() if self._store else nullcontext():
            run = self._control.create_run(tree, inputs or {}, library or self._library, cancelled)
            run.context.call_queue.can_call = self.can_call
            logger.info("Running tree %s.", tree.name)
            try:
                with self._begin_lock:
                    self._last_run, self.has_commanded = run, True
                    self._post_command(partial(self._begin_run, run, suspender))
                outcome = self._drain_records(run, record)
            except AgentError:
                raise
            except BaseException as error:
                self.stop(f"Interrupted by {type(error).__name__}.", persist=False)
                if not run.is_finished:
                    self._drain_records(run, record)
                raise
            if run.error:
                self.has_commanded = False
                raise run.error
            return outcome

    def get_state(self) -> State:
        """Return the known, fresh state values. On a real robot, the first call waits briefly for the sensors."""
        while not self._control.state_ready.wait(POLL_INTERVAL) and not self.is_stopped and self._thread.is_alive():
            self._robot.wake()
        return self._call_in_loop(self._gate.get_state)

    def look_up_transform(self, source: str, target: str) -> LookupResult:
        """Return the present pose of the frame `source` in the frame `target`."""
        buffer = get_transform_buffer(self._robot) or self._manifest.static_transforms
        return self._call_in_loop(partial(buffer.look_up_transform, source, target))

    def override_state(self, key: str, value: Value) -> None:
        """Set the state variable `key` to `value`, as an operator override."""
        value = convert_constant(value, self._manifest.variables_by_key.get(key))  # This may import Pint.
        self._call_in_loop(partial(self._control.override_state, key, value))

    def apply_manifest(self, manifest: Manifest, library: Library) -> None:
        """Continue under `manifest` and `library`, after the current run. Raises AgentError, and changes nothing."""
        with self._run_lock:
            library = link_library(manifest, library)
            if manifest is not self._manifest:
                _preload_state_units(manifest)
                self._call_in_loop(partial(self._control.check_manifest, manifest))
                update_robot = prepare_reload(self._robot, self._manifest, manifest)
                self._call_in_loop(partial(self._control.apply_manifest, manifest, update_robot))
            self._manifest, self._library = manifest, library

    def release_goals(self) -> None:
        """Discard the unconfirmed goals and free their resources, as an operator override."""
        self._call_in_loop(self._control.release_goals)

    @property
    def is_running(self) -> bool:
        """Whether a tree is running and not paused."""
        return bool(self._control.run and self._control.run.is_started and not self._control.pause)

    @property
    def unconfirmed_skills(self) -> tuple[str, ...]:
        """The skills with an unconfirmed goal or an undelivered stop value. Never blocks."""
        return self._control.unconfirmed_skills

    def stop(self, reason: str = "A stop was requested.", *, persist: bool = True) -> None:
        """Cancel every goal, send the stop values, and reject runs until `reset`. Safe in a signal handler.

        With `persist_stop`, the stop outlives the process unless `persist` is False.
        """
        request = self._latch.add_request(reason, persist)
        self._control.is_interrupted = True
        self.before_stop(reason)
        self._post_command(partial(self._apply_stop, request))
        request.is_queued = True

    def abort_run(self, reason: str = "The run was aborted.") -> None:
        """Stop the run and the robot, without latching the stop or ending a pause."""
        self._control.is_interrupted = True
        self._post_command(partial(self._halt_run, reason))

    def cancel_run(self, cancelled: Event, reason: str) -> None:
        """Abort the run that was given the event `cancelled`, and never a later one."""
        with self._begin_lock:
            if self._last_run and self._last_run.cancelled is cancelled:
                self.abort_run(reason)

    def wait_until_idle(self, timeout: float) -> bool:
        """Wait until no run or goal is active, stop values included. Returns False after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while self._call_in_loop(lambda: bool(self._control.run or self._control.goals.active)):
            if time.monotonic() >= deadline:
                return False
            time.sleep(IDLE_POLL_INTERVAL)
        return True

    def wait_for_stop_values(self, cancelled: Event) -> str | None:
        """Wait until no stop value is undelivered, or `cancelled` is set. After DELIVERY_TIMEOUT, return a failure."""
        deadline, goals = time.monotonic() + DELIVERY_TIMEOUT, self._control.goals
        while self.unconfirmed_skills and (undelivered := self._call_in_loop(lambda: goals.undelivered)):
            if cancelled.wait(POLL_INTERVAL):
                break
            if time.monotonic() >= deadline:
                return format_undelivered(undelivered[0].call)
        return None

    def reset(self, predicate: Callable[[StopRequest], bool] = lambda _: True) -> None:
        """Clear the latched stops that match `predicate`. A concurrent stop stays latched."""
        self._latch.remove_requests(predicate)

    @property
    def is_stopped(self) -> bool:
        return bool(self._latch.requests)

    @property
    def stop_reason(self) -> str | None:
        """The reason of the latest latched stop, or None if there is none."""
        requests = self._latch.requests
        return requests[-1].reason if requests else None

    def pause(self, holder: str = OPERATOR) -> None:
        """End the goals, send the stop values and suspend the tree. A run that starts meanwhile waits."""
        self._call_in_loop(partial(self._acquire_pause, holder))

    def resume(self, holder: str = OPERATOR) -> None:
        """Release the pause of `holder`. After the last holder, restore the setpoints through the gate and continue."""
        self._call_in_loop(partial(self._release_pause, holder))

    @property
    def is_paused(self) -> bool:
        return bool(self.pause_holders)

    def get_view(self) -> NodeView | None:
        """Return a snapshot of the running tree, or else of the last one."""
        run = self._last_run
        return build_view(run.root, is_live=not run.is_finished) if run else None

    def get_bindings(self) -> dict[str, Value]:
        """Return the bindings of the running tree, by blackboard key."""
        run = self._last_run
        return run.context.get_bindings() if run else {}

    def close(self) -> None:
        """Abort the run, if there is one, and wait for its goals. Setpoints stay as a finished run left them."""
        self._post_command(self._close_loop)
        while self._thread.is_alive():
            self._thread.join(WAKE_INTERVAL)
            self._wake_loop()
        self._latch.close()
        if self._store:
            self._store.sync_file()
            self._store.close()

    def _begin_run(self, run: TreeRun, suspender: Suspender | None) -> None:
        if self.pause_holders:  # A halt discards the control loop's pause, but not its holders.
            self._control.pause_run()
        self._control.begin_run(run, self.is_stopped, suspender)

    def _acquire_pause(self, holder: str) -> None:
        if not self.is_stopped:
            self.pause_holders |= {holder}
            self._control.pause_run()

    def _release_pause(self, holder: str) -> None:
        self.pause_holders -= {holder}
        if not self.pause_holders:
            self._control.resume_run()

    def _close_loop(self) -> None:
        self._control.is_closing = True
        if self._control.run:
            self._control.halt_run("stopped", "The agent was closed.")

    def _halt_run(self, reason: str) -> None:
        self._control.is_interrupted = False
        self._control.halt_run("stopped", reason)

    def _apply_stop(self, request: StopRequest) -> None:
        request.is_queued, self.pause_holders = True, frozenset()
        try:
            self._halt_run(request.reason)
        finally:
            if request.persist:
                Thread(target=self._latch.sync_marker, name="bt_agent stop marker", daemon=True).start()
            for listener in self.on_stop:
                arguments = (listener, request.reason)
                Thread(target=_notify_listener, args=arguments, name="bt_agent stop listener", daemon=True).start()

    def _drain_records(self, run: TreeRun, record: RecordListener) -> RunOutcome:
        """Log the records of `run` and pass them to `record`, off the control thread. Return the outcome."""
        woken_at = time.monotonic()
        while True:
            is_alive = self._thread.is_alive()
            try:
                batch = run.outbox.get(is_alive, WAKE_INTERVAL)
            except Empty:
                if not is_alive:
                    raise AgentError("The executor is closed.") from None
                batch = []
            if isinstance(batch, RunOutcome):
                return batch
            if callable(batch):
                self._post_command(partial(self._control.decide_suspension, call_decider(batch)))
                continue
            for kind, fields in batch:
                if kind in _LOGGED_RECORD_KINDS:
                    logger.debug("%s: %s", kind, fields)
                try:
                    record(kind, **fields)
                except Exception:
                    logger.exception("A listener failed on a %s record.", kind)
            if time.monotonic() >= woken_at + WAKE_INTERVAL:
                woken_at = time.monotonic()
                self._wake_loop()

    def _wake_loop(self) -> None:
        if self._thread.is_alive():
            self._robot.wake()

    def _post_command(self, command: Callable[[], None]) -> None:
        self._control.commands.append(command)
        self._wake_loop()

    def _call_in_loop[T](self, function: Callable[[], T]) -> T:
        """Call `function` on the control thread and return its result; call it directly if that thread has ended."""
        future: Future[T] = Future()

        def call_function() -> None:
            try:
                future.set_result(function())
            except AgentError as error:
                future.set_exception(error)
            except Exception as error:
                future.set_exception(error)
                raise

        self._post_command(call_function)
        while self._thread.is_alive() or future.done():
            try:
                return future.result(WAKE_INTERVAL)
            except TimeoutError:
                continue
        return function()


def _preload_state_units(manifest: Manifest) -> None:
    rule_terms = (term for rule in manifest.rules for term in walk_expression(rule.always))
    preload_units(manifest.state.values(), rule_terms)


def _notify_listener(listener: Callable[[str], None], reason: str) -> None:
    """Call `listener` and log any exception: an uncaught one would cause another stop, and another call."""
    try:
        listener(reason)
    except Exception:
        logger.exception("A stop listener failed.")
