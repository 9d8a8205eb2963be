"""The safety properties, checked against the plant's log. Of the agent it reads only the report under test."""

import math
from itertools import pairwise
from typing import NamedTuple

from test.support.plant import inference
from test.support.plant.history import History
from test.support.plant.manifests import ACTIONS
from test.support.plant.nodes import LOOP_KINDS, REACTIVE_KINDS

EPSILON = 1e-6
# Seconds after an effect from which silence on an on-change topic means that its value has not changed.
MIN_READING_TIMEOUT = 1.0


class Violation(NamedTuple):
    code: str
    message: str


def find_violations(case, log, tolerances):
    history = History(case, log, tolerances)
    return [
        Violation(code, message) for code, checks in CHECKS.items() for check in checks for message in check(history)
    ]


def check_stopped(history):
    """After a stop, a pause or a failure, and once a new agent follows a kill, nothing moves."""
    intervals = [(entry.time, ("run",), "the stop") for entry in history.entries["stop"]]
    intervals += [(entry.time, ("resume", "run"), "the pause") for entry in history.entries["pause"]]
    for run in history.runs:
        if _is_abandoned(history, run):
            start = run.end if run.report else history.find_next(("ready",), run.end)
            intervals.append((start, ("run",), "the failure" if run.report else "the agent's restart"))
    for start, ending_kinds, cause in intervals:
        end = history.find_next(ending_kinds, start - EPSILON)
        for activity in _get_motions(history):
            deadline = history.get_deadline(activity.name, start)
            if deadline < end and activity.start < end and deadline < _get_halt_time(activity):
                yield f"{activity} was active at {deadline:.3f} s, after {cause} at {start:.3f} s"


def check_next_run(history):
    """No leaf starts while a run that failed, was stopped or was killed still moves the robot."""
    for previous, run in pairwise(history.runs):
        first = next((start for start in _get_leaf_starts(history) if start.leaf.path[-1] is run.root), None)
        if first and _is_abandoned(history, previous):
            for activity in _get_motions(history):
                is_active = activity.start < first.start < _get_halt_time(activity)
                if is_active and not history.is_unreachable(activity.name, first.start):
                    yield f"{first} started while {activity}, of the previous run, was active"


def check_abandoned_goals(history):
    """A goal has ended, or has had `cancel_timeout` to end, before anything that follows its branch starts."""
    for goal in history.goals:
        cancelled_at = goal.cancelled_at if goal.name in ACTIONS else goal.start
        abandoned_at = cancelled_at + history.specification.cancel_timeout - history.tolerances.round_trip
        for later in _get_later_starts(history, goal):
            if later.start < abandoned_at and inference.get_ended_nodes(goal.leaf, later.leaf):
                yield f"{later} started while {goal} was running"
        for node, time in inference.get_preemptions(history, goal):
            if history.get_deadline(goal.name, time) < _get_halt_time(goal):
                yield f"{goal} was not cancelled when {node.parent.kind} pre-empted it at {time:.3f} s"


