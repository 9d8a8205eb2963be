"""One-line node labels, shared by outlines, images, the live view and traces."""

from bt_agent.expressions.syntax import Interpolation
from bt_agent.expressions.templates import Formula, map_placeholders
from bt_agent.expressions.values import Placeholder, Reference, Scope, Template, format_value
from bt_agent.tree import nodes
from bt_agent.tree.fields import Times
from bt_agent.tree.nodes import MachineState, Node
from bt_agent.tree.tree import Tree
from bt_agent.tree.visitor import NodeVisitor


def format_template(template: Template) -> str:
    """Format a value that may hold placeholders. Text is quoted, also if it interpolates an expression."""

    def quote_text(placeholder: Reference | Formula) -> Template:
        is_text = isinstance(placeholder, Formula) and isinstance(placeholder.expression, Interpolation)
        return str(placeholder) if is_text else placeholder

    return format_value(map_placeholders(template, quote_text))


def format_call(target: str, args: Scope) -> str:
    """Format a call, as in `pick(object_id=$cup.object_id)`."""
    return f"{target}({', '.join(f'{name}={format_template(value)}' for name, value in args.items())})"


def format_label(node: Node) -> str:
    """Format the name, kind and parameters of `node`, without its children."""
    label = _LabelFormatter().visit(node)
    return f"{node.name}: {label}" if node.name else label


def format_state_label(name: str, state: MachineState) -> str:
    """Format a state of a `state_machine`, with both its transitions."""
    return f"state {name}: success → {state.on_success}, failure → {state.on_failure}"


def format_signature(tree: Tree) -> str:
    """Format the name, inputs and memory of `tree`, as in `patrol(rooms), memory index = 0`."""
    memory = ", ".join(f"{name} = {format_value(declared.default)}" for name, declared in tree.memory.items())
    return f"{tree.name}({', '.join(tree.inputs)})" + (f", memory {memory}" if memory else "")


def _format_duration(seconds: Template) -> str:
    """Format a duration. A placeholder gets no `s`, since its value may carry other units."""
    return str(seconds) if isinstance(seconds, Placeholder) else f"{format_value(seconds)} s"


def _format_limit(limit: Times, noun: str) -> str:
    return "" if limit == "forever" else f", at most {limit} {noun}{'' if limit == 1 else 's'}"


class _LabelFormatter(NodeVisitor[str, []]):
    def visit_call(self, node: nodes.Call) -> str:
        names = ", ".join(node.bind.values()) if isinstance(node.bind, dict) else node.bind
        return format_call(node.target, node.args) + (f" as {names}" if names else "")

    def visit_sequence(self, node: Node) -> str:
        return node.kind

    def visit_retry(self, node: nodes.Retry | nodes.Repeat) -> str:
        return f"{node.kind} forever" if node.times == "forever" else f"{node.kind} {node.times} times"

    def visit_timeout(self, node: nodes.Timeout | nodes.Wait) -> str:
        return f"{node.kind} {_format_duration(node.seconds)}"

    def visit_guard(self, node: nodes.Guard) -> str:
        return f"guard while {node.condition}"

    def visit_check(self, node: nodes.Check | nodes.If | nodes.Achieve) -> str:
        return f"{node.kind} {node.condition}"

    def visit_for_each(self, node: nodes.ForEach) -> str:
        until = "" if node.until is None else f" until {node.until}"
        return f"for_each {node.item} in {format_template(node.items)}{until}"

    def visit_while(self, node: nodes.While) -> str:
        return f"while {node.condition}{_format_limit(node.max_iterations, 'iteration')}"

    def visit_wait_until(self, node: nodes.WaitUntil) -> str:
        timeout = "" if node.timeout is None else f", timeout {_format_duration(node.timeout)}"
        return f"wait_until {node.condition}{timeout}"

    def visit_state_machine(self, node: nodes.StateMachine) -> str:
        return f"state_machine from {node.initial}{_format_limit(node.max_transitions, 'transition')}"

    def visit_run(self, node: nodes.Run) -> str:
        return f"run {node.body}"

    def visit_let(self, node: nodes.Let) -> str:
        return "let " + ", ".join(f"{name} = {format_template(value)}" for name, value in node.values.items())

    visit_fallback = visit_reactive_sequence = visit_reactive_fallback = visit_parallel = visit_race = visit_sequence
    visit_ensure = visit_optional = visit_invert = visit_sequence
    visit_repeat = visit_retry
    visit_wait = visit_timeout
    visit_if = visit_achieve = visit_check
