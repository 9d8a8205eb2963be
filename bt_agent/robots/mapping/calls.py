"""Encode one skill's request, and decode its feedback and result."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Literal
from uuid import UUID

from bt_agent.expressions.frames import Coordinate, find_instances
from bt_agent.expressions.templates import Formula, find_references, map_placeholders, substitute_references
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Reference, Scope, Template, Value
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.mapping.decode import Decoder, build_field_decoder
from bt_agent.robots.mapping.encode import encode_value, mark_poses
from bt_agent.robots.mapping.failures import build_failure
from bt_agent.robots.mapping.formulas import FormulaError, evaluate_formula, get_input_type
from bt_agent.robots.mapping.headers import write_frames
from bt_agent.robots.mapping.orientation import TiltedYaw, require_planar
from bt_agent.robots.mapping.schema import (
    JSON,
    MappingError,
    MessageSchema,
    get_at_path,
    parse_path,
    set_at_path,
)
from bt_agent.robots.mapping.success import ResultError, SuccessCriterion
from bt_agent.robots.mapping.value_mapping import ValueMapping, build_value_mapping, parse_part_paths, select_part
from bt_agent.robots.protocol import Ended, Failure, Feedback

# The interface types that `encoding: json` implies.
GENERIC_TYPES = {
    "action": "bt_agent_interfaces/action/Skill",
    "service": "bt_agent_interfaces/srv/CallSkill",
    "topic": "std_msgs/msg/String",
}
EMPTY_SCHEMA = MessageSchema("std_msgs/Empty")

# The values of action_msgs/GoalStatus that a result can carry. A service's response counts as SUCCEEDED.
UNKNOWN, SUCCEEDED, CANCELED, ABORTED = 0, 4, 5, 6
_STATUS_CODES = {SUCCEEDED: "failed", CANCELED: "cancelled", ABORTED: "aborted"}
_SUCCESS_IS_FALSE = ResultError("success is false")


class CallMapping:
    """Raises MappingError, naming the field, if the skill does not fit these messages."""

    def __init__(
        self,
        manifest: Manifest,
        skill: Skill,
        request: MessageSchema,
        result: MessageSchema = EMPTY_SCHEMA,
        feedback: MessageSchema = EMPTY_SCHEMA,
    ) -> None:
        self.skill = skill
        self.is_json = skill.interface.encoding == "json" or request.fields.keys() == {"skill_name", "args_json"}
        if self.is_json:
            for name in ("data",) if skill.interface.type == "topic" else ("skill_name", "args_json"):
                request.get_field((name,))
        self.request_schema = JSON if self.is_json else request
        self.result_schema = JSON if self.is_json else result
        self.frame = get_default_frame(manifest, skill)
        # The gate has checked a pose with no frame in the frame of its zones, so no `request` may give it another.
        self._zone_frame = next((zone.frame for zone in manifest.get_zones(skill).values()), "")
        self.templates = _build_templates(skill, self.request_schema)
        self.feedback_paths = {key: key for key in ("stage", "progress", "message") if key in feedback.fields}
        self.feedback_paths |= {str(key): path for key, path in skill.interface.feedback.items()}
        self.outputs = dict(self._build_output_mappings())
        self._decoders_by_feedback_key = dict(self._build_feedback_decoders(feedback))
        with _prefix_errors("interface.success"):
            self.criterion = SuccessCriterion(skill, self.result_schema)
        self._yaw_only_poses = _find_yaw_only_poses(self.templates, skill)
        for args in _generate_sample_arguments(skill):
            with suppress(FormulaError):  # A sample may be a divisor of 0.
                self.encode_request(args)

    def encode_request(self, args: Mapping[str, Value]) -> Value:
        """Return the request data. An optional input with no value leaves its field at the default."""
        scope = self._build_scope(args)

        def evaluate_placeholder(placeholder: Reference | Formula) -> Template:
            if isinstance(placeholder, Formula):
                return evaluate_formula(placeholder, self.skill, scope)
            return substitute_references(placeholder, scope)

        data: Value = {}
        for text, template in self.templates.items():
            path = parse_path(text)
            with _prefix_errors(f"request field {text}"):
                value = map_placeholders(template, evaluate_placeholder)
                schema = self.request_schema.get_field(path)
                if unresolved := next(find_references(value), None):
                    if not get_input_type(unresolved, self.skill).optional:
                        raise MappingError(f"{unresolved} has no value")
                    value = _remove_references(value)
                if value is not None:
                    data = set_at_path(data, path, encode_value(value, schema))
        data = write_frames(data, self.request_schema, self.frame)
        if not self.is_json:
            return data
        if self.skill.interface.type == "topic":
            return {"data": json.dumps(data)}
        return {"skill_name": self.skill.name, "args_json": json.dumps(data)}

    def decode_feedback(self, goal: UUID, data: Value) -> Feedback:
        """Decode a feedback message. A progress above 1 is a percentage."""
        fields = {key: decode(data) for key, decode in self._decoders_by_feedback_key.items()}
        progress = fields.get("progress")
        if progress is not None:
            progress = min(max(progress / 100 if progress > 1 else progress, 0), 1) if math.isfinite(progress) else None
        return Feedback(goal, fields.get("stage") or None, progress, fields.get("message") or None)

    def decode_result(self, goal: UUID, data: Value, status: int = SUCCEEDED) -> Ended:
        """Decode a result. The server's outcome is kept even if the outputs cannot be parsed."""
        parse_failure = error = None
        if self.is_json:
            envelope = data
            try:
                data = {**json.loads(envelope.get("data_json") or "{}")}
            except (ValueError, TypeError, RecursionError):
                data = {}
                parse_failure = Failure(
                    f"{self.skill.interface.name} gave data_json that is no JSON object", "bad_result"
                )
            data = {"success": envelope.get("success")} | data
            data |= {"reason": envelope["reason"]} if envelope.get("reason") else {}
            if envelope.get("success") is False:
                data["success"], error = False, _SUCCESS_IS_FALSE
        outputs = {
            name: value for name, output in self.outputs.items() if (value := output.decode_value(data)) is not None
        }
        if self.skill.interface.success is None and (data | outputs).get("success") is False:
            error = _SUCCESS_IS_FALSE
        error = self.criterion.find_error(data) or error
        if status == SUCCEEDED and error is None:
            return Ended(goal, "succeeded", outputs, parse_failure)
        server = self.skill.interface.name
        if status not in _STATUS_CODES:
            failure = Failure(f"{server} does not know how the goal ended. It may have restarted", "unknown_goal")
        else:
            failure = build_failure(server, data | outputs, error, _STATUS_CODES[status])
        outcome: Literal["cancelled", "failed"] = "cancelled" if status == CANCELED else "failed"
        return Ended(goal, outcome, outputs, failure)

    def _build_scope(self, args: Mapping[str, Value]) -> Scope:
        """Mark the poses in `args`. Raise MappingError if the request would send an orientation without its tilt."""
        for name, value in args.items():
            if (yaw := next(find_instances(value, TiltedYaw), None)) is not None:
                raise MappingError(
                    f"{name} has the yaw of an orientation that is tilted by {yaw.tilt:.3g} rad. "
                    "Declare the output that gave it as a pose, or as an object with roll, pitch and yaw"
                )
        inputs = self.skill.input_schema
        scope = {name: mark_poses(args.get(name), declared, self._zone_frame) for name, declared in inputs.items()}
        for reference in self._yaw_only_poses:
            if isinstance(pose := reference.get_value(scope), dict):
                require_planar(pose)
        # One coordinate alone is a length or an angle. Two or more are a position, which keeps its frame.
        coordinates = {name: float(value) for name, value in scope.items() if isinstance(value, Coordinate)}
        return scope | coordinates if len(coordinates) == 1 else scope

    def _build_output_mappings(self) -> Iterator[tuple[str, ValueMapping]]:
        """Yield a mapping for each output. A missing field is an error, unless the output is optional and unmapped."""
        response = parse_part_paths(self.skill.interface.response)
        for name, declared in self.skill.output_schema.items():
            paths = select_part(response, name)
            absent = self.result_schema is not JSON and name not in self.result_schema.fields
            if absent and not paths and (declared.optional or name == "success"):
                continue
            with _prefix_errors(f"output {name}"):
                yield name, build_value_mapping(paths, (name,), self.result_schema, declared)

    def _build_feedback_decoders(self, schema: MessageSchema) -> Iterator[tuple[str, Decoder]]:
        for key, path in self.feedback_paths.items():
            with _prefix_errors(f"feedback {key}"):
                schema.get_field(parse_path(path))
                try:
                    yield (
                        key,
                        build_field_decoder(path, schema, ValueType(type="number" if key == "progress" else "string")),
                    )
                except MappingError:
                    if key != "progress":
                        yield key, _build_label_decoder(path)
                    elif key in self.skill.interface.feedback:
                        raise


