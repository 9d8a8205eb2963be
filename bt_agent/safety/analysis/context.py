"""The state of one analysis pass, and the operations that all transfer functions share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from bt_agent.safety.analysis.call_verifier import CallVerifier
from bt_agent.safety.analysis.domain import Assignment, BitsetDomain
from bt_agent.safety.analysis.ir import IRNode, SlotUpdates
from bt_agent.safety.analysis.reachability import Reachability
from bt_agent.safety.analysis.setpoints import SetpointTracker
from bt_agent.safety.analysis.state_sets import AnalysisBudget, PathEvent, StateSet, add_state, map_states, merge_states
from bt_agent.safety.analysis.state_values import OtherValues
from bt_agent.safety.analysis.truth import FALSE, TRUE
from bt_agent.safety.analysis.write_sets import WriteSet, WriteSetCache

# The states after a success and after a failure. The receiver of a state set must not mutate it.
type ExitStates = tuple[StateSet, StateSet]
# By pre-empting node: the states once the goals under it have ended.
type PreemptedStates = dict[IRNode, StateSet]
# A probe stops at a call or a wait. A `single_tick` probe also stops between iterations, and to await a reading.
type ProbeMode = Literal["until_blocked", "single_tick"]

_PREEMPTED_BATCH_SIZE = 16  # Pre-emption points are frequent, so their states are widened in batches.


class BranchContext(NamedTuple):
    """The environment of a node: the nodes that may pre-empt it, and the bits that other branches may set."""

    preemptors: "tuple[Preemptor, ...]" = ()
    interference: int = 0  # Set while this branch can still start a call.
    late_interference: int = 0  # Also set as the other branches fail or are cancelled; only a `finally` observes it.
    pending_effects: int = 0  # Of their calls in flight. The gate considers these; conditions do not.
    probe_mode: ProbeMode | None = None
    reset_bits: int = 0  # The stop values that an enclosing pre-emption sends at once; a `finally` may observe them.
    probe_root: IRNode | None = None  # The node at which the probe started.

    def with_preemptors(self, *preemptors: "Preemptor") -> "BranchContext":
        return BranchContext((*self.preemptors, *preemptors), *self[1:])


class Preemptor(NamedTuple):
    """A node that may pre-empt a running subtree: in the states that `trigger` selects or, without one, in any."""

    node: IRNode
    trigger: "Callable[[AnalysisPass, IRNode, StateSet, BranchContext], ExitStates] | None" = None

    def split_states(self, analysis: "AnalysisPass", states: StateSet, context: BranchContext) -> ExitStates:
        """Return the states in which the subtree may continue, and those in which it may be pre-empted."""
        return self.trigger(analysis, self.node, states, context) if self.trigger else (states, states)


class SlotMasks(NamedTuple):
    """The bits of the slots that transfer functions treat specially."""

    local: int  # Slots that are dead once a branch has ended.
    sensed: int
    awaited: int  # Sensed slots that a skill affects, so that a test may wait for a newer reading.
    uncertain: int  # Not whole slots: the bits of believed state that is unknown, or symbolic and so may be.


class AnalysisPass(ABC):
    """One pass over the IR. A precise pass takes the `observed_writes` of the previous pass, and adds to them."""

    def __init__(
        self,
        domain: BitsetDomain,
        budget: AnalysisBudget,
        verifier: CallVerifier,
        setpoints: SetpointTracker,
        masks: SlotMasks,
        observed_writes: dict[IRNode, WriteSet] | None,
    ) -> None:
        self.domain, self.budget, self.verifier, self.setpoints, self.masks = domain, budget, verifier, setpoints, masks
        self.is_precise, self.observed_writes = observed_writes is not None, dict(observed_writes or {})
        self.write_sets = WriteSetCache(domain, setpoints, observed_writes)
        self.reachability = Reachability()
        self.preempted: PreemptedStates = {}
        self.blocked: StateSet = {}  # The states in which the current probe stopped.
        self.cache: dict[object, Any] = {}
        self._assignments: dict[int, Assignment] = {}
        self._selections: dict[IRNode, tuple[int, int]] = {}

    @abstractmethod
    def interpret_node(self, node: IRNode, states: StateSet, context: BranchContext) -> ExitStates:
        """Return the exit states of `node` from `states`, and add its pre-empted states to `preempted`."""

    def probe_node(
        self, node: IRNode, states: StateSet, context: BranchContext, mode: ProbeMode
    ) -> tuple[StateSet, StateSet, StateSet]:
        """Return the states in which `node` succeeds without blocking, fails without blocking, and blocks."""
        outer, self.blocked = self.blocked, {}
        with self.capture_preempted():
            exits = self.interpret_node(node, states, context._replace(preemptors=(), probe_mode=mode, probe_root=node))
        blocked, self.blocked = self.blocked, outer
        return *exits, blocked

    def add_preempted(self, node: IRNode, states: StateSet) -> None:
        """Record that `node` may pre-empt its subtree, leaving `states`."""
        if states:
            preempted = merge_states(self.preempted.setdefault(node, {}), states)
            if len(preempted) > self.budget.max_states + _PREEMPTED_BATCH_SIZE:
                self.preempted[node] = self.budget.widen_states(preempted)

    def propagate_preempted(self, preempted: PreemptedStates) -> None:
        for node, states in preempted.items():
            self.add_preempted(node, states)

    @contextmanager
    def capture_preempted(self) -> Iterator[PreemptedStates]:
        """Divert the pre-empted states that are added inside the block to the yielded dict."""
        outer, self.preempted = self.preempted, {}
        yield self.preempted
        self.preempted = outer

    def add_preemption_point(self, states: StateSet, context: BranchContext) -> None:
        """Let each preemptor of `context` fire in `states`, in which no call is in flight."""
        for preemptor in context.preemptors:
            self.add_preempted(preemptor.node, preemptor.split_states(self, states, context)[1])

    def record_writes(self, node: IRNode, writes: WriteSet) -> None:
        self.observed_writes[node] = self.observed_writes.get(node, writes) | writes

    def is_reading_any(self, node: IRNode, mask: int) -> bool:
        """Return whether `node` has a condition or a formula that reads a slot in `mask`."""
        return bool(mask and node.read_keys and self.domain.get_mask(node.read_keys) & mask)

    def abandon_scope(
        self, scope: IRNode, states: StateSet, context: BranchContext, exempt: Collection[str] = ()
    ) -> StateSet:
        """Reset the setpoints that the failed or pre-empted `scope` has changed. A probe changes none."""
        if not scope.setpoints or context.probe_mode:
            return states
        reset_states = self.setpoints.reset_setpoints(scope, states, exempt)
        if self.is_precise and reset_states is not states:
            self.record_writes(scope, self.write_sets.get_reset_writes(scope, scope.setpoints.difference(exempt)))
        return reset_states

    def absorb_failure(self, scope: IRNode, states: StateSet, context: BranchContext) -> StateSet:
        """Return the states in which the parent of `scope` continues after its failure or pre-emption."""
        if not scope.setpoints or context.probe_mode:
            return states
        assert scope.parent
        reset_states = self.abandon_scope(scope, states, context)
        if reset_states is not states:
            self.add_preemption_point(reset_states, context)
        return self.setpoints.unprotect_setpoints(scope.parent, reset_states)

    def narrow_states(self, node: IRNode, states: StateSet, interference: int, is_traced: bool = True) -> ExitStates:
        """Return `states` narrowed to where the condition of `node` holds, and to where it does not."""
        assert node.condition
        satisfied: StateSet = {}
        unsatisfied: StateSet = {}
        for state, trace in states.items():
            partition = node.condition.partition_state(state | interference, self.domain)
            if partition.error:
                self.verifier.collector.add_diagnostic(node, partition.error)
            other_bits = state & ~node.condition.mask
            is_branching = is_traced and bool(partition.satisfied and partition.unsatisfied)
            for part in partition.satisfied:
                add_state(satisfied, other_bits | part, trace.with_event(node, "holds") if is_branching else trace)
            for part in partition.unsatisfied:
                add_state(
                    unsatisfied, other_bits | part, trace.with_event(node, "does not hold") if is_branching else trace
                )
        return satisfied, unsatisfied

    def select_states(self, node: IRNode, states: StateSet, interference: int, truths: int) -> StateSet:
        """Return `states` narrowed to where the result of the condition of `node` may be one of `truths`."""
        assert node.condition
        selected: StateSet = {}
        event: PathEvent = "holds" if truths == TRUE else "does not hold" if truths & FALSE else "has no value"
        for state, trace in states.items():
            partition = node.condition.partition_state(state | interference, self.domain)
            if partition.error:
                self.verifier.collector.add_diagnostic(node, partition.error)
            is_branching = any(truth & ~truths for truth, _ in partition.cases)
            for part in partition.select_parts(truths):
                next_trace = trace.with_event(node, event) if is_branching else trace
                add_state(selected, state & ~node.condition.mask | part, next_trace)
        return selected

    def encode_selection(self, variant: IRNode) -> tuple[int, int]:
        """Return the mask of the slots that `variant` selects by, and the bits of the values that it selects."""
        encoded: tuple[int, int] | None = self._selections.get(variant)
        if encoded is None:
            assert variant.selection
            domain, bits = self.domain, 0
            for slot, value in variant.selection.items():
                if isinstance(value, OtherValues):
                    bits |= domain.get_mask([slot]) ^ domain.encode_values((slot, each) for each in value.excluded)
                else:
                    bits |= domain.encode_values([(slot, value)])
            encoded = self._selections[variant] = domain.get_mask(variant.selection), bits
        return encoded

    def apply_updates(self, states: StateSet, updates: SlotUpdates | None) -> StateSet:
        """Return `states` after the `entry_updates` or `success_updates` of a node."""
        if not updates:
            return states
        if (assignment := self._assignments.get(id(updates))) is None:
            changes = {slot: value for update in updates for slot, value in update.items()}
            assignment = self._assignments[id(updates)] = self.domain.build_assignment(changes)
        return map_states(assignment, states) if assignment.mask else states
