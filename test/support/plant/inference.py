"""Bounds on what a tree can have done, inferred from its structure and the plant's log.

The plant cannot see a node's status, so every bound is conservative: a node counts as having succeeded unless the
log rules that out.
"""

import math
from contextlib import suppress
from itertools import product

from test.support.plant.amounts import Observation
from test.support.plant.model import POLL_DURATION
from test.support.plant.nodes import CONCURRENT_KINDS, LOOP_KINDS, REACTIVE_KINDS

# By kind: the status of a child after which the next child starts.
CONTINUES_ON_SUCCESS = {"sequence": True, "reactive_sequence": True, "fallback": False, "reactive_fallback": False}


def get_earliest_end(history, node, start, succeeds):
    """Return a lower bound on when `node`, started at `start` or later, ends with this status; inf if it cannot."""
    if start == math.inf:
        return start
    children = node.children

    def get_end(child, child_start=start, child_succeeds=succeeds):
        return get_earliest_end(history, child, child_start, child_succeeds)

    match node.kind:
        case "call" | "set" if not succeeds:
            return start  # A rejection leaves no entry in the log.
        case "call":
            goals = history.activities_by_leaf[node]
            return min((g.end for g in goals if g.start >= start and g.outcome == "succeeded"), default=math.inf)
        case "set":
            holds = (hold for hold in history.holds[node.name] if hold.value == node.value and hold.start >= start)
            # A publication can succeed before it arrives.
            return max(start, min((hold.start for hold in holds), default=math.inf) - history.tolerances.round_trip)
        case "wait":
            return start + node.value if succeeds else math.inf
        case "let":
            return start
        case "poll":
            return history.find_poll(node, start, is_clear=True) if succeeds else start
        case "wait_until":
            return history.find_evidence(node.condition, start) if succeeds else start + node.value
        case "while" if node.condition:
            if succeeds:
                return history.find_evidence(node.condition.negate_condition(), start)
            start = history.find_evidence(node.condition, start)
            return min(get_end(children[0], start), get_end(children[0], start, True))
        case "while" | "for_each" if "in" in node.fields or "condition" in node.fields:
            return start  # A counter or a list decides. `check_arguments` and `check_iterations` cover these loops.
        case "for_each" if succeeds and node.condition:
            first_end = get_end(children[0])
            return min(history.find_evidence(node.condition, first_end), get_end(children[0], first_end))
        case "state_machine":
            ends = (time for state, time in walk_states(history, node, start) if state is succeeds)
            return min(ends, default=math.inf)
        case "library" if node.fields and not succeeds:
            return start  # An input may have no value.
        case "check":
            return history.find_evidence(node.value if succeeds else node.value.negate_condition(), start)
        case kind if kind in CONTINUES_ON_SUCCESS:
            ends = []
            for child in children:
                ends.append(get_end(child, start))
                start = ends[-1] if succeeds == CONTINUES_ON_SUCCESS[kind] else get_end(child, start, not succeeds)
            return ends[-1] if succeeds == CONTINUES_ON_SUCCESS[kind] else min(ends)
        case "parallel" | "race":
            return (max if succeeds == (node.kind == "parallel") else min)(map(get_end, children))
        case "timeout":
            return min(get_end(children[0]), math.inf if succeeds else start + node.value)
        case "guard" if succeeds:
            return get_end(children[0], history.find_evidence(node.value, start))
        case "guard":
            return min(get_end(children[0]), history.find_evidence(node.value.negate_condition(), start))
        case "if":
            conditions = (node.value, node.value.negate_condition())
            return min(get_end(child, history.find_evidence(conditions[child.index], start)) for child in children)
        case "ensure":
            return get_end(children[1], get_end(children[0])) if succeeds else start
        case "optional":
            return min(get_end(children[0]), get_end(children[0], start, False)) if succeeds else math.inf
        case "invert":
            return get_end(children[0], start, not succeeds)
        case "repeat" | "for_each" if succeeds:
            for _ in range(node.value):
                start = get_end(children[0], start)
            return start
    return get_end(children[0])


