"""Decide whether to hold back a valid plan of the embedded model. No check edits a plan."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from bt_agent.llm.client import GenerationContext, LlmClient, Token
from bt_agent.planning.confidence import estimate_confidence
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.grounding import find_new_names, find_unused_names
from bt_agent.planning.notation.candidate import DECLINE_FUNCTIONS
from bt_agent.planning.notation.directives import DIRECTIVE_FUNCTIONS
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.quantity_checks import find_changed_quantities
from bt_agent.planning.signs import find_reversed_step
from bt_agent.tree.library import walk_reachable_nodes
from bt_agent.tree.nodes import Call, Node

# Fitted on the development suites, for the default model.
MIN_CONFIDENCE = 0.55
MIN_CONFIDENCE_WITH_NEW_NAME = 0.7
MIN_CONFIDENCE_WITH_UNUSED_NAME = 0.9
_BUILTIN_STEPS = ("pass", "wait_until", *DECLINE_FUNCTIONS, *DIRECTIVE_FUNCTIONS)


def find_hold_reason(
    written: Node,
    completed: Node,
    tokens: Sequence[Token],
    request: PlanRequest,
    registry: FunctionRegistry,
    model: LlmClient,
    context: GenerationContext,
) -> str | None:
    """Return a sentence that tells the user why the plan is held back, or None if it may run."""
    goal, own_words = request.goal_text, replace(request, rewritten_goal="").goal_text
    if changes := find_changed_quantities(written, goal, registry):
        return changes[0]
    goal_names = {*goal.split(), *(str(registry.members[name].value) for name in registry.name_index.find_names(goal))}
    confidence = estimate_confidence(
        tokens, cache(partial(_starts_other_step, written, completed, registry)), goal_names
    )
    if confidence < MIN_CONFIDENCE_WITH_UNUSED_NAME and (
        reason := next(find_unused_names(written, completed, own_words, registry), None)
    ):
        return reason
    if confidence < MIN_CONFIDENCE_WITH_NEW_NAME and (reason := next(find_new_names(written, goal, registry), None)):
        return reason
    if confidence < MIN_CONFIDENCE:
        return "I am not sure that I understood."
    step = find_reversed_step(written, goal, registry, model, context)
    return step and f'I am not sure of the direction of "{step}".'


def _starts_other_step(written: Node, completed: Node, registry: FunctionRegistry, prefix: str) -> bool:
    """Return whether `prefix` starts a function that gives another plan, rather than restating a part of this one."""
    skills, library = registry.manifest.skills, registry.library

    def find_skills(root: Node) -> set[str]:
        return {node.target for node in walk_reachable_nodes(root, library) if isinstance(node, Call)} & skills.keys()

    def is_restatement(target: str) -> bool:
        if any(call.target == target for call, _ in registry.iter_calls(written)):
            return False
        if target in skills:
            return target in find_skills(completed)
        return any(skills[name].effects for name in find_skills(library[target].root) & find_skills(completed))

    targets = (function.target for name, function in registry.functions.items() if name.startswith(prefix))
    return any(name.startswith(prefix) for name in _BUILTIN_STEPS) or not all(map(is_restatement, targets))
