"""Leader election among agents that command a common ROS interface: the agent with the longest uptime wins.

Each agent publishes a claim. Claims carry uptimes instead of start times, since clocks differ between hosts.
"""

import json
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.protocol import RobotTakenError

CLAIM_TOPIC = "/bt_agent/commander"  # Absolute: agents in different namespaces can resolve the same interface.
HEARTBEAT_TOPIC = "bt_agent/heartbeat"
HEARTBEAT_PERIOD = 0.2  # Seconds.
CLAIM_TIMEOUT = 1.0  # Seconds after which another agent's claim expires.
ELECTION_PENDING_MESSAGE = "Another agent may command this robot. Try again."


class LeaderElection:
    """`resolve_name` maps an interface's name and type to its name on the graph."""

    def __init__(self, manifest: Manifest, resolve_name: Callable[[str, str], str]) -> None:
        self.started_at = time.monotonic()
        self._resolve_name = resolve_name
        self.apply_manifest(manifest)
        self._id = uuid4().hex
        self._leader_name, self._leader_seen_at = "", -CLAIM_TIMEOUT
        self._shared_interface = ""
        self._has_yielded = False

    def apply_manifest(self, manifest: Manifest) -> None:
        """Claim the interfaces of `manifest`."""
        interfaces = (skill.interface for skill in manifest.skills.values())
        self._interfaces = {f"{each.type} {self._resolve_name(each.name, each.type)}" for each in interfaces}

    @property
    def other_leader(self) -> str | None:
        """The name of a live, older agent that commands one of this agent's interfaces."""
        return self._leader_name if time.monotonic() - self._leader_seen_at < CLAIM_TIMEOUT else None

    def raise_if_taken(self) -> None:
        leader = self.other_leader
        self._has_yielded = leader is not None
        if leader:
            raise RobotTakenError(
                f"Another agent commands the {self._shared_interface}: {leader}. Use that agent, or terminate it."
            )

    def raise_if_newly_taken(self) -> None:
        """Raise RobotTakenError once each time that an older agent appears."""
        if not (self._has_yielded and self.other_leader):
            self.raise_if_taken()

    def encode_claim(self) -> str:
        name = f"process {os.getpid()} on {socket.gethostname()}"
        age = time.monotonic() - self.started_at
        return json.dumps({"interfaces": list(self._interfaces), "id": self._id, "name": name, "age": age})

    def handle_claim(self, text: str, received_at: float) -> None:
        """Record the sender as leader if it is older and shares an interface. A malformed `text` is ignored."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            claim = json.loads(text)
            shared = self._interfaces.intersection(claim["interfaces"])
            if shared and claim["id"] != self._id and received_at - claim["age"] < self.started_at:
                self._leader_name, self._leader_seen_at = str(claim["name"])[:200], received_at
                self._shared_interface = min(shared)
