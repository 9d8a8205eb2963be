"""Detect an incomplete response from its finish reason, and a truncated prompt from its token count."""

import re
from collections.abc import Mapping
from typing import Any

from bt_agent.llm.errors import ModelError, TruncatedResponseError
from bt_agent.llm.llama_server import Messages

_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_FINISH_REASONS = {
    "was truncated ({reason}). Try a shorter goal, or raise --model-option max_tokens": (
        "length max_tokens max_output_tokens model_length model_context_window_exceeded token_limit"
    ),
    "was blocked by a content filter ({reason}). Rephrase the goal": (
        "content_filter content_filtered refusal safety recitation blocklist prohibited_content spii language "
        "guardrail_intervened"
    ),
    "was interrupted ({reason}). Try again": "error other insufficient_system_resource pause_turn time_limit timeout",
}
# A word with the character before it, a number, or a run of punctuation. Tokenizers split at least this finely.
_PRE_TOKEN = re.compile(r"[^\r\n\d]?[^\W\d_]+|\d+| ?[^\w\s]+")
_MIN_TOKENS_PER_PRE_TOKEN = 0.85
# No context window is this small, so a lower count is a placeholder or omits cached tokens.
_MIN_REPORTED_TOKENS = 128


def check_finish_reason(model_name: str, metadata: Mapping[str, Any]) -> None:
    """Raise TruncatedResponseError if `metadata` says that the response ended early."""
    reasons = {key: metadata.get(key) for key in _FINISH_KEYS}
    reasons["incomplete_details"] = (metadata.get("incomplete_details") or {}).get("reason")
    reasons["block_reason"] = (metadata.get("prompt_feedback") or {}).get("block_reason")
    for template, values in _FINISH_REASONS.items():
        for key, reason in reasons.items():
            if isinstance(reason, str) and reason.lower() in values.split():
                description = template.format(reason=f"{key}={reason}")
                raise TruncatedResponseError(f"The response of the model {model_name} {description}.")


def check_prompt_usage(model_name: str, messages: Messages, usage: Mapping[str, Any]) -> None:
    """Raise ModelError if `usage` counts fewer input tokens than any tokenizer gives for `messages`."""
    # A server that counts cached tokens separately shows it in its total, or by a cached count above the input's.
    token_count = max(usage.get("input_tokens", 0), usage.get("total_tokens", 0) - usage.get("output_tokens", 0))
    cached_count = usage.get("input_token_details", {}).get("cache_read") or 0
    token_count += cached_count if cached_count > token_count else 0
    min_count = int(_MIN_TOKENS_PER_PRE_TOKEN * sum(len(_PRE_TOKEN.findall(text)) for _, text in messages))
    if _MIN_REPORTED_TOKENS <= token_count < min_count:
        raise ModelError(
            f"The model {model_name} truncated the prompt: it read {token_count:,} tokens of at least {min_count:,}. "
            "Raise the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH)."
        )
