"""Keep goals, manifests and robot state out of LangSmith, to which LangChain posts when the environment enables it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import tracing_v2_callback_var
from langsmith import tracing_context


@contextmanager
def disable_langsmith() -> Iterator[None]:
    """Disable LangSmith tracing in the current context. A new thread does not inherit it."""
    # With LANGCHAIN_TRACING set, LangChain raises RuntimeError unless a tracer is installed.
    null_tracer: Any = BaseCallbackHandler()
    token = tracing_v2_callback_var.set(null_tracer)
    try:
        with tracing_context(enabled=False):
            yield
    finally:
        tracing_v2_callback_var.reset(token)
