"""Collect diagnostics, without duplicates and up to a limit."""

from collections.abc import Iterator
from contextlib import contextmanager

from bt_agent.diagnostics import MAX_DIAGNOSTICS, Diagnostic, DiagnosticCode
from bt_agent.safety.analysis.ir import IRNode


class DiagnosticLimitError(Exception):
    """A pass has found `MAX_DIAGNOSTICS` errors, so the rest of it would report nothing."""


class DiagnosticCollector:
    """Keeps each diagnostic once per tree node, however often that node is inlined or reached."""

    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._keys: set[tuple[int, object]] = set()
        self._deferred: dict[tuple[int, Diagnostic], IRNode] | None = None

    @property
    def is_full(self) -> bool:
        return len(self.diagnostics) >= MAX_DIAGNOSTICS

    @contextmanager
    def defer_diagnostics(self) -> Iterator[dict[tuple[int, Diagnostic], IRNode]]:
        """Divert the diagnostics added inside the block to the yielded dict, by `(id(node.ast), diagnostic)`."""
        outer, self._deferred = self._deferred, {}
        yield self._deferred
        self._deferred = outer

    def claim_subject(self, node: IRNode, subject: object) -> bool:
        """Return True once for each tree node and `subject`, so that only reported messages are formatted."""
        key = (id(node.ast), subject)
        if self.is_full or key in self._keys:
            return False
        self._keys.add(key)
        return True

    def add_diagnostic(self, node: IRNode, diagnostic: Diagnostic) -> None:
        if self._deferred is not None:
            self._deferred.setdefault((id(node.ast), diagnostic), node)
        elif self.claim_subject(node, diagnostic):
            self.diagnostics.append(node.attach_location(diagnostic))

    def add_error(self, node: IRNode, code: DiagnosticCode, message: str) -> None:
        self.add_diagnostic(node, Diagnostic(code, message))
