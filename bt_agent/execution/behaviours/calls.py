"""The call of a skill, made once or polled."""

from collections.abc import Mapping

from py_trees.common import Status

from bt_agent.execution.behaviours.base import FAILURE, RUNNING, SUCCESS, AnyBehaviour, Ticks
from bt_agent.execution.behaviours.condition_cache import ConditionCache
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.behaviours.evaluation import EvaluatingBehaviour
from bt_agent.execution.formulas import BoundTemplate
from bt_agent.execution.goal_tracker import TrackedGoal
from bt_agent.execution.outcome import CallRecord
from bt_agent.execution.polls import PollResult
from bt_agent.expressions.quantities import attach_units
from bt_agent.expressions.templates import find_references
from bt_agent.expressions.values import UNKNOWN, Scope, Value
from bt_agent.manifest.skills import Skill
from bt_agent.robots.protocol import Failure
from bt_agent.safety.gate import CallRejection
from bt_agent.tree import nodes


class CallBehaviour(EvaluatingBehaviour[nodes.Call]):
    def select_bindings(self, outputs: Mapping[str, Value]) -> dict[str, Value]:
        """Return the value of each name in the node's `as`. That of a missing output is UNKNOWN."""
        if isinstance(names := self.node.bind, str):
            return {names: outputs}
        return {name: outputs.get(key, UNKNOWN) for key, name in (names or {}).items()}

    def bind_outputs(self, outputs: Mapping[str, Value]) -> None:
        self.context.bind_names(self.environment.scope, self.select_bindings(outputs))


class SkillCallBehaviour(CallBehaviour):
    """Queues a call, which is dispatched as a new goal, and runs until that goal has finished."""

    goal: TrackedGoal | None = None
    # Whether a pause ended `goal`, so that the call is sent again.
    is_resuming = False
    is_poll = is_condition = False

    def __init__(self, node: nodes.Call, environment: NodeEnvironment, skill: Skill) -> None:
        super().__init__(node, environment)
        self.skill = skill

    def get_arguments(self) -> BoundTemplate:
        """Return the arguments to evaluate at dispatch. A resumed call keeps those of its first goal."""
        args = self.goal.authorisation.args if self.is_resuming and self.goal else self.node.args
        return BoundTemplate(args, self.environment.scope)

    def on_enter(self) -> None:
        self.goal, self.is_resuming = None, False
        self._result = RUNNING
        self.context.entered_leaf_count += 1
        self.context.call_queue.enqueue_call(self)

    def on_exit(self) -> None:
        self.context.call_queue.withdraw_call(self)

    def update(self) -> Status:
        return self._result

    def request_halt(self) -> None:
        if self.status is RUNNING and self.reading_timer:
            missing = self.get_arguments().find_missing_reading(self.context.gate, self.context.state)
            self.awaited_expression = missing[0] if missing else None
        super().request_halt()

    def on_rejected(self, rejection: CallRejection) -> None:
        self.apply_rejection(rejection)
        self.request_tick()

    def on_goal_sent(self, goal: TrackedGoal) -> None:
        self.goal = goal
        self.end_wait_for_reading()

    def is_under_outdated_watcher(self) -> bool:
        """Return whether the condition of an ancestor that could pre-empt this call awaits a reading."""
        behaviour: AnyBehaviour | None = self
        while behaviour and not behaviour.is_watching_outdated_reading():
            behaviour = behaviour.parent
        return behaviour is not None

    def on_goal_finished(self) -> None:
        assert self.goal
        call = self.goal.call
        if call.outcome in {"succeeded", "unconfirmed"} and self.skill.name in self.context.manifest.capabilities:
            self.mark_setpoint_changed(self.skill.name)
        if self.goal.is_ended_by_pause and not self.is_halting:
            self.is_resuming = True
            self.context.call_queue.enqueue_call(self)
        else:
            self.apply_result(call, self.goal.valid_outputs)
            if self.parent and (self._result is FAILURE or self.is_halting):
                self.parent.on_child_failing(self)
        self.feedback_message = call.failure.message if call.failure else ""
        self.request_tick()

    def apply_result(self, call: CallRecord, valid_outputs: Mapping[str, Value]) -> None:
        if call.outcome == "succeeded":
            self._result = SUCCESS
            if self.node.bind:
                schema = self.skill.output_schema
                self.bind_outputs({name: attach_units(value, schema[name]) for name, value in valid_outputs.items()})
            return
        self.failure_reason, self._result = call.to_message(), FAILURE
        if call.failure and not self.is_halting:
            self.context.set_last_failure(self.skill.name, call.failure)

    def report_rejection(self, rejection: CallRejection) -> None:
        (self.abort_run if rejection.is_fatal else self.reject_node)(rejection.diagnostics)

    def apply_rejection(self, rejection: CallRejection) -> None:
        self.report_rejection(rejection)
        self._result, first = FAILURE, rejection.diagnostics[0]
        self.context.set_last_failure(self.skill.name, Failure(first.message, first.code))

    def halt_children(self) -> None:
        self.context.call_queue.withdraw_call(self)
        if self.goal:
            self.context.goals.cancel_goal(self.goal)

    def tick_halting(self) -> Ticks:
        yield self.report_halted(self.goal is None or self.goal.is_finished)


class PolledCallBehaviour(SkillCallBehaviour):
    """A call that stands as a condition. `caches` has the entry of each reactive ancestor that polls it."""

    is_condition = True

    def __init__(
        self, node: nodes.Call, environment: NodeEnvironment, skill: Skill, caches: list[ConditionCache]
    ) -> None:
        super().__init__(node, environment, skill)
        self._caches = caches
        self._references = ""

    def bind_arguments(self, scope: Scope) -> BoundTemplate:
        return BoundTemplate(self.node.args, scope)

    def get_arguments(self) -> BoundTemplate:
        template = super().get_arguments()
        if not self.is_resuming:
            self._references = template.format_references()
        return template

    def on_enter(self) -> None:
        references = self.bind_arguments(self.environment.scope).format_references()
        results = (cache.polls.find_result(self, references) for cache in reversed(self._caches))
        if result := next(filter(None, results), None):
            self.goal = None
            self._consume_result(result)
        else:
            super().on_enter()

    def apply_result(self, call: CallRecord, valid_outputs: Mapping[str, Value]) -> None:
        self._consume_result(PollResult(call, self._references, self.context.now(), valid_outputs))

    def apply_rejection(self, rejection: CallRejection) -> None:
        self._consume_result(PollResult(rejection, self._references, self.context.now()))

    def _consume_result(self, result: PollResult) -> None:
        names = {reference.name for reference in find_references(self.node.args)}
        for cache in self._caches:
            cache.polls.add_call(self, self.environment.scope.capture_names(names, cache.scope)[0], result)
        if isinstance(result.call, CallRejection):
            super().apply_rejection(result.call)
        else:
            super().apply_result(result.call, result.valid_outputs)
