"""Replan after a failure: apply the robot's advice, and reject a plan that repeats finished work or the failure."""

import re
from collections.abc import Iterable
from itertools import takewhile

from bt_agent.expressions.syntax import Expression, Variable, map_operands, replace_variable
from bt_agent.expressions.templates import Formula, map_placeholders, reads_state, to_expression
from bt_agent.expressions.values import Reference, Template
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.completion.canonicalisation import canonicalise_args, has_invalid_args
from bt_agent.planning.completion.dataflow import is_query
from bt_agent.planning.completion.names import get_read_names
from bt_agent.planning.matching import find_name_spans, split_words
from bt_agent.planning.plan import FailedAttempt
from bt_agent.tree.backchaining.backchainer import build_sequence
from bt_agent.tree.nodes import Call, ForEach, Let, Node, Repeat, Sequence, StateMachine, While
from bt_agent.tree.rendering.labels import format_call
from bt_agent.tree.semantics.repeatability import is_destination_skill, is_repeatable

# Advice that may warn against the value that it names is left to the model.
_NEGATION = re.compile(r"\b(?:no|not|never|avoid|without|except|cannot)\b|n['\u2019]t\b", re.IGNORECASE)


def get_steps(root: Node) -> list[Node]:
    return root.children if isinstance(root, Sequence) else [root]


def get_finished_steps(attempts: Iterable[FailedAttempt]) -> list[Node]:
    return [step for attempt in attempts for step in get_steps(attempt.tree.root)[: attempt.succeeded_step_count]]


def _find_required_bindings(earlier: list[Node], later: list[Node]) -> list[Node] | None:
    """Return the steps of `earlier` that bind what `later` reads, or None if they cannot compute the same values."""
    required: list[Node] = []
    read_names = set().union(*map(get_read_names, later))
    for step in reversed(earlier):
        lets = [node for node in step.walk_subtree() if isinstance(node, Let) and node.bound_names & read_names]
        if any(node is not step or reads_state(node.values) for node in lets):
            return None
        if isinstance(step, Call | Let) and step.bound_names & read_names:
            required.insert(0, step)
            read_names |= get_read_names(step)
    return required


def apply_advice(attempts: tuple[FailedAttempt, ...], manifest: Manifest) -> Node | None:
    """Return the rest of the last plan with an omitted enum argument set as the robot advises, or None."""
    attempt = attempts[-1]
    skill, advice = attempt.advice
    advice_words = split_words(advice)
    inputs = manifest.skills[skill].input_schema if skill in manifest.skills and not _NEGATION.search(advice) else {}
    mentioned_values = {
        name: [value for value in declared.enum or () if find_name_spans(value, advice_words)]
        for name, declared in inputs.items()
    }
    choices = {
        name: values[0]
        for name, values in mentioned_values.items()
        if len(values) == 1 and values[0] != inputs[name].default
    }

    def apply_choices(node: Node) -> Node:
        if isinstance(node, Call) and node.target == skill and not choices.keys() <= node.args.keys():
            return node.model_copy(update={"args": choices | node.args, "why": f"The robot suggests: {advice}"})
        return node.map_children(apply_choices)

    steps, index = get_steps(attempt.tree.root), attempt.succeeded_step_count
    # A step can restart only if it has no other cumulative work.
    calls = [node for step in steps[index : index + 1] for node in step.walk_subtree() if isinstance(node, Call)]
    is_restartable = all(call.target == skill or (call.bind and not _is_cumulative(call, manifest)) for call in calls)
    if not calls or not is_restartable or _repeats_cumulative_call(steps[index], manifest):
        return None
    if (step := apply_choices(steps[index])) == steps[index]:
        return None
    remaining_steps = [step, *steps[index + 1 :]]
    bindings = _find_required_bindings(steps[:index], remaining_steps)
    return None if bindings is None else build_sequence([*bindings, *remaining_steps])


