"""Narrow an abstract state to the parts in which a condition holds and those in which it does not."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.operators import compare_values, is_known
from bt_agent.expressions.quantities import attach_units, detach_units
from bt_agent.expressions.strictness import find_unguarded_variables, iter_required_variables
from bt_agent.expressions.syntax import (
    And,
    BuiltinVariable,
    Compare,
    Constant,
    Expression,
    IsKnown,
    ListLiteral,
    Not,
    Or,
    Variable,
    walk_expression,
)
from bt_agent.expressions.values import UNKNOWN, Reference, Scope, Value, format_state_key, replace_aliases
from bt_agent.safety.analysis.case_evaluation import CaseEvaluator
from bt_agent.safety.analysis.domain import AbstractState, BitsetDomain
from bt_agent.safety.analysis.truth import (
    ANY_TRUTH,
    ERROR,
    FALSE,
    NEITHER,
    NOT_TRUE,
    TRUE,
    conjoin_truths,
    negate_truth,
    to_truth_set,
)
from bt_agent.safety.symbolic_values import ANY_VALUE, NON_NULL_VALUE, SymbolicValue, is_symbolic

_MAX_CASES = 64
LOGICAL_TERMS = (Constant, Variable, Reference, ListLiteral, IsKnown, Compare, Not, And, Or)

type _Cases = list[tuple[int, AbstractState]]


def has_operations(expression: Expression) -> bool:
    """Return whether `expression` does more than compare names and constants, and combine the results."""
    return not all(isinstance(term, LOGICAL_TERMS) for term in walk_expression(expression))


@dataclass(slots=True)
class Partition:
    """Parts of a state, projected to the slots read, each with its truth set.

    `projection` is the union of the parts. It is None if they also assign predicate slots.
    """

    cases: _Cases
    projection: AbstractState | None
    error: Diagnostic | None  # Set if the evaluation fails in some part, for every choice of the symbolic values.
    satisfied: list[AbstractState] = field(init=False)
    unsatisfied: list[AbstractState] = field(init=False)
    violating: list[AbstractState] = field(init=False)  # Unsatisfied for every choice of the symbolic values.
    is_undecided: bool = field(init=False)

    def __post_init__(self) -> None:
        self.satisfied, self.unsatisfied = self.select_parts(TRUE), self.select_parts(NOT_TRUE)
        self.violating = [part for truth, part in self.cases if not truth & TRUE]
        self.is_undecided = any(truth & TRUE and truth != TRUE for truth, _ in self.cases)

    def select_parts(self, truths: int) -> list[AbstractState]:
        """Return the parts whose result may be one of `truths`. If that is all of them, the state is not split."""
        parts = [part for truth, part in self.cases if truth & truths]
        return [self.projection] if self.projection is not None and len(parts) == len(self.cases) else parts


@dataclass(slots=True, eq=False)
class AbstractCondition:
    """A condition with the values of its references. `predicate_slots` hold the results of symbolic comparisons."""

    expression: Expression
    scope: Scope
    slots: list[str]
    predicate_slots: Mapping[Expression, str] = field(default_factory=dict)
    # For each name that `let` binds to constants: its slot, and the value for each definition index.
    name_slots: dict[str, tuple[str, dict[int, Value]]] = field(default_factory=dict)
    can_fail: bool = True  # Whether an operation on symbolic values may raise an EvaluationError.
    # If set, the result is true or false unless one of these believed slots is unknown. A missing reading ends the run.
    unknown_sources: list[str] | None = None
    mask: int = 0
    has_operations: bool = False  # Set with `mask`.
    _partitions: dict[AbstractState, Partition] = field(default_factory=dict)

    @property
    def is_symbolic(self) -> bool:
        """Whether it reads a name that is not constant, or a built-in variable."""
        return any(map(is_symbolic, self.scope.values())) or any(
            isinstance(term, BuiltinVariable) for term in walk_expression(self.expression)
        )

    def partition_state(self, state: AbstractState, domain: BitsetDomain) -> Partition:
        if not self._partitions:
            self.has_operations = has_operations(self.expression)
            self.mask = domain.get_mask(
                [*self.slots, *self.predicate_slots.values(), *(slot for slot, _ in self.name_slots.values())]
            )
        projection = state & self.mask
        if (partition := self._partitions.get(projection)) is None:
            splitter = _CaseSplitter(self, domain)
            cases = splitter.evaluate_cases(self.expression, projection)
            if self.unknown_sources is not None:
                cases = [(self._refine_truth(truth, part, domain), part) for truth, part in cases]
            error = splitter.error if any(truth == ERROR for truth, _ in cases) else None
            partition = Partition(cases, None if self.predicate_slots else projection, error)
            self._partitions[projection] = partition
        return partition

    def _refine_truth(self, truth: int, part: AbstractState, domain: BitsetDomain) -> int:
        if truth & NEITHER and truth != NEITHER:
            values = (value for slot in self.unknown_sources or () for value, _ in domain.iter_cases(part, slot))
            return truth if any(value is UNKNOWN or value is ANY_VALUE for value in values) else truth ^ NEITHER
        return truth

    def find_witness(self, part: AbstractState, domain: BitsetDomain) -> tuple[dict[str, Value], AbstractState]:
        """Return one value for each slot that the condition reads in the violating `part`, and their bits."""
        splitter = _CaseSplitter(self, domain)
        for slot in self.slots:
            part = next(domain.iter_cases(part, slot))[1]
        splitter.evaluate_cases(self.expression, part)
        values = {slot: next(domain.iter_cases(part, slot))[0] for slot in splitter.read_slots}
        values = {slot: value for slot, value in values.items() if value is not ANY_VALUE}
        return values, part & domain.get_mask(values)


class _CaseSplitter:
    def __init__(self, condition: AbstractCondition, domain: BitsetDomain) -> None:
        self.read_slots: dict[str, None] = {}
        self.error: Diagnostic | None = None
        self._condition, self._domain = condition, domain

    def evaluate_cases(self, expression: Expression, state: AbstractState) -> _Cases:
        if isinstance(expression, Not):
            return [(negate_truth(truth), part) for truth, part in self.evaluate_cases(expression.operand, state)]
        if isinstance(expression, And):
            return self._evaluate_conjunction(expression.operands, state)
        if isinstance(expression, Or):
            cases = self._evaluate_conjunction(map(Not, expression.operands), state)
            return [(negate_truth(truth), part) for truth, part in cases]
        if (
            self._condition.predicate_slots
            and (slot := self._condition.predicate_slots.get(expression, "")) in self._domain
        ):
            return self._read_predicate(slot, state)
        if isinstance(expression, Compare) and expression.operator == "!=" and self._condition.predicate_slots:
            return self.evaluate_cases(Not(replace(expression, operator="==")), state)
        if self._condition.has_operations and has_operations(expression):
            cases = self._compute_cases(expression, state)
        elif isinstance(expression, Compare):
            cases = [
                (self._compare_values(left, expression, right), part)
                for left, narrowed in self._iter_values(expression.left, state)
                for right, part in self._iter_values(expression.right, narrowed)
            ]
        elif isinstance(expression, IsKnown):
            cases = [
                (TRUE | FALSE if isinstance(value, SymbolicValue) else to_truth_set(is_known(value)), part)
                for value, part in self._iter_values(expression.variable, state)
            ]
        else:
            cases = [(to_truth_set(value), part) for value, part in self._iter_values(expression, state)]
        return self._compact_cases(cases, state)

    def _compute_cases(self, expression: Expression, state: AbstractState) -> _Cases:
        evaluator = CaseEvaluator(self._domain, self._condition.scope, self._condition.name_slots)
        cases: _Cases = []
        for result, part in evaluator.iter_results(partial(compute_value, expression), state):
            if isinstance(result, EvaluationError):
                self.error = result.diagnostic
                cases.append((ERROR, part))
            elif result is ANY_VALUE:
                error = ERROR if self._condition.can_fail else 0
                cases += [(truth | error, each) for truth, each in self._split_unknown(expression, part, evaluator)]
            else:
                cases.append((to_truth_set(result), part))
        self.read_slots |= evaluator.read_slots
        return cases

    def _split_unknown(self, expression: Expression, state: AbstractState, evaluator: CaseEvaluator) -> _Cases:
        """Add a case for each part in which an unknown variable may make the symbolic `expression` unknown."""

        def evaluate_term(term: Expression) -> Value:
            results = [result for result, _ in evaluator.iter_results(partial(compute_value, term), state)]
            return results[0] if all(result is results[0] for result in results) else ANY_VALUE

        if not self._condition.slots:
            return [(ANY_TRUTH, state)]
        cases: _Cases = []
        required = list(iter_required_variables(expression))
        for variable in dict.fromkeys([*required, *find_unguarded_variables(expression, evaluate_term)]):
            known_part = 0
            for value, part in evaluator.iter_results(partial(compute_value, variable), state):
                cases += [(NEITHER, part)] if value is UNKNOWN else []
                known_part |= 0 if value is UNKNOWN and variable in required else part
            if not (state := known_part):
                return cases
        return [*cases, (ANY_TRUTH, state)]

    def _compare_values(self, left: Value, comparison: Compare, right: Value) -> int:
        try:
            if (aliases := comparison.aliases) and not (comparison.operator == "in" and isinstance(right, str)):
                left, right = replace_aliases(left, aliases), replace_aliases(right, aliases)
            return _compare_abstract(left, comparison, right)
        except EvaluationError as error:
            self.error = error.diagnostic
            return ERROR

    def _evaluate_conjunction(self, operands: Iterable[Expression], state: AbstractState) -> _Cases:
        cases = [(TRUE, state)]
        for operand in operands:
            decided = [(truth, part) for truth, part in cases if not truth & (TRUE | NEITHER)]
            cases = decided + [
                (conjoin_truths(truth, operand_truth), narrowed)
                for truth, part in cases
                if truth & (TRUE | NEITHER)
                for operand_truth, narrowed in self.evaluate_cases(operand, part)
            ]
            cases = _join_by_truth(cases) if len(cases) > _MAX_CASES else cases
        return cases

    def _read_predicate(self, slot: str, state: AbstractState) -> _Cases:
        cases: _Cases = []
        for result, part in self._domain.iter_cases(state, slot):
            truths = (True, False) if result is ANY_VALUE else (result,)
            cases += [(to_truth_set(truth), self._domain.build_assignment({slot: truth})(part)) for truth in truths]
        return cases

    def _compact_cases(self, cases: _Cases, state: AbstractState) -> _Cases:
        """Join the cases by truth set if they are too many, or if they differ in one slot, which is exact."""
        if len(cases) < 2:
            return cases
        narrowed = reduce(or_, (part ^ state for _, part in cases))
        slot_count = sum(bool(narrowed & self._domain.get_mask([slot])) for slot in self.read_slots)
        return _join_by_truth(cases) if slot_count < 2 or len(cases) > _MAX_CASES else cases

    def _iter_values(self, term: Expression, state: AbstractState) -> Iterator[tuple[Value, AbstractState]]:
        match term:
            case Constant(value):
                yield value, state
            case Reference(name) if name in self._condition.name_slots:
                slot, values = self._condition.name_slots[name]
                self.read_slots[slot] = None
                for index, part in self._domain.iter_cases(state, slot):
                    yield term.get_value({name: values.get(index, UNKNOWN)}), part
            case Reference():
                yield term.get_value(self._condition.scope), state
            case Variable(name, None):
                yield from self._read_slot(name, term, state)
            case Variable(name, index) if index:
                for member, part in self._iter_values(index, state):
                    if is_symbolic(member):
                        yield ANY_VALUE, part
                    else:
                        canonical = replace_aliases(detach_units(member), term.aliases or {})
                        yield from self._read_slot(format_state_key(name, canonical), term, part)
            case ListLiteral(items):
                lists: list[tuple[list[Value], AbstractState]] = [([], state)]
                for item in items:
                    lists = [
                        ([*head, value], part) for head, rest in lists for value, part in self._iter_values(item, rest)
                    ]
                    lists = lists if len(lists) <= _MAX_CASES else [([UNKNOWN, ANY_VALUE], state)]
                yield from lists
            case _:
                truths = {TRUE: True, FALSE: False, NEITHER: UNKNOWN}
                yield from ((truths.get(truth, ANY_VALUE), part) for truth, part in self.evaluate_cases(term, state))

    def _read_slot(self, slot: str, variable: Variable, state: AbstractState) -> Iterator[tuple[Value, AbstractState]]:
        if slot not in self._domain:
            yield UNKNOWN, state
            return
        self.read_slots[slot] = None
        for value, part in self._domain.iter_cases(state, slot):
            quantity = attach_units(value, variable.declared)
            yield Reference("", variable.fields).get_value({"": quantity}) if variable.fields else quantity, part


def _compare_abstract(left: Value, comparison: Compare, right: Value) -> int:
    if left is UNKNOWN or right is UNKNOWN:
        return NEITHER
    if not (is_symbolic(left) or is_symbolic(right)):
        return to_truth_set(compare_values(left, comparison.operator, right))
    if comparison.operator in ("==", "!=") and (left is None or right is None):
        other = right if left is None else left
        if other is NON_NULL_VALUE or isinstance(other, (dict, list)):
            return to_truth_set(comparison.operator == "!=")
    return ANY_TRUTH


def _join_by_truth(cases: _Cases) -> _Cases:
    joined: dict[int, AbstractState] = {}
    for truth, part in cases:
        joined[truth] = joined.get(truth, 0) | part
    return list(joined.items())
