"""Compute the worst-case number of calls and duration of each reachable node."""

import math
from dataclasses import dataclass, replace

from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.safety.analysis.collector import DiagnosticCollector
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.machines import compute_max_path_weight
from bt_agent.safety.analysis.node_kinds import build_dispatch_table
from bt_agent.safety.analysis.reachability import Reachability
from bt_agent.safety.analysis.reading_waits import ReadingWaits
from bt_agent.tree.nodes import StateMachine
from bt_agent.tree.visitor import NodeVisitor

# The executor lets each iteration of a longer loop last at least this many seconds.
_MAX_UNTHROTTLED_COUNT, _THROTTLED_SECONDS = 1000, 0.01


@dataclass(slots=True)
class Cost:
    """The maximum `calls` and `seconds` of a subtree."""

    calls: float = 0
    seconds: float = 0
    cleanup_seconds: float = 0  # The maximum duration of its `finally` nodes after a pre-emption.
    # The minimum seconds until each exit, which bound the iterations of a loop under a timeout.
    min_to_success: float = 0
    min_to_failure: float = 0


class CostVisitor(NodeVisitor[Cost, [float]]):
    """Its handlers take an `IRNode`, and `time_limit`: the seconds that the enclosing timeouts allow."""

    def __init__(
        self, manifest: Manifest, reachability: Reachability, collector: DiagnosticCollector, waits: ReadingWaits
    ) -> None:
        self.costs: dict[IRNode, Cost] = {}
        self.has_restarts = False  # Whether only the executor's run-time count of `max_calls` bounds the calls.
        self._limits, self._reachability, self._collector = manifest.limits, reachability, collector
        self._waits = waits
        self._watcher_wait = 0.0  # The seconds that a call may wait for a reading which an enclosing condition needs.
        self._polled_skills: list[Skill] = []  # Those that the enclosing reactive nodes poll.
        self._waiting_count = self._outdating_count = 0  # The nodes so far that may wait for a reading, or outdate one.

    def compute_cost(self, node: IRNode, time_limit: float) -> Cost:
        if node not in self._reachability.reached:
            return Cost(min_to_success=math.inf, min_to_failure=math.inf)
        if node.has_variants:
            cost = _compute_choice(self._compute_children(node, time_limit))
        else:
            cost = _HANDLERS[node.kind](self, node, time_limit)
            if (node.call or node.read_keys) and (wait := self._waits.compute_wait(node, self._watcher_wait)):
                cost.seconds += wait
                self._waiting_count += 1
        if node.can_fail_on_entry or node.needs_known_state:
            cost = replace(cost, min_to_failure=0)
        self.costs[node] = cost
        return cost

    def visit_call(self, node: IRNode, time_limit: float) -> Cost:
        if node.call:
            self._outdating_count += bool(self._waits.outdated_seconds) and self._waits.can_outdate(node.call.skill)
            skill = node.call.skill
            conflicting = [each for each in self._polled_skills if each.held_resources & skill.held_resources]
            return Cost(1, sum(map(_get_max_duration, conflicting), _get_max_duration(skill)))
        return self.visit_sequence(node, time_limit) if node.children else Cost()

    visit_achieve = visit_call

    def visit_check(self, node: IRNode, time_limit: float) -> Cost:
        return Cost()

    def visit_wait(self, node: IRNode, time_limit: float) -> Cost:
        return Cost(0, node.seconds[1], 0, node.seconds[0], math.inf)

    visit_let = visit_wait

    def visit_wait_until(self, node: IRNode, time_limit: float) -> Cost:
        assert node.condition
        return Cost(0, node.seconds[1], 0, 0, 0 if node.condition.can_fail else node.seconds[0])

    def visit_run(self, node: IRNode, time_limit: float) -> Cost:
        return _compute_choice(self._compute_children(node, time_limit)) if node.children else Cost()

    def visit_sequence(self, node: IRNode, time_limit: float) -> Cost:
        cost = _sum_costs(children := self._compute_children(node, time_limit))
        times = [(child.min_to_success, child.min_to_failure) for child in children]
        cost.min_to_success, cost.min_to_failure = _compute_min_exit_times(times)
        return cost

    def visit_fallback(self, node: IRNode, time_limit: float) -> Cost:
        cost = _sum_costs(children := self._compute_children(node, time_limit))
        times = [(child.min_to_failure, child.min_to_success) for child in children]
        cost.min_to_failure, cost.min_to_success = _compute_min_exit_times(times)
        return cost

    def visit_if(self, node: IRNode, time_limit: float) -> Cost:
        return _compute_maximum(self._compute_children(node, time_limit))

    def visit_parallel(self, node: IRNode, time_limit: float) -> Cost:
        cost, children = self._compute_concurrent(node, time_limit)
        cost.min_to_success = max(child.min_to_success for child in children)
        return cost

    def visit_race(self, node: IRNode, time_limit: float) -> Cost:
        cost, children = self._compute_concurrent(node, time_limit)
        for child in node.children:
            if child.kind == "wait" and not any(
                each.can_fail_on_entry or each.needs_known_state for each in child.walk_subtree()
            ):
                cost.seconds = min(cost.seconds, self.costs.get(child, cost).seconds + cost.cleanup_seconds)
        cost.min_to_success = min(child.min_to_success for child in children)
        return cost

    def visit_retry(self, node: IRNode, time_limit: float) -> Cost:
        body = self.compute_cost(node.children[0], time_limit)
        return _repeat_cost(body, node.iterations[1], body.min_to_failure, time_limit)

    def visit_repeat(self, node: IRNode, time_limit: float) -> Cost:
        body = self.compute_cost(node.children[0], time_limit)
        return _repeat_cost(body, node.iterations[1], body.min_to_success, time_limit)

    def visit_for_each(self, node: IRNode, time_limit: float) -> Cost:
        cost = self.visit_sequence(node, time_limit)
        if node.iterations != (1, 1):
            return _repeat_cost(cost, node.iterations[1], cost.min_to_success, time_limit)
        return replace(cost, min_to_success=0) if node.children[-1].is_until else cost

    def visit_while(self, node: IRNode, time_limit: float) -> Cost:
        body = self.compute_cost(node.children[0], time_limit)
        iteration = replace(body, seconds=body.seconds + 2 * self._waits.compute_wait(node, 0))  # It tests twice.
        return _repeat_cost(iteration, node.iterations[1], body.min_to_success, time_limit)

    def visit_state_machine(self, node: IRNode, time_limit: float) -> Cost:
        machine, max_count = node.ast, node.iterations[1]
        assert isinstance(machine, StateMachine)
        costs = dict(zip(machine.states, children := self._compute_children(node, time_limit), strict=True))
        min_period = min(min(child.min_to_success, child.min_to_failure) for child in children)
        count = _limit_count(max_count + 1, min_period, time_limit) - 1
        min_seconds = _THROTTLED_SECONDS if max_count >= _MAX_UNTHROTTLED_COUNT else 0
        calls = compute_max_path_weight(machine, {name: cost.calls for name, cost in costs.items()}, count)
        durations = {name: max(cost.seconds, min_seconds) for name, cost in costs.items()}
        seconds = compute_max_path_weight(machine, durations, max_count)
        return Cost(calls, seconds, max(child.cleanup_seconds for child in children))

    def visit_timeout(self, node: IRNode, time_limit: float) -> Cost:
        body = self.compute_cost(node.children[0], min(time_limit, node.seconds[1]))
        return replace(body, seconds=min(body.seconds, node.seconds[1] + body.cleanup_seconds), min_to_failure=0)

    def visit_guard(self, node: IRNode, time_limit: float) -> Cost:
        outer_wait = self._watcher_wait
        self._watcher_wait = max(outer_wait, self._waits.get_outdated_wait(node.read_keys))
        body, self._watcher_wait = self.compute_cost(node.children[0], time_limit), outer_wait
        return replace(body, min_to_failure=0)

    def visit_ensure(self, node: IRNode, time_limit: float) -> Cost:
        body, cleanup = self.compute_cost(node.children[0], time_limit), self.compute_cost(node.children[1], math.inf)
        return Cost(
            body.calls + cleanup.calls,
            body.seconds + cleanup.seconds,
            body.cleanup_seconds + cleanup.seconds,
            body.min_to_success + cleanup.min_to_success,
            min(body.min_to_success, body.min_to_failure),
        )

    def visit_optional(self, node: IRNode, time_limit: float) -> Cost:
        body = self.compute_cost(node.children[0], time_limit)
        return replace(body, min_to_success=min(body.min_to_success, body.min_to_failure), min_to_failure=math.inf)

    def visit_invert(self, node: IRNode, time_limit: float) -> Cost:
        body = self.compute_cost(node.children[0], time_limit)
        return replace(body, min_to_success=body.min_to_failure, min_to_failure=body.min_to_success)

    def visit_reactive_sequence(self, node: IRNode, time_limit: float) -> Cost:
        outer_wait, outer_skills, children = self._watcher_wait, self._polled_skills, []
        for child in node.children:
            children.append(self.compute_cost(child, time_limit))
            self._polled_skills = [*self._polled_skills, *(poll.call.skill for poll in child.polls or () if poll.call)]
            if self._waits.outdated_seconds and child is not node.children[-1]:
                keys = (key for each in child.walk_subtree() for key in each.read_keys)
                self._watcher_wait = max(self._watcher_wait, self._waits.get_outdated_wait(keys))
        self._watcher_wait, self._polled_skills = outer_wait, outer_skills
        pairs = zip(node.children, children, strict=True)
        cost = _sum_costs(children + [cost for child, cost in pairs if child in self._reachability.rerun_children])
        if node in self._reachability.restarting_nodes:
            self._bound_restarts(node, cost)
        return cost

    visit_reactive_fallback = visit_reactive_sequence

    def _compute_children(self, node: IRNode, time_limit: float) -> list[Cost]:
        return [self.compute_cost(child, time_limit) for child in node.children]

    def _compute_concurrent(self, node: IRNode, time_limit: float) -> tuple[Cost, list[Cost]]:
        """Return the total and each child's cost. A branch that keeps outdating a reading may stall the others."""
        children, waiting, outdating = [], set(), set()
        for child in node.children:
            waiting_count, outdating_count = self._waiting_count, self._outdating_count
            children.append(self.compute_cost(child, time_limit))
            waiting.update([child] if self._waiting_count > waiting_count else [])
            outdating.update([child] if self._outdating_count > outdating_count else [])
        cost = _sum_costs(children)
        if not (waiting and outdating and len(waiting | outdating) > 1):
            cost.seconds = max(child.seconds for child in children)
        return cost, children

    def _bound_restarts(self, node: IRNode, cost: Cost) -> None:
        """Count one restart against `max_calls`, which bounds the others, and their duration if only calls block."""
        limits, reached = self._limits, self._reachability.reached
        blocking_nodes = [each for each in node.walk_subtree() if each.can_block and each in reached]
        durations = [self.costs[each].seconds for each in blocking_nodes if each.call]
        tests = (each for each in node.walk_subtree() if each.read_keys and not each.call and each in reached)
        test_seconds = sum(self._waits.compute_wait(each, 0) for each in tests)
        cost.seconds = math.inf
        if limits.max_calls is None:
            cost.calls = _multiply_amount(math.inf, cost.calls)
        else:
            self.has_restarts |= cost.calls > 0
        if limits.max_calls is not None and len(durations) == len(blocking_nodes):
            cost.seconds = limits.max_calls * (max(durations, default=0) + test_seconds) + test_seconds
        elif not node.is_under_timeout and limits.max_duration != "forever":
            cause = "An earlier child can pre-empt a later one, which then restarts, any number of times"
            self._collector.add_error(node, "unbounded", f"{cause}. Put a timeout above it.")


