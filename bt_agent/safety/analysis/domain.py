"""The abstract domain: a state is a bitset, with one bit (a *fact*) for each value that each slot may hold.

A *slot* is a state key, or an auxiliary variable of the analysis. The join of two states is `a | b`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from bt_agent.expressions.values import Value, is_number

type AbstractState = int


@dataclass(slots=True)
class Assignment:
    """Replaces the bits under `mask` with `bits`. A bit outside `mask` is a weak update."""

    mask: int = 0
    bits: int = 0

    def __call__(self, state: AbstractState) -> AbstractState:
        return state & ~self.mask | self.bits


@dataclass(frozen=True, slots=True)
class _BitField:
    offset: int
    values: list[Value]
    indexes: dict[object, int]


class BitsetDomain:
    """The bit layout. Each slot has its numbers in order, its other values, and a guard bit.

    Encoding ignores the slots that are not in `values_by_slot`.
    """

    def __init__(self, values_by_slot: Mapping[str, Iterable[Value]]) -> None:
        self._fields: dict[str, _BitField] = {}
        offset = self._guard_bits = 0
        for slot, slot_values in values_by_slot.items():
            distinct = {to_value_key(value): value for value in slot_values}.values()
            values = sorted(filter(is_number, distinct)) + [value for value in distinct if not is_number(value)]
            indexes = {to_value_key(value): index for index, value in enumerate(values)}
            self._fields[slot] = _BitField(offset, values, indexes)
            self._guard_bits |= 1 << offset + len(values)
            offset += len(values) + 1
        self._top = (1 << offset) - 1 & ~self._guard_bits

    def __contains__(self, slot: str) -> bool:
        return slot in self._fields

    def get_mask(self, slots: Iterable[str]) -> int:
        """Return the bits of all values of `slots`."""
        mask = 0
        for slot in slots:
            if field := self._fields.get(slot):
                mask |= (1 << len(field.values)) - 1 << field.offset
        return mask

    def encode_values(self, pairs: Iterable[tuple[str, Value]]) -> int:
        """Return the bits of the `(slot, value)` pairs."""
        bits = 0
        for slot, value in pairs:
            if field := self._fields.get(slot):
                bits |= 1 << field.offset + field.indexes[to_value_key(value)]
        return bits

    def select_bits(self, slot: str, predicate: Callable[[Value], bool]) -> int:
        """Return the bits of the values of `slot` that satisfy `predicate`."""
        field = self._fields[slot]
        return sum(1 << field.offset + index for index, value in enumerate(field.values) if predicate(value))

    def build_assignment(self, changes: Mapping[str, Value]) -> Assignment:
        return Assignment(self.get_mask(changes), self.encode_values(changes.items()))

    def iter_cases(self, state: AbstractState, slot: str) -> Iterator[tuple[Value, AbstractState]]:
        """Yield each value that `slot` may hold, with `state` narrowed to that value."""
        field = self._fields[slot]
        bits = state >> field.offset & (1 << len(field.values)) - 1
        other_bits = state ^ bits << field.offset
        while bits:
            lowest_bit = bits & -bits
            bits ^= lowest_bit
            yield field.values[lowest_bit.bit_length() - 1], other_bits | lowest_bit << field.offset

    def list_extremes(self, state: AbstractState, slot: str) -> list[Value]:
        """Return the non-numeric values that `slot` may hold, then its maximum and its minimum."""
        field = self._fields[slot]
        bits = state >> field.offset & (1 << len(field.values)) - 1
        values: list[Value] = []
        while bits and not (values and is_number(values[-1])):
            values.append(field.values[bits.bit_length() - 1])
            bits ^= 1 << bits.bit_length() - 1
        return [*values, field.values[(bits & -bits).bit_length() - 1]] if bits else values

    def is_feasible(self, state: AbstractState) -> bool:
        """Return whether every slot has a value. Adding all ones to a non-zero field carries into its guard bit."""
        return (state + self._top) & self._guard_bits == self._guard_bits


def to_value_key(value: Value) -> object:
    """Return a hashable key for `value` that distinguishes true from 1."""
    if isinstance(value, bool):
        return ("boolean", value)
    return ("structure", repr(value)) if isinstance(value, (dict, list)) else value
