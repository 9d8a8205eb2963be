"""Access control: bearer tokens, rate and size limits, and caller identification."""

import json
import os
import re
import secrets
from dataclasses import dataclass, field
from time import monotonic

from pydantic_core import to_json

from bt_agent.diagnostics import AgentError
from bt_agent.documents.json_text import DuplicateKeyError, parse_json
from bt_agent.expressions.values import Value
from bt_agent.home import create_secret_file, get_home_directory
from bt_agent.planning.plan import MAX_GOAL_LENGTH
from bt_agent.text import to_printable

MAX_REQUEST_BYTES = 2**20
MAX_TEXT_LENGTH = MAX_GOAL_LENGTH
CALLS_PER_SECOND = 50
BURST_SIZE = 100


class RequestTooLargeError(AgentError):
    def __init__(self) -> None:
        super().__init__(
            f"The request exceeds {MAX_REQUEST_BYTES >> 20} MiB, is nested over 200 deep, or is invalid Unicode."
        )


class RateLimitError(AgentError):
    def __init__(self) -> None:
        super().__init__(f"The rate limit of {CALLS_PER_SECOND} calls per second is exceeded. A stop is never limited.")


@dataclass(frozen=True)
class AccessToken:
    """A bearer token. `source` is the environment variable or file that holds `secret`."""

    secret: str = field(repr=False)
    source: str

    @classmethod
    def from_frontend(cls, frontend: str) -> "AccessToken":
        """Read `BT_AGENT_<FRONTEND>_TOKEN`, else a private file, created once so that tokens survive a restart."""
        variable, path = f"BT_AGENT_{frontend.upper()}_TOKEN", get_home_directory() / "tokens" / frontend
        if variable in os.environ:
            token = cls(os.environ[variable], variable)
        else:
            create_secret_file(path)
            token = cls(path.read_text(errors="replace").strip(), str(path))
        if not re.fullmatch(r"[\w.~+/=-]{16,500}", token.secret, re.ASCII):
            raise AgentError(f"The token in {token.source} must be 16 to 500 letters, digits or -._~+/=. Replace it.")
        return token

    def matches_header(self, authorization: str) -> bool:
        """Return whether the header value `authorization` carries this token."""
        scheme, _, credential = authorization.partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(credential.encode(), self.secret.encode())


class RateLimiter:
    """A token bucket, for use from one event loop."""

    def __init__(self) -> None:
        self._token_count, self._refill_time = float(BURST_SIZE), monotonic()

    def consume_token(self) -> None:
        """Consume one token, or raise `RateLimitError` if the bucket is empty."""
        now = monotonic()
        self._token_count = min(BURST_SIZE, self._token_count + (now - self._refill_time) * CALLS_PER_SECOND)
        self._refill_time = now
        if self._token_count < 1:
            raise RateLimitError
        self._token_count -= 1


def check_size(data: Value) -> None:
    """Raise `RequestTooLargeError` unless `data` serialises to at most `MAX_REQUEST_BYTES` of JSON."""
    try:
        is_within_limit = len(to_json(data)) <= MAX_REQUEST_BYTES
    except ValueError:  # Excessive nesting, or a lone surrogate.
        is_within_limit = False
    if not is_within_limit:
        raise RequestTooLargeError


def check_goal(goal: str) -> None:
    """Raise `AgentError` if `goal` is empty or longer than `MAX_TEXT_LENGTH`."""
    if not goal.strip():
        raise AgentError("goal is empty.")
    if len(goal) > MAX_TEXT_LENGTH:
        raise AgentError(
            f"goal has {len(goal):,} characters; the maximum is {MAX_TEXT_LENGTH:,}. Split it into several goals."
        )


def check_duplicate_keys(message: str | bytearray) -> None:
    """Raise `AgentError` if the JSON `message` has a duplicate key. Each front end reports invalid JSON itself."""
    try:
        parse_json(message)
    except DuplicateKeyError as error:
        raise AgentError(str(error)) from None
    except (ValueError, RecursionError):
        pass


def format_caller(frontend: str, peer: str, client_name: str | None = None) -> str:
    """Return the `who` of a trace record. `client_name` is unverified, so it is truncated and quoted."""
    return f"{frontend} at {peer}" + (
        f" ({json.dumps(to_printable(client_name[:60]), ensure_ascii=False)})" if client_name else ""
    )


MCP_CALLER_PREFIX = format_caller("mcp", "")
