"""The fleet's ROS topics. Each carries signed JSON in a std_msgs/String."""

import logging
import secrets
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from rclpy.duration import Duration
from rclpy.event_handler import PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from bt_agent.fleet.transport.messages import FleetMessage, FleetOrder, FleetStop, RobotProfile, RobotReport
from bt_agent.fleet.transport.signing import sign_message, verify_message
from bt_agent.robots.ros.node_handle import LATCHED, NodeHandle, close_context, open_context
from bt_agent.robots.ros.spinning import spin_in_thread

logger = logging.getLogger(__name__)

_TOPICS: dict[type[FleetMessage], tuple[str, Any]] = {
    RobotProfile: ("/bt_fleet/profiles", QoSProfile(depth=256, durability=DurabilityPolicy.TRANSIENT_LOCAL)),
    RobotReport: ("/bt_fleet/reports", QoSProfile(depth=256)),
    FleetOrder: ("/bt_fleet/orders/{robot}", LATCHED),
    FleetStop: ("/bt_fleet/stop", QoSProfile(depth=16)),
}


class FleetTransport:
    """A ROS node that runs its callbacks in its own thread. It creates a ROS context if `context` is None."""

    def __init__(self, key: bytes, context: Any = None) -> None:
        self._key = key
        self._publishers: dict[str, Any] = {}
        self._logged_warnings: set[str] = set()
        with ExitStack() as stack:
            if context is None:
                context = open_context()
                stack.callback(close_context, context)
            self._node = NodeHandle(f"bt_fleet_{secrets.token_hex(4)}", context).node
            stack.enter_context(spin_in_thread(self._node))
            self._exit_stack = stack.pop_all()

    def subscribe_to[M: FleetMessage](
        self, message_type: type[M], callback: Callable[[M], None], robot: str = ""
    ) -> None:
        """Pass each correctly signed message to `callback`. Any message on the stop topic counts as a stop."""

        def on_message(ros_message: Any) -> None:
            try:
                message = verify_message(message_type, ros_message.data, self._key)
            except ValueError as error:
                if message_type is not FleetStop:
                    return self._warn_once(f"A fleet {message_type.type_tag.lower()} was ignored: {error}.")
                message = message_type.model_validate(
                    {"who": "a sender without the key", "reason": ros_message.data[:100]}
                )
            return callback(message)

        topic, qos = _TOPICS[message_type]
        no_events = SubscriptionEventCallbacks(use_default_callbacks=False)  # Event handlers slow the wait set.
        self._node.create_subscription(String, topic.format(robot=robot), on_message, qos, event_callbacks=no_events)

    def get_publisher(self, message_type: type[FleetMessage], robot: str = "") -> Any:
        """Return the topic's publisher, creating it if needed. An early call lets DDS discovery finish before use."""
        topic, qos = _TOPICS[message_type]
        if (name := topic.format(robot=robot)) not in self._publishers:
            no_events = PublisherEventCallbacks(use_default_callbacks=False)
            self._publishers[name] = self._node.create_publisher(String, name, qos, event_callbacks=no_events)
        return self._publishers[name]

    def publish_message(self, message: FleetMessage) -> None:
        robot = message.robot if isinstance(message, FleetOrder) else ""
        self.get_publisher(type(message), robot).publish(String(data=sign_message(message, self._key)))

    def close(self) -> None:
        if stop_publisher := self._publishers.get(_TOPICS[FleetStop][0]):
            stop_publisher.wait_for_all_acked(Duration(seconds=0.5))
        self._exit_stack.close()

    def _warn_once(self, warning: str) -> None:
        if warning not in self._logged_warnings:
            self._logged_warnings.add(warning)
            logger.warning(warning)
