"""The fields by which a ROS result conventionally reports failure, whatever its goal's status."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bt_agent.expressions.values import Value, is_same_value
from bt_agent.robots.mapping.schema import INTEGERS, JSON, FieldPath, MessageSchema, format_path, get_at_path

EACH_ITEM = -1  # The path step for every item of an array.

_FLAGS = {"success", "successful", "succeeded", "ok", "result"}
_RESULT_FIELD = re.compile(r"(\w+_)?(result|response)|status")
_ERROR_CODE_FIELD = re.compile(r"(\w+_)?(error|err|return|result|status|exit|response|failure)_?code|code|error")
# A message's fields share its constants, so only the first of these that it has is taken to be its code.
_STATUS_FIELDS = ("status", "outcome", "result", "response", "retval", "ret", "val", "value")
_SUCCESS_CONSTANT = re.compile(r"(?!(\w+_)?(NOT|NO|PARTIAL\w*)_(SUCC|OK))(\w+_)?(SUCCESS(FUL)?|SUCCEEDED|OK|NO_?ERROR)")
_NONE_CONSTANT = re.compile(r"(\w+_)?NONE")


@dataclass(frozen=True, slots=True)
class Indicator:
    """A field that must have one of the `expected` values, which are keyed by their spelling in a condition.

    `expected` is empty for an error code whose success value cannot be inferred.
    """

    path: FieldPath
    schema: MessageSchema
    expected: Mapping[str, Value]

    def find_violation(self, data: Value) -> FieldPath | None:
        """Return the path of the first value that reports a failure."""
        for path in _expand_path(self.path, data):
            value = get_at_path(data, path)
            if value is not None and not any(is_same_value(value, expected) for expected in self.expected.values()):
                return path
        return None

    def to_condition(self) -> str:
        field, spellings = format_path(self.path), list(self.expected)
        if spellings == ["true"]:
            return field
        return f"{field} == {spellings[0]}" if len(spellings) == 1 else f"{field} in [{', '.join(spellings)}]"


_TRUE, _ZERO = {"true": True}, {"0": 0}
_EMPTY: Mapping[str, Value] = {"[]": []}
_JSON_INDICATORS = (
    Indicator(("error_code",), JSON, _ZERO | {"''": ""}),
    Indicator(("missed_waypoints",), JSON, _EMPTY),
    Indicator(("success",), JSON, _TRUE),
    Indicator(("ok",), JSON, _TRUE),
)


def find_indicators(schema: MessageSchema, path: FieldPath = (), is_result: bool = True) -> Iterator[Indicator]:
    """Yield the result codes at any depth, and the flags of a message that `is_result`; other flags are data."""
    if schema is JSON:
        yield from _JSON_INDICATORS
    for name, field in schema.fields.items():
        field_path = (*path, name)
        if field.is_message:
            yield from find_indicators(field, field_path, is_result and bool(_RESULT_FIELD.fullmatch(name)))
        elif field.item and name == "missed_waypoints":
            yield Indicator(field_path, field, _EMPTY)
        elif field.item and name == "results":
            yield from find_indicators(field.item, (*field_path, EACH_ITEM), is_result)
        elif field.item and (status := field.item.fields.get("waypoint_status")) and "COMPLETED" in status.constants:
            expected = {"COMPLETED": status.constants["COMPLETED"]}
            yield Indicator((*field_path, EACH_ITEM, "waypoint_status"), status, expected)
        elif field.type == "bool" and is_result and name in _FLAGS:
            yield Indicator(field_path, field, _TRUE)
        elif (codes := _get_success_codes(schema, field_path, is_result)) is not None:
            yield Indicator(field_path, field, codes)


def _get_success_codes(message: MessageSchema, path: FieldPath, is_result: bool) -> Mapping[str, Value] | None:
    """Return None if the field of `message` at the end of `path` is not a result code."""
    name = str(path[-1])
    field = message.fields[name]
    is_wrapped = len(path) > 1 and name in _STATUS_FIELDS and _ERROR_CODE_FIELD.fullmatch(str(path[-2]))
    is_error_code = is_wrapped or _ERROR_CODE_FIELD.fullmatch(name)
    if codes := _filter_constants(field, _SUCCESS_CONSTANT):
        has_own_constants = is_result and all(constant.startswith(f"{name.upper()}_") for constant in codes)
        return codes if is_error_code or has_own_constants or name == _find_status_field(message) else None
    if not is_error_code or field.type not in INTEGERS:
        return None
    if codes := _filter_constants(field, _NONE_CONSTANT):
        return codes
    if is_wrapped or (is_result and name == "error_code"):
        return {} if 0 in field.constants.values() else _ZERO
    return None


def _find_status_field(message: MessageSchema) -> str | None:
    coded = {name for name, field in message.fields.items() if _filter_constants(field, _SUCCESS_CONSTANT)}
    if any(map(_ERROR_CODE_FIELD.fullmatch, coded)):
        coded -= {"val", "value"}
    return next((name for name in _STATUS_FIELDS if name in coded), None)


def _filter_constants(field: MessageSchema, pattern: re.Pattern[str]) -> dict[str, Value]:
    """Return the constants that match `pattern` and the field's type. A message's fields share its constants."""
    kind = str if field.type == "string" else int if field.type in INTEGERS else None
    return {name: value for name, value in field.constants.items() if type(value) is kind and pattern.fullmatch(name)}


def _expand_path(path: FieldPath, data: Value) -> Iterator[FieldPath]:
    if EACH_ITEM not in path:
        yield path
        return
    index = path.index(EACH_ITEM)
    for item_index in range(len(get_at_path(data, path[:index]) or ())):
        yield from _expand_path((*path[:index], item_index, *path[index + 1 :]), data)
