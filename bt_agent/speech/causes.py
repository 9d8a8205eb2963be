"""Explain a diagnostic, or the failure of a run, to an operator."""

import re
from collections.abc import Iterable, Mapping
from string import Formatter
from typing import Any, override

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, SpeakableMessage, to_sentence
from bt_agent.expressions import syntax
from bt_agent.expressions.evaluation import evaluate_expression
from bt_agent.expressions.parser import parse_expression
from bt_agent.expressions.syntax import Compare, Expression, Variable
from bt_agent.expressions.templates import substitute_expression, to_expression
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import UNKNOWN, Reference, Scope, State, Value, is_number
from bt_agent.manifest.manifest import Manifest, Rule
from bt_agent.safety.checks import find_read_keys
from bt_agent.speech.english import capitalise_first, expand_identifiers, join_phrases, to_words
from bt_agent.speech.scalars import describe_number
from bt_agent.speech.steps import StepDescriber

_MAX_CAUSES = 4
# The explanation of a diagnostic whose message is not a `SpeakableMessage`. Its placeholder is the step.
DEFAULT_EXPLANATIONS: dict[DiagnosticCode, str] = {
    "syntax": "I cannot read the instructions",
    "too_large": "The task is too large for me. Split it into smaller ones",
    "unknown_skill": "The task has a step that I have no skill for",
    "unknown_argument": "{} has a setting that I do not know",
    "missing_argument": "{} lacks a value that I need",
    "wrong_type": "{} has the wrong kind of value",
    "out_of_range": "{} has a value that is out of range",
    "step_too_large": "{} is too large a change to make at once",
    "outside_zone": "I cannot confirm that {} stays in the area where I may work",
    "undefined_reference": "{} needs a value that I may not have by then",
    "precondition_unmet": "I cannot meet the conditions for {}",
    "rule_violated": "{} could break a safety rule",
    "stale_state": "{} needs a sensor reading that I do not have. Check the sensors",
    "interrupted": "A pause interrupted {}, and it is not safe to repeat. Check the robot, then ask for what remains",
    "setpoint_lost": "I lost contact with a driver",
    "resource_conflict": "{} needs a part of the robot that another step is using",
    "unbounded": "The task might never end. Give it a limit",
    "over_budget": "The task needs more time or more steps than I am allowed",
    "recursive_tree": "The task contains itself, so it would never end",
    "not_rechecked": "The task relies on a check that I would not repeat",
    "literal_placeholder": "{} has a text where a value may be meant",
    "unreachable": "{} would never run",
    "unavailable": "The part of the robot that does {} is not available",
}


