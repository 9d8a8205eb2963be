"""Constant propagation over a tree. It guides completion and fleet planning; the validator has its own analysis."""

from collections.abc import Iterator

from bt_agent.expressions import syntax
from bt_agent.expressions.syntax import Constant, Expression, Variable
from bt_agent.expressions.templates import find_placeholders
from bt_agent.expressions.values import UNKNOWN, Placeholder, Reference
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import UNCHANGED, Skill
from bt_agent.planning.completion.canonicalisation import canonicalise_args, canonicalise_condition
from bt_agent.planning.completion.constant_state import ConstantState, ExitState, ExitStates, join_states, meet_states
from bt_agent.planning.completion.folding import fold_effects, fold_template
from bt_agent.planning.completion.inlining import get_local_names, inline_tree
from bt_agent.planning.completion.ports import get_ports
from bt_agent.planning.completion.state_machines import solve_entry_states
from bt_agent.tree import nodes
from bt_agent.tree.backchaining.backchainer import expand_achieve
from bt_agent.tree.library import Library, walk_reachable_nodes
from bt_agent.tree.linker import link_library
from bt_agent.tree.nodes import Call, Node
from bt_agent.tree.semantics.symbolic import (
    GroundEffect,
    get_variable_names,
    negate_condition,
    simplify_expression,
)
from bt_agent.tree.visitor import NodeVisitor

# The terms whose evaluation cannot raise an `EvaluationError` in a valid tree.
_TOTAL_TERMS = (
    syntax.Constant,
    syntax.Variable,
    syntax.BuiltinVariable,
    Reference,
    syntax.IsKnown,
    syntax.ListLiteral,
    syntax.Compare,
    syntax.Not,
    syntax.And,
    syntax.Or,
)
_UNKNOWN_STATE = ConstantState({})


