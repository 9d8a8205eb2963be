"""Values, `$references`, and their formatting."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Final, TypeGuard

# JSON-like data. It is validated against a `ValueType` at run time, so it has no static type.
Value = Any
# A value that may contain a `Placeholder` at any depth.
Template = Any
# Values by state key (see `format_state_key`). A variable whose value is unknown is absent.
type State = Mapping[str, Value]
# Values by `Reference.name`.
type Scope = Mapping[str, Value]

# The name of a named set's member, by each of its aliases.
type AliasTable = Mapping[str, Value]

REFERENCE_PATTERN = re.compile(r"\$[^\W\d]\w*(?:\.\w+)*")


class Unknown(Enum):
    """The type of `UNKNOWN`, the sentinel for a value that is missing, stale or indeterminate."""

    UNKNOWN = "unknown"


UNKNOWN: Final = Unknown.UNKNOWN


class Placeholder:
    """A part of a template whose value is known only at run time: a `Reference`, or a `templates.Formula`."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Reference(Placeholder):
    """`$cup.pose.x` has the name `cup` and the fields `pose`, `x`."""

    name: str
    fields: tuple[str, ...] = ()

    @classmethod
    def from_text(cls, text: str) -> "Reference":
        if not REFERENCE_PATTERN.fullmatch(text):
            raise ValueError(f"{text!r} is not a reference like $cup.object_id. Write $$ for a literal $")
        name, *fields = text[1:].split(".")
        return cls(name, tuple(fields))

    def get_value(self, scope: Scope) -> Value:
        """Return the referenced value in `scope`, or `UNKNOWN`. A field of null is null."""
        value = scope.get(self.name, UNKNOWN)
        for field in self.fields:
            if value is not None:
                value = value.get(field, UNKNOWN) if isinstance(value, Mapping) else UNKNOWN
        return value

    def __str__(self) -> str:
        return "$" + ".".join((self.name, *self.fields))


def is_number(value: Value) -> TypeGuard[float]:
    """Return whether `value` is an int or a float, but not a bool."""
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def is_same_value(left: Value, right: Value) -> bool:
    """Compare for equality, except that a bool never equals a number."""
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def replace_aliases(value: Value, aliases: AliasTable) -> Value:
    """Return `value` with a member's name wherever it, or an item of it, is an alias."""
    if isinstance(value, list):
        return [replace_aliases(item, aliases) for item in value]
    return aliases.get(value, value) if isinstance(value, str) else value


def format_state_key(variable: str, member: Value = None) -> str:
    """Return the key of one value in the state, such as `battery` or `open['fridge']`."""
    if is_number(member):  # `2`, `2.0` and `2 m` are one member.
        member = int(member) if member % 1 == 0 else float(member)
    return variable if member is None else f"{variable}[{member!r}]"


def format_value(template: Template) -> str:
    """Format a value for messages and diagrams."""
    if template is None or isinstance(template, bool):
        return {None: "null", True: "true", False: "false"}[template]
    if isinstance(template, float):
        return f"{template:.15g} {getattr(template, 'units', '')}".rstrip()
    if isinstance(template, dict):
        return "{" + ", ".join(f"{key}: {format_value(value)}" for key, value in template.items()) + "}"
    if isinstance(template, (list, tuple)):
        return "[" + ", ".join(map(format_value, template)) + "]"
    if isinstance(template, str):
        return repr(template)
    return "unknown" if template is UNKNOWN else str(template)


def format_truncated(template: Template) -> str:
    """Format a value for an error message, in at most 80 characters."""
    text = format_value(template)
    return text if len(text) <= 80 else text[:77] + "..."
