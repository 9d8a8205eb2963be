"""Track the robot's state through readings, operator overrides and call outcomes, and persist it."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal
from uuid import UUID

from bt_agent.diagnostics import Diagnostic, InvalidError, suggest_name
from bt_agent.expressions.quantities import attach_units
from bt_agent.expressions.syntax import TRANSFORMS
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import UNKNOWN, Scope, Value, is_same_value
from bt_agent.geometry.cache import TransformCache
from bt_agent.geometry.transform import TransformLookup
from bt_agent.manifest.changes import find_changed_sensors, find_moved_keys, get_member_poses
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.safety.authorisation import CallAuthorisation
from bt_agent.safety.checks import build_call_scope
from bt_agent.safety.effects import Changes, compute_failure_changes, compute_success_changes, find_effect_read_keys
from bt_agent.safety.external_values import coerce_outputs, coerce_value
from bt_agent.safety.in_flight import InFlightCall, list_possible_values
from bt_agent.safety.poses import KnownPoses, extract_poses, merge_poses
from bt_agent.safety.readings import ReadingTracker
from bt_agent.safety.state_store import Record, StateStore, serialise_changes

logger = logging.getLogger(__name__)

# `unconfirmed`: the goal may still be running. `forgotten`: it has ended with an unknown result.
type CallOutcome = Literal["succeeded", "failed", "cancelled", "unconfirmed", "forgotten"]


class StateTracker:
    """The believed and sensed state, the known poses, and the calls in flight. Not thread-safe."""

    def __init__(
        self,
        manifest: Manifest,
        clock: Callable[[], float],
        store: StateStore | None,
        readings: ReadingTracker | None,
        look_up_transform: TransformLookup | None,
    ) -> None:
        self._manifest, self._clock, self._store = manifest, clock, store
        initial_state = self._load_state()
        self._believed = self._select_believed(initial_state)
        self.readings = readings or ReadingTracker(manifest, clock)
        self.readings.values |= {key: value for key, value in initial_state.items() if key not in self._believed}
        self.poses: KnownPoses = dict(store.saved.poses) if store else {}  # Oldest first.
        # Whether an earlier process died during a run, or could not deliver a setpoint.
        self.is_stop_due = False
        # `time`, for preconditions, by `BuiltinVariable.key`. The executor sets it.
        self.builtin_values: dict[str, Value] = {}
        self.transforms = TransformCache(look_up_transform or manifest.static_transforms.look_up_transform)
        self._in_flight: dict[UUID, InFlightCall] = {}
        self._last_send_times: dict[str, float] = {}
        self._orphaned_calls: list[CallAuthorisation] = []
        self._endpoints: dict[str, frozenset[str]] = {}
        if store:
            self._recover_calls(store)
            self._save_member_poses()

    @property
    def has_saved_state(self) -> bool:
        return self._store is not None

    def apply_manifest(self, manifest: Manifest) -> None:
        """Continue under `manifest`. A believed value that has lost its meaning becomes unknown, never initial."""
        previous, self._manifest = self._manifest, manifest
        moved_keys = find_moved_keys(manifest, self._believed, get_member_poses(previous))
        self._save_member_poses()
        loaded, values = self._select_believed(self._load_state()), Changes()
        for key, variable in manifest.variables_by_key.items():
            old = previous.variables_by_key.get(key)
            if old and not (old.is_sensed or variable.is_sensed):
                is_kept = key in self._believed and key not in moved_keys and old.units == variable.units
                values[key] = coerce_value(self._believed[key], variable) if is_kept else UNKNOWN
        self._believed = {key: value for key, value in (loaded | values).items() if value is not UNKNOWN}
        if changes := {key: value for key, value in values.items() if value != loaded.get(key, UNKNOWN)}:
            self._save_record(serialise_changes(changes))
        self.readings.apply_manifest(manifest, find_changed_sensors(previous, manifest))
        for call in self._in_flight.values():
            call.apply_manifest(previous, manifest)

    def get_state(self) -> dict[str, Value]:
        """Return the known believed values and the fresh readings."""
        self.readings.expire_readings()
        return self._believed | self.readings.values

    def get_evaluation_state(self) -> dict[str, Value]:
        """Return all that an expression may read: `get_state`, the built-in variables and the transforms."""
        return self.get_state() | self.builtin_values | {TRANSFORMS.key: self.transforms}

    def get_ready_time(self, skill: Skill) -> float:
        """Return the earliest time at which `min_interval` allows the next call of `skill`."""
        return self._last_send_times.get(skill.name, -math.inf) + (skill.safety_limits.min_interval or 0.0)

    def is_setpoint_at(self, name: str, expected: Value) -> bool:
        """Return whether the setpoint `name` equals `expected` after any subset of the calls in flight."""
        values = list_possible_values(name, self._believed, self._in_flight.values())
        return all(is_same_value(value, expected) for value in values)

    def is_at_stop_value(self, skill: Skill) -> bool:
        return self.is_setpoint_at(skill.name, self._manifest.capabilities[skill.name].stop_value)

    def observe_value(self, key: str, value: Value, age: float = 0.0) -> None:
        """Record an observation that is `age` seconds old. A `value` of the wrong type makes `key` unknown."""
        if (variable := self._manifest.variables_by_key.get(key)) and variable.is_sensed:
            self.readings.record_reading(key, value, age)
        elif variable:
            self._apply_changes({key: coerce_value(value, variable)})

    def override_value(self, key: str, value: Value) -> None:
        """Set the believed variable `key` to `value` or `UNKNOWN`, as an operator override. Raises InvalidError."""
        variables, validator = self._manifest.variables_by_key, ValueValidator()
        if key not in variables:
            message = f"{key} is not declared; {suggest_name(key, variables)}"
            raise InvalidError(Diagnostic("undefined_reference", message))
        if variables[key].is_sensed:
            message = f"{key} is sensed, so only a reading of {variables[key].source} can set it."
            raise InvalidError(Diagnostic("wrong_type", message))
        changes = {key: value if value is UNKNOWN else validator.validate_value(value, variables[key], key)}
        if validator.diagnostics:
            raise InvalidError(*validator.diagnostics)
        goals: Record = {}
        for call in self._in_flight.values():
            if call.is_unconfirmed:
                call.success_changes.pop(key, None)
                call.failure_changes.pop(key, None)
                goals |= self._serialise_call(call)
        self._apply_changes(changes)
        logger.info("Overrode %s with %s", key, changes[key])
        # The override also covers a restart of the driver that this process has yet to discover.
        endpoints = {key: sorted(self._endpoints.get(key, ()))} if key in self._manifest.capabilities else {}
        if error := self._save_record(serialise_changes(changes) | {"goals": goals, "endpoints": endpoints}):
            raise InvalidError(error)

    def update_endpoints(self, skill_name: str, ids: frozenset[str]) -> frozenset[str]:
        """Save the `ids` of a skill's subscribers or servers. Return the previous ids, also from an earlier process."""
        saved_ids = self._store.saved.endpoints.get(skill_name, ()) if self._store else ()
        previous_ids, self._endpoints[skill_name] = self._endpoints.get(skill_name, frozenset(saved_ids)), ids
        if ids != previous_ids:
            self._save_record({"endpoints": {skill_name: sorted(ids)}})
        return previous_ids

    def clear_stop_due(self) -> None:
        """Clear `is_stop_due`, once the stop values are authorised: their own goals stay on disk until delivered."""
        self.is_stop_due = False
        self._save_record({"stop_due": False})

    def list_orphaned_calls(self) -> list[CallAuthorisation]:
        """Return the calls that an earlier process left in flight. The caller cancels each and applies its outcome."""
        return [authorisation for authorisation in self._orphaned_calls if authorisation.goal in self._in_flight]

    def apply_outcome(
        self, authorisation: CallAuthorisation, outcome: CallOutcome, outputs: Scope | None = None
    ) -> dict[str, Value]:
        """Apply the state changes for the `outcome` of a call, and return the `outputs` that a tree may bind."""
        call, skill = self._in_flight.get(authorisation.goal), authorisation.skill
        if call is None:
            return {}
        valid_outputs: dict[str, Value] = {}
        record: Record = {} if outcome == "unconfirmed" else {"ended": str(authorisation.goal)}
        if outcome in ("unconfirmed", "forgotten"):
            changes = dict.fromkeys(call.success_changes | call.failure_changes, UNKNOWN)
        elif outcome == "succeeded":
            valid_outputs = coerce_outputs(skill, outputs or {})
            scope = {name: attach_units(value, skill.output_schema[name]) for name, value in valid_outputs.items()}
            scope |= build_call_scope(skill, authorisation.args)
            success_changes = compute_success_changes(self._manifest, skill, call.dispatch_state, scope)
            changes = call.invalidated_values | success_changes
            if poses := extract_poses(skill.output_schema, valid_outputs):
                merge_poses(self.poses, poses)
                record["poses"] = poses
        else:
            changes = call.invalidated_values | call.failure_changes
        changes |= dict.fromkeys(call.redeclared_keys & changes.keys(), UNKNOWN)
        if skill.has_relative_effects:
            changes |= dict.fromkeys(self._find_lost_updates(call, changes), UNKNOWN)
        previous_values = {key: self._believed[key] for key in changes if key in self._believed}
        self._apply_changes(believed_changes := self._select_believed(changes))
        self.readings.await_readings(changes, call.dispatch_time)
        if outcome != "unconfirmed":
            del self._in_flight[authorisation.goal]
        elif not call.is_unconfirmed:
            call.is_unconfirmed, call.invalidated_values = True, previous_values
        self._save_record(serialise_changes(believed_changes) | record)
        return valid_outputs

    def _find_lost_updates(self, call: InFlightCall, changes: Changes) -> list[str]:
        """Return the keys that `call` computes from their own value at dispatch, which has changed since."""
        skill, current = call.authorisation.skill, self._believed | call.invalidated_values
        read_keys = find_effect_read_keys(self._manifest, skill, build_call_scope(skill, call.authorisation.args))
        return [
            key
            for key in self._select_believed(changes).keys() & read_keys
            if not is_same_value(current.get(key, UNKNOWN), call.dispatch_state.get(key, UNKNOWN))
        ]

    def _predict_call(self, authorisation: CallAuthorisation) -> InFlightCall:
        """Return the call with the changes that it would make from the current state."""
        skill, state = authorisation.skill, self.get_evaluation_state()
        scope = build_call_scope(skill, authorisation.args)
        success_changes = compute_success_changes(self._manifest, skill, state, scope)
        failure_changes = compute_failure_changes(self._manifest, skill, state, scope)
        return InFlightCall(authorisation, state, success_changes, failure_changes, self._clock())

    def _register_call(self, call: InFlightCall) -> Diagnostic | None:
        """Add `call` to the calls in flight. Return an error if it could not be saved."""
        skill = call.authorisation.skill
        self._in_flight[call.authorisation.goal] = call
        self._last_send_times[skill.name] = self._clock()
        send_record = {"sent": {skill.name: time.time()}} if skill.safety_limits.min_interval else {}
        return self._save_record({"goals": self._serialise_call(call)} | send_record) if self._store else None

    def _unregister_call(self, call: InFlightCall) -> None:
        """Remove a `call` that was never sent."""
        del self._in_flight[call.authorisation.goal]
        self._save_record({"ended": str(call.authorisation.goal)})

    def _recover_calls(self, store: StateStore) -> None:
        """Restore the send times, and adopt the saved goals that may still be running."""
        now = self._clock()
        for name, unix_time in store.saved.sent.items():
            self._last_send_times[name] = now - max(time.time() - unix_time, 0.0)
        if store.saved.goals:
            self._save_record({"stop_due": True})
        self.is_stop_due = store.saved.stop_due
        for goal, record in list(store.saved.goals.items()):
            skill = self._manifest.skills.get(record["skill"])
            kind = skill and skill.interface.type
            if skill and (kind in {"action", "python"} or (kind == "service" and skill.resources)):
                with suppress(ValueError):
                    authorisation = CallAuthorisation(UUID(goal), skill, record["args"])
                    call = replace(self._predict_call(authorisation), failure_changes={}, is_unconfirmed=True)
                    self._in_flight[authorisation.goal] = call
                    self._orphaned_calls.append(authorisation)
                    continue
            self._save_record({"ended": goal})

    def _load_state(self) -> dict[str, Value]:
        """Return the state with which a new process starts."""
        manifest, store = self._manifest, self._store
        return store.saved.get_believed_state(manifest) if store else manifest.get_initial_state()

    def _save_member_poses(self) -> None:
        if self._store and (record := self._store.build_pose_record(self._manifest)):
            self._save_record(record)

    def _select_believed(self, changes: Changes) -> Changes:
        return {key: value for key, value in changes.items() if not self._manifest.variables_by_key[key].is_sensed}

    def _apply_changes(self, changes: Changes) -> None:
        for key, value in changes.items():
            for call in self._in_flight.values():
                call.invalidated_values.pop(key, None)
            if value is UNKNOWN:
                self._believed.pop(key, None)
            else:
                self._believed[key] = value

    def _serialise_call(self, call: InFlightCall) -> Record:
        authorisation = call.authorisation
        keys = list(self._select_believed(call.success_changes | call.failure_changes))
        return {str(authorisation.goal): {"skill": authorisation.skill.name, "args": authorisation.args, "keys": keys}}

    def _save_record(self, record: Record) -> Diagnostic | None:
        """Append `record` to the store, if there is one. Return an error if the write fails."""
        try:
            if self._store:
                self._store.append_record(record)
        except OSError as error:
            message = f"The robot's state cannot be saved: {error.strerror}. Free disk space, or change BT_AGENT_HOME."
            return Diagnostic("precondition_unmet", message)
        return None
