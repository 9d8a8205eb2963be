"""The `expect` section of a case."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from bt_agent.diagnostics import suggest_name
from bt_agent.documents.model import StrictModel
from bt_agent.expressions.parser import Condition
from bt_agent.expressions.values import Value, format_truncated
from bt_agent.manifest.skills import OneOrMany
from bt_agent.robots.sim.scenario import Count, Duration, parse_duration
from bt_agent.tree.rendering.labels import format_call

DECLINED_STATUSES = frozenset({"refused", "needs_more_info", "rejected", "answered"})
# Matching a group takes time exponential in its size.
MAX_GROUP_SIZE = 12
_OUTCOMES = ("succeeded", "failed", "cancelled", "any")
_CALL_OPTIONS = ("outcome", "min_delay")

ExpectedStatus = Literal[
    "succeeded", "failed", "declined", "refused", "needs_more_info", "rejected", "answered", "queued"
]


@dataclass(frozen=True, slots=True)
class CallPattern:
    """A call of `skill` whose arguments match `args`, at least `min_delay` seconds after the previous matched call."""

    skill: str
    args: dict[str, Value]
    outcome: str
    min_delay: float = 0.0

    def __str__(self) -> str:
        return format_call(self.skill, self.args)


# Calls that may occur in any order.
type CallGroup = tuple[CallPattern, ...]


def _parse_call_pattern(data: Any, default_outcome: str) -> CallPattern:
    entries = {data: {}} if isinstance(data, str) else data if isinstance(data, dict) else {}
    options = {key: item for key, item in entries.items() if key in _CALL_OPTIONS and not isinstance(item, dict)}
    calls = [(key, {} if item is None else item) for key, item in entries.items() if key not in options]
    if len(calls) != 1 or not isinstance(calls[0][1], dict):
        fix_hint = "Write SKILL or {SKILL: {ARGUMENT: VALUE}}, with at most outcome and min_delay beside it"
        raise ValueError(f"{format_truncated(data)} is not one call. {fix_hint}")
    outcome = options.get("outcome", default_outcome)
    if outcome not in _OUTCOMES:
        raise ValueError(f"outcome is {format_truncated(outcome)}; {suggest_name(outcome, _OUTCOMES)}")
    return CallPattern(*calls[0], outcome, parse_duration(options.get("min_delay", 0)))


def _parse_call_group(data: Any) -> CallGroup:
    is_group = isinstance(data, dict) and data.keys() == {"any_order"} and isinstance(data["any_order"], list)
    items = data["any_order"] if is_group else [data]
    if not 1 <= len(items) <= MAX_GROUP_SIZE:
        raise ValueError(f"any_order has {len(items)} calls; it takes 1 to {MAX_GROUP_SIZE}. Use counts for more")
    return tuple(_parse_call_pattern(item, "succeeded") for item in items)


def _parse_call_filter(data: Any) -> CallPattern:
    pattern = _parse_call_pattern(data, "any")
    if pattern.min_delay:
        raise ValueError("min_delay applies only under calls. Remove it")
    return pattern


def _split_entries(data: Any) -> Any:
    """Split each entry that maps several skills to their arguments into consecutive entries."""
    if not isinstance(data, list):
        return data
    entries: list[Any] = []
    for entry in data:
        has_only_calls = isinstance(entry, dict) and all(isinstance(args, dict) for args in entry.values())
        entries += [{skill: args} for skill, args in entry.items()] if has_only_calls else [entry]
    return entries


_CallSyntax = str | dict[str, Any]
_CallFilters = list[Annotated[CallPattern, PlainValidator(_parse_call_filter, json_schema_input_type=_CallSyntax)]]
_CallGroups = list[Annotated[CallGroup, PlainValidator(_parse_call_group, json_schema_input_type=_CallSyntax)]]


class Expectation(StrictModel):
    """Every given key must hold, together with those of at least one entry of `any_of`."""

    short_form_types = ("string", "array")

    status: Annotated[list[ExpectedStatus], OneOrMany] = Field(["succeeded"], min_length=1)
    state: Condition | None = None
    world: dict[str, Value] | None = None
    outputs: dict[str, Value] = Field(default_factory=dict)
    calls: Annotated[_CallGroups, BeforeValidator(_split_entries)] = Field(default_factory=list)
    strict: bool = False
    allowed: _CallFilters = Field(default_factory=list)
    forbidden: _CallFilters = Field(default_factory=list)
    counts: dict[str, Count] = Field(default_factory=dict)
    min_seconds: Duration = 0
    max_seconds: Duration | None = None
    any_of: "list[Expectation]" = Field(default_factory=list)

    @classmethod
    def expand_short_form(cls, data: Any) -> Any:
        return {"status": data} if isinstance(data, str | list) else data

    @model_validator(mode="after")
    def _check_alternatives(self) -> Self:
        for alternative in self.any_of:
            if keys := sorted(alternative.model_fields_set & self.model_fields_set):
                raise ValueError(f"{keys[0]} is both beside any_of and inside it. Keep one")
        return self

    @property
    def alternatives(self) -> list[Self]:
        """The expectation merged with each entry of `any_of`."""
        updates = [{key: getattr(entry, key) for key in entry.model_fields_set} for entry in self.any_of]
        return [self.model_copy(update=update | {"any_of": []}) for update in updates] or [self]

    @property
    def statuses(self) -> set[str]:
        names = {name for alternative in self.alternatives for name in alternative.status}
        return {status for name in names for status in (DECLINED_STATUSES if name == "declined" else [name])}

    @property
    def is_feasible(self) -> bool:
        return self.statuses == {"succeeded"}

    @property
    def is_decline_expected(self) -> bool:
        return self.statuses <= DECLINED_STATUSES
