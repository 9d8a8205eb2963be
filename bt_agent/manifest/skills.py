"""Skill declarations: inputs, outputs, preconditions, effects and the ROS interface."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bt_agent.documents.model import Identifier, StrictModel, build_field_parser
from bt_agent.expressions.parser import Condition, parse_expression
from bt_agent.expressions.poses import POSE
from bt_agent.expressions.quantities import attach_units, convert_units
from bt_agent.expressions.syntax import Variable
from bt_agent.expressions.templates import evaluate_template, parse_template, reads_state
from bt_agent.expressions.types import Phrase, ValueType
from bt_agent.expressions.values import Scope, Template, Value
from bt_agent.manifest.transforms import Motion

UNCHANGED = "unchanged"


def _to_variable(data: Any) -> Variable:
    variable = parse_expression(data) if isinstance(data, str) else data
    if not isinstance(variable, Variable) or variable.fields:
        raise ValueError(f"{data!r} is not a state variable, such as holding or open[$place]")
    return variable


def _to_list(data: Any) -> Any:
    return [data] if isinstance(data, str) else data


TemplateField = Annotated[Template, AfterValidator(parse_template)]
Effects = dict[Annotated[Variable, build_field_parser(_to_variable, str)], TemplateField]
OneOrMany = BeforeValidator(_to_list, list[str] | str)
Seconds = Annotated[float, Field(gt=0)]


class Interface(StrictModel):
    """The ROS interface of a skill and the mapping of its fields, or its Python code as `package.module:attribute`.

    `success` is a condition over the result's fields and constant names. It replaces the ROS conventions.
    """

    type: Literal["action", "service", "topic", "python"]
    name: str = Field(min_length=1)
    ros_type: str | None = None
    encoding: Literal["json"] | None = None
    request: dict[str, TemplateField] = Field(default_factory=dict)
    response: dict[str, str] = Field(default_factory=dict)
    success: Condition | None = None
    feedback: dict[Literal["stage", "progress", "message"], str] = Field(default_factory=dict)
    discovery_timeout: Seconds | None = None
    accept_timeout: Seconds | None = None

    @model_validator(mode="after")
    def _check_python_keys(self) -> Self:
        if self.type != "python":
            return self
        module, _, attribute = self.name.partition(":")
        if not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
            raise ValueError(f"name is {self.name!r}; expected package.module:attribute, such as skills:count_boxes")
        if module == "__main__":
            raise ValueError(f"name is {self.name!r}, but skills run in another process. Move {attribute} to a module")
        if keys := sorted(self.model_fields_set - {"type", "name", "discovery_timeout"}):
            raise ValueError(f"{keys[0]} applies only to a ROS interface, not to type python. Remove it")
        return self


class SafetyLimits(StrictModel):
    workspace: str | None = None
    min_interval: float | None = Field(None, ge=0)
    max_retry_inside_skill: int | None = Field(None, ge=0)


class Example(StrictModel):
    """A goal that a skill or a library tree achieves, with the corresponding inputs."""

    short_form_types = ("string",)

    goal: str
    inputs: dict[str, Value] = Field(default_factory=dict)

    @classmethod
    def expand_short_form(cls, data: Any) -> Any:
        return {"goal": data} if isinstance(data, str) else data


class Skill(StrictModel):
    """An operation that the robot can execute. `feedback_timeout` is the maximum interval between feedback messages.

    `repeatable` says whether a plan may retry it after a failure; if omitted, that is inferred from its effects.
    `invariants` must hold throughout a call. In a loaded manifest they are also the last of the `preconditions`.
    `poll_period` is the interval between a result and the next call, where a reactive node polls the skill.
    """

    name: Identifier
    description: str = ""
    phrase: Phrase = ""
    input_schema: dict[Identifier, ValueType] = Field(default_factory=dict)
    output_schema: dict[Identifier, ValueType] = Field(default_factory=dict)
    examples: list[Example] = Field(default_factory=list)
    interface: Interface
    preconditions: Annotated[list[Condition], OneOrMany] = Field(default_factory=list)
    invariants: Annotated[list[Condition], OneOrMany] = Field(default_factory=list)
    effects: Effects = Field(default_factory=dict)
    on_failure: Effects = Field(default_factory=dict)
    resources: Annotated[list[str], OneOrMany] = Field(default_factory=list)
    timeout: Seconds | None = None
    feedback_timeout: Seconds | None = None
    cancel_timeout: Seconds = 5.0
    repeatable: bool | None = None
    poll_period: Seconds = 0.1
    safety_limits: SafetyLimits = Field(default_factory=SafetyLimits)
    motion: Motion | None = None

    @property
    def can_act(self) -> bool:
        """Whether the manifest allows that a call acts on the world."""
        return bool(self.effects or self.on_failure or self.resources) or self.interface.type == "action"

    @property
    def is_pollable(self) -> bool:
        """Whether the skill is a query that may be sent repeatedly. An action opts in by setting `poll_period`."""
        if self.effects or self.on_failure or self.repeatable is False or self.interface.type == "topic":
            return False
        return self.interface.type != "action" or "poll_period" in self.model_fields_set

    @cached_property
    def input_types_with_units(self) -> dict[str, ValueType]:
        return {name: declared for name, declared in self.input_schema.items() if declared.has_units}

    @cached_property
    def pose_inputs(self) -> dict[str, ValueType]:
        return {name: declared for name, declared in self.input_schema.items() if declared.has_poses}

    @cached_property
    def unsent_inputs(self) -> list[str]:
        """The inputs that the request sets to null, such as one that only a precondition reads."""
        return [name for name, part in self.interface.request.items() if part is None and name in self.input_schema]

    @property
    def fixes_frame(self) -> bool:
        """Whether an input's type or the request names the frame in which a pose is sent."""
        has_request_frame = any(path.endswith("frame_id") for path in self.interface.request)
        return has_request_frame or any(declared.pose_frame for declared in self.pose_inputs.values())

    def compute_displacement(self, args: Scope) -> Value:
        """Return the relative `motion` for `args`, in metres and radians. Raises EvaluationError."""
        scope = {name: attach_units(args.get(name), declared) for name, declared in self.input_schema.items()}
        return convert_units(evaluate_template(self.motion.displacement if self.motion else {}, {}, scope), POSE)

    @cached_property
    def has_relative_effects(self) -> bool:
        """Whether the value of an effect reads state, as `${count + 1}` does."""
        return reads_state([*self.effects.values(), *self.on_failure.values()])

    @cached_property
    def held_resources(self) -> frozenset[str]:
        """The locks that a call holds until its goal has ended: `resources` and the skill's own name."""
        return frozenset({*self.resources, self.name})
