"""Parse `NAME=VALUE` options."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from bt_agent.diagnostics import AgentError, InvalidError

if TYPE_CHECKING:
    from bt_agent.expressions.types import ValueType


def parse_assignments(texts: Iterable[str], types: "Mapping[str, ValueType]") -> dict[str, Any]:
    """Return the values by name. A value is YAML, but needs no quotes if `types` declares it as a string."""
    from bt_agent.documents.reader import parse_document

    values = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or name in values:
            raise AgentError(f"expected NAME=VALUE, once per name; got {text!r}")
        value_type = types.get(name.partition("[")[0].partition(".")[0])
        try:
            is_string = value_type and value_type.type == "string" and not (value_type.optional and value == "null")
            values[name] = value if is_string else parse_document(value)
        except InvalidError as error:
            raise AgentError(f"{text!r}: {error.diagnostics[0].message}") from None
    return values
