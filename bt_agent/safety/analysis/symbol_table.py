"""Resolve `$name`, and fold formulas, at the current position in a tree that is being inlined."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from math import prod

from bt_agent.diagnostics import Diagnostic, suggest_name
from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.evaluation import compute_value
from bt_agent.expressions.strictness import find_unguarded_variables, iter_required_variables
from bt_agent.expressions.syntax import Expression, Variable
from bt_agent.expressions.templates import Formula, evaluate_template, find_placeholders
from bt_agent.expressions.type_algebra import infer_value_type, make_optional
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import UNKNOWN, Reference, Template, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.analysis.case_evaluation import compute_constant
from bt_agent.safety.analysis.collector import DiagnosticCollector
from bt_agent.safety.analysis.counters import UpdateTotals
from bt_agent.safety.analysis.definitions import (
    ConstantDefinition,
    Definition,
    check_definition,
    get_definition_type,
    is_null,
)
from bt_agent.safety.analysis.ir import ConditionalError, IRNode, SlotUpdates
from bt_agent.safety.analysis.name_slots import UNBOUND, NameSlots
from bt_agent.safety.analysis.state_values import OtherValues, StateValues
from bt_agent.safety.analysis.tree_summaries import TreeSummary
from bt_agent.safety.analysis.type_compatibility import get_field_type
from bt_agent.safety.analysis.type_inference import join_types
from bt_agent.safety.checks import find_read_keys
from bt_agent.safety.symbolic_values import ANY_VALUE, to_symbolic
from bt_agent.tree.nodes import Call

# The index of one definition for each name, and of one choice for each state key, which has `_STATE_PREFIX`.
type Selection = dict[str, int]

_STATE_PREFIX = ":"


class SymbolTable:
    """The names of one call of a tree, whose IR starts at `root`.

    Attributes:
        values: The inputs and loop items that are known, at least in part.
        types: The inputs and loop items that are never rebound.
        bound_names: The names that are bound on every path to this position.
        selection: The definitions and the state of the variant that is being inlined.
        reset_nodes: For each counter, `root` and the sequences in which an earlier child has reset it.
        call: The library call, and the symbols of the tree that makes it.
    """

    def __init__(
        self,
        manifest: Manifest,
        collector: DiagnosticCollector,
        state_values: StateValues,
        summary: TreeSummary,
        slots: NameSlots,
        root: IRNode,
    ) -> None:
        self.manifest, self.collector, self.summary, self.slots = manifest, collector, summary, slots
        self.values: dict[str, Template] = {}
        self.types: dict[str, ValueType | None] = {
            name: declared for name, declared in summary.parameters.items() if name not in summary.definitions
        }
        self.bound_names: set[str] = set(summary.parameters)
        self.selection: Selection = {}
        self.update_totals = slots.update_totals if summary.tree.memory else ChainMap[str, UpdateTotals]()
        self.reset_nodes: defaultdict[str, set[IRNode]] = defaultdict(lambda: {root})
        self.reset_nodes |= {name: set() for name in summary.tree.memory if summary.is_persistent(name)}
        self.call: tuple[IRNode, SymbolTable] | None = None
        self._state_values = state_values
        self._constants: dict[str, Value] = {}

    @property
    def callers(self) -> tuple[Call, ...]:
        """The library calls whose scopes enclose this one, outermost first."""
        if self.call is None or not isinstance(call := self.call[0].ast, Call):
            return ()
        return *self.call[1].callers, call

    def get_definitions(self, name: str) -> list[Definition]:
        """Return the possible definitions of `$name`; none if it is undefined."""
        if name in self.types:
            return [self.types[name]]
        if name in self.values or name not in self.summary.definitions:
            return []
        definitions = self.summary.read_definitions(name)
        return [definitions[self.selection[name]]] if name in self.selection else definitions

    def infer_reference_type(self, reference: Reference) -> ValueType | None:
        """Return a type that covers `reference` under every definition of its name."""
        value = self.substitute_constants(reference) if reference.name in self.values else None
        is_declared_text = isinstance(value, str) and self.types.get(reference.name)
        if value is not None and not is_declared_text and not any(find_placeholders(value)):
            return infer_value_type(value)
        return self.join_definitions(self.get_definitions(reference.name), reference)

    def join_definitions(self, definitions: Sequence[Definition], field: Reference | None = None) -> ValueType | None:
        """Return a type that covers `definitions`, or their field that `field` selects."""
        if len(definitions) == 1 and not (field and field.fields):
            return get_definition_type(definitions[0])
        types = []
        for definition in definitions:
            with suppress(LookupError):  # `check_reference` reports the undefined field.
                declared = get_definition_type(definition)
                types += [] if is_null(definition) else [get_field_type(declared, field) if field else declared]
        return make_optional(join_types(types)) if any(map(is_null, definitions)) else join_types(types)

    def find_read_keys(self, formula: Formula) -> list[str]:
        """Return the state keys that `formula` may read; none if it has an undeclared variable."""
        terms = self.summary.get_terms(formula.expression)
        if not terms.variables or any(variable.name not in self.manifest.state for variable in terms.variables):
            return []
        scope = {reference.name: self._read_name(reference.name) for reference in terms.references}
        return find_read_keys(self.manifest, terms.resolved, scope)

    def list_selections(self, names: Iterable[str], keys: Iterable[str] = (), max_count: int = 64) -> list[Selection]:
        """Return each combination of the definitions of `names` and, unless they are too many, the values of `keys`."""
        counts = {name: len(self.get_definitions(name)) for name in sorted(names)}
        key_counts = {_STATE_PREFIX + key: len(self._state_values.list_choices(key)) for key in keys}
        if (count := prod(counts.values())) * prod(key_counts.values()) <= max_count:
            counts |= key_counts
        selections: list[Selection] = [{}] if counts and count <= max_count else []
        for name, index_count in counts.items():
            selections = [{**selection, name: index} for selection in selections for index in range(index_count)]
        return selections

    def select_definitions(self, selection: Selection) -> dict[str, Value]:
        """Restrict the names and the state to `selection`, and return that restriction by slot."""
        self.selection, slot_values = selection, {}
        for name, index in selection.items():
            if (key := name.removeprefix(_STATE_PREFIX)) == name:
                slot_values[self.track_name(name)] = index
            else:
                slot_values[key] = self._state_values.list_choices(key)[index]
        return slot_values

    def substitute_constants(self, template: Template) -> Template:
        """Return `template` with each reference and formula whose value is known replaced by that value."""
        if isinstance(template, dict):
            return {key: self.substitute_constants(item) for key, item in template.items()}
        if isinstance(template, list):
            return [self.substitute_constants(item) for item in template]
        if isinstance(template, Formula):
            try:
                return template if (value := self._fold_formula(template)) is ANY_VALUE else value
            except EvaluationError:  # `find_constant_error` returns it.
                return template
        if not isinstance(template, Reference):
            return template
        value = self._get_template(template.name)
        for index, field_name in enumerate(template.fields):
            if isinstance(value, Reference):
                return Reference(value.name, value.fields + template.fields[index:])
            if value is not None:
                value = value.get(field_name, UNKNOWN) if isinstance(value, dict) else UNKNOWN
        return template if value is UNKNOWN else value

    def fold_expression(self, expression: Expression) -> Value:
        """Return the value of the resolved `expression`: `ANY_VALUE` if it is symbolic, or else its EvaluationError."""
        try:
            return compute_constant(partial(compute_value, expression), self._read_state, self._read_name)
        except EvaluationError as error:
            return error

    def find_constant_error(self, formula: Formula) -> Diagnostic | None:
        """Return the error of `formula` if its evaluation fails, or may read unknown state, in this variant."""
        terms, error, variables = self.summary.get_terms(formula.expression), None, list[Variable]()
        try:
            is_symbolic = self._fold_formula(formula) is ANY_VALUE
        except EvaluationError as failure:
            error, is_symbolic = failure.diagnostic, False
        if self.selection and terms.variables and (is_symbolic or (error and error.code == "undefined_reference")):
            variables += iter_required_variables(terms.resolved, is_deep=True)
            variables += find_unguarded_variables(terms.resolved, self.fold_expression)
        # An index precedes its variable, which it makes unknown too.
        for variable in sorted(variables, key=lambda each: each.member is not None):
            if self.fold_expression(whole := replace(variable, fields=())) is UNKNOWN:
                cause = f"{str(formula)[:200]} reads {whole}, which may be unknown here."
                return Diagnostic("undefined_reference", f"{cause} Test known({whole}) first.")
        return error

    def check_name(self, node: IRNode, reference: Reference, label: str) -> None:
        """Check that `reference` has a value. One into a known loop item is checked as what that item reads."""
        value = self.substitute_constants(reference)
        if isinstance(value, Reference):
            self.check_reference(node, reference if reference.name in self.types else value, None, label)

    def check_reference(
        self,
        node: IRNode,
        reference: Reference,
        expected: ValueType | None,
        label: str = "",
        inherits_units: bool = False,
    ) -> list[ValueType | None]:
        """Return the possible types of `reference` that match `expected`. Path-dependent errors are left on `node`."""
        name = reference.name
        if message := self._explain_undefined(reference):
            self.collector.add_diagnostic(node, Diagnostic("undefined_reference", message, path=label))
            return []
        definitions = self.get_definitions(name)
        matching_types: list[ValueType | None] = []
        for index, definition in enumerate(definitions):
            actual, type_error = check_definition(definition, reference, expected, label, inherits_units)
            if not type_error:
                matching_types.append(actual)
            elif len(definitions) > 1:
                self._add_conditional_error(node, name, index, Diagnostic(*type_error, path=label))
            else:
                self.collector.add_diagnostic(node, Diagnostic(*type_error, path=label))
        if name not in self.selection:
            self.check_bound(node, reference, label)
        return matching_types

    def check_bound(self, node: IRNode, reference: Reference, label: str = "") -> None:
        if (name := reference.name) not in self.types and name not in self.bound_names:
            message = f"{reference} has no value yet. Bind ${name} on every path to here, or move this step after it."
            self._add_conditional_error(node, name, UNBOUND, Diagnostic("undefined_reference", message, path=label))

    def bind_names(self, definitions: dict[str, Definition]) -> SlotUpdates:
        """Register `definitions`, and return the slot updates that bind them."""
        summary, indexes = self.summary, {}
        for name, definition in definitions.items():
            if name in self.types:  # A rebound loop item keeps only its units.
                self.types[name] = join_types([self.types[name], get_definition_type(definition), None])
                continue
            indexes[self.slots.prefix + name] = summary.intern_definition(name, definition)
            # A name whose only definition is a constant is substituted wherever it is always bound.
            if isinstance(definition, ConstantDefinition) and name not in summary.counters:
                self._constants |= {name: definition.value} if summary.read_definitions(name) == [definition] else {}
        return [indexes, *(self.slots.invalidations[name] for name in definitions)]

    def bind_indexes(self, indexes: Mapping[str, int]) -> SlotUpdates:
        """Return the slot updates that bind each name to a registered definition."""
        updates = [{self.slots.prefix + name: index} for name, index in indexes.items()]
        return [*updates, *(self.slots.invalidations[name] for name in indexes)]

    def track_name(self, name: str) -> str:
        """Add the slot of `name` to the domain, and return it."""
        slot = self.slots.prefix + name
        self.slots.possible_values[slot] = [UNBOUND, *range(len(self.summary.read_definitions(name)))]
        initial_values = self.slots.persistent_values if self.summary.is_persistent(name) else self.slots.initial_values
        initial_values[slot] = 0 if name in self.summary.parameters else UNBOUND
        return slot

    def track_predicate(self, predicate: Expression, names: Iterable[str]) -> str:
        """Return the slot of `predicate`, which reads `names`. The slot is added to the domain on its second use."""
        slot = f"{self.slots.prefix}?{predicate}"
        self.slots.predicate_counts[slot] += 1
        if self.slots.predicate_counts[slot] == 2:
            self.slots.possible_values[slot], self.slots.initial_values[slot] = [ANY_VALUE, True, False], ANY_VALUE
            for name in names:
                self.slots.invalidations[name][slot] = ANY_VALUE
        return slot

    def _get_template(self, name: str) -> Template:
        """Return what `$name` is known to be here, or `UNKNOWN`."""
        if name in self.selection:
            definition = self.summary.definitions[name][self.selection[name]]
            return definition.value if isinstance(definition, ConstantDefinition) else UNKNOWN
        if name in self.values:
            return self.values[name]
        return self._constants.get(name, UNKNOWN) if name in self.bound_names and name not in self.types else UNKNOWN

    def _fold_formula(self, formula: Formula) -> Value:
        terms = self.summary.get_terms(formula.expression)
        scope = {reference.name: self._read_name(reference.name) for reference in terms.references}
        if not terms.has_logic and any(value is ANY_VALUE for value in scope.values()):
            return ANY_VALUE
        keys = [name[1:] for name in self.selection if name[0] == _STATE_PREFIX] if terms.variables else ()
        if (key := f"{scope}{[(key, self._read_state(key)) for key in keys]}") not in terms.values:
            evaluate = partial(evaluate_template, Formula(terms.resolved))
            terms.values[key] = compute_constant(evaluate, self._read_state, scope.__getitem__)
        return terms.values[key]

    def _read_name(self, name: str) -> Value:
        return ANY_VALUE if (template := self._get_template(name)) is UNKNOWN else to_symbolic(template)

    def _read_state(self, key: str) -> Value:
        if (index := self.selection.get(_STATE_PREFIX + key)) is None:
            return ANY_VALUE
        return ANY_VALUE if isinstance(value := self._state_values.list_choices(key)[index], OtherValues) else value

    def _explain_undefined(self, reference: Reference) -> str | None:
        """Return an error message if `reference` is undefined on every path."""
        name = reference.name
        if name in self.values and self.substitute_constants(reference) == reference:
            return f"{reference} has no value: ${name} has no such field. Give it one."
        if name in self.types or name in self.summary.definitions:
            return None
        candidates = [f"${each}" for each in islice(chain(self.types, self.summary.definitions), 100)]
        can_suggest = candidates and not self.collector.is_full
        fix_hint = suggest_name(f"${name}", candidates) if can_suggest else f"bind it first, with as: {name}."
        return f"${name} is not defined; {fix_hint}"

    def _add_conditional_error(self, node: IRNode, name: str, slot_value: Value, error: Diagnostic) -> None:
        node.conditional_errors += (ConditionalError({self.track_name(name): slot_value}, error),)
