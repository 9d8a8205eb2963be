"""The strict pydantic base class of the file formats, and conversion of its errors to diagnostics."""

import reprlib
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema, ErrorDetails, PydanticCustomError
from pydantic_core.core_schema import no_info_plain_validator_function

from bt_agent.diagnostics import MAX_DIAGNOSTICS, Diagnostic, DiagnosticCode, InvalidError, suggest_name, to_sentence
from bt_agent.documents.merged import find_origin
from bt_agent.documents.reader import LocatedDict, find_line

Location = tuple[str | int, ...]


def _check_identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"{name!r} is not an identifier. Use letters, digits and _, and start with a letter")
    return name


Identifier = Annotated[str, AfterValidator(_check_identifier)]


def build_field_parser(parse: Callable[[Any], Any], input_type: Any = Any) -> GetPydanticSchema:
    """Return an annotation like `PlainValidator`, which would also build an unused serialiser for the parsed type."""
    return GetPydanticSchema(
        lambda _, handler: no_info_plain_validator_function(
            parse, json_schema_input_schema=handler.generate_schema(input_type)
        )
    )


class StrictModel(BaseModel):
    """An immutable, strictly typed model that rejects unknown keys."""

    model_config = ConfigDict(strict=True, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    # The JSON types of the short form, for models that have one.
    short_form_types: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core_schema)
        resolved = handler.resolve_ref_schema(schema)
        for name in (name for name, field in cls.model_fields.items() if field.exclude):
            resolved["properties"].pop(name, None)
        if cls.short_form_types:
            resolved["type"] = ["object", *cls.short_form_types]
        return schema

    @classmethod
    def expand_short_form(cls, data: Any) -> Any:
        """Return the long form of `data`. Models that have a short form override this."""
        return data

    @model_validator(mode="before")
    @classmethod
    def _prepare_input(cls, data: Any) -> Any:
        if isinstance(data, LocatedDict):
            fields = {field.alias or name: field for name, field in cls.model_fields.items()}
            data.known_keys = [key for key, field in fields.items() if not field.exclude]
            # A blank `max:` is an error, not "no limit". A blank section or description defaults to empty.
            for key in data.blank_keys:
                if key in fields and (fields[key].default is None or fields[key].is_required()):
                    message = "{key} is blank. Give it a value, or delete the line"
                    raise PydanticCustomError("blank", message, {"key": key})
            defaulted = {key for key, field in fields.items() if field.default_factory or field.default == ""}
            data = {key: value for key, value in data.items() if value is not None or key not in defaulted}
        return cls.expand_short_form(data)


def parse_model[M: BaseModel](model: type[M], document: Any, file: str | None) -> M:
    """Validate `document` against `model`. Raises InvalidError with up to `MAX_DIAGNOSTICS` errors."""
    if document is None:
        required = [key for key, field in model.model_fields.items() if field.is_required()]
        raise InvalidError(Diagnostic("syntax", f"The file is empty. It needs {', '.join(required)}.", file, 1))
    version = document.get("version") if isinstance(document, dict) and "version" in model.model_fields else None
    if type(version) is int and version > (max_version := model.model_fields["version"].default):
        message = f"version is {version}, from a later release of bt_agent; this one reads {max_version}. Upgrade."
        raise InvalidError(build_diagnostic("syntax", message, document, ("version",), file))
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise InvalidError(*to_diagnostics(error, document, file)) from None


def to_diagnostics(error: ValidationError, document: Any, file: str | None) -> list[Diagnostic]:
    """Convert pydantic's errors in `document` to diagnostics with line numbers."""
    diagnostics = []
    for details in error.errors(include_url=False)[:MAX_DIAGNOSTICS]:
        location = details["loc"] + ((details["ctx"]["key"],) if details["type"] == "blank" else ())
        diagnostics.append(build_diagnostic("syntax", _format_error(details, document), document, location, file))
    return diagnostics


def build_diagnostic(
    code: DiagnosticCode, message: str, document: Any, location: Location, file: str | None
) -> Diagnostic:
    """Build an error about the value at `location` in `document`, which was read from `file` or merged into it."""
    file, origin = find_origin(document, location, file)
    return Diagnostic(code, message, file, find_line(document, location), format_location(origin))


def format_location(location: Sequence[str | int]) -> str:
    """Format `location` as a path, such as `skills[2].timeout`."""
    return "".join(f"[{segment}]" if isinstance(segment, int) else f".{segment}" for segment in location).lstrip(".")


def _format_error(details: ErrorDetails, document: Any) -> str:
    *parents, key = details["loc"] or ("The content",)
    subject = f"Item {key + 1}" if isinstance(key, int) else key
    match details["type"]:
        case "too_long" | "too_short" | "string_too_long" | "string_too_short":
            length, bounds = len(details["input"]), details["ctx"]
            unit = ("character" if isinstance(details["input"], str) else "item") + "s" * (length != 1)
            if "max_length" in bounds:
                return f"{subject} has {length:,} {unit}; the maximum is {bounds['max_length']:,}. Remove some."
            return f"{subject} has {length} {unit}; the minimum is {bounds['min_length']}."
        case "extra_forbidden":
            known_keys = getattr(_get_container(document, parents), "known_keys", ())
            return f"Unknown key {key}" + (f"; {suggest_name(key, known_keys)}" if known_keys else ". Remove it.")
        case "missing":
            return f"The key {key} is missing. Add it."
        case "value_error" | "blank":
            return to_sentence(details["msg"].removeprefix("Value error, "))
        case "model_type" | "dict_type":
            expected = "should be a mapping of keys to values"
        case _:
            expected = details["msg"].replace("Input ", "", 1).replace("a valid ", "a ")
    is_quoted = isinstance(details["input"], str) and details["type"] in {"float_type", "int_type", "bool_type"}
    fix_hint = " Write it with no quotes or units, and decimals with a point." if is_quoted else ""
    return f"{subject} {expected}, not {reprlib.repr(details['input'])}.{fix_hint}"


def _get_container(document: Any, location: Sequence[str | int]) -> Any:
    for segment in location:
        if segment in (range(len(document)) if isinstance(document, list) else document):
            document = document[segment]
        if not isinstance(document, dict | list):
            return None
    return document
