"""Find names and numbers in a goal. Words match by spelling alone, so no language is assumed."""

import re
from collections.abc import Iterable
from os.path import commonprefix

from bt_agent.expressions.quantities import create_quantity
from bt_agent.expressions.units import UNITS_PATTERN
from bt_agent.expressions.values import Value

# A CJK character, a number, or a run of letters; `camelCase` and `snake_case` are split.
_WORD = re.compile(r"[\u3040-\u9fff]|\d+|[A-Z]?[^\W\d_A-Z\u3040-\u9fff]+|[A-Z]+(?![a-z])")
_QUANTITY = re.compile(rf"(?<![\w.,])(\d{{1,12}}(?:[.,]\d{{1,9}})?|\.\d{{1,9}})\s?({UNITS_PATTERN.pattern}|%)?")
_CLAUSE_END = re.compile(r"(?<=[.,;:!?])\s+|(?<=[。，；！？])|\n")  # noqa: RUF001 (CJK punctuation)
_MAX_NAME_WORDS = 6
_MIN_STEM_LENGTH = 3
_MAX_SUFFIX_LENGTH = 4


def split_words(text: object) -> list[str]:
    return [word.casefold() for word in _WORD.findall(str(text))]


def split_clauses(text: str) -> list[str]:
    """Split `text` at its punctuation."""
    return [clause for part in _CLAUSE_END.split(text) if (clause := part.strip(" ,;:."))]


def is_similar_word(left: str, right: str) -> bool:
    """Return whether two words differ only in a short suffix, as the inflections of one word do."""
    if left == right or left[:1] != right[:1] or left.isdigit():
        return left == right
    stem_length, (shorter, longer) = len(commonprefix([left, right])), sorted((len(left), len(right)))  # noqa: RUF071 (not paths)
    return stem_length >= max(_MIN_STEM_LENGTH, shorter - (shorter > 4), longer - _MAX_SUFFIX_LENGTH)


def has_similar_word(word: str, words: Iterable[str]) -> bool:
    return any(is_similar_word(word, other) for other in words)


def find_name_spans(name: object, words: list[str]) -> list[range]:
    """Return where `words` has `name`. `living_room` also matches "livingroom"."""
    parts = split_words(name)
    return [
        range(index, index + len(form))
        for form in (parts, ["".join(parts)])[: len(parts)]
        for index in range(len(words) - len(form) + 1)
        if all(map(is_similar_word, words[index:], form))
    ]


class NameIndex:
    """Finds `names` in a text, in a time that does not depend on their number."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {normalise_name(name): name for name in names}

    def find_names(self, text: str) -> list[str]:
        """Return the names in `text`, in its order. One may have a further letter; the longest at a position wins."""
        words, names, start = split_words(text), [], 0
        while start < len(words):
            length = 1
            for end in range(min(start + _MAX_NAME_WORDS, len(words)), start, -1):
                key = "".join(words[start:end])
                is_inflected = key[-1].isalpha() and min(len(words[end - 1]), len(key) - 1) >= _MIN_STEM_LENGTH
                if name := self._names.get(key) or (is_inflected and self._names.get(key[:-1])):
                    names.append(name)
                    length = end - start
                    break
            start += length
        return list(dict.fromkeys(names))


def normalise_name(name: object) -> str:
    """Return `name` without case, spaces and punctuation, so that "Rack B" equals `rack_b`."""
    return "".join(split_words(name))


def find_quantities(text: str) -> list[Value]:
    """Return the numbers that `text` has in digits. The units of each are the word after it, which may be no unit."""
    return [create_quantity(float(digits.replace(",", ".")), units) for digits, units in _QUANTITY.findall(text)]
