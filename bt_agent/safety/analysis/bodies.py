"""Resolve the selector of a `run` to the subtrees that the caller passed."""

from bt_agent.diagnostics import suggest_name
from bt_agent.expressions.syntax import Constant, IndexAccess
from bt_agent.expressions.templates import Formula, to_expression
from bt_agent.expressions.values import Reference, is_same_value
from bt_agent.safety.analysis.formulas import check_placeholder
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.symbol_table import SymbolTable
from bt_agent.tree.nodes import Call, Node, Run


def select_bodies(node: IRNode, run: Run, symbols: SymbolTable) -> list[tuple[Node, bool]]:
    """Return the subtrees to inline, each with whether `run` may start it. If there is none, set zero iterations."""
    expression, node_inputs = to_expression(run.body), symbols.summary.node_inputs
    source = expression.operand if isinstance(expression, IndexAccess) else expression
    if not isinstance(source, Reference) or source.name not in node_inputs:
        name = str(source).removeprefix("$")
        fix_hint = suggest_name(name, node_inputs) if node_inputs else f"declare it under inputs, as {name}: node."
        symbols.collector.add_error(node, "wrong_type", f"{name} is not an input of the type node; {fix_hint}")
        return []
    if node_inputs[source.name] != (source is not expression):
        cause = (
            f"is a list of nodes. Write ${{{source.name}[index]}}"
            if source is expression
            else "is one node. Remove the index"
        )
        symbols.collector.add_error(node, "wrong_type", f"{source.name} {cause}.")
        return []
    call = symbols.call and symbols.call[0].ast
    passed = call.bodies.get(source.name, []) if isinstance(call, Call) else []
    bodies = passed if isinstance(passed, list) else [passed]
    index = symbols.substitute_constants(run.body)
    if is_symbolic := isinstance(index, (Reference, Formula)):
        check_placeholder(node, index, symbols)
        node.can_fail_on_entry = True
    candidates = [(body, is_symbolic or is_same_value(position, index)) for position, body in enumerate(bodies)]
    if not any(is_selectable for _, is_selectable in candidates):
        node.iterations = (0, 0) if call or index is None else node.iterations
        return []
    # Unless the index is a literal, the executor exempts from resets what any subtree in a `finally` may set.
    is_literal = isinstance(expression, IndexAccess) and isinstance(expression.index, Constant)
    is_exempting = not is_literal and any(
        each.kind == "ensure" and len(each.children) > 1 for each in node.iter_ancestors()
    )
    return [candidate for candidate in candidates if candidate[1] or is_exempting]
