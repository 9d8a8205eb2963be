"""The read-only tools as LangChain tools."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool

from bt_agent.answers.context import ReadContext
from bt_agent.answers.tools import ReadTool, list_available_tools
from bt_agent.diagnostics import AgentError
from bt_agent.expressions.values import Scope, Value
from bt_agent.llm.tracing import disable_langsmith


class HandlerTool(BaseTool):
    """A tool that accepts any argument name. StructuredTool drops arguments named `config` or `run_manager`."""

    handler: Callable[[Scope], Value]

    def run(self, *args: Any, **kwargs: Any) -> Any:
        with disable_langsmith():
            return super().run(*args, **kwargs)

    async def arun(self, *args: Any, **kwargs: Any) -> Any:
        with disable_langsmith():
            return await super().arun(*args, **kwargs)

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[tuple[Any], dict[str, Any]]:
        return (self._parse_input(tool_input, tool_call_id),), {}

    def _run(self, args: Scope) -> Value:
        return self.handler(args)


def create_read_tools(create_context: Callable[[], ReadContext]) -> list[BaseTool]:
    """Return the available tools, as `read_NAME`. Each returns text, or a content block with an image."""

    def call_tool(tool: ReadTool, args: Scope) -> Value:
        try:
            result = tool.call(create_context(), args)
        except AgentError as error:
            return f"Error: {error}"
        if result.image:
            return [{"type": "image", "base64": b64encode(result.image).decode(), "mime_type": "image/jpeg"}]
        return result.text

    return [
        HandlerTool(
            name=f"read_{tool.name}",
            description=tool.description,
            args_schema=tool.input_schema,
            handler=partial(call_tool, tool),
        )
        for tool in list_available_tools(create_context())
    ]
