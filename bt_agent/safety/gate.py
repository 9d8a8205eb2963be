"""The gate: authorises or rejects each call at dispatch, against the tracked state."""

import logging
from collections.abc import Callable
from dataclasses import replace
from uuid import uuid4

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.syntax import Expression
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Scope, State, is_same_value
from bt_agent.geometry.transform import TransformLookup
from bt_agent.manifest.manifest import Manifest, Rule
from bt_agent.manifest.skills import Skill
from bt_agent.safety.authorisation import CallAuthorisation, CallRejection
from bt_agent.safety.call_checker import CallChecker
from bt_agent.safety.checks import build_call_scope, find_read_keys
from bt_agent.safety.effects import find_effect_read_keys
from bt_agent.safety.monitors import RuleMonitor
from bt_agent.safety.readings import ReadingTracker
from bt_agent.safety.state_store import StateStore
from bt_agent.safety.state_tracker import StateTracker
from bt_agent.safety.zones import ZoneChecker

__all__ = ["CallAuthorisation", "CallRejection", "Gate"]

logger = logging.getLogger(__name__)


class Gate(StateTracker):
    """Not thread-safe. The caller waits for `get_ready_time` and for the skill's resources before each call."""

    def __init__(
        self,
        manifest: Manifest,
        clock: Callable[[], float],
        store: StateStore | None = None,
        readings: ReadingTracker | None = None,
        look_up_transform: TransformLookup | None = None,
    ) -> None:
        super().__init__(manifest, clock, store, readings, look_up_transform)
        self._checker = CallChecker(manifest, self.readings, self._in_flight.values())
        self._monitor = RuleMonitor(manifest, self.readings)

    def apply_manifest(self, manifest: Manifest) -> None:
        super().apply_manifest(manifest)
        self._checker = CallChecker(manifest, self.readings, self._in_flight.values())
        self._monitor = RuleMonitor(manifest, self.readings)

    @property
    def has_monitored_rules(self) -> bool:
        return bool(self._monitor.rules)

    def authorise_call(self, skill: Skill, args: Scope) -> CallAuthorisation | CallRejection:
        """Check a call. An authorisation is saved before it is returned, and must be passed to `apply_outcome`."""
        decision = self._decide_call(skill, args)
        if isinstance(decision, CallRejection):
            logger.debug("Rejected a call of %s: %s", skill.name, decision.diagnostics[0].code)
        else:
            logger.debug("Authorised goal %s of %s", decision.goal, skill.name)
        return decision

    def authorise_stop_value(self, skill: Skill) -> CallAuthorisation:
        """Authorise the stop value of the setpoint `skill`, without checks and even if it cannot be saved."""
        authorisation = CallAuthorisation(uuid4(), skill, {"value": self._manifest.capabilities[skill.name].stop_value})
        self._register_call(self._predict_call(authorisation))
        return authorisation

    def is_stop_value(self, skill: Skill, args: Scope) -> bool:
        capability = self._manifest.capabilities.get(skill.name)
        if capability is None or capability.stop_value is None:
            return False
        validator = ValueValidator()
        value = validator.validate_fields(args, skill.input_schema).get("value")
        return not validator.diagnostics and is_same_value(value, capability.stop_value)

    def find_rule_violations(self) -> dict[Rule, Diagnostic]:
        """Return the monitored rules that are violated, or that a missing reading leaves unknown."""
        if not self._monitor.rules:
            return {}
        pending_changes = [call.success_changes for call in self._in_flight.values() if not call.is_unconfirmed]
        return self._monitor.find_violations(self.get_evaluation_state(), pending_changes)

    def check_readings(self, condition: Expression, state: State, scope: Scope) -> Diagnostic | None:
        """Return a `stale_state` diagnostic if a missing reading leaves `condition` unknown."""
        return self._checker.check_readings(condition, state, scope)

    def is_outdated(self, condition: Expression, scope: Scope) -> bool:
        """Return whether `condition` reads a sensed key that has had no reading since an effect on it."""
        awaited_keys = self.readings.awaited_keys
        return bool(awaited_keys) and not awaited_keys.isdisjoint(find_read_keys(self._manifest, condition, scope))

    def is_call_outdated(self, skill: Skill, args: Scope) -> bool:
        """Return whether `is_outdated` holds for a precondition of the call, or for a rule that applies to it."""
        scope = build_call_scope(skill, args)
        changed_keys = [key for target in skill.effects for key, _ in self._manifest.iter_members(target.name)]
        rules = (*self._checker.rule_index.find_rules(changed_keys), *self.find_rule_violations())
        conditions = (*skill.preconditions, *(rule.always for rule in rules))
        effect_keys = find_effect_read_keys(self._manifest, skill, scope) if self.readings.awaited_keys else []
        is_effect_outdated = not self.readings.awaited_keys.isdisjoint(effect_keys)
        return is_effect_outdated or any(self.is_outdated(condition, scope) for condition in conditions)

    def _decide_call(self, skill: Skill, args: Scope) -> CallAuthorisation | CallRejection:
        validator, zone_checker = ValueValidator(), ZoneChecker(self._manifest, skill, self.transforms)
        canonical_args = validator.validate_fields(args, skill.input_schema)
        if validator.diagnostics:
            return CallRejection(tuple(validator.diagnostics))
        if self.is_stop_value(skill, canonical_args):
            return self.authorise_stop_value(skill)
        canonical_args = zone_checker.check_arguments(canonical_args)
        zone_checker.check_ids(canonical_args, self.poses)
        zone_checker.check_motion(canonical_args)
        if transform_errors := zone_checker.transform_errors[:1]:
            rejection = CallRejection((*zone_checker.diagnostics, *transform_errors))
            return replace(rejection, is_fatal=rejection.needs_reading, needs_transform=self._manifest.uses_tf)
        call = self._predict_call(CallAuthorisation(uuid4(), skill, canonical_args))
        errors = (*zone_checker.diagnostics, *self._checker.check_call(call))
        violations = self.find_rule_violations()
        for rule in self._checker.rule_index.find_rules(call.success_changes) if violations and not errors else ():
            violations.pop(rule, None)  # The call's effects restore this rule.
        if errors or violations:
            rejection = CallRejection((*errors, *violations.values()))
            return replace(rejection, is_fatal=bool(violations) or rejection.needs_reading)
        if save_error := self._register_call(call):
            self._unregister_call(call)
            return CallRejection((save_error,))
        return call.authorisation
