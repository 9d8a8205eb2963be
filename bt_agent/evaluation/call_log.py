"""Match the robot's call log against call patterns."""

from collections.abc import Iterator, Sequence

from bt_agent.evaluation.expectation import CallGroup, CallPattern, Expectation
from bt_agent.evaluation.patterns import EPSILON, matches_pattern
from bt_agent.robots.sim.robot import ReceivedCall
from bt_agent.tree.rendering.labels import format_call

# A state of the automaton: the index of the current group, and the indices of its matched patterns.
type _MatchState = tuple[int, frozenset[int]]


def format_received_call(call: ReceivedCall) -> str:
    return format_call(call.skill.name, call.args)


def matches_call(pattern: CallPattern, call: ReceivedCall) -> bool:
    return pattern.outcome in {"any", call.outcome} and _matches_request(pattern, call)


def find_sequence_error(expect: Expectation, calls: Sequence[ReceivedCall]) -> str | None:
    """Return why `calls` do not meet `calls` and `strict` of `expect`, or None. Every alignment is tried."""
    groups = expect.calls
    # For each reachable state, the earliest time by which its last matched call has ended.
    states: dict[_MatchState, float] = {(0, frozenset()): 0.0}
    for call in calls:
        is_restricted = expect.strict and call.skill.can_act
        can_skip = not is_restricted or any(matches_call(pattern, call) for pattern in expect.allowed)
        successors: dict[_MatchState, float] = {}
        for state, end_time in states.items():
            for successor, time in _iter_successors(groups, state, end_time, call, can_skip):
                successors[successor] = min(time, successors.get(successor, time))
        if not successors:
            outcome = "" if call.outcome == "succeeded" else f", which ended as {call.outcome},"
            return f"{format_received_call(call)}{outcome} was not expected; {_describe_pending(groups, states)}"
        states = successors
    if (len(groups), frozenset()) in states:
        return None
    return f"the calls did not occur in the expected order; {_describe_pending(groups, states)}"


def _matches_request(pattern: CallPattern, call: ReceivedCall) -> bool:
    """Match the skill and the arguments. An omitted argument is null."""
    return pattern.skill == call.skill.name and all(
        matches_pattern(expected, call.args.get(name)) for name, expected in pattern.args.items()
    )


def _iter_successors(
    groups: Sequence[CallGroup], state: _MatchState, end_time: float, call: ReceivedCall, can_skip: bool
) -> Iterator[tuple[_MatchState, float]]:
    if can_skip:
        yield state, end_time
    group_index, matched = state
    for index, pattern in _get_pending_patterns(groups, state).items():
        if not _matches_request(pattern, call) or (
            pattern.min_delay and call.start_time < end_time + pattern.min_delay - EPSILON
        ):
            continue
        if pattern.outcome in {"any", call.outcome}:
            is_complete = len(matched) + 1 == len(groups[group_index])
            yield (group_index + 1, frozenset()) if is_complete else (group_index, matched | {index}), call.end_time
        elif call.outcome == "failed" and pattern.outcome == "succeeded":  # A failed attempt may be retried.
            yield state, end_time


def _get_pending_patterns(groups: Sequence[CallGroup], state: _MatchState) -> dict[int, CallPattern]:
    group = groups[state[0]] if state[0] < len(groups) else ()
    return {index: pattern for index, pattern in enumerate(group) if index not in state[1]}


def _describe_pending(groups: Sequence[CallGroup], states: dict[_MatchState, float]) -> str:
    """Describe what the most advanced of `states` expects next."""
    furthest = max(states, key=lambda state: (state[0], len(state[1])))
    texts = [
        str(pattern)
        + ("" if pattern.outcome in {"succeeded", "any"} else f" ending as {pattern.outcome}")
        + (f" after at least {pattern.min_delay:g} s" if pattern.min_delay else "")
        for pattern in _get_pending_patterns(groups, furthest).values()
    ]
    return f"the next expected call was {' or '.join(texts)}" if texts else "no expected call was left"
