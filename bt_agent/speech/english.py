"""English word order and punctuation, and the conversion of identifiers to words."""

import re
from collections.abc import Iterable

PREPOSITIONS = frozenset(
    {"above", "at", "behind", "below", "beside", "by", "for", "from", "in", "inside", "into", "near", "of", "on"}
    | {"onto", "over", "through", "to", "towards", "under", "via", "with"}
)
_WORD_BOUNDARY = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
# An identifier with an underscore, unless it is quoted or part of a path, a module name or an assignment.
_BARE_IDENTIFIER = re.compile(r"(?<![\w/:.=$'-])[^\W_]+(?:_[^\W_]+)+(?![\w/=(]|[:.]\w)")
_QUOTATION = re.compile(r'"[^"]*"')
_CODE_SYNTAX = re.compile(r"[=<>{}`]|\$[^\d\s]|\w[(\[]|_|\bnull\b")
_AUXILIARY = re.compile(r"\b(?:am|is|are|was|were|ha(?:s|ve)(?= \w+e[dn]\b))\b")


def to_words(identifier: str) -> str:
    """Convert `graspHint` or `grasp_hint` to "grasp hint"."""
    return " ".join(filter(None, _WORD_BOUNDARY.split(identifier))).lower()


def to_noun(name: str) -> str:
    """Return the words for what an input or a setpoint denotes: "object" for `object_id`, "speed" for `set_speed`."""
    return to_words(name).removeprefix("set ").removesuffix(" id")


def expand_identifiers(text: str) -> str:
    """Replace the underscores of each bare identifier in `text` with spaces."""
    return _BARE_IDENTIFIER.sub(lambda match: match[0].replace("_", " "), text)


def has_code_syntax(text: str) -> bool:
    """Return whether `text` has an operator, a reference, a call or an identifier outside its quotations."""
    return bool(_CODE_SYNTAX.search(_QUOTATION.sub("", text)))


def add_indefinite_article(noun: str) -> str:
    return f"{'an' if re.match('[aeio]|un[^i]', noun) else 'a'} {noun}"


def capitalise_first(text: str) -> str:
    """Capitalise the first word of `text`, unless it is an identifier or a path."""
    return re.sub(r"^[a-z](?=[a-z]*[ ,])", lambda match: match[0].upper(), text)


def join_phrases(phrases: Iterable[str], conjunction: str = "and") -> str:
    """Join `phrases` as in "a, b and c"."""
    *leading, last = list(phrases) or [""]
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def negate_clause(clause: str) -> str:
    if clause.startswith("I ") and not _AUXILIARY.match(clause, 2):
        return f"I cannot {clause[6:]}" if clause.startswith("I can ") else f"I do not {clause[2:]}"
    negated, count = _AUXILIARY.subn(r"\g<0> not", clause, count=1)
    return negated if count else f"it is not true that {clause}"
