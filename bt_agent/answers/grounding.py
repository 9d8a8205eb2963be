"""Check that a sentence states no number or ROS name that its evidence lacks."""

import re

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_ROS_NAME = re.compile(r"(?<![\w/])(?:/\w+)+")


def is_grounded(sentence: str, evidence: str) -> bool:
    """A number may be rounded, or be a fraction that is given as a percentage."""
    values = [float(text) * scale for text in _NUMBER.findall(evidence) for scale in (1, 100)]
    return all(name.lstrip("/") in evidence for name in _ROS_NAME.findall(sentence)) and all(
        any(abs(value - float(text)) <= 0.5 * 10 ** -len(text.partition(".")[2]) for value in values)
        for text in _NUMBER.findall(sentence)
    )
