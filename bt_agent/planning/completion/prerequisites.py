"""Insert each step's unmet prerequisites, ramp setpoints, and expand `achieve`."""

from collections.abc import Iterator
from contextlib import contextmanager

from bt_agent.expressions.templates import Formula, find_placeholders, find_references
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.completion.constant_propagation import ConstantPropagator
from bt_agent.planning.completion.constant_state import ConstantState, ExitState, ExitStates, join_states
from bt_agent.planning.completion.names import get_bound_names
from bt_agent.planning.completion.polled_calls import find_all_polled_calls
from bt_agent.planning.completion.preparation import CallPreparer
from bt_agent.planning.completion.pruning import Pruner
from bt_agent.planning.completion.state_machines import solve_entry_states
from bt_agent.tree import nodes
from bt_agent.tree.backchaining.backchainer import build_sequence, expand_achieve
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Call, Node, get_condition_fields, get_template_fields
from bt_agent.tree.semantics.substitution import substitute_inputs
from bt_agent.tree.semantics.symbolic import (
    get_conjuncts,
    get_variable_names,
    simplify_expression,
)
from bt_agent.tree.visitor import NodeVisitor

# Deeper loops are completed once, from an empty state, so that the running time stays polynomial.
MAX_EXACT_LOOPS = 3
# The maximum number of requirements hoisted in one sequence, and the maximum length of such a sequence.
MAX_HOISTED_STEPS = 3
MAX_HOISTING_LENGTH = 20
MAX_SEARCHES = 200
MAX_UNROLLED_ITEMS = 8


