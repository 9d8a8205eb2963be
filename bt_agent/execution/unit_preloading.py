"""Load Pint in the caller's thread if a run may need it. On the control thread, the import would delay a stop.

Validation loads it for every conversion that it foresees. It cannot foresee one of text, such as `40 cm`, that comes
from the robot or from an input.
"""

from collections.abc import Iterable, Iterator

from bt_agent.expressions.operators import is_quantity_text
from bt_agent.expressions.quantities import parse_quantity
from bt_agent.expressions.syntax import Compare, Constant, Expression, Interpolation
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.units import load_registry


def preload_units(types: Iterable[ValueType], terms: Iterable[Expression]) -> None:
    """Load Pint if `types` admit untyped data, or if `terms` may read text as a quantity."""
    leaves = [leaf for declared in types for leaf in _iterate_leaf_types(declared)]
    has_text = any(leaf.type == "string" and not leaf.enum for leaf in leaves)
    if any(leaf.type == "object" for leaf in leaves) or any(_may_convert_text(term, has_text) for term in terms):
        load_registry()


def _iterate_leaf_types(declared: ValueType) -> Iterator[ValueType]:
    nested_types = [declared.items] if declared.items else (declared.fields or {}).values()
    for nested in nested_types:
        yield from _iterate_leaf_types(nested)
    if not nested_types:
        yield declared


def _may_convert_text(term: Expression, has_text: bool) -> bool:
    """Return whether `term` builds a quantity, as `${n} cm` does, or may compare two of them that are text."""
    match term:
        case Interpolation(parts=[*_, Constant(suffix)]):
            return parse_quantity(f"1{suffix}") is not None
        case Compare(left, _, right) if has_text:
            return all(is_quantity_text(operand.value) for operand in (left, right) if isinstance(operand, Constant))
    return False
