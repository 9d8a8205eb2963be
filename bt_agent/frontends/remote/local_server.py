"""Serve `bt-agent queue` on a Unix socket that only the agent's user can open. `local_client` has the protocol."""

import json
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer
from threading import Thread
from typing import Any

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError, InvalidError
from bt_agent.frontends.assignments import parse_assignments
from bt_agent.frontends.remote import queue_commands
from bt_agent.frontends.remote.local_client import AgentIdentity, get_socket_directory
from bt_agent.home import get_user_name
from bt_agent.tree.files import load_tree

logger = logging.getLogger(__name__)

SHUTDOWN_POLL_INTERVAL = 0.1


@contextmanager
def serve_queue(agent: Agent, command: str) -> Iterator[None]:
    """Serve the queue of `agent`, which `bt-agent <command>` runs. Without its socket, the agent still works."""
    manifest_path = agent.manifest.file and os.path.realpath(agent.manifest.file)

    class RequestHandler(StreamRequestHandler):
        def handle(self) -> None:
            identity = AgentIdentity(
                os.getpid(), command, agent.manifest.robot, agent.backend, agent.robot.address, manifest_path
            )
            with suppress(ConnectionError):
                self.wfile.write(json.dumps(asdict(identity)).encode() + b"\n")
                if line := self.rfile.readline():
                    self.wfile.write(json.dumps(_build_response(agent, line)).encode() + b"\n")

    path = get_socket_directory() / secrets.token_hex(4)
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.parent.chmod(0o700)
            server = stack.enter_context(ThreadingUnixStreamServer(str(path), RequestHandler))
        except OSError as error:
            logger.warning("bt-agent queue cannot reach this agent: listening on %s failed: %s", path, error)
        else:
            server.daemon_threads = True
            # Renamed once it listens, since a client deletes each *.sock that refuses a connection.
            stack.callback(path.rename(path.with_suffix(".sock")).unlink, missing_ok=True)
            Thread(target=server.serve_forever, args=(SHUTDOWN_POLL_INTERVAL,), daemon=True).start()
            stack.callback(server.shutdown)
        yield


def execute_command(agent: Agent, command: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return what `bt-agent queue <command> --json` prints. Raises AgentError."""
    match command, arguments:
        case "list", {"limit": limit, "offset": offset}:
            return queue_commands.describe_queue(agent, limit, offset)
        case "add", {"tree": path, "inputs": texts, **options}:
            tree = load_tree(path, agent.manifest, agent.library, open_inputs=bool(texts)) if path else None
            inputs = parse_assignments(texts, tree.inputs if tree else {})
            who = f"{get_user_name()}, with bt-agent queue"
            mission = queue_commands.submit_mission(agent, who, tree=tree, inputs=inputs, **options)
        case "cancel", {"id": mission_id}:
            mission = agent.cancel_mission(mission_id)
        case "release", {"id": None}:
            return {"released": agent.queue.release_unstarted()} | queue_commands.describe_controls(agent)
        case "release", {"id": mission_id}:
            mission = queue_commands.release_mission(agent, mission_id)
        case _:
            raise AgentError(f"The agent does not support this form of {command!r}. Restart it after an upgrade.")
    return queue_commands.describe_change(agent, mission)


def _build_response(agent: Agent, line: bytes) -> dict[str, Any]:
    try:
        return execute_command(agent, *json.loads(line))
    except (AgentError, OSError) as error:
        diagnostics = error.diagnostics if type(error) is InvalidError else ()  # An unreadable file is a usage error.
        return {"error": str(error), "diagnostics": [*map(asdict, diagnostics)]}
