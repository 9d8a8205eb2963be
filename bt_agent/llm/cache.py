"""A cache of a model's responses by prompt, so that a change after the model is evaluated in seconds."""

import hashlib
import json
from collections.abc import Mapping
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bt_agent.documents.atomic import write_atomically
from bt_agent.llm.client import DEFAULT_TIMEOUT, GenerationContext, LlmClient, LlmResponse, Prompt, Token
from bt_agent.llm.weights import get_cache_directory

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


class CachingLlmClient(LlmClient):
    """Keeps one file in `directory` for each prompt. The model is loaded at the first prompt that has none."""

    def __init__(
        self,
        model: "str | BaseChatModel | None" = None,
        timeout: float = DEFAULT_TIMEOUT,
        options: Mapping[str, Any] | None = None,
        *,
        directory: Path | None = None,
    ) -> None:
        super().__init__(model, timeout, options)
        self.directory = directory or get_cache_directory("responses")

    def prepare_model(self, prefix: object) -> None:
        pass

    def generate_response(self, prompt: Prompt, context: GenerationContext) -> LlmResponse:
        key = (self.name, prompt, *sorted(self.options.items()))
        path = self.directory / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.json"
        if path.exists():
            text, tokens, is_partial, token_count = json.loads(path.read_bytes())
            context.output_tokens += token_count
            context.record("answer", text=text, seconds=0, input_tokens=0, output_tokens=token_count)
            return LlmResponse(text, tuple(starmap(Token, tokens)), is_partial)
        previous_count, response = context.output_tokens, super().generate_response(prompt, context)
        self.directory.mkdir(parents=True, exist_ok=True)
        entry = [response.text, response.tokens, response.is_partial, context.output_tokens - previous_count]
        write_atomically(path, json.dumps(entry))
        return response
