"""Classify a `units` string by physical dimension."""

import re
from typing import Literal

_LENGTH = r"[mckuµμ]?m|(?:micro|milli|centi|kilo)?met(?:er|re)s?|in|inch(?:es)?|ft|foot|feet|yd|yards?|mi|miles?"
_ANGLE = r"m?rads?|radians?|degs?|degrees?|°|revs?|revolutions?|rotations?|turns?"
_TIME = r"m?s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?"
_POSITION = re.compile(rf"{_LENGTH}|{_ANGLE}")
_OTHER_COMMON = re.compile(rf"{_TIME}|[mk]?g")
_VELOCITY = re.compile(
    rf"(?:{_LENGTH}|{_ANGLE})(?:(?:\s*/\s*|[\s_]per[\s_])(?:{_TIME})|[\s*·.]*(?:{_TIME})(?:(?:\^|\*\*)?-1|⁻¹))"
    r"|rpm|rps|r/min|mps|mph|kph|kmh|kmph|knots?|kts?|dps"
)


def classify_units(units: str) -> Literal["velocity", "position"] | None:
    """Return "velocity" for a linear or angular velocity, "position" for a length or an angle, otherwise None."""
    text = units.strip().lower()
    return "velocity" if _VELOCITY.fullmatch(text) else "position" if _POSITION.fullmatch(text) else None


def is_common_unit(units: str) -> bool:
    """Return whether `units` measure a length, an angle, a velocity, a time or a mass."""
    return bool(classify_units(units) or _OTHER_COMMON.fullmatch(units))
