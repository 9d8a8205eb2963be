"""Run the concrete evaluator on an abstract state, splitting the state at each slot that the evaluation reads."""

from collections.abc import Callable, Iterator, Mapping

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.values import UNKNOWN, Scope, State, Value
from bt_agent.safety.analysis.domain import AbstractState, BitsetDomain
from bt_agent.safety.symbolic_values import ANY_VALUE, is_symbolic

# For each name that `let` binds to constants: its slot, and the value for each definition index.
type NameValues = Mapping[str, tuple[str, dict[int, Value]]]

_MAX_EVALUATIONS = 256


class _AmbiguousReadError(Exception):
    """The evaluation has read `slot`, which has several values; or a symbolic value, if `slot` is None."""

    def __init__(self, slot: str | None) -> None:
        self.slot = slot


class _LazyMapping(Mapping[str, Value]):
    def __init__(self, get_value: Callable[[str], Value]) -> None:
        self._get_value = get_value

    def __getitem__(self, key: str) -> Value:
        if is_symbolic(value := self._get_value(key)):
            raise _AmbiguousReadError(None)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


def compute_constant(
    evaluate: Callable[[State, Scope], Value], read_state: Callable[[str], Value], read_name: Callable[[str], Value]
) -> Value:
    """Return the result of `evaluate`, or `ANY_VALUE` if it reads a symbolic value. Raises EvaluationError."""
    try:
        return evaluate(_LazyMapping(read_state), _LazyMapping(read_name))
    except _AmbiguousReadError:
        return ANY_VALUE


class CaseEvaluator:
    """`read_slots` collects the slots that the evaluations have read, in order."""

    def __init__(self, domain: BitsetDomain, scope: Scope, name_values: NameValues) -> None:
        self.read_slots: dict[str, None] = {}
        self._domain, self._scope, self._name_values = domain, scope, name_values
        self._state = 0

    def iter_results(
        self, evaluate: Callable[[State, Scope], Value], state: AbstractState
    ) -> Iterator[tuple[Value, AbstractState]]:
        """Yield parts that cover `state`, each with its result: a value, an EvaluationError or `ANY_VALUE`."""
        parts = [state]
        for count, part in enumerate(parts):
            self._state = part
            result: Value = ANY_VALUE
            try:
                result = evaluate(_LazyMapping(self._read_state), _LazyMapping(self._read_name))
            except EvaluationError as error:
                result = error
            except _AmbiguousReadError as read:
                if read.slot and count < _MAX_EVALUATIONS:
                    parts += [narrowed for _, narrowed in self._domain.iter_cases(part, read.slot)]
                    continue
            yield result, part

    def _read_state(self, key: str) -> Value:
        return self._read_slot(key) if key in self._domain else ANY_VALUE if key.startswith("@") else UNKNOWN

    def _read_name(self, name: str) -> Value:
        if name not in self._name_values:
            return self._scope.get(name, UNKNOWN)
        slot, values = self._name_values[name]
        return values.get(self._read_slot(slot), ANY_VALUE)  # An unbound name is reported elsewhere.

    def _read_slot(self, slot: str) -> Value:
        self.read_slots[slot] = None
        cases = self._domain.iter_cases(self._state, slot)
        value, _ = next(cases)
        if next(cases, None):
            raise _AmbiguousReadError(slot)
        return value
