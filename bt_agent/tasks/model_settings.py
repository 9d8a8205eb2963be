"""The user's choice of models, and the planner that it configures. Importing this module loads no model library."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bt_agent.diagnostics import AgentError
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.library import Library

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from bt_agent.llm.client import LlmClient
    from bt_agent.planning.planner import Planner


@dataclass(frozen=True)
class ModelSettings:
    """`options` apply to `model` alone: one may be a key, which the provider of `fallback_model` must not receive.

    `fallback_model` defaults to BT_AGENT_FALLBACK_MODEL. Responses are cached in `cache_directory`, if it is set.
    """

    model: "str | BaseChatModel | None" = None
    timeout: float | None = None
    options: Mapping[str, Any] | None = field(default=None, repr=False)
    fallback_model: "str | BaseChatModel | None" = None
    cache_directory: Path | None = None

    def create_client(self) -> "LlmClient":
        return self._create_client(self.model, self.options)

    def create_fallback_client(self) -> "LlmClient | None":
        model = self.fallback_model or os.environ.get("BT_AGENT_FALLBACK_MODEL")
        return self._create_client(model, None) if model else None

    def create_clients(self) -> "list[LlmClient]":
        """Return the client of `model`, and then that of any fallback."""
        return list(filter(None, (self.create_client(), self.create_fallback_client())))

    def create_planner(self, manifest: Manifest, library: Library) -> "Planner":
        from bt_agent.planning.planner import Planner

        return Planner(manifest, library, self.create_client(), fallback_model=self.create_fallback_client())

    def _create_client(self, model: "str | BaseChatModel | None", options: Mapping[str, Any] | None) -> "LlmClient":
        from bt_agent.llm.client import DEFAULT_TIMEOUT, LlmClient

        timeout = self.timeout or DEFAULT_TIMEOUT
        if self.cache_directory is None:
            return LlmClient(model, timeout, options)
        from bt_agent.llm.cache import CachingLlmClient

        if not isinstance(model, str | None):
            raise AgentError(f"cache is keyed by the model's name; got a {type(model).__name__}. Give PROVIDER:NAME.")
        return CachingLlmClient(model, timeout, options, directory=self.cache_directory)
