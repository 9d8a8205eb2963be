"""Compare, convert and multiply units. Pint is imported only when two units differ."""

import math
import re
from functools import cache, lru_cache
from typing import Any

from bt_agent.expressions.types import ValueType

_UNIT_NAME = r"(?:[^\W\d]\w*|°[CF]?)(?:(?:\^|\*\*)-?[0-9])?"
# Units as they are written after a number: `cm`, `m/s^2`, `N*m`. They contain no space.
UNITS_PATTERN = re.compile(rf"{_UNIT_NAME}(?:[*/·]{_UNIT_NAME}){{0,8}}")
# Units that Pint is given. It evaluates its input, so a long text or a chain of powers could take any time.
_SAFE_UNITS = re.compile(r"(?!.*(?:\^|\*\*)(?!\s*-?[0-9](?![0-9.e_]|[\s)]*(?:\^|\*\*))))[\w°%*/·^ ().⁻-]{1,60}")
_SYMBOLS = {"second": "s", "sec": "s", "meter": "m", "metre": "m", "radian": "rad", "degree": "deg", "percent": "%"}


@lru_cache(maxsize=1024)
def normalise_units(units: str) -> str:
    return _SYMBOLS.get(units.strip().lower().removesuffix("s"), units.strip())


def to_literal_units(units: str) -> str:
    """Return declared units, such as `m / s`, as they are written after a number."""
    text = re.sub(r"\s*/\s*|\s+per\s+", "/", units.strip())
    return "inch" if text == "in" else re.sub(r"^1/(\w+)$", r"\1^-1", text)


def is_same_units(left: str, right: str) -> bool:
    return left == right or normalise_units(left) == normalise_units(right)


@lru_cache(maxsize=1024)
def can_convert_units(source: str, target: str) -> bool:
    """Return whether both units measure one quantity. Unlike in Pint, an angle is not dimensionless."""
    if is_same_units(source, target):
        return True
    parsed = [_parse_units(source), _parse_units(target)]
    if None in parsed or len({load_registry().get_root_units(units)[1] for units in parsed}) > 1:
        return False
    try:
        load_registry().convert(1.0, *parsed)
    except Exception:  # Such as a temperature and a temperature difference. Pint raises errors of many classes.
        return False
    return True


def convert_magnitude(magnitude: float, source: str, target: str) -> float:
    """Convert `magnitude` between units for which `can_convert_units` holds. NaN if it has no such value."""
    if is_same_units(source, target):
        return magnitude
    if not (has_offset(source) or has_offset(target)):
        return round_float(magnitude * _get_factor(source, target))
    try:
        return round_float(load_registry().convert(float(magnitude), _parse_units(source), _parse_units(target)))
    except (ArithmeticError, ValueError):  # Only logarithmic units, such as dBm.
        return math.nan


@lru_cache(maxsize=1024)
def multiply_units(left: str, right: str, exponent: int) -> tuple[float, str] | None:
    """Return the scale factor and the units of `left * right ** exponent`, or None if they have no product."""
    if not right or (exponent == 1 and not left):
        return 1, left or right
    if exponent == -1 and is_same_units(left, right):
        return 1, ""
    if is_percent(right):
        return 0.01**exponent, left
    if is_percent(left) and exponent == 1:
        return 0.01, right
    left_units, right_units = _parse_units(left or "dimensionless"), _parse_units(right)
    if left_units is None or right_units is None or has_offset(left) or has_offset(right):
        return None
    factor, root_units = load_registry().get_root_units(left_units * right_units**exponent)
    # Negative powers stand in for quotients, since `5 1/s` could not be parsed.
    powers = sorted(load_registry().Quantity(1, root_units).unit_items(), key=lambda item: -item[1])
    text = ""
    for name, power in powers:
        separator, shown = ("/", -power) if text and power < 0 else ("*" if text else "", power)
        text += separator + load_registry().get_symbol(name) + ("" if shown == 1 else f"^{shown:g}")
    return (float(factor), text) if not text or UNITS_PATTERN.fullmatch(text) else None


def is_percent(units: str) -> bool:
    return normalise_units(units) == "%"


@lru_cache(maxsize=1024)
def has_offset(units: str) -> bool:
    """Return whether zero in `units` is not zero in its base units, as for degrees Celsius."""
    parsed = _parse_units(units) if units else None
    return parsed is not None and load_registry().Quantity(0.0, parsed).to_root_units().magnitude != 0


def round_float(number: float) -> float:
    """Round to 15 significant digits, so that 70 cm is 0.7 m and `0.1 * 3` is 0.3."""
    return float(f"{number:.15g}")


def find_unit_mismatch(actual: ValueType | None, expected: ValueType | None) -> tuple[str, str] | None:
    """Return the first actual and expected units that do not convert. A type without units matches any."""
    if actual is None or expected is None:
        return None
    if actual.units and expected.units and not can_convert_units(actual.units, expected.units):
        return actual.units, expected.units
    pairs = [
        (actual.items, expected.items),
        *((field_type, expected.field_types.get(name)) for name, field_type in actual.field_types.items()),
    ]
    return next(filter(None, (find_unit_mismatch(*pair) for pair in pairs)), None)


@lru_cache(maxsize=1024)
def _get_factor(source: str, target: str) -> float:
    return float(load_registry().convert(1.0, _parse_units(source), _parse_units(target)))


@cache
def load_registry() -> Any:
    """Return Pint's registry. The first call imports and builds it, which is slow."""
    from pint import UnitRegistry

    return UnitRegistry()


@lru_cache(maxsize=1024)
def _parse_units(units: str) -> Any:
    """Return the Pint unit, or None if Pint does not define `units`."""
    registry = load_registry()
    try:
        return registry.parse_units(normalise_units(units)) if _SAFE_UNITS.fullmatch(units.strip()) else None
    except Exception:  # Pint's parser raises errors of many classes.
        return None
