"""The control loop: the only thread that receives the robot's events, ticks the tree and sends goals."""

import logging
import time
from collections import deque
from collections.abc import Callable, Mapping
from threading import Event

from bt_agent.diagnostics import Diagnostic, SpeakableMessage, join_diagnostics
from bt_agent.execution.context import RunContext
from bt_agent.execution.discovery import POLL_INTERVAL, Discovery
from bt_agent.execution.event_dispatcher import EventDispatcher
from bt_agent.execution.goal_tracker import GoalTracker
from bt_agent.execution.monitors import RuntimeMonitors
from bt_agent.execution.outcome import RunStatus
from bt_agent.execution.pause import PauseState, ResumeError
from bt_agent.execution.record_buffer import RecordBuffer
from bt_agent.execution.reload_checks import check_reload, has_same_setpoint
from bt_agent.execution.robot_stopper import DELIVERY_TIMEOUT, RobotStopper, format_undelivered
from bt_agent.execution.run import TreeRun
from bt_agent.execution.suspension import Suspender
from bt_agent.execution.timers import TIME_TOLERANCE, find_earliest
from bt_agent.expressions.values import UNKNOWN, Value
from bt_agent.manifest.changes import find_changed_sensors
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import Robot, RobotTakenError, get_transform_buffer
from bt_agent.safety.gate import Gate
from bt_agent.tree.library import Library
from bt_agent.tree.tree import Tree

logger = logging.getLogger(__name__)

# Seconds of wall time for which a closing agent resends an undelivered stop value.
CLOSE_TIMEOUT = 15.0
# Seconds between checks of the transforms that a run or a rule has read. A tf message does not wake the loop.
TRANSFORM_POLL_INTERVAL = 0.05