def _repeats_cumulative_call(step: Node, manifest: Manifest) -> bool:
    """Return whether `step` has a loop whose finished iterations a restart would duplicate."""
    return any(
        isinstance(call, Call) and _is_cumulative(call, manifest)
        for loop in step.walk_subtree()
        if isinstance(loop, Repeat | ForEach | While | StateMachine)
        for call in loop.walk_subtree()
    )


def find_repetition(
    written: Node, completed: Node, attempts: tuple[FailedAttempt, ...], manifest: Manifest
) -> str | None:
    """Return a fix hint for the model if the plan repeats the failure or finished work of `attempts`."""
    for attempt in attempts:
        steps = get_steps(attempt.tree.root)
        failed = {
            call
            for step in steps[attempt.succeeded_step_count : attempt.succeeded_step_count + 1]
            for call in _format_calls(step, manifest)
        }
        tried = set(_format_calls(attempt.tree.root, manifest))
        if failed <= set(_format_calls(completed, manifest)) <= tried:
            return "That is the plan that failed. Find another way, or refuse."
        finished = [call for step in steps[: attempt.succeeded_step_count] for call in _format_calls(step, manifest)]
        for call in written.walk_subtree():
            if isinstance(call, Call) and _is_cumulative(call, manifest):
                call_prefix = format_call(call.target, _get_written_args(call, manifest)).removesuffix(")")
                if _format_calls(call, manifest)[0] in finished or any(
                    text.startswith(call_prefix) for text in attempt.succeeded_calls
                ):
                    return f"{call_prefix}) is done already. Write only what is left."
    if restarted := _find_restarted_call(written, attempts, manifest):
        return f"{format_call(restarted.target, restarted.args)} is done already. Write only what is left."
    return None


def _find_restarted_call(written: Node, attempts: tuple[FailedAttempt, ...], manifest: Manifest) -> Call | None:
    """Return a call that is not idempotent among the plan's leading steps that an attempt has finished."""
    finished = {call for step in get_finished_steps(attempts) for call in _format_calls(step, manifest)}
    for step in takewhile(lambda step: finished.issuperset(_format_calls(step, manifest)), get_steps(written)[:-1]):
        for call in step.walk_subtree():
            if isinstance(call, Call) and call.target not in manifest.capabilities:
                skill = manifest.skills.get(call.target)
                if not (skill and (is_query(skill) or is_destination_skill(skill, manifest))):
                    return call
    return None


def _is_cumulative(call: Call, manifest: Manifest) -> bool:
    """Return whether repeating `call` could duplicate its work, as watering does and driving to a location does not."""
    skill = manifest.skills.get(call.target)
    if skill is None or has_invalid_args(call, manifest):
        return True
    return not (call.target in manifest.capabilities or is_query(skill) or is_repeatable(call, manifest))


def _format_calls(root: Node, manifest: Manifest) -> list[str]:
    """Format each call without its reference arguments and the bound names in its formulas, which differ by plan."""

    def erase_names(expression: Expression) -> Expression:
        expression = map_operands(expression, erase_names)
        if isinstance(expression, Variable) and expression.name not in manifest.state:
            return replace_variable(expression, Reference("_"))
        return Reference("_", expression.fields) if isinstance(expression, Reference) else expression

    def format_args(call: Call) -> dict[str, Template]:
        args = sorted(_get_written_args(call, manifest).items())
        return {
            name: map_placeholders(value, lambda placeholder: Formula(erase_names(to_expression(placeholder))))
            for name, value in args
            if not isinstance(value, Reference)
        }

    return [format_call(call.target, format_args(call)) for call in root.walk_subtree() if isinstance(call, Call)]


def _get_written_args(call: Call, manifest: Manifest) -> dict[str, Template]:
    """Return the arguments that `call` gives, as they are sent: "40 cm" and 0.4 are then the same distance."""
    skill = manifest.skills.get(call.target)
    canonical = (skill and canonicalise_args(call, skill)) or {}
    return {name: canonical.get(name, value) for name, value in call.args.items()}
