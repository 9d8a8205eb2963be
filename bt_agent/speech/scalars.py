"""Describe a number with its units, a name, or a text."""

import math
import re

from bt_agent.expressions.quantities import get_units, parse_quantity
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import to_literal_units
from bt_agent.expressions.values import Value, is_number
from bt_agent.speech.english import PREPOSITIONS

_UNIT_NAMES: dict[str, str] = dict(
    re.findall(
        r"(\S+):(\S+)",
        """m:metre cm:centimetre mm:millimetre km:kilometre inch:inch ft:foot rad:radian deg:degree °:degree
        rev:revolution s:second sec:second ms:millisecond min:minute h:hour g:gram mg:milligram kg:kilogram l:litre
        L:litre ml:millilitre mL:millilitre N:newton V:volt A:amp W:watt Pa:pascal kPa:kilopascal %:percent Hz:hertz
        Nm:newton_metre N*m:newton_metre degC:degree_Celsius °C:degree_Celsius degF:degree_Fahrenheit
        °F:degree_Fahrenheit rpm:revolution_per_minute""",
    )
)
_IRREGULAR_PLURALS = {"inch": "inches", "foot": "feet", "percent": "percent", "hertz": "hertz"}
_POWER = re.compile(r"(?:\^|\*\*)(-?\d)")
_POWER_NAMES = {"2": " squared", "3": " cubed"}
_SHORT_NAME = re.compile(r"[\w'-]+(?: [\w'-]+){0,3}")


def describe_scalar(value: Value, declared: ValueType | None = None, has_article: bool = False) -> str:
    """Describe `value`. With `has_article`, a common noun gets "the"."""
    member = declared.members.get(value) if declared and isinstance(value, str | int | float) else None
    if member and member.phrase:
        return member.phrase if has_article else member.phrase.removeprefix("the ")
    if isinstance(value, str) and declared and declared.type in {"number", "integer"}:
        value = value if (quantity := parse_quantity(value)) is None else quantity
    if is_number(value):
        return describe_number(value, get_units(value) or (declared.units if declared else ""))
    if not isinstance(value, str):
        return ("on" if value else "off") if isinstance(value, bool) else "nothing" if value is None else "unknown"
    if not _SHORT_NAME.fullmatch(value):
        return f'"{value}"'
    words = (str(member.name) if member else value).replace("_", " ")
    is_option = declared and declared.enum and not declared.set_name
    is_common_noun = not (is_option or re.search(r"\d|[A-Z]|\b\w$|^(?:the|an?|my) ", words))
    return f"the {words}" if has_article and is_common_noun and words.rpartition(" ")[2] not in PREPOSITIONS else words


def describe_number(number: float, units: str = "") -> str:
    if isinstance(number, float) and not math.isfinite(number):
        return "not a number" if math.isnan(number) else "infinity" if number > 0 else "minus infinity"
    digits = f"{number:d}" if isinstance(number, int) else f"{number + 0.0:.10g}"
    digits = re.sub(r"e\+?(-?)0*", r" times ten to the power \1", digits)
    return f"{digits} {_describe_units(units, is_plural=abs(number) != 1)}" if units else digits


def _describe_units(units: str, is_plural: bool) -> str:
    """Describe `m/s^2` as "metres per second squared". An unknown symbol stays as it is."""
    symbols, *divisors = to_literal_units(units).split("/")
    text = " per ".join([_describe_unit(symbols, is_plural), *(_describe_unit(each, False) for each in divisors)])
    return re.sub("[_*·]", " ", text)


def _describe_unit(unit: str, is_plural: bool) -> str:
    symbol, *powers = map(str, _POWER.split(unit))
    name = _UNIT_NAMES.get(symbol, symbol)
    if is_plural and symbol in _UNIT_NAMES:
        name = _IRREGULAR_PLURALS.get(name) or re.sub("(?<=^degree)|(?<=^revolution)|$", "s", name, count=1)
    return name + (_POWER_NAMES.get(powers[0], f" to the power {powers[0]}") + " ".join(powers[1:]) if powers else "")
