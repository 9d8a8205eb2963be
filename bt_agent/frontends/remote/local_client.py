"""Find the agents that this user runs on this machine, and send one of them a queue command.

Each agent listens on a Unix socket. It sends its `AgentIdentity` on connection, and answers one line of JSON with one.
"""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from bt_agent.diagnostics import AgentError, Diagnostic, InvalidError
from bt_agent.home import get_home_directory

# In seconds. Validating a large tree takes most of the response time.
IDENTITY_TIMEOUT, RESPONSE_TIMEOUT = 5, 60


@dataclass(frozen=True)
class AgentIdentity:
    """`command` is the `bt-agent` command that runs the agent. `address` is None for a simulator."""

    pid: int
    command: str
    robot: str
    backend: str
    address: str | None
    manifest_path: str | None

    def __str__(self) -> str:
        target = f"the real robot at {self.address}" if self.address else "the simulator"
        return f"{self.robot} on {target} (bt-agent {self.command}, pid {self.pid})"


def get_socket_directory() -> Path:
    return get_home_directory() / "agents"


def find_agents() -> dict[Path, AgentIdentity]:
    """Return the identity of each agent that responds, by its socket. Delete the sockets of killed agents."""
    agents = {}
    for path in sorted(get_socket_directory().glob("*.sock")):
        with suppress(OSError, ValueError):
            try:
                with _connect_agent(path) as (identity, _, _):
                    agents[path] = identity
            except ConnectionRefusedError:
                path.unlink()
    return agents


def send_command(path: Path, command: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the response of the agent at `path`, or raise its error."""
    try:
        with _connect_agent(path) as (_, connection, reader):
            connection.settimeout(RESPONSE_TIMEOUT)
            connection.sendall(json.dumps([command, arguments]).encode() + b"\n")
            response: dict[str, Any] = json.loads(reader.readline())
    except (OSError, ValueError):
        raise AgentError("The agent did not respond. List its queue to see whether the command took effect.") from None
    if diagnostics := response.get("diagnostics"):
        raise InvalidError(*(Diagnostic(**fields) for fields in diagnostics))
    if "error" in response:
        raise AgentError(response["error"])
    return response


@contextmanager
def _connect_agent(path: Path) -> Iterator[tuple[AgentIdentity, socket.socket, IO[bytes]]]:
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as reader:
        connection.settimeout(IDENTITY_TIMEOUT)
        connection.connect(str(path))
        yield AgentIdentity(**json.loads(reader.readline())), connection, reader
