"""Constant propagation over blackboard keys. A propagated literal is parsed as the type of the port that reads it."""

import re
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import chain, count
from typing import NamedTuple

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference
from bt_agent.tree.xml.control_flow import (
    can_interleave_children,
    can_restart_child,
    can_switch_branch,
    has_steps_after,
    is_dominator,
)
from bt_agent.tree.xml.inlining import BlackboardKey, InlinedNode
from bt_agent.tree.xml.script_operators import UNKNOWN_TYPE, ScriptType

# A key with this many writes that may reach one read is kept as a variable.
MAX_REACHING_WRITES = 50


class BlackboardWrite(NamedTuple):
    """A write by `node`. `value` is a literal, a key that is copied, or None for an output or a computed value."""

    node: InlinedNode
    value: str | BlackboardKey | None


def _get_start(write: BlackboardWrite) -> int:
    return write.node.start


@dataclass
class Blackboard:
    """The writes and identifiers of all keys. Every write must be recorded, in pre-order, before the first read."""

    inputs: Collection[str]
    reserved_names: set[str]  # Includes the names that the main tree may use, which no other key is given.
    writes: dict[BlackboardKey, list[BlackboardWrite]] = field(default_factory=dict)
    assignments: dict[InlinedNode, dict[BlackboardKey, str | BlackboardKey]] = field(default_factory=dict)
    # The assigned keys that are not constant at some read, each with the type of a port that reads it.
    variables: dict[BlackboardKey, ValueType | None] = field(default_factory=dict)
    types: dict[BlackboardKey, ScriptType] = field(default_factory=dict)  # Of the values that are written.
    computed_keys: set[BlackboardKey] = field(default_factory=set)  # Those that a script assigns from other keys.
    _assigned_keys: set[BlackboardKey] = field(default_factory=set)
    _identifiers: dict[BlackboardKey, str] = field(default_factory=dict)

    def record_write(
        self,
        node: InlinedNode,
        key: BlackboardKey | str,
        value: str | BlackboardKey | None = None,
        value_type: ScriptType = UNKNOWN_TYPE,
    ) -> None:
        if isinstance(key, str):
            node.raise_error(f"writes to a port that is set to the literal {key!r}. Give that port a {{key}}.")
        self.writes.setdefault(key, []).append(BlackboardWrite(node, value))
        self.add_type(key, value_type)
        if value is not None:
            self._assigned_keys.add(key)
            self.assignments.setdefault(node, {})[key] = value

    def add_type(self, key: BlackboardKey, value_type: ScriptType) -> None:
        self.types[key] = self.types.get(key, UNKNOWN_TYPE).join_type(value_type)

    def get_storage_type(self, key: BlackboardKey) -> ValueType | None:
        """Return the type of the variable `key`: that of a port that reads it, unless a script computes it."""
        name = self.types.get(key, UNKNOWN_TYPE).name
        own_type = ValueType(type=name) if name else None
        return own_type if key in self.computed_keys else self.variables.get(key) or own_type

    def is_free(self, key: BlackboardKey) -> bool:
        """Return whether `key` is neither an input nor written anywhere in the tree."""
        head = BlackboardKey(key.scope, key.name.partition(".")[0])
        is_input = key.scope.parent is None and head.name in self.inputs
        return not (is_input or key in self.writes or head in self.writes)

    def read_key(
        self, node: InlinedNode, key: BlackboardKey | str, value_type: ValueType | None = None
    ) -> str | Reference:
        """Return the literal that `key` always holds at `node`, or else a reference to `key`."""
        if isinstance(key, str):
            return key
        if key in self._assigned_keys and key not in self.variables:
            write = self._find_reaching_write(node, key)
            if write and isinstance(write.value, str):
                return write.value
            if write is None or write.value is not None:
                self.variables[key] = value_type
        if key in self.variables:
            self.variables[key] = self.variables[key] or value_type
        return self._build_reference(key)

    def read_variable(self, key: BlackboardKey) -> Reference:
        """Return a reference to `key`, whose assignments are then bound at run time."""
        if key in self._assigned_keys:
            self.variables.setdefault(key, None)
        return self._build_reference(key)

    def _build_reference(self, key: BlackboardKey) -> Reference:
        head, *fields = key.name.split(".")
        if key in self.writes or not all(re.fullmatch(r"\w+", name) for name in fields):
            return Reference(self.get_identifier(key))
        return Reference(self.get_identifier(BlackboardKey(key.scope, head)), tuple(fields))

    def get_writes_between(self, key: BlackboardKey, start: int, end: int) -> list[BlackboardWrite]:
        """Return the writes to `key` by nodes whose pre-order index is in `range(start, end)`."""
        writes = self.writes.get(key, [])
        return writes[bisect_left(writes, start, key=_get_start) : bisect_left(writes, end, key=_get_start)]

    def get_sibling_writes(self, key: BlackboardKey, parent: InlinedNode, child: InlinedNode) -> list[BlackboardWrite]:
        """Return the writes to `key` in the subtree of `parent` but outside that of `child`."""
        earlier_writes = self.get_writes_between(key, parent.start, child.start)
        return earlier_writes + self.get_writes_between(key, child.end, parent.end)

    def reset_identifiers(self, reserved_names: set[str]) -> None:
        self._identifiers, self.reserved_names = {}, set(reserved_names)

    def get_identifier(self, key: BlackboardKey) -> str:
        """Return the unique identifier of `key`, allocated on first use. A subtree's keys are prefixed with its ID."""
        if key not in self._identifiers:
            is_main = key.scope.parent is None
            stem = re.sub(r"\W|^(?=\d)|^$", "_", key.name if is_main else f"{key.scope.name}_{key.name}".lstrip("_"))
            candidates = chain([stem], (f"{stem}_{number}" for number in count(len(self._identifiers) + 1)))
            unused = (name for name in candidates if name not in self.reserved_names)
            self._identifiers[key] = stem if is_main and stem == key.name else next(unused)
            self.reserved_names.add(self._identifiers[key])
        return self._identifiers[key]

    def _find_reaching_write(self, node: InlinedNode, key: BlackboardKey) -> BlackboardWrite | None:
        """Return the last write to `key` that dominates `node`, if all writes that may reach `node` have its value."""
        writes = self.writes[key]
        index = bisect_left(writes, node.start, key=_get_start)
        reaching: list[BlackboardWrite] = []
        for dominator in reversed(writes[max(0, index - MAX_REACHING_WRITES) : index]):
            reaching.append(dominator)
            if is_dominator(dominator.node, node):
                break
        else:
            return None
        for parent, child in node.walk_ancestors():
            if can_interleave_children(parent) or parent.kind.startswith("Reactive"):
                reaching += self.get_sibling_writes(key, parent, child)
            if (can_restart_child(parent, child) or can_switch_branch(parent)) and not parent.contains_node(
                dominator.node
            ):
                reaching += self.get_writes_between(key, parent.start, parent.end)
            # These conditions are re-evaluated while the steps that they guard are running.
            if child is node and "_while" in node.attributes:
                guarded = node
            elif parent.kind == "WhileDoElse" and child is parent.children[0]:
                guarded = parent
            else:
                continue
            guarded_writes = self.get_writes_between(key, guarded.start, guarded.end)
            reaching += (write for write in guarded_writes if has_steps_after(parent, write.node))
        is_unique = len(reaching) < MAX_REACHING_WRITES and all(write.value == dominator.value for write in reaching)
        return dominator if is_unique else None
