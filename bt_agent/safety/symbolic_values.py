"""Placeholders for values that are known only at run time: readings, outputs, and inputs that were not supplied."""

from collections.abc import Iterator, Mapping

from bt_agent.expressions.values import Placeholder, Template, Value


class SymbolicValue(Mapping[str, "SymbolicValue"]):
    """A value whose checks the validator defers to the gate. Each of its fields is symbolic too."""

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, name: str) -> None:
        self._name = name

    def __getitem__(self, field: str) -> "SymbolicValue":
        return ANY_VALUE

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return self._name


ANY_VALUE = SymbolicValue("open")
NON_NULL_VALUE = SymbolicValue("set")  # Any value except null.


def to_symbolic(template: Template) -> Value:
    """Return `template` with each reference and formula replaced by `ANY_VALUE`."""
    if isinstance(template, dict):
        return {key: to_symbolic(part) for key, part in template.items()}
    if isinstance(template, list):
        return [to_symbolic(item) for item in template]
    return ANY_VALUE if isinstance(template, Placeholder) else template


def is_symbolic(value: Value) -> bool:
    """Return whether `value` is or contains a symbolic value."""
    if isinstance(value, (dict, list)):
        return any(map(is_symbolic, value.values() if isinstance(value, dict) else value))
    return type(value) is SymbolicValue