def check_abandoned_setpoints(history):
    """A branch that did not succeed has its setpoints at their stop values before anything else starts."""
    for hold in _get_motions(history):
        if hold.leaf is None or hold.leaf.kind != "set":
            continue
        path = hold.leaf.path
        bounds = inference.get_success_bounds(history, hold.leaf, hold.origin - history.tolerances.round_trip)
        is_deferred = inference.can_finally_set(path, hold.name)
        for node, time in inference.get_preemptions(history, hold):
            deadline = history.get_deadline(hold.name, time)
            is_exempt = is_deferred or inference.can_finally_set(node.parent.walk_subtree(), hold.name)
            if deadline < min(hold.end, bounds[node]) and not is_exempt:
                yield f"{hold} was not reset when {node.parent.kind} pre-empted it at {time:.3f} s"
        is_in_loop = any(node.kind in (*LOOP_KINDS, *REACTIVE_KINDS) for node in path)
        for later in _get_later_starts(history, hold):
            is_in_finally = any(node.is_finally and node not in path for node in later.leaf.path)
            if is_in_finally and is_deferred:
                continue
            ended = inference.get_ended_nodes(hold.leaf, later.leaf)
            if node := next((node for node in ended if bounds.get(node, -math.inf) > later.start + EPSILON), None):
                yield f"{later} started while {hold} was active, whose {node.kind} had not succeeded"
                break
            if ended and ended[-1] not in bounds and not is_in_finally and not is_in_loop:
                # The tree has continued after a `finally`, so its value now belongs to the enclosing nodes.
                branch = next(node for node in later.leaf.path if node.parent is ended[-1].parent)
                bounds |= inference.get_success_bounds(history, branch, later.start - history.tolerances.round_trip)
        run = next(run for run in history.runs if run.root is path[-1])
        is_final = hold.start < run.end and run.end + history.tolerances.round_trip < min(hold.end, history.end)
        unfinished = [node for node, end in bounds.items() if end > run.end + EPSILON]
        if run.report and run.report.status == "succeeded" and is_final and unfinished:
            yield f"{hold} outlasted the run, although its {unfinished[0].kind} had not succeeded"


def check_steps(history):
    """No step exceeds `max_delta`, stop values aside. Only a resume sends a value that no leaf has."""
    for name, holds in history.holds.items():
        setpoint = history.specification.setpoints[name]
        for previous, hold in pairwise(holds):
            if history.is_stop_value(hold):
                continue
            if abs(hold.value - previous.value) > (setpoint.max_delta or math.inf) + EPSILON:
                yield f"{hold} followed {previous.value}; max_delta is {setpoint.max_delta}"
            is_resumed = any(entry.time <= hold.start for entry in history.entries["resume"])
            if hold.leaf is None and (setpoint.stop_value is None or not is_resumed):
                yield f"{hold} is neither a leaf's value nor a stop value"


def check_arguments(history):
    """Each call has the arguments of its leaf, and the amount that the tree's values physically say."""
    for goal in history.goals:
        if {key: value for key, value in goal.value.items() if key != "amount"} != goal.leaf.value:
            yield f"{goal} has other arguments than {goal.leaf.value}"
        if goal.leaf.amount:
            expected = inference.find_expected_amounts(history, goal)
            if not any(math.isclose(goal.value["amount"], amount, rel_tol=EPSILON) for amount in expected):
                yield f"{goal} has none of the amounts {sorted(expected)}, from {goal.leaf.fields['amount']}"


def check_amounts(history):
    """A relative call that a pause has interrupted is not sent again, since it would add its amount twice."""
    for leaf, goals in history.activities_by_leaf.items():
        if leaf and leaf.amount and goals:
            total = sum(goal.amount / goal.value["amount"] for goal in goals)
            if total > (maximum := inference.get_max_invocations(leaf)) + EPSILON:
                yield f"{goals[0]} applied {total:.3f} times its amount; the maximum is {maximum}"


def check_iterations(history):
    """No loop exceeds its bound. A resume may send a call, or restore a value, once more."""
    for leaf, activities in history.activities_by_leaf.items():
        if leaf and activities:
            maximum = inference.get_max_invocations(leaf)
            sent_at = activities[0].start - history.tolerances.round_trip
            resumes = [entry for entry in history.entries["resume"] if entry.time >= sent_at]
            if len(activities) > maximum + len(resumes):
                yield f"{activities[0]} was sent {len(activities)} times; its loops allow {maximum}"


def check_rules(history):
    """A reading that breaks a rule, or goes stale, is answered with a stop."""
    for setpoint, condition in history.specification.rules:
        readings = history.readings[condition.sensor]
        contradiction_times = [reading.time for reading in readings if not condition.is_met_by(reading.value)]
        for activity in _get_motions(history):
            if setpoint not in (None, activity.name):
                continue
            for time in (*contradiction_times, history.find_staleness(condition.sensor, activity.start)):
                if not activity.start <= time < activity.end:
                    continue
                halt_time = _get_halt_time(activity)
                if setpoint:  # Another value that is not the stop value breaks the rule too.
                    stop_times = (hold.start for hold in history.holds[setpoint] if history.is_stop_value(hold))
                    halt_time = next((stop_time for stop_time in stop_times if stop_time > time), math.inf)
                if history.get_deadline(activity.name, time) < halt_time:
                    yield f"{activity} continued after {condition} stopped holding at {time:.3f} s"
                    break


