"""Create a provider's LangChain chat model, and give it a response schema in the form that the provider takes."""

import math
import os
import re
from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import HttpUrl, ValidationError

from bt_agent.llm import MAX_HTTP_TIMEOUT
from bt_agent.llm.errors import ModelError

type Parameters = dict[str, Any]

# These need only langchain-openai. LangChain's `init_chat_model` creates the others.
OPENAI_COMPATIBLE = frozenset({"openai", "ollama"})
_RESPONSE_FORMAT_PACKAGES = {f"langchain_{name}" for name in ("fireworks", "groq", "mistralai", "openai", "openrouter")}


def create_chat_model(provider: str, name: str, timeout: float, options: Mapping[str, Any]) -> BaseChatModel:
    """Create the model `name` with `options`. Its own retries are disabled, since they would outlive a timeout."""
    seconds = math.ceil(min(timeout, MAX_HTTP_TIMEOUT))
    parameters = {"timeout": seconds * 1000 if provider == "openrouter" else seconds, "max_retries": 0, **options}
    try:
        if provider in OPENAI_COMPATIBLE:
            return _create_openai_model(provider, name, parameters)
        return _create_langchain_model(provider, name, parameters)
    except ModelError:
        raise
    except ValidationError as error:  # Its own text quotes the input, which holds the API key.
        reason = "; ".join(" ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
    except Exception as error:
        reason = str(error)
    raise ModelError(f"The model {provider}:{name} could not be created: {' '.join(reason.split()).rstrip('.')}.")


def list_schema_parameters(model: BaseChatModel, schema: Mapping[str, Any]) -> list[Parameters]:
    """List the call parameters that constrain `model` to `schema`, from the strictest to none.

    `with_structured_output` is not used: it repairs truncated JSON into a shorter plan.
    """
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    if "langchain_anthropic" in packages:
        return [{"output_config": {"format": {"type": "json_schema", "schema": schema}}}, {}]
    if "langchain_google_genai" in packages:
        json_mode = {"response_mime_type": "application/json"}
        return [{**json_mode, "response_json_schema": schema}, json_mode, {}]
    if not packages & _RESPONSE_FORMAT_PACKAGES:
        return [{}]
    json_schema = {"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": schema}}
    formats: list[Parameters] = [{"response_format": json_schema}, {"response_format": {"type": "json_object"}}]
    if "langchain_openai" in packages and not getattr(model, "use_responses_api", False):
        # As a keyword, `response_format` selects the SDK's parser, which discards an error body sent with HTTP 200.
        formats = [{"extra_body": {**(getattr(model, "extra_body", None) or {}), **each}} for each in formats]
    return [*formats, {}]


def _create_langchain_model(provider: str, name: str, parameters: Parameters) -> BaseChatModel:
    try:
        from langchain.chat_models import init_chat_model
    except ImportError:
        raise ModelError(f"{provider}:{name} requires LangChain. Run `pip install langchain`.") from None
    model: BaseChatModel = init_chat_model(name, model_provider=provider, **parameters)
    if provider == "openrouter":  # With max_retries=0, the SDK falls back to its default of retrying for an hour.
        vars(model)["client"].sdk_configuration.retry_config = None
    return model


def _create_openai_model(provider: str, name: str, parameters: Parameters) -> BaseChatModel:
    """Options that ChatOpenAI does not know, such as `top_k`, go into the request body. So does the token limit."""
    from langchain_openai import ChatOpenAI

    fields = {key for field, info in ChatOpenAI.model_fields.items() for key in (field, info.alias)}
    fields -= {"max_tokens", "max_completion_tokens"}  # ChatOpenAI would rename the first to the second.
    arguments = {key: value for key, value in parameters.items() if key in fields}
    body = {key: value for key, value in parameters.items() if key not in fields}
    arguments["extra_body"] = body | (arguments.get("extra_body") or {})
    connection = _get_openai_connection(name, parameters) if provider == "openai" else _get_ollama_connection()
    return ChatOpenAI(**{"model": name, "use_responses_api": False, **connection, **arguments})


def _get_openai_connection(name: str, parameters: Parameters) -> Parameters:
    url, api_key = (os.environ.get(f"OPENAI_{setting}", "").strip() for setting in ("BASE_URL", "API_KEY"))
    if not (url or api_key or parameters.keys() & {"base_url", "api_key"}):
        raise ModelError(f"openai:{name} requires OPENAI_API_KEY, or OPENAI_BASE_URL for a self-hosted server.")
    if not (api_key.isascii() and api_key.isprintable()):
        raise ModelError("OPENAI_API_KEY contains a non-ASCII or unprintable character. Copy it again.")
    return {"base_url": _validate_url(url, "OPENAI_BASE_URL") if url else None, "api_key": api_key or "unused"}


def _get_ollama_connection() -> Parameters:
    """OPENAI_API_KEY is never sent to OLLAMA_HOST."""
    host = os.environ.get("OLLAMA_HOST", "").rstrip("/") or "127.0.0.1"
    if "://" not in host:
        host = f"http://{host}" if re.search(r":\d+$", host) else f"http://{host}:11434"
    return {"base_url": _validate_url(f"{host}/v1", "OLLAMA_HOST"), "api_key": "unused"}


def _validate_url(url: str, variable: str) -> str:
    try:
        return str(HttpUrl(url))
    except ValueError:  # The message omits `url`, which may contain a password.
        raise ModelError(f"{variable} is not a valid URL. Expected http://HOST:PORT, with any path.") from None
