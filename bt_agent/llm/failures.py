"""Classify the exceptions of the providers' SDKs, which share no base class."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_MAX_RETRY_DELAY = 60.0


@dataclass(frozen=True, slots=True)
class RequestFailure:
    """Why a request failed. `status` is 0 if there is no HTTP error code; `retry_delay` is the server's, in seconds."""

    reason: str
    status: int = 0
    is_transient: bool = False
    retry_delay: float | None = None


def classify_error(error: BaseException) -> RequestFailure:
    """Return the cause of `error`, with its fix if there is one."""
    causes = list(_walk_causes(error))
    for cause in causes:
        if failure := _classify_response(cause):
            return failure
    # The SDKs use different HTTP clients, whose exceptions have the same names.
    names = {base.__name__ for cause in causes for base in type(cause).__mro__}
    if "TimeoutException" in names:
        return RequestFailure("the request timed out. Raise --model-timeout")
    if "TransportError" in names:
        url = next((vars(cause)["request"].url for cause in causes if "request" in vars(cause)), None)
        address = f"{url.scheme}://{url.netloc.decode()}" if url else "its server"
        return RequestFailure(f"cannot connect to {address}. Check the URL and the server", is_transient=True)
    return RequestFailure(f"its request or response could not be parsed ({type(error).__name__}: {error})")


def _classify_response(error: BaseException) -> RequestFailure | None:
    response = getattr(error, "raw_response", getattr(error, "response", None))
    status = getattr(response, "status_code", 0)
    if response is not None and status:
        try:
            body = response.json()
        except ValueError:
            body = response.text
    else:  # langchain-openai raises ValueError(body["error"]) for an error body sent with HTTP 200.
        body = {"error": error.args[0]} if type(error) is ValueError and error.args else None
        if not (body and isinstance(body["error"], dict)):
            return None
    if status < 400:
        if not (isinstance(body, dict) and isinstance(body.get("error"), dict)):
            return None
        status = code if isinstance(code := body["error"].get("code"), int) else 0
    if status == 401:  # The body may quote part of the key.
        return RequestFailure("it rejected the API key (HTTP 401). Check the provider's API key variable", status)
    retry_after = getattr(response, "headers", {}).get("retry-after", "")
    return RequestFailure(
        f"it returned {f'HTTP {status}' if status else 'an error'}: {_get_message(body)}",
        status,
        status in {408, 409, 429} or 500 <= status < 600,
        min(float(retry_after), _MAX_RETRY_DELAY) if retry_after.isdecimal() else None,
    )


def _get_message(body: Any) -> str:
    """Return the message in an error body, with the upstream provider's if a router attaches it."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if not (isinstance(error, dict) and "message" in error):
        return str(error)
    metadata = error.get("metadata")
    details = [error.get("param"), metadata.get("raw") if isinstance(metadata, dict) else None]
    return str(error["message"]) + "".join(f" ({detail})" for detail in details if detail)


def _walk_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
