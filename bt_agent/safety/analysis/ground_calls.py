"""A skill with bound arguments: its abstract preconditions and state transitions."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.syntax import Constant, Expression, Variable, walk_expression
from bt_agent.expressions.values import UNKNOWN, Reference, Scope, State, Value, is_number, is_same_value
from bt_agent.manifest.manifest import Manifest, Rule
from bt_agent.manifest.skills import UNCHANGED, Skill
from bt_agent.safety.analysis.domain import AbstractState, Assignment, BitsetDomain
from bt_agent.safety.analysis.narrowing import AbstractCondition
from bt_agent.safety.checks import RuleIndex, find_read_keys
from bt_agent.safety.effects import (
    Changes,
    compute_changes,
    compute_failure_changes,
    compute_success_changes,
    find_effect_errors,
    find_effect_read_keys,
    has_formula_effects,
)
from bt_agent.safety.symbolic_values import ANY_VALUE, NON_NULL_VALUE, SymbolicValue, is_symbolic

_MAX_CASES = 256

type _OutcomeChanges = tuple[Changes, Changes, Changes]  # Predicted, on success and on failure.


@dataclass(slots=True)
class Transition:
    """The assignments of a call. The gate checks `rules` against `predicted`: the effects without the outputs."""

    predicted: Assignment
    success: Assignment
    failure: Assignment
    rules: list[tuple[Rule, AbstractCondition]]
    errors: list[Diagnostic]  # Why the gate rejects the formulas in the effects.
    is_rejectable: bool  # Whether it may do so for a symbolic value.


class ConstraintIndex:
    """Builds the abstract conditions of rules and preconditions. All calls share each one that reads no argument."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest, self._index = manifest, RuleIndex(manifest)
        self._conditions: dict[int, AbstractCondition | None] = {}  # By the id of the expression; None if not shared.

    def find_rules(self, keys: Collection[str]) -> list[tuple[Rule, AbstractCondition]]:
        return [(rule, self.build_condition(rule.always, {})) for rule in self._index.find_rules(keys)]

    def build_condition(self, expression: Expression, scope: Scope) -> AbstractCondition:
        if condition := self._conditions.get(id(expression)):
            return condition
        condition = AbstractCondition(expression, scope, find_read_keys(self._manifest, expression, scope))
        if id(expression) not in self._conditions:
            reads_arguments = any(isinstance(term, Reference) for term in walk_expression(expression))
            self._conditions[id(expression)] = None if reads_arguments else condition
        return condition


