"""Infer, join and widen the types of the values that a tree builds, so that they keep their units and their bounds."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice

from bt_agent.expressions.errors import EvaluationError
from bt_agent.expressions.templates import Formula
from bt_agent.expressions.type_algebra import (
    convert_bounds,
    create_type,
    infer_value_type,
    is_numeric,
    join_value_types,
)
from bt_agent.expressions.types import ValueType, walk_type
from bt_agent.expressions.units import can_convert_units
from bt_agent.expressions.values import Reference, Template

# Matches every type. A copy with `units`, `items` or `fields` constrains only the units.
ANY_TYPE = ValueType.model_construct(type="any", optional=True)
_MAX_TYPE_SIZE = 100  # Each `let: {b: {left: $a, right: $a}}` doubles the size of a type.


def infer_type(
    template: Template, infer_placeholder: Callable[[Reference | Formula], ValueType | None]
) -> ValueType | None:
    """Return the type of `template`, or None if it is null or indeterminate."""
    if isinstance(template, Reference):
        return infer_placeholder(template)
    if isinstance(template, Formula):
        inferred = infer_placeholder(template)
    elif isinstance(template, dict):
        fields = {name: infer_type(value, infer_placeholder) or ANY_TYPE for name, value in template.items()}
        inferred = create_type("object", fields=fields)
    elif isinstance(template, list):
        items = join_types([infer_type(item, infer_placeholder) for item in template])
        inferred = create_type("list", items=items, max_items=len(template))
    else:
        return infer_value_type(template)
    if inferred and any(islice(walk_type(inferred), _MAX_TYPE_SIZE, None)):
        return create_type(inferred.type, max_items=inferred.max_items)
    return inferred


def may_contain_null(declared: ValueType | None) -> bool:
    return declared is None or any(
        each.optional or (each.type == "list" and not each.items) for each in walk_type(declared)
    )


def join_types(types: Sequence[ValueType | None]) -> ValueType | None:
    """Return a type that covers all of `types`. Units that do not convert join to "s or m", which matches neither."""
    present = [each for each in types if each]
    if not present or all(each is present[0] for each in types):
        return present[0] if present else None
    with suppress(EvaluationError):
        if joined := join_value_types(types):
            return joined
    units = sorted({unit for each in present if each.units for unit in each.units.split(" or ")})
    units = units[:1] if all(can_convert_units(units[0], other) for other in units[1:]) else units
    names = dict.fromkeys(name for each in present for name in each.field_types)
    fields = {name: join_types([*(each.field_types.get(name) for each in present), None]) for name in names}
    items = join_types([*(each.items for each in present), None])
    update: dict[str, object] = {"units": " or ".join(units), "items": items, "fields": fields}
    if all(each and each.type == "list" for each in types):
        lengths = [each.max_items for each in present if each.max_items is not None]
        update |= {"type": "list", "max_items": max(lengths) if len(lengths) == len(types) else None}
    return ANY_TYPE.model_copy(update=update)


def widen_type(declared: ValueType | None) -> ValueType | None:
    """Return `declared` without its bounds, lengths and possible values, at any depth."""
    if declared is None:
        return None
    fields = declared.fields and {
        name: widen_type(field_type) or ANY_TYPE for name, field_type in declared.fields.items()
    }
    update = dict.fromkeys(("min", "max", "enum", "max_items"))
    return declared.model_copy(update=update | {"items": widen_type(declared.items), "fields": fields})


def refine_type(declared: ValueType, actual: ValueType | None, is_validated: bool) -> ValueType:
    """Return the type of an `actual` value that is passed as `declared`, with the units and bounds of both.

    Unless the value `is_validated`, the bounds of `actual` override those of `declared`.
    """
    if actual is None:
        return declared
    update: dict[str, object] = {}
    if not declared.units:
        update = {key: getattr(actual, key) for key in ("units", "unit_variants", "has_explicit_units")}
    if not (actual.optional and declared.default is not None):
        update |= _refine_bounds(declared, actual, is_validated and not update.get("unit_variants"))
    if declared.items:
        update["items"] = refine_type(declared.items, actual.items, is_validated)
    elif declared.fields:
        update["fields"] = {
            name: refine_type(field_type, actual.field_types.get(name), is_validated)
            for name, field_type in declared.fields.items()
        }
    elif declared.type == "object" and actual.field_types:
        update |= {"type": ANY_TYPE.type, "fields": dict(actual.field_types)}
    return declared.model_copy(update=update)


def _refine_bounds(declared: ValueType, actual: ValueType, is_validated: bool) -> dict[str, float]:
    bounds = {"max_items": actual.max_items} if declared.items and actual.max_items is not None else {}
    limits: dict[str, float] = dict(bounds)
    if is_numeric(declared) and is_numeric(actual):
        with suppress(EvaluationError):
            limits |= zip(("min", "max"), convert_bounds(actual, declared.units), strict=True)
    for key, limit in limits.items():
        if is_validated and (own_limit := getattr(declared, key)) is not None:
            limits[key] = (max if key == "min" else min)(limit, own_limit)
    return {key: limit for key, limit in limits.items() if abs(limit) < math.inf}