class CauseExplainer(Formatter):
    """Formats the template of a `SpeakableMessage`. The format spec `name` selects the method `_format_name`.

    `nouns_by_id` has the noun phrase for each id that a lookup has returned.
    """

    def __init__(self, manifest: Manifest, nouns_by_id: Mapping[str, str] | None = None) -> None:
        self._manifest, self._nouns_by_id = manifest, nouns_by_id or {}
        self._steps = StepDescriber(manifest, is_brief=True)
        self._terms = self._steps.terms
        self._target: str | None = None  # The skill at which the current diagnostic is located.

    def explain_cause(self, cause: str | Diagnostic | Iterable[str | Diagnostic]) -> str:
        """Return `cause` as sentences. A plain text, such as a set-up error, is kept: it is reported nowhere else."""
        if isinstance(cause, Diagnostic):
            segments = reversed(re.findall(r"\w+", cause.path or "")[-3:])
            self._target = next((name for name in segments if name in self._manifest.skills), None)
            if isinstance(cause.message, SpeakableMessage):
                return self.explain_cause(cause.message)
            step = f'the step "{to_words(self._target)}"' if self._target else "a step"
            text = DEFAULT_EXPLANATIONS[cause.code].format(step)
        elif isinstance(cause, SpeakableMessage):
            text = self.format(cause.template, *cause.operands)
        elif isinstance(cause, str):
            text = cause
        else:
            return " ".join(list(dict.fromkeys(map(self.explain_cause, filter(None, cause))))[:_MAX_CAUSES])
        return to_sentence(capitalise_first(text.strip())) if text.strip() else ""

    @override
    def format_field(self, value: Any, format_spec: str) -> str:
        if not format_spec:
            return self.explain_cause(value)
        return str(getattr(self, f"_format_{format_spec}")(*(value if isinstance(value, tuple) else [value])))

    def _format_text(self, text: object) -> str:
        return expand_identifiers(str(text))

    def _format_report(self, message: str) -> str:
        """Format the failure message of a call, which may be the robot's own."""
        return self.explain_cause(message if isinstance(message, SpeakableMessage) else expand_identifiers(message))

    def _format_words(self, identifier: str) -> str:
        return to_words(identifier)

    def _format_seconds(self, seconds: float) -> str:
        return describe_number(seconds, "s")

    def _format_value(self, value: Value, declared: ValueType | None = None) -> str:
        return self._terms.describe_value(value, declared)

    def _format_input(self, label: str) -> str:
        """Name the argument `label`, such as `target.x`. That of a setpoint is named after the setpoint."""
        name, *fields = re.findall(r"[^\W\d]\w*", label) or ["value"]
        is_setpoint = name == "value" and self._target in self._manifest.capabilities
        return self._terms.describe_value(Reference(str(self._target) if is_setpoint else name, tuple(fields)))

    def _format_step(self, skill: str, args: Scope) -> str:
        nouns = {
            name: self._nouns_by_id[value]
            for name, value in args.items()
            if isinstance(value, str) and value in self._nouns_by_id
        }
        return self._steps.describe_step(skill, args, nouns)

    def _format_true(self, condition: Expression, scope: Scope | None = None, _state: State | None = None) -> str:
        return self._terms.describe_condition(_bind_condition(condition, scope or {}))

    def _format_false(self, condition: Expression, scope: Scope, state: State) -> str:
        """Explain a condition that did not hold. An unknown belief makes it neither true nor false."""
        unknown_keys = [key for key in find_read_keys(self._manifest, condition, scope) if key not in state]
        if unknown_keys and evaluate_expression(condition, state, scope) is UNKNOWN:
            return self._format_unknown(unknown_keys[0])
        return self._terms.describe_condition(_bind_condition(condition, scope), is_true=False)

    def _format_subject(self, key: str) -> str:
        variable = parse_expression(key)
        return self._terms.describe_subject(variable) if isinstance(variable, Variable) else to_words(key)

    def _format_state(self, values: State) -> str:
        """Describe the state variables among `values`."""
        clauses = [
            f"I do not know {self._format_subject(key)}"
            if value is UNKNOWN
            else self._terms.describe_condition(Compare(parse_expression(key), "==", to_expression(value)))
            for key, value in values.items()
            if key in self._manifest.variables_by_key
        ]
        return join_phrases(clauses[:_MAX_CAUSES])

    def _format_rule(self, rule: Rule) -> str:
        if rule.message:
            return f'the rule "{rule.message.rstrip(".")}"'
        return f"the rule that {self._format_true(rule.always)}"

    def _format_violation(self, skill: str, args: Scope, constraint: Expression | Rule, values: State | None) -> str:
        """Explain why a call is rejected. `values` are the present ones, or None if the violation is predicted."""
        step, variables = self._format_step(skill, args), self._manifest.variables_by_key
        if isinstance(constraint, Rule):
            return f"I cannot {step}, as that could break {self._format_rule(constraint)}."
        requirement = f"I can only {step} if {self._format_true(constraint, args)}"
        if values is None:
            return f"{requirement}, and that may not be so by then."
        known_keys = [key for key, value in values.items() if key in variables and value is not UNKNOWN]
        believed_keys = [key for key in values if key in variables and not variables[key].is_sensed]
        if key := next((key for key in believed_keys if key not in known_keys), None):
            return f"{requirement}, but {self._format_unknown(key)}."
        facts = self._format_state({key: values[key] for key in known_keys})
        return f"{requirement}, but {facts}." if facts else f"{requirement}."

    def _format_unknown(self, key: str) -> str:
        """Say that the variable `key` is unknown, and how to make it known."""
        is_sensed = self._manifest.variables_by_key[key].is_sensed
        correction = f'the robot, then correct "{to_words(key)}" in the console or with bt-agent state --set'
        return f"I do not know {self._format_subject(key)}. Please check {'its sensor' if is_sensed else correction}"


def _bind_condition(condition: Expression, scope: Scope) -> Expression:
    """Return `condition` without the operands that `scope` decides, and with the values that it compares with state."""
    if isinstance(condition, syntax.And | syntax.Or):
        neutral = isinstance(condition, syntax.And)
        undecided = [each for each in condition.operands if evaluate_expression(each, {}, scope) is not neutral]
        operands = tuple(_bind_condition(each, scope) for each in undecided or condition.operands)
        return operands[0] if len(operands) == 1 else type(condition)(operands)
    if not any(isinstance(term, Variable) for term in syntax.walk_expression(condition)):
        return condition
    scalars = {name: value for name, value in scope.items() if isinstance(value, str) or is_number(value)}
    return substitute_expression(condition, scalars)
