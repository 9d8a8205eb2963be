"""Compare the names and texts of a written plan with those of its goal, by spelling alone."""

from collections.abc import Iterator

from bt_agent.expressions.syntax import Constant, walk_expression
from bt_agent.expressions.templates import to_expression
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.matching import find_name_spans, has_similar_word, split_words
from bt_agent.planning.plan import PlanRequest
from bt_agent.tree.nodes import Node, get_condition_fields, get_template_fields
from bt_agent.tree.rendering.labels import format_label


def find_unused_names(written: Node, completed: Node, goal: str, registry: FunctionRegistry) -> Iterator[str]:
    """Describe each name that only the goal has. That proves no error, as the goal may negate it."""
    plan_words = split_words([format_label(node) for node in written.walk_subtree()])
    used = {registry.members[value].value for value in _iter_constants(completed) if value in registry.members}
    for name in registry.name_index.find_names(goal):
        if registry.members[name].value not in used and not find_name_spans(name, plan_words):
            yield f"You mentioned {name.replace('_', ' ')}, and my plan does not use it."


def find_new_names(written: Node, goal: str, registry: FunctionRegistry) -> Iterator[str]:
    """Describe each name or text that only the plan has. The goal may imply it, or be in another language."""
    words = split_words(goal)
    for value, declared in _iter_text_arguments(written, registry):
        if not any(has_similar_word(word, words) for word in _get_value_words(value, declared)):
            yield f"My plan has {value.replace('_', ' ')!r}, which you did not mention."


def has_term_from_history(written: Node, request: PlanRequest, registry: FunctionRegistry) -> bool:
    """Return whether `written` may owe a function or a value to `request.history`, as the goal does not mention it."""
    goal_words = split_words(request.goal)
    past_calls = [call for past in request.history for call in past.calls]
    past_words = set(
        split_words([(past.goal, *past.previous_state.values()) for past in request.history])
        + split_words([(*call.args.values(), *call.outputs.values()) for call in past_calls])
    )
    unused_skills = registry.manifest.skills.keys() - {call.skill for call in past_calls}
    for call, function in registry.iter_calls(written):
        verbs = split_words(function.target) + split_words(function.description)[:1]
        if call.target not in unused_skills and not any(has_similar_word(verb, goal_words) for verb in verbs):
            return True
    value_words = past_words.intersection(split_words([*_iter_constants(written)]))
    return not all(has_similar_word(word, goal_words) for word in value_words)


def _iter_text_arguments(root: Node, registry: FunctionRegistry) -> Iterator[tuple[str, ValueType]]:
    for call, function in registry.iter_calls(root):
        for name, declared in function.inputs.items():
            value = call.args.get(name)
            if isinstance(value, str) and declared.type == "string" and value != declared.default:
                yield value, declared


def _get_value_words(value: str, declared: ValueType) -> list[str]:
    member = declared.members.get(value)
    return split_words([member.name, *member.aliases, member.description] if member else value)


def _iter_constants(root: Node) -> Iterator[Value]:
    for node in root.walk_subtree():
        expressions = [getattr(node, field) for field in get_condition_fields(type(node))]
        expressions += [to_expression(getattr(node, field)) for field in get_template_fields(type(node))]
        for expression in filter(None, expressions):
            yield from (term.value for term in walk_expression(expression) if isinstance(term, Constant))
