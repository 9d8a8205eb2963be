"""rosbridge's wire encodings: JSON, and CBOR for topics. Only CBOR preserves `inf` and `-inf`."""

import math
import struct
from base64 import b64decode

from cbor2 import CBORTag

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.schema import FLOATS, MessageSchema

# The `struct` format of each little-endian typed array, by its tag in RFC 8746.
_ARRAY_FORMATS = {69: "H", 70: "I", 71: "Q", 72: "b", 77: "h", 78: "i", 79: "q", 85: "f", 86: "d"}


def select_compression(schema: MessageSchema) -> str:
    """Return "cbor" for a message with floats, unless it has a field that rosbridge may fail to encode as CBOR."""
    parts = _flatten_schema(schema)
    is_encodable = not any(part.type == "byte" or part.max_length is not None for part in parts)
    return "cbor" if is_encodable and any(part.type in FLOATS for part in parts) else "none"


def decode_bridge_data(data: Value, schema: MessageSchema) -> Value:
    """Convert `data` to plain data: unpack CBOR typed arrays and base64 bytes, and read a null float as NaN."""
    if isinstance(data, CBORTag):
        return [item for (item,) in struct.iter_unpack(f"<{_ARRAY_FORMATS[data.tag]}", data.value)]
    if schema.item:
        return (
            list(b64decode(data)) if isinstance(data, str) else [decode_bridge_data(item, schema.item) for item in data]
        )
    if schema.is_message:
        return {name: decode_bridge_data(data[name], field) for name, field in schema.fields.items()}
    return math.nan if data is None and schema.type in FLOATS else data


def _flatten_schema(schema: MessageSchema) -> list[MessageSchema]:
    children = [schema.item] if schema.item else schema.fields.values()
    return [schema, *(part for child in children for part in _flatten_schema(child))]
