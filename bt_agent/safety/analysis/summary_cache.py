"""Summarise each tree without inlining it: its size, its call cycles, and the names that it binds."""

from bt_agent.diagnostics import Diagnostic, InvalidError
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.analysis.counters import CounterSummary
from bt_agent.safety.analysis.definitions import ConstantDefinition, Definition
from bt_agent.safety.analysis.tree_summaries import TreeSummary
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Call, ForEach, Let, Node
from bt_agent.tree.tree import Tree, find_node_inputs

MAX_NODES = 200_000
MAX_DEPTH = 150
MAX_BRANCHES = 10_000  # Of one concurrent node.

_BODY_INDEX = ValueType(type="integer")
_ANY_OBJECT = ValueType.model_construct(type="object")


def build_size_error(file: str | None, line: int | None) -> InvalidError:
    limits = f"{MAX_NODES:,} nodes, nested {MAX_DEPTH} deep"
    message = f"With library calls, achieve and literal for_each lists expanded, a tree may have {limits}. Split it."
    return InvalidError(Diagnostic("too_large", message, file, line))


class TreeSummaryCache:
    """Summarises each tree once, and raises a `too_large` error before any is inlined."""

    def __init__(self, manifest: Manifest, library: Library, widens_counters: bool) -> None:
        self._widens_counters = widens_counters
        self.library = library
        self._manifest = manifest
        self._summaries: dict[Tree, TreeSummary] = {}
        self._call_stack: list[Tree] = []
        self._result_types: dict[str, ValueType] = {}

    @property
    def has_exact_counters(self) -> bool:
        return any(not each.is_widened for summary in self._summaries.values() for each in summary.counters.values())

    def get_callee(self, call: Call) -> Tree | None:
        return None if call.target in self._manifest.skills else self.library.get(call.target)

    def get_summary(self, tree: Tree, depth: int = 0) -> TreeSummary:
        if tree not in self._summaries:
            node_inputs = find_node_inputs(tree, self._manifest)
            summary = self._summaries[tree] = TreeSummary(tree, self._manifest, node_inputs)
            summary.inputs = {
                name: self._resolve_type(summary, name, declared) for name, declared in tree.inputs.items()
            }
            summary.parameters = summary.inputs | {
                name: self._resolve_type(summary, name, declared) for name, declared in tree.memory.items()
            }
            self._call_stack.append(tree)
            summary.size, summary.height = self._summarise_node(tree.root, summary, depth + 1)
            self._call_stack.pop()
            for name, output in tree.outputs.items():
                if output.declared_type:
                    summary.outputs[name] = self._resolve_type(summary, name, output.declared_type)
        return self._summaries[tree]

    def clear_stale(self) -> bool:
        """Prepare for another iteration of inlining, and return whether one is needed."""
        for summary in self._summaries.values():
            summary.check_exact_memory()
        is_stale = any(summary.is_stale for summary in self._summaries.values())
        for summary in self._summaries.values():
            summary.stale_count += summary.is_stale
            summary.is_stale = False
            summary.read_names.clear()
            summary.drop_computed_constants()
        return is_stale

    def get_result_type(self, call: Call) -> ValueType:
        """Return the type of all of a skill's outputs together; any mapping if `call` names no skill."""
        if skill := self._manifest.skills.get(call.target):
            return self._result_types.get(skill.name) or self._result_types.setdefault(
                skill.name, build_object_type(skill.output_schema)
            )
        return _ANY_OBJECT

    def _register_bindings(self, node: Node, summary: TreeSummary) -> None:
        """Declare the names that `node` binds, with the definitions that depend on no other name."""
        if not (names := node.bound_names) or type(node) is ForEach:  # A loop item is local to its iteration.
            return
        definitions: dict[str, Definition] = {}
        if type(node) is Let:
            for name, value in node.values.items():
                if not summary.get_placeholders(value):
                    definitions[name] = ConstantDefinition.from_value(value)
                elif name in summary.find_updated_names(node):
                    summary.counters.setdefault(name, CounterSummary(is_widened=self._widens_counters))
        elif type(node) is Call and not self.get_callee(node):
            definitions = select_outputs(node, self.get_result_type(node))
        for name in sorted(names):
            summary.declare_name(name)
        for name, definition in definitions.items():
            summary.intern_definition(name, definition)

    def _summarise_node(self, node: Node, summary: TreeSummary, depth: int) -> tuple[int, int]:
        """Return the size and the height of the subtree of `node` once it is inlined."""
        size = height = 0
        if depth > MAX_DEPTH:
            raise build_size_error(summary.tree.file, node.line)
        if type(node) is Call:  # `isinstance` is slow on a pydantic model.
            size, height = self._summarise_call(node, summary, depth)
        if len(children := node.get_children()) > MAX_BRANCHES and node.runs_concurrently:
            message = f"{node.key} has {len(children):,} branches; the maximum is {MAX_BRANCHES:,}. Use a sequence."
            raise InvalidError(Diagnostic("too_large", message, summary.tree.file, node.line))
        for child in children:
            child_size, child_height = self._summarise_node(child, summary, depth + 1)
            size, height = size + child_size, max(height, child_height)
        if type(node) is ForEach and isinstance(node.items, list):
            size *= max(len(node.items), 1)
        self._register_bindings(node, summary)
        if size >= MAX_NODES or depth + height > MAX_DEPTH:
            raise build_size_error(summary.tree.file, node.line)
        return size + 1, height + 1

    def _summarise_call(self, call: Call, summary: TreeSummary, depth: int) -> tuple[int, int]:
        extent = 0, 0
        if callee := self.get_callee(call):
            if callee in self._call_stack:
                cycle = [tree.name for tree in self._call_stack[self._call_stack.index(callee) :]]
                summary.cycles[id(call)] = " -> ".join([*cycle, call.target])
            else:
                callee_summary = self.get_summary(callee, depth)
                extent = callee_summary.size, callee_summary.height
        return extent

    def _resolve_type(self, summary: TreeSummary, name: str, declared: ValueType) -> ValueType:
        if name in summary.node_inputs:
            index_type = {"items": _BODY_INDEX} if declared.items else {"type": _BODY_INDEX.type}
            return declared.model_copy(update={"default": None, "optional": not declared.is_required, **index_type})
        try:
            declared = declared.resolve_named_sets(self._manifest.types)
        except ValueError as error:
            summary.errors.append(Diagnostic("wrong_type", f"{name}: {error}"))
            return _ANY_OBJECT
        if declared.default is not None:
            ValueValidator(diagnostics=summary.errors).validate_value(
                declared.default, declared, f"The default of {name}"
            )
        return declared


def build_object_type(fields: dict[str, ValueType]) -> ValueType:
    return _ANY_OBJECT.model_copy(update={"fields": fields})  # `model_construct` inspects each default factory.


def select_outputs(call: Call, result_type: ValueType) -> dict[str, Definition]:
    """Return the definition of each name that the `as` of `call` binds."""
    if isinstance(call.bind, str):
        return {call.bind: result_type}
    return {name: result_type.field_types.get(output) for output, name in (call.bind or {}).items()}
