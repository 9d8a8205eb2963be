"""Evaluate the templates of a running tree."""

from typing import NamedTuple

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.syntax import Expression, Variable, walk_expression
from bt_agent.expressions.templates import Formula, evaluate_template, find_placeholders, find_references
from bt_agent.expressions.values import Scope, State, Template, Value
from bt_agent.safety.gate import Gate


class BoundTemplate(NamedTuple):
    """A template with the scope that it reads."""

    template: Template
    scope: Scope

    @property
    def formulas(self) -> list[Expression]:
        return [each.expression for each in find_placeholders(self.template) if isinstance(each, Formula)]

    def evaluate(self, state: State) -> Value:
        """Return the template's value in `state`. Raises EvaluationError."""
        return evaluate_template(self.template, state, self.scope)

    def format_references(self) -> str:
        """Return the values of the bound names that the template reads, as text."""
        return repr([reference.get_value(self.scope) for reference in find_references(self.template)])

    def find_missing_reading(self, gate: Gate, state: State) -> tuple[Expression, Diagnostic] | None:
        """Return the sensed variable without a reading, or the formula without a transform, that leaves no value."""
        for formula in self.formulas:
            try:
                evaluate_template(Formula(formula), state, self.scope)
            except EvaluationError as error:
                if error.diagnostic.code == "stale_state":
                    return formula, error.diagnostic
                for term in walk_expression(formula):
                    if isinstance(term, Variable) and (diagnostic := gate.check_readings(term, state, self.scope)):
                        return term, diagnostic
        return None
