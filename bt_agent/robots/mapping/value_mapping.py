"""Map an output or a state variable to a message's fields, also field by field within the items of a list."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.decode import build_field_decoder
from bt_agent.robots.mapping.encode import encode_value, mark_poses
from bt_agent.robots.mapping.schema import (
    JSON,
    FieldPath,
    ItemIndex,
    MappingError,
    MessageSchema,
    format_path,
    get_at_path,
    parse_path,
    require_stable_path,
    set_at_path,
)

# The path in the message of each mapped part of a value. A key is the part's field names, and `()` the whole value.
PathsByPart = Mapping[FieldPath, FieldPath]


class ValueMapping(Protocol):
    """The fields of a message that hold one value. `paths` lists them."""

    paths: list[FieldPath]

    def decode_value(self, data: Value) -> Value:
        """Return the value in the message `data`, or None if it has none."""

    def write_value(self, data: Value, value: Value) -> Value:
        """Return a copy of the message `data` that holds `value`, for a simulator."""


def build_value_mapping(
    paths: PathsByPart, default_path: FieldPath, schema: MessageSchema, declared: ValueType
) -> ValueMapping:
    """Map a value of the type `declared`, which is at `default_path` unless `paths` places it. Raises MappingError."""
    path = paths.get((), default_path)
    if not any(paths):
        is_column = declared.items and schema is not JSON and 0 <= _find_array(path, schema)[1] < len(path)
        return _ListMapping({(): path}, schema, declared) if is_column else _FieldMapping(path, schema, declared)
    if declared.items:
        return _ListMapping(paths, schema, declared)
    parent = schema.get_field(default_path[:-1])
    if () not in paths and not parent.fields.keys() >= set(default_path[-1:]):
        path = default_path[:-1]
    return _ObjectMapping(paths, path, schema, declared)


def parse_part_paths(paths: Mapping[str, str]) -> PathsByPart:
    return {parse_path(part): parse_path(path) for part, path in paths.items()}


def select_part(paths: PathsByPart, name: str) -> PathsByPart:
    """Return the entries of `paths` for the field `name`, keyed relative to it."""
    return {part[1:]: path for part, path in paths.items() if part[:1] == (name,)}


class _FieldMapping:
    def __init__(self, path: FieldPath, schema: MessageSchema, declared: ValueType) -> None:
        require_stable_path(schema, path)
        self.paths = [path]
        self._decode = build_field_decoder(path, schema, declared)
        self._field, self._declared = schema.get_field(path), declared

    def decode_value(self, data: Value) -> Value:
        return self._decode(data)

    def write_value(self, data: Value, value: Value) -> Value:
        return set_at_path(data, self.paths[0], encode_value(mark_poses(value, self._declared), self._field))


class _ObjectMapping:
    """A field that `paths` omits is the field of that name in the message at `path`."""

    def __init__(self, paths: PathsByPart, path: FieldPath, schema: MessageSchema, declared: ValueType) -> None:
        self._parts: dict[str, ValueMapping] = {}
        for name, part in (declared.fields or {}).items():
            try:
                self._parts[name] = build_value_mapping(select_part(paths, name), (*path, name), schema, part)
            except MappingError as error:
                raise MappingError(f"field {name}: {error}") from None
        self.paths = [path for part in self._parts.values() for path in part.paths]

    def decode_value(self, data: Value) -> Value:
        return {name: value for name, part in self._parts.items() if (value := part.decode_value(data)) is not None}

    def write_value(self, data: Value, value: Value) -> Value:
        for name, part in self._parts.items():
            if value.get(name) is not None:
                with suppress(MappingError):
                    data = part.write_value(data, value[name])
        return data


class _ListMapping:
    """Item `i` is mapped to a copy of the message whose arrays hold only their item `i`, under all its headers."""

    def __init__(self, paths: PathsByPart, schema: MessageSchema, declared: ValueType) -> None:
        assert declared.items, "declared must be a list type"
        item_paths, arrays = dict(paths), set()
        for part, path in paths.items():
            array, length = _find_array(path, schema, paths.get(()))
            if length >= 0:
                item_paths[part] = (*array, ItemIndex(0), *path[length:])
                arrays.add(array)
        if not arrays:
            raise MappingError(f"it is a list, but {format_path(next(iter(paths.values())))} is in no array")
        self._arrays = sorted(arrays, key=str)
        if len(arrays) == 1:
            item_paths.setdefault((), (*self._arrays[0], ItemIndex(0)))
        self._item = build_value_mapping(item_paths, (), schema, declared.items)
        self.paths = self._item.paths

    def decode_value(self, data: Value) -> Value:
        """Return None if the arrays differ in length, since their items could not be paired."""
        columns = [get_at_path(data, array) for array in self._arrays]
        if not all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
            return None
        items = []
        for row in zip(*columns, strict=True):
            for array, item in zip(self._arrays, row, strict=True):
                data = set_at_path(data, array, [item])
            items.append(self._item.decode_value(data))
        return items

    def write_value(self, data: Value, value: Value) -> Value:
        messages = [self._item.write_value({}, item) for item in value]
        data = set_at_path(data, (), messages[0]) if messages else data
        for array in self._arrays:
            data = set_at_path(data, array, [get_at_path(message, (*array, 0)) for message in messages])
        return data


def _find_array(path: FieldPath, schema: MessageSchema, list_path: FieldPath | None = None) -> tuple[FieldPath, int]:
    """Return the first array that `path` does not index, and how many steps of `path` lead to it; -1 for none.

    A wrapper such as `Detection3DArray` stands for its array. In JSON it is `list_path`, or else the first such field.
    """
    if schema is JSON and list_path is not None:
        return list_path, len(list_path) if path[: len(list_path)] == list_path else -1
    for length, step in enumerate([*path, ""]):
        field = schema.get_field(prefix := path[:length])
        if not isinstance(step, str):
            continue
        if field.item or (field is JSON and prefix and isinstance(prefix[-1], str)):
            return prefix, length
        if field.payload and field.fields[field.payload].item and step not in field.fields:
            return (*prefix, field.payload), length
    return (), -1
