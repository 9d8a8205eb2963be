"""Build JSON schemas that every provider's strict mode accepts."""

from collections.abc import Mapping
from typing import Any


def build_strict_object(properties: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Build an object schema that requires every key and allows no other."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
