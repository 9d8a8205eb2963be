"""Sample a call of a function, with an English phrase that requests it."""

import re
from itertools import count
from typing import NamedTuple

from bt_agent.expressions.dimensions import is_common_unit
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value, is_number
from bt_agent.planning.completion.ports import is_id
from bt_agent.planning.functions import Function, FunctionRegistry
from bt_agent.planning.notation.literals import format_call_code, format_literal

_OBJECT_NAMES = ("jar", "pen", "towel", "key", "brush")
_MAX_SUMMARY_LENGTH = 50
_MAX_SUFFIX_LENGTH = 18  # Of the part of a description that is kept after the argument.


class SampledCall(NamedTuple):
    """`noun` is the phrase for its first argument, such as "the hall"."""

    function: Function
    args: dict[str, Value]
    phrase: str
    code: str
    noun: str

    @property
    def pair(self) -> tuple[str, str]:
        return self.phrase, self.code


class CallSampler:
    """Each use of a type takes another value, so that the model does not learn one value as the answer."""

    def __init__(self, registry: FunctionRegistry) -> None:
        self._manifest = registry.manifest
        self._counter = count()

    def sample_call(self, function: Function, given: dict[str, Value] | None = None) -> SampledCall:
        """Sample the required inputs that are not `given`, or else the optional ones that have no default."""
        names = function.required or sorted(
            (
                name
                for name, declared in function.inputs.items()
                if declared.type != "pose" and declared.default is None
            ),
            key=lambda name: not function.inputs[name].enum,
        )
        is_message = not (function.results or function.has_effects)
        args = {name: self.sample_value(function.inputs[name], is_message) for name in names} | (given or {})
        nouns = {name: describe_value(value, function.inputs[name]) for name, value in args.items()}
        code = format_call_code(
            function, {name: format_amount(value, function.inputs[name]) for name, value in args.items()}
        )
        return SampledCall(function, args, self.format_phrase(function, nouns), code, next(iter(nouns.values()), ""))

    def sample_value(self, declared: ValueType, is_sentence: bool = False) -> Value:
        index = next(self._counter)
        if declared.example is not None:
            return declared.example
        if declared.enum:
            return declared.enum[index % len(declared.enum)]
        if declared.items:
            return [self.sample_value(declared.items) for _ in range(min(2, declared.max_items or 2))]
        match declared.type:
            case "pose":
                return {"x": 0.5, "y": round(0.1 * (1 + index % 3), 1)}
            case "object":
                return {
                    name: self.sample_value(field) for name, field in declared.field_types.items() if field.is_required
                }
            case "boolean":
                return index % 2 == 0
            case "string":
                return "Good morning!" if is_sentence else _OBJECT_NAMES[index % len(_OBJECT_NAMES)]
        low = declared.min if declared.min is not None else min(0, (declared.max or 10) - 10)
        high = declared.max if declared.max is not None else low + 50
        value = float(f"{low + (high - low) * (0.6, 0.8, 0.7)[index % 3]:.2g}")
        return round(value) if declared.type == "integer" else value

    def format_phrase(self, function: Function, nouns: dict[str, str]) -> str:
        """Return an imperative for `function`, from its description if that has a position for its only argument."""
        if function.target in self._manifest.capabilities:
            return f"set the {to_words(function.target).removeprefix('set ')} to {nouns['value'].removeprefix('the ')}"
        summary = re.split(r"[.;:](?:\s|$)|, (?=or |if |\w+ing )|, (?![^.]*\band\b)| \(", function.description)[0]
        summary = summary[:1].lower() + summary[1:] if len(summary) < _MAX_SUMMARY_LENGTH else ""
        if not nouns:
            return summary or to_words(function.target)
        (first, noun), *others = nouns.items()
        verb = re.sub(rf" (?:object|item|{to_words(first).removesuffix(' id')})$", "", to_words(function.target))
        if not function.required:
            return f"{verb} it {' '.join(nouns.values()).removeprefix('the ')}"
        slot_names = "|".join(
            re.escape(to_words(name).removesuffix(" id")) for name in (first, function.inputs[first].set_name or first)
        )
        slot = re.search(rf"\b(?:an?|the|one) (?:\w+ )?(?:{slot_names})\b|(?<=\b(?:to|in|at|on) )an? [\w ]+$", summary)
        if is_speech(function):
            phrase = f"{verb} {noun}"
        elif slot and function.inputs[first].type == "string":
            phrase = (
                summary[: slot.start()]
                + noun
                + summary[slot.end() :] * (len(summary) - slot.end() < _MAX_SUFFIX_LENGTH or summary[slot.end()] == "'")
            )
        else:
            phrase = f"{verb}{' to' * bool(re.match(r'\w+ to ', summary) and not verb.endswith(' to'))} {noun}"
        return phrase + "".join(f" with {to_words(name)} {text.removeprefix('the ')}" for name, text in others)


def format_amount(value: Value, declared: ValueType) -> str:
    """Format a literal with its units, so that the model learns to copy the goal's units rather than convert them."""
    has_units = is_number(value) and is_common_unit(declared.units)
    return format_literal(describe_value(value, declared) if has_units else value)


def is_speech(function: Function) -> bool:
    """Return whether `function` only takes free text, and returns nothing."""
    inputs = [(name, function.inputs[name]) for name in function.required]
    is_text = [declared.type == "string" and not declared.enum and not is_id(name) for name, declared in inputs]
    return is_text == [True] and not function.results and not function.has_effects


def describe_value(value: Value, declared: ValueType) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {to_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " and ".join(map(to_words, value))
    if isinstance(value, bool):
        return "on" if value else "off"
    if is_number(value):
        return f"{format_literal(value)} {declared.units}".strip()
    if value.endswith("!"):
        return f'"{value}"'
    return to_words(value) if re.search(r"\d|_\w$|^[A-Z]", value) else f"the {to_words(value)}"  # Room 5, and the hall.


def to_words(value: Value) -> str:
    return value.replace("_", " ") if isinstance(value, str) else format_literal(value)
