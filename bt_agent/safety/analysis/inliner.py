"""Lower a tree to IR nodes, and make the checks that do not depend on the execution path."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import chain

from bt_agent.diagnostics import Diagnostic, suggest_name
from bt_agent.expressions.syntax import Expression
from bt_agent.expressions.templates import Formula, find_placeholders
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Scope, State
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.analysis import operands
from bt_agent.safety.analysis.bindings import bind_values
from bt_agent.safety.analysis.bodies import select_bodies
from bt_agent.safety.analysis.call_builder import GroundCallBuilder
from bt_agent.safety.analysis.collector import DiagnosticCollector
from bt_agent.safety.analysis.conditions import INVALID_CONDITION, build_condition
from bt_agent.safety.analysis.counters import UpdateTotals
from bt_agent.safety.analysis.formulas import infer_template_type
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.literal_placeholders import check_text
from bt_agent.safety.analysis.machines import find_cycle
from bt_agent.safety.analysis.name_slots import NameSlots
from bt_agent.safety.analysis.node_kinds import build_dispatch_table
from bt_agent.safety.analysis.polling import is_reactive, mark_polls
from bt_agent.safety.analysis.satisfiability import check_goal
from bt_agent.safety.analysis.selections import iter_variants
from bt_agent.safety.analysis.signatures import assign_root_inputs, can_corrupt_memory, check_outputs, pass_arguments
from bt_agent.safety.analysis.state_values import StateValues
from bt_agent.safety.analysis.summary_cache import (
    MAX_DEPTH,
    MAX_NODES,
    TreeSummaryCache,
    build_size_error,
    select_outputs,
)
from bt_agent.safety.analysis.symbol_table import Selection, SymbolTable
from bt_agent.safety.analysis.tree_summaries import TreeSummary
from bt_agent.safety.analysis.type_inference import join_types
from bt_agent.tree import nodes
from bt_agent.tree.tree import Tree
from bt_agent.tree.visitor import NodeVisitor

type _BoundNames = frozenset[str]

_NO_NAMES: _BoundNames = frozenset()
_MAX_SIZE_FOR_VARIANTS = MAX_NODES // 4  # Past this size, the gate checks the names that have several definitions.


def inline_tree(
    tree: Tree, manifest: Manifest, summaries: TreeSummaryCache, state: State, inputs: Scope | None
) -> "Inliner":
    """Inline `tree` repeatedly, until the definitions of its names and the values of the state reach a fixed point."""
    inliner = Inliner(manifest, summaries, state)
    while inliner.inline_root(tree, inputs):
        pass
    return inliner


class Inliner(NodeVisitor[_BoundNames, [IRNode, SymbolTable, int]]):
    """Builds the IR under `root`. Each handler fills in an IR node, and returns the names that its success binds."""

    def __init__(self, manifest: Manifest, summaries: TreeSummaryCache, state: State) -> None:
        self.state_values, self.call_builder = StateValues(manifest, state), GroundCallBuilder(manifest)
        self._manifest, self._summaries = manifest, summaries
        self._derived_nodes: dict[int, nodes.Node] = {}  # By the id of an `achieve`, or of a `for_each` with `until`.
        self._goal_errors: dict[str, Diagnostic | None] = {}
        self._nesting_counts: Counter[TreeSummary] = Counter()

    def inline_root(self, tree: Tree, inputs: Scope | None) -> bool:
        """Build the IR, replacing that of an earlier iteration. Return whether another iteration is needed."""
        self.collector, self.warnings = DiagnosticCollector(), DiagnosticCollector()
        self.size = 0
        self.has_concurrency = False
        self.read_keys: list[str] = []
        self.polling_nodes: list[IRNode] = []  # The reactive nodes, and those marked `every_tick`.
        self.setpoint_calls: list[IRNode] = []
        self.slots: dict[tuple[TreeSummary, object], NameSlots] = {}
        self.call_builder.calls.clear()
        self.root = IRNode(tree.root, tree.file)
        self.exit_node = IRNode(tree.root, tree.file)  # Holds the conditional errors of the tree's own outputs.
        self.summary = self._summaries.get_summary(tree)
        symbols = self._create_symbol_table(self.summary, self.root)
        assign_root_inputs(symbols, inputs)
        check_outputs(symbols, self.exit_node, self._inline_node(self.root, symbols, 1))
        return self._summaries.clear_stale() | self.state_values.add_writes(self.call_builder.calls.values())

    def visit_sequence(self, ast: nodes.Node, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        bound_names, added_names = set[str](), set[str]()
        for child in ast.get_children():
            if child_names := self._inline_child(child, node, symbols, depth, node.is_under_timeout):
                bound_names |= child_names
                added_names |= child_names - symbols.bound_names
                symbols.bound_names |= child_names
        symbols.bound_names -= added_names
        return frozenset(bound_names)

    visit_reactive_sequence = visit_sequence

    def visit_fallback(self, ast: nodes.Node, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        bound_names = self._inline_children(node, symbols, depth)
        return frozenset.intersection(*bound_names) if len(bound_names) > 1 else _NO_NAMES

    visit_reactive_fallback = visit_race = visit_optional = visit_invert = visit_fallback

    def visit_parallel(self, ast: nodes.Node, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        return _NO_NAMES.union(*self._inline_children(node, symbols, depth))

    def visit_if(self, ast: nodes.If | nodes.Check, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        self._add_condition(node, ast.condition, symbols)
        return self.visit_fallback(ast, node, symbols, depth)

    visit_check = visit_if

    def visit_guard(self, ast: nodes.Guard, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        self._add_condition(node, ast.condition, symbols)
        return self._inline_child(ast.do, node, symbols, depth, node.is_under_timeout)

    def visit_wait(self, ast: nodes.Wait, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        operands.check_seconds(node, ast.seconds, symbols)
        return _NO_NAMES

    def visit_wait_until(self, ast: nodes.WaitUntil, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        operands.check_seconds(node, math.inf if ast.timeout is None else ast.timeout, symbols, "timeout")
        if ast.timeout is None:
            operands.report_unbounded(node, symbols, "wait_until may never end", "Give it a timeout")
        self._add_condition(node, ast.condition, symbols)
        return _NO_NAMES

    def visit_timeout(self, ast: nodes.Timeout, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        operands.check_seconds(node, ast.seconds, symbols)
        return self._inline_child(ast.do, node, symbols, depth, is_under_timeout=True)

    def visit_ensure(self, ast: nodes.Ensure, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        body_names = self._inline_child(ast.do, node, symbols, depth, node.is_under_timeout)
        return body_names | self._inline_child(ast.cleanup, node, symbols, depth, is_under_timeout=False)

    def visit_retry(
        self, ast: nodes.Retry | nodes.Repeat, node: IRNode, symbols: SymbolTable, depth: int
    ) -> _BoundNames:
        operands.check_count(node, ast.times, symbols, "times")
        bound_names = self._inline_child(ast.do, node, symbols, depth, node.is_under_timeout)
        return bound_names if node.iterations[0] else _NO_NAMES

    visit_repeat = visit_retry

    def visit_while(self, ast: nodes.While, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        operands.check_count(node, ast.max_iterations, symbols, "max_iterations")
        self._add_condition(node, ast.condition, symbols)
        self._inline_child(ast.do, node, symbols, depth, node.is_under_timeout)
        return _NO_NAMES

    def visit_state_machine(
        self, ast: nodes.StateMachine, node: IRNode, symbols: SymbolTable, depth: int
    ) -> _BoundNames:
        is_cyclic = bool(find_cycle(ast))
        operands.check_count(node, ast.max_transitions, symbols, "max_transitions", needs_bound=is_cyclic)
        if not is_cyclic:
            node.iterations = min(node.iterations[0], len(ast.states)), min(node.iterations[1], len(ast.states))
        self._inline_children(node, symbols, depth)
        return _NO_NAMES

    def visit_let(self, ast: nodes.Let, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        bind_values(node, ast, symbols)
        return frozenset(ast.values.keys() - symbols.types.keys())

    def visit_run(self, ast: nodes.Run, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        """Inline each subtree that the selector may choose, with the symbols of the tree that passed it."""
        if not (bodies := select_bodies(node, ast, symbols)) or not symbols.call:
            return _NO_NAMES
        call_node, caller = symbols.call
        for body, is_selectable in bodies:
            child = IRNode(body, call_node.file, node, node.is_under_timeout, is_infeasible=not is_selectable)
            node.children.append(child)
            self._inline_node(child, caller, depth + 1)
        return _NO_NAMES

    def visit_call(self, ast: nodes.Call, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        result_type = self._summaries.get_result_type(ast)
        if skill := self._manifest.skills.get(ast.target):
            node.call, text_length = self.call_builder.build_call(node, ast.args, skill, symbols)
            if node.call.operand_slots:
                node.call.is_concurrent |= any(each.ast.runs_concurrently for each in node.iter_ancestors())
            self.size += text_length // 1000  # Long arguments cost as much work as many nodes.
            if skill.name in self._manifest.capabilities:
                self.setpoint_calls.append(node)
        elif cycle := symbols.summary.cycles.get(id(ast)):
            message = f"A tree calls itself: {cycle}. Use repeat or retry instead."
            self.collector.add_error(node, "recursive_tree", message)
        elif callee := self._summaries.get_callee(ast):
            result_type = self._inline_library_call(callee, ast, node, symbols, depth)
        elif not self.collector.is_full:
            targets = [*self._manifest.skills, *self._summaries.library]
            fix_hint = suggest_name(ast.target, [*targets, *nodes.KINDS])
            fix_hint = fix_hint if fix_hint.endswith("?") else suggest_name("", targets)
            message = f"{ast.target} is not a skill of {self._manifest.robot}; {fix_hint}"
            self.collector.add_error(node, "unknown_skill", message)
        if not ast.bind:
            return _NO_NAMES
        for output in ast.bind if isinstance(ast.bind, dict) else ():
            if result_type.fields is not None and output not in result_type.fields:
                message = f"{output} is not an output of {ast.target}; {suggest_name(output, result_type.fields)}"
                self.collector.add_error(node, "undefined_reference", message)
        node.set_bindings(symbols.bind_names(select_outputs(ast, result_type)))
        return frozenset(ast.bound_names - symbols.types.keys())

    def visit_for_each(self, ast: nodes.ForEach, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        """Unroll a literal list into one child for each item. Any other list gets a single child."""
        items, item_name, outer_scope = (
            symbols.substitute_constants(ast.items),
            ast.item,
            (symbols.values, symbols.types),
        )
        items = [] if items is None else items
        item_type = operands.check_items(node, ast, items, symbols)
        is_literal = isinstance(items, list)
        is_unrolled = is_literal and bool(items)
        values = items if is_unrolled else [ast.items]
        types = [
            item_type
            or (infer_template_type(value, symbols) if is_unrolled and any(find_placeholders(value)) else None)
            for value in values
        ]
        symbols.select_definitions({})
        symbols.values = {name: value for name, value in symbols.values.items() if name != item_name}
        symbols.types = {name: declared for name, declared in symbols.types.items() if name != item_name}
        is_rebound = item_name in symbols.summary.definitions and any(
            item_name in each.bound_names for each in ast.do.walk_subtree() if not isinstance(each, nodes.ForEach)
        )
        node.entry_updates = [symbols.slots.invalidations[item_name]]
        bound_names = _NO_NAMES
        for value, declared in zip(values, types, strict=True):
            symbols.values.pop(item_name, None)
            symbols.types[item_name] = join_types([declared, None]) if is_rebound else declared
            # The list is evaluated once, so a reference in it can replace the item only if it has one definition.
            is_stable = all(
                isinstance(each, Reference) and each.name != item_name and len(symbols.get_definitions(each.name)) < 2
                for each in find_placeholders(value)
            )
            if is_unrolled and not is_rebound and is_stable:
                symbols.values[item_name] = value
            bound_names = self._inline_child(ast.do, node, symbols, depth, node.is_under_timeout)
            if ast.until is not None:
                test = self._derived_nodes.setdefault(
                    id(ast), nodes.Check.model_construct(condition=ast.until, line=ast.line)
                )
                node.children.append(child := IRNode(test, node.file, node, is_until=True))
                self._inline_node(child, symbols, depth + 1)
        symbols.values, symbols.types = outer_scope
        if is_literal:
            node.iterations = (1, 1) if items else (0, 0)
        return bound_names if is_unrolled else _NO_NAMES

    def visit_achieve(self, ast: nodes.Achieve, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        from bt_agent.tree.backchaining.backchainer import expand_achieve

        goal = build_condition(node, ast.condition, symbols)
        if goal.expression is INVALID_CONDITION:
            return _NO_NAMES
        if (key := f"{goal.expression}{goal.scope}") not in self._goal_errors:
            self._goal_errors[key] = check_goal(self._manifest, goal)
        if goal_error := self._goal_errors[key]:
            node.error_if_reached = goal_error
            return _NO_NAMES
        try:
            if id(ast) not in self._derived_nodes:
                self._derived_nodes[id(ast)] = expand_achieve(ast, self._manifest)
        except ValueError as error:
            node.error_if_reached = Diagnostic("precondition_unmet", f"{error}.")
            return _NO_NAMES
        return self._inline_child(self._derived_nodes[id(ast)], node, symbols, depth, node.is_under_timeout)

    def _inline_node(self, node: IRNode, symbols: SymbolTable, depth: int) -> _BoundNames:
        ast = node.ast
        self.size += 1
        if self.size > MAX_NODES or depth > MAX_DEPTH:
            raise build_size_error(node.file, ast.line)
        if not node.selection:
            if ast.every_tick or is_reactive(node):
                self.polling_nodes.append(node)
                self.has_concurrency = True
            field = node.traits.operand_field
            operand = field and getattr(ast, field)
            if operand and node.kind in {"call", "let"} and (symbols.types or symbols.summary.definitions):
                check_text(node, operand, symbols, self.warnings)
            if operand and (placeholders := symbols.summary.get_placeholders(operand)):
                formulas = (each for each in placeholders if isinstance(each, Formula))
                node.read_keys = [*dict.fromkeys(key for each in formulas for key in symbols.find_read_keys(each))]
                self.read_keys += node.read_keys
                selections = iter_variants(node, placeholders, symbols)
                if self.size <= _MAX_SIZE_FOR_VARIANTS and (first := next(selections, None)):
                    for name in first.keys() & symbols.summary.definitions.keys():
                        symbols.check_bound(node, Reference(name))
                    return self._inline_variants(node, symbols, chain([first], selections), depth)
        self.has_concurrency |= ast.runs_concurrently
        return _HANDLERS[node.kind](self, ast, node, symbols, depth)

    def _inline_child(
        self, ast: nodes.Node, parent: IRNode, symbols: SymbolTable, depth: int, is_under_timeout: bool
    ) -> _BoundNames:
        parent.children.append(child := IRNode(ast, parent.file, parent, is_under_timeout))
        bound_names = self._inline_node(child, symbols, depth + 1)
        if parent.ast.can_preempt and is_reactive(parent) and len(parent.children) < len(parent.ast.get_children()):
            mark_polls(child, symbols, self._summaries.library)
        return bound_names

    def _inline_children(self, node: IRNode, symbols: SymbolTable, depth: int) -> list[_BoundNames]:
        return [self._inline_child(ast, node, symbols, depth, node.is_under_timeout) for ast in node.ast.get_children()]

    def _inline_variants(
        self, node: IRNode, symbols: SymbolTable, selections: Iterable[Selection], depth: int
    ) -> _BoundNames:
        """Inline `node` once for each selection. An error that only some variants have applies if one is reached."""
        node.has_variants = True
        bound_names, errors = [], []
        totals, max_totals = symbols.update_totals, dict[str, UpdateTotals]()  # Only one variant runs at a time.
        for selection in selections:
            variant = IRNode(node.ast, node.file, node, node.is_under_timeout, read_keys=node.read_keys)
            variant.selection, symbols.update_totals = symbols.select_definitions(selection), totals.new_child()
            node.children.append(variant)
            with self.collector.defer_diagnostics() as deferred:
                bound_names.append(self._inline_node(variant, symbols, depth))
            errors += [] if variant.is_infeasible else [deferred]
            variant.deferred_errors = tuple((origin, error) for (_, error), origin in deferred.items())
            max_totals |= {
                name: each.join_totals(max_totals.get(name, each))
                for name, each in symbols.update_totals.maps[0].items()
            }
            symbols.select_definitions({})
        totals.update(max_totals)
        symbols.update_totals = totals
        for key, origin in errors[0].items() if errors else ():
            if all(key in variant_errors for variant_errors in errors):
                self.collector.add_diagnostic(origin, key[1])
        return frozenset.intersection(*bound_names)

    def _inline_library_call(
        self, callee: Tree, call: nodes.Call, node: IRNode, symbols: SymbolTable, depth: int
    ) -> ValueType:
        """Inline `callee` as the child of `node`, and return the type of its result."""
        summary = self._summaries.get_summary(callee)
        body, exit_node = (
            IRNode(callee.root, callee.file, node, node.is_under_timeout),
            IRNode(callee.root, callee.file, node),
        )
        node.children = [body]
        callee_symbols = self._create_symbol_table(summary, body, (*symbols.callers, call) if callee.memory else ())
        callee_symbols.call = node, symbols
        node.entry_updates = [callee_symbols.slots.initial_values, *pass_arguments(node, call, symbols, callee_symbols)]
        symbols.select_definitions({})
        self._nesting_counts[summary] += 1
        result_type = check_outputs(callee_symbols, exit_node, self._inline_node(body, callee_symbols, depth + 1))
        self._nesting_counts[summary] -= 1
        node.can_fail_on_entry |= can_corrupt_memory(summary)
        node.output_errors = exit_node.conditional_errors
        return result_type

    def _add_condition(self, node: IRNode, expression: Expression, symbols: SymbolTable) -> None:
        node.condition = build_condition(node, expression, symbols)
        node.read_keys = [*node.read_keys, *node.condition.slots]
        self.read_keys += node.condition.slots

    def _create_symbol_table(
        self, summary: TreeSummary, root: IRNode, site: tuple[nodes.Call, ...] = ()
    ) -> SymbolTable:
        for error in summary.errors:
            self.collector.add_error(root, error.code, error.message)
        if (key := (summary, tuple(map(id, site)) or self._nesting_counts[summary])) not in self.slots:
            self.slots[key] = NameSlots(f"${len(self.slots)}.")
        return SymbolTable(self._manifest, self.collector, self.state_values, summary, self.slots[key], root)


_HANDLERS = build_dispatch_table(Inliner)
