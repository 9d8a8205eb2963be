"""Check a call against the concrete state and the pending effects of the calls in flight."""

import math
from collections.abc import Collection, Iterator
from itertools import product

from bt_agent.diagnostics import Diagnostic, SpeakableMessage
from bt_agent.expressions.evaluation import evaluate_expression, find_evaluation_error, is_satisfied
from bt_agent.expressions.syntax import Expression
from bt_agent.expressions.values import UNKNOWN, Scope, State, is_same_value
from bt_agent.manifest.manifest import Manifest, Rule
from bt_agent.manifest.skills import Skill
from bt_agent.safety import checks
from bt_agent.safety.effects import Changes, find_effect_errors
from bt_agent.safety.in_flight import InFlightCall, list_possible_values
from bt_agent.safety.readings import ReadingTracker

_MAX_COMBINATIONS = 256


class CallChecker:
    """Checks `max_delta`, preconditions and rules. `in_flight` is a live view of the calls in flight."""

    def __init__(self, manifest: Manifest, readings: ReadingTracker, in_flight: Collection[InFlightCall]) -> None:
        self.rule_index = checks.RuleIndex(manifest)
        self._manifest, self._readings, self._in_flight = manifest, readings, in_flight

    def check_call(self, call: InFlightCall) -> Iterator[Diagnostic]:
        """Yield every reason to reject `call`, which is not in flight yet."""
        skill, args, state = call.authorisation.skill, call.authorisation.args, call.dispatch_state
        scope, next_state = checks.build_call_scope(skill, args), {**state, **call.success_changes}
        if capability := self._manifest.capabilities.get(skill.name):
            for old_value in list_possible_values(skill.name, state, self._in_flight):
                if not checks.is_step_allowed(capability, old_value, args["value"]):
                    message = checks.format_step_error(capability, old_value, args["value"])
                    yield Diagnostic("step_too_large", message, path="value")
                    break
        for precondition in skill.preconditions:
            yield from self._check_constraint(skill, precondition, state, scope)
        yield from find_effect_errors(self._manifest, skill, state, scope)
        for rule in self.rule_index.find_rules(call.success_changes):
            yield from self._check_constraint(skill, rule, next_state, scope)
        if call.success_changes:
            yield from self._check_interference(skill, state, next_state)

    def check_readings(self, condition: Expression, state: State, scope: Scope) -> Diagnostic | None:
        """Return a `stale_state` diagnostic if a missing reading or transform leaves `condition` unknown."""
        if evaluate_expression(condition, state, scope) is UNKNOWN:
            keys = checks.find_read_keys(self._manifest, condition, scope)
            if explanation := self._explain_missing_readings(keys):
                text = f"{condition} cannot be decided. {explanation}"
                return Diagnostic("stale_state", SpeakableMessage(text, "{}", explanation))
            if (error := find_evaluation_error(condition, state, scope)) and error.code == "stale_state":
                return error  # A transform is missing.
        return None

    def _check_constraint(
        self, skill: Skill, constraint: Expression | Rule, state: State, scope: Scope
    ) -> Iterator[Diagnostic]:
        condition = constraint.always if isinstance(constraint, Rule) else constraint
        if (values := self._find_counterexample(condition, state, scope)) is None:
            return
        if error := find_evaluation_error(condition, {**state, **values}, scope):
            subject = "A rule" if isinstance(constraint, Rule) else f"A precondition of {skill.name}"
            yield Diagnostic(error.code, f"{subject} cannot be evaluated. {error.message}")
            return
        stale_error = self.check_readings(condition, state, scope)
        fix_hint = self._explain_missing_readings(values) if stale_error else ""
        cause = self._format_pending_calls(values, state)
        reported_values = values | checks.find_read_arguments(condition, scope)
        yield checks.build_violation(self._manifest, skill, scope, constraint, reported_values, cause, fix_hint)
        if stale_error:
            yield stale_error

    def _check_interference(self, skill: Skill, state: State, next_state: State) -> Iterator[Diagnostic]:
        """Yield an error for each precondition of a call in flight that the effects of `skill` falsify."""
        for other in (call.authorisation for call in self._in_flight if not call.is_unconfirmed):
            scope = checks.build_call_scope(other.skill, other.args)
            for condition in other.skill.preconditions:
                if is_satisfied(condition, state, scope) and not is_satisfied(condition, next_state, scope):
                    cause = f"{skill.name} would undo {condition}, a precondition of {other.skill.name}"
                    yield Diagnostic("precondition_unmet", f"{cause}, which is still running. Run them in sequence.")

    def _find_counterexample(self, condition: Expression, state: State, scope: Scope) -> Changes | None:
        """Return a combination of current and pending values that does not satisfy `condition`, if there is one."""
        if not self._in_flight and is_satisfied(condition, state, scope):
            return None
        keys = checks.find_read_keys(self._manifest, condition, scope)
        choices = {key: list_possible_values(key, state, self._in_flight) for key in keys}
        if math.prod(map(len, choices.values())) > _MAX_COMBINATIONS:
            choices = {key: values if len(values) == 1 else [UNKNOWN] for key, values in choices.items()}
        combinations = (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))
        return next(
            (values for values in combinations if not is_satisfied(condition, {**state, **values}, scope)), None
        )

    def _format_pending_calls(self, values: Changes, state: State) -> str:
        """Return a clause that names the calls in flight which write the keys where `values` differs from `state`."""
        keys = {key for key, value in values.items() if not is_same_value(value, state.get(key, UNKNOWN))}
        names = [call.authorisation.skill.name for call in self._in_flight if keys & call.success_changes.keys()]
        return f"with {' and '.join(names)} in flight, " if names else ""

    def _explain_missing_readings(self, keys: Collection[str]) -> str:
        variables = self._manifest.variables_by_key
        missing_keys = sorted(key for key in keys if key not in self._readings.values and variables[key].is_sensed)
        explanations = list(map(self._readings.explain_missing_reading, missing_keys[:3]))
        return SpeakableMessage(" ".join(explanations), "{}", explanations)
