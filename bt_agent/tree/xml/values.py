"""Convert between attribute text and typed values."""

import json
import re

from pydantic_core import from_json

from bt_agent.documents.json_text import parse_json
from bt_agent.documents.reader import parse_plain_scalar
from bt_agent.expressions.templates import parse_template, serialise_template
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Template, Value, is_number

JSON_PREFIX = "json:"
CPP_TYPES = {"string": "std::string", "boolean": "bool", "integer": "int", "number": "double"}
# The value type for each suffix of a typed decorator, as in `LoopInt` or `BlackboardCheckInt`.
TYPE_SUFFIXES = {"Int": "integer", "Double": "number", "String": "string", "Bool": "boolean"}
BOOLEANS = dict.fromkeys(("true", "True", "TRUE", "1"), True) | dict.fromkeys(("false", "False", "FALSE", "0"), False)
_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_INTEGER_TYPE = re.compile(r"(unsigned )?(int|long|short|long long)|unsigned|u?int\d+(_t)?|size_t")
_STRING_TYPE = re.compile(r"string|(__cxx11::)?basic_string<.*")
POINTER = re.compile(r" *(\$?)\{([^{}\"]+)\} *")


def is_pointer(text: str) -> bool:
    return bool(POINTER.fullmatch(text))


def parse_boolean(text: str) -> bool | None:
    return BOOLEANS.get(text.strip())


def parse_cpp_type(cpp_type: str) -> ValueType | None:
    """Return the type that corresponds to `cpp_type`, or None if that is not a scalar type."""
    name = cpp_type.strip().removeprefix("std::")
    base_type = {"bool": "boolean", "double": "number", "float": "number"}.get(name)
    base_type = "integer" if _INTEGER_TYPE.fullmatch(name) else "string" if _STRING_TYPE.fullmatch(name) else base_type
    return ValueType(type=base_type) if base_type else None


def parse_attribute(text: str, value_type: ValueType | None) -> Template:
    """Parse `text` as `value_type`. A mismatch is returned as a string, for the validator to reject.

    Raises:
        ValueError: `text` is marked as JSON but is not valid JSON.
    """
    base_type = value_type.type if value_type else None
    if text.startswith(JSON_PREFIX) or (base_type != "string" and text.lstrip().startswith('{"')):
        return parse_template(parse_json_attribute(text.removeprefix(JSON_PREFIX)))
    if value_type is None:
        return parse_untyped(text)
    if not text and (base_type != "string" or not value_type.is_required):
        return None  # Groot2 writes an unset port as an empty attribute.
    if value_type.items:
        return [parse_attribute(item.strip(), value_type.items) for item in text.split(";")]
    is_numeric = base_type in {"number", "integer"}
    value: Value = parse_boolean(text) if base_type == "boolean" else parse_number(text) if is_numeric else None
    return text if value is None else value


def parse_json_attribute(text: str) -> Value:
    try:
        from_json(text)  # Enforces a maximum nesting depth.
        return parse_json(text)
    except ValueError as error:
        raise ValueError(f"{text[:60]!r} is not valid JSON: {error}") from None


def format_attribute(value: Template, cpp_type: str = "") -> str:
    """Format `value` as plain text if that parses back to `value`, and as JSON otherwise."""
    if isinstance(value, bool) or (is_number(value) and parse_untyped(repr(value)) == value):
        return json.dumps(value)
    is_printable = isinstance(value, str) and value and value.isprintable()
    is_plain = is_printable and not re.match(rf" *\$?\{{|{JSON_PREFIX}", value)
    if is_plain and (cpp_type == CPP_TYPES["string"] or parse_untyped(value) == value):
        return str(value)
    return JSON_PREFIX + json.dumps(serialise_template(value))


def parse_number(text: str) -> float | None:
    return parse_plain_scalar(text.strip()) if _DECIMAL.fullmatch(text.strip()) else None


def parse_untyped(text: str) -> Value:
    """Infer the type from `text`: 0.3 is a number and true is a boolean, but 007 is a string."""
    if text in BOOLEANS and not text.isdigit():
        return BOOLEANS[text]
    return parse_number(text) if _DECIMAL.fullmatch(text) and not re.match(r"0[0-9]|\+|[0-9]{16,}$", text) else text
