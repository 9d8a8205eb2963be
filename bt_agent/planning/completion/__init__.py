"""Completion: add to a model's plan the steps and arguments that the manifest determines."""

from collections.abc import Callable
from typing import NamedTuple

from bt_agent.diagnostics import InvalidError
from bt_agent.expressions.values import State
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.completion.canonicalisation import has_invalid_args
from bt_agent.planning.completion.constant_state import ConstantState
from bt_agent.planning.completion.dataflow import connect_results
from bt_agent.planning.completion.prerequisites import PrerequisiteInserter
from bt_agent.planning.completion.recovery import add_retries
from bt_agent.safety.validator import Report, validate
from bt_agent.tree.library import Library
from bt_agent.tree.linker import link_tree
from bt_agent.tree.nodes import Node
from bt_agent.tree.tree import Tree


class Completion(NamedTuple):
    root: Node
    report: Report


def complete_plan(
    root: Node, manifest: Manifest, library: Library, state: State, annotate: Callable[[Node], Node] = lambda root: root
) -> Completion:
    """Add references, prerequisites, ramps and retries to `root`, apply `annotate`, and validate the result."""
    for candidate in map(annotate, _list_candidates(root, manifest, library, state)):
        if (report := validate(Tree(candidate), manifest, library, state)).ok:
            break
    return Completion(candidate, report)


def _list_candidates(root: Node, manifest: Manifest, library: Library, state: State) -> list[Node]:
    """Return the plan with retries, and then without: they are optional, and may exceed the manifest's limits."""
    try:
        root = link_tree(Tree(root), manifest, library).root
    except InvalidError:
        return [root]
    root = connect_results(root, manifest, library)
    inserter = PrerequisiteInserter(manifest, library, root)
    root = inserter.visit(root, ConstantState.from_state(state, manifest))
    if any(has_invalid_args(node, manifest) for node in root.walk_subtree()):
        return [root]
    with_retries = add_retries(root, manifest, library)
    return [with_retries] if with_retries == root else [with_retries, root]
