"""Convert a Python skill's declaration and arguments for the worker, and its result for the executor."""

import json
import logging
from collections.abc import Mapping
from functools import cached_property

from bt_agent.diagnostics import format_list, suggest_name
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.expressions.values import Value, format_truncated, is_number
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.mapping.calls import CallMapping
from bt_agent.robots.mapping.failures import build_failure
from bt_agent.robots.mapping.schema import JSON
from bt_agent.robots.protocol import Ended, Failure
from bt_agent.robots.python.messages import CallCancelled, CallEnd, CallFailed, SkillSpec, ValueSpec

logger = logging.getLogger(__name__)

_PYTHON_TYPES = {"string": str, "boolean": bool, "integer": int, "number": float, "list": list}
_SUCCESS_KEYS = ("success", "ok")


class PythonMapping:
    def __init__(self, manifest: Manifest, skill: Skill) -> None:
        self._manifest, self._skill = manifest, skill
        self.spec = SkillSpec(
            skill.name,
            skill.interface.name,
            {name: _to_value_spec(declared) for name, declared in skill.input_schema.items()},
            list(skill.output_schema),
            [name for name, declared in skill.output_schema.items() if declared.is_required],
            skill.poll_period,
        )

    def encode_arguments(self, args: Mapping[str, Value]) -> dict[str, Value]:
        """Return plain values. Raises MappingError if that would lose a coordinate's frame or an orientation's tilt."""
        values = json.loads(self._json_mapping.encode_request(args)["args_json"])
        schema = self._skill.input_schema
        return {name: _convert_numbers(value, schema[name]) for name, value in values.items() if name in schema}

    def decode_result(self, end: CallEnd) -> Ended:
        if isinstance(end, CallCancelled):
            return Ended(end.goal, "cancelled")
        if isinstance(end, CallFailed):
            logger.debug("%s failed. %s", self._skill.name, end.traceback or end.message)
            return Ended(end.goal, "failed", failure=Failure(end.message, end.code))
        target = self.spec.target
        try:
            result = json.loads(end.result_json)
        except ValueError as error:  # An integer has too many digits.
            return Ended(
                end.goal, "failed", failure=Failure(f"The result of {target} is invalid: {error}", "bad_result")
            )
        if result is False:
            return Ended(end.goal, "failed", failure=Failure(f"{target} returned False."))
        outputs = {} if result is None or result is True else result
        if isinstance(outputs, dict) and not all(outputs.get(key, True) for key in _SUCCESS_KEYS):
            return Ended(end.goal, "failed", outputs, build_failure(target, outputs, None, "failed"))
        if errors := self._find_output_errors(outputs):
            message = f"{target} returned {format_truncated(result)}. {' '.join(errors[:3])}"
            return Ended(end.goal, "failed", failure=Failure(message, "bad_result"))
        return Ended(end.goal, "succeeded", outputs)

    @cached_property
    def _json_mapping(self) -> CallMapping:
        interface = self._skill.interface.model_copy(update={"encoding": "json"})
        skill = self._skill.model_copy(update={"interface": interface, "output_schema": {}})
        return CallMapping(self._manifest, skill, JSON)

    def _find_output_errors(self, outputs: Value) -> list[str]:
        schema, validator = self._skill.output_schema, ValueValidator()
        if not isinstance(outputs, dict):
            return [f"Return {f'a mapping with {format_list(schema)}' if schema else 'None'}, or raise an exception."]
        validator.validate_fields(outputs, schema)
        undeclared_names = [name for name in outputs if name not in schema and name not in _SUCCESS_KEYS]
        return [
            *(f"{name[:80]} is not in output_schema; {suggest_name(name, schema)}" for name in undeclared_names[:3]),
            *(f"The output {error.message}" for error in validator.diagnostics if error.code != "unknown_argument"),
        ]


def _to_value_spec(declared: ValueType) -> ValueSpec:
    return ValueSpec(
        _PYTHON_TYPES.get(declared.type, dict),
        declared.optional and declared.default is None,
        tuple(declared.enum or ()),
        _to_value_spec(declared.items) if declared.items else None,
    )


def _convert_numbers(value: Value, declared: ValueType | None) -> Value:
    """Return `value` with a float for each `number`, and an int for each `integer`."""
    if declared and isinstance(value, list):
        return [_convert_numbers(item, declared.items) for item in value]
    if declared and isinstance(value, dict):
        return {name: _convert_numbers(item, declared.field_types.get(name)) for name, item in value.items()}
    return _PYTHON_TYPES[declared.type](value) if declared and is_number(value) else value