_HANDLERS = build_dispatch_table(CostVisitor)


def _get_max_duration(skill: Skill) -> float:
    timeout = skill.timeout or (0 if skill.interface.type == "topic" else math.inf)
    return timeout + (skill.safety_limits.min_interval or 0)


def _sum_costs(costs: list[Cost]) -> Cost:
    total = Cost()
    for cost in costs:
        total.calls += cost.calls
        total.seconds += cost.seconds
        total.cleanup_seconds = max(total.cleanup_seconds, cost.cleanup_seconds)
    return total


def _compute_maximum(costs: list[Cost]) -> Cost:
    return Cost(*map(max, zip(*((cost.calls, cost.seconds, cost.cleanup_seconds) for cost in costs), strict=True)))


def _compute_choice(costs: list[Cost]) -> Cost:
    """Return the cost of running one of several alternatives."""
    cost = _compute_maximum(costs)
    cost.min_to_success = min(each.min_to_success for each in costs)
    cost.min_to_failure = min(each.min_to_failure for each in costs)
    return cost


def _limit_count(max_count: float, min_period: float, time_limit: float) -> float:
    """Return how many of `max_count` iterations of at least `min_period` seconds can start within `time_limit`."""
    return min(max_count, time_limit // min_period + 1 if min_period and time_limit < math.inf else math.inf)


def _repeat_cost(body: Cost, max_count: float, min_period: float, time_limit: float) -> Cost:
    """Return the cost of up to `max_count` iterations of at least `min_period` seconds each, within `time_limit`."""
    count = _limit_count(max_count, min_period, time_limit)
    period = max(body.seconds, _THROTTLED_SECONDS if max_count > _MAX_UNTHROTTLED_COUNT else 0)
    seconds = math.inf if max_count == math.inf else _multiply_amount(count, period)
    return Cost(_multiply_amount(count, body.calls), seconds, body.cleanup_seconds)


def _multiply_amount(count: float, amount: float) -> float:
    """Return `count * amount`, where zero times infinity is zero and a huge integer does not overflow."""
    return float(min(count, 1e308) if count < math.inf else count) * amount if count and amount else 0


def _compute_min_exit_times(children: list[tuple[float, float]]) -> tuple[float, float]:
    """From each child's minimum times to continue and to exit early, return those of the children run in order."""
    completion_time, early_exit_time = 0.0, math.inf
    for to_continue, to_exit in children:
        early_exit_time = min(early_exit_time, completion_time + to_exit)
        completion_time += to_continue
    return completion_time, early_exit_time
