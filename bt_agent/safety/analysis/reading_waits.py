"""Bound the time that a node may wait for a reading of sensed state, before it tests, computes or calls."""

from collections.abc import Collection, Iterable

from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.safety.analysis.ground_calls import GroundCall
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.checks import find_read_keys
from bt_agent.safety.readings import READING_TIMEOUT, get_max_wait


class ReadingWaits:
    """Any reading may be missing. One may also be outdated, if one of `skill_names` has an effect on it."""

    def __init__(self, manifest: Manifest, skill_names: Iterable[str]) -> None:
        self._sensed_keys = manifest.sensed_keys
        self._affected_names = {name for skill in skill_names for name in manifest.sensed_targets.get(skill, ())}
        self.outdated_seconds = {
            key: get_max_wait(manifest.state[name])
            for name in self._affected_names
            for key, _ in manifest.iter_members(name)
        }
        rules = manifest.rules if self._sensed_keys else ()
        self._rule_keys = [key for rule in rules for key in find_read_keys(manifest, rule.always, {})]
        self._manifest = manifest
        self._call_keys: dict[GroundCall, Collection[str]] = {}

    def find_sensed_keys(self, node: IRNode) -> Collection[str]:
        """Return the sensed keys that `node` itself reads. A call also reads those of its preconditions and rules."""
        keys: Collection[str] = ()
        if (call := node.call) and not call.is_stop_value:
            if call not in self._call_keys:
                precondition_keys = (key for condition in call.preconditions for key in condition.slots)
                self._call_keys[call] = self._sensed_keys.intersection(
                    [*precondition_keys, *call.operand_slots, *self._rule_keys]
                )
            keys = self._call_keys[call]
        return self._sensed_keys.intersection([*node.read_keys, *keys]) if node.read_keys else keys

    def get_outdated_wait(self, keys: Iterable[str]) -> float:
        return max((self.outdated_seconds.get(key, 0) for key in keys), default=0)

    def compute_wait(self, node: IRNode, watcher_wait: float) -> float:
        """Return the maximum wait in seconds. A call also waits `watcher_wait` for the conditions that pre-empt it."""
        watcher_wait = watcher_wait if node.call else 0
        if not (self._sensed_keys and (keys := self.find_sensed_keys(node))):
            return watcher_wait + (READING_TIMEOUT if self._may_await_transform(node.call) else 0)
        return READING_TIMEOUT + max(self.get_outdated_wait(keys), watcher_wait)

    def can_outdate(self, skill: Skill) -> bool:
        return not self._affected_names.isdisjoint(self._manifest.sensed_targets.get(skill.name, ()))

    def _may_await_transform(self, call: GroundCall | None) -> bool:
        return bool(call and call.is_rejectable and self._manifest.uses_tf and self._manifest.has_position(call.skill))
