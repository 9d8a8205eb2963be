"""Calls that are authorised and not known to have ended."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bt_agent.expressions.values import UNKNOWN, State, Value, is_same_value
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.authorisation import CallAuthorisation
from bt_agent.safety.effects import Changes


@dataclass(slots=True)
class InFlightCall:
    """A call with its predicted state changes for each outcome."""

    authorisation: CallAuthorisation
    dispatch_state: State
    success_changes: Changes
    failure_changes: Changes
    dispatch_time: float
    is_unconfirmed: bool = False
    # The values that were invalidated when the call became unconfirmed. `on_failure: unchanged` restores them.
    invalidated_values: Changes = field(default_factory=dict)
    # The keys whose declaration a reload has changed since dispatch. The call's outcome leaves them unknown.
    redeclared_keys: set[str] = field(default_factory=set)

    def apply_manifest(self, previous: Manifest, manifest: Manifest) -> None:
        """Drop the keys that `manifest` has removed, and note those that it declares differently from `previous`."""
        variables = manifest.variables_by_key
        for changes in (self.success_changes, self.failure_changes, self.invalidated_values):
            for key in changes.keys() - variables.keys():
                del changes[key]
        if self.authorisation.skill.name not in manifest.capabilities:  # A stop value stays valid.
            self.redeclared_keys |= {key for key in variables if variables[key] != previous.variables_by_key.get(key)}


def list_possible_values(key: str, state: State, calls: Iterable[InFlightCall]) -> list[Value]:
    """Return the value of `key` in `state`, followed by the distinct values that `calls` set on success."""
    values = [state.get(key, UNKNOWN)]
    for call in calls:
        if key in call.success_changes and not any(is_same_value(call.success_changes[key], value) for value in values):
            values.append(call.success_changes[key])
    return values
