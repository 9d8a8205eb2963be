"""The syntax of a `phrase`: text with `{placeholders}`, and `[optional parts]` that contain some."""

import re
from collections.abc import Collection

from bt_agent.diagnostics import suggest_name

PLACEHOLDER_PATTERN = re.compile(r"\{(\w+)\}")
OPTIONAL_PART_PATTERN = re.compile(r"\[([^\[\]]*)\]")


def find_phrase_error(phrase: str, names: Collection[str]) -> str | None:
    """Return the first error in `phrase`, whose placeholders must be among `names`."""
    if stray := re.search(r"[$\[\]{}]", OPTIONAL_PART_PATTERN.sub(r"\1", PLACEHOLDER_PATTERN.sub("", phrase))):
        return f"phrase has a stray {stray[0]}. Write a placeholder as {{name}}, and an optional part as [ at {{name}}]"
    if unknown := [name for name in PLACEHOLDER_PATTERN.findall(phrase) if name not in names]:
        return f"phrase has the unknown placeholder {unknown[0]}; {suggest_name(unknown[0], names).rstrip('.')}"
    if not all(map(PLACEHOLDER_PATTERN.search, OPTIONAL_PART_PATTERN.findall(phrase))):
        return "phrase has an optional part with no placeholder. Remove its brackets"
    return None
