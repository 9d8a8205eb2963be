"""Find the subtrees that a `run` node may start."""

from collections.abc import Iterator

from bt_agent.execution.behaviours.environment import CallSite
from bt_agent.expressions.evaluation import evaluate_expression
from bt_agent.expressions.syntax import IndexAccess
from bt_agent.expressions.templates import find_references, to_expression
from bt_agent.tree import nodes


def find_input_branches(run: nodes.Run, call: nodes.Call) -> list[tuple[str, nodes.Node]]:
    """Return the branches of `call` from which `run` selects."""
    name = next((reference.name for reference in find_references(run.body)), None)
    return [(branch, body) for branch, body in call.get_branches() if branch.partition("[")[0] == f".{name}"]


def _find_selectable_bodies(run: nodes.Run, call: nodes.Call) -> list[nodes.Node]:
    """Return the subtrees that `run` may start: only one of a list, if its index is a constant."""
    bodies, selector = [body for _, body in find_input_branches(run, call)], to_expression(run.body)
    index = evaluate_expression(selector.index, {}, {}) if isinstance(selector, IndexAccess) else None
    return [bodies[index]] if type(index) is int and -len(bodies) <= index < len(bodies) else bodies


def find_passed_subtrees(roots: list[nodes.Node], call_sites: tuple[CallSite, ...]) -> Iterator[nodes.Node]:
    """Yield `roots`, and each subtree that a `run` under them may start, transitively."""
    yield from roots
    for site in reversed(call_sites):
        runs = (node for root in roots for node in root.walk_subtree() if isinstance(node, nodes.Run))
        roots = list({id(body): body for run in runs for body in _find_selectable_bodies(run, site.node)}.values())
        yield from roots
