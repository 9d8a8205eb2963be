"""The manifest's file schema, and its validated, resolved form."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, InvalidError, suggest_name
from bt_agent.documents.model import Identifier, Location, StrictModel, build_diagnostic
from bt_agent.expressions.parser import Condition
from bt_agent.expressions.syntax import Expression
from bt_agent.expressions.types import Member, NamedSet
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import UNKNOWN, State, Value, format_state_key, is_number
from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.manifest.aliases import AliasResolver
from bt_agent.manifest.skills import OneOrMany, Skill
from bt_agent.manifest.state import Capability, StateVariable
from bt_agent.manifest.transforms import TfSettings, TfSource
from bt_agent.manifest.zones import Zone

MAX_FILE_COUNT = 100  # Of manifests, and of waypoint files.


def _check_duration(data: Any) -> Any:
    if data not in ("forever", None) and not (is_number(data) and 0 < data < float("inf")):
        raise ValueError(f"max_duration must be a number of seconds above 0, or forever, not {data!r}")
    return data


class Rule(StrictModel):
    always: Condition
    message: str = ""


class Limits(StrictModel):
    """Worst-case budgets for a whole tree."""

    max_duration: Annotated[
        float | Literal["forever"] | None,
        PlainValidator(_check_duration, json_schema_input_type=float | Literal["forever"]),
    ] = None
    max_calls: int | None = Field(None, gt=0)


class Overrides(StrictModel):
    """Changes to the entries of included manifests, by section and name. Null removes an entry."""

    types: dict[str, Any] = Field(default_factory=dict)
    zones: dict[str, Any] = Field(default_factory=dict)
    state: dict[str, Any] = Field(default_factory=dict)
    capabilities: dict[str, Any] = Field(default_factory=dict)
    skills: dict[str, Any] = Field(default_factory=dict)
    limits: dict[str, Any] = Field(default_factory=dict)
    tf: dict[str, Any] = Field(default_factory=dict)
    cameras: dict[str, Any] = Field(default_factory=dict)


class ManifestFile(StrictModel):
    """The declaration of everything that a robot may do."""

    version: Literal[1] = 1
    include: Annotated[list[str], Field(max_length=MAX_FILE_COUNT), OneOrMany] = Field(default_factory=list)
    override: Overrides = Field(default_factory=Overrides)
    robot: str = ""
    description: str = ""
    types: dict[Identifier, NamedSet] = Field(default_factory=dict)
    zones: dict[str, Zone] = Field(default_factory=dict)
    tf: TfSettings = Field(default_factory=TfSettings)
    state: dict[Identifier, StateVariable] = Field(default_factory=dict)
    capabilities: list[Capability] = Field(default_factory=list)
    skills: list[Skill] = Field(default_factory=list)
    rules: list[Rule] = Field(default_factory=list)
    limits: Limits = Field(default_factory=Limits)
    cameras: dict[Identifier, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    simulator: Literal["tabletop", "pyrobosim"] | None = None


@dataclass(frozen=True, slots=True)
class WaypointFile:
    """The file with the members of a named set. `pose_variable` is the sensed pose from which one is recorded."""

    path: Path
    pose_variable: str | None


@dataclass(frozen=True, eq=False)
class Manifest:
    """A manifest with all types resolved. Each capability is also among the `skills` and the `state`."""

    robot: str
    description: str
    types: Mapping[str, list[Member]]
    zones: Mapping[str, Zone]
    tf: TfSettings
    state: Mapping[str, StateVariable]
    capabilities: Mapping[str, Capability]
    skills: Mapping[str, Skill]
    rules: list[Rule]
    limits: Limits
    cameras: Mapping[str, str]  # The image topics whose frames a model may be sent, by name.
    simulator: str | None
    file: str | None
    document: Value  # The source data with its files merged, for fingerprints and for self-contained traces.
    paths: tuple[Path, ...] = ()  # The absolute paths of the included files, then that of `file`.
    included_robots: tuple[str, ...] = ()  # The `robot` of each included file, which selects its library trees.
    waypoint_files: Mapping[str, WaypointFile] = field(default_factory=dict)  # By the name of the set.

    @property
    def directories(self) -> list[Path]:
        """The directories from which Python skills are imported."""
        return list(dict.fromkeys(path.parent for path in reversed(self.paths)))

    def build_diagnostic(self, location: Location, code: DiagnosticCode, message: str) -> Diagnostic:
        """Build an error with the file and line of the value at `location` in `document`."""
        return build_diagnostic(code, message, self.document, location, self.file)

    def iter_members(self, variable: str) -> Iterator[tuple[str, Value]]:
        """Yield `(state key, member)` for each value of `variable`. The member is None if it has no `per`."""
        per = self.state[variable].per
        for member in [member.name for member in self.types[per]] if per else [None]:
            yield format_state_key(variable, member), member

    @cached_property
    def variables_by_key(self) -> Mapping[str, StateVariable]:
        return {key: variable for name, variable in self.state.items() for key, _ in self.iter_members(name)}

    @cached_property
    def sensed_keys(self) -> frozenset[str]:
        return frozenset(key for key, variable in self.variables_by_key.items() if variable.is_sensed)

    @cached_property
    def sensed_targets(self) -> Mapping[str, set[str]]:
        """The sensed variables on which a skill has an effect, for each skill that has any."""
        return {
            skill.name: names
            for skill in self.skills.values()
            if (names := {each.name for each in (*skill.effects, *skill.on_failure) if self.state[each.name].is_sensed})
        }

    def resolve_aliases(self, condition: Expression) -> Expression:
        """Return a condition in which an alias, as an index or beside `==`, `!=` or `in`, equals its member's name."""
        return self._alias_resolver.resolve_expression(condition) if self._alias_resolver else condition

    @cached_property
    def _alias_resolver(self) -> AliasResolver | None:
        has_aliases = any(member.aliases for members in self.types.values() for member in members)
        return AliasResolver(self.types, self.state) if has_aliases else None

    def get_zones(self, skill: Skill) -> dict[str, Zone]:
        """Return the zones that govern `skill`: its workspace, the other zones that list it, then forbidden zones."""
        workspace = skill.safety_limits.workspace
        zones = sorted(self.zones.items(), key=lambda item: (item[0] != workspace, item[1].forbidden))
        return {name: zone for name, zone in zones if name == workspace or zone.applies_to(skill.name)}

    def has_position(self, skill: Skill) -> bool:
        """Return whether a call of `skill` has anything that a zone can check."""
        return bool(skill.pose_inputs or self.find_id_inputs(skill) or (skill.motion and skill.motion.is_translation))

    @cached_property
    def uses_tf(self) -> bool:
        """Whether the agent listens to tf. By default it does if a pose could ever need a transform."""
        if self.tf.listen is not None:
            return self.tf.listen
        has_sensed_poses = any(variable.is_sensed and variable.has_poses for variable in self.state.values())
        return bool(self.tf.model_fields_set or self.tf_sources) or any(
            (self.get_zones(skill) and self.has_position(skill))
            or (skill.pose_inputs and (has_sensed_poses or skill.fixes_frame))
            or any(output.has_poses and not output.members for output in skill.output_schema.values())
            for skill in self.skills.values()
        )

    @cached_property
    def frames(self) -> list[str]:
        """The frames that this manifest names."""
        skills = self.skills.values()
        frames = [
            *(frame for source in self.tf_sources.values() for frame in (source.frame, source.child_frame)),
            *(zone.frame for zone in self.zones.values()),
            *(declared.pose_frame for skill in skills for declared in skill.pose_inputs.values()),
            *(skill.motion.frame for skill in skills if skill.motion),
            *self.tf.static,
            self.tf.fixed_frame,
        ]
        return list(dict.fromkeys(filter(None, frames)))

    @cached_property
    def static_transforms(self) -> TransformBuffer:
        """The frames under `tf.static` alone."""
        buffer = self.tf.create_buffer(lambda: 0.0)
        buffer.fix_hint = "" if self.uses_tf else "Declare it under tf.static, or set tf.listen to true"
        return buffer

    @cached_property
    def tf_sources(self) -> dict[str, TfSource]:
        """The frames of each variable that is read from tf, by state key."""
        return {
            key: TfSource(**{role: frame.replace("{member}", str(member)) for role, frame in variable.tf})
            for name, variable in self.state.items()
            if variable.tf
            for key, member in self.iter_members(name)
        }

    def find_id_inputs(self, skill: Skill) -> list[str]:
        """Return the inputs that identify an object with a pose: `id`, `..._id`, or named like such an output."""
        ids = self._pose_id_names
        return [
            name
            for name, declared in skill.input_schema.items()
            if ids and declared.type in {"string", "integer"} and not declared.has_poses
            if name == "id" or name.endswith("_id") or (name in ids and not declared.enum)
        ]

    @cached_property
    def _pose_id_names(self) -> set[str]:
        schemas = [skill.output_schema for skill in self.skills.values()]
        names = set()
        for fields in schemas:  # A worklist: nested objects are appended to it.
            schemas += [
                nested_fields for declared in fields.values() if (nested_fields := (declared.items or declared).fields)
            ]
            if any(declared.type == "pose" for declared in fields.values()):
                names |= {name for name, declared in fields.items() if declared.type in {"string", "integer"}}
        return names

    def get_initial_state(self) -> dict[str, Value]:
        return dict(self._initial_state)

    @cached_property
    def _initial_state(self) -> State:
        return {
            key: ValueValidator().validate_value(value, variable, key)
            for name, variable in self.state.items()
            for key, member in self.iter_members(name)
            if (value := variable.get_initial_value(member)) is not UNKNOWN
        }

    def validate_state(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Validate user-supplied values, and return them by state key. Raises InvalidError.

        `open[fridge]` and `open.fridge` are accepted for the key `open['fridge']`.
        """
        keys = {re.sub(r"\W+", " ", key).strip(): key for key in self.variables_by_key} if values else {}
        validator, validated = ValueValidator(), {}
        for name, value in values.items():
            key = name if name in self.variables_by_key else keys.get(re.sub(r"\W+", " ", name).strip())
            if key is None:
                message = f"{name} is not a state variable; {suggest_name(name, self.variables_by_key)}"
                validator.diagnostics.append(Diagnostic("undefined_reference", message))
            else:
                validated[key] = validator.validate_value(value, self.variables_by_key[key], key)
        if validator.diagnostics:
            raise InvalidError(*validator.diagnostics)
        return validated

    def serialise_state(self, state: State) -> dict[str, Value]:
        """Convert `state` for JSON output: a `per` variable is a mapping by member, and an unknown value is null."""
        return {
            name: {member: state.get(key) for key, member in self.iter_members(name)}
            if variable.per
            else state.get(name)
            for name, variable in self.state.items()
        }