class ControlLoop:
    """Other threads use only `create_run`, `commands`, `is_interrupted` and `state_ready`, then wake the robot."""

    def __init__(self, manifest: Manifest, robot: Robot, gate: Gate) -> None:
        self._manifest = manifest
        self._robot = robot
        self._gate = gate
        self.records = RecordBuffer(robot.now, gate.transforms)
        self.goals = GoalTracker(robot, gate, self.records)
        self._monitors = RuntimeMonitors(manifest, gate, self.goals, self.records)
        # The skills with an unconfirmed goal or an undelivered stop value. Any thread may read it.
        self.unconfirmed_skills: tuple[str, ...] = ()
        self.commands: deque[Callable[[], None]] = deque()
        # Interrupts a tick. The thread that sets it must queue a command that ends the run.
        self.is_interrupted = False
        self._discovery = Discovery(manifest, robot)
        self.state_ready = self._discovery.state_ready
        self._events = EventDispatcher(
            manifest, robot, gate, self.goals, self._discovery, self.invalidate_setpoint, self.repeat_stop_value
        )
        self._stopper = RobotStopper(manifest, gate, self.goals)
        self.run: TreeRun | None = None
        self.pause: PauseState | None = None
        self._suspender: Suspender | None = None
        self.is_closing = False
        self._delivery_deadline = 0.0  # Until when a start or a resume waits for undelivered stop values.
        self._last_error = ""

    def run_loop(self) -> None:
        self._call_guarded(self._clean_up_earlier_process)
        deadline: float | None = self._robot.now()
        while not self.is_closing or self.run or self.goals.active or self.commands or self._is_delivering():
            self._call_guarded(self._poll_robot, deadline)
            try:
                deadline = self._run_iteration()
            except Exception as error:
                self._recover_from_error(error)
                deadline = self._robot.now()
            self.records.flush()

    def create_run(
        self, tree: Tree, inputs: Mapping[str, Value], library: Library, cancelled: Event | None = None
    ) -> TreeRun:
        """Create a run to pass to `begin_run`. Thread-safe."""
        context = RunContext(self._manifest, self._robot, self._gate, self.goals, self.records)
        return TreeRun(tree, inputs, library, context, cancelled)

    def check_manifest(self, manifest: Manifest) -> None:
        """Raise AgentError if `manifest` cannot replace the current one now."""
        check_reload(self._manifest, manifest, self._gate, self.goals)

    def apply_manifest(self, manifest: Manifest, update_robot: Callable[[], None]) -> None:
        """Continue under `manifest`, between two runs. The goals, the pause and the monitors carry over."""
        self.check_manifest(manifest)
        update_robot()
        previous, self._manifest = self._manifest, manifest
        changed_keys = find_changed_sensors(previous, manifest)
        kept_setpoints = {name for name in previous.capabilities if has_same_setpoint(previous, manifest, name)}
        self._gate.apply_manifest(manifest)
        self._gate.transforms.source = (
            get_transform_buffer(self._robot) or manifest.static_transforms
        ).look_up_transform
        self._monitors.apply_manifest(manifest, self.state_ready.is_set())
        self._discovery.apply_manifest(manifest, changed_keys)
        self._events.apply_manifest(manifest, changed_keys)
        self._stopper = RobotStopper(manifest, self._gate, self.goals)
        self.goals.stopped_setpoints &= kept_setpoints
        if self.pause:
            self.pause.apply_manifest(manifest, kept_setpoints)
        self._poll_robot(self._robot.now())  # The monitors get the readings that the back end already has.

    def run_synchronously(self, run: TreeRun) -> None:
        """Run the loop in the calling thread until `run` has finished."""
        self.begin_run(run, is_latched=False)
        self.is_closing = True
        self.run_loop()

    def begin_run(self, run: TreeRun, is_latched: bool, suspender: Suspender | None = None) -> None:
        self._suspender = suspender
        self.run, self._gate.builtin_values = run, run.context.builtins.values
        self.records.open(run.outbox)
        self._discovery.start_search()
        self._delivery_deadline = self._robot.now() + DELIVERY_TIMEOUT
        if is_latched or self.is_closing or (run.cancelled and run.cancelled.is_set()):
            self.records.add_record("stop", reason="The run was stopped before it began.")
            run.set_final_status("stopped", "The agent is stopped." + (" Reset it to continue." if is_latched else ""))

    def halt_run(self, status: RunStatus, reason: str | None) -> None:
        """End the run, if there is one, with `status` and `reason`, and stop the robot."""
        if self.pause and status == "failed" and not self.pause.is_resuming:
            self.pause.discard_setpoints()  # Only an operator ends a pause.
        else:
            self.pause = None
        if self.run:
            self.run.set_final_status(status, reason)
        if status == "stopped":
            self.records.add_record("stop", reason=reason)
        self._stop_robot()

    def decide_suspension(self, is_accepted: bool) -> None:
        """End the run at the point that its suspender holds, if `is_accepted`. Otherwise let it continue."""
        if self.run and self._suspender and self._suspender.apply_decision(self.run, is_accepted and not self.pause):
            self.suspend_run()

    def suspend_run(self) -> None:
        """End the run, which is at rest, and send nothing."""
        if self.run:
            self.records.add_record("suspend")
            self.run.set_final_status("stopped", "A more urgent mission is due.")

    def pause_run(self) -> None:
        if self.pause and not self.pause.is_resuming:
            return
        self.pause = self.pause or PauseState(self._manifest, self._gate, self.goals, self._robot.now())
        self.pause.save_setpoints()
        self.records.add_record("pause")
        if self.run:
            self.run.polls.invalidate_results()
        self._stop_robot(is_pause=True)

    def override_state(self, key: str, value: Value) -> None:
        """Set `key` to `value`, as an operator override. A setpoint at its stop value no longer needs one."""
        self._gate.override_value(key, value)
        for goal in self.goals.undelivered:
            if goal.call.skill == key and self._gate.is_at_stop_value(goal.authorisation.skill):
                self.goals.release_goal(goal, "An operator confirmed that the setpoint is at its stop value.")
        self.unconfirmed_skills = self.goals.unconfirmed_skills
        self.records.add_record("correction", **({"unknown": [key]} if value is UNKNOWN else {"values": {key: value}}))

    def release_goals(self) -> None:
        """End the inherited and unconfirmed goals, as an operator override. Stop values are still resent."""
        inherited = [goal for goal in self.goals.active.values() if goal.is_inherited]
        for goal in [*inherited, *(goal for goal in self.goals.unconfirmed.values() if not goal.must_arrive)]:
            self.goals.release_goal(goal, "An operator released the goal.")
        self.unconfirmed_skills = self.goals.unconfirmed_skills
        if self.run:
            self.run.context.notify_change()

    def invalidate_setpoint(self, name: str) -> None:
        """Make the setpoint `name` unknown, and fail a run that has changed it."""
        self.records.add_record("setpoint_lost", skill=name)
        self._gate.override_value(name, UNKNOWN)
        if self.run and name in self.run.root.changed_setpoints:
            topic = self._manifest.capabilities[name].topic
            text = f"The subscriber of {topic} was lost or restarted, so {name} may not have the value that was set."
            template = "I lost contact with the driver of {:subject}, so it may not have the value that I set"
            message = SpeakableMessage(text, template, name)
            self._abort_run(name, [Diagnostic("setpoint_lost", message)])

    def repeat_stop_value(self, name: str) -> None:
        """Send the stop value of the setpoint `name` again, for a new subscriber."""
        self.records.add_record("subscriber_joined", skill=name)
        self.goals.repeat_stop_value(self._manifest.skills[name])

    def resume_run(self) -> None:
        if self.pause and not self.pause.is_resuming:
            self.pause.is_resuming = True
            self._delivery_deadline = self._robot.now() + DELIVERY_TIMEOUT
            self.records.add_record("resume")
            if self.run:
                self.run.polls.resumed_at = self._robot.now()

    def _stop_robot(self, is_pause: bool = False) -> None:
        self._stopper.stop_robot(self.run.context.calls if self.run else [], is_pause)

    def _abort_run(self, subject: str, diagnostics: list[Diagnostic]) -> None:
        """Stop the robot, and fail the run if it has started."""
        if self.run and self.run.is_started and self.run.status in (None, "succeeded"):
            self.records.record_state(self._gate.get_state())
            self.halt_run("failed", join_diagnostics(diagnostics))
            self.run.context.state = self._gate.get_state()
            self.run.context.record_rejection(subject, diagnostics)
        else:
            self._stop_robot()
            if self.pause:
                self.pause.discard_setpoints()
            logger.warning("Stopping the robot: %s", "; ".join(map(str, diagnostics)))

    def _clean_up_earlier_process(self) -> None:
        self._stopper.cancel_inherited_goals()
        if self._gate.is_stop_due:
            self._stop_robot()
            self._gate.clear_stop_due()

    def _is_delivering(self) -> bool:
        """Return whether a closing agent must keep resending stop values. The next agent inherits the rest."""
        return bool(self._robot.address) and self._stopper.is_delivering(CLOSE_TIMEOUT)

    def _poll_robot(self, deadline: float | None) -> None:
        try:
            self._events.poll_robot(self._robot.now() if self.commands else deadline)
        except RobotTakenError as error:
            self._yield_robot(error)

    def _yield_robot(self, error: RobotTakenError) -> None:
        """End the run without sending stop values, because another agent owns the setpoints."""
        self.goals.cancel_all_goals()
        self.pause = None
        if self.run:
            self.run.error = error
            self.run.set_final_status("stopped", str(error))

    def _run_iteration(self) -> float | None:
        """Process commands, events and deadlines, then advance the run. Return the next deadline, in robot time."""
        self.records.record_yield()
        while self.commands:
            self.commands.popleft()()
        has_changed = self._events.dispatch_events()
        has_changed |= self.goals.enforce_deadlines()
        self._discovery.update_state_ready()
        self._gate.readings.expire_readings()
        has_changed |= self._gate.transforms.refresh_results(is_watched=bool(self.run and self.run.context.watchers))
        if self.run:
            self.run.context.builtins.update_time()
        if violations := self._monitors.find_new_violations(self.state_ready.is_set()):
            self._abort_run("rules", violations)
        if stale_readings := self._monitors.enforce_invariants():
            self._abort_run("invariants", stale_readings)
        if self.run and has_changed:
            self.run.context.notify_change()
        deadline = self._advance_resume(self.pause) if self.pause and self.pause.is_resuming else None
        if self.run and self.run.status in (None, "succeeded") and not self.pause:
            deadline = self._advance_run(self.run)
        self.unconfirmed_skills = self.goals.unconfirmed_skills
        # A tree that succeeds on resume finishes only after its setpoints are restored.
        is_restoring = self.run and self.run.status == "succeeded" and self.pause
        if self.run and self.run.status and not self.goals.active and not is_restoring:
            run, self.run = self.run, None
            self._gate.builtin_values = {}
            self.records.close(run.finalise_outcome())
        deadline = find_earliest(deadline, self.goals.get_next_deadline())
        if not (self.run or self._gate.has_monitored_rules):
            return deadline
        if self._gate.transforms.results and self._robot.address:
            deadline = find_earliest(deadline, self._robot.now() + TRANSFORM_POLL_INTERVAL)
        return find_earliest(deadline, self._gate.readings.next_deadline)

    def _advance_run(self, run: TreeRun) -> float | None:
        if not run.is_started and not run.status:
            if self.goals.active or not self.state_ready.is_set():
                return None
            if self.goals.undelivered:
                self._discovery.start_search()  # The servers' timeouts start after the delivery.
                return self._wait_for_delivery()
            if not self._prepare_run(run):
                return self._robot.now() + POLL_INTERVAL / 5
        if run.status in (None, "succeeded"):
            run.context.read_state()
            run.advance_tree(self._is_stopping, self._can_send)
        if run.status == "failed":
            self.halt_run("failed", None)
        return None if run.status or (self._suspender and self._suspender.is_deciding) else run.get_next_deadline()

    def _wait_for_delivery(self) -> float | None:
        """Return the deadline for the undelivered stop values. Once it has passed, fail the run or the resume."""
        if self._robot.now() + TIME_TOLERANCE < self._delivery_deadline:
            return self._delivery_deadline
        failure = format_undelivered(self.goals.undelivered[0].call)
        logger.warning("%s", failure)
        self.halt_run("failed", failure)
        return None

    def _is_stopping(self) -> bool:
        return self.is_interrupted

    def _can_send(self) -> bool:
        return self._is_input_empty() and not (self.run and self._suspender and self._suspender.hold_run(self.run))

    def _is_input_empty(self) -> bool:
        return not self.commands and not self._events.pending

    def _prepare_run(self, run: TreeRun) -> bool:
        """Start or end `run`. Return False while its servers or their sensors may still be discovered."""
        try:
            missing = self._discovery.find_missing_servers(run.skills)
        except RobotTakenError as error:
            self._yield_robot(error)
            return True
        if missing:
            self.records.add_record("missing", reasons=missing)
            run.set_final_status("failed", " ".join(missing))
        elif missing is not None:
            if self._robot.address:  # Discovery may have found that a driver has restarted.
                self._poll_robot(self._robot.now())
                self._events.dispatch_events()
            if not (run.status or self.goals.active):
                run.start_tree()
        return run.is_started or run.status is not None

    def _advance_resume(self, pause: PauseState) -> float | None:
        """Let the tree react to what changed during the pause, then restore the setpoints that it still needs."""
        if any(goal.cause != "poll" for goal in self.goals.active.values()):
            return None
        if self.goals.undelivered:
            return self._wait_for_delivery()
        pause.update_setpoints()
        context = self.run.context if self.run else None
        if (run := self.run) and run.is_started:
            run.polls.send_due_polls()
            if not run.polls.has_outdated_results:
                pause.review_run(run, self._is_stopping)
            if run.status == "failed":
                self.halt_run("failed", None)
                return None
            if run.polls.has_outdated_results:
                return run.polls.get_next_deadline()
        try:
            if not pause.restore_setpoints(context, self._robot.now()):
                return find_earliest(pause.ready_at, run.polls.get_next_deadline() if run else None)
        except ResumeError as error:
            logger.warning("Cannot resume: %s", error)
            if context:
                context.record_rejection("resume", error.diagnostics)
            self.halt_run("failed", f"Cannot resume: {error}")
            return None
        self.pause = None
        if context:
            context.suspended_setpoints = {}
        return None

    def _call_guarded(self, action: Callable[..., None], *arguments: object) -> None:
        try:
            action(*arguments)
        except Exception as error:
            self._recover_from_error(error)

    def _recover_from_error(self, error: Exception) -> None:
        """Stop the robot after an unexpected `error`. The loop continues, to receive the results of its goals."""
        if (self.run and not self.run.status) or repr(error) != self._last_error:
            self._last_error = repr(error)
            logger.error("Internal error; stopping the robot.", exc_info=error)
            try:
                self.halt_run("failed", f"Internal error: {error!r}")
            except Exception:
                logger.exception("Stopping the robot after an internal error failed.")
        time.sleep(POLL_INTERVAL)
