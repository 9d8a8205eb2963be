"""The server's side of a mapping, for the simulator: decode requests, and encode results and feedback."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import islice, product

from bt_agent.expressions.poses import POSE
from bt_agent.expressions.templates import Formula, find_references
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Reference, Template, Value, is_number
from bt_agent.robots.mapping.calls import CallMapping, sample_value
from bt_agent.robots.mapping.decode import build_field_decoder
from bt_agent.robots.mapping.encode import encode_value
from bt_agent.robots.mapping.formulas import get_input_type, solve_formula
from bt_agent.robots.mapping.headers import write_frames
from bt_agent.robots.mapping.schema import (
    JSON,
    FieldPath,
    MappingError,
    MessageSchema,
    get_at_path,
    parse_path,
    set_at_path,
)
from bt_agent.robots.protocol import Ended, Feedback

_MAX_ASSIGNMENTS = 10_000


def decode_arguments(mapping: CallMapping, data: Value) -> dict[str, Value] | None:
    """Return the arguments that `mapping` encodes as `data`, or None if there are none.

    An input gets a sample value if it is not sent, or if only a formula that cannot be inverted reads it.
    """
    skill = mapping.skill
    try:
        if mapping.is_json:
            if data.get("skill_name", skill.name) != skill.name:
                return None
            data = json.loads(data.get("args_json", data.get("data")) or "{}")
        values: Value = {}
        for text, template in mapping.templates.items():
            for path, part in _iterate_leaves(parse_path(text), template):
                schema, request_value = mapping.request_schema.get_field(path), get_at_path(data, path)
                if isinstance(part, Formula):
                    for reference in find_references(part):
                        value = solve_formula(part, skill, request_value)
                        value = sample_value(get_input_type(reference, skill)) if value is None else value
                        if get_at_path(values, input_path := (reference.name, *reference.fields)) is None:
                            values = set_at_path(values, input_path, value)
                elif not isinstance(part, Reference):
                    if part is not None and not _is_subset(encode_value(part, schema), request_value):
                        return None
                elif (
                    value := _decode_field(data, path, mapping.request_schema, get_input_type(part, skill))
                ) is not None:
                    values = set_at_path(values, (part.name, *part.fields), value)
        resolved = {name: _restore_member_names(value, skill.input_schema[name]) for name, value in values.items()}
    except (ValueError, RecursionError):
        return None
    validator = ValueValidator()
    samples = {name: sample_value(skill.input_schema[name]) for name in skill.unsent_inputs}
    args = validator.validate_fields(samples | resolved, skill.input_schema)
    return None if validator.diagnostics else args


def encode_result(mapping: CallMapping, ended: Ended) -> Value:
    """Encode `ended` as a result or response, omitting what its fields cannot hold."""
    data: Value = {}
    for name, output in mapping.outputs.items():
        if (value := ended.outputs.get(name)) is not None:
            with suppress(MappingError):
                data = output.write_value(data, value)
    succeeded = ended.outcome == "succeeded"
    fields: dict[str, Value] = {mapping.skill.interface.response.get("success", "success"): succeeded}
    if failure := ended.failure:
        fields |= {key: list(part) if isinstance(part, tuple) else part for key, part in asdict(failure).items()}
        fields |= {"reason": fields.pop("code")} | ({} if mapping.is_json else {"error_msg": failure.message})
    data = set_at_path(data, (), _encode_fields(fields, mapping.result_schema))
    # An action's status reports a failure by itself.
    if succeeded or (mapping.skill.interface.type == "service" and not mapping.is_json):
        data = _set_outcome(data, mapping, succeeded)
    with suppress(MappingError):
        data = write_frames(data, mapping.result_schema, mapping.frame)
    if mapping.is_json:
        return {"success": succeeded, "reason": failure.code if failure else "", "data_json": json.dumps(data)}
    return data


def encode_feedback(mapping: CallMapping, schema: MessageSchema, event: Feedback) -> Value:
    return _encode_fields({path: getattr(event, key) for key, path in mapping.feedback_paths.items()}, schema)


def _set_outcome(data: Value, mapping: CallMapping, succeeded: bool) -> Value:
    """Set the fields that the success criterion reads so that they report the outcome. Prefer their present values."""
    choices = [
        [
            (path, value)
            for value in (get_at_path(data, path), *_encode_each(values, mapping.result_schema.get_field(path)))
            if value is not None
        ]
        for path, values in mapping.criterion.get_candidates().items()
    ]
    for assignment in islice(product(*filter(None, choices)), _MAX_ASSIGNMENTS):
        candidate = data
        for path, value in assignment:
            candidate = set_at_path(candidate, path, value)
        if (mapping.criterion.find_error(candidate) is None) == succeeded:
            return candidate
    return data


def _encode_each(values: list[Value], schema: MessageSchema) -> Iterator[Value]:
    for value in values:
        with suppress(MappingError):
            yield encode_value(value, schema)


def _encode_fields(values: Mapping[str, Value], schema: MessageSchema) -> Value:
    data: Value = {}
    for text, value in values.items():
        with suppress(MappingError):
            path = parse_path(text)
            data = data if value is None else set_at_path(data, path, encode_value(value, schema.get_field(path)))
    return data


def _iterate_leaves(path: FieldPath, template: Template) -> Iterator[tuple[FieldPath, Template]]:
    if isinstance(template, dict | list):
        for step, part in template.items() if isinstance(template, dict) else enumerate(template):
            yield from _iterate_leaves((*path, step), part)
    else:
        yield path, template


def _decode_field(data: Value, path: FieldPath, request: MessageSchema, declared: ValueType) -> Value:
    """Decode the field at `path`. For an optional input, the field's default value decodes as None."""
    schema = request.get_field(path)
    if (schema.item or schema).is_message and (declared.items or declared).members and declared.has_poses:
        with suppress(MappingError):
            poses = build_field_decoder(path, request, ValueType(type="list", items=POSE) if declared.items else POSE)(
                data
            )
            return poses and ([{"pose": pose} for pose in poses] if declared.items else {"pose": poses})
    value = build_field_decoder(path, request, declared)(data)
    return None if declared.optional and not value and schema is not JSON else value


def _restore_member_names(value: Value, declared: ValueType) -> Value:
    """Replace each pose, or set of joint positions, in `value` with the name of the member that has it."""
    if declared.items and isinstance(value, list):
        return [_restore_member_names(item, declared.items) for item in value]
    if not (declared.members and isinstance(value, dict)):
        return value
    pose, joints = value.get("pose", {}), value.get("joints")
    matches = (
        member.name
        for member in declared.members.values()
        if (member.pose and _is_subset({axis: member.pose[axis] for axis in "xy"}, pose))
        or (joints and _is_subset(joints, member.joints))
    )
    return value.get("name") or next(matches, value)


def _is_subset(part: Value, whole: Value) -> bool:
    if isinstance(part, dict):
        return all(_is_subset(value, get_at_path(whole, (key,))) for key, value in part.items())
    return math.isclose(part, whole, abs_tol=1e-4) if is_number(part) and is_number(whole) else bool(part == whole)
