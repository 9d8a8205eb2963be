"""React, on the control thread, to readings that violate a rule or a running call's invariant."""

from bt_agent.diagnostics import Diagnostic, SpeakableMessage
from bt_agent.execution.goal_tracker import INVARIANT_VIOLATED, GoalTracker
from bt_agent.execution.record_buffer import RecordBuffer
from bt_agent.expressions.evaluation import is_satisfied
from bt_agent.expressions.values import UNKNOWN
from bt_agent.manifest.manifest import Manifest, Rule
from bt_agent.robots.protocol import Failure
from bt_agent.safety.checks import build_call_scope, find_read_keys, format_values
from bt_agent.safety.gate import Gate


class RuntimeMonitors:
    def __init__(self, manifest: Manifest, gate: Gate, goals: GoalTracker, records: RecordBuffer) -> None:
        self._manifest, self._gate, self._goals, self._records = manifest, gate, goals, records
        self._violations: dict[Rule, Diagnostic] = {}
        # The conditions of the rules that were monitored before a reload. They get no time for a first reading.
        self._established_conditions: set[str] = set()

    def apply_manifest(self, manifest: Manifest, are_readings_due: bool) -> None:
        if are_readings_due:
            self._established_conditions = {str(rule.always) for rule in self._manifest.rules}
        self._manifest = manifest

    def find_new_violations(self, are_readings_due: bool) -> list[Diagnostic]:
        """Return the rules newly violated since the last call. A missing reading counts if `are_readings_due`."""
        previous, violations = self._violations, self._gate.find_rule_violations().items()
        self._violations = {
            rule: item
            for rule, item in violations
            if are_readings_due or item.code != "stale_state" or str(rule.always) in self._established_conditions
        }
        return [diagnostic for rule, diagnostic in self._violations.items() if rule not in previous]

    def enforce_invariants(self) -> list[Diagnostic]:
        """Cancel each goal whose invariant does not hold. Return a diagnostic for each that lacks a reading."""
        stale_readings: list[Diagnostic] = []
        for goal in self._goals.active.values():
            skill = goal.authorisation.skill
            if not skill.invariants or goal.phase == "cancelling":
                continue
            state, scope = self._gate.get_evaluation_state(), build_call_scope(skill, goal.authorisation.args)
            if condition := next((item for item in skill.invariants if not is_satisfied(item, state, scope)), None):
                values = {key: state.get(key, UNKNOWN) for key in find_read_keys(self._manifest, condition, scope)}
                text = f"The invariant {condition} stopped holding, with {format_values(values)}."
                message = SpeakableMessage(text, "I can only go on while {:true}", (condition, scope))
                self._goals.cancel_goal(goal, Failure(message, INVARIANT_VIOLATED))
                self._records.record_state(state)
                stale_readings += filter(None, [self._gate.check_readings(condition, state, scope)])
        return stale_readings
