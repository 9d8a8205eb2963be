"""The values that believed state may have, for the formulas that read it. Each value gives a node one variant."""

from collections.abc import Iterable
from dataclasses import dataclass

from bt_agent.expressions.values import UNKNOWN, State, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.analysis.domain import to_value_key
from bt_agent.safety.analysis.ground_calls import GroundCall
from bt_agent.safety.symbolic_values import is_symbolic

_MAX_VALUES = 32
_MAX_UPDATES = 4  # `speed: {value: "${speed + 0.1}"}` would add a value in every iteration.


@dataclass(frozen=True, slots=True, eq=False)
class OtherValues:
    """Stands for every value of a slot except `excluded`."""

    excluded: list[Value]


class StateValues:
    """Grows with each iteration of inlining, since a folded formula may be written back to the state."""

    def __init__(self, manifest: Manifest, state: State) -> None:
        self.values_by_key: dict[str, list[Value]] = {}
        self._manifest, self._state = manifest, state
        self._incomplete_keys: set[str] = set()
        self._update_count = 0

    def list_choices(self, key: str) -> list[Value]:
        """Return the known values of the believed `key`, followed by `OtherValues` if it may have others."""
        if key not in self.values_by_key:
            self.values_by_key[key] = [self._state.get(key, UNKNOWN)]
        values = self.values_by_key[key]
        return [*values, OtherValues(values)] if key in self._incomplete_keys else values

    def add_writes(self, calls: Iterable[GroundCall]) -> bool:
        """Add the values that `calls` may write. Return whether the choices have changed."""
        has_changed = False
        for call in calls if self.values_by_key else ():
            _, success, failure = call.list_writes()
            capability = self._manifest.capabilities.get(call.skill.name)
            resets = (
                [(capability.id, capability.stop_value)] if capability and capability.stop_value is not None else []
            )
            for key, value in (*success, *failure, *resets):
                has_changed |= key in self.values_by_key and self._add_value(key, value)
        self._update_count += has_changed
        return has_changed

    def _add_value(self, key: str, value: Value) -> bool:
        values = self.values_by_key[key]
        if to_value_key(value) in map(to_value_key, values):
            return False
        if not is_symbolic(value) and len(values) < _MAX_VALUES and self._update_count < _MAX_UPDATES:
            values.append(value)
            return True
        is_new = key not in self._incomplete_keys
        self._incomplete_keys.add(key)
        return is_new
