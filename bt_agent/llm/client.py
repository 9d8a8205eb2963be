"""Call any chat model, with a timeout and cancellation."""

import logging
import math
import os
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING, Any, NamedTuple

from bt_agent.diagnostics import AgentError
from bt_agent.llm.errors import ModelError, PlanningCancelledError
from bt_agent.llm.llama_server import Messages, get_server_client
from bt_agent.llm.options import validate_embedded_options
from bt_agent.llm.truncation import check_finish_reason, check_prompt_usage

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage

    from bt_agent.llm.endpoint import Endpoint

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM3-3B"
DEFAULT_TIMEOUT = 120.0
LINE_GRAMMAR = r"root ::= [^\x00-\x1f]+"  # One line of free text.
MAX_RESPONSE_CHARACTERS = 200_000

# `record(kind, **fields)` writes one record to the trace.
type Recorder = Callable[..., None]


@dataclass(frozen=True, slots=True)
class Prompt:
    """A cacheable `prefix` that many prompts share, and the `turns` after it.

    An endpoint is constrained by `schema`. The embedded model is constrained by `grammar` and `max_tokens`, and
    returns a partial response as soon as `should_pause` is true of its text. An endpoint gets `images`, which are
    JPEGs, with the last turn.
    """

    prefix: Messages
    turns: Messages = ()
    grammar: str = ""
    schema: Mapping[str, Any] | None = None
    max_tokens: int = 400
    should_pause: Callable[[str], bool] | None = field(default=None, repr=False)
    images: tuple[bytes, ...] = field(default=(), repr=False)


class Token(NamedTuple):
    """A token, with the probabilities of the likeliest ones at its position. The end of the text is the empty token."""

    text: str
    candidates: Mapping[str, float]


@dataclass(frozen=True, slots=True)
class LlmResponse:
    """Only the embedded model gives `tokens`."""

    text: str
    tokens: tuple[Token, ...] = ()
    is_partial: bool = False


@dataclass(slots=True)
class GenerationContext:
    """The trace recorder, cancel event, time budget and token count that the model calls for one plan share."""

    record: Recorder
    cancelled: threading.Event
    remaining_seconds: float
    output_tokens: int = field(default=0, init=False)


