"""Pause and resume. On resume, the setpoints ramp back through the gate before the tree continues."""

from collections.abc import Callable, Set

from bt_agent.diagnostics import Diagnostic
from bt_agent.execution.context import RunContext
from bt_agent.execution.goal_tracker import GoalTracker, TrackedGoal
from bt_agent.execution.outcome import CallRecord
from bt_agent.execution.run import TreeRun
from bt_agent.execution.timers import TIME_TOLERANCE
from bt_agent.expressions.values import Value, is_number, is_same_value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.state import Capability
from bt_agent.safety.gate import CallRejection, Gate
from bt_agent.tree.backchaining.ramp import compute_intermediate_values
from bt_agent.tree.nodes import Call
from bt_agent.tree.semantics.repeatability import is_repeatable


class ResumeError(Exception):
    """A setpoint could not be restored."""

    def __init__(self, message: str, *diagnostics: Diagnostic) -> None:
        super().__init__(message)
        self.diagnostics = diagnostics


class PauseState:
    """`setpoints` holds the values to restore on resume."""

    def __init__(self, manifest: Manifest, gate: Gate, goals: GoalTracker, started_at: float) -> None:
        self._manifest = manifest
        self._gate = gate
        self._goals = goals
        self.started_at = started_at
        self.is_resuming = False
        self.setpoints: dict[str, Value] = {}
        self.ready_at: float | None = None
        self._ramp_goal: TrackedGoal | None = None
        self._in_flight_calls: list[CallRecord] = []

    def apply_manifest(self, manifest: Manifest, kept_setpoints: Set[str]) -> None:
        """Continue under `manifest`, and restore only `kept_setpoints` on resume."""
        self._manifest = manifest
        self.setpoints = {name: value for name, value in self.setpoints.items() if name in kept_setpoints}

    def save_setpoints(self) -> None:
        """Save the values that the stop values will replace, and the in-flight calls that may still change them."""
        state = self._gate.get_state()
        stopping_setpoints = {goal.call.skill for goal in self._goals.active.values() if goal.cause == "stop"}
        for name, capability in self._manifest.capabilities.items():
            if capability.stop_value is not None and name in state and name not in stopping_setpoints:
                self.setpoints.setdefault(name, state[name])
        self._in_flight_calls += [goal.call for goal in self._goals.active.values() if goal.cause == "tree"]
        self.is_resuming, self._ramp_goal = False, None

    def discard_setpoints(self) -> None:
        """Leave every setpoint at its stop value on resume."""
        self.setpoints.clear()
        self._in_flight_calls.clear()

    def update_setpoints(self) -> None:
        """Apply the values that were in flight at the pause to `setpoints`. Requires that no goal is active."""
        for call in self._in_flight_calls:
            if call.skill in self.setpoints and call.outcome == "succeeded":
                self.setpoints[call.skill] = call.args["value"]
        self._in_flight_calls.clear()

    def review_run(self, run: TreeRun, is_stopping: Callable[[], bool]) -> None:
        """Tick `run` without sending a call, so that it reacts to what changed during the pause. It may fail."""
        now = run.context.now()
        run.postpone_deadlines(now - self.started_at)
        self.started_at, run.context.suspended_setpoints = now, self.setpoints
        run.context.read_state()
        run.context.is_tick_due = True
        run.context.expire_timers()
        run.tick_until_stable(is_stopping)
        _check_repeatable(run.context)
        run.end_if_aborted()

    def restore_setpoints(self, context: RunContext | None, now: float) -> bool:
        """Send the next ramp value if it is due. Return True once every setpoint is restored."""
        self.ready_at = None
        if self._ramp_goal and self._ramp_goal.call.outcome != "succeeded":
            raise ResumeError(str(self._ramp_goal.call))
        state = self._gate.get_state()
        for name, target in self.setpoints.items():
            if name in state and is_same_value(state[name], target):
                continue
            skill = self._manifest.skills[name]
            if (ready_at := self._gate.get_ready_time(skill)) > now + TIME_TOLERANCE:
                self.ready_at = ready_at
                return False
            value = _get_next_ramp_value(self._manifest.capabilities[name], state.get(name), target)
            if isinstance(decision := self._gate.authorise_call(skill, {"value": value}), CallRejection):
                raise ResumeError(" ".join(item.message for item in decision.diagnostics), *decision.diagnostics)
            self._ramp_goal = self._goals.send_goal(decision, cause="resume")
            if context:
                context.calls.append(self._ramp_goal.call)
            return False
        return True


def _check_repeatable(context: RunContext) -> None:
    """Abort the run if the pause cancelled a call that is not safe to send again."""
    for leaf in context.call_queue.leaves:
        if leaf.is_resuming and not leaf.is_condition and leaf.skill.name not in context.manifest.capabilities:
            call = Call(target=leaf.skill.name, args=leaf.get_arguments().evaluate(context.state))
            if not is_repeatable(call, context.manifest):
                message = (
                    f"A pause cancelled {call.target} part-way, so sending it again could do the work twice. "
                    f"If it is safe to repeat, set repeatable: true for {call.target} in the manifest."
                )
                leaf.abort_run([Diagnostic("interrupted", message)])


def _get_next_ramp_value(capability: Capability, value: Value, target: Value) -> Value:
    if capability.max_delta is None or not is_number(value):
        return target
    try:
        return [*compute_intermediate_values(capability, value, target), target][0]
    except ValueError as error:
        raise ResumeError(f"{error}.") from None
