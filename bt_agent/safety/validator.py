"""The validator: proves, before a run, that no path through a tree violates the manifest."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bt_agent.diagnostics import MAX_DIAGNOSTICS, Diagnostic, InvalidError
from bt_agent.expressions.values import Scope, State
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.analysis.bounds import format_call_count, format_duration
from bt_agent.safety.analysis.inliner import Inliner, inline_tree
from bt_agent.safety.analysis.passes import AnalysisResult, run_passes
from bt_agent.safety.analysis.polling import check_polling
from bt_agent.safety.analysis.reachability import find_unreachable_nodes
from bt_agent.safety.analysis.state_sets import BudgetExceededError
from bt_agent.safety.analysis.summary_cache import TreeSummaryCache
from bt_agent.tree.library import Library
from bt_agent.tree.linker import link_tree
from bt_agent.tree.tree import Tree

logger = logging.getLogger(__name__)

_MAX_WARNINGS = 20  # For each code.


@dataclass(frozen=True, slots=True)
class Report:
    """The errors followed by the warnings, and the tree's worst case, which is infinite if it is unbounded."""

    diagnostics: tuple[Diagnostic, ...]
    max_calls: float = math.inf
    max_duration: float = math.inf

    @property
    def ok(self) -> bool:
        """Whether there is no error."""
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)

    @property
    def bounds(self) -> str:
        """The worst case as text, such as "at most 4 calls, at most 95 s"."""
        parts = ((self.max_calls, format_call_count), (self.max_duration, format_duration))
        return ", ".join(
            ("" if bound == math.inf else "at most ") + format_bound(bound) for bound, format_bound in parts
        )


class _LinkedLibrary(Mapping[str, Tree]):
    """Links each tree of `library` on first use. It also has `root`, so that a call of it is recursive."""

    def __init__(self, manifest: Manifest, library: Library, root: Tree) -> None:
        self._manifest, self._library = manifest, library
        self._linked = {root.name: root} if root.name and root.name not in library else {}

    def __getitem__(self, name: str) -> Tree:
        if name not in self._linked:
            self._linked[name] = link_tree(self._library[name], self._manifest, self._library)
        return self._linked[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._linked, **self._library})

    def __len__(self) -> int:
        return len(self._linked.keys() | self._library.keys())


def validate(
    tree: Tree,
    manifest: Manifest,
    library: Library | None = None,
    state: State | None = None,
    inputs: Scope | None = None,
) -> Report:
    """Check `tree` from `state`, by default the initial one. Without `inputs`, the gate checks their values."""
    library, state = library or {}, manifest.get_initial_state() if state is None else state
    try:
        tree = link_tree(tree, manifest, library)
        inliner, result = _analyse_tree(tree, manifest, _LinkedLibrary(manifest, library, tree), state, inputs)
    except InvalidError as error:
        return Report(error.diagnostics)
    except BudgetExceededError:
        message = "The tree's loops and reactive nodes exceed the analysis budget. Nest fewer, or split the tree."
        return Report((Diagnostic("too_large", message, tree.file, tree.root.line),))
    warnings = check_polling(inliner.polling_nodes, inliner.collector)[:_MAX_WARNINGS]
    warnings += inliner.warnings.diagnostics[:_MAX_WARNINGS]
    warnings += find_unreachable_nodes(inliner.root, result.reached, _MAX_WARNINGS)
    warnings.sort(key=lambda warning: warning.line or 0)
    errors = [*dict.fromkeys(inliner.collector.diagnostics + result.errors)][:MAX_DIAGNOSTICS]
    if any(error.code == "unbounded" for error in errors):  # It implies `over_budget`.
        errors = [error for error in errors if error.code != "over_budget"]
    errors.sort(key=lambda error: (error.file != tree.file, error.line or 0))
    logger.debug("Validated %d inlined nodes: %d errors, %d warnings", inliner.size, len(errors), len(warnings))
    return Report((*errors, *warnings), result.cost.calls, result.cost.seconds)


def _analyse_tree(
    tree: Tree, manifest: Manifest, library: Library, state: State, inputs: Scope | None, widens_counters: bool = False
) -> tuple[Inliner, AnalysisResult]:
    """Inline and interpret `tree`. If following each value of its counters exceeds the budget, use their ranges."""
    inliner = inline_tree(
        tree, manifest, summaries := TreeSummaryCache(manifest, library, widens_counters), state, inputs
    )
    try:
        return inliner, run_passes(inliner, manifest, state)
    except BudgetExceededError:
        if not summaries.has_exact_counters:
            raise
    return _analyse_tree(tree, manifest, library, state, inputs, widens_counters=True)
