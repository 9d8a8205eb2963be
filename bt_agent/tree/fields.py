"""The types of node fields. Each carries its validator and the JSON Schema of its form in a file."""

import math
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from bt_agent.documents.model import Identifier, build_field_parser
from bt_agent.expressions.parser import Condition
from bt_agent.expressions.quantities import convert_constant, get_units
from bt_agent.expressions.syntax import IndexAccess, Variable
from bt_agent.expressions.templates import Formula
from bt_agent.expressions.types import SECONDS_TYPE
from bt_agent.expressions.values import Placeholder, Reference, Template, is_number

MAX_SECONDS = 1e9

_REFERENCE_SCHEMA = {"type": "string", "pattern": r"^\$"}


def _validate_times(data: Any, *, minimum: int) -> Any:
    if is_number(data) and minimum <= data < math.inf and data == int(data):
        return int(data)
    if data != "forever" and not isinstance(data, Placeholder):
        raise ValueError(
            f"Expected a whole number from {minimum}, forever, a $reference or a ${{formula}}, not {data!r}"
        )
    return data


def _build_times_schema(minimum: int) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [{"type": "integer", "minimum": minimum}, {"const": "forever"}, _REFERENCE_SCHEMA]})


def _validate_seconds(data: Any) -> Any:
    seconds = convert_constant(data, SECONDS_TYPE)
    if isinstance(seconds, Placeholder) or (
        is_number(seconds) and not get_units(seconds) and 0 <= seconds <= MAX_SECONDS
    ):
        return seconds
    raise ValueError(f"Expected seconds from 0, a time such as 2 min, a $reference or a ${{formula}}, not {data!r}")


def _validate_items(data: Any) -> Any:
    if not isinstance(data, list | Placeholder):
        raise ValueError(f"in must be a list, a $reference or a ${{formula}}, not {data!r}")
    return data


def _validate_body(data: Any) -> Any:
    expression = data.expression if isinstance(data, Formula) else data
    source = expression.operand if isinstance(expression, IndexAccess) else expression
    if not isinstance(source, Reference | Variable) or source.fields:
        raise ValueError(f"run takes an input of the type node, as in $body or ${{children[index]}}, not {data}")
    return data


Times = int | Literal["forever"] | Reference | Formula
Attempts = Annotated[Times, build_field_parser(partial(_validate_times, minimum=1)), _build_times_schema(minimum=1)]
Iterations = Annotated[Times, build_field_parser(partial(_validate_times, minimum=0)), _build_times_schema(minimum=0)]
Duration = Annotated[
    float | Reference | Formula,
    build_field_parser(_validate_seconds),
    WithJsonSchema({"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": r"^[$0-9.]"}]}),
]
LoopItems = Annotated[
    list[Template] | Reference | Formula,
    build_field_parser(_validate_items),
    WithJsonSchema({"anyOf": [{"type": "array"}, _REFERENCE_SCHEMA]}),
]
BodySelector = Annotated[Reference | Formula, build_field_parser(_validate_body), WithJsonSchema(_REFERENCE_SCHEMA)]
Bindings = Annotated[
    dict[Identifier, Template], Field(min_length=1), WithJsonSchema({"type": "object", "minProperties": 1})
]
NodeCondition = Annotated[Condition, WithJsonSchema({"type": ["string", "boolean"]})]
