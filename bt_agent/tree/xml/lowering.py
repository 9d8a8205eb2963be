"""The node builders and subtree queries that the converters of controls and decorators share."""

from bt_agent.expressions.syntax import And, Arithmetic, Compare, Constant, Expression, Not, Or
from bt_agent.expressions.templates import Formula, find_placeholders
from bt_agent.expressions.values import Reference, Template
from bt_agent.tree import nodes
from bt_agent.tree.nodes import Check, Node
from bt_agent.tree.visitor import NodeVisitor

ALWAYS_SUCCESS, ALWAYS_FAILURE = Check(condition=Constant(True)), Check(condition=Constant(False))


def build_let(variable: Reference, value: Template) -> Node:
    return nodes.Let(values={variable.name: value})


def build_increment(counter: Reference) -> Node:
    return build_let(counter, Formula(Arithmetic(counter, "+", Constant(1))))


def build_equality(variable: Reference, value: Template) -> Expression:
    return Compare(variable, "==", Constant(value))


def build_negation(condition: Expression) -> Expression:
    return Constant(not condition.value) if isinstance(condition, Constant) else Not(condition)


def build_force_failure(child: Node) -> Node:
    return nodes.Invert(do=nodes.Optional(do=child))


def build_status_binding(child: Node, passed: Reference) -> Node:
    """Return a node that runs `child`, binds `passed` to whether it succeeded, and succeeds."""
    return nodes.Fallback(
        children=[nodes.Sequence(children=[child, build_let(passed, True)]), build_let(passed, False)]
    )


def build_reactive_cases(cases: list[tuple[Expression, Node]]) -> Node:
    """Return a node that runs the branch whose condition holds, and switches branch when another condition holds."""
    return nodes.ReactiveFallback(children=[nodes.Guard(condition=condition, do=do) for condition, do in cases])


def build_halt_handler(child: Node, is_halted: Reference, on_halt: Node, on_end: Node) -> Node:
    """Return a node that runs `child`, then `on_halt` if that was pre-empted and `on_end` otherwise."""
    clear_flag = build_let(is_halted, False)
    on_failure = nodes.Sequence(children=[clear_flag, ALWAYS_FAILURE])
    attempt = nodes.Sequence(children=[nodes.Fallback(children=[child, on_failure]), clear_flag])
    cleanup = nodes.If(condition=is_halted, then=on_halt, otherwise=None if on_end is ALWAYS_SUCCESS else on_end)
    return nodes.Sequence(children=[build_let(is_halted, True), nodes.Ensure(do=attempt, cleanup=cleanup)])


def to_condition(node: Node) -> Expression | None:
    """Return the single condition that is equivalent to the subtree of `node`, or None if there is none."""
    if isinstance(node, Check):
        return node.condition
    children = node.get_children()
    operands = [condition for child in children if (condition := to_condition(child)) is not None]
    if not operands or len(operands) < len(children):
        return None
    match node:
        case nodes.Sequence() | nodes.ReactiveSequence():
            return And(tuple(operands)) if len(operands) > 1 else operands[0]
        case nodes.Fallback() | nodes.ReactiveFallback():
            return Or(tuple(operands)) if len(operands) > 1 else operands[0]
        case nodes.Invert():
            return Not(operands[0])
    return None


def can_fail(node: Node) -> bool:
    """Return False only if `node` never fails."""
    return _FailureAnalyser().visit(node)


class _FailureAnalyser(NodeVisitor[bool, []]):
    def visit_call(self, node: Node) -> bool:
        return True

    def visit_optional(self, node: Node) -> bool:
        return False

    def visit_let(self, node: Node) -> bool:
        templates = [getattr(node, field) for field in nodes.get_template_fields(type(node))]
        return any(isinstance(placeholder, Formula) for placeholder in find_placeholders(templates))

    def visit_check(self, node: Check) -> bool:
        return node.condition != Constant(True)

    def visit_sequence(self, node: Node) -> bool:
        return any(map(self.visit, node.get_children()))

    def visit_fallback(self, node: Node) -> bool:
        return all(map(self.visit, node.get_children()))

    def visit_retry(self, node: nodes.Retry) -> bool:
        return node.times != "forever" and self.visit(node.do)

    visit_reactive_sequence = visit_reactive_fallback = visit_timeout = visit_guard = visit_call
    visit_for_each = visit_ensure = visit_invert = visit_achieve = visit_call
    visit_wait_until = visit_while = visit_state_machine = visit_run = visit_call
    visit_wait = visit_let
    visit_parallel = visit_repeat = visit_if = visit_sequence
    visit_race = visit_fallback
