"""What all calls of one tree share: its signature, and the definitions of its names, which grow to a fixed point."""

import math
from dataclasses import dataclass, field

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.quantities import attach_units
from bt_agent.expressions.syntax import Expression
from bt_agent.expressions.templates import Formula, find_placeholders
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Reference, Template, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.analysis.counters import CounterSummary, UpdateTotals
from bt_agent.safety.analysis.definitions import ConstantDefinition, Definition, get_definition_type
from bt_agent.safety.analysis.narrowing import AbstractCondition
from bt_agent.safety.analysis.terms import ExpressionTerms
from bt_agent.safety.analysis.type_inference import widen_type
from bt_agent.tree.nodes import Let
from bt_agent.tree.tree import Tree

MAX_DEFINITIONS = 32  # Further definitions of one name are widened to their types.

# After this many iterations, new definitions lose their bounds, and then their types, so that the inlining converges.
_MAX_BOUNDED_COUNT, _MAX_TYPED_COUNT = 8, 11


@dataclass(slots=True, eq=False)
class TreeSummary:
    """The properties of one tree that do not depend on its caller."""

    tree: Tree
    manifest: Manifest
    node_inputs: dict[str, bool]  # The inputs that take a subtree, and whether each takes a list of them.
    inputs: dict[str, ValueType] = field(default_factory=dict)  # A subtree has the type of its index.
    parameters: dict[str, ValueType] = field(default_factory=dict)  # The inputs and the memory.
    outputs: dict[str, ValueType] = field(default_factory=dict)  # Those with a declared type.
    # For each name that `as` or `let` binds, all its definitions. A parameter's own comes first.
    definitions: dict[str, list[Definition]] = field(default_factory=dict)
    constant_names: set[str] = field(default_factory=set)  # The names with a `ConstantDefinition`.
    # The names that a `let` computes from themselves.
    counters: dict[str, CounterSummary] = field(default_factory=dict)
    read_names: set[str] = field(default_factory=set)
    # The counters whose first read is by the current `let`, which adds a variant for each of their new values.
    updating_names: set[str] = field(default_factory=set)
    has_exact_memory: bool = True
    is_stale: bool = False  # Whether a name gained a definition after it was read, so the tree must be inlined again.
    stale_count: int = 0
    size: int = 0
    height: int = 0
    cycles: dict[int, str] = field(default_factory=dict)  # By the id of the call that closes each.
    errors: list[Diagnostic] = field(default_factory=list)
    closed_conditions: dict[Expression, AbstractCondition] = field(default_factory=dict)  # Those with no reference.
    _terms: dict[int, ExpressionTerms] = field(default_factory=dict)
    _updated_names: dict[int, list[str]] = field(default_factory=dict)  # By the id of a `let` in `tree`.
    _placeholders: dict[int, tuple[Template, list[Reference | Formula]]] = field(default_factory=dict)

    def declare_name(self, name: str) -> list[Definition]:
        if name not in self.definitions:
            self.definitions[name] = [self.parameters[name]] if name in self.parameters else []
            if self.is_persistent(name):
                self.definitions[name][0] = self._load_memory(name, None)
                self.constant_names.add(name)
        return self.definitions[name]

    def is_persistent(self, name: str) -> bool:
        """Return whether the analysis follows `name` from one call of the tree to the next."""
        return self.has_exact_memory and name in self.tree.memory

    def check_exact_memory(self) -> None:
        """Take the memory to be any value of its type, unless it holds only constants that a call loads unchanged."""
        names = [name for name in self.tree.memory if name in self.definitions and self.has_exact_memory]
        if not all(
            isinstance(definition, ConstantDefinition) and self._load_memory(name, definition.value) == definition
            for name in names
            for definition in self.definitions[name]
        ):
            self.has_exact_memory, self.is_stale = False, True
            for name in names:
                self.definitions[name][0] = self.parameters[name]

    def read_definitions(self, name: str) -> list[Definition]:
        if name not in self.updating_names:
            self.read_names.add(name)
        return self.definitions[name]

    def intern_definition(self, name: str, definition: Definition, depth: int = 0) -> int:
        """Return the index of `definition` among those of `name`. A counter has it after `depth` updates."""
        definitions, counter = self.declare_name(name), self.counters.get(name)
        if definition not in definitions and (
            len(definitions) >= MAX_DEFINITIONS or self.stale_count >= _MAX_BOUNDED_COUNT
        ):
            definition, depth = self._widen_definition(definition), 0
        indexes = (index for index, each in enumerate(definitions) if each == definition)
        index = next((index for index in indexes if not counter or index != counter.range_index), len(definitions))
        if is_new := index == len(definitions):
            definitions.append(definition)
            self.is_stale |= name in self.read_names
            self.constant_names.update([name] if isinstance(definition, ConstantDefinition) else [])
        if counter and (is_new or depth < counter.depths.get(index, 0)):
            counter.depths[index] = depth
            self.is_stale |= name in self.read_names or not is_new
        return index

    def add_totals(self, name: str, totals: UpdateTotals) -> None:
        counter = self.counters[name]
        if (joined := counter.totals.join_totals(totals)) != counter.totals:
            counter.totals = joined if self.stale_count < _MAX_BOUNDED_COUNT else UpdateTotals(*[math.inf] * 3)
            self.is_stale |= name in self.read_names or counter.is_widened

    def finish_updates(self) -> None:
        """Record the reads of `updating_names`, so that any further definition requires another iteration."""
        self.read_names |= self.updating_names
        self.updating_names = set()

    def widen_counter(self, name: str) -> None:
        self.is_stale |= not self.counters[name].is_widened
        self.counters[name].is_widened = True

    def set_range(self, name: str, declared: ValueType | None) -> int:
        """Replace the definition for the range of the counter `name`, and return its index."""
        counter, definitions = self.counters[name], self.definitions[name]
        declared = self._widen_definition(declared) if self.stale_count >= _MAX_BOUNDED_COUNT else declared
        if counter.range_index is None:
            counter.range_index, self.is_stale = len(definitions), True
            definitions.append(declared)
        self.is_stale |= definitions[counter.range_index] != declared
        definitions[counter.range_index] = declared
        return counter.range_index

    def drop_computed_constants(self) -> None:
        """Remove the constants that the range of a widened counter covers. This changes the indexes."""
        for name, counter in self.counters.items():
            if counter.is_widened and any(counter.depths.values()):
                kept = [index for index in range(len(self.definitions[name])) if not counter.depths.get(index)]
                self.definitions[name] = [self.definitions[name][index] for index in kept]
                counter.range_index = None if counter.range_index is None else kept.index(counter.range_index)
                counter.depths.clear()

    def get_terms(self, expression: Expression) -> ExpressionTerms:
        if (terms := self._terms.get(id(expression))) is None:
            terms = self._terms[id(expression)] = ExpressionTerms.from_expression(expression, self.manifest)
        return terms

    def get_placeholders(self, template: Template) -> list[Reference | Formula]:
        """Return the placeholders in `template`. The cache keeps it alive, so that its id stays unique."""
        if (entry := self._placeholders.get(id(template))) is None:
            entry = self._placeholders[id(template)] = template, list(find_placeholders(template))
        return entry[1]

    def find_updated_names(self, let: Let) -> list[str]:
        """Return the names that `let` computes from themselves."""
        if id(let) not in self._updated_names:
            self._updated_names[id(let)] = [
                name
                for name, template in let.values.items()
                if any(reference.name == name for reference in self.list_references(template))
            ]
        return self._updated_names[id(let)]

    def list_references(self, template: Template) -> list[Reference]:
        """Return the references in `template`, also in its formulas."""
        return [
            reference
            for each in self.get_placeholders(template)
            for reference in (self.get_terms(each.expression).references if isinstance(each, Formula) else [each])
        ]

    def _load_memory(self, name: str, value: Value) -> ConstantDefinition | None:
        """Return what the memory `name` is when a call starts with `value` stored; None if that is invalid."""
        validator, declared = ValueValidator(inherits_units=True), self.parameters[name]
        loaded = validator.validate_fields({name: value}, {name: declared}).get(name)
        return None if validator.diagnostics else ConstantDefinition.from_value(attach_units(loaded, declared))

    def _widen_definition(self, definition: Definition) -> ValueType | None:
        return widen_type(get_definition_type(definition)) if self.stale_count < _MAX_TYPED_COUNT else None
