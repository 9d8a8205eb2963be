"""Load rclpy's message classes by name, build their schemas, and convert messages to and from plain data."""

from functools import cache
from importlib import import_module
from typing import Any

from rclpy.exceptions import NoTypeSupportImportedException
from rclpy.type_support import check_for_type_support

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.schema import MappingError, MessageSchema
from bt_agent.robots.mapping.type_names import MESSAGE_PARTS, build_message_schema, split_type_name


@cache
def load_type(name: str, kind: str) -> Any:
    """Import the class of the action, service or topic type `name`."""
    package, namespace, class_name = split_type_name(name, kind)
    try:
        ros_type = getattr(import_module(f"{package}.{namespace}"), class_name)
        check_for_type_support(ros_type)
    except (ImportError, AttributeError, NoTypeSupportImportedException):
        fix_hint = (
            "Build interfaces/ with colcon, or run `make interfaces`"
            if package == "bt_agent_interfaces"
            else f"Build and source {package}"
        )
        raise MappingError(f"the type {name} is not installed. {fix_hint}") from None
    return ros_type


@cache
def get_schema(message_type: Any) -> MessageSchema:
    name = f"{message_type.__module__.split('.')[0]}/{message_type.__name__}"
    fields = message_type.get_fields_and_field_types()
    return build_message_schema(name, fields, vars(message_type), lambda nested: get_schema(load_type(nested, "topic")))


def get_part_schemas(ros_type: Any, kind: str) -> list[MessageSchema]:
    """Return the schema of the request, followed by those of the result and the feedback if `kind` has them."""
    return [get_schema(getattr(ros_type, part)) for part in MESSAGE_PARTS[kind]] or [get_schema(ros_type)]


def to_message(message_type: Any, data: Value) -> Any:
    """Build a message from `data`, which `encode_value` produced for the schema of `message_type`."""
    fields = get_schema(message_type).fields
    return message_type(**{name: _to_field(fields[name], value) for name, value in data.items()})


def _to_field(schema: MessageSchema, data: Value) -> Any:
    if schema.item:
        padding = [None] * ((schema.max_length or 0) - len(data)) if schema.is_fixed_length else []
        return [_to_field(schema.item, item) for item in [*data, *padding]]
    if schema.is_message:
        return to_message(load_type(schema.type, "topic"), data or {})
    if data is None:
        data = {"string": "", "bool": False, "float32": 0.0, "float64": 0.0}.get(schema.type, 0)
    return bytes([data]) if schema.type == "byte" else data


def to_data(value: Any, schema: MessageSchema) -> Value:
    """Convert a message, or one of its fields, to plain data."""
    if schema.is_message:
        return {name: to_data(getattr(value, name), field) for name, field in schema.fields.items()}
    if schema.item:
        return value.tolist() if hasattr(value, "tolist") else [to_data(item, schema.item) for item in value]
    return value[0] if schema.type == "byte" else value
