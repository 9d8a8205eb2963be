"""Declared types: the named sets under `types`, and the type of an input, output or state variable."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from bt_agent.diagnostics import suggest_name
from bt_agent.documents.model import Identifier, StrictModel
from bt_agent.expressions.values import Value, format_truncated, is_number

Frame = Annotated[str, Field(min_length=1)]
Phrase = Annotated[str, Field(max_length=500)]

BUILTIN_TYPES = ("string", "boolean", "integer", "number", "pose", "list", "object")


def _check_enum_value(value: Any) -> Any:
    if not (isinstance(value, str) or is_number(value)):
        raise ValueError(f"A member of a set must be a string or a number, not {value!r}. Put it in quotes")
    return value


EnumValue = Annotated[str | int | float, PlainValidator(_check_enum_value, json_schema_input_type=str | float)]


def format_pose_hint(numbers: list[Value]) -> str:
    """Return the fix for a pose that was written as a list."""
    values = numbers if len(numbers) in {2, 3} else [1.5, -2.0, 0.7]
    fields = ", ".join(
        f"{name}: {format_truncated(value)}" for name, value in zip(("x", "y", "yaw"), values, strict=False)
    )
    return f"Name its fields, as in {{{fields}}}."


def _check_pose(data: Any) -> Any:
    if isinstance(data, list):
        raise ValueError(f"A pose is a mapping, not a list. {format_pose_hint(data).rstrip('.')}")
    return data


class Member(StrictModel):
    """One value of a named set. A request may read its `pose`, or the positions of its `joints` by name."""

    short_form_types = ("string", "number")

    name: EnumValue
    aliases: list[str] = Field(default_factory=list)
    description: str = ""
    phrase: Phrase = ""
    pose: Annotated[dict[str, Value] | None, BeforeValidator(_check_pose)] = None
    joints: dict[Identifier, float] | None = Field(None, min_length=1)

    @classmethod
    def expand_short_form(cls, data: Any) -> Any:
        return data if isinstance(data, dict) else {"name": data}


class ValueType(StrictModel):
    """A declared type. Once resolved, `type` is a built-in type and `enum` has the values of a named set."""

    short_form_types: ClassVar[tuple[str, ...]] = ("string",)

    type: str
    min: float | None = None
    max: float | None = None
    units: str = ""
    enum: list[EnumValue] | None = Field(None, min_length=1)
    default: Value = None
    description: str = ""
    example: Value = None
    items: "ValueType | None" = None
    max_items: int | None = Field(None, ge=0)
    fields: "dict[str, ValueType] | None" = None
    optional: bool = False
    frame: Frame | None = None
    # Set by `resolve_named_sets`: the name of the set, and its members by name and by alias.
    set_name: str | None = Field(None, exclude=True)
    members: dict[EnumValue, Member] = Field(default_factory=dict, exclude=True, repr=False)
    # A number that is exempt from `min`, `max` and `enum`: a setpoint's stop value.
    exempt_value: Value = Field(None, exclude=True)
    # Set by type inference. `enum` then lists the possible values, rather than the allowed ones.
    is_inferred: bool = Field(False, exclude=True, repr=False)
    # Whether `units` were written after a number or derived by arithmetic, rather than declared.
    has_explicit_units: bool = Field(False, exclude=True, repr=False)
    # The units that a value may carry at run time, if there are several. "" stands for a plain number.
    unit_variants: tuple[str, ...] = Field((), exclude=True, repr=False)

    @classmethod
    def expand_short_form(cls, data: Any) -> Any:
        data = {"type": data} if isinstance(data, str) else data
        if isinstance(data, dict) and isinstance(name := data.get("type"), str):
            base_name = name.removeprefix("optional_")
            data = data | {"type": "number" if base_name == "float" else base_name}
            return data | {"optional": True} if base_name != name else data
        return data

    @model_validator(mode="after")
    def _check_constraints(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min:g} is above max {self.max:g}, so no value is valid. Swap or correct them")
        for type_names, keys in _KEYS_BY_TYPES.items():
            for key in keys:
                if getattr(self, key) is not None and self.type not in type_names:
                    raise ValueError(
                        f"{key} could never apply to the type {self.type!r}; {suggest_name(self.type, type_names)}"
                    )
        if self.type == "list" and self.items is None:
            raise ValueError("A list needs items, the type of its elements")
        if self.enum and self.type in BUILTIN_TYPES:
            expected_types = {"string": (str,), "integer": (int,), "number": (int, float)}.get(self.type, ())
            if invalid := [value for value in self.enum if not isinstance(value, expected_types)]:
                raise ValueError(f"The enum value {invalid[0]!r} is not of the type {self.type}. Correct one of them")
        return self

    @property
    def is_required(self) -> bool:
        return not self.optional and self.default is None

    @property
    def field_types(self) -> "Mapping[str, ValueType]":
        """The types of the fields of an object or a pose, by name."""
        return POSE_FIELDS if self.type == "pose" else self.fields or {}

    @property
    def request_field_types(self) -> "Mapping[str, ValueType]":
        """The fields that a request may read: for a named set, those of its members."""
        if not self.members:
            return self.field_types
        joints = {name: ValueType(type="number") for member in self.members.values() for name in member.joints or ()}
        return {"name": self, "pose": ValueType(type="pose"), "joints": ValueType(type="object", fields=joints)}

    @property
    def has_units(self) -> bool:
        """Whether this type, or one nested in it, declares units."""
        if self.type in {"list", "object", "any"} and not self.units:
            return any(nested.has_units for nested in ([self.items] if self.items else self.field_types.values()))
        return bool(self.units) or self.type == "pose"

    @property
    def has_poses(self) -> bool:
        """Whether a value of this resolved type is a pose, contains one, or is a member that has one."""
        nested_types = [self.items] if self.items else (self.fields or {}).values()
        has_member_poses = any(member.pose for member in self.members.values())
        return self.type == "pose" or has_member_poses or any(field_type.has_poses for field_type in nested_types)

    @property
    def pose_frame(self) -> str | None:
        """The first `frame` that this type, or one nested in it, declares."""
        nested_types = [self.items] if self.items else (self.fields or {}).values()
        return self.frame or next(filter(None, (nested.pose_frame for nested in nested_types)), None)

    def resolve_named_sets(self, named_sets: Mapping[str, list[Member]]) -> Self:
        """Return a copy with every named set resolved. Raises ValueError for an undeclared type name."""
        if self.items:
            return self.model_copy(update={"items": self.items.resolve_named_sets(named_sets)})
        if self.fields:
            fields = {key: field_type.resolve_named_sets(named_sets) for key, field_type in self.fields.items()}
            return self.model_copy(update={"fields": fields})
        if self.type in BUILTIN_TYPES:
            return self
        if self.type not in named_sets:
            raise ValueError(f"Unknown type {self.type}; {suggest_name(self.type, [*BUILTIN_TYPES, *named_sets])}")
        names = [member.name for member in named_sets[self.type]]
        if invalid := [value for value in self.enum or () if value not in names]:
            raise ValueError(f"The enum value {invalid[0]!r} is not a {self.type}; {suggest_name(invalid[0], names)}")
        base_type = (
            "string" if isinstance(names[0], str) else "integer" if all(type(n) is int for n in names) else "number"
        )
        members = {name: member for member in named_sets[self.type] for name in (member.name, *member.aliases)}
        update = {"type": base_type, "set_name": self.type, "enum": self.enum or names, "members": members}
        return self.model_copy(update=update)


_KEYS_BY_TYPES = {
    ("number", "integer"): ("min", "max"),
    ("list",): ("items", "max_items"),
    ("object",): ("fields",),
    ("pose",): ("frame",),
}

POSE_FIELDS = {
    "x": ValueType(type="number", units="m"),
    "y": ValueType(type="number", units="m"),
    "z": ValueType(type="number", units="m", optional=True),
    "roll": ValueType(type="number", units="rad", optional=True),
    "pitch": ValueType(type="number", units="rad", optional=True),
    "yaw": ValueType(type="number", units="rad", optional=True),
    "frame": ValueType(type="string", optional=True),
}


SECONDS_TYPE = ValueType(type="number", units="s")


def walk_type(root: ValueType) -> Iterator[ValueType]:
    """Yield `root`, and the type of each nested item and field."""
    pending = [root]
    while pending:
        yield (current := pending.pop())
        pending += [current.items] if current.items else current.field_types.values()


def to_member_list(data: Any) -> Any:
    """Expand `{kitchen: {aliases: [...]}}` and `{kitchen: DESCRIPTION}`, as the whole set or as an item of it."""
    if isinstance(data, dict):
        return [_expand_member(*entry) for entry in data.items()]
    if isinstance(data, list):
        keyed = [isinstance(item, dict) and len(item) == 1 and "name" not in item for item in data]
        return [to_member_list(item)[0] if is_keyed else item for item, is_keyed in zip(data, keyed, strict=True)]
    return data


def _expand_member(name: str, details: Any) -> Any:
    if isinstance(details, dict):
        return {"name": name, **details}
    return {"name": name, "aliases" if isinstance(details, list) else "description": "" if details is None else details}


NamedSet = Annotated[
    list[Member], Field(min_length=1), BeforeValidator(to_member_list, list[Member | dict[str, Any]] | dict[str, Any])
]
