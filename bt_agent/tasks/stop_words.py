"""Recognise a stop request in a goal's text, without a model."""

import re

_STOP_WORDS = {"stop", "halt", "estop", "abort", "freeze"}
# Words that may accompany a stop word in a bare stop. Any other word makes it a goal, as in "stop at the dock".
_STOP_MODIFIERS = {
    *("please", "now", "right", "immediately", "emergency", "e", "moving", "it", "that", "the", "robot"),
    *("robots", "all", "every", "of", "you", "everything", "everyone", "everybody", "fleet"),
}
# Words that are skipped before a goal's first verb, as in "Hey, can you please stop driving".
_LEADING_FILLERS = _STOP_MODIFIERS | {"hey", "ok", "okay", "oh", "no", "wait", "just", "can", "could", "would"}


def normalise_command(line: str) -> str:
    """Return `line` in lower case without punctuation, or "stop" for any wording of a bare stop."""
    words = re.findall(r"\w+", line.lower())
    return "stop" if set() < set(words) - _STOP_MODIFIERS <= _STOP_WORDS else " ".join(words)


def has_stop_prefix(goal: str) -> bool:
    """Return whether the first word of `goal`, ignoring fillers, is a stop word or "cancel"."""
    words = (word for word in re.findall(r"\w+", goal.lower()) if word not in _LEADING_FILLERS)
    return next(words, "") in {*_STOP_WORDS, "cancel"}
