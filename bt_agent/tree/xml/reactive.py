"""Convert the nodes that run their earlier children on every tick. Here those re-check state, or poll skills."""

from bt_agent.expressions.syntax import Not
from bt_agent.expressions.templates import Formula, find_placeholders
from bt_agent.tree import nodes
from bt_agent.tree.nodes import Call, Fallback, Let, Node, Sequence
from bt_agent.tree.xml.context import ConversionContext
from bt_agent.tree.xml.inlining import InlinedNode
from bt_agent.tree.xml.lowering import (
    ALWAYS_FAILURE,
    build_negation,
    build_reactive_cases,
    build_status_binding,
    to_condition,
)


def convert_reactive(context: ConversionContext) -> Node:
    is_sequence = context.node.kind == "ReactiveSequence"
    children = list(context.children)
    if "_recheck" not in context.node.attributes:
        for index, source in enumerate(context.node.children[:-1]):
            children[index] = _convert_earlier_child(context, source, children[index], is_sequence)
    return (nodes.ReactiveSequence if is_sequence else nodes.ReactiveFallback)(children=children)


def convert_while_do_else(context: ConversionContext) -> Node:
    predicate, do, *rest = context.children
    if (condition := to_condition(predicate)) is not None:
        cases = [(condition, do), *((build_negation(condition), otherwise) for otherwise in rest)]
        return build_reactive_cases(cases) if rest else nodes.Guard(condition=condition, do=do)
    predicate = _mark_every_tick(context, context.node.children[0], predicate)
    if not rest:
        return nodes.ReactiveSequence(children=[predicate, do])
    passed = context.create_variable("passed")
    branches = build_reactive_cases([(passed, do), (Not(passed), rest[0])])
    return nodes.ReactiveSequence(children=[build_status_binding(predicate, passed), branches])


def _convert_earlier_child(context: ConversionContext, source: InlinedNode, child: Node, is_sequence: bool) -> Node:
    """Mark what must run on every tick: `child`, or only its condition if the rest is a recovery from that."""
    if not isinstance(child, Fallback if is_sequence else Sequence) or not _is_recovery(context, child.children[1:]):
        return _mark_every_tick(context, source, child)
    condition, *recovery = child.children
    return child.model_copy(update={"children": [_mark_every_tick(context, source, condition), *recovery]})


def _is_recovery(context: ConversionContext, steps: list[Node]) -> bool:
    """Return whether `steps` may run once for each change of the condition before them, rather than on every tick."""
    actions = [node for step in steps for node in step.walk_subtree() if node.is_action]
    calls = [node for node in actions if isinstance(node, Call)]
    if any(call.target in context.leaves.condition_ids for call in calls):
        return False
    if all(isinstance(node, Let) for node in actions):
        is_idempotent = not any(any(find_placeholders(node.values)) for node in actions if isinstance(node, Let))
        is_final = context.node.kind == "ReactiveSequence" and all(map(_is_forced_failure, steps))
        return is_idempotent or is_final
    return not (context.leaves.manifest and all(_is_pollable(context, node) for node in actions))


def _is_forced_failure(node: Node) -> bool:
    return isinstance(node, Sequence) and node.children[-1] is ALWAYS_FAILURE


def _is_pollable(context: ConversionContext, action: Node) -> bool:
    """Return whether `action` is a call that can be polled: of a skill, or of a library tree that calls only such."""
    manifest, library = context.leaves.manifest, context.leaves.library
    pending, visited_names = [action], set()
    for node in pending:
        if not (manifest and isinstance(node, Call)):
            return False
        skill = manifest.skills.get(node.target)
        if not (skill.is_pollable if skill else node.target in library):
            return False
        if not skill and node.target not in visited_names:
            visited_names.add(node.target)
            pending += [each for each in library[node.target].root.walk_subtree() if each.is_action]
    return True


def _mark_every_tick(context: ConversionContext, source: InlinedNode, child: Node) -> Node:
    """Return `child` marked `every_tick`, so that its calls are polled. Reject it if the manifest rules that out."""
    actions = [node for node in child.walk_subtree() if node.is_action]
    if not actions:
        return child
    cause = f"is run again on every tick by <{context.node.kind}>"
    fix_hint = "Declare a skill that can be polled or a boolean state variable, or move it out of the reactive node."
    values = (value for node in actions if isinstance(node, Let) for value in node.values.values())
    if any(isinstance(value, Formula) for value in values):
        source.raise_error(
            f"{cause}, but a script that computes cannot be polled. Move it out of there.", "not_rechecked"
        )
    if not context.leaves.manifest:
        message = f"{cause}, so the tree is valid only if all that it does can be polled. {fix_hint}"
        context.warnings.append(source.build_diagnostic(message, "not_rechecked", "warning"))
    elif (action := next((node for node in actions if not _is_pollable(context, node)), None)) is not None:
        subject = "an assignment" if isinstance(action, Let) else action.key
        message = f"{cause}, but {subject} cannot be polled, which takes a service with no effects or a poll_period."
        source.raise_error(f"{message} {fix_hint}", "not_rechecked")
    return child.model_copy(update={"every_tick": True})