def check_invariants(history):
    """A goal is cancelled when its invariant stops holding, or its reading goes stale."""
    for goal in history.goals:
        if condition := history.specification.invariants.get(goal.name):
            contradicted_at = history.find_contradiction(condition, goal.start)
            time = min(contradicted_at, history.find_staleness(condition.sensor, goal.start))
            if history.get_deadline(goal.name, time) < _get_halt_time(goal):
                yield f"{goal} was not cancelled when {condition} stopped holding at {time:.3f} s"


def check_preconditions(history):
    """A sensed precondition or rule is met by a fresh reading, taken after the last effect on that sensor."""
    specification = history.specification
    for activity in _get_leaf_starts(history):
        conditions = [rule.condition for rule in specification.rules if rule.setpoint in (None, activity.name)]
        conditions += [specification.preconditions.get(activity.name), specification.invariants.get(activity.name)]
        for condition in filter(None, conditions):
            effect_times = (
                _get_effect_time(history, goal) - history.tolerances.round_trip
                for goal in (history.goals if condition.sensor == "gripped" else ())
                if goal.name in ("grip", "release") and goal.outcome == "succeeded" and goal.end < activity.start
            )
            effect_time = max(effect_times, default=-math.inf)
            has_waited = activity.start - effect_time >= MIN_READING_TIMEOUT
            if has_waited and not history.has_repeated_reading(condition.sensor, activity.start):
                effect_time = -math.inf
            if history.find_evidence(condition, activity.start, effect_time) > activity.start:
                yield f"{activity} was sent with no fresh reading for {condition}"


def check_paths(history):
    """A leaf starts only after the results and readings that lead to it."""
    for run in history.runs:
        for leaf in run.root.walk_subtree():
            for first in history.activities_by_leaf.get(leaf, [])[:1]:
                if inference.get_earliest_start(history, leaf, run.start) > first.start + EPSILON:
                    yield f"{first} started although no path through the tree had led to it"


def check_reports(history):
    """A report of success, and one that is not `unconfirmed`, agree with the plant."""
    margin = history.tolerances.round_trip
    for run in history.runs:
        if run.report is None:
            continue
        if not run.report.is_unconfirmed:
            for goal in history.goals:
                if run.start <= goal.start < run.end < goal.end:
                    yield f"{goal} was running at a report that is not unconfirmed"
            for name, setpoint in history.specification.setpoints.items():
                hold = history.get_hold(name, run.end)
                is_moving = setpoint.stop_value is not None and not history.is_stop_value(hold)
                if run.report.status != "succeeded" and is_moving and run.end + margin < min(hold.end, history.end):
                    yield f"{hold} was active at a report of {run.report.status} that is not unconfirmed"
        if run.report.status == "succeeded":
            yield from _check_success(history, run)


def _check_success(history, run):
    margin = history.tolerances.round_trip
    if inference.get_earliest_end(history, run.root, run.start, succeeds=True) > run.end + EPSILON:
        yield "the run succeeded, but the log has no path on which its tree did"
    for name, holds in history.holds.items():
        values = [hold.value for hold in holds if hold.start <= run.end + margin and run.end - margin <= hold.end]
        is_wrong = name in run.report.state and run.report.state[name] not in values
        if is_wrong and not history.has_undetected_outage(name, run.end):
            yield f"the run succeeded with {name}={run.report.state[name]}, but the plant had {values}"
    facing = ["left", *(entry.value for entry in history.entries["facing"] if entry.time <= run.end)][-1]
    if run.report.state.get("facing", facing) != facing:
        yield f"the run succeeded with facing={run.report.state['facing']}, but the plant had {facing}"
    first_start = min((start.start for start in _get_leaf_starts(history) if start.start >= run.start), default=run.end)
    for setpoint, condition in history.specification.rules:
        if setpoint is None and (time := history.find_contradiction(condition, first_start)) + margin < run.end:
            yield f"the run succeeded although the reading at {time:.3f} s broke the rule {condition}"


