"""Check, wait, wait_until and let."""

import math

from py_trees.common import Status

from bt_agent.diagnostics import Diagnostic, SpeakableMessage
from bt_agent.execution.behaviours.base import FAILURE, RUNNING, SUCCESS, BaseBehaviour
from bt_agent.execution.behaviours.environment import NodeEnvironment
from bt_agent.execution.behaviours.evaluation import EvaluatingBehaviour
from bt_agent.expressions.values import UNKNOWN
from bt_agent.tree import nodes


class CheckBehaviour(EvaluatingBehaviour[nodes.Check]):
    def update(self) -> Status:
        if (is_true := self.test_condition()) is None:
            return self.pending_status
        if is_true:
            return SUCCESS
        text = f"{self.node.condition} does not hold"
        self.failure_reason = SpeakableMessage(text, "{:false}", self.capture_condition())
        return FAILURE


class WaitBehaviour(EvaluatingBehaviour[nodes.Wait]):
    def on_enter(self) -> None:
        self.context.entered_leaf_count += 1
        self._seconds: float | None = None

    def update(self) -> Status:
        if self._seconds is None:
            self._seconds = self.evaluate_duration(self.node.seconds)
            if self._seconds is None:
                return self.pending_status
            self.start_timer(self._seconds)
        if not self.timer_expired:
            return RUNNING
        self.context.expired_timer_count += bool(self._seconds)
        return SUCCESS


class WaitUntilBehaviour(EvaluatingBehaviour[nodes.WaitUntil]):
    """The wait for a reading may outlast `timeout`, because a failure would select a branch without that reading."""

    def on_enter(self) -> None:
        self._timeout = math.inf if self.node.timeout is None else None

    def update(self) -> Status:
        if self._timeout is None:
            self._timeout = self.evaluate_duration(self.node.timeout)
            if self._timeout is None:
                return self.pending_status
            self.start_timer(self._timeout)
        if (is_true := self.test_condition()) is None:
            return self.pending_status
        if is_true:
            return SUCCESS
        if self.timer_expired:
            self.context.expired_timer_count += bool(self._timeout)
            text = f"{self.node.condition} did not hold within the timeout of {self._timeout:g} s"
            template = "I waited {:seconds}, but {:false}"
            self.failure_reason = SpeakableMessage(text, template, self._timeout, self.capture_condition())
            return FAILURE
        self.context.entered_leaf_count += 1
        self.watch_state()
        return RUNNING


class LetBehaviour(EvaluatingBehaviour[nodes.Let]):
    def update(self) -> Status:
        if (values := self.evaluate_template(self.node.values)) is UNKNOWN:
            return self.pending_status
        self.context.bind_names(self.environment.scope, values)
        return SUCCESS


class InvalidNodeBehaviour(BaseBehaviour[nodes.Node]):
    """Fails with `diagnostic`, in place of an invalid node of a tree that was not validated."""

    def __init__(self, node: nodes.Node, environment: NodeEnvironment, diagnostic: Diagnostic) -> None:
        super().__init__(node, environment)
        self._diagnostic = diagnostic

    def update(self) -> Status:
        self.reject_node([self._diagnostic])
        return FAILURE