class GroundCall:
    """Shared by all calls of `skill` with equal `scope`. `is_rejectable`: the gate may reject the arguments."""

    def __init__(
        self, manifest: Manifest, constraints: ConstraintIndex, skill: Skill, scope: Scope, is_rejectable: bool
    ) -> None:
        self.skill, self.scope, self.is_rejectable = skill, scope, is_rejectable
        self.preconditions = [constraints.build_condition(condition, scope) for condition in skill.preconditions]
        self.invariants = self.preconditions[len(self.preconditions) - len(skill.invariants) :]
        self.is_concurrent = False  # Set by the inliner, if it has `operand_slots` and runs beside another branch.
        capability = manifest.capabilities.get(skill.name)
        stop_value = capability and capability.stop_value
        self.is_stop_value = stop_value is not None and is_same_value(scope["value"], stop_value)  # Never rejected.
        has_step = capability and capability.max_delta and is_number(scope["value"]) and not self.is_stop_value
        self.limited_capability = capability if has_step else None  # Set if its `max_delta` must be checked.
        self._manifest, self._constraints = manifest, constraints
        self._outputs = {
            name: ANY_VALUE if output.optional else NON_NULL_VALUE for name, output in skill.output_schema.items()
        }
        # The slots that select the member which an effect writes, as `at` does in `open[at]`.
        indexes = [target.member for target in (*skill.effects, *skill.on_failure) if target.member]
        self._index_slots = list(
            dict.fromkeys(key for index in indexes for key in find_read_keys(manifest, index, scope))
        )
        self._has_formulas = has_formula_effects(skill)
        # The slots from which the effects compute values, as `count` in `count: ${count + 1}`.
        self.operand_slots = find_effect_read_keys(manifest, skill, scope) if self._has_formulas else []
        self._input_slots = list(dict.fromkeys([*self._index_slots, *self.operand_slots]))
        self._symbolic_operands = dict.fromkeys(self.operand_slots, ANY_VALUE)
        self._computed_changes: dict[str, _OutcomeChanges] = {}
        self._input_mask = 0
        self._default_changes = self._compute_changes(self._symbolic_operands)
        self._transitions: dict[AbstractState, list[tuple[AbstractState, Transition]]] = {}

    def iter_read_slots(self) -> Iterator[str]:
        yield from self._input_slots
        yield from [self.skill.name] if self.limited_capability else []
        rules = self._constraints.find_rules(self._default_changes[0])
        for condition in self.preconditions + [condition for _, condition in rules]:
            yield from condition.slots

    def can_write(self, slots: Collection[str]) -> bool:
        return any(slot in changes for changes in self._default_changes for slot in slots)

    def list_writes(self) -> tuple[list[tuple[str, Value]], ...]:
        """Return every `(slot, value)` pair that the call may predict, write on success, and write on failure."""
        writes = [list(changes.items()) for changes in self._default_changes]
        for target in (*self.skill.effects, *self.skill.on_failure) if self._index_slots else ():
            # Each effect separately, since in `_default_changes` one with an unknown index overwrites the others.
            ground_targets: dict[Variable, Changes] = {target: {}}
            if target.member and any(isinstance(term, Variable) for term in walk_expression(target.member)):
                members = self._manifest.iter_members(target.name)
                ground_targets = {Variable(target.name, Constant(member)): {key: ANY_VALUE} for key, member in members}
            for ground_target, widened in ground_targets.items():
                for pairs, changes in zip(writes, self._compute_target_changes(target, ground_target), strict=True):
                    pairs += [*changes.items(), *self._abstract_believed(widened).items()]
        for outcome_changes in self._computed_changes.values():
            for pairs, changes in zip(writes, outcome_changes, strict=True):
                pairs.extend(changes.items())
        if self.invariants or self.is_concurrent:  # The gate may discard the outcome: see `_list_transitions`.
            _, success, failure = writes
            lost_slots = self.operand_slots if self.is_concurrent else ()
            failure += [(slot, UNKNOWN) for slot, _ in success + failure if self.invariants or slot in lost_slots]
            success += [(slot, UNKNOWN) for slot, _ in success if slot in lost_slots]
        return tuple(writes)

    def compute_new_writes(self, values_by_slot: Mapping[str, list[Value]]) -> list[tuple[str, Value]]:
        """Evaluate the effects on each new combination of `values_by_slot`, and return what they write."""
        pairs: list[tuple[str, Value]] = []
        for values in islice(product(*(values_by_slot[slot] for slot in self._input_slots)), _MAX_CASES):
            inputs = dict(zip(self._input_slots, values, strict=True))
            if (key := repr(inputs)) not in self._computed_changes:
                self._computed_changes[key] = self._compute_changes(inputs)
                pairs += [pair for changes in self._computed_changes[key] for pair in changes.items()]
        return pairs

    def list_transitions(
        self, state: AbstractState, interference: int, domain: BitsetDomain
    ) -> list[tuple[AbstractState, Transition]]:
        """Split `state` by the values of the slots that the effects read, and return each part with its transition."""
        if not self._input_slots and self._transitions:
            return [(state, self._transitions[0][0][1])]
        if not self._transitions:
            self._input_mask = domain.get_mask(self._input_slots)
        projection = (state | interference) & self._input_mask
        if projection not in self._transitions:
            cases: list[tuple[State, AbstractState]] = [({}, projection)]
            for slot in self._input_slots:
                cases = [
                    ({**values, slot: value}, narrowed)
                    for values, part in cases
                    for value, narrowed in domain.iter_cases(part, slot)
                ]
                if len(cases) > _MAX_CASES:
                    cases = [({}, projection)]
                    break
            self._transitions[projection] = [(part, self._build_transition(values, domain)) for values, part in cases]
        return [(state & ~projection | part, transition) for part, transition in self._transitions[projection]]

    def _build_transition(self, inputs: State, domain: BitsetDomain) -> Transition:
        if self.operand_slots and repr(inputs) not in self._computed_changes:  # The domain lacks the results.
            inputs = {**inputs, **self._symbolic_operands}
            changes = self._default_changes
        else:
            changes = self._compute_changes(inputs) if inputs else self._default_changes
        predicted, success, failure = map(domain.build_assignment, changes)
        rules = [] if self.is_stop_value else self._constraints.find_rules(changes[0])
        is_open = self._has_formulas and is_symbolic([*inputs.values(), *self.scope.values()])
        is_checked = self._has_formulas and not is_open
        errors = [*find_effect_errors(self._manifest, self.skill, inputs, self.scope)] if is_checked else []
        return Transition(predicted, success, failure, rules, errors, is_open)

    def _compute_changes(self, inputs: State) -> _OutcomeChanges:
        manifest, skill, scope = self._manifest, self.skill, self.scope
        if not skill.effects and not skill.on_failure:
            return {}, {}, {}
        predicted = success = compute_success_changes(manifest, skill, inputs, scope)
        if self._outputs and any(value is UNKNOWN for value in predicted.values()):
            success = compute_success_changes(manifest, skill, inputs, self._outputs | dict(scope))
        failure = compute_failure_changes(manifest, skill, inputs, scope)
        return _abstract_changes(predicted), self._abstract_believed(success), self._abstract_believed(failure)

    def _compute_target_changes(self, target: Variable, ground_target: Variable) -> _OutcomeChanges:
        """Return the changes of the effect on `target` alone, applied to `ground_target`."""

        def assign_value(value: Value, scope: Scope) -> Changes:
            return compute_changes(self._manifest, {ground_target: value}, self._symbolic_operands, scope)

        value, failure_value = self.skill.effects.get(target, UNKNOWN), self.skill.on_failure.get(target, UNKNOWN)
        predicted, success = assign_value(value, self.scope), assign_value(value, self._outputs | dict(self.scope))
        failure = {} if failure_value == UNCHANGED else assign_value(failure_value, self.scope)
        return _abstract_changes(predicted), self._abstract_believed(success), self._abstract_believed(failure)

    def _abstract_believed(self, changes: Changes) -> Changes:
        """Abstract the believed `changes`. A sensed variable stays symbolic: the next reading overrides any effect."""
        variables = self._manifest.variables_by_key
        return {key: value for key, value in _abstract_changes(changes).items() if not variables[key].is_sensed}


def _abstract_changes(changes: Changes) -> Changes:
    """Replace each list or mapping that contains a symbolic value with `NON_NULL_VALUE`."""
    return {
        key: NON_NULL_VALUE if is_symbolic(value) and not isinstance(value, SymbolicValue) else value
        for key, value in changes.items()
    }
