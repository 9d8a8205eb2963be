"""Have the embedded model rewrite a follow-up, such as "now put it back", as a goal that needs no history.

A small model resolves a reference well in a sentence, but not while it writes a program.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bt_agent.diagnostics import format_list
from bt_agent.expressions.values import State, Value
from bt_agent.llm.client import LINE_GRAMMAR, GenerationContext, LlmClient, Prompt
from bt_agent.llm.errors import TruncatedResponseError
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.completion.ports import is_id
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.history import PastGoal
from bt_agent.planning.matching import split_words
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.prompt import MAX_PAST_VALUES, format_short_value, to_single_line, to_turns

_MAX_TOKENS = 80
_RULES = (
    "A person talks to a robot. Rewrite the new request as a complete one, which needs no knowledge of the earlier "
    "ones. Name each thing, place and amount. If it is complete already, or is no request, copy it."
)
_POUR = "Earlier: Pour 40 ml\nDid: pour(volume=40, flow=5)"
_FLIGHT = "Earlier: Fly to the barn\nDid: fly(to=barn)\nBefore that: at=pond\nNow: at=barn"
_LIFT = (
    "Earlier: Lift the boxes\nDid: go(to=shed); lift(tool=boxes)\nBefore that: at=yard\nNow: at=shed, carrying=boxes"
)
_ERRAND = (
    "Earlier: Take the drill to bay 4\nDid: go(to=shed); lift(tool=drill); go(to=bay 4); drop()\n"
    "Before that: at=yard, stored[drill]=shed\nNow: at=bay 4"
)
_STACK = (
    "Earlier: Pick up the wrench and put it behind the crate\nDid: grip(id=wrench); drop(near=crate, side=behind)\n"
    "Before that: crate=x 0.9, y 0.3, z 0.7, wrench=x 1.2, y -0.4, z 0.7"
)
# The history and the new request, with its rewrite.
_EXAMPLES = {
    ("Earlier: Unlock the side gate\nDid: unlock(gate=side)", "ok lock it now"): "Lock the side gate.",
    (_ERRAND, "return it please"): "Take the drill from bay 4 to the shed.",
    ("Earlier: Climb 6 m\nDid: climb(height=6, rate=2)", "same again, more gently"): "Climb 6 m with rate 1.",
    (_FLIGHT, "Now photograph the silo and then land"): "Now photograph the silo and then land",
    ("Earlier: Tilt up by 20 degrees\nDid: tilt(angle=0.349)", "reverse that"): "Tilt down by 20 degrees.",
    (_STACK, "put it back"): "Pick up the wrench and put it down where it was, at x 1.2, y -0.4, z 0.7.",
    (_ERRAND, "and the ladder as well"): "Take the ladder to bay 4.",
    (f"Earlier: Fly to the pond\n{_FLIGHT}", "head back"): "Fly to the pond.",
    (_LIFT, "bring them to bay 1"): "Put down what you hold at bay 1.",
    (_POUR, "great, no need to do that again"): "great, no need to do that again",
    (_POUR, "half as much now"): "Pour 20 ml.",
    (_ERRAND, "no wait, I need it in the van"): "Take the drill from bay 4 to the van.",
}
_PREFIX = [("system", _RULES), *to_turns((f"{past}\nNew: {goal}", text) for (past, goal), text in _EXAMPLES.items())]


def resolve_follow_up(
    request: PlanRequest, registry: FunctionRegistry, model: LlmClient, context: GenerationContext
) -> str:
    """Return the rewrite of the goal. It is empty if it has the same words, is truncated or drops a name."""
    goal = " ".join(request.goal.split())
    message = "\n".join([*_HistoryFormatter(registry.manifest).format_history(request), f"New: {goal}"])
    prompt = Prompt(_PREFIX, [("user", message)], LINE_GRAMMAR, max_tokens=_MAX_TOKENS)
    try:
        text = model.generate_response(prompt, context).text.strip()
    except TruncatedResponseError:
        return ""
    old_names, new_names = (
        {registry.members[name] for name in registry.name_index.find_names(each)} for each in (goal, text)
    )
    return text if old_names <= new_names and split_words(text) != split_words(goal) else ""


@dataclass(frozen=True)
class _HistoryFormatter:
    manifest: Manifest

    def format_history(self, request: PlanRequest) -> Iterator[str]:
        """Only the latest goal that made a call has its details, since the model reads slowly."""
        latest = next((past for past in reversed(request.history) if past.calls), None)
        for past in request.history:
            yield f"Earlier: {to_single_line(past.goal)}"
            if past is latest or not past.calls:
                yield from self._format_details(past)
        initial_state = self.manifest.get_initial_state()
        changes = {key: value for key, value in request.state.items() if value != initial_state.get(key)}
        yield from self._format_beliefs("Now", changes)

    def _format_details(self, past: PastGoal) -> Iterator[str]:
        """A call that found a position is shown as where its object was."""
        steps, previous_state = [], dict(past.previous_state)
        for call in past.calls:
            step = f"{call.skill}({self._format_values(call.args)})"
            if position := next(filter(self._is_position, call.outputs.values()), None):
                ids = (self._format_value(value) for name, value in call.outputs.items() if is_id(name))
                previous_state.setdefault(next(ids, step), position)
            else:
                steps.append(step)
        yield f"Did: {'; '.join(steps) or 'nothing'}"
        yield from self._format_beliefs("Before that", previous_state)

    def _format_beliefs(self, label: str, state: State) -> list[str]:
        sensed_keys = self.manifest.sensed_keys
        beliefs = {key: value for key, value in state.items() if value is not False and key not in sensed_keys}
        return [f"{label}: {text}"] if (text := self._format_values(beliefs)) else []

    def _format_values(self, values: Mapping[str, Value]) -> str:
        pairs = (f"{name}={self._format_value(value)}" for name, value in values.items() if value is not None)
        return format_list(pairs, MAX_PAST_VALUES)

    def _format_value(self, value: Value) -> str:
        if not self._is_position(value):
            return format_short_value(value).replace('"', "").replace("_", " ")
        axes = [axis for axis in ("x", "y", "z", "roll", "pitch", "yaw") if axis in {"x", "y"} or value.get(axis)]
        return ", ".join(f"{axis} {format_short_value(value[axis])}" for axis in axes)

    def _is_position(self, value: Value) -> bool:
        """Return whether `value` is a pose that keeps its meaning without its frame."""
        is_pose = isinstance(value, dict) and value.keys() >= {"x", "y"}
        return is_pose and (not value.get("frame") or self.manifest.frames == [value["frame"]])
