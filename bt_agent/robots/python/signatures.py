"""Check a callable's parameters and annotations against a skill's schemas."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from inspect import Parameter, Signature
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin, is_typeddict

from bt_agent.diagnostics import format_list, suggest_name
from bt_agent.robots.python.messages import SkillSpec, ValueSpec

CONTEXT_PARAMETER = "context"


def get_signature(function: Callable[..., Any]) -> Signature:
    """Return the signature. Its annotations stay text if one cannot be evaluated, as under `TYPE_CHECKING`."""
    with suppress(Exception):
        return inspect.signature(function, eval_str=True)
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.STRING)
    return inspect.signature(function)


def get_keyword_parameters(signature: Signature) -> dict[str, Parameter]:
    kinds = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    return {name: parameter for name, parameter in signature.parameters.items() if parameter.kind in kinds}


def find_parameter_errors(
    signature: Signature, inputs: Mapping[str, ValueSpec], supplied_name: str = CONTEXT_PARAMETER
) -> Iterator[str]:
    """Yield each reason why `inputs` cannot be passed as keywords. The caller passes `supplied_name` itself."""
    parameters = get_keyword_parameters(signature)
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
        for name in sorted(inputs.keys() - parameters.keys()):
            candidates = parameters.keys() - inputs.keys() - {supplied_name}
            hint = suggest_name(name, sorted(candidates)) if candidates else "add one."
            yield f"It has no keyword parameter for the input {name}; {hint}"
    for name, parameter in signature.parameters.items():
        has_default = parameter.default is not Parameter.empty
        if name in inputs and name in parameters:
            if error := _find_annotation_error(parameter.annotation, inputs[name], has_default):
                yield f"Its parameter {name} is annotated {inspect.formatannotation(parameter.annotation)}, {error}."
        elif parameter.kind is Parameter.POSITIONAL_ONLY and not has_default:
            yield f"Its parameter {name} is positional-only, but inputs are passed as keywords."
        elif name in parameters and not has_default and name != supplied_name:
            yield f"Its parameter {name} is required. Add it to input_schema, or give it a default."


def find_return_errors(signature: Signature, skill: SkillSpec) -> Iterator[str]:
    """Yield an error if the return annotation rules out a successful call."""
    annotation = signature.return_annotation
    invalid_types = {int, float, str, bytes, list, tuple, set} | ({NoneType, bool} if skill.required_outputs else set())
    if all((get_origin(option) or option) in invalid_types for option in _flatten_union(annotation)):
        expected = f"a mapping with {format_list(skill.outputs)}" if skill.outputs else "None"
        yield f"It is annotated to return {inspect.formatannotation(annotation)}, but must return {expected}."


def _find_annotation_error(annotation: Any, value: ValueSpec, has_default: bool) -> str | None:
    options = _flatten_union(annotation)
    if not _is_assignable(value, options):
        description = f"one of {format_list(value.choices)}" if value.choices else _format_type(value)
        return f"but the input is {description}"
    if value.is_optional and not has_default and not _is_assignable(ValueSpec(NoneType, False, (), None), options):
        return "but the input is optional. Give the parameter a default, or allow None"
    return None


def _is_assignable(value: ValueSpec, options: Sequence[Any]) -> bool:
    """Return whether `value` may fit a member of a union. An annotation that is not understood accepts any value."""
    literals = [item for option in options if get_origin(option) is Literal for item in get_args(option)]
    if value.choices and all(choice in literals for choice in value.choices):
        return True
    for option in options:
        origin = dict if is_typeddict(option) else get_origin(option) or option
        if origin is Literal:
            continue
        if origin in (Any, Parameter.empty) or not isinstance(origin, type) or getattr(origin, "_is_protocol", False):
            return True
        if issubclass(value.python_type, origin) or (value.python_type, origin) == (int, float):
            item_types = get_args(option) if issubclass(origin, Iterable) else ()
            if not (value.items and item_types) or _is_assignable(value.items, _flatten_union(item_types[0])):
                return True
    return False


def _flatten_union(annotation: Any) -> list[Any]:
    if isinstance(annotation, TypeAliasType):
        return _flatten_union(annotation.__value__)
    if get_origin(annotation) is Annotated:
        return _flatten_union(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for member in get_args(annotation) for option in _flatten_union(member)]
    return [NoneType if annotation is None else annotation]


def _format_type(value: ValueSpec) -> str:
    return value.python_type.__name__ + (f"[{_format_type(value.items)}]" if value.items else "")