class PrerequisiteInserter(NodeVisitor[Node, [ConstantState]]):
    """Rewrites a plan in execution order, from each node's entry state.

    A step is left unchanged if its prerequisites need a choice, or have an effect that the goal did not request.
    """

    def __init__(self, manifest: Manifest, library: Library, root: Node) -> None:
        self._manifest, self._library = manifest, library
        self._propagator = ConstantPropagator(manifest, library)
        self._preparer = CallPreparer(manifest, self._propagator, root)
        self._polled_ids: set[int] = set()
        self._loop_depth = 0

    def visit_call(self, node: Call, state: ConstantState) -> Node:
        if node.bodies:
            return self._complete_bodies(node, state)
        return node if id(node) in self._polled_ids else self._preparer.prepare_call(node, state)

    def visit_achieve(self, node: nodes.Achieve, state: ConstantState) -> Node:
        variables = get_variable_names(node.condition)
        state = state.drop_entries(self._propagator.sensed_variables & variables)  # Their checks must not be pruned.
        try:
            pruner = Pruner(self._propagator, get_conjuncts(simplify_expression(node.condition)))
            subplan = pruner.prune_node(expand_achieve(node, self._manifest), state)
        except ValueError:
            return node
        self._preparer.assigned_variables |= variables
        if subplan is True:
            return nodes.Check(condition=node.condition, why="It holds already.", line=node.line)
        return subplan or node

    def visit_sequence(self, node: nodes.Sequence, state: ConstantState) -> Node:
        """Complete the children, and hoist each requirement that cannot be met directly before its step.

        For example, a door that needs a free hand is opened before the pick, though only the later place needs it open.
        """
        preparer = self._preparer
        assigned, outer_unmet = set(preparer.assigned_variables), preparer.unmet_requirements

        def complete_steps(steps: list[Node]) -> tuple[Node, list[nodes.Achieve]]:
            preparer.assigned_variables, preparer.unmet_requirements = set(assigned), []
            completed = self._complete_children(node.model_copy(update={"children": steps}), state)
            return completed, preparer.unmet_requirements

        def compute_final_state(steps: list[Node], requirement: nodes.Achieve) -> ExitState:
            succeeded, _ = self._propagator.compute_exit_states(complete_steps(steps)[0], state)
            return succeeded and succeeded.drop_entries(get_variable_names(requirement.condition))

        steps = node.children
        for _ in range(MAX_HOISTED_STEPS if len(steps) <= MAX_HOISTING_LENGTH else 0):
            completed, unmet = complete_steps(steps)
            if not unmet:
                preparer.unmet_requirements = outer_unmet
                return completed
            options, hoisted = [], unmet[0]
            for index in range(len(steps)):
                if preparer.search_count > MAX_SEARCHES:
                    break
                trial = [*steps[:index], hoisted, *steps[index:]]
                completed, still_unmet = complete_steps(trial)
                # The next step must end in the same state as without hoisting, so its location may not change.
                if len(still_unmet) < len(unmet) and (
                    compute_final_state(trial[: index + 2], hoisted) == compute_final_state(steps[: index + 1], hoisted)
                ):
                    options.append((sum(1 for _ in completed.walk_subtree()), index, trial))
            if not options:
                break
            steps = min(options)[2]
        completed, _ = complete_steps(steps)
        preparer.unmet_requirements = outer_unmet
        return completed

    def visit_fallback(self, node: nodes.Composite, state: ConstantState) -> Node:
        return self._complete_children(node, state, continues_on_failure=True)

    def visit_reactive_sequence(self, node: nodes.Composite, state: ConstantState) -> Node:
        """Complete a reactive node. A child may run again, so no name that the node binds keeps its entry value."""
        outer_ids = self._polled_ids
        self._polled_ids = outer_ids | find_all_polled_calls(node, self._manifest, self._library)
        state = state.drop_entries(references=get_bound_names(node))
        completed = self._complete_children(node, state, isinstance(node, nodes.ReactiveFallback))
        self._polled_ids = outer_ids
        return completed

    def visit_state_machine(self, node: nodes.StateMachine, state: ConstantState) -> Node:
        """Complete each state from what holds on all the transitions that lead to it."""
        states = dict(node.states)

        def complete_state(name: str, entry: ConstantState) -> ExitStates:
            self._preparer.assigned_variables = set(assigned_before.setdefault(name, set(assigned)))
            states[name] = node.states[name]._replace(do=self.visit(node.states[name].do, entry))
            assigned.update(self._preparer.assigned_variables)
            return self._propagator.compute_exit_states(states[name].do, entry)

        assigned = set(self._preparer.assigned_variables)
        assigned_before: dict[str, set[str]] = {}  # At each state's first visit, so without its own assignments.
        with self._enter_loop(state) as entry:
            solve_entry_states(node, entry, complete_state)
        self._preparer.assigned_variables = assigned
        return node.model_copy(update={"states": states})

    def visit_parallel(self, node: nodes.Composite, state: ConstantState) -> Node:
        def complete_branch(branch: Node) -> Node:
            widened = state
            for sibling in node.children:
                widened = widened if sibling is branch else self._propagator.widen_state(sibling, widened)
            return self.visit(branch, widened)

        return node.map_children(complete_branch)

    def visit_if(self, node: nodes.If, state: ConstantState) -> Node:
        if_true = state.assume_condition(node.condition)
        return node.map_children(lambda child: self.visit(child, if_true if child is node.then else state))

    def visit_guard(self, node: nodes.Guard, state: ConstantState) -> Node:
        return self._visit_children(node, state.assume_condition(node.condition))

    def visit_ensure(self, node: nodes.Ensure, state: ConstantState) -> Node:
        do = self.visit(node.do, state)
        cleanup = self.visit(node.cleanup, self._propagator.widen_state(do, state))
        return node.model_copy(update={"do": do, "cleanup": cleanup})

    def visit_retry(self, node: nodes.Retry, state: ConstantState) -> Node:
        return self._complete_loop(node, state, continues_on_failure=True)

    def visit_for_each(self, node: nodes.ForEach, state: ConstantState) -> Node:
        """Unroll a short loop if its body needs prerequisites, since they may differ between items."""
        items = node.items if isinstance(node.items, list) else []
        assigned = set(self._preparer.assigned_variables)
        loop = self._complete_loop(node, state)
        if loop == node or not 0 < len(items) <= MAX_UNROLLED_ITEMS or self._loop_depth >= MAX_EXACT_LOOPS:
            return loop
        if not self._can_unroll(node):
            return loop
        self._preparer.assigned_variables = assigned
        self._loop_depth += 1
        unrolled = self.visit(build_sequence([substitute_inputs(node.do, {node.item: item}) for item in items]), state)
        self._loop_depth -= 1
        return unrolled.model_copy(update={"why": node.why or unrolled.why})

    def _can_unroll(self, loop: nodes.ForEach) -> bool:
        """Return whether a copy of the body for each item has the meaning of `loop`, and keeps each formula."""
        parts = list(loop.walk_subtree())
        templates = [getattr(part, field) for part in parts for field in get_template_fields(type(part))]
        if loop.until is not None or any(isinstance(term, Formula) for term in find_placeholders(templates)):
            return False
        if get_bound_names(loop.do) & {loop.item, *(reference.name for reference in find_references(loop.items))}:
            return False
        # A condition resolves an alias only in a reference, not as a constant.
        aliases = [alias for members in self._manifest.types.values() for member in members for alias in member.aliases]
        has_alias = isinstance(loop.items, list) and any(item in aliases for item in loop.items)
        fields = (getattr(part, field) for part in parts for field in get_condition_fields(type(part)))
        return not (has_alias and any(condition is not None for condition in fields))

    def _visit_children(self, node: Node, state: ConstantState) -> Node:
        return node.map_children(lambda child: self.visit(child, state))

    def _complete_children(
        self, node: nodes.Composite, state: ConstantState, continues_on_failure: bool = False
    ) -> Node:
        """Complete each child from the exit state of the previous one."""
        children: list[Node] = []
        for child in node.children:
            has_alternative = continues_on_failure and child is not node.children[-1]
            completed = self.visit(self._preparer.guard_alternative(child, state) if has_alternative else child, state)
            can_flatten = isinstance(node, nodes.Sequence) and isinstance(child, Call | nodes.Achieve)
            children += completed.children if can_flatten and isinstance(completed, nodes.Sequence) else [completed]
            state = self._propagator.compute_exit_states(completed, state)[continues_on_failure] or state
        return node.model_copy(update={"children": children})

    def _complete_loop(self, node: nodes.Decorator, state: ConstantState, continues_on_failure: bool = False) -> Node:
        """Complete the body from the loop invariant, which is found by fixed-point iteration."""
        assigned, loop_variables = set(self._preparer.assigned_variables), node.bound_names
        with self._enter_loop(state.drop_entries(references=loop_variables)) as first_entry:
            invariant = first_entry
            while True:
                self._preparer.assigned_variables = set(assigned)
                entry = invariant.assume_condition(node.condition) if isinstance(node, nodes.While) else invariant
                body = self.visit(node.do, entry)
                back_edge = self._propagator.compute_exit_states(body, entry)[continues_on_failure]
                joined = join_states(invariant, back_edge and back_edge.drop_entries(references=loop_variables))
                if not joined or joined == invariant or getattr(node, "times", None) == 1:
                    return node.model_copy(update={"do": body})
                invariant = joined

    def _complete_bodies(self, call: Call, state: ConstantState) -> Node:
        """Complete the subtrees of `call` from what holds throughout it, since it may run them at any point."""
        assigned = set(self._preparer.assigned_variables)
        with self._enter_loop(self._propagator.widen_state(call, state)) as first_entry:
            invariant = first_entry
            while True:
                self._preparer.assigned_variables = set(assigned)
                completed = self._visit_children(call, invariant)
                if (widened := self._propagator.widen_state(completed, invariant)) == invariant:
                    return completed
                invariant = widened

    @contextmanager
    def _enter_loop(self, state: ConstantState) -> Iterator[ConstantState]:
        """Yield the state from which to iterate: `state`, or an empty one beyond `MAX_EXACT_LOOPS`."""
        self._loop_depth += 1
        yield ConstantState({}) if self._loop_depth > MAX_EXACT_LOOPS else state
        self._loop_depth -= 1

    visit_reactive_fallback = visit_reactive_sequence
    visit_race = visit_parallel
    visit_repeat = visit_while = _complete_loop
    visit_timeout = visit_optional = visit_invert = visit_check = visit_wait = visit_let = _visit_children
    visit_wait_until = visit_run = _visit_children