@contextmanager
def _prefix_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except MappingError as error:
        raise type(error)(f"{subject}: {error}") from None


def _build_label_decoder(path: str) -> Decoder:
    """Return a decoder that formats a non-text field, as in `distance_remaining 3.2`."""

    def format_field(data: Value) -> str:
        value = get_at_path(data, parse_path(path))
        return f"{path} {value:.3g}" if isinstance(value, float) else f"{path} {value}"

    return format_field


def _find_yaw_only_poses(templates: Template, skill: Skill) -> list[Reference]:
    """Return the poses of which the request reads `yaw`, but not both `roll` and `pitch`."""
    references = set(find_references(templates))
    parents = [Reference(it.name, it.fields[:-1]) for it in references if it.fields[-1:] == ("yaw",)]
    return [
        pose
        for pose in parents
        if get_input_type(pose, skill).type == "pose"
        if not references >= {Reference(pose.name, (*pose.fields, angle)) for angle in ("roll", "pitch")}
    ]


def get_default_frame(manifest: Manifest, skill: Skill) -> str:
    """Return the frame in which the server reads a pose that is under no header."""
    declared_frames = (declared.pose_frame for declared in skill.pose_inputs.values())
    zone_frames = (zone.frame for zone in (*manifest.get_zones(skill).values(), *manifest.zones.values()))
    return next(filter(None, [*declared_frames, *zone_frames]), "map")


