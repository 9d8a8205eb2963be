"""The options that the embedded model takes."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bt_agent.diagnostics import AgentError


class _EmbeddedOptions(BaseModel):
    """llama.cpp's sampling parameters. `max_tokens` replaces each prompt's own limit."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    max_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0)
    top_k: int | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, ge=0, le=1)
    min_p: float | None = Field(default=None, ge=0, le=1)
    repeat_penalty: float | None = Field(default=None, gt=0)
    seed: int | None = Field(default=None, ge=0, lt=2**32)


def validate_embedded_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that are set. Raises AgentError for an unknown key or an invalid value."""
    if unknown_keys := sorted(options.keys() - _EmbeddedOptions.model_fields.keys()):
        known_keys = ", ".join(_EmbeddedOptions.model_fields)
        raise AgentError(f"The embedded model has no option {', '.join(unknown_keys)}. Its options are {known_keys}.")
    try:
        return _EmbeddedOptions.model_validate(dict(options)).model_dump(exclude_none=True)
    except ValidationError as error:
        reasons = "; ".join(f"{each['loc'][0]}={each['input']!r}: {each['msg']}" for each in error.errors())
        raise AgentError(f"Invalid model option {reasons}.") from None
