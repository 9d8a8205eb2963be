"""Publish the heartbeat for the robot's watchdog, and exchange leader claims, through rosbridge."""

import math
import time
from collections.abc import Callable

from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.leader_election import CLAIM_TIMEOUT, CLAIM_TOPIC, HEARTBEAT_TOPIC, LeaderElection
from bt_agent.robots.rosbridge.actions import LIVENESS_TIMEOUT
from bt_agent.robots.rosbridge.connection import Connection

_CLAIM_TYPE = "std_msgs/msg/String"


class RosbridgeHeartbeat(LeaderElection):
    """Publishes a claim with every heartbeat, since rosbridge reports no subscriber count.

    The heartbeat stops while no claim returns: rosbridge still publishes after its executor has crashed, but can no
    longer cancel a goal.
    """

    def __init__(self, connection: Connection, resolve_name: Callable[[str], str], manifest: Manifest) -> None:
        super().__init__(manifest, lambda name, _: resolve_name(name))
        self._connection, self._heartbeat_topic = connection, resolve_name(HEARTBEAT_TOPIC)
        self._session, self._subscribed_at, self._claim_received_at = 0, math.inf, -math.inf

    def publish_heartbeat(self) -> None:
        send_operation = self._connection.send_operation
        if self._connection.is_connected and self._session != self._connection.session:
            self._session, self._subscribed_at = self._connection.session, time.monotonic()
            send_operation("subscribe", topic=CLAIM_TOPIC, type=_CLAIM_TYPE)
            send_operation("advertise", topic=CLAIM_TOPIC, type=_CLAIM_TYPE)
            send_operation("advertise", topic=self._heartbeat_topic, type="std_msgs/msg/Empty")
        if self.other_leader is None:
            if time.monotonic() - max(self._claim_received_at, self._subscribed_at) < LIVENESS_TIMEOUT:
                send_operation("publish", topic=self._heartbeat_topic, msg={})
            send_operation("publish", topic=CLAIM_TOPIC, msg={"data": self.encode_claim()})

    def handle_claim(self, text: str, received_at: float) -> None:
        """Ignore a claim just after subscribing: it may be a latched one, from an agent that has exited."""
        self._claim_received_at = received_at
        if received_at > self._subscribed_at + CLAIM_TIMEOUT / 2:
            super().handle_claim(text, received_at)

    @property
    def is_election_pending(self) -> bool:
        return time.monotonic() < self._subscribed_at + CLAIM_TIMEOUT
