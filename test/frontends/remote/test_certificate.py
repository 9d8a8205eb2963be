"""TLS on a non-loopback host. Each server's socket is redirected to loopback, so no test listens on a network."""

import re
import ssl
from datetime import timedelta

import httpx
import pytest

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.remote.http import ListenAddress

MAIN_ON_LOOPBACK = """
import socket
from bt_agent.frontends.cli import main
create_server = socket.create_server
socket.create_server = lambda address, **options: create_server(("127.0.0.1", address[1]))
main()
"""


@pytest.mark.parametrize(
    ("arguments", "ready", "server_count"),
    [
        (("serve", "--model", "local:/no/model"), "Serving the console", 1),
        (("mcp", "--http", "--console-port", "0"), "Serving MCP", 2),
    ],
)
def test_command_on_non_loopback_host_serves_only_https(spawn, home, arguments, ready, server_count):
    server = spawn("-c", MAIN_ON_LOOPBACK, *arguments, "-m", "r80", "--host", "0.0.0.0", "--port", "0", ready=ready)
    endpoints = re.findall(r"(https?)://\S+:(\d+)", server.output)
    assert [scheme for scheme, _ in endpoints] == ["https"] * server_count
    (public_path,) = (home / "tls").glob("*.crt")
    assert str(public_path) in server.output and "PRIVATE KEY" not in public_path.read_text()
    context = ssl.create_default_context(cafile=public_path)
    for _, port in endpoints:
        assert httpx.post(f"https://127.0.0.1:{port}/mcp", verify=context, trust_env=False).status_code == 401
        with pytest.raises(httpx.TransportError):
            httpx.get(f"http://127.0.0.1:{port}/", trust_env=False)


@pytest.mark.parametrize(
    ("host", "expected"),
    [("127.0.0.1", False), ("::1", False), ("localhost", False), ("", True), ("::", True), ("robot.test", True)],
)
def test_certificate_is_generated_only_for_non_loopback_host(host, expected):
    assert bool(ListenAddress(host).generated_certificate) is expected


def test_certificate_is_private_and_reused_until_names_change_or_it_expires(monkeypatch):
    first = ListenAddress("0.0.0.0").generated_certificate
    assert first.private_path.stat().st_mode & 0o777 == 0o600
    assert ListenAddress("0.0.0.0", allowed_hosts=["robot.test"]).generated_certificate.fingerprint != first.fingerprint
    assert ListenAddress("0.0.0.0").generated_certificate == first
    monkeypatch.setattr("bt_agent.frontends.remote.certificate.RENEWAL_MARGIN", timedelta(days=825))
    assert ListenAddress("0.0.0.0").generated_certificate.fingerprint != first.fingerprint


def test_certificate_file_corrupt_raises_error_with_its_path():
    path = ListenAddress("0.0.0.0").generated_certificate.private_path
    path.write_text("not PEM")
    with pytest.raises(AgentError, match=f"Cannot use {path} as the TLS certificate"):
        _ = ListenAddress("0.0.0.0").generated_certificate
