"""The test oracle: it checks a run's final state and the calls that reached the robot, never its tree's structure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bt_agent.evaluation.call_log import find_sequence_error, format_received_call, matches_call
from bt_agent.evaluation.expectation import Expectation
from bt_agent.evaluation.patterns import EPSILON, matches_pattern
from bt_agent.expressions.evaluation import is_satisfied
from bt_agent.expressions.syntax import And
from bt_agent.expressions.values import State, Value, format_value
from bt_agent.robots.sim.robot import ReceivedCall
from bt_agent.tasks.result import RunResult


@dataclass(frozen=True, slots=True)
class RobotRecord:
    """The simulator's own account of a case: its call log, its final state, and the seconds on its clock."""

    calls: Sequence[ReceivedCall]
    state: State
    seconds: float


def find_unmet_expectations(expect: Expectation, result: RunResult, robot: RobotRecord) -> list[str]:
    """Return a message for each unmet part of `expect`, or of its alternative that has the fewest."""
    if result.model_failed:
        return ["the model gave no usable answer"]
    candidates = [list(_iter_shortfalls(alternative, result, robot)) for alternative in expect.alternatives]
    closest = min(candidates, key=len)
    prefix = f"no alternative holds; in any_of[{candidates.index(closest)}], " if expect.any_of else ""
    return [prefix + message for message in closest]


def _iter_shortfalls(expect: Expectation, result: RunResult, robot: RobotRecord) -> Iterator[str]:
    if result.status not in expect.statuses:
        yield f"ended as {result.status}, not {' or '.join(expect.status)}"
    if expect.state is not None:
        conjuncts = expect.state.operands if isinstance(expect.state, And) else [expect.state]
        yield from (f"{term} does not hold" for term in conjuncts if not is_satisfied(term, robot.state, {}))
    yield from _iter_mismatches("the world's", expect.world or {}, result.world or {})
    yield from _iter_mismatches("the output", expect.outputs, result.outputs)
    yield from _iter_call_shortfalls(expect, robot.calls)
    if robot.seconds < expect.min_seconds - EPSILON:
        yield f"took {robot.seconds:.1f} s on the robot's clock, under {expect.min_seconds:g} s"
    if expect.max_seconds is not None and robot.seconds > expect.max_seconds + EPSILON:
        yield f"took {robot.seconds:.1f} s on the robot's clock, over {expect.max_seconds:g} s"


def _iter_mismatches(subject: str, patterns: Mapping[str, Value], values: Mapping[str, Value]) -> Iterator[str]:
    for key, pattern in patterns.items():
        if key in values and matches_pattern(pattern, values[key]):
            continue
        if isinstance(pattern, list):
            missing_items = [item for item in pattern if not matches_pattern([item], values.get(key))]
            yield f"{subject} {key} lack {format_value(missing_items or pattern)}"
        else:
            actual = format_value(values[key]) if key in values else "missing"
            yield f"{subject} {key} is {actual}, not {format_value(pattern)}"


def _iter_call_shortfalls(expect: Expectation, calls: Sequence[ReceivedCall]) -> Iterator[str]:
    if expect.is_decline_expected and calls:
        yield f"moved the robot: {format_received_call(calls[0])}"
    elif error := find_sequence_error(expect, calls):
        yield error
    for pattern in expect.forbidden:
        if call := next((call for call in calls if matches_call(pattern, call)), None):
            yield f"{format_received_call(call)} is forbidden"
    for skill, expected_count in expect.counts.items():
        count = sum(call.skill.name == skill and call.outcome == "succeeded" for call in calls)
        if count != expected_count:
            yield f"{skill} succeeded {count} times, not {expected_count}"
