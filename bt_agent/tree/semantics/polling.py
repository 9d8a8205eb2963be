"""Find the calls that stand as conditions in an earlier child of a reactive node, and are therefore polled."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from bt_agent.expressions.syntax import walk_expression
from bt_agent.expressions.templates import to_expression
from bt_agent.expressions.values import Reference
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.nodes import Achieve, Call, Node, Optional, Run, get_condition_fields
from bt_agent.tree.tree import Tree

_MAX_OCCURRENCES = 100_000  # The validator rejects a tree that inlines to this many nodes.


class _Occurrence(NamedTuple):
    node: Node
    callers: tuple[Call, ...]
    is_every_tick: bool = False
    is_status_ignored: bool = False


def find_polled_calls(
    child: Node, manifest: Manifest, library: Mapping[str, Tree], callers: tuple[Call, ...] = ()
) -> frozenset[int]:
    """Return the `id` of each `Call` that is polled while a later sibling of `child` runs.

    A query is a call of a pollable skill that is not directly under `optional`. If `child` calls nothing else, every
    query is polled. Otherwise, if no condition precedes the first query, the queries up to the next action are polled.
    Under `every_tick`, every call of a pollable skill is polled.

    Args:
        child: A linked child of a reactive node, other than its last.
        callers: The calls of the library trees whose scopes enclose `child`, outermost first. They resolve `run`.
    """
    marked: list[int] = []
    queries: list[int] = []
    leading: list[int] = []
    has_only_queries = is_leading = True
    for node, _, is_every_tick, is_status_ignored in islice(
        _walk_inlined(_Occurrence(child, callers), manifest, library), _MAX_OCCURRENCES
    ):
        skill = manifest.skills.get(node.target) if isinstance(node, Call) else None
        is_pollable = skill is not None and skill.is_pollable
        if is_pollable and is_every_tick:
            marked.append(id(node))
        if is_pollable and not is_status_ignored:
            queries.append(id(node))
            leading += [id(node)] if is_leading else []
        elif skill or isinstance(node, Achieve):
            has_only_queries = False
            is_leading &= is_pollable or not queries
        if not queries and any(getattr(node, field) is not None for field in get_condition_fields(type(node))):
            is_leading = False
    return frozenset(marked + (queries if has_only_queries else leading))


def _walk_inlined(root: _Occurrence, manifest: Manifest, library: Mapping[str, Tree]) -> Iterator[_Occurrence]:
    """Yield the nodes under `root` in pre-order, following library calls and `run`."""
    stack = [root]
    while stack:
        node, callers, is_every_tick, is_status_ignored = stack.pop()
        is_every_tick |= node.every_tick
        yield _Occurrence(node, callers, is_every_tick, is_status_ignored)
        if isinstance(node, Run):
            children, callers = _find_bodies(node, callers[-1]) if callers else [], callers[:-1]
        elif isinstance(node, Call):
            is_inlined = node.target not in manifest.skills and all(node.target != each.target for each in callers)
            children = [library[node.target].root] if is_inlined and node.target in library else []
            callers = (*callers, node)
        else:
            children = node.get_children()
        stack += [_Occurrence(each, callers, is_every_tick, isinstance(node, Optional)) for each in reversed(children)]


def _find_bodies(run: Run, caller: Call) -> list[Node]:
    """Return the subtrees of `caller` that `run` may select."""
    names = (term.name for term in walk_expression(to_expression(run.body)) if isinstance(term, Reference))
    bodies = caller.bodies.get(next(names, ""), [])
    return bodies if isinstance(bodies, list) else [bodies]
