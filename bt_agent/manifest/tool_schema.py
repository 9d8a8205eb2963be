"""Expose a skill as an LLM tool: a tool name, and a JSON Schema of its arguments that includes their limits."""

import hashlib
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

from bt_agent.expressions.types import ValueType


def to_tool_name(skill_name: str) -> str:
    """Return an ASCII name of at most 64 characters, as MCP and OpenAI require.

    A name that has to change gets a hash after a hyphen. No skill name has a hyphen, so it cannot collide with one.
    """
    if skill_name.isascii() and len(skill_name) <= 64:
        return skill_name
    ascii_name = normalize("NFKD", skill_name).encode("ascii", "ignore").decode()
    return f"{ascii_name[:55] or 'skill'}-{hashlib.sha256(skill_name.encode()).hexdigest()[:8]}"


def build_arguments_schema(inputs: Mapping[str, ValueType]) -> dict[str, Any]:
    """Build the JSON Schema of an object whose fields have the resolved types `inputs`."""
    return {
        "type": "object",
        "properties": {name: _build_value_schema(declared) for name, declared in inputs.items()},
        "required": [name for name, declared in inputs.items() if declared.is_required],
        "additionalProperties": False,
    }


def _build_value_schema(declared: ValueType) -> dict[str, Any]:
    keywords = {
        "description": " ".join(filter(None, [declared.description, declared.units and f"In {declared.units}."]))
        or None,
        "minimum": declared.min,
        "maximum": declared.max,
        "enum": declared.enum,
        "default": declared.default,
        "items": _build_value_schema(declared.items) if declared.items else None,
        "maxItems": declared.max_items,
    }
    schema = (
        build_arguments_schema(declared.field_types)
        if declared.field_types
        else {"type": declared.type.replace("list", "array")}
    )
    return schema | {key: value for key, value in keywords.items() if value is not None}