class ConstantPropagator(NodeVisitor[ExitStates, [ConstantState]]):
    """Propagates a `ConstantState` through linked nodes, and through the library trees that they call.

    Each branch of a `parallel` or `race` is analysed on its own. Its siblings may act between any two of its steps, so
    its state is widened by them before each step and at its exit.
    """

    def __init__(self, manifest: Manifest, library: Library) -> None:
        self._manifest = manifest
        self._library = link_library(manifest, library)
        self._expansions: dict[str, Node] = {}
        self._concurrent_branches: list[Node] = []  # Those that may run while the visited node does.
        self.sensed_variables = {name for name, variable in manifest.state.items() if variable.is_sensed}
        self._stop_values = {
            Variable(name): Constant(setpoint.stop_value)
            for name, setpoint in manifest.capabilities.items()
            if setpoint.stop_value is not None
        }

    def compute_exit_states(self, node: Node, state: ConstantState) -> ExitStates:
        """Return the states after `node` succeeds and after it fails, given its entry `state`."""
        state = self._apply_interference(state)
        succeeded, failed = self.visit(node, state)
        if failed and self._stop_values and node.key not in self._manifest.skills:
            failed = self._reset_setpoints(node, state, failed)
        return succeeded, failed

    def widen_state(self, node: Node, state: ConstantState) -> ConstantState:
        """Return the entries of `state` that hold at every point inside `node`, and after its pre-emption."""
        for part in node.walk_subtree():
            if isinstance(part, nodes.Achieve):
                state = self.widen_state(self._expand_achieve(part), state)
            elif isinstance(part, Call):
                state = self._widen_by_call(part, state)
            elif isinstance(part, nodes.Run):
                return _UNKNOWN_STATE
            if bound_names := part.bound_names:
                state = state.drop_entries(references=bound_names)
        return state

    def fold_call(self, call: Call, state: ConstantState) -> Call:
        """Return `call` with each reference and formula that is certain in `state` replaced by its value."""
        return call.model_copy(update={"args": fold_template(call.args, state, self._manifest)})

    def inline_call(self, call: Call) -> Node | None:
        """Return the called library tree inlined, or None for a skill, a recursive tree or invalid arguments."""
        tree = self._library.get(call.target)
        if tree is None or any(node.key == call.target for node in walk_reachable_nodes(tree.root, self._library)):
            return None
        ports = get_ports(call.target, self._manifest, self._library)
        return inline_tree(call, tree, ports.inputs) if ports else None

    def visit_call(self, node: Call, state: ConstantState) -> ExitStates:
        call = self.fold_call(node, state)
        if skill := self._manifest.skills.get(call.target):
            succeeded, failed = self._apply_skill(call, skill, state)
        elif body := self.inline_call(call):
            local_names = set(get_local_names(call.target, self._library[call.target]).values())
            exits = self.compute_exit_states(body, state.drop_entries(references=local_names))
            succeeded, failed = (end and end.drop_entries(references=local_names) for end in exits)
        else:
            succeeded = failed = state
        can_be_rejected = any(find_placeholders(node.args))
        return (
            succeeded and succeeded.drop_entries(references=call.bound_names),
            join_states(failed, state) if can_be_rejected else failed,
        )

    def visit_check(self, node: nodes.Check, state: ConstantState) -> ExitStates:
        if_true, if_false, if_error = self._split_state(node.condition, state)
        return if_true, join_states(if_false, if_error)

    def visit_wait_until(self, node: nodes.WaitUntil, state: ConstantState) -> ExitStates:
        return self._split_state(node.condition, state)[0], state

    def visit_while(self, node: nodes.While, state: ConstantState) -> ExitStates:
        if_true, ended, _ = self._split_state(node.condition, state)
        invariant = self.widen_state(node, state) if if_true else state
        body_entry = if_true and self._split_state(node.condition, invariant)[0]
        if back_edge := body_entry and self.compute_exit_states(node.do, body_entry)[0]:
            ended = join_states(ended, self._split_state(node.condition, self._apply_interference(back_edge))[1])
        negation = negate_condition(simplify_expression(canonicalise_condition(node.condition, self._manifest)))
        return ended and ended.assume_condition(negation), invariant

    def visit_state_machine(self, node: nodes.StateMachine, state: ConstantState) -> ExitStates:
        entries = solve_entry_states(
            node, state, lambda name, entry: self.compute_exit_states(node.states[name].do, entry)
        )
        return entries.get("succeeded"), self.widen_state(node, state)

    def visit_run(self, node: nodes.Run, state: ConstantState) -> ExitStates:
        """Handle a subtree that no caller has supplied, which may change anything."""
        return _UNKNOWN_STATE, _UNKNOWN_STATE

    def visit_sequence(self, node: nodes.Sequence, state: ConstantState) -> ExitStates:
        return self._propagate_children(node.children, state, continues_on_failure=False)

    def visit_fallback(self, node: nodes.Fallback, state: ConstantState) -> ExitStates:
        return self._propagate_children(node.children, state, continues_on_failure=True)

    def visit_parallel(self, node: nodes.Parallel, state: ConstantState) -> ExitStates:
        exits = self._propagate_branches(node.children, state)
        reachable = list(filter(None, exits))
        return meet_states(reachable) if len(reachable) == len(exits) else None, self.widen_state(node, state)

    def visit_race(self, node: nodes.Race, state: ConstantState) -> ExitStates:
        return join_states(*self._propagate_branches(node.children, state)), self.widen_state(node, state)

    def visit_if(self, node: nodes.If, state: ConstantState) -> ExitStates:
        if_true, if_false, if_error = self._split_state(node.condition, state)
        then = self.compute_exit_states(node.then, if_true) if if_true else (None, None)
        otherwise = (
            self.compute_exit_states(node.otherwise, if_false) if if_false and node.otherwise else (if_false, None)
        )
        return join_states(then[0], otherwise[0]), join_states(then[1], otherwise[1], if_error)

    def visit_achieve(self, node: nodes.Achieve, state: ConstantState) -> ExitStates:
        succeeded, failed = self.compute_exit_states(self._expand_achieve(node), state)
        condition = canonicalise_condition(node.condition, self._manifest)
        return succeeded and succeeded.assume_condition(condition), failed

    def visit_let(self, node: nodes.Let, state: ConstantState) -> ExitStates:
        return state.bind_names(fold_template(node.values, state, self._manifest)), state

    def visit_optional(self, node: nodes.Optional, state: ConstantState) -> ExitStates:
        return join_states(*self.compute_exit_states(node.do, state)), None

    def visit_invert(self, node: nodes.Invert, state: ConstantState) -> ExitStates:
        return self.compute_exit_states(node.do, state)[::-1]

    def visit_ensure(self, node: nodes.Ensure, state: ConstantState) -> ExitStates:
        succeeded, _ = self._propagate_children([node.do, node.cleanup], state, continues_on_failure=False)
        return succeeded, self.widen_state(node, state)

    def visit_repeat(self, node: nodes.Repeat, state: ConstantState) -> ExitStates:
        can_skip_body = node.times == 0 or isinstance(node.times, Placeholder)
        return self._widen_exits(node, state) if can_skip_body else self._propagate_body(node, state)

    def visit_for_each(self, node: nodes.ForEach, state: ConstantState) -> ExitStates:
        can_skip_body = isinstance(node.items, Placeholder) or not node.items
        return self._widen_exits(node, state) if can_skip_body else self._propagate_body(node, state)

    def _propagate_body(self, node: nodes.Decorator, state: ConstantState) -> ExitStates:
        """Handle a decorator that succeeds only after its body has succeeded."""
        widened = self.widen_state(node, state)
        succeeded, _ = self.compute_exit_states(node.do, widened if node.repeats_children else state)
        return succeeded and succeeded.drop_entries(references=node.bound_names), widened

    def _widen_exits(self, node: Node, state: ConstantState) -> ExitStates:
        return (widened := self.widen_state(node, state)), widened

    visit_retry = visit_timeout = visit_guard = _propagate_body
    visit_reactive_sequence = visit_reactive_fallback = visit_wait = _widen_exits

    def _split_state(self, condition: Expression, state: ConstantState) -> tuple[ExitState, ExitState, ExitState]:
        """Return `state` if `condition` holds, if it does not, and if its evaluation fails.

        A reading may have changed, so a sensed condition has both truth values.
        """
        if_error = None if all(isinstance(term, _TOTAL_TERMS) for term in syntax.walk_expression(condition)) else state
        condition = canonicalise_condition(condition, self._manifest)
        is_sensed = not self.sensed_variables.isdisjoint(get_variable_names(condition))
        result = state.evaluate_condition(condition)
        if_false = state.assume_condition(negate_condition(simplify_expression(condition))) if result else state
        return (
            None if result is False and not is_sensed else state.assume_condition(condition),
            None if result and not is_sensed else if_false,
            if_error,
        )

    def _propagate_children(self, children: list[Node], state: ConstantState, continues_on_failure: bool) -> ExitStates:
        current: ExitState = state
        early_exit: ExitState = None
        for child in children:
            if current:
                exits = self.compute_exit_states(child, current)
                current = exits[continues_on_failure]
                early_exit = join_states(early_exit, exits[not continues_on_failure])
        return (early_exit, current) if continues_on_failure else (current, early_exit)

    def _propagate_branches(self, branches: list[Node], state: ConstantState) -> list[ExitState]:
        """Return for each concurrent branch the state that holds from its success until all of `branches` end."""
        outer_branches, exits = self._concurrent_branches, []
        for index, branch in enumerate(branches):
            self._concurrent_branches = [*outer_branches, *branches[:index], *branches[index + 1 :]]
            succeeded, _ = self.compute_exit_states(branch, state)
            exits.append(succeeded and self._apply_interference(succeeded))
        self._concurrent_branches = outer_branches
        return exits

    def _apply_interference(self, state: ConstantState) -> ConstantState:
        for branch in self._concurrent_branches:
            state = self.widen_state(branch, state)
        return state

    def _apply_skill(self, call: Call, skill: Skill, state: ConstantState) -> ExitStates:
        succeeded, failed = (
            state.apply_changes(effects, self.sensed_variables) for effects in self._fold_outcomes(call, skill, state)
        )
        return succeeded, failed

    def _fold_outcomes(self, call: Call, skill: Skill, state: ConstantState) -> list[list[GroundEffect]]:
        """Return the effects of `call` after its success, and after its failure."""
        args = canonicalise_args(call, skill) or {}
        on_failure = dict.fromkeys(skill.effects, UNKNOWN) | skill.on_failure
        failure_effects = {variable: value for variable, value in on_failure.items() if value != UNCHANGED}
        outcomes = skill, skill.model_copy(update={"effects": failure_effects})
        return [fold_effects(outcome, args, state, self._manifest) for outcome in outcomes]

    def _widen_by_call(self, call: Call, state: ConstantState) -> ConstantState:
        """Widen `state` by a call that may start at any time, so that no entry of `state` is folded into it."""
        if skill := self._manifest.skills.get(call.target):
            outcomes = self._fold_outcomes(call, skill, _UNKNOWN_STATE)
            if stop_value := self._stop_values.get(Variable(call.target)):
                outcomes.append([(Variable(call.target), stop_value)])
            changed = (state.apply_changes(effects, self.sensed_variables) for effects in outcomes)
            return join_states(state, *changed) or state
        body = self.inline_call(self.fold_call(call, _UNKNOWN_STATE))
        return self.widen_state(body, state) if body else state

    def _reset_setpoints(self, node: Node, entry: ConstantState, failed: ConstantState) -> ConstantState:
        """Return `failed` after the reset: a changed setpoint has its entry value, stop value or `finally` value."""
        reachable_nodes = list(self._expand_all(node))
        cleanups = (part.cleanup for part in reachable_nodes if isinstance(part, nodes.Ensure))
        set_by_cleanup = {part.key for cleanup in cleanups for part in self._expand_all(cleanup)}
        for variable in self._stop_values.keys() & {
            Variable(part.key) for part in reachable_nodes if isinstance(part, Call)
        }:
            stop_value = self._stop_values[variable]
            is_certain = entry.values.get(variable) == stop_value and variable.name not in set_by_cleanup
            failed = failed.apply_changes([(variable, stop_value if is_certain else Constant(UNKNOWN))])
        return failed

    def _expand_all(self, root: Node) -> Iterator[Node]:
        """Yield every node that `root` may run, in library trees and expansions of `achieve` too."""
        for node in walk_reachable_nodes(root, self._library):
            yield from self._expand_achieve(node).walk_subtree() if isinstance(node, nodes.Achieve) else [node]

    def _expand_achieve(self, node: nodes.Achieve) -> Node:
        if (key := str(node.condition)) not in self._expansions:
            try:
                self._expansions[key] = expand_achieve(node, self._manifest)
            except ValueError:
                self._expansions[key] = nodes.Check(condition=node.condition)
        return self._expansions[key]
