"""Run the abstract interpreter: coarsely at first, and with more precision before a tree is rejected.

Each pass over-approximates all executions, so a tree that any pass accepts is safe. An error may be a false positive.
"""

import logging
import math
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from bt_agent.diagnostics import MAX_DIAGNOSTICS, Diagnostic
from bt_agent.expressions.values import UNKNOWN, State, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.analysis.bounds import check_bounds
from bt_agent.safety.analysis.call_verifier import CallVerifier
from bt_agent.safety.analysis.collector import DiagnosticLimitError
from bt_agent.safety.analysis.context import BranchContext, SlotMasks
from bt_agent.safety.analysis.costs import Cost
from bt_agent.safety.analysis.domain import BitsetDomain
from bt_agent.safety.analysis.ground_calls import GroundCall
from bt_agent.safety.analysis.inliner import Inliner
from bt_agent.safety.analysis.interpreter import AbstractInterpreter
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.resources import check_resources
from bt_agent.safety.analysis.setpoints import UNCHANGED, SetpointTracker, annotate_nodes, format_mark_slot, list_marks
from bt_agent.safety.analysis.state_sets import AnalysisBudget, BudgetExceededError, PathTrace
from bt_agent.safety.analysis.write_sets import WriteSet
from bt_agent.safety.symbolic_values import ANY_VALUE, is_symbolic

logger = logging.getLogger(__name__)

# A state set has 1 disjunct in the first pass. In a precise pass, it has more the smaller the tree is.
_SECOND_PASS_STATES = 8
_MIN_PRECISE_STATES, _MAX_PRECISE_STATES = 24, 256
_PRECISE_PASS_WORK = 25_000
_MAX_PRECISE_PASSES = 8
_MAX_EFFECT_STEPS = 8
_WORK_PER_NODE = 100
_BASE_WORK = 500_000


@dataclass(frozen=True, slots=True)
class AnalysisResult:
    """The path-dependent errors, the reachable nodes, and the worst-case cost."""

    errors: list[Diagnostic]
    reached: set[IRNode]
    cost: Cost


