"""Whether a result reports success: by `interface.success`, or else by the ROS conventions."""

from dataclasses import dataclass

from bt_agent.expressions.values import Value, format_value, is_number
from bt_agent.manifest.skills import Skill
from bt_agent.robots.mapping.conventions import EACH_ITEM, find_indicators
from bt_agent.robots.mapping.result_condition import ResultCondition, get_sample_values
from bt_agent.robots.mapping.schema import JSON, FieldPath, MappingError, MessageSchema, format_path, get_at_path


@dataclass(frozen=True, slots=True)
class ResultError:
    """Why a result is a failure. `path` is the field that says so, and `code` the name of its constant."""

    description: str
    path: FieldPath = ()
    code: str | None = None


class SuccessCriterion:
    """Raises MappingError if the skill's `success` does not fit the result's `schema`, or is required and missing."""

    def __init__(self, skill: Skill, schema: MessageSchema) -> None:
        self._schema = schema
        self._condition = None if skill.interface.success is None else ResultCondition(skill.interface.success, schema)
        # A `bool result` that is an output is the answer to a query.
        is_query = "result" in {skill.interface.response.get(name, name) for name in skill.output_schema}
        indicators = [
            indicator
            for indicator in find_indicators(schema)
            if not (is_query and indicator.path == ("result",) and indicator.schema.type == "bool")
        ]
        if not self._condition and (ambiguous := next((it for it in indicators if not it.expected), None)):
            field = format_path(ambiguous.path)
            raise MappingError(f"no constant of {field} is named like a success. Set it to `{field} == CONSTANT`")
        # Codes come before flags, as they name the cause.
        self._indicators = sorted((it for it in indicators if it.expected), key=lambda it: it.schema.type == "bool")

    def find_error(self, data: Value) -> ResultError | None:
        """Return None if `data` reports success."""
        path = next(filter(None, (indicator.find_violation(data) for indicator in self._indicators)), ())
        if self._condition is None:
            return ResultError(self._describe_field(path, data), path, self._get_code(path, data)) if path else None
        if self._condition.is_satisfied(data):
            return None
        fields = ", ".join(self._describe_field(field, data) for field in self._condition.paths)
        path = self._condition.find_mismatched_code(data) or path
        return ResultError(f"{fields}, but success requires {self._condition}", path, self._get_code(path, data))

    def get_candidates(self) -> dict[FieldPath, list[Value]]:
        """Return the fields that decide the outcome, each with values that cover both outcomes, for a simulator."""
        if self._condition:
            return self._condition.get_candidates()
        return {
            indicator.path: get_sample_values(indicator.schema, list(indicator.expected.values()))
            for indicator in self._indicators
            if EACH_ITEM not in indicator.path and self._schema is not JSON
        }

    def _describe_field(self, path: FieldPath, data: Value) -> str:
        value, constants = get_at_path(data, path), self._schema.get_field(path).constants
        name = next((name for name, constant in constants.items() if is_number(value) and constant == value), None)
        if isinstance(value, list):
            return f"{format_path(path)} has length {len(value)}"
        return f"{format_path(path)} is " + (f"{name} ({value})" if name else format_value(value)[:200])

    def _get_code(self, path: FieldPath, data: Value) -> str | None:
        value = get_at_path(data, path)
        if isinstance(value, list):
            return str(path[-1])
        return self._schema.get_field(path).get_constant_name(value) if type(value) is int else None
