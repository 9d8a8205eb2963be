"""The scenario file: a script of the simulator's initial state, results, durations and sensor events."""

import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, PlainValidator, model_validator

from bt_agent.diagnostics import MAX_DIAGNOSTICS, Diagnostic, DiagnosticCode, InvalidError, suggest_name
from bt_agent.documents.model import Location, StrictModel, format_location, parse_model
from bt_agent.documents.reader import find_line, read_document
from bt_agent.expressions.poses import Pose
from bt_agent.expressions.types import Frame, ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Value, format_truncated
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.manifest.transforms import MAX_FRAMES, FramePose
from bt_agent.robots.sim.frames import SimFrames

MAX_ITEMS = 10_000
MAX_SECONDS = 31 * 86_400
# The key of a scripted result that fails the call, unless the skill has an output of this name.
FAILURE_KEY = "failure"

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKDAY_INDICES = {name[:length]: index for index, name in enumerate(_WEEKDAYS) for length in (3, None)}
_START_TIME = re.compile(rf"(?:({'|'.join(_WEEKDAY_INDICES)}) +)?([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?")


def parse_duration(data: Any) -> float:
    validator = ValueValidator()
    seconds = validator.validate_value(data, ValueType(type="number", units="s", min=0, max=MAX_SECONDS), "The time")
    if validator.diagnostics:
        raise ValueError(validator.diagnostics[0].message)
    return float(seconds)


def _parse_start_time(data: Any) -> datetime:
    """Return that local time in the first week of 2024, which starts on a Monday."""
    match = _START_TIME.fullmatch(data.strip().lower()) if isinstance(data, str) else None
    if not match:
        raise ValueError(f"start_time is {format_truncated(data)}. Write a 24-hour time, as 08:30 or saturday 22:00")
    weekday, *clock = match.groups()
    hour, minute, second = (int(part or 0) for part in clock)
    return datetime(2024, 1, 1 + _WEEKDAY_INDICES.get(weekday, 0), hour, minute, second).astimezone()


Count = Annotated[int, Field(ge=0)]
# Seconds, or a time with units such as `2 min`.
Duration = Annotated[float, PlainValidator(parse_duration, json_schema_input_type=float | str)]


class ScriptedFailure(StrictModel):
    """The failure of a scripted call. Its short form is the `code`."""

    short_form_types = ("string", "integer")

    code: str = Field("failed", min_length=1)
    stage: str | None = None
    message: str | None = None

    @classmethod
    def expand_short_form(cls, data: Any) -> Any:
        data = data if isinstance(data, dict) else {"code": data}
        return data | {"code": str(data["code"])} if type(data.get("code")) is int else data


class SensorEvent(StrictModel):
    """A change of sensed state or of frames, `after` seconds from the start of the first run. Null mutes a frame."""

    model_config = ConfigDict(json_schema_extra={"minProperties": 2})

    after: Duration
    values: dict[str, Value] = Field(alias="set", default_factory=dict)
    frames: dict[Frame, FramePose | None] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_changes(self) -> Self:
        if not (self.values or self.frames):
            raise ValueError("An event changes nothing. Give it set or frames")
        return self


class Scenario(StrictModel):
    """A script for the simulator."""

    state: dict[str, Value] = Field(default_factory=dict)
    frames: dict[Frame, FramePose] = Field(default_factory=dict)
    start_time: Annotated[datetime | None, PlainValidator(_parse_start_time, json_schema_input_type=str)] = None
    outputs: dict[str, Annotated[list[dict[str, Value]], Field(min_length=1, max_length=MAX_ITEMS)]] = Field(
        default_factory=dict
    )
    fail: dict[str, Count | None] = Field(default_factory=dict)
    durations: dict[str, Duration] = Field(default_factory=dict)
    events: list[SensorEvent] = Field(default_factory=list, max_length=MAX_ITEMS)

    def apply_defaults(self, defaults: "Scenario") -> Self:
        """Return a copy that takes from `defaults` each entry that it lacks, and has the events of both."""
        mappings = {
            key: getattr(defaults, key) | getattr(self, key)
            for key in ("state", "frames", "outputs", "fail", "durations")
        }
        others = {"start_time": self.start_time or defaults.start_time, "events": defaults.events + self.events}
        return self.model_copy(update=mappings | others)


class ScenarioFile(Scenario):
    """A script of the simulator's initial state, results, durations and sensor events."""

    version: Literal[1] = 1
    description: str = ""


type ScenarioSource = Scenario | str | Path | Mapping[str, Value]


def load_scenario(source: ScenarioSource, manifest: Manifest) -> Scenario:
    """Load a scenario from a file or a mapping, and normalise it for `manifest`. Raises InvalidError."""
    file = str(source) if isinstance(source, str | Path) else None
    document = read_document(Path(file)) if file is not None else source
    if document is None:
        raise InvalidError(Diagnostic("syntax", "The file is empty. Give it outputs, events or state.", file, 1))
    scenario = source if isinstance(source, Scenario) else parse_model(ScenarioFile, document, file)
    checker = ScenarioChecker(manifest, document, file)
    scenario = checker.normalise_scenario(scenario, ())
    if checker.diagnostics:
        raise InvalidError(*checker.diagnostics)
    return scenario


