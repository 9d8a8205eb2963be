"""Build a `Failure` from what a result reports."""

from collections.abc import Mapping

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.schema import get_at_path
from bt_agent.robots.mapping.success import ResultError
from bt_agent.robots.protocol import Failure

_MESSAGE_FIELDS = ("message", "error_msg", "error_string", "error_message", "status_message", "reason")


def build_failure(server: str, result: Mapping[str, Value], error: ResultError | None, default_code: str) -> Failure:
    """Build the failure. Its code is the result's `reason`, else the constant in `error`, else `default_code`."""
    texts = _get_texts(result)
    reason = texts.get("reason", "")
    code = reason if reason.isidentifier() else texts.get("error_code") or (error and error.code) or default_code
    # A nested code, such as MoveIt's, has its text beside it.
    texts = _get_texts(get_at_path(result, error.path[:-1])) | texts if error else texts
    message = next((texts[name] for name in _MESSAGE_FIELDS if name in texts), None)
    state = result.get("robot_state")
    return Failure(
        message or f"{server} reported: {error.description if error else code}",
        code,
        texts.get("stage"),
        state if isinstance(state, dict) else {},
        _to_strings(result.get("observations")),
        _to_strings(result.get("suggested_recoveries")),
    )


def _get_texts(message: Value) -> dict[str, str]:
    fields = message.items() if isinstance(message, dict) else ()
    return {name: value for name, value in fields if isinstance(value, str) and value}


def _to_strings(value: Value) -> tuple[str, ...]:
    return tuple(map(str, value if isinstance(value, list) else [value])) if value else ()
