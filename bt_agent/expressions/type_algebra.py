"""Build and join inferred types. None is the type of null, and of a value about which nothing is known."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.quantities import get_units, parse_quantity
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import can_convert_units, convert_magnitude, is_same_units
from bt_agent.expressions.values import Value, is_number

UNBOUNDED = (-math.inf, math.inf)
_MAX_ENUM_SIZE = 100
_BASE_TYPE = ValueType.model_construct(type="any", is_inferred=True)


def create_type(name: str, **fields: Any) -> ValueType:
    return _BASE_TYPE.model_copy(update={"type": name, **fields})


def create_number_type(bounds: tuple[float, float], is_integer: bool, **fields: Any) -> ValueType:
    low, high = (bound if abs(bound) < math.inf else None for bound in bounds)
    return create_type("integer" if is_integer else "number", min=low, max=high, **fields)


def infer_value_type(value: Value) -> ValueType | None:
    """Return the narrowest type of the constant `value`."""
    if isinstance(value, bool):
        return create_type("boolean")
    if isinstance(value, str):
        return create_type("string", enum=[value])
    if is_number(value):
        magnitude = int(value) if isinstance(value, int) else float(value)
        return _create_constant_type(magnitude, get_units(value), getattr(value, "is_explicit", False))
    if isinstance(value, list):
        return create_list_type(list(map(infer_value_type, value)))
    return create_object_type(value, map(infer_value_type, value.values())) if isinstance(value, dict) else None


@lru_cache(maxsize=1024, typed=True)
def _create_constant_type(magnitude: float, units: str, is_explicit: bool) -> ValueType:
    is_integer = isinstance(magnitude, int)
    return create_number_type((magnitude, magnitude), is_integer, units=units, has_explicit_units=is_explicit)


def create_list_type(item_types: Sequence[ValueType | None]) -> ValueType:
    """Return the type of a list with one item of each of `item_types`, which need not be alike."""
    return create_type("list", items=join_item_types(item_types), max_items=len(item_types))


def join_item_types(types: Sequence[ValueType | None]) -> ValueType | None:
    """Return a type that covers `types`. Units that do not convert join to "s or m", which matches neither."""
    try:
        return join_value_types(types)
    except EvaluationError:
        units = sorted({each.units for each in types if each and each.units})
        return create_type("any", units=" or ".join(units)) if len(units) > 1 else None


def has_mixed_units(declared: ValueType | None) -> bool:
    return declared is not None and " or " in declared.units


def create_object_type(names: Iterable[str], field_types: Iterable[ValueType | None]) -> ValueType:
    fields = zip(names, field_types, strict=True)
    return create_type("object", fields={name: each or create_type("any", optional=True) for name, each in fields})


def is_numeric(declared: ValueType | None) -> bool:
    return declared is not None and declared.type in {"number", "integer"}


def is_indeterminate(declared: ValueType | None) -> bool:
    return declared is None or declared.type == "any"


def make_optional(declared: ValueType | None) -> ValueType | None:
    return declared.model_copy(update={"optional": True}) if declared and not declared.optional else declared


def to_quantity_type(declared: ValueType | None) -> ValueType | None:
    """Return a numeric type if each value of `declared` is text such as `40 cm`. Otherwise return `declared`."""
    if not (declared and declared.type == "string" and declared.enum):
        return declared
    quantities = [parse_quantity(str(text)) for text in declared.enum]
    if None in quantities or not is_numeric(joined := join_item_types(list(map(infer_value_type, quantities)))):
        return declared
    return make_optional(joined) if declared.optional else joined


def get_bounds(declared: ValueType) -> tuple[float, float]:
    """Return the minimum and the maximum of a numeric type, including a setpoint's stop value."""
    numbers = [value for value in declared.enum or () if is_number(value)]
    low = min(numbers, default=-math.inf) if declared.min is None else declared.min
    high = max(numbers, default=math.inf) if declared.max is None else declared.max
    exempt = declared.exempt_value
    return (min(low, exempt), max(high, exempt)) if is_number(exempt) else (low, high)


def convert_bounds(declared: ValueType, units: str) -> tuple[float, float]:
    """Return the bounds of a numeric type in `units`. Raises EvaluationError if its units do not convert."""
    bounds = get_bounds(declared)
    if not (declared.units and units) or is_same_units(declared.units, units):
        return bounds
    if not can_convert_units(declared.units, units):
        raise EvaluationError("wrong_type", f"{declared.units} cannot be converted to {units}.")
    low, high = (convert_magnitude(bound, declared.units, units) for bound in bounds)
    if "" in declared.unit_variants:  # A plain number is not converted.
        low, high = min(low, bounds[0]), max(high, bounds[1])
    return (low, high) if low <= high else UNBOUNDED


def get_unit_variants(declared: ValueType) -> tuple[str, ...]:
    return declared.unit_variants or (declared.units,)


def join_value_types(types: Sequence[ValueType | None]) -> ValueType | None:
    """Return a type that contains each of `types`. Raises EvaluationError if their units do not convert."""
    present = [each for each in types if each and each.type != "any"]
    if not present or len(present) < len(types):
        return None
    if all(each is present[0] for each in present):
        return present[0]
    if any(map(is_numeric, present)):
        present = [to_quantity_type(each) or each for each in present]
    joined = _join_numbers(present) if all(map(is_numeric, present)) else _join_others(present)
    return make_optional(joined) if any(each.optional for each in present) else joined


def _join_numbers(types: list[ValueType]) -> ValueType:
    units = next((each.units for each in types if each.units), "")
    lows, highs = zip(*(convert_bounds(each, units) for each in types), strict=True)
    variants = tuple(
        dict.fromkeys(
            units if is_same_units(variant, units) else variant for each in types for variant in get_unit_variants(each)
        )
    )
    return create_number_type(
        (min(lows), max(highs)),
        all(each.type == "integer" for each in types) and set(variants) <= {units, ""},
        units=units,
        has_explicit_units=any(each.has_explicit_units for each in types),
        unit_variants=variants if len(variants) > 1 else (),
    )


def _join_others(types: list[ValueType]) -> ValueType | None:
    names = {each.type for each in types}
    if names == {"string"}:
        values = list(dict.fromkeys(value for each in types for value in each.enum or ()))
        is_finite = all(each.enum for each in types) and len(values) <= _MAX_ENUM_SIZE
        return create_type("string", enum=values if is_finite else None)
    if names == {"list"}:
        lengths = [each.max_items for each in types if each.max_items is not None]
        items = join_value_types([each.items for each in types if each.max_items != 0])
        return create_type("list", items=items, max_items=max(lengths) if len(lengths) == len(types) else None)
    if names == {"object"} and all(each.field_types.keys() == types[0].field_types.keys() for each in types):
        keys = types[0].field_types.keys()
        field_types = (join_value_types([each.field_types[key] for each in types]) for key in keys)
        return create_object_type(keys, field_types) if keys else create_type("object")
    return create_type(names.pop()) if len(names) == 1 else None
