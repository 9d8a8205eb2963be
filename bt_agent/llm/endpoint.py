"""Send requests to a provider, retry transient failures, and adapt to the parameters that it rejects."""

import logging
import re
import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from bt_agent.diagnostics import AgentError
from bt_agent.llm.errors import ModelError, PlanningCancelledError
from bt_agent.llm.failures import RequestFailure, classify_error
from bt_agent.llm.llama_server import Messages
from bt_agent.llm.providers import OPENAI_COMPATIBLE, Parameters, create_chat_model, list_schema_parameters
from bt_agent.llm.redaction import redact_secrets

logger = logging.getLogger(__name__)

MAX_OUTPUT_TOKENS = 8192  # Reasoning counts towards it.
MAX_RETRIES = 2
_SMALL_OUTPUT_TOKENS = 2048
_RETRY_DELAY = 0.5
_TOKEN_LIMIT_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_tokens_to_sample")
# By feature: what an error message says when it rejects that feature's parameter.
_REJECTIONS = {
    "temperature": re.compile(r"temperature", re.IGNORECASE),
    "token_limit": re.compile(r"max_?(completion_?|output_?|new_)?tokens|in the completion", re.IGNORECASE),
    "schema": re.compile(r"schema|(response|output)[_ ]format|output_config|json[_ ](object|mode)|mime", re.IGNORECASE),
}
# OpenAI's reasoning models, also when tuned (ft:o4-mini) or behind a router (openai/gpt-5).
_REASONING_MODEL = re.compile(r"(^|[/:])(o\d|codex|gpt-([5-9]|\d\d))", re.IGNORECASE)


class Endpoint:
    """A chat model, or its PROVIDER:NAME. Each feature has variants, and those that succeed are remembered."""

    def __init__(self, model: str | BaseChatModel, timeout: float, options: Mapping[str, Any]) -> None:
        self._source, self._timeout, self._options = model, timeout, options
        self._name = model if isinstance(model, str) else type(model).__name__
        self._variants = _list_variants(model, options) if isinstance(model, str) else {}
        self._variant_indexes: Counter[str] = Counter()
        self._model = self._create_model(self._variant_indexes)

    def request_message(
        self, messages: Messages, schema: Mapping[str, Any] | None, abort_event: threading.Event
    ) -> AIMessage:
        """Return the model's response. No request starts once `abort_event` is set."""
        model, indexes, retry_count = self._model, self._variant_indexes.copy(), 0
        call_options = {} if isinstance(self._source, str) else self._options
        while not abort_event.is_set():
            schema_variants = list_schema_parameters(model, schema) if schema else [{}]
            parameters = schema_variants[indexes["schema"] if schema else 0]
            try:
                message = model.invoke(list(messages), **{**parameters, **call_options})
            except AgentError:
                raise
            except Exception as error:
                failure = classify_error(error)
            else:
                self._model, self._variant_indexes = model, indexes
                return message
            if feature := _find_rejected_feature(failure, self._variants | {"schema": schema_variants}, indexes):
                indexes[feature] += 1
                logger.info("Model %s rejected %s; trying variant %d", self._name, feature, indexes[feature])
                model = self._create_model(indexes)
                continue
            if not failure.is_transient or retry_count == MAX_RETRIES:
                reason = " ".join(self.redact_secrets(failure.reason).split())[:400].rstrip(".")
                raise ModelError(f"The model {self._name} failed: {reason}.")
            abort_event.wait(_RETRY_DELAY * 2**retry_count if failure.retry_delay is None else failure.retry_delay)
            retry_count += 1
        raise PlanningCancelledError("Planning was stopped.")

    def redact_secrets(self, text: str) -> str:
        """Mask API keys, which a server may echo."""
        return redact_secrets(text, self._options, vars(self._model))

    def _create_model(self, indexes: Counter[str]) -> BaseChatModel:
        if not isinstance(self._source, str):
            return self._source
        options = {key: value for key, value in self._options.items() if key not in _TOKEN_LIMIT_NAMES}
        for feature, variants in self._variants.items():
            options |= variants[indexes[feature]]
        provider, _, name = self._source.partition(":")
        try:
            return create_chat_model(provider, name, self._timeout, options)
        except ModelError as error:
            raise ModelError(redact_secrets(str(error), options)) from None


def _find_rejected_feature(
    failure: RequestFailure, variants: Mapping[str, list[Parameters]], indexes: Counter[str]
) -> str | None:
    """Return the feature that `failure` rejects, if it has a variant after the one in `indexes`."""
    if failure.status not in {0, 400, 422}:  # Some SDKs reject a parameter before they send it.
        return None
    features = (feature for feature, pattern in _REJECTIONS.items() if pattern.search(failure.reason))
    return next((feature for feature in features if indexes[feature] + 1 < len(variants.get(feature, ()))), None)


def _list_variants(model: str, options: Mapping[str, Any]) -> dict[str, list[Parameters]]:
    """List each feature's parameters in order of preference. A value in `options` is never changed or omitted."""
    provider, _, name = model.partition(":")
    is_reasoning = bool(_REASONING_MODEL.search(name))
    # Ollama and DeepSeek ignore `max_completion_tokens`, while a model that needs it rejects `max_tokens`.
    names = ["max_tokens", "max_completion_tokens"] if provider in OPENAI_COMPATIBLE else ["max_tokens"]
    names = names[::-1] if is_reasoning else names
    token_limits: list[Parameters]
    if user_limits := [options[key] for key in _TOKEN_LIMIT_NAMES if key in options]:
        token_limits = [{}] if user_limits[0] is None else [{key: user_limits[0]} for key in names]
    else:
        token_limits = [*({key: limit} for limit in (MAX_OUTPUT_TOKENS, _SMALL_OUTPUT_TOKENS) for key in names), {}]
    # langchain-google-genai ignores `temperature` for recent models, with a warning on every call.
    omits_temperature = is_reasoning or provider == "google_genai" or "temperature" in options
    temperatures: list[Parameters] = [{}] if omits_temperature else [{"temperature": 0}, {}]
    return {"temperature": temperatures, "token_limit": token_limits}
