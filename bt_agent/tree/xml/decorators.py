"""Convert the decorators of BehaviorTree.CPP."""

from bt_agent.expressions.syntax import Compare, Conditional, Constant
from bt_agent.expressions.templates import Formula
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference
from bt_agent.tree import nodes
from bt_agent.tree.fields import MAX_SECONDS, Times
from bt_agent.tree.nodes import Check, Fallback, Node, Sequence
from bt_agent.tree.xml.context import ConversionContext
from bt_agent.tree.xml.control_flow import is_repeated, is_skip_success
from bt_agent.tree.xml.lowering import ALWAYS_FAILURE, ALWAYS_SUCCESS, build_equality, build_let, build_negation
from bt_agent.tree.xml.values import TYPE_SUFFIXES


def convert_blackboard_check(context: ConversionContext) -> Node:
    value_type = ValueType(type=TYPE_SUFFIXES[context.node.kind.removeprefix("BlackboardCheck")])
    condition = Compare(context.read_operand("value_A", value_type), "==", context.read_operand("value_B", value_type))
    context.check_keys_invariant("value_A", "value_B")
    guard = nodes.Guard(condition=condition, do=context.children[0])
    if context.read_status("return_on_mismatch", default=False):
        return Fallback(children=[guard, Check(condition=build_negation(condition))])
    return guard


def convert_precondition(context: ConversionContext) -> Node:
    condition = context.read_script("if")
    sequence = Sequence(children=[Check(condition=condition), context.children[0]])
    if context.read_status("else", default=False):
        return Fallback(children=[Check(condition=build_negation(condition)), sequence])
    return sequence


def convert_retry(context: ConversionContext) -> Node:
    count = context.read_count("num_attempts")
    if isinstance(count, int) and count < 1 and count != -1:
        return ALWAYS_FAILURE
    return nodes.Retry(times="forever" if count == -1 else count, do=context.children[0])


def convert_repeat(context: ConversionContext) -> Node:
    count = context.read_count("num_cycles")
    times: Times = "forever" if count == -1 else max(count, 0) if isinstance(count, int) else count
    return nodes.Repeat(times=times, do=context.children[0])


def convert_timeout(context: ConversionContext) -> Node:
    """Convert a Timeout, for which msec=0 means no limit."""
    seconds = context.read_duration("msec")
    if isinstance(seconds, Formula):
        is_unlimited = Compare(seconds.expression, "==", Constant(0))
        seconds = Formula(Conditional(Constant(int(MAX_SECONDS)), is_unlimited, seconds.expression))
    return nodes.Timeout(seconds=seconds, do=context.children[0]) if seconds else context.children[0]


def convert_delay(context: ConversionContext) -> Node:
    return Sequence(children=[nodes.Wait(seconds=context.read_duration("delay_msec")), *context.children])


def convert_run_once(context: ConversionContext) -> Node:
    """Convert a RunOnce. After its first run it is skipped, or with then_skip=false returns its first status."""
    child = context.children[0]
    if not is_repeated(context.node):
        return child
    outcome = context.create_persistent_variable("outcome", "none")
    check_outcome = Check(condition=build_equality(outcome, "succeeded"))
    save_outcome = Fallback(
        children=[Sequence(children=[child, build_let(outcome, "succeeded")]), build_let(outcome, "failed")]
    )
    first_run, later_run = Sequence(children=[save_outcome, check_outcome]), check_outcome
    if context.read_flag("then_skip", default=True):
        later_run = ALWAYS_SUCCESS if is_skip_success(context.node) else ALWAYS_FAILURE
    return nodes.If(condition=build_equality(outcome, "none"), then=first_run, otherwise=later_run)


def convert_loop(context: ConversionContext) -> Node:
    """Convert a typed Loop, or the untyped BtAgentForEach."""
    item_type = TYPE_SUFFIXES.get(context.node.kind.removeprefix("Loop"))
    items = context.read_value("queue", ValueType(type="list", items=ValueType(type=item_type)) if item_type else None)
    if item_type and isinstance(items, Reference) and is_repeated(context.node):
        context.node.raise_error("consumes its queue and may run again, whereas for_each does not modify its list.")
    item = context.get_output_name("value")
    until = context.read_expression("until") if "until" in context.node.attributes else None
    loop = nodes.ForEach(item=item, items=[] if items is None else items, until=until, do=context.children[0])
    return loop if context.read_status("if_empty", default=True) else Sequence(children=[loop, ALWAYS_FAILURE])
