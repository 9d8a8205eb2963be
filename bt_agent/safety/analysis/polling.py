"""Mark the calls that a reactive node polls, and report what is written as if it were polled but would run once."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from bt_agent.diagnostics import Diagnostic
from bt_agent.expressions.templates import find_references
from bt_agent.safety.analysis.collector import DiagnosticCollector
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.symbol_table import SymbolTable
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Call
from bt_agent.tree.semantics.polling import find_polled_calls

_SENSED_STATE_HINT = "Declare its result as sensed state, and check that"


def is_reactive(node: IRNode) -> bool:
    """Return whether `node` re-runs earlier children, which may pre-empt a later one."""
    return node.ast.can_preempt and node.ast.repeats_children


def mark_polls(child: IRNode, symbols: SymbolTable, library: Library) -> None:
    """Set `polls` on `child`, an earlier child of a reactive node."""
    assert child.parent
    calls = [node for node in child.walk_subtree() if node.call and node.call.skill.is_pollable]
    if not calls:
        return
    polled_ids = find_polled_calls(child.ast, symbols.manifest, library, symbols.callers)
    passing_status = child.parent.kind == "reactive_sequence"
    reached = set() if _has_changing_arguments(child) else set(_iter_always_reached(child, passing_status))
    child.polls = {node: node in reached for node in calls if id(node.ast) in polled_ids}


def check_polling(nodes: Collection[IRNode], errors: DiagnosticCollector) -> list[Diagnostic]:
    """Check `nodes`, which are reactive or marked `every_tick`. Add to `errors`, and return the warnings."""
    warnings = DiagnosticCollector()
    polled = {call for node in nodes for child in node.children for call in child.polls or ()}
    for node in nodes:
        if node.ast.every_tick and not _is_rechecked(node, polled):
            message = f"The XML ran {node.ast.key} on every tick, but here it would run once. {_SENSED_STATE_HINT}."
            errors.add_error(node, "not_rechecked", f"{message} If once is correct, remove every_tick.")
        for child in node.children[:-1] if is_reactive(node) else ():
            if not child.ast.every_tick:
                descendants = list(child.walk_subtree())
                _check_calls(child, descendants, node.kind, errors, warnings)
                _check_formulas(descendants, node.kind, errors)
    return warnings.diagnostics


def _iter_always_reached(node: IRNode, status: bool | None) -> Iterator[IRNode]:
    """Yield the nodes that every run of `node` reaches if it ends with `status`: success, failure or either."""
    yield node
    children: Iterable[tuple[IRNode, bool | None]] = ()
    if node.has_variants or node.kind == "call" or (node.kind == "run" and len(node.children) == 1):
        children = [(child, status) for child in node.children]
    elif node.kind == "invert":
        children = [(node.children[0], None if status is None else not status)]
    elif node.kind in {"sequence", "fallback", "optional"}:
        is_complete = node.kind != "optional" and status is (node.kind == "sequence")
        children = [(child, status) for child in node.children] if is_complete else [(node.children[0], None)]
    elif node.kind == "timeout" and status:
        children = [(node.children[0], status)]
    for child, child_status in children:
        yield from _iter_always_reached(child, child_status)


def _has_changing_arguments(child: IRNode) -> bool:
    """Return whether a call under `child` reads a name that may be rebound while its reactive parent runs."""
    calls = (node.ast for node in child.walk_subtree() if isinstance(node.ast, Call))
    names = {reference.name for call in calls for reference in find_references(call.args)}
    scopes = (
        node.ast
        for node in child.iter_ancestors()
        if is_reactive(node) or node.ast.runs_concurrently or node.kind == "call"
    )
    return bool(names) and any(names & each.bound_names for scope in scopes for each in scope.walk_subtree())


def _is_rechecked(node: IRNode, polled: Collection[IRNode]) -> bool:
    """Return whether the subtree of `node` only tests conditions, and binds names only from the results of polls."""
    actions = [each for each in node.walk_subtree() if each.ast.is_action and not each.children]
    has_polls = any(each in polled for each in actions)
    return all(each in polled or (has_polls and each.kind == "let") for each in actions)


def _check_calls(
    child: IRNode, nodes: Sequence[IRNode], kind: str, errors: DiagnosticCollector, warnings: DiagnosticCollector
) -> None:
    """Report an unpolled query as an error if it precedes every condition, or if `child` makes only queries."""
    polls = child.polls or {}
    first_condition = next((index for index, node in enumerate(nodes) if node.condition or node in polls), len(nodes))
    calls = [(index, node) for index, node in enumerate(nodes) if node.call and node not in polls]
    has_only_queries = all(_is_query(node) for _, node in calls)
    for index, node in calls:
        frequency = "runs once" if index < first_condition else "runs again only if a condition beside it changes"
        cause = (
            f"{node.ast.key} {frequency}: {kind} polls only the skills that stand as conditions and are safe to repeat."
        )
        if _is_query(node) and (index < first_condition or has_only_queries):
            fix_hint = (
                f"{_SENSED_STATE_HINT}, or move it out of the {kind}. To ignore its result, put it under optional."
            )
            errors.add_error(node, "not_rechecked", f"{cause} {fix_hint}")
        elif _is_query(node) or (index < first_condition and node is calls[0][1]):
            fix_hint = f"If it is meant as a condition, {_SENSED_STATE_HINT.lower()}."
            warnings.add_diagnostic(node, Diagnostic("not_rechecked", f"{cause} {fix_hint}", severity="warning"))


def _check_formulas(nodes: Sequence[IRNode], kind: str, errors: DiagnosticCollector) -> None:
    """Report a formula that copies state into a name before every condition, if a condition then tests that name."""
    for index, node in enumerate(nodes):
        if node.condition or node.call:
            return
        if node.read_keys and node.kind in {"let", "call"}:
            names = node.ast.args.keys() if isinstance(node.ast, Call) else node.ast.bound_names
            if any(each.condition and not names.isdisjoint(each.condition.scope) for each in nodes[index:]):
                cause = f"{node.ast.key} reads {node.read_keys[0]} once: {kind} repeats conditions, not formulas."
                errors.add_error(node, "not_rechecked", f"{cause} Test {node.read_keys[0]} in the condition itself.")


def _is_query(node: IRNode) -> bool:
    """Return whether `node` calls a service with no effects, and its status is not ignored."""
    assert node.call and node.parent
    skill, parent = node.call.skill, node.parent.parent if node.selection else node.parent
    is_service = skill.interface.type in {"service", "python"}
    return is_service and not skill.effects and not (parent and parent.kind == "optional")