class LlmClient:
    """Calls `model`, a LangChain chat model or a name. None selects BT_AGENT_MODEL, or else DEFAULT_MODEL.

    `options`, such as `temperature`, are passed to the model.
    """

    def __init__(
        self,
        model: "str | BaseChatModel | None" = None,
        timeout: float = DEFAULT_TIMEOUT,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.timeout, self.options = timeout, dict(options or {})
        self._model = model or os.environ.get("BT_AGENT_MODEL") or DEFAULT_MODEL
        self.name = self._model if isinstance(self._model, str) else type(self._model).__name__
        self._provider, _, self._model_id = self.name.partition(":")
        if isinstance(self._model, str) and not (self._model_id and self._provider):
            raise AgentError(
                f"Invalid model name {self.name!r}. Use local:ID_OR_PATH, openai:NAME, ollama:NAME or PROVIDER:NAME."
            )
        self.is_embedded = self._provider == "local"
        if self.is_embedded:
            self.options = validate_embedded_options(self.options)

    def prepare_model(self, prefix: Messages) -> None:
        """Load the model ahead of the first prompt."""
        self.load_model(prefix, threading.Event())

    def load_model(self, prefix: Messages, cancelled: threading.Event) -> None:
        """Load the model and prefill `prefix`. No timeout applies, since a first download takes minutes."""
        if self.is_embedded:
            threading.Thread(
                target=lambda: self._embedded_model, daemon=True
            ).start()  # Imports LangChain concurrently.
            _run_cancellable(
                lambda abort_event: get_server_client(self._model_id).prefill_prefix(prefix, abort_event),
                cancelled,
                math.inf,
            )
        _run_cancellable(lambda _: self._embedded_model if self.is_embedded else self._endpoint, cancelled, math.inf)

    def generate_response(self, prompt: Prompt, context: GenerationContext) -> LlmResponse:
        """Return the complete response to `prompt`, and record both in the trace.

        Raises ModelError if none arrives within `context.remaining_seconds`, and PlanningCancelledError once
        `context.cancelled` is set.
        """
        messages = [*prompt.prefix, *prompt.turns]
        context.record("prompt", model=self.name, messages=[{"role": role, "content": text} for role, text in messages])
        self.load_model(prompt.prefix, context.cancelled)
        start_time = time.monotonic()
        try:
            message = _run_cancellable(
                lambda abort_event: self._invoke_model(prompt, abort_event),
                context.cancelled,
                context.remaining_seconds,
            )
        except TimeoutError:
            raise ModelError(
                f"The model {self.name} timed out after {self.timeout:g} s. Raise --model-timeout."
            ) from None
        seconds = time.monotonic() - start_time
        usage_metadata: Mapping[str, Any] = message.usage_metadata or {}
        usage = {key: usage_metadata.get(key, 0) for key in ("input_tokens", "output_tokens")}
        logger.debug("Model %s responded in %.2f s: %s", self.name, seconds, usage)
        context.remaining_seconds -= seconds
        context.output_tokens += usage["output_tokens"]
        text = self._redact_secrets(str(message.text))
        context.record("answer", text=text[:MAX_RESPONSE_CHARACTERS], seconds=seconds, **usage)
        metadata = message.response_metadata
        if not self.is_embedded:
            check_prompt_usage(self.name, messages, usage_metadata)
        check_finish_reason(self.name, metadata)
        if len(text) > MAX_RESPONSE_CHARACTERS:
            raise ModelError(
                f"The model {self.name} returned {len(text):,} characters; the maximum is {MAX_RESPONSE_CHARACTERS:,}."
            )
        if refusal := message.additional_kwargs.get("refusal"):
            raise ModelError(f"The model {self.name} refused the request: {self._redact_secrets(str(refusal))[:300]}")
        tokens = tuple(starmap(Token, metadata.get("tokens", ())))
        return LlmResponse(text, tokens, metadata.get("finish_reason") == "pause")

    @cached_property
    def _embedded_model(self) -> "BaseChatModel":
        from bt_agent.llm.embedded import EmbeddedChatModel

        return EmbeddedChatModel(source=self._model_id, options=self.options)

    @cached_property
    def _endpoint(self) -> "Endpoint":
        from bt_agent.llm.endpoint import Endpoint

        return Endpoint(self._model, self.timeout, self.options)

    def _invoke_model(self, prompt: Prompt, abort_event: threading.Event) -> "AIMessage":
        from bt_agent.llm.tracing import disable_langsmith

        messages = [*prompt.prefix, *prompt.turns]
        with disable_langsmith():
            if not self.is_embedded:
                return self._endpoint.request_message(
                    _attach_images(messages, prompt.images), prompt.schema, abort_event
                )
            return self._embedded_model.invoke(
                messages,
                grammar=prompt.grammar,
                max_tokens=prompt.max_tokens,
                prefix_length=len(prompt.prefix),
                should_pause=prompt.should_pause,
                abort_event=abort_event,
            )

    def _redact_secrets(self, text: str) -> str:
        return text if self.is_embedded else self._endpoint.redact_secrets(text)


def _attach_images(messages: Messages, images: tuple[bytes, ...]) -> list[tuple[str, Any]]:
    *earlier, (role, text) = messages
    blocks = [{"type": "image", "base64": b64encode(image).decode(), "mime_type": "image/jpeg"} for image in images]
    return [*earlier, (role, [{"type": "text", "text": text}, *blocks] if blocks else text)]


def _run_cancellable[T](function: Callable[[threading.Event], T], cancelled: threading.Event, timeout: float) -> T:
    """Run `function` on a daemon thread. Its event argument is set once the caller stops waiting."""
    future: Future[T] = Future()
    abort_event = threading.Event()

    def run_function() -> None:
        try:
            future.set_result(function(abort_event))
        except Exception as error:
            future.set_exception(error)

    deadline = time.monotonic() + timeout
    if timeout > 0 and not cancelled.is_set():
        threading.Thread(target=run_function, daemon=True, name="bt-agent-model").start()
    try:
        while not cancelled.is_set():
            if wait([future], timeout=0.005).done:
                return future.result()
            if time.monotonic() > deadline:
                raise TimeoutError
        raise PlanningCancelledError("Planning was stopped.")
    finally:
        abort_event.set()
