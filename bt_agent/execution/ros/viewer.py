"""The services of py_trees_ros that its viewer and watchers use. The tree is polled only while a stream is open."""

import time
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from uuid import UUID

from diagnostic_msgs.msg import KeyValue
from py_trees_ros_interfaces import srv
from py_trees_ros_interfaces.msg import BehaviourTree, Statistics
from rclpy.exceptions import InvalidTopicNameException
from std_msgs.msg import String

from bt_agent.execution.executor import Executor
from bt_agent.execution.ros import snapshots
from bt_agent.execution.view import NodeView
from bt_agent.robots.ros.node_handle import LATCHED

POLL_INTERVAL = 0.1
SUBSCRIBER_TIMEOUT = 60.0  # Seconds without a subscriber after which a stream is closed.
MAX_STREAM_COUNT = 16

_IDLE_VIEW = NodeView(UUID(int=1, version=4), "waiting for a goal", "idle", None, "idle")


@dataclass
class _ViewerStream:
    """`parameters` holds the snapshot parameters, or a blackboard watcher's request."""

    publisher: Any
    parameters: Any
    view: NodeView | None = None
    values: dict[str, str] | None = None
    published_at: float = 0.0
    subscribed_at: float = field(default_factory=time.monotonic)


class ViewerServer:
    def __init__(self, node: Any, executor: Executor) -> None:
        self._node, self._executor = node, executor
        self._streams: dict[str, _ViewerStream] = {}
        self._stream_numbers = count()
        self._poll_count = 0
        self._timer = node.create_timer(POLL_INTERVAL, self._poll_streams, autostart=False)
        for name, service_type, callback in (
            ("snapshot_streams/open", srv.OpenSnapshotStream, self._on_open_snapshots),
            ("snapshot_streams/reconfigure", srv.ReconfigureSnapshotStream, self._on_reconfigure),
            ("snapshot_streams/close", srv.CloseSnapshotStream, self._on_close),
            ("blackboard_streams/get_variables", srv.GetBlackboardVariables, self._on_get_variables),
            ("blackboard_streams/open", srv.OpenBlackboardStream, self._on_open_blackboard),
            ("blackboard_streams/close", srv.CloseBlackboardStream, self._on_close),
        ):
            node.create_service(service_type, f"~/{name}", callback)

    def _on_open_snapshots(self, request: Any, response: Any) -> Any:
        name = request.topic_name or f"_snapshots_{next(self._stream_numbers)}"
        name = name if name.startswith(("/", "~")) else f"~/snapshot_streams/{name}"
        response.topic_name = self._open_stream(BehaviourTree, name, request.parameters)
        return response

    def _on_open_blackboard(self, request: Any, response: Any) -> Any:
        response.topic = self._open_stream(
            String, f"~/blackboard_streams/_watcher_{next(self._stream_numbers)}", request
        )
        return response

    def _open_stream(self, message_type: Any, name: str, parameters: Any) -> str:
        """Return the new topic's full name, or "" if `name` is invalid. Evict the least recently subscribed stream."""
        try:
            publisher = self._node.create_publisher(message_type, name, LATCHED)
        except InvalidTopicNameException:
            return ""
        self._close_stream(publisher.topic_name)
        if len(self._streams) == MAX_STREAM_COUNT:
            self._close_stream(min(self._streams, key=lambda topic: self._streams[topic].subscribed_at))
        self._streams[publisher.topic_name] = _ViewerStream(publisher, parameters)
        self._timer.reset()
        return str(publisher.topic_name)

    def _on_reconfigure(self, request: Any, response: Any) -> Any:
        stream = self._streams.get(request.topic_name)
        if stream and stream.publisher.msg_type is BehaviourTree:
            stream.parameters, stream.view, response.result = request.parameters, None, True
        return response

    def _on_close(self, request: Any, response: Any) -> Any:
        response.result = self._close_stream(request.topic_name)
        return response

    def _close_stream(self, topic: str) -> bool:
        if stream := self._streams.pop(topic, None):
            self._node.destroy_publisher(stream.publisher)
        if not self._streams:
            self._timer.cancel()
        return stream is not None

    def _on_get_variables(self, _: Any, response: Any) -> Any:
        response.variables = list(snapshots.format_blackboard(self._executor))
        return response

    def _poll_streams(self) -> None:
        now = time.monotonic()
        self._poll_count += 1
        for topic, stream in list(self._streams.items()):
            if stream.publisher.get_subscription_count():
                stream.subscribed_at = now
                (self._publish_tree if stream.publisher.msg_type is BehaviourTree else self._publish_values)(stream)
            elif now - stream.subscribed_at > SUBSCRIBER_TIMEOUT:
                self._close_stream(topic)

    def _publish_tree(self, stream: _ViewerStream) -> None:
        parameters = stream.parameters
        view = self._executor.proposal_view or self._executor.get_view() or _IDLE_VIEW
        values = (
            snapshots.format_blackboard(self._executor)
            if parameters.blackboard_data or parameters.blackboard_activity
            else {}
        )
        has_changed = (view, values) != (stream.view, stream.values)
        if not has_changed and not 0 < parameters.snapshot_period <= time.monotonic() - stream.published_at:
            return
        message = BehaviourTree(
            behaviours=list(snapshots.build_behaviour_messages(view, values)),
            changed=has_changed,
            blackboard_on_visited_path=[KeyValue(key=key, value=text) for key, text in values.items()],
            blackboard_activity=snapshots.build_activity_items(stream.values or {}, values),
            statistics=Statistics(count=self._poll_count, stamp=self._node.get_clock().now().to_msg()),
        )
        stream.publisher.publish(message)
        stream.view, stream.values, stream.published_at = view, values, time.monotonic()

    def _publish_values(self, stream: _ViewerStream) -> None:
        requested_keys = {f"/{name.split('.')[0].lstrip('/')}" for name in stream.parameters.variables}
        values = {
            key: text
            for key, text in snapshots.format_blackboard(self._executor).items()
            if not requested_keys or key in requested_keys
        }
        if values == stream.values:
            return
        lines = ["Blackboard Data", *(f"    {key}: {text}" for key, text in values.items())]
        if stream.parameters.with_activity_stream:
            lines.append("Blackboard Activity Stream")
            lines += [
                f"    {item.key} {item.activity_type}"
                for item in snapshots.build_activity_items(stream.values or {}, values)
            ]
        stream.publisher.publish(String(data="\n".join(lines)))
        stream.values = values
