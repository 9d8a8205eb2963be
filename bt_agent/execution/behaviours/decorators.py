"""Timeout, guard, optional and invert."""

from abc import abstractmethod

from py_trees import decorators
from py_trees.common import Status

from bt_agent.diagnostics import SpeakableMessage
from bt_agent.execution.behaviours.base import FAILURE, RUNNING, SUCCESS, AnyBehaviour, BaseBehaviour, Ticks
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.behaviours.evaluation import EvaluatingBehaviour
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.tree import nodes


class PreemptingDecorator[Kind: nodes.Node](EvaluatingBehaviour[Kind], decorators.Decorator):
    """Fails once `failure_reason` is set: without starting the child, or after the child has halted."""

    def __init__(self, node: Kind, environment: NodeEnvironment, child: AnyBehaviour) -> None:
        super().__init__(node, environment, child=child)
        self._child = child

    @abstractmethod
    def get_preemption_reason(self) -> str | None:
        """Return the reason to pre-empt the running child now, or None."""

    @abstractmethod
    def can_start_child(self) -> bool:
        """Return whether the child may start. If not, the node fails if `failure_reason` is set, and else waits."""

    def tick_active(self) -> Ticks:
        child = self._child
        if self.status is not RUNNING:
            self.start_activation()
            self.status = RUNNING
        if child.status is not RUNNING and not self.can_start_child():
            yield self.report_status(self.pending_status)
            return
        yield from child.tick()
        if child.status is RUNNING and not self.failure_reason and (reason := self.get_preemption_reason()):
            self.failure_reason = reason
            child.request_halt()
            yield from child.tick()
        yield self.report_status(self.update())

    def update(self) -> Status:
        return FAILURE if self.failure_reason and self._child.status is not RUNNING else self._child.status


class TimeoutBehaviour(PreemptingDecorator[nodes.Timeout]):
    def can_start_child(self) -> bool:
        self._seconds = self.evaluate_duration(self.node.seconds)
        if self._seconds is not None:
            self.start_timer(self._seconds)
        return self._seconds is not None

    def get_preemption_reason(self) -> str | None:
        if not self.timer_expired:
            return None
        self.context.expired_timer_count += bool(self._seconds)
        text = f"{self._child.name} did not end within the timeout of {self._seconds:g} s"
        return SpeakableMessage(text, "I ran out of time after {:seconds}", self._seconds)


class GuardBehaviour(PreemptingDecorator[nodes.Guard]):
    def can_start_child(self) -> bool:
        is_true = self.test_condition()
        if is_true:
            self.watch_state()
        elif is_true is False:
            text = f"{self._child.name} did not start: {self.node.condition} does not hold"
            self.failure_reason = SpeakableMessage(
                text, "I could not go on, because {:false}", self.capture_condition()
            )
        return bool(is_true)

    def get_preemption_reason(self) -> str | None:
        try:
            if compute_value(self.condition, self.context.state, self.environment.scope) is True:
                return None
        except EvaluationError as error:
            if not self.abort_if_stale(self.condition):
                self.reject_node([error.diagnostic])
            return self.failure_reason
        self.abort_if_stale(self.condition)
        text = f"{self._child.name} was cancelled: {self.node.condition} stopped holding"
        return SpeakableMessage(text, "I had to stop, because {:false}", self.capture_condition())

    def is_watching_outdated_reading(self) -> bool:
        return self.context.gate.is_outdated(self.condition, self.environment.scope)


class OptionalBehaviour(BaseBehaviour[nodes.Optional], decorators.FailureIsSuccess):
    def __init__(self, node: nodes.Optional, environment: NodeEnvironment, child: AnyBehaviour) -> None:
        super().__init__(node, environment, child=child)

    def can_continue_after(self, child: AnyBehaviour) -> bool:
        return True


class InvertBehaviour(BaseBehaviour[nodes.Invert], decorators.Inverter):
    def __init__(self, node: nodes.Invert, environment: NodeEnvironment, child: AnyBehaviour) -> None:
        super().__init__(node, environment, child=child)

    def can_continue_after(self, child: AnyBehaviour) -> bool:
        return True

    def on_exit(self) -> None:
        if self.decorated.status is SUCCESS:
            text = f"{self.decorated.name} succeeded, under an invert"
            self.failure_reason = SpeakableMessage(text, "A test did not have the outcome that the task needs")
