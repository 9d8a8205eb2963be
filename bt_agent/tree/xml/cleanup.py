"""Convert Finally and TryCatch, whose last child may also run when they are halted."""

from bt_agent.tree import nodes
from bt_agent.tree.nodes import Call, Ensure, Fallback, Node, Sequence
from bt_agent.tree.xml.context import ConversionContext
from bt_agent.tree.xml.control_flow import find_preempting_nodes
from bt_agent.tree.xml.lowering import ALWAYS_SUCCESS, build_force_failure, build_halt_handler

# The period at which a halted Finally ticks its cleanup. A halt timeout of at most this allows one tick.
HALT_TICK_MSEC = 10


def convert_finally(context: ConversionContext) -> Node:
    main, cleanup = context.children
    has_timeout = "halt_timeout_msec" in context.node.attributes
    msec = context.read_constant_integer("halt_timeout_msec") if has_timeout else 0
    kinds = {node.kind for node in find_preempting_nodes(context.node)}
    if not kinds or _is_synchronous(context, cleanup):
        return Ensure(do=main, cleanup=cleanup)
    # A Timeout halts from its timer's thread, on which the cleanup gets one tick whatever halt_timeout_msec is.
    if msec > HALT_TICK_MSEC and "Timeout" in kinds and len(kinds) > 1:
        context.node.raise_error(
            "has a halt_timeout_msec that applies to some halts but not to that of the <Timeout> above it. "
            "Use <BtAgentEnsure>, with a <Timeout> around the cleanup."
        )
    is_timed = msec > HALT_TICK_MSEC and "Timeout" not in kinds
    on_halt = nodes.Timeout(seconds=msec / 1000, do=cleanup) if is_timed else _limit_to_one_tick(context, cleanup)
    return build_halt_handler(main, context.create_variable("halted"), on_halt, cleanup)


def convert_try_catch(context: ConversionContext) -> Node:
    *steps, catch = context.children
    attempt: Node = Sequence(children=steps)
    if context.read_flag("catch_on_halt", default=False):
        on_halt = _limit_to_one_tick(context, catch)
        attempt = build_halt_handler(attempt, context.create_variable("halted"), on_halt, ALWAYS_SUCCESS)
    return Fallback(children=[attempt, build_force_failure(catch)])


def _limit_to_one_tick(context: ConversionContext, cleanup: Node) -> Node:
    """Return a node that completes the leading synchronous steps of `cleanup`, then starts and cancels the next."""
    if _is_synchronous(context, cleanup):
        return cleanup
    if isinstance(cleanup, Sequence):
        index = next(index for index, step in enumerate(cleanup.children) if not _is_synchronous(context, step))
        return Sequence(children=[*cleanup.children[:index], _limit_to_one_tick(context, cleanup.children[index])])
    if any(find_preempting_nodes(context.node)):
        context.add_warning(
            "syntax",
            "gives its last child one tick when it is halted, as in BehaviorTree.CPP: an action or a wait in it is "
            "started and then cancelled. To let it finish, use <BtAgentEnsure>.",
        )
    return nodes.Timeout(seconds=HALT_TICK_MSEC / 1000, do=cleanup)


def _is_synchronous(context: ConversionContext, root: Node) -> bool:
    """Return whether `root` is known to end within its first tick: it neither waits nor starts an action."""
    skills = context.leaves.manifest.skills if context.leaves.manifest else {}
    return all(
        node.target in skills and skills[node.target].interface.type in {"service", "topic"}
        if isinstance(node, Call)
        else isinstance(node, nodes.Let) or not node.is_action
        for node in root.walk_subtree()
    )
