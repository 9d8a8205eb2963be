"""Choose the variants of a node: one for each combination of the definitions and the believed state that it reads."""

from collections.abc import Iterator

from bt_agent.expressions.templates import Formula
from bt_agent.expressions.values import Reference
from bt_agent.safety.analysis.bindings import find_updated_names
from bt_agent.safety.analysis.definitions import ConstantDefinition
from bt_agent.safety.analysis.ir import IRNode
from bt_agent.safety.analysis.symbol_table import Selection, SymbolTable
from bt_agent.tree.nodes import Let


def iter_variants(node: IRNode, placeholders: list[Reference | Formula], symbols: SymbolTable) -> Iterator[Selection]:
    """Yield the selection of each variant; none if `node`, whose operands have `placeholders`, needs no variants.

    Each counter value that a variant binds gets a variant too. If `node` is the first reader of that counter, the new
    values therefore need no further iteration of inlining.
    """
    summary = symbols.summary
    counters = find_updated_names(node.ast, symbols) if type(node.ast) is Let else []
    summary.updating_names = {name for name in counters if not summary.counters[name].is_widened} - summary.read_names
    selections = pending = latest = _list_variants(node, placeholders, symbols, counters)
    while pending:
        yield from pending
        latest = _list_variants(node, placeholders, symbols, counters) if counters else selections
        pending = [each for each in latest if each not in selections]
        selections = selections + pending
    summary.is_stale |= latest != selections
    summary.finish_updates()


def _list_variants(
    node: IRNode, placeholders: list[Reference | Formula], symbols: SymbolTable, counters: list[str]
) -> list[Selection]:
    summary, variables = symbols.summary, symbols.manifest.variables_by_key
    read_names = {each.name for each in placeholders if isinstance(each, Reference)}
    if node.kind == "call" and node.ast.key in symbols.manifest.skills:  # Each type is checked without variants.
        read_names &= summary.constant_names
    for formula in (each for each in placeholders if isinstance(each, Formula)):
        read_names.update(reference.name for reference in summary.get_terms(formula.expression).references)
    names = {name for name in read_names if _needs_selection(name, symbols)}
    for name in counters:
        (names.discard if summary.counters[name].is_widened else names.add)(name)
    keys = [key for key in node.read_keys if not variables[key].is_sensed]
    return symbols.list_selections(names, keys, node.traits.max_variants) if names or keys else []


def _needs_selection(name: str, symbols: SymbolTable) -> bool:
    """Return whether `name` has several definitions, or a constant one that is not substituted here."""
    definitions = symbols.get_definitions(name)
    if len(definitions) == 1 and isinstance(definitions[0], ConstantDefinition):
        return isinstance(symbols.substitute_constants(Reference(name)), Reference)
    return len(definitions) > 1
