"""Convert the control nodes of BehaviorTree.CPP, and Nav2's RecoveryNode. Their internal state is bound with `let`."""

from bt_agent.expressions.syntax import Compare, Constant, Expression, ListLiteral, Not, Or, Variable
from bt_agent.tree import nodes
from bt_agent.tree.nodes import Call, Check, Fallback, If, Let, Node, Sequence
from bt_agent.tree.xml.context import ConversionContext
from bt_agent.tree.xml.control_flow import can_restart_after_failure, find_preempting_nodes
from bt_agent.tree.xml.lowering import (
    ALWAYS_FAILURE,
    ALWAYS_SUCCESS,
    build_equality,
    build_increment,
    build_let,
    build_reactive_cases,
    build_status_binding,
    can_fail,
    to_condition,
)


def convert_sequence(context: ConversionContext) -> Node:
    """Convert a Sequence, omitting each assignment whose values were all propagated."""
    steps = [
        child
        for source, child in zip(context.node.children, context.children, strict=True)
        if source.kind not in {"SetBlackboard", "Script"} or not isinstance(child, Check)
    ]
    return Sequence(children=steps) if steps else ALWAYS_SUCCESS


def convert_sequence_with_memory(context: ConversionContext) -> Node:
    """Convert a sequence that resumes at its failed child. It needs state only if it can restart after a failure."""
    can_be_halted = any(find_preempting_nodes(context.node))
    if not (can_restart_after_failure(context.node) and (can_be_halted or any(map(can_fail, context.children[1:])))):
        return convert_sequence(context)
    step = context.create_persistent_variable("step", 0)
    steps: list[Node] = [
        If(
            condition=build_equality(step, index),
            then=Sequence(children=[child, build_let(step, (index + 1) % len(context.children))]),
        )
        for index, child in enumerate(context.children)
    ]
    if context.node.source.format == 4 or not can_be_halted:
        return Sequence(children=steps)
    # In format 3, a halt resets the index and only a failure preserves it.
    failed_step = context.create_persistent_variable("failed_step", 0)
    restore_step = Let(values={step.name: failed_step, failed_step.name: 0})
    save_step = Sequence(children=[build_let(failed_step, step), ALWAYS_FAILURE])
    return Fallback(children=[Sequence(children=[restore_step, *steps]), save_step])


def convert_parallel(context: ConversionContext) -> Node:
    """Convert a Parallel to `parallel`, to `race`, or to a `race` that counts successes and failures."""
    child_count = len(context.children)
    success_limit = context.read_threshold(("success_count", "success_threshold", "threshold"), child_count)
    default_failure_limit = child_count if "threshold" in context.node.attributes else 1
    failure_limit = context.read_threshold(("failure_count", "failure_threshold"), default_failure_limit)
    failure_limit = min(failure_limit, child_count - success_limit + 1)
    is_race = success_limit == 1 and failure_limit == child_count
    if is_race and context.node.attributes.get("success_count") != "-1":
        return nodes.Race(children=context.children)
    if success_limit == child_count:
        return nodes.Parallel(children=context.children)
    successes, failures = context.create_variable("successes"), context.create_variable("failures")
    add_success, add_failure = build_increment(successes), build_increment(failures)
    has_succeeded = Compare(successes, ">=", Constant(success_limit))
    check_limits = Check(condition=Or((has_succeeded, Compare(failures, ">=", Constant(failure_limit)))))
    branches: list[Node] = [
        Sequence(children=[Fallback(children=[Sequence(children=[child, add_success]), add_failure]), check_limits])
        for child in context.children
    ]
    reset_counters = Let(values={successes.name: 0, failures.name: 0})
    return Sequence(children=[reset_counters, nodes.Race(children=branches), Check(condition=has_succeeded)])


def convert_parallel_all(context: ConversionContext) -> Node:
    """Convert a ParallelAll, which completes every child before it compares the failure count with `max_failures`."""
    failure_limit, failures = context.read_threshold(("max_failures",), 1), context.create_variable("failures")
    add_failure = build_increment(failures)
    parallel = nodes.Parallel(children=[Fallback(children=[child, add_failure]) for child in context.children])
    check_limit = Check(condition=Compare(failures, "<", Constant(failure_limit)))
    return Sequence(children=[build_let(failures, 0), parallel, check_limit])


def convert_if_then_else(context: ConversionContext) -> Node:
    predicate, then, *rest = context.children
    if not rest:
        return Sequence(children=[predicate, then])
    else_source = context.node.children[2]
    otherwise = None if else_source.kind == "AlwaysSuccess" and not else_source.attributes else rest[0]
    if (condition := to_condition(predicate)) is not None:
        return If(condition=condition, then=then, otherwise=otherwise)
    passed = context.create_variable("passed")
    return Sequence(
        children=[build_status_binding(predicate, passed), If(condition=passed, then=then, otherwise=otherwise)]
    )


def convert_switch(context: ConversionContext) -> Node:
    *branches, default = context.children
    subject = context.read_operand("variable")
    subject_type = context.get_operand_type("variable")
    values = [context.read_operand(f"case_{index + 1}", subject_type) for index in range(len(branches))]
    cases: list[tuple[Expression, Node]] = [
        (Compare(subject, "==", value), branches[index])
        for index, value in enumerate(values)
        if value not in values[:index]
    ]
    if any(isinstance(term, Variable) for term in (subject, *values)):
        return build_reactive_cases([*cases, (Not(Compare(subject, "in", ListLiteral(tuple(values)))), default)])
    context.check_keys_invariant("variable")
    chain = default
    for condition, branch in reversed(cases):
        chain = If(condition=condition, then=branch, otherwise=chain)
    return chain


def convert_recovery(context: ConversionContext) -> Node:
    """Convert a RecoveryNode. Unlike a plain `retry`, it ends as soon as the recovery fails."""
    action, recovery = context.children
    has_count = "number_of_retries" in context.node.attributes
    retry_count = context.read_constant_integer("number_of_retries") if has_count else 1
    if retry_count < 0:
        context.node.raise_error(f"has number_of_retries={retry_count}; the minimum is 0.")
    if retry_count == 0:
        return action
    if any(isinstance(node, Call) and context.leaves.can_have_memory(node) for node in action.walk_subtree()):
        return _build_recovery_loop(context, retry_count)
    retry: Node = Sequence(children=[recovery, action])
    if retry_count > 1 and can_fail(recovery):
        recovered = context.create_variable("recovered")
        set_flag, clear_flag = build_let(recovered, True), build_let(recovered, False)
        attempt = Sequence(children=[Check(condition=recovered), clear_flag, recovery, set_flag, action])
        retry = Sequence(children=[build_let(recovered, True), nodes.Retry(times=retry_count, do=attempt)])
    elif retry_count > 1:
        retry = nodes.Retry(times=retry_count, do=retry)
    return Fallback(children=[action, retry])


def _build_recovery_loop(context: ConversionContext, retry_count: int) -> Node:
    """Convert a RecoveryNode with its action only once in the result, as each copy of a call has its own memory."""
    action, recovery = context.children
    started, recovered = context.create_variable("started"), context.create_variable("recovered")
    set_flag, clear_flag = build_let(recovered, True), build_let(recovered, False)
    recover = Sequence(children=[Check(condition=recovered), clear_flag, recovery, set_flag])
    attempt = Sequence(children=[If(condition=started, then=recover, otherwise=build_let(started, True)), action])
    reset_flags = Let(values={started.name: False, recovered.name: True})
    return Sequence(children=[reset_flags, nodes.Retry(times=retry_count + 1, do=attempt)])
