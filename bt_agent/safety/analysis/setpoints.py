"""Track which node has changed each setpoint, so that an abandoned node's setpoints return to their stop values.

A *scope* is a node whose failure or pre-emption its parent can outlive. Its level is its nesting depth among scopes.
Each setpoint has a slot for its `ChangeMark`, which is clamped as a scope starts: a mark at or above the scope's level
therefore means that the scope has changed the setpoint.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from bt_agent.expressions.values import Value
from bt_agent.safety.analysis.domain import AbstractState, BitsetDomain
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.state_sets import StateSet, add_state, map_states


class ChangeMark(NamedTuple):
    """`is_protected` says that a `finally` set the value during the present failure or pre-emption."""

    level: int
    is_protected: bool = False


UNCHANGED = ChangeMark(0)


def format_mark_slot(setpoint: str) -> str:
    return f"!{setpoint}"


def annotate_nodes(calls: Iterable[IRNode]) -> int:
    """Set `setpoints`, `level` and `is_scope` on each setpoint call and its ancestors. Return the highest level."""

    def annotate_node(node: IRNode, name: str) -> None:
        if name in node.setpoints:
            return
        node.setpoints |= {name}
        if parent := node.parent:
            annotate_node(parent, name)
            node.is_scope = parent.traits.outlives_child
            node.level = parent.level + node.is_scope

    max_level = 0
    for call in calls:
        annotate_node(call, call.ast.key)
        max_level = max(max_level, call.level)
    return max_level


def list_marks(max_level: int) -> list[ChangeMark]:
    return [ChangeMark(level, is_protected) for level in range(max_level + 1) for is_protected in (False, True)]


class SetpointTracker:
    """The operations on marks. Each takes a scope, and concerns only the setpoints that are called under it."""

    def __init__(self, domain: BitsetDomain, stop_values: Mapping[str, Value], has_resets: bool) -> None:
        self._domain = domain
        self.has_resets = has_resets
        self._resets = {
            name: domain.build_assignment({name: value, format_mark_slot(name): UNCHANGED})
            for name, value in stop_values.items()
        }

    def get_reset_bits(self, setpoints: Iterable[str]) -> int:
        """Return the bits that resetting `setpoints` sets."""
        return sum(self._resets[name].bits for name in setpoints)

    def get_written_bits(self, setpoints: Collection[str]) -> int:
        """Return every bit that these operations may set for `setpoints`."""
        return self.get_reset_bits(setpoints) | self._domain.get_mask(map(format_mark_slot, setpoints))

    def mark_changed(self, call: IRNode, states: StateSet, is_stop_value: bool) -> StateSet:
        """Record the success of a setpoint call. A stop value needs no reset."""
        mark = UNCHANGED if is_stop_value else ChangeMark(call.level)
        assignment = self._domain.build_assignment({format_mark_slot(call.ast.key): mark})
        return map_states(assignment, states)

    def enter_scope(self, scope: IRNode, states: StateSet) -> StateSet:
        """Attribute all earlier changes to the scopes around `scope`."""
        return self._map_marks(states, scope, scope.level, lambda mark: mark._replace(level=scope.level - 1))

    def protect_setpoints(self, cleanup: IRNode, states: StateSet) -> StateSet:
        """Exempt what a successful `finally` has set from resets."""
        return self._map_marks(states, cleanup, cleanup.level, lambda mark: mark._replace(is_protected=True))

    def unprotect_setpoints(self, node: IRNode, states: StateSet) -> StateSet:
        """Make what a `finally` under `node` has set an ordinary change, as `node` continues after the failure."""
        return self._map_marks(
            states, node, node.level, lambda mark: ChangeMark(node.level) if mark.is_protected else mark
        )

    def reset_setpoints(self, scope: IRNode, states: StateSet, exempt: Collection[str] = ()) -> StateSet:
        """Return the states after the resets for abandoning `scope`; `states` itself if there is none."""
        result = states
        for name in sorted(scope.setpoints.difference(exempt)):
            slot, reset = format_mark_slot(name), self._resets[name]
            mask = self._domain.get_mask([slot])
            marks = (mark for mark, _ in self._domain.iter_cases(mask, slot))
            changed_bits = self._domain.encode_values(
                (slot, mark) for mark in marks if mark.level >= scope.level and not mark.is_protected
            )
            if not any(state & changed_bits for state in result):
                continue
            previous, result = result, {}
            for state, trace in previous.items():
                if not state & changed_bits:
                    add_state(result, state, trace)
                else:
                    is_certain = not state & mask & ~changed_bits
                    next_state = reset(state) if is_certain else state & ~changed_bits | reset.bits
                    add_state(result, next_state, trace.with_event(scope, "is reset"))
        return result

    def _map_marks(
        self, states: StateSet, node: IRNode, min_level: int, function: Callable[[ChangeMark], ChangeMark]
    ) -> StateSet:
        def map_state(state: AbstractState) -> AbstractState:
            for slot in map(format_mark_slot, node.setpoints):
                marks = [
                    function(mark) if mark.level >= min_level else mark
                    for mark, _ in self._domain.iter_cases(state, slot)
                ]
                state = state & ~self._domain.get_mask([slot]) | self._domain.encode_values(
                    (slot, mark) for mark in marks
                )
            return state

        return map_states(map_state, states) if node.setpoints else states
