"""Remove the constant conditions and the unreachable branches from an expanded `achieve`."""

from collections.abc import Collection

from bt_agent.expressions.syntax import Expression
from bt_agent.planning.completion.constant_propagation import ConstantPropagator
from bt_agent.planning.completion.constant_state import ConstantState
from bt_agent.tree.backchaining.backchainer import build_sequence
from bt_agent.tree.nodes import Call, Check, Fallback, If, Node, Sequence


class Pruner:
    """Alternatives after an unconditional one are pruned, except in the fallback for one of `goals`."""

    def __init__(self, propagator: ConstantPropagator, goals: Collection[Expression] = ()) -> None:
        self._propagator = propagator
        self._goals = goals

    def prune_node(self, node: Node, state: ConstantState) -> Node | bool:
        """Return `node` pruned: True if it succeeds with no call, False if it must fail. Other kinds are kept as is."""
        match node:
            case Check(condition=condition):
                result = state.evaluate_condition(condition)
                return node if result is None else result
            case If(condition=condition, then=then):
                result = state.evaluate_condition(condition)
                return node if result is None else self.prune_node(then, state) if result else True
            case Sequence(children=children):
                return self._prune_sequence(children, state)
            case Fallback(children=children):
                return self._prune_fallback(children, state)
        return node

    def _prune_sequence(self, children: list[Node], state: ConstantState) -> Node | bool:
        kept = []
        for child in children:
            step = self.prune_node(child, state)
            if step is False:
                return False
            if step is not True:
                kept.append(step)
                state = self._propagator.compute_exit_states(step, state)[0] or state
        return build_sequence(kept) if kept else True

    def _prune_fallback(self, children: list[Node], state: ConstantState) -> Node | bool:
        """Prune a fallback. Its first child checks the goal, so a later child with no call left is redundant."""
        is_goal = isinstance(children[0], Check) and children[0].condition in self._goals
        kept: list[Node] = []
        for child in children:
            step = self.prune_node(child, state)
            if step is True and not kept:
                return True
            if isinstance(step, bool) or not (
                child is children[0] or any(isinstance(part, Call) for part in step.walk_subtree())
            ):
                continue
            alternatives = step.children if isinstance(step, Fallback) else [step]
            kept += [alternative for alternative in alternatives if not (kept and isinstance(alternative, Check))]
            if _is_unconditional(alternatives[-1]) and not is_goal:
                break
            state = self._propagator.compute_exit_states(step, state)[1] or state
        return Fallback(children=kept) if len(kept) > 1 else kept[0] if kept else False


def _is_unconditional(node: Node) -> bool:
    """Return whether `node` ends in a call and has no check that could fail first."""
    steps = node.children if isinstance(node, Sequence) else [node]
    return isinstance(steps[-1], Call) and not any(isinstance(step, Check) for step in steps)