def _build_templates(skill: Skill, schema: MessageSchema) -> dict[str, Template]:
    """Merge the manifest's `request` with the other inputs, by name. A sole input fills a wrapper or pose message."""
    explicit = {path: template for path, template in skill.interface.request.items() if path not in skill.unsent_inputs}
    mapped = {reference.name for reference in find_references(explicit)}.union(skill.unsent_inputs)
    unmapped = [name for name in skill.input_schema if name not in mapped]
    if schema is not JSON and not schema.fields:
        return explicit
    if schema is not JSON and not explicit and len(unmapped) == 1 and unmapped[0] not in schema.fields:
        only_input = skill.input_schema[unmapped[0]]
        if schema.payload or only_input.type == "pose":
            return {".": Reference(unmapped[0])}
    for name in unmapped:
        try:
            schema.get_field((name,))
        except MappingError as error:
            fix_hint = f"Under request, write FIELD: ${name}, or {name}: null if the server does not need it."
            raise MappingError(f"input {name}: {error} {fix_hint}") from None
    # Wider fields come first, so that a `frame_id` written beside a pose is never overwritten by the pose's default.
    templates = {name: Reference(name) for name in unmapped} | explicit
    return dict(sorted(templates.items(), key=lambda entry: len(parse_path(entry[0]))))


def _remove_references(value: Template) -> Value:
    if isinstance(value, dict):
        return {key: _remove_references(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_remove_references(item) for item in value]
    return None if isinstance(value, Reference) else value


def _generate_sample_arguments(skill: Skill) -> Iterator[dict[str, Value]]:
    """Yield arguments that cover every input and enum value, so that a type error is found before a run."""
    args = {name: sample_value(declared) for name, declared in skill.input_schema.items()}
    yield args
    for name, declared in skill.input_schema.items():
        yield from (args | {name: choice} for choice in (declared.enum or [])[1:])


def sample_value(declared: ValueType) -> Value:
    if declared.enum:
        return declared.enum[0]
    if declared.items:
        return [sample_value(declared.items)] * min(declared.max_items or 1, 64)
    if declared.type in {"pose", "object"}:
        return {name: sample_value(part) for name, part in declared.field_types.items()}
    candidates = (
        declared.default,
        declared.example,
        declared.min,
        {"string": "", "boolean": False}.get(declared.type, 0),
    )
    return next(value for value in candidates if value is not None)
