"""Parse ROS type names and field type strings, such as `sequence<geometry_msgs/Pose, 3>`."""

import re
from collections.abc import Callable, Mapping

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.schema import MappingError, MessageSchema

TYPE_NAMESPACES = {"action": "action", "service": "srv", "topic": "msg"}
# The messages that make up a type: the request's, then the result's and the feedback's.
MESSAGE_PARTS = {"action": ("Goal", "Result", "Feedback"), "service": ("Request", "Response"), "topic": ()}
_PRIMITIVES = {"boolean": "bool", "double": "float64", "float": "float32", "octet": "byte", "wstring": "string"}


def expand_type_name(name: str, kind: str) -> str:
    """Expand `std_msgs/Bool` to `std_msgs/msg/Bool`."""
    return name.replace("/", f"/{TYPE_NAMESPACES[kind]}/") if name.count("/") == 1 else name


def split_type_name(name: str, kind: str) -> list[str]:
    """Return the package, the namespace and the name."""
    parts = expand_type_name(name, kind).split("/")
    if len(parts) != 3 or parts[1] != TYPE_NAMESPACES[kind] or not all(map(str.isidentifier, parts)):
        raise MappingError(
            f"{name} is not the name of a type for this {kind}, such as package/{TYPE_NAMESPACES[kind]}/Name"
        )
    return parts


def build_message_schema(
    name: str,
    fields: Mapping[str, str],
    attributes: Mapping[str, Value],
    resolve_schema: Callable[[str], MessageSchema],
) -> MessageSchema:
    """Build a schema, with the constants in `attributes`. `resolve_schema` resolves nested message types."""
    constants = {
        key: value[0] if isinstance(value, bytes) else value
        for key, value in attributes.items()
        if key.isupper() and "__" not in key and isinstance(value, int | float | str | bytes)
    }
    schemas = {
        key: _parse_field_type(text, _select_constants(key, constants), resolve_schema) for key, text in fields.items()
    }
    return MessageSchema(name, schemas, constants=constants)


def _select_constants(field: str, constants: dict[str, Value]) -> dict[str, Value]:
    """Return the constants prefixed with the name of `field`, or all if there are none."""
    return {name: value for name, value in constants.items() if name.startswith(f"{field.upper()}_")} or constants


def _parse_field_type(
    text: str, constants: dict[str, Value], resolve_schema: Callable[[str], MessageSchema]
) -> MessageSchema:
    if array := re.fullmatch(r"sequence<(.+?)(?:, (\d+))?>", text) or re.fullmatch(r"(.+)\[(\d+)\]", text):
        max_length = int(array[2]) if array[2] else None
        return MessageSchema(
            "array",
            item=_parse_field_type(array[1], constants, resolve_schema),
            max_length=max_length,
            is_fixed_length=text.endswith("]"),
        )
    if bounded := re.fullmatch(r"w?string<(\d+)>", text):
        return MessageSchema("string", max_length=int(bounded[1]))
    return resolve_schema(text) if "/" in text else MessageSchema(_PRIMITIVES.get(text, text), constants=constants)
