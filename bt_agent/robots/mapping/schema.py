"""ROS message schemas that need no ROS install, and field paths such as `pose.position.x`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from os.path import commonprefix

from bt_agent.diagnostics import suggest_name
from bt_agent.expressions.values import Value


@dataclass(frozen=True, slots=True)
class NameKey:
    """The path step `['mast']`: the array index at which the message's `name` array has `name`."""

    name: str


class ItemIndex(int):
    """A path step that stands for each index of an array in turn, and so does not depend on their order."""


FieldPath = tuple[str | int | NameKey, ...]

INTEGERS = {
    **{f"int{bits}": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": range(2**bits) for bits in (8, 16, 32, 64)},
    "byte": range(256),
}
FLOATS = ("float32", "float64")
TIMES = ("builtin_interfaces/Duration", "builtin_interfaces/Time")
QUATERNION = "geometry_msgs/Quaternion"
NAME_FIELD = "name"


class MappingError(ValueError):
    """A value is incompatible with a ROS field."""


@dataclass(frozen=True, slots=True, eq=False)
class MessageSchema:
    """`type` is `bool`, `string`, one of `INTEGERS` or `FLOATS`, `array`, or a message as in `geometry_msgs/Pose`."""

    type: str
    fields: Mapping[str, "MessageSchema"] = field(default_factory=dict)
    item: "MessageSchema | None" = None
    max_length: int | None = None  # The bound on an array's or a string's length.
    is_fixed_length: bool = False  # Whether an array has exactly `max_length` items.
    # The constants of this message, or of the message that has this field.
    constants: Mapping[str, Value] = field(default_factory=dict)

    @property
    def is_message(self) -> bool:
        return "/" in self.type

    @property
    def payload(self) -> str | None:
        """The field that a wrapper such as `std_msgs/Bool` or `PoseStamped` carries."""
        names = self.fields.keys() - {"header", "child_frame_id", "covariance", "layout"}
        return names.pop() if len(names) == 1 else None

    @property
    def has_name_array(self) -> bool:
        """Whether the message labels the items of its arrays, as `sensor_msgs/JointState` does."""
        return str(self.fields.get(NAME_FIELD)) == "string[]"

    def get_field(self, path: FieldPath) -> "MessageSchema":
        schema = self
        for index, step in enumerate(path):
            if isinstance(step, NameKey) and schema is not JSON:
                if not (schema.item and self.get_field(path[: index - 1]).has_name_array):
                    raise MappingError(f"[{step.name!r}] requires an array in a message that has a `name` array")
                schema = schema.item
            elif isinstance(step, int) and schema.item and (schema.max_length is None or step < schema.max_length):
                schema = schema.item
            elif isinstance(step, str) and step in schema.fields:
                schema = schema.fields[step]
            elif schema.item and isinstance(step, str):
                raise MappingError(f"the array {schema} has no field {step}. Write [0], or ['{step}'] for a name")
            elif schema is not JSON:
                raise MappingError(f"{schema} has no field {step}; {suggest_name(step, schema.fields)}")
        return schema

    def get_constant(self, word: str) -> Value:
        """Return the constant `FAST` for `fast`, or `MODE_FAST` if all start with `MODE_`; None if it is absent."""
        return self.constants.get(word.upper(), self.constants.get(self._prefix + word.upper()))

    def get_constant_name(self, number: int, preferred: Iterable[Value] = ()) -> str:
        """Return the name of the constant `number`: from `preferred`, else in lower case, else as digits."""
        names = [name.removeprefix(self._prefix).lower() for name in self.constants]
        return next((word for word in (*preferred, *names) if self.get_constant(word) == number), str(number))

    @property
    def _prefix(self) -> str:
        common_prefix = commonprefix(list(self.constants)) if len(self.constants) > 1 else ""  # noqa: RUF071
        return common_prefix[: common_prefix.rfind("_") + 1]

    def __str__(self) -> str:
        return f"{self.item}[{self.max_length if self.is_fixed_length else ''}]" if self.item else self.type


# The schema of a JSON string's content, which accepts any value.
JSON = MessageSchema("json")


@cache
def parse_path(text: str) -> FieldPath:
    """Parse `poses[0].x` or `poses.0.x`. `position['mast']` selects by name, and `.` is the whole message."""
    steps = re.findall(r"""\[\s*(['"])(.*?)\1\s*\]|([^.\[\]\s]+)""", text)
    return tuple(NameKey(name) if quote else int(step) if step.isdecimal() else step for quote, name, step in steps)


def format_path(path: FieldPath) -> str:
    """Format `path` as `parse_path` reads it."""
    steps = (
        f".{step}" if isinstance(step, str) else f"[{step.name if isinstance(step, NameKey) else step!r}]"
        for step in path
    )
    return "".join(steps).removeprefix(".") or "."


def require_stable_path(schema: MessageSchema, path: FieldPath) -> None:
    """Raise MappingError if `path` is not in `schema`, or reads an array by index although its items have names."""
    schema.get_field(path)
    for index, (field_name, step) in enumerate(pairwise(path)):
        if type(step) is int and field_name != NAME_FIELD and schema.get_field(path[:index]).has_name_array:
            raise MappingError(
                f"{format_path(path)} reads by index, but each {schema.get_field(path[:index])} lists its own "
                f"names in its own order. Select by name: {field_name}['NAME']"
            )


def get_at_path(data: Value, path: FieldPath) -> Value:
    """Return the value at `path`, or None."""
    parent = None
    for step in path:
        index = _find_name(parent, step) if isinstance(step, NameKey) else step
        parent = data
        if isinstance(data, list):
            data = data[index] if isinstance(index, int) and index < len(data) else None
        else:
            data = data.get(index) if isinstance(data, dict) else None
    return data


def set_at_path(data: Value, path: FieldPath, value: Value) -> Value:
    """Return a copy of `data` with `value` at `path`. Merge messages, pad lists with None, and append a new name."""
    if not path:
        if isinstance(data, dict) and isinstance(value, dict):
            return data | {key: set_at_path(data.get(key), (), part) for key, part in value.items()}
        return value
    step, *rest = path
    if rest and isinstance(key := rest[0], NameKey):
        names = get_at_path(data, (NAME_FIELD,)) or []
        names = names if key.name in names else [*names, key.name]
        data, rest[0] = (data or {}) | {NAME_FIELD: names}, names.index(key.name)
    inner = set_at_path(get_at_path(data, (step,)), tuple(rest), value)
    if not isinstance(step, int):
        return (data or {}) | {step: inner}
    items = [*(data or []), *[None] * (step + 1 - len(data or []))]
    items[step] = inner
    return items


def _find_name(message: Value, key: NameKey) -> int | None:
    names = get_at_path(message, (NAME_FIELD,))
    return names.index(key.name) if isinstance(names, list) and key.name in names else None


def to_seconds(stamp: Value) -> float:
    """Convert the plain data of one of TIMES."""
    return float(stamp["sec"] + stamp["nanosec"] / 1e9)
