"""The base class of the behaviours that evaluate conditions, formulas and settings."""

import math
from functools import cached_property

from py_trees.common import Status

from bt_agent.diagnostics import Diagnostic
from bt_agent.execution.behaviours.base import FAILURE, RUNNING, BaseBehaviour
from bt_agent.execution.blackboard_scope import RuntimeScope
from bt_agent.execution.formulas import BoundTemplate
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.quantities import AnnotatedNumber, convert_units, detach_units
from bt_agent.expressions.syntax import Expression, walk_expression
from bt_agent.expressions.types import SECONDS_TYPE
from bt_agent.expressions.values import (
    UNKNOWN,
    Placeholder,
    Reference,
    Scope,
    State,
    Template,
    Value,
    format_truncated,
    format_value,
    is_number,
)
from bt_agent.tree.fields import MAX_SECONDS
from bt_agent.tree.nodes import Node, get_condition_fields


class EvaluatingBehaviour[Kind: Node](BaseBehaviour[Kind]):
    """An evaluation has no result while it waits for a reading, or if it has failed. It then sets `failure_reason`."""

    # The expression that lacks a reading, while `reading_timer` is set.
    awaited_expression: Expression | None = None

    @cached_property
    def condition(self) -> Expression:
        (field,) = get_condition_fields(type(self.node))
        return self.context.manifest.resolve_aliases(getattr(self.node, field))

    @cached_property
    def _condition_names(self) -> set[str]:
        return {term.name for term in walk_expression(self.condition) if isinstance(term, Reference)}

    def capture_condition(self) -> tuple[Expression, Scope, State]:
        """Return `condition` with the present bindings and state, as an operand of a `SpeakableMessage`."""
        bindings = {name: self.environment.scope.get(name) for name in self._condition_names}
        return self.condition, bindings, self.context.state

    @property
    def pending_status(self) -> Status:
        """The node's status after an evaluation that had no result."""
        return FAILURE if self.failure_reason else RUNNING

    def test_condition(self, scope: RuntimeScope | None = None, *, must_be_known: bool = False) -> bool | None:
        """Return whether `condition` holds, or None. Unknown believed state gives False, unless `must_be_known`."""
        condition, scope = self.condition, self.environment.scope if scope is None else scope
        for cache in self.environment.condition_caches:
            cache.add_condition(condition, scope)
        if self._wait_if_outdated(condition, scope):
            return None
        if diagnostic := self.context.gate.check_readings(condition, self.context.state, scope):
            self._wait_for_missing_reading(condition, diagnostic)
            return None
        self.end_wait_for_reading()
        try:
            value = compute_value(condition, self.context.state, scope)
        except EvaluationError as error:
            self.reject_node([error.diagnostic])
            return None
        if must_be_known and not isinstance(value, bool):
            message = f"{condition} is {format_truncated(value)}, so the loop can neither continue nor end."
            self.reject_node([Diagnostic("undefined_reference" if value is UNKNOWN else "wrong_type", message)])
            return None
        return value is True

    def evaluate_template(self, template: Template) -> Value:
        """Return the value of `template`, or UNKNOWN."""
        bound = BoundTemplate(template, self.environment.scope)
        if any(self._wait_if_outdated(formula, bound.scope) for formula in bound.formulas):
            return UNKNOWN
        try:
            value = bound.evaluate(self.context.state)
        except EvaluationError as error:
            if missing := bound.find_missing_reading(self.context.gate, self.context.state):
                self._wait_for_missing_reading(*missing)
            else:
                self.reject_node([error.diagnostic])
            return UNKNOWN
        self.end_wait_for_reading()
        return value

    def evaluate_duration(self, setting: Template) -> float | None:
        """Return `setting` in seconds, or None."""
        if not isinstance(setting, Placeholder):
            return float(setting)
        if (value := self.evaluate_template(setting)) is UNKNOWN:
            return None
        try:
            seconds = detach_units(convert_units(value, SECONDS_TYPE))
        except EvaluationError as error:
            self.reject_node([error.diagnostic])
            return None
        if is_number(seconds) and 0 <= seconds <= MAX_SECONDS:
            return seconds
        self.reject_setting(setting, value, "a number of seconds from 0", has_expected_type=is_number(seconds))
        return None

    def evaluate_count(self, setting: Template, minimum: int = 0) -> float | None:
        """Return `setting` as a whole number from `minimum`, infinity for `forever`, or None."""
        if not isinstance(setting, Placeholder):
            return math.inf if setting == "forever" else int(setting)
        if (count := self.evaluate_template(setting)) is UNKNOWN:
            return None
        is_plain_number = is_number(count) and not (isinstance(count, AnnotatedNumber) and count.is_explicit)
        if is_plain_number and minimum <= count < math.inf and count % 1 == 0:
            return int(count)
        self.reject_setting(setting, count, f"a whole number from {minimum}", has_expected_type=is_plain_number)
        return None

    def reject_setting(self, setting: Template, value: Value, expected: str, has_expected_type: bool = False) -> None:
        """Reject the node because `setting` evaluated to `value`. `expected` describes the valid values."""
        message = f"{format_value(setting)} is {format_truncated(value)}, but {self.node.key} needs {expected}."
        self.reject_node([Diagnostic("out_of_range" if has_expected_type else "wrong_type", message)])

    def request_halt(self) -> None:
        """Abort the run if a reading is still missing: an ordinary failure would select a branch without it."""
        if self.status is RUNNING and self.reading_timer and self.awaited_expression is not None:
            self.abort_if_stale(self.awaited_expression)
        super().request_halt()

    def abort_if_stale(self, expression: Expression) -> bool:
        """Abort the run if a missing reading leaves `expression` unknown. Return whether it does."""
        if diagnostic := self.context.gate.check_readings(expression, self.context.state, self.environment.scope):
            self.abort_run([diagnostic])
        return diagnostic is not None

    def _wait_if_outdated(self, expression: Expression, scope: Scope) -> bool:
        """Wait if `expression` reads a reading that predates an effect. Return whether it does."""
        if self.context.is_probing or not self.context.gate.is_outdated(expression, scope):
            return False
        self.context.entered_leaf_count += 1
        self.watch_state()
        return True

    def _wait_for_missing_reading(self, expression: Expression, diagnostic: Diagnostic) -> None:
        self.awaited_expression = expression
        self.context.entered_leaf_count += 1
        if self.context.is_probing or not self.wait_for_reading():
            self.abort_run([diagnostic])