def walk_states(history, machine, start):
    """Yield each state or final status on each path through `machine`, with a lower bound on when it is reached."""
    frontier = {machine.children[0]: start}
    yield from frontier.items()
    for remaining in range(machine.fields["max_transitions"], -1, -1):
        previous, frontier = frontier, {}
        for (state, time), succeeds in product(previous.items(), (True, False)):
            target, end = machine.get_next_state(state, succeeds), get_earliest_end(history, state, time, succeeds)
            if not isinstance(target, bool) and remaining:
                frontier[target] = min(end, frontier.get(target, math.inf))
            yield (target if remaining or target is True else False), end


def get_earliest_start(history, node, run_start):
    """Return a lower bound on when `node` first starts; inf if the log rules out every path to it."""
    if (parent := node.parent) is None:
        return run_start
    start = get_earliest_start(history, parent, run_start)
    if parent.kind in CONTINUES_ON_SUCCESS:
        for sibling in parent.children[: node.index]:
            start = get_earliest_end(history, sibling, start, CONTINUES_ON_SUCCESS[parent.kind])
    elif parent.kind in ("if", "guard") and start < math.inf:
        start = history.find_evidence(parent.value.negate_condition() if node.index else parent.value, start)
    elif parent.kind == "while" and parent.condition and start < math.inf:
        start = history.find_evidence(parent.condition, start)
    elif parent.kind == "state_machine":
        start = min((time for state, time in walk_states(history, parent, start) if state is node), default=math.inf)
    return start


def get_success_bounds(history, node, end):
    """Given that `node` succeeded at `end`, map it and its ancestors to a lower bound on their success through it.

    The map stops at an enclosing `finally`: its setpoints persist, whatever the status of its ancestors.
    """
    bounds = {node: end}
    while (parent := node.parent) and not node.is_finally:
        later = parent.children[node.index + 1 :]
        if parent.kind in ("sequence", "reactive_sequence", "ensure"):
            for sibling in later:
                end = get_earliest_end(history, sibling, end, succeeds=True)
        elif parent.kind == "parallel":
            run_start = next(run.start for run in history.runs if run.root is node.path[-1])
            start = get_earliest_start(history, parent, run_start)
            siblings = (child for child in parent.children if child is not node)
            end = max(end, *(get_earliest_end(history, sibling, start, succeeds=True) for sibling in siblings))
        elif parent.kind == "invert":
            end = math.inf
        bounds[node := parent] = end
    return bounds


def find_common_ancestor(first, second):
    return next(node for node in first.path if node in second.path)


def get_ended_nodes(leaf, later_leaf):
    """Return the nodes on the path of `leaf` that must have ended if `later_leaf` starts after it."""
    ancestor = find_common_ancestor(leaf, later_leaf)
    if ancestor.kind in CONCURRENT_KINDS:
        return []
    count = leaf.path.index(ancestor)
    if count and leaf.path[count - 1].index < later_leaf.path[later_leaf.path.index(ancestor) - 1].index:
        return leaf.path[:count]
    # The tree has returned to an earlier node, so the nearest loop or reactive node has restarted a child.
    while count < len(leaf.path) and leaf.path[count].kind not in (*LOOP_KINDS, *REACTIVE_KINDS):
        count += 1
    return leaf.path[:count]


