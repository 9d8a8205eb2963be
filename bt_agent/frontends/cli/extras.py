"""Check that a command's optional dependencies are installed."""

from importlib.util import find_spec

from bt_agent.diagnostics import AgentError

_WEB_MODULES = ("cryptography", "fastapi", "uvicorn")
_MODULES_BY_EXTRA = {"web": _WEB_MODULES, "mcp": ("mcp", *_WEB_MODULES), "fleet": ("langgraph",)}


def require_extra(extra: str) -> None:
    """Raise `AgentError` with the install command if a module of `extra` is missing."""
    if not all(map(find_spec, _MODULES_BY_EXTRA[extra])):
        raise AgentError(
            f"This command needs the {extra} extra. In the project's directory, run: pip install '.[{extra}]'"
        )