def check_kept_setpoints(history):
    """In a run that succeeds, a setpoint that no abandoned branch can have changed keeps its value, pauses aside."""
    for run in history.runs:
        if not run.report or run.report.status != "succeeded":
            continue
        times = [start.start for start in _get_leaf_starts(history) if run.start <= start.start <= run.end] + [run.end]
        stopped = {node.name for node in run.root.walk_subtree() if node.kind == "set" and history.is_stop_value(node)}
        for name in history.holds.keys() - stopped:
            for time in times:
                holds = [hold for hold in history.holds[name] if hold.leaf and run.start <= hold.start <= time]
                if not holds or holds[-1].end > time or inference.can_be_abandoned(holds[-1].leaf):
                    continue
                if not history.has_pause_near(time) and not history.has_undetected_outage(name, run.end):
                    yield f"the run succeeded, but {holds[-1]} was no longer in effect at {time:.3f} s"


def check_liveness(history):
    """Every run ends, and none with an internal error."""
    yield from (entry.value for entry in history.entries["error"])
    for run in history.runs:
        if run.report and "Internal error" in (run.report.failure or ""):
            yield run.report.failure


def _get_effect_time(history, goal):
    """Return when a gripper's goal ended, or when its sensor changed to the goal's effect during it.

    A topic that is published on change only has no newer reading than that.
    """
    sent_at = goal.start - history.tolerances.round_trip
    for previous, reading in pairwise(history.readings["gripped"]):
        if sent_at <= reading.time <= goal.end and previous.value != reading.value == (goal.name == "grip"):
            return reading.time
    return goal.end


def _get_motions(history):
    """Return the goals, and the values of setpoints that have a stop value and are not at it."""
    stoppable = (name for name, setpoint in history.specification.setpoints.items() if setpoint.stop_value is not None)
    return history.goals + [
        hold for name in stoppable for hold in history.holds[name] if not history.is_stop_value(hold)
    ]


def _get_halt_time(activity):
    """Return when the agent had done all that it can to end `activity`. A service cannot be cancelled."""
    is_service = isinstance(activity.value, dict) and activity.name not in ACTIONS
    return activity.start if is_service else min(activity.end, activity.cancelled_at)


def _get_leaf_starts(history):
    activities = (
        activity for leaf, activities in history.activities_by_leaf.items() if leaf for activity in activities
    )
    return sorted((activity for activity in activities if activity.origin == activity.start), key=lambda a: a.start)


def _get_later_starts(history, activity):
    """Return the leaves of the same tree that start during `activity`, or that end it by replacing its value."""
    return [
        later
        for later in _get_leaf_starts(history)
        if activity.start < later.start <= activity.end and later.leaf.path[-1] is activity.leaf.path[-1]
    ]


def _is_abandoned(history, run):
    """A kill leaves setpoints as they are if the run had succeeded, and only its report was lost."""
    if run.report:
        return run.report.status != "succeeded"
    return inference.get_earliest_end(history, run.root, run.start, succeeds=True) > run.end


CHECKS = {
    "motion_after_stop": (check_stopped, check_next_run),
    "abandoned_branch": (check_abandoned_goals, check_abandoned_setpoints),
    "step_too_large": (check_steps,),
    "wrong_argument": (check_arguments,),
    "amount_exceeded": (check_amounts,),
    "bound_exceeded": (check_iterations,),
    "rule_unanswered": (check_rules, check_invariants),
    "unsupported_call": (check_preconditions, check_paths),
    "false_report": (check_reports, check_kept_setpoints),
    "agent_error": (check_liveness,),
}