def run_passes(inliner: Inliner, manifest: Manifest, state: State) -> AnalysisResult:
    """Analyse the IR of `inliner` from `state`. Raises BudgetExceededError if the first pass cannot finish."""
    if inliner.collector.is_full:
        return _build_partial_result(inliner, [])
    domain, initial_values, setpoints = _build_domain(inliner, manifest, state)
    masks = _build_masks(inliner, manifest, domain, initial_values)
    initial_state = domain.encode_values(initial_values.items())
    max_work = _BASE_WORK + _WORK_PER_NODE * inliner.size

    def run_pass(
        budget: AnalysisBudget, observed_writes: dict[IRNode, WriteSet] | None = None
    ) -> tuple[AbstractInterpreter, AnalysisResult]:
        verifier = CallVerifier(manifest, domain)
        interpreter = AbstractInterpreter(domain, budget, verifier, setpoints, masks, observed_writes)
        try:
            succeeded, _ = interpreter.interpret_node(inliner.root, {initial_state: PathTrace()}, BranchContext())
        except DiagnosticLimitError:
            return interpreter, _build_partial_result(inliner, verifier.collector.diagnostics)
        verifier.report_conditional_errors(inliner.exit_node, inliner.exit_node.conditional_errors, succeeded, 0)
        collector, reachability = verifier.collector, interpreter.reachability
        if inliner.has_concurrency:
            check_resources(inliner.root, reachability.reached, collector)
        cost = check_bounds(inliner.root, manifest, reachability, collector)
        logger.debug("Pass with max_states=%d found %d errors", budget.max_states, len(collector.diagnostics))
        return interpreter, AnalysisResult(collector.diagnostics, reachability.reached, cost)

    interpreter, result = run_pass(AnalysisBudget(1, max_work))
    with suppress(BudgetExceededError):
        if result.errors and interpreter.budget.has_widened:
            interpreter, result = run_pass(AnalysisBudget(_SECOND_PASS_STATES, max_work))
        if result.errors and (interpreter.budget.has_widened or interpreter.write_sets.is_used):
            max_states = max(_MIN_PRECISE_STATES, min(_MAX_PRECISE_STATES, _PRECISE_PASS_WORK // inliner.size))
            budget = AnalysisBudget(max_states, max_work)
            # The least fixed point of the interference: assume no writes, then those that the last pass observed.
            observed_writes: dict[IRNode, WriteSet] = {}
            for _ in range(_MAX_PRECISE_PASSES):
                interpreter, precise_result = run_pass(budget, observed_writes)
                is_stable = interpreter.observed_writes == observed_writes or not interpreter.write_sets.is_used
                if is_stable or len(precise_result.errors) >= MAX_DIAGNOSTICS:  # More writes only add errors.
                    return precise_result
                observed_writes = interpreter.observed_writes
    return result


def _build_partial_result(inliner: Inliner, errors: list[Diagnostic]) -> AnalysisResult:
    """Return the result of an analysis that ended early: any node may be reachable, and the cost has no bound."""
    return AnalysisResult(errors, set(inliner.root.walk_subtree()), Cost(math.inf, math.inf))


def _build_domain(
    inliner: Inliner, manifest: Manifest, state: State
) -> tuple[BitsetDomain, dict[str, Value], SetpointTracker]:
    """Return the domain of the slots that the tree reads, their initial values, and the tracker of its setpoints."""
    variables, calls = manifest.variables_by_key, inliner.call_builder.calls.values()
    read_slots = [slot for call in calls for slot in call.iter_read_slots()]
    read_slots += [*inliner.read_keys, *inliner.state_values.values_by_key]
    initial_values = {
        key: ANY_VALUE if variables[key].is_sensed else state.get(key, UNKNOWN)
        for key in read_slots
        if key in variables
    }
    values_by_slot = {key: [value] for key, value in initial_values.items()}
    for key, values in inliner.state_values.values_by_key.items():
        values_by_slot[key] += values
    for call in calls:
        for key, value in chain(*call.list_writes()):
            if key in values_by_slot:
                values_by_slot[key].append(value)
    for slots in inliner.slots.values():
        values_by_slot |= slots.possible_values
        initial_values |= slots.initial_values | slots.persistent_values
    stop_values = {
        name: capability.stop_value
        for name, capability in manifest.capabilities.items()
        if name in values_by_slot and capability.stop_value is not None
    }
    max_level = annotate_nodes(node for node in inliner.setpoint_calls if node.ast.key in stop_values)
    for name, stop_value in stop_values.items():
        values_by_slot[name].append(stop_value)
        values_by_slot[format_mark_slot(name)] = [*list_marks(max_level)]
        initial_values[format_mark_slot(name)] = UNCHANGED
    _add_computed_values([call for call in calls if call.operand_slots], values_by_slot)
    domain = BitsetDomain(values_by_slot)
    return domain, initial_values, SetpointTracker(domain, stop_values, has_resets=max_level > 0)


def _add_computed_values(calls: list[GroundCall], values_by_slot: dict[str, list[Value]]) -> None:
    """Add the values that the effects of `calls` compute from state, for a limited number of steps."""
    for _ in range(_MAX_EFFECT_STEPS):
        slots = {slot for call in calls for slot in call.iter_read_slots() if slot in values_by_slot}
        distinct = {slot: [*{repr(value): value for value in values_by_slot[slot]}.values()] for slot in slots}
        pairs = [pair for call in calls for pair in call.compute_new_writes(distinct) if pair[0] in values_by_slot]
        if not pairs:
            break
        for slot, value in pairs:
            values_by_slot[slot].append(value)


def _build_masks(inliner: Inliner, manifest: Manifest, domain: BitsetDomain, initial_values: State) -> SlotMasks:
    local = domain.get_mask(
        slot
        for (summary, _), slots in inliner.slots.items()
        for slot in slots.possible_values
        if summary is not inliner.summary or slot in slots.predicate_counts
    )
    variables = manifest.variables_by_key
    sensed = domain.get_mask(slot for slot, value in initial_values.items() if value is ANY_VALUE and slot in variables)
    affected = {name for names in manifest.sensed_targets.values() for name in names}
    awaited = sensed and sensed & domain.get_mask(key for name in affected for key, _ in manifest.iter_members(name))
    uncertain = sum(domain.select_bits(slot, _is_uncertain) for slot in {*inliner.read_keys} & variables.keys())
    return SlotMasks(local, sensed, awaited, uncertain & ~sensed)


def _is_uncertain(value: Value) -> bool:
    return value is UNKNOWN or is_symbolic(value)
