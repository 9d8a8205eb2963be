"""State variables, and setpoints, which are both a state variable and a skill."""

import math
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator

from bt_agent.documents.model import Identifier
from bt_agent.expressions.dimensions import classify_units
from bt_agent.expressions.syntax import Variable
from bt_agent.expressions.types import Phrase, ValueType
from bt_agent.expressions.values import UNKNOWN, Reference, Value, is_number
from bt_agent.manifest.skills import UNCHANGED, Interface, SafetyLimits, Seconds, Skill
from bt_agent.manifest.transforms import TfSource

STD_MSGS = {
    "boolean": "std_msgs/msg/Bool",
    "integer": "std_msgs/msg/Int32",
    "number": "std_msgs/msg/Float64",
    "string": "std_msgs/msg/String",
}


def _parse_max_age(data: Any) -> float | None:
    if data not in ("forever", None) and not (is_number(data) and 0 < data < math.inf):
        raise ValueError(f"max_age must be a number of seconds above 0, or forever, not {data!r}")
    return math.inf if data == "forever" else None if data is None else float(data)


def _check_parameter(text: str) -> str:
    if not re.fullmatch(r"[^:\s]*[^:\s/]:[^:\s]+", text):
        raise ValueError(f"parameter is {text!r}; expected /node:name, such as /controller_server:max_speed")
    return text


def _check_field_paths(data: Any) -> Any:
    paths = list(data.values()) if isinstance(data, dict) else [data]
    if not (paths and all(isinstance(path, str) for path in paths)):
        raise ValueError(f"field is {data!r}; expected a path such as pose.position, or a path for each field by name")
    return data


FieldPaths = Annotated[
    str | dict[str, str], PlainValidator(_check_field_paths, json_schema_input_type=str | dict[str, str])
]
# `forever` is parsed as infinity.
MaxAge = Annotated[float | None, PlainValidator(_parse_max_age, json_schema_input_type=Seconds | Literal["forever"])]


class StateVariable(ValueType):
    """Sensed if it has a `source`, else believed. With `per`, `{member}` in that or in `field` is each member's name.

    `field` is a path in the topic's message, or a path for each field of an object or of a list's items.
    """

    phrase: Phrase = ""
    initial: Value = None
    per: str | None = None
    topic: str | None = None
    ros_type: str | None = None
    field: FieldPaths | None = None
    parameter: Annotated[str, AfterValidator(_check_parameter)] | None = None
    tf: TfSource | None = None
    max_age: MaxAge = None

    @property
    def source(self) -> str | None:
        """The name of what the variable is read from."""
        return f"tf {self.tf.frame} -> {self.tf.child_frame}" if self.tf else self.parameter or self.topic

    @property
    def is_sensed(self) -> bool:
        return self.source is not None

    def get_initial_value(self, member: Value = None) -> Value:
        """Return the initial value, or `UNKNOWN`. With `per`, `initial` is a single value or a mapping by member."""
        if self.initial is None:
            return None if self.optional and "initial" in self.model_fields_set else UNKNOWN
        return self.initial.get(str(member), UNKNOWN) if self.has_initial_by_member else self.initial

    @property
    def has_initial_by_member(self) -> bool:
        return bool(self.per) and isinstance(self.initial, dict) and not self.initial.keys() & self.field_types.keys()


class Capability(ValueType):
    """A setpoint, published on a topic."""

    short_form_types = ()

    id: Identifier
    phrase: Phrase = ""
    max_delta: float | None = Field(None, gt=0)
    initial: Value = None
    topic: str = Field(min_length=1)
    ros_type: str | None = None
    field: str | None = None
    min_interval: float | None = Field(None, ge=0)
    on_stop: Value = None

    @property
    def stop_value(self) -> Value:
        """The value that a stop publishes; None if the setpoint keeps its value."""
        if self.on_stop is not None:
            return None if self.on_stop == "keep" else self.on_stop
        dimension = classify_units(self.units) if self.type in {"number", "integer"} else None
        if dimension != "position" and is_number(self.initial) and self.initial == 0:
            return self.initial
        return 0 if dimension == "velocity" else None

    def to_variable(self) -> StateVariable:
        return StateVariable.model_construct(initial=self.initial, **self._copy_type_fields())

    def to_skill(self) -> Skill:
        """Build the skill that sets this setpoint. Publishing is atomic, so a failure leaves the value unchanged."""
        interface = Interface.model_construct(
            type="topic",
            name=self.topic,
            ros_type=self.ros_type or STD_MSGS.get(self.type),
            request={self.field or "data": Reference("value")},
        )
        return Skill.model_construct(
            name=self.id,
            description=self.description,
            input_schema={"value": ValueType.model_construct(**self._copy_type_fields(description=""))},
            interface=interface,
            effects={Variable(self.id): Reference("value")},
            on_failure={Variable(self.id): UNCHANGED},
            safety_limits=SafetyLimits(min_interval=self.min_interval),
        )

    def _copy_type_fields(self, **changes: Any) -> dict[str, Any]:
        fields = {key: getattr(self, key) for key in ValueType.model_fields}
        return fields | {"exempt_value": self.stop_value} | changes
