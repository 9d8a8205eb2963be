"""The error of an expression that has no value."""

from bt_agent.diagnostics import Diagnostic, DiagnosticCode


class EvaluationError(Exception):
    """A division by zero, a bad index, an operand of the wrong type or units, or an exceeded limit."""

    def __init__(self, code: DiagnosticCode, message: str) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(code, message)
