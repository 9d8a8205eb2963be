"""The rosbridge `Robot`. The network thread only enqueues callbacks; the control thread runs them in `poll`."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from uuid import UUID

from bt_agent.expressions.values import Value
from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.endpoint_reporter import EndpointReporter
from bt_agent.robots.leader_election import CLAIM_TOPIC, ELECTION_PENDING_MESSAGE, HEARTBEAT_PERIOD
from bt_agent.robots.liveness import LivenessClock
from bt_agent.robots.parameters import iterate_parameter_sources
from bt_agent.robots.pending_calls import PendingCallQueue
from bt_agent.robots.protocol import EndpointsChanged, Event, RobotUnavailableError
from bt_agent.robots.rosbridge.connection import Connection
from bt_agent.robots.rosbridge.discovery import ROUTE_MAX_AGE, RouteDiscovery
from bt_agent.robots.rosbridge.dispatch import RosbridgeDispatcher
from bt_agent.robots.rosbridge.heartbeat import RosbridgeHeartbeat
from bt_agent.robots.rosbridge.parameters import RosbridgeParameter
from bt_agent.robots.rosbridge.transforms import RosbridgeTransformSubscriber
from bt_agent.robots.transform_listener import TF_TOPICS, preload_geometry

FIRST_READING_TIMEOUT = 3.0  # Seconds after connecting for the first message on each state topic.
POLL_INTERVAL = 0.01  # Seconds between retries while a call or a cancel request is pending.


class RosbridgeRobot:
    def __init__(self, manifest: Manifest, *, url: str | None = None, namespace: str = "") -> None:
        self._manifest = manifest
        self._callbacks: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._events: list[Event] = []
        emit, call_soon = self._events.append, self._callbacks.put
        self._endpoints = EndpointReporter(manifest, emit)
        self._clock = LivenessClock()
        self._is_woken = False
        self._next_heartbeat_at = 0.0
        self._heartbeat: RosbridgeHeartbeat | None = None  # Created by the first poll: a read-only client has none.
        self._connection = Connection(
            url or "",
            lambda message: call_soon(partial(self._on_message, message, time.monotonic())),
            lambda is_connected: call_soon(partial(self._on_state_change, is_connected)),
        )
        self._discovery = RouteDiscovery(
            manifest, self._connection, namespace, self._endpoints.monitored_skills, lambda: call_soon(lambda: None)
        )
        self._tf: RosbridgeTransformSubscriber | None = None
        self._update_tf()
        self._dispatcher = RosbridgeDispatcher(
            self._connection, self._discovery, self._endpoints, self._clock, emit, call_soon
        )
        self._pending_calls = PendingCallQueue(manifest, self._dispatcher, self._endpoints, self._clock.now, emit)
        self._parameters = [RosbridgeParameter(each, emit, call_soon) for each in iterate_parameter_sources(manifest)]
        self._connection.open()
        try:
            self._discovery.start_thread()
        except RobotUnavailableError:
            self.close()
            raise
        self._reading_deadline = time.monotonic() + FIRST_READING_TIMEOUT

    @property
    def address(self) -> str:
        return f"rosbridge:{self._connection.server_address}:{self._discovery.namespace or '/'}"

    @property
    def transform_buffer(self) -> TransformBuffer | None:
        return self._tf.listener.buffer if self._tf else None

    @property
    def is_tf_complete(self) -> bool:
        return not self._tf or self._tf.listener.is_tree_complete

    def now(self) -> float:
        return time.monotonic()

    def missing(self, skills: Collection[Skill], timeout: float) -> list[str]:
        """Just after connecting, also wait for the first message on each state topic."""
        started_at, sensors = time.monotonic(), self._discovery.sensors.values()
        for skill in skills if self._heartbeat else ():
            self._endpoints.monitor_service(skill)
        while True:
            absent_skills = [
                skill for skill in skills if not self._dispatcher.get_ready_route(skill, started_at - ROUTE_MAX_AGE)
            ]
            has_unread_sensor = any(not (sensor.has_all_readings or sensor.error) for sensor in sensors)
            has_unread_sensor |= not all(parameter.has_response for parameter in self._parameters)
            has_unread_sensor |= not self.is_tf_complete
            is_searching = any(skill.name not in self._discovery.errors for skill in absent_skills)
            if self._heartbeat:
                self._heartbeat.raise_if_taken()
            is_election_pending, now = self._heartbeat and self._heartbeat.is_election_pending, time.monotonic()
            should_wait = is_searching or is_election_pending or (has_unread_sensor and now < self._reading_deadline)
            if now >= started_at + timeout or not should_wait:
                self._read_discovery_events()
                errors = [sensor.error for sensor in sensors if sensor.error]
                errors += [ELECTION_PENDING_MESSAGE] if is_election_pending else []
                return [*errors, *map(self._discovery.format_unavailability, absent_skills)]
            self._spin_once(POLL_INTERVAL)

    def send(self, goal: UUID, skill: Skill, args: Mapping[str, Value]) -> None:
        self._read_discovery_events()
        self._pending_calls.send_call(goal, skill, args)
        self._request_endpoints(skill)

    def cancel(self, goal: UUID, skill: Skill) -> None:
        self._pending_calls.cancel_call(goal, skill)
        self._request_endpoints(skill)

    def poll(self, until: float | None) -> list[Event]:
        if self._heartbeat is None:
            self._heartbeat = RosbridgeHeartbeat(self._connection, self._discovery.resolve_name, self._manifest)
        deadline = math.inf if until is None else until
        while True:
            self._spin_once(0 if self._events or self._is_woken else deadline - time.monotonic())
            self._heartbeat.raise_if_newly_taken()
            self._clock.drain_events(self._spin_once, self._events)
            if self._events or self._is_woken or time.monotonic() >= deadline:
                self._endpoints.mark_polled()
                self._is_woken = False
                return self._take_events()

    def read_sensors(self, timeout: float) -> list[Event]:
        """Return the events of up to `timeout` seconds. Unlike `poll`, this sends no heartbeat and claims nothing."""
        self._spin_once(timeout)
        return self._take_events()

    def prepare_reload(self, manifest: Manifest) -> Callable[[], None]:
        for topic, sources in self._discovery.group_sources(manifest).items():
            if sensor := self._discovery.sensors.get(topic):
                sensor.check_sources(sources)
        preload_geometry(manifest)
        return partial(self._apply_manifest, manifest)

    def wake(self) -> None:
        self._callbacks.put(partial(setattr, self, "_is_woken", True))

    def close(self) -> None:
        self._discovery.close()
        self._connection.close()

    def _take_events(self) -> list[Event]:
        events = self._events.copy()
        self._events.clear()
        return events

    def _apply_manifest(self, manifest: Manifest) -> None:
        previous, self._manifest = self._manifest, manifest
        self._endpoints.apply_manifest(previous, manifest)
        self._pending_calls.apply_manifest(manifest)
        if self._heartbeat:
            self._heartbeat.apply_manifest(manifest)
        self._update_tf()
        self._events += self._discovery.apply_manifest(manifest)
        parameters = {parameter.source: parameter for parameter in self._parameters}
        self._parameters = [
            parameters.get(source) or RosbridgeParameter(source, self._events.append, self._callbacks.put)
            for source in iterate_parameter_sources(manifest)
        ]
        for parameter in set(parameters.values()).difference(self._parameters):
            parameter.discard_request(self._connection)

    def _update_tf(self) -> None:
        manifest, resolve_name = self._manifest, self._discovery.resolve_name
        if self._tf and manifest.uses_tf:
            self._tf.listener.apply_manifest(manifest)
        elif self._tf:
            for topic in TF_TOPICS:
                self._connection.send_operation("unsubscribe", topic=resolve_name(topic))
            self._tf = None
        elif manifest.uses_tf:
            self._tf = RosbridgeTransformSubscriber(manifest, resolve_name, self._events.append)
        self._discovery.tf = self._tf

    def _spin_once(self, timeout: float) -> None:
        """Wait up to `timeout` seconds or until the next heartbeat, and run the callbacks that are queued by then."""
        has_unaccepted_cancel = any(client.has_unaccepted_cancel for client in self._dispatcher.action_clients.values())
        should_retry = has_unaccepted_cancel or self._pending_calls.has_unexpired_call
        poll_interval = POLL_INTERVAL if should_retry else HEARTBEAT_PERIOD
        timeout = min(timeout, self._next_heartbeat_at - time.monotonic(), poll_interval)
        with suppress(Empty):
            self._callbacks.get(timeout=max(timeout, 0))()
            for _ in range(self._callbacks.qsize()):  # Bounded, so that a fast publisher cannot block the caller.
                self._callbacks.get_nowait()()
        if self._is_woken and time.monotonic() < self._next_heartbeat_at + HEARTBEAT_PERIOD:
            return  # A stop may be pending, and rosbridge would process a probe or a heartbeat before it.
        self._read_discovery_events()
        self._pending_calls.process_calls()
        self._dispatcher.check_timeouts()
        if time.monotonic() >= self._next_heartbeat_at:
            self._next_heartbeat_at = time.monotonic() + HEARTBEAT_PERIOD
            if self._heartbeat:
                self._heartbeat.publish_heartbeat()
            for parameter in self._parameters:
                parameter.poll_value(self._connection, self._discovery.resolve_name)
            if self._tf:
                self._tf.listener.emit_readings()  # Static frames send no further message.

    def _request_endpoints(self, skill: Skill) -> None:
        if self._endpoints.is_unreported(skill):
            self._discovery.request_refresh()

    def _read_discovery_events(self) -> None:
        while self._discovery.events:
            event = self._discovery.events.popleft()
            if not isinstance(event, EndpointsChanged):
                self._events.append(event)
            elif skill := self._manifest.skills.get(event.skill):  # A reload may have removed it.
                self._endpoints.report_ids(skill, event.ids)

    def _on_message(self, message: Value, received_at: float) -> None:
        action_clients = self._dispatcher.action_clients
        if self._tf and message.get("op") == "publish" and message["topic"] in self._tf.topics:
            self._tf.handle_message(message["topic"], message["msg"], received_at)  # A sensor may read /clock too.
        match message:
            case {"op": "action_feedback" | "action_result", "action": name, "id": goal} if name in action_clients:
                action_clients[name].handle_goal_message(UUID(goal), message)
            case {"op": "publish", "topic": topic, "msg": data} if topic in self._discovery.sensors:
                self._events += self._discovery.sensors[topic].decode_readings(data, received_at)
            case {"op": "publish", "topic": topic, "msg": data} if self._heartbeat and topic == CLAIM_TOPIC:
                self._heartbeat.handle_claim(data["data"], received_at)
            case {"op": "publish", "topic": topic, "msg": data}:
                for client in action_clients.values():
                    if client.status_topic == topic:
                        client.handle_statuses(data)

    def _on_state_change(self, is_connected: bool) -> None:
        if is_connected:
            self._discovery.request_refresh()
            self._dispatcher.on_connect()
        else:
            self._dispatcher.on_disconnect()
