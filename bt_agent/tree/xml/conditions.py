"""Apply the pre- and postconditions of an XML node to its converted form."""

from bt_agent.expressions.syntax import Not, Or
from bt_agent.tree.nodes import Check, Fallback, Guard, If, Let, Node, ReactiveFallback, Sequence
from bt_agent.tree.xml.context import ConversionContext
from bt_agent.tree.xml.control_flow import is_skip_success
from bt_agent.tree.xml.inlining import POSTCONDITION_WRAPPER, PRECONDITIONS, SKIP_CONDITIONS
from bt_agent.tree.xml.lowering import ALWAYS_FAILURE, ALWAYS_SUCCESS, build_halt_handler, build_negation


def convert_postconditions(context: ConversionContext) -> Node:
    """Convert the wrapper whose children are a node and its postcondition scripts."""
    node, on_success, on_failure, on_halted = context.children
    if isinstance(on_halted, Let):
        node = build_halt_handler(node, context.create_variable("halted"), on_halted, ALWAYS_SUCCESS)
    if isinstance(on_failure, Let):
        node = Fallback(children=[node, Sequence(children=[on_failure, ALWAYS_FAILURE])])
    return Sequence(children=[node, on_success]) if isinstance(on_success, Let) else node


def apply_preconditions(context: ConversionContext, node: Node) -> Node:
    """Wrap `node` in the precondition scripts of `context.node`, innermost first."""
    for attribute in PRECONDITIONS:
        if not context.node.attributes.get(attribute, "").strip():
            continue
        condition = context.read_script(attribute)
        if attribute == "_onlyIf":
            condition = condition.operand if isinstance(condition, Not) else build_negation(condition)
        is_success = is_skip_success(context.node) if attribute in SKIP_CONDITIONS else attribute == "_successIf"
        if attribute == "_while":
            guard = Guard(condition=condition, do=node)
            node = _succeed_when_halted(guard) if is_success else guard
            continue
        # A node that is skipped runs no postcondition. One that is given a status does.
        has_postconditions = context.node.kind == POSTCONDITION_WRAPPER and attribute not in SKIP_CONDITIONS
        if has_postconditions and isinstance(script := context.children[1 if is_success else 2], Let):
            then = script if is_success else Sequence(children=[script, ALWAYS_FAILURE])
            node = If(condition=condition, then=then, otherwise=node)
        else:
            node = Sequence(children=[Check(condition=build_negation(condition)), node])
            node = Fallback(children=[Check(condition=condition), node]) if is_success else node
    return node


def _succeed_when_halted(guard: Guard) -> Node:
    """Return a node like `guard` that succeeds when its condition is false."""
    is_false = Check(condition=build_negation(guard.condition))
    if not any(isinstance(node, Let) for node in guard.do.walk_subtree()):
        return Fallback(children=[guard, is_false])
    # A script may make the condition false as the child fails, and that failure must not be taken for a halt.
    is_defined = Or((guard.condition, is_false.condition))
    return ReactiveFallback(children=[is_false, Guard(condition=is_defined, do=guard.do)])
