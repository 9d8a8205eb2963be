"""The abstract domain of constant propagation: the state variables and bound names whose value is certain."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import evaluate_expression, get_state_key
from bt_agent.expressions.quantities import convert_quantity, detach_units
from bt_agent.expressions.syntax import (
    And,
    BuiltinVariable,
    Compare,
    Constant,
    Expression,
    Not,
    Or,
    Variable,
    map_operands,
    walk_expression,
)
from bt_agent.expressions.templates import reads_state, substitute_expression, to_template
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import UNKNOWN, Reference, Scope, State, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.semantics.symbolic import (
    FALSE,
    TRUE,
    GroundEffect,
    get_variable_names,
    is_expressible,
    simplify_expression,
    substitute_variables,
    to_expression,
)


@dataclass(frozen=True, slots=True)
class ConstantState:
    """`values` maps each variable whose value is certain to a plain constant, or an expression over bound names.

    `expected` holds the values that effects predict for sensed variables. Only a reading makes those certain.
    `bindings` has the bound names that are certain to be a number, with its units, or a boolean.
    """

    values: Mapping[Variable, Expression]
    expected: Mapping[Variable, Expression] = field(default_factory=dict)
    bindings: Mapping[str, Constant] = field(default_factory=dict)

    @classmethod
    def from_state(cls, state: State, manifest: Manifest) -> "ConstantState":
        return cls(
            {
                Variable(name, None if member is None else Constant(member)): to_expression(state[key])
                for name in manifest.state
                for key, member in manifest.iter_members(name)
                if key in state
            }
        )

    @property
    def scope(self) -> Scope:
        return {name: constant.value for name, constant in self.bindings.items()}

    def to_state(self, names: Collection[str]) -> State:
        """Return the constant values of the variables `names`, by state key."""
        return {
            key: evaluate_expression(value, {}, {})
            for variable, value in self.values.items()
            if variable.name in names and _is_closed(value) and (key := get_state_key(variable, {}, {}))
        }

    def bind_names(self, values: Mapping[str, Value]) -> "ConstantState":
        """Return the state after each name in `values` is bound. A value may be a placeholder, and so uncertain."""
        state = self.drop_entries(references=set(values))
        certain = {name: Constant(value) for name, value in values.items() if isinstance(value, int | float)}
        return replace(state, bindings={**state.bindings, **certain})

    def evaluate_condition(self, condition: Expression) -> bool | None:
        """Return the value of `condition`, or None if it depends on an unknown variable."""
        residual = _fold_identities(substitute_variables(self._substitute_bindings(condition), self.values))
        return residual.value if isinstance(residual, Constant) and isinstance(residual.value, bool) else None

    def assume_condition(self, condition: Expression) -> "ConstantState":
        """Return the state after `condition` held. If it evaluates to false here, its variables must have changed."""
        state = (
            self.drop_entries(get_variable_names(condition)) if self.evaluate_condition(condition) is False else self
        )
        match simplify_expression(self._substitute_bindings(condition)):
            case And(operands):
                return reduce(ConstantState.assume_condition, operands, state)
            case Variable(fields=()) as variable:
                return state._assume_value(variable, TRUE)
            case Not(Variable(fields=()) as variable):
                return state._assume_value(variable, FALSE)
            case Compare(Variable(fields=()) as variable, "==", Constant() | Reference() as value):
                return state._assume_value(variable, to_stored_value(value, variable.declared))
        return state

    def assume_expected(self) -> "ConstantState":
        """Return the state that holds if the sensors confirm every effect."""
        return ConstantState({**self.expected, **self.values}, {}, self.bindings)

    def apply_changes(self, effects: Iterable[GroundEffect], sensed_variables: Collection[str] = ()) -> "ConstantState":
        """Apply `effects`. One on a sensed variable invalidates its reading, and sets only its expected value."""
        values, expected = dict(self.values), dict(self.expected)
        for variable, value in effects:
            for entries in (values, expected):
                for other in [other for other in entries if other.name == variable.name]:
                    are_disjoint = isinstance(other.member, Constant) and isinstance(variable.member, Constant)
                    if other == variable or not (are_disjoint or entries[other] == value):
                        del entries[other]
            if _can_store(variable.member, value):
                (expected if variable.name in sensed_variables else values)[variable] = value
        return ConstantState(values, expected, self.bindings)

    def drop_entries(self, variables: set[str] | None = None, references: set[str] | None = None) -> "ConstantState":
        """Return the state without the entries that mention any of `variables` or `references`."""

        def is_dropped(term: Expression) -> bool:
            names = variables if isinstance(term, Variable) else references
            return isinstance(term, Variable | Reference) and term.name in (names or ())

        def filter_entries(entries: Mapping[Variable, Expression]) -> dict[Variable, Expression]:
            return {
                key: value
                for key, value in entries.items()
                if not any(map(is_dropped, [*walk_expression(key), *walk_expression(value)]))
            }

        bindings = {name: value for name, value in self.bindings.items() if name not in (references or ())}
        return ConstantState(filter_entries(self.values), filter_entries(self.expected), bindings)

    def _substitute_bindings(self, expression: Expression) -> Expression:
        return substitute_expression(expression, self.scope) if self.bindings else expression

    def _assume_value(self, variable: Variable, value: Expression) -> "ConstantState":
        return replace(self, values={**self.values, variable: value}) if _can_store(variable.member, value) else self


def to_stored_value(value: Expression, declared: ValueType | None) -> Expression:
    """Return `value` as a variable of the type `declared` holds it. It is unknown if it may still need conversion."""
    if not _is_closed(value):
        return Constant(UNKNOWN) if declared and declared.has_units else value
    constant = evaluate_expression(value, {}, {})
    if not (declared and declared.has_units):
        return to_expression(detach_units(constant))
    if isinstance(constant, list | dict):
        return Constant(UNKNOWN)
    try:
        return Constant(detach_units(convert_quantity(constant, declared.units)))
    except EvaluationError:
        return Constant(UNKNOWN)


def _fold_identities(condition: Expression) -> Expression:
    """Fold `rooms[$index] == rooms[$index]`, which is what remains of a condition on a variable set by that formula."""
    match condition:
        case Compare(left, "==" | "!=" as operator, right) if left == right and _can_store(left):
            return Constant(operator == "==")
        case And() | Or():
            return simplify_expression(map_operands(condition, _fold_identities))
    return condition


def _is_closed(expression: Expression) -> bool:
    return not any(isinstance(term, Variable | BuiltinVariable | Reference) for term in walk_expression(expression))


def _can_store(*parts: Expression | None) -> bool:
    """Return whether each of `parts` keeps its value until a name is bound again."""
    return all(is_expressible(part) and not reads_state(to_template(part)) for part in parts if part)


# None is an unreachable exit.
type ExitState = ConstantState | None
# The states after a node's success, and after its failure.
type ExitStates = tuple[ExitState, ExitState]


def join_states(*states: ExitState) -> ExitState:
    """Return the entries that hold in every reachable one of `states`."""
    reachable = [state for state in states if state]
    if not reachable:
        return None
    values = _intersect_entries([state.values for state in reachable])
    expected = _intersect_entries([state.assume_expected().values for state in reachable])
    bindings = _intersect_entries([state.bindings for state in reachable])
    return ConstantState(values, {key: value for key, value in expected.items() if key not in values}, bindings)


def _intersect_entries[K, V](mappings: list[Mapping[K, V]]) -> dict[K, V]:
    return {key: value for key, value in mappings[0].items() if all(other.get(key) == value for other in mappings)}


def meet_states(states: list[ConstantState]) -> ConstantState:
    """Return the state in which all of `states` hold at once, without the entries on which two of them disagree."""
    values = _merge_entries([state.values for state in states])
    expected = _merge_entries([state.assume_expected().values for state in states])
    bindings = _merge_entries([state.bindings for state in states])
    return ConstantState(values, {key: value for key, value in expected.items() if key not in values}, bindings)


def _merge_entries[K, V](mappings: list[Mapping[K, V]]) -> dict[K, V]:
    merged = {key: value for mapping in mappings for key, value in mapping.items()}
    return {key: value for key, value in merged.items() if all(other.get(key, value) == value for other in mappings)}
