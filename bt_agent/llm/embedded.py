"""The embedded model as a LangChain chat model."""

import threading
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from bt_agent.llm.llama_server import get_server_client

_ROLES = {"system": "system", "ai": "assistant"}
_TOP_TOKEN_COUNT = 8


class EmbeddedChatModel(BaseChatModel):
    """Runs locally, with greedy decoding unless `options` say otherwise.

    `source` is a GGUF file, a directory or a Hugging Face id.

    A call takes `grammar` (GBNF), `max_tokens`, `prefix_length` (the number of
    leading messages to cache), `abort_event` and `should_pause`. The metadata key `tokens` pairs each token
    with the probabilities of its top candidates.
    """

    source: str
    options: dict[str, Any] = Field(default_factory=dict)

    @property
    def _llm_type(self) -> str:
        return "bt-agent-embedded"

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        response = get_server_client(self.source).complete_chat(
            [(_ROLES.get(message.type, "user"), message.text) for message in messages],
            options.get("prefix_length", 0),
            options.get("abort_event") or threading.Event(),
            options.get("should_pause"),
            grammar=options.get("grammar", ""),
            n_predict=self.options.get("max_tokens") or options.get("max_tokens", 512),
            n_probs=_TOP_TOKEN_COUNT,
            stop=stop or [],
            **{key: value for key, value in self.options.items() if key != "max_tokens"},
        )
        input_tokens, output_tokens = response["tokens_evaluated"], response["tokens_predicted"]
        finish_reason = "length" if response.get("stop_type") == "limit" else "stop" if response["stop"] else "pause"
        message = AIMessage(
            response["content"],
            usage_metadata={
                "input_tokens": input_tokens,
                "output_tokens": output_tokens,
                "total_tokens": input_tokens + output_tokens,
            },
            response_metadata={"finish_reason": finish_reason, "tokens": response["tokens"]},
        )
        return ChatResult(generations=[ChatGeneration(message=message)])
