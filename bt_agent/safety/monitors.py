"""Monitor the rules that read sensed state or tf, which can be violated without any call."""

import math
from collections.abc import Sequence

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, SpeakableMessage
from bt_agent.expressions.evaluation import evaluate_expression, find_evaluation_error, is_satisfied
from bt_agent.expressions.syntax import TRANSFORMS, walk_expression
from bt_agent.expressions.values import UNKNOWN, State
from bt_agent.manifest.manifest import Manifest, Rule
from bt_agent.safety.checks import find_read_keys, format_rule, format_values
from bt_agent.safety.effects import Changes
from bt_agent.safety.readings import ReadingTracker


class RuleMonitor:
    """`rules` are the monitored rules, each with the state keys that it reads."""

    def __init__(self, manifest: Manifest, readings: ReadingTracker) -> None:
        self._manifest, self._readings = manifest, readings
        self._sensed_keys = {key for key, variable in manifest.variables_by_key.items() if variable.is_sensed}
        indexed = ((rule, find_read_keys(manifest, rule.always, {})) for rule in manifest.rules)
        self.rules = [
            (rule, keys)
            for rule, keys in indexed
            if not self._sensed_keys.isdisjoint(keys) or TRANSFORMS in walk_expression(rule.always)
        ]

    def find_violations(self, state: State, pending_changes: Sequence[Changes]) -> dict[Rule, Diagnostic]:
        """Return the violated rules, with the `pending_changes` of the calls in flight applied to believed state."""
        believed = {
            key: value
            for changes in pending_changes
            for key, value in changes.items()
            if key not in self._sensed_keys and value is not UNKNOWN
        }
        state = {**state, **believed}
        return {
            rule: diagnostic
            for rule, keys in self.rules
            if not is_satisfied(rule.always, state, {})
            if not self._is_in_transition(rule, keys, state, pending_changes)
            if (diagnostic := self._diagnose_violation(rule, keys, state))
        }

    def _is_in_transition(self, rule: Rule, keys: list[str], state: State, pending_changes: Sequence[Changes]) -> bool:
        """Return whether one call changes a believed and a sensed key of `rule`, and its reading is still due."""
        believed_keys = set(keys) - self._sensed_keys
        return any(
            is_satisfied(rule.always, {**state, **changes}, {})
            for changes in (*pending_changes, *self._readings.unconfirmed_changes)
            if not believed_keys.isdisjoint(changes)
        )

    def _diagnose_violation(self, rule: Rule, keys: list[str], state: State) -> Diagnostic | None:
        """Return None if the rule is undecided only because a failed call left believed state unknown."""
        subject = f"The rule {format_rule(rule)}"
        if error := find_evaluation_error(rule.always, state, {}):
            code: DiagnosticCode = "stale_state" if error.code == "stale_state" else "rule_violated"
            return Diagnostic(code, f"{subject} cannot be evaluated. {error.message}")
        if evaluate_expression(rule.always, state, {}) is not False:
            unknown_keys = [key for key in keys if key not in state]
            if missing_key := next((key for key in unknown_keys if key in self._sensed_keys), None):
                explanation = self._readings.explain_missing_reading(missing_key)
                text = f"{subject} cannot be checked. {explanation}"
                return Diagnostic(
                    "stale_state", SpeakableMessage(text, "I cannot check {:rule}. {}", rule, explanation)
                )
            is_nan = not unknown_keys and any(state[key] in (-math.inf, math.inf) for key in keys)  # As `inf - inf`.
            if self._manifest.capabilities.keys().isdisjoint(unknown_keys) and not is_nan:
                return None
        values = {key: state.get(key, UNKNOWN) for key in keys}
        text = f"{subject} is violated{f', with {format_values(values)}' if values else ''}."
        template = "{:rule} is broken: {:state}" if values else "{:rule} is broken"
        return Diagnostic("rule_violated", SpeakableMessage(text, template, rule, values))
