"""The bindings that `$references` read, stored on the py_trees blackboard."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from py_trees.blackboard import Blackboard

from bt_agent.expressions.values import Scope, Value, is_same_value


class RuntimeScope(Mapping[str, Value]):
    """One namespace of the blackboard. A loop's scope holds its item, and delegates all other names to `outer`."""

    def __init__(self, namespace: str, outer: "RuntimeScope | None" = None) -> None:
        self._namespace = namespace
        self._outer = outer
        self._keys: dict[str, str] = {}

    def __getitem__(self, name: str) -> Value:
        if name in self._keys or self._outer is None:
            return Blackboard.storage[self._keys[name]]
        return self._outer[name]

    def __iter__(self) -> Iterator[str]:
        return iter({*self._keys, *(self._outer or ())})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def declare_name(self, name: str, value: Value) -> None:
        """Set `name` to `value` in this scope, shadowing `outer`."""
        self._keys[name] = key = f"{self._namespace}/{name}"
        Blackboard.set(key, value)

    def bind_name(self, name: str, value: Value, undo_log: list[Callable[[], None]] | None = None) -> bool:
        """Set `name` to `value` for the rest of its tree. Return whether the value changed."""
        if self._outer is not None and name not in self._keys:
            return self._outer.bind_name(name, value, undo_log)
        is_bound = name in self._keys
        if undo_log is not None:
            undo_log.append(
                partial(self._restore_name, name, self[name]) if is_bound else partial(self._delete_name, name)
            )
        is_unchanged = is_bound and is_identical_value(self[name], value)
        self.declare_name(name, value)
        return not is_unchanged

    def capture_names(self, names: Iterable[str], live_scope: "RuntimeScope") -> tuple[Scope, str]:
        """Return a view of `names` that outlives the scopes inside `live_scope`, and its copied values as text."""
        if self is live_scope:
            return self, ""
        outer, text = self._outer.capture_names(names, live_scope) if self._outer is not None else ({}, "")
        copied = {name: self[name] for name in names if name in self._keys}
        return ChainMap(copied, outer), text + repr(copied)  # type: ignore[arg-type]

    def get_blackboard_values(self) -> dict[str, Value]:
        """Return the values of this scope, without `outer`, by blackboard key. Thread-safe."""
        return {key: Blackboard.storage.get(key) for key in list(self._keys.values())}

    def clear(self) -> None:
        for name in list(self._keys):
            self._delete_name(name)

    def _restore_name(self, name: str, value: Value) -> None:
        if name in self._keys:  # Otherwise the scope has ended.
            self.declare_name(name, value)

    def _delete_name(self, name: str) -> None:
        """Delete a key from the global blackboard, including the metadata that `unset` would leak."""
        if key := self._keys.pop(name, None):
            del Blackboard.metadata[key], Blackboard.storage[key]


def is_identical_value(left: Value, right: Value) -> bool:
    """Return whether two values are equal, also in the units and frames of their numbers."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(is_identical_value, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(is_identical_value(item, right[key]) for key, item in left.items())
    return is_same_value(left, right) and getattr(left, "__dict__", {}) == getattr(right, "__dict__", {})
