"""Estimate from the token probabilities how sure the embedded model was of a program's meaning."""

import re
from collections.abc import Callable, Collection, Sequence
from math import prod

from bt_agent.expressions.quantities import get_units, parse_quantity
from bt_agent.expressions.units import is_same_units
from bt_agent.llm.client import Token

_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_SENTENCE = re.compile(r'"[^\d-].* .*')
_STATEMENT_START = re.compile(r" *(?:if(?: not)?)?")
_KEYWORDS = {"if", "else", "for", "while", "try", "break", "not"}
_OPERATOR = re.compile(r"[-<>]|not|True|False")


def estimate_confidence(
    tokens: Sequence[Token], starts_other_step: Callable[[str], bool], goal_names: Collection[str]
) -> float:
    """Return the probability of the choices in `tokens` that carry meaning.

    They are each statement's keyword or function, the end of the program, numbers, operators, and names that are not
    among `goal_names`.
    """
    text, offset, probabilities = "".join(token.text for token in tokens), 0, []
    strings = list(_STRING.finditer(text))

    def is_alternative(chosen: str, other: str) -> bool:
        if other == chosen or (other.strip() and text.startswith(other, offset)):  # The same text, split differently.
            return False
        if not (chosen and other) or (chosen.strip() == other.strip() and ("\n" in chosen) != ("\n" in other)):
            return True  # One of them ends the program.
        if string := next((match for match in strings if match.start() < offset < match.end()), None):
            value, other_value = string[0][1:-1], text[string.start() + 1 : offset] + other
            is_style = _SENTENCE.match(string[0]) or value in goal_names or _is_same_quantity(value, other_value)
            return not is_style and bool(re.search(r"\w", chosen))
        if _STATEMENT_START.fullmatch(text[:offset].rpartition("\n")[2]):
            word = chosen.strip() and other.strip()
            return bool(word) and (word in _KEYWORDS or starts_other_step(word))
        return (chosen.isdigit() and other.isdigit()) or bool(_OPERATOR.search(chosen + other))

    for token in tokens:
        probabilities.append(
            1 - sum(each for other, each in token.candidates.items() if is_alternative(token.text, other))
        )
        offset += len(token.text)
    return prod(probabilities)


def _is_same_quantity(left: str, right: str) -> bool:
    """Return whether two texts spell one quantity, as "10 s" and "10 seconds" do."""
    first, second = parse_quantity(left), parse_quantity(right)
    return first is not None and first == second and is_same_units(get_units(first), get_units(second))