class ScenarioChecker:
    """Normalises the scenarios in `document`, and collects their errors against `manifest` in `diagnostics`.

    Raises InvalidError once there are `MAX_DIAGNOSTICS`.
    """

    def __init__(self, manifest: Manifest, document: Value, file: str | None) -> None:
        self.manifest = manifest
        self.diagnostics: list[Diagnostic] = []
        self._document, self._file = document, file

    def normalise_scenario[S: Scenario](self, scenario: S, location: Location) -> S:
        """Return `scenario` with state keys, resolved aliases, declared units and `ScriptedFailure`s."""
        for key in ("fail", "durations"):
            for name in getattr(scenario, key):
                self.find_skill(name, (*location, key, name))
        for name in (name for name, seconds in scenario.durations.items() if seconds == 0):
            self.add_error("out_of_range", f"The duration of {name} must be above 0.", (*location, "durations", name))
        outputs = {
            name: [
                self._normalise_result(skill, result, (*location, "outputs", name, index))
                for index, result in enumerate(results)
            ]
            for name, results in scenario.outputs.items()
            if (skill := self.find_skill(name, (*location, "outputs", name)))
        }
        events = [
            self._normalise_event(event, (*location, "events", index, "set"))
            for index, event in enumerate(scenario.events)
        ]
        self._check_frames(scenario, location)
        state = self._normalise_state(scenario.state, (*location, "state"))
        return scenario.model_copy(update={"state": state, "outputs": outputs, "events": events})

    def find_skill(self, name: str, location: Location) -> Skill | None:
        """Return the skill `name`, or add an error."""
        skills = self.manifest.skills
        if name not in skills:
            message = f"{name} is not a skill of {self.manifest.robot}; {suggest_name(name, skills)}"
            self.add_error("unknown_skill", message, location)
        return skills.get(name)

    def add_error(self, code: DiagnosticCode, message: str, location: Location) -> None:
        line = find_line(self._document, location) if self._file else None
        self.diagnostics.append(Diagnostic(code, message, self._file, line, format_location(location)))
        if len(self.diagnostics) >= MAX_DIAGNOSTICS:
            raise InvalidError(*self.diagnostics)

    def add_errors(self, diagnostics: list[Diagnostic] | tuple[Diagnostic, ...], location: Location) -> None:
        for diagnostic in diagnostics:
            self.add_error(diagnostic.code, diagnostic.message, location)

    def _check_frames(self, scenario: Scenario, location: Location) -> None:
        """Apply the scenario's frames in order, to find each change that could have no effect or makes a cycle."""
        frames = SimFrames(self.manifest)
        events = sorted(enumerate(scenario.events), key=lambda item: item[1].after)
        changes: list[tuple[Location, Mapping[str, Pose | None]]] = [(location, scenario.frames)]
        changes += [((*location, "events", index), event.frames) for index, event in events]
        for parent_location, poses in changes:
            for frame, pose in poses.items():
                frame_location = (*parent_location, "frames", frame)
                if frame in self.manifest.tf.static:
                    self.add_error("wrong_type", f"{frame} is under tf.static, so it cannot change.", frame_location)
                elif pose and frame in frames.buffer.list_ancestors(pose["frame"]):
                    message = f"{frame} would be its own ancestor. Give it another frame than {pose['frame']}."
                    self.add_error("syntax", message, frame_location)
                elif not (pose or frame in frames.published):
                    message = (
                        f"{frame} is not published, so it cannot be muted; {suggest_name(frame, frames.published)}"
                    )
                    self.add_error("undefined_reference", message, frame_location)
                else:
                    frames.set_poses({frame: pose})
                if len(frames.published) > MAX_FRAMES:
                    self.add_error("too_large", f"There are over {MAX_FRAMES:,} frames. Remove some.", frame_location)
                    return

    def _normalise_state(self, values: Mapping[str, Value], location: Location) -> dict[str, Value]:
        state: dict[str, Value] = {}
        for name, value in values.items():
            try:
                state |= self.manifest.validate_state({name: value})
            except InvalidError as error:
                self.add_errors(error.diagnostics, (*location, name))
        return state

    def _normalise_event(self, event: SensorEvent, location: Location) -> SensorEvent:
        values = self._normalise_state(event.values, location)
        for key in (key for key in values if not self.manifest.variables_by_key[key].is_sensed):
            message = f"{key} is not sensed state, so no event can change it. Set its initial value under state."
            self.add_error("wrong_type", message, (*location, key))
        return event.model_copy(update={"values": values})

    def _normalise_result(self, skill: Skill, result: dict[str, Value], location: Location) -> dict[str, Value]:
        schema = skill.output_schema
        if FAILURE_KEY in result and FAILURE_KEY not in schema:
            return {FAILURE_KEY: self._parse_failure(result, location)}
        outputs = {}
        for name, value in result.items():
            if name in schema:
                validator = ValueValidator()
                outputs[name] = validator.validate_value(value, schema[name], name)
                self.add_errors(validator.diagnostics, (*location, name))
            else:
                message = f"{skill.name} has no output {name}; {suggest_name(name, [*schema, FAILURE_KEY])}"
                self.add_error("unknown_argument", message, (*location, name))
        return outputs

    def _parse_failure(self, result: dict[str, Value], location: Location) -> ScriptedFailure | None:
        for name in result.keys() - {FAILURE_KEY}:
            message = f"{name} cannot stand beside failure. Write failure: {{code, stage, message}}, with no outputs."
            self.add_error("syntax", message, (*location, name))
        failure = {} if result[FAILURE_KEY] is None else result[FAILURE_KEY]
        try:
            return failure if isinstance(failure, ScriptedFailure) else parse_model(ScriptedFailure, failure, None)
        except InvalidError as error:
            self.add_errors(error.diagnostics, (*location, FAILURE_KEY))
            return None
