"""Publish the heartbeat for the robot's watchdog, and exchange leader claims with agents on other hosts."""

import time

from rclpy.duration import Duration
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Empty, String

from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.leader_election import CLAIM_TIMEOUT, CLAIM_TOPIC, HEARTBEAT_TOPIC, LeaderElection
from bt_agent.robots.ros.node_handle import NodeHandle
from bt_agent.robots.ros.rclpy_internals import Readers, take_messages

# The QoS of rosbridge's publishers. Once one of its clients has published a claim, rosbridge matches no other QoS.
_CLAIM_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL, lifespan=Duration(seconds=CLAIM_TIMEOUT))


class RosHeartbeat(LeaderElection):
    """Publishes a claim only while another agent subscribes."""

    def __init__(self, node_handle: NodeHandle, manifest: Manifest) -> None:
        super().__init__(manifest, node_handle.resolve_name)
        node = node_handle.node
        self._heartbeat_publisher = node.create_publisher(Empty, HEARTBEAT_TOPIC, 1)
        self._claim_publisher = node.create_publisher(String, CLAIM_TOPIC, _CLAIM_QOS)
        self._claim_subscription = node.create_subscription(String, CLAIM_TOPIC, lambda _: None, 100)
        self._subscriber_count = 1  # Includes this agent.
        self._subscriber_joined_at = -CLAIM_TIMEOUT

    @property
    def readers(self) -> Readers:
        """The claims must be read on arrival, since Cyclone DDS stamps a message only when it is taken."""
        return [(self._claim_subscription, self.read_claims)] if self._subscriber_count > 1 else []

    def publish_heartbeat(self) -> None:
        self.read_claims()
        if self.other_leader is None:
            self._heartbeat_publisher.publish(Empty())
            if self._subscriber_count > 1:
                self._claim_publisher.publish(String(data=self.encode_claim()))

    def read_claims(self) -> None:
        subscriber_count = self._claim_publisher.get_subscription_count()
        if subscriber_count > self._subscriber_count:
            self._subscriber_joined_at = time.monotonic()
        self._subscriber_count = subscriber_count
        for message, timestamps in take_messages(self._claim_subscription) if subscriber_count > 1 else ():
            age = max(time.time_ns() - timestamps["received_timestamp"], 0) / 1e9
            self.handle_claim(message.data, time.monotonic() - age)

    @property
    def is_election_pending(self) -> bool:
        """Whether this agent is new, and discovered another one less than CLAIM_TIMEOUT ago."""
        is_new = self._subscriber_joined_at - self.started_at < 10 * CLAIM_TIMEOUT
        return is_new and time.monotonic() - self._subscriber_joined_at < CLAIM_TIMEOUT
