"""Tokens, rate and size limits, and caller identification."""

import subprocess
import sys

import pytest

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.remote import access
from bt_agent.frontends.remote.access import AccessToken, RateLimiter, RateLimitError, RequestTooLargeError


def test_token_file_is_private_persistent_and_per_frontend(home):
    token = AccessToken.from_frontend("web")
    assert (home / "tokens/web").stat().st_mode & 0o777 == 0o600
    assert AccessToken.from_frontend("web") == token
    assert token.matches_header(f"Bearer {token.secret}") and not AccessToken.from_frontend("mcp").matches_header(
        f"Bearer {token.secret}"
    )
    assert token.secret not in repr(token)


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer ", "Basic {}", "{}", "Bearer {}x", "Bearer é"])
def test_token_malformed_header_does_not_match(header):
    token = AccessToken.from_frontend("web")
    assert not token.matches_header(header.format(token.secret))


@pytest.mark.parametrize("secret", ["", "short", "sixteen letters and spaces"])
def test_token_weak_secret_is_rejected_and_not_printed(monkeypatch, secret):
    monkeypatch.setenv("BT_AGENT_WEB_TOKEN", secret)
    with pytest.raises(AgentError, match="BT_AGENT_WEB_TOKEN must be 16") as error:
        AccessToken.from_frontend("web")
    assert not secret or secret not in str(error.value)


def test_rate_limiter_allows_burst_then_steady_rate(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(access, "monotonic", lambda: now[0])
    rate_limiter = RateLimiter()
    for seconds, expected_count in [(0, access.BURST_SIZE), (1, access.CALLS_PER_SECOND), (3600, access.BURST_SIZE)]:
        now[0] += seconds
        for _ in range(expected_count):
            rate_limiter.consume_token()
        with pytest.raises(RateLimitError):
            rate_limiter.consume_token()


def test_check_size_oversized_or_deep_data_raises():
    nested = []
    for _ in range(500):
        nested = [nested]
    access.check_size({"tree": "x" * 1000})
    for data in ("x" * access.MAX_REQUEST_BYTES, nested, "\ud800"):
        with pytest.raises(RequestTooLargeError):
            access.check_size(data)


def test_format_caller_long_name_is_escaped_and_truncated():
    who = access.format_caller("mcp", "stdio", '\x1b[2J"\n' + "x" * 500)
    assert who.startswith('mcp at stdio ("') and who.isprintable() and len(who) < 100


@pytest.mark.parametrize(("command", "module", "extra"), [("serve", "fastapi", "web"), ("mcp", "mcp", "mcp")])
def test_command_missing_extra_prints_install_command(command, module, extra):
    script = f"import sys; sys.modules['{module}'] = None; from bt_agent.frontends.cli import main; main()"
    process = subprocess.run(
        [sys.executable, "-c", script, command, "-m", "r80"], capture_output=True, text=True, check=False
    )
    assert (process.returncode, process.stdout) == (2, "")
    assert f"pip install '.[{extra}]'" in process.stderr and "Traceback" not in process.stderr
