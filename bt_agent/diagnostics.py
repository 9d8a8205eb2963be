"""Diagnostics and expected errors: one format for users, scripts and the model's repair prompt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from reprlib import Repr
from typing import Literal, Self

MAX_DIAGNOSTICS = 100  # For one input. A search for errors ends there.

DiagnosticCode = Literal[
    "syntax",
    "too_large",
    "unknown_skill",
    "unknown_argument",
    "missing_argument",
    "wrong_type",
    "out_of_range",
    "step_too_large",
    "outside_zone",
    "undefined_reference",
    "precondition_unmet",
    "rule_violated",
    "stale_state",
    "interrupted",
    "setpoint_lost",
    "resource_conflict",
    "unbounded",
    "over_budget",
    "recursive_tree",
    "not_rechecked",
    "literal_placeholder",
    "unreachable",
    "unavailable",
]


class SpeakableMessage(str):
    """A precise message for authors and models, which also carries its wording for an operator.

    `speech.causes` formats `template` with `operands` on demand. Copies and serialised forms are plain text.
    """

    template: str
    operands: tuple[object, ...]

    def __new__(cls, text: str, template: str, *operands: object) -> Self:
        message = super().__new__(cls, text)
        message.template, message.operands = template, operands
        return message

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """An error or warning. `message` has the cause and a fix hint; `path` locates it in the tree or manifest."""

    code: DiagnosticCode
    message: str
    file: str | None = None
    line: int | None = None
    path: str | None = None
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        location = ":".join(str(part) for part in (self.file, self.line) if part)
        text = f"{self.severity} [{self.code}] {self.message}" + (f" (at {self.path})" if self.path else "")
        return f"{location}: {text}" if location else text


class AgentError(Exception):
    """The base class of expected errors. The message is user-facing, and a command exits with `exit_code`."""

    exit_code = 2


class InvalidError(AgentError):
    """A manifest or tree is invalid. `diagnostics` lists every error."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


class UnreadableFileError(InvalidError):
    """A file is missing or cannot be opened."""


def join_diagnostics(diagnostics: Sequence[Diagnostic], prefix: str = "") -> SpeakableMessage:
    """Return the messages of `diagnostics` as one. `prefix` is not spoken."""
    return SpeakableMessage(prefix + " ".join(each.message for each in diagnostics), "{}", list(diagnostics))


def to_sentence(text: str) -> str:
    """Append a full stop unless `text` ends with terminal punctuation."""
    return text if text.endswith((".", "?", "!", '."', '?"', '!"')) else f"{text}."


def format_argument(value: object) -> str:
    """Return a short `repr` of a caller's `value`, however long or deeply nested it is."""
    return Repr(maxstring=80, maxother=80, maxlevel=2).repr(value)


def format_list(names: Iterable[object], max_items: int = 12) -> str:
    """Join `names` with commas, truncating after `max_items`."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:max_items]) + (f" and {len(texts) - max_items} more" if len(texts) > max_items else "")


def suggest_name(unknown_name: object, candidates: Iterable[object]) -> str:
    """Return a fix hint for `unknown_name`: the closest of `candidates`, or else a list of them."""
    names = {str(name).casefold(): name for name in candidates}
    if closest := get_close_matches(str(unknown_name)[:100].casefold(), names, n=1):
        return f"did you mean {names[closest[0]]}?"
    return f"choose from {format_list(names.values())}." if names else "there are none."