def get_preemptions(history, activity):
    """Yield each node on the path of `activity` with a time by which it has ended or its parent has pre-empted it."""
    start = activity.start
    for node in activity.leaf.path[:-1]:
        parent, first = node.parent, node.parent.children[0]
        if node.is_finally:
            return
        if parent.kind == "timeout":
            yield node, start + parent.value
        elif parent.kind == "guard":
            yield node, history.find_contradiction(parent.value, start)
            yield node, history.find_staleness(parent.value.sensor, start)
        elif parent.kind in REACTIVE_KINDS and node is not first and first.kind == "check":
            condition = first.value if CONTINUES_ON_SUCCESS[parent.kind] else first.value.negate_condition()
            yield node, history.find_contradiction(condition, start)
        elif parent.kind in REACTIVE_KINDS and node is not first and (poll := parent.polled_leaf):
            yield node, history.find_poll(poll, start, is_clear=False) + POLL_DURATION
            yield node, history.find_poll_deadline(poll, start)
        elif parent.kind in CONCURRENT_KINDS:
            decisive_outcomes = ("succeeded",) if parent.kind == "race" else ("aborted", "unsuccessful")
            for sibling in parent.children:
                if sibling.kind == "wait" and parent.kind == "race":
                    yield node, start + sibling.value
                for goal in history.activities_by_leaf[sibling] if sibling is not node else ():
                    if goal.end > start and goal.outcome in decisive_outcomes and not _is_cancelled(history, goal):
                        yield node, goal.end


def _is_cancelled(history, goal):
    """A broken invariant fails a goal even if the goal ends before the cancel arrives."""
    invariant = history.specification.invariants.get(goal.name)
    if invariant and history.find_contradiction(invariant, goal.start - history.tolerances.round_trip) <= goal.end:
        return True
    return goal.cancelled_at < math.inf


def can_finally_set(nodes, setpoint):
    """Return whether one of `nodes` is an `ensure` whose `finally` contains a call to `setpoint`."""
    return any(
        leaf.name == setpoint for node in nodes if node.kind == "ensure" for leaf in node.children[1].walk_subtree()
    )


def can_be_abandoned(leaf):
    """Return whether the tree can succeed although a node on the path of `leaf` has failed or been pre-empted."""
    kinds = ("fallback", "race", "retry", "optional", "invert", "state_machine", *REACTIVE_KINDS)
    return any(node.kind in kinds for node in leaf.path)


def get_max_invocations(leaf):
    """A reactive node restarts its children any number of times, unless it only checks a condition."""
    return math.prod(map(_get_max_starts, leaf.path[:-1]))


def _get_max_starts(node):
    """Return how often one run of the parent of `node` can start it."""
    parent = node.parent
    if parent.kind in REACTIVE_KINDS:
        return 1 if parent.children[0].kind == "check" or parent.polled_leaf else math.inf
    if parent.kind != "state_machine":
        return parent.value if parent.kind in LOOP_KINDS else 1

    def count_visits(state, remaining):
        if isinstance(state, bool) or remaining < 0:
            return 0
        targets = (parent.get_next_state(state, succeeds) for succeeds in (True, False))
        return (state is node) + max(count_visits(target, remaining - 1) for target in targets)

    return count_visits(parent.children[0], parent.fields["max_transitions"])


def find_expected_amounts(history, goal):
    """Return the amounts that the tree's values can physically say at `goal`. There is none after a bad index."""
    compute, source, uses_memory = goal.leaf.amount
    measures = [each for each in history.activities_by_leaf.get(source, ()) if each.outputs and each.end <= goal.start]
    outputs, since = (measures[-1].outputs, measures[-1].end) if measures else ({}, -math.inf)
    earlier_goals = history.activities_by_leaf[goal.leaf]
    iteration = sum(since <= each.start < goal.start and each.outcome == "succeeded" for each in earlier_goals)
    # The log does not show whether a pre-emption came before or after an update of the memory.
    iterations = (0, 1) if uses_memory and any(each.start < since for each in earlier_goals) else (iteration,)
    readings = [reading for reading in history.readings["range"] if reading.time <= goal.start]
    first = sum(reading.time < goal.start - history.tolerances.round_trip for reading in readings)
    amounts = set()
    for iteration, reading in product(iterations, readings[max(first - 1, 0) :]):
        with suppress(LookupError):
            amounts.add(compute(Observation(outputs, iteration, reading.value)))
    return amounts
