"""Serve an ASGI application behind `AccessMiddleware`, in a dedicated thread and event loop."""

import ipaddress
import socket
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.remote.access import AccessToken
from bt_agent.frontends.remote.certificate import Certificate, ensure_certificate
from bt_agent.frontends.remote.middleware import AccessMiddleware

# Accepted connections inherit these. The keepalive options and TCP_USER_TIMEOUT detect a dead peer in about 5 s.
_TCP_OPTIONS = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 2, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 5000}


@dataclass(frozen=True)
class ListenAddress:
    """A server's address. `port` 0 selects a free port. `tls_path` is a PEM file with the certificate and its key."""

    host: str = "127.0.0.1"
    port: int = 0
    allowed_hosts: Collection[str] = ()
    tls_path: Path | None = None

    @property
    def host_names(self) -> set[str]:
        """The names by which a client may address the server."""
        hostname = socket.gethostname()
        return {"localhost", "127.0.0.1", "::1", self.host, hostname, f"{hostname}.local", *self.allowed_hosts} - {""}

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    @cached_property
    def generated_certificate(self) -> Certificate | None:
        """The certificate that encrypts the token on a non-loopback `host` when `tls_path` is None."""
        return None if self.tls_path or self.is_loopback else ensure_certificate(self.host_names)


@contextmanager
def serve_app(
    app: ASGIApp, address: ListenAddress, token: AccessToken, public_paths: Collection[str] = ()
) -> Iterator[str]:
    """Serve `app` for the duration of the block, and yield its URL."""
    pem_path = address.generated_certificate.private_path if address.generated_certificate else address.tls_path
    config = uvicorn.Config(
        AccessMiddleware(app, token, address.host_names, public_paths),
        ssl_certfile=pem_path,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    try:
        config.load()
    except OSError as error:
        raise AgentError(f"{pem_path} must be a PEM file with a certificate and its key: {error}") from None
    server = uvicorn.Server(config)
    with _open_listener(address) as listener:
        host = socket.gethostname() if listener.getsockname()[0] in {"0.0.0.0", "::"} else address.host
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), name="bt_agent http", daemon=True)
        thread.start()
        try:
            yield f"{'https' if pem_path else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            server.should_exit = True
            thread.join()


def _open_listener(address: ListenAddress) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise AgentError(
            f"Cannot listen on {address.host}:{address.port}: {error.strerror}. Change the host or port."
        ) from None
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _TCP_OPTIONS.items():
        if hasattr(socket, name):
            listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return listener
