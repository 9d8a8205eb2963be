"""The rclpy `Robot`. The control thread blocks on a ROS wait set itself, with no rclpy executor."""

import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from bt_agent.expressions.values import Value
from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.manifest.changes import find_changed_sensors
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.endpoint_reporter import EndpointReporter
from bt_agent.robots.leader_election import ELECTION_PENDING_MESSAGE, HEARTBEAT_PERIOD
from bt_agent.robots.mapping.readings import group_sources_by_topic
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.parameters import iterate_parameter_sources
from bt_agent.robots.pending_calls import PendingCallQueue
from bt_agent.robots.protocol import Event, RobotUnavailableError
from bt_agent.robots.ros.client_registry import ClientRegistry
from bt_agent.robots.ros.dispatch import RosDispatcher
from bt_agent.robots.ros.heartbeat import RosHeartbeat
from bt_agent.robots.ros.messages import load_type
from bt_agent.robots.ros.node_handle import ANNOUNCEMENT_PERIOD, NodeHandle, close_context, open_context
from bt_agent.robots.ros.parameters import RosParameter
from bt_agent.robots.ros.rclpy_internals import Readers, WaitSetPool, take_messages
from bt_agent.robots.ros.sensors import RosSensor
from bt_agent.robots.ros.setpoints import SetpointClient
from bt_agent.robots.ros.transforms import RosTransformSubscriber
from bt_agent.robots.transform_listener import TransformListener, preload_geometry

GRAPH_POLL_INTERVAL = 0.02  # Seconds between graph queries while a call or a check waits for discovery.
ACK_POLL_INTERVAL = 0.002
CLOCK_TIMEOUT = 2 * ANNOUNCEMENT_PERIOD


class RosRobot:
    """`ros_args` follow `--ros-args`: remappings and `use_sim_time`. They are ignored if `context` is given."""

    def __init__(
        self, manifest: Manifest, *, namespace: str = "", ros_args: Sequence[str] | None = None, context: Any = None
    ) -> None:
        self._owns_context = context is None
        self.node_handle = node_handle = NodeHandle("bt_agent_client", context or open_context(ros_args), namespace)
        if ros_args is None or context:
            ros_args = sys.argv[sys.argv.index("--ros-args") + 1 :] if "--ros-args" in sys.argv else []
        # The arguments of `open_skill_node`, for a node with the same names in the process of the Python skills.
        self.skill_node_options = {
            "domain_id": node_handle.context.get_domain_id(),
            "namespace": namespace,
            "ros_args": list(ros_args),
        }
        self._events: list[Event] = []
        emit = self._events.append
        self._registry = ClientRegistry(manifest, node_handle, emit)
        self._endpoints = EndpointReporter(manifest, emit)
        self._dispatcher = RosDispatcher(node_handle, self._registry, self._endpoints)
        self._pending_calls = PendingCallQueue(manifest, self._dispatcher, self._endpoints, node_handle.clock.now, emit)
        self._wake_condition = node_handle.node.create_guard_condition(lambda: None)
        self._wait_sets = WaitSetPool(node_handle.context, self._wake_condition)
        self._is_woken = self._is_closed = False
        self._manifest = manifest
        self._heartbeat: RosHeartbeat | None = None  # Created by the first poll: a read-only client has none.
        self._next_heartbeat_at = 0.0
        # rclpy subscribes to /clock if use_sim_time is set.
        self._clock_subscription = next(node_handle.node.subscriptions, None)
        self._sim_time: float | None = None
        self._sim_time_offset = 0.0
        self.sensors: list[RosSensor] = []
        self._parameters: list[RosParameter] = []
        self._tf: RosTransformSubscriber | None = None
        try:
            self._update_sensors(set())
            for skill in manifest.skills.values():
                with suppress(MappingError):  # Creating the clients early lets discovery run during planning.
                    self._registry.get_binding(skill)
            self._wait_for_clock()
        except RobotUnavailableError:
            self.close()
            raise

    @property
    def address(self) -> str:
        node = self.node_handle.node
        return f"ros2:{node.context.get_domain_id()}:{node.get_namespace()}"

    @property
    def transform_buffer(self) -> TransformBuffer | None:
        return self._tf.listener.buffer if self._tf else None

    @property
    def is_tf_complete(self) -> bool:
        return not self._tf or self._tf.listener.is_tree_complete

    def now(self) -> float:
        if self._clock_subscription is None:
            return time.monotonic()
        self._read_clock()
        return (self._sim_time or 0.0) + self._sim_time_offset

    def missing(self, skills: Collection[Skill], timeout: float) -> list[str]:
        """Just after connecting, also wait for the first message on each state topic."""
        deadline = time.monotonic() + timeout
        reading_deadline = self.node_handle.created_at + ANNOUNCEMENT_PERIOD
        for skill in skills if self._heartbeat else ():
            self._endpoints.monitor_service(skill)
        is_stable = False
        while True:
            if not is_stable:  # A second server may still be discovered, so every skill is checked again.
                is_stable, absent_skills, errors = self.node_handle.is_graph_stable(), list(skills), list[str]()
            for skill in absent_skills.copy():
                try:
                    if self._registry.get_ready_binding(skill):
                        self._dispatcher.report_endpoints(skill)
                        absent_skills.remove(skill)
                except MappingError as error:
                    absent_skills.remove(skill)
                    errors.append(self._registry.format_unavailability(skill, error))
            unread_sensors = [sensor for sensor in self.sensors if not sensor.has_all_readings and not sensor.error]
            for sensor in unread_sensors:
                sensor.update_subscription()
            is_unread = unread_sensors or not all(parameter.has_response for parameter in self._parameters)
            is_unread = is_unread or not self.is_tf_complete
            if self._tf:
                self._tf.update_subscriptions()
            if self._heartbeat:
                self._heartbeat.read_claims()
                self._heartbeat.raise_if_taken()
            is_pending = not is_stable or (self._heartbeat and self._heartbeat.is_election_pending)
            now = time.monotonic()
            if now >= deadline or not (absent_skills or is_pending or (is_unread and now < reading_deadline)):
                errors += [sensor.error for sensor in self.sensors if sensor.error]
                errors += [ELECTION_PENDING_MESSAGE] if is_pending and self._heartbeat else []
                return errors + [self._registry.format_unavailability(skill) for skill in absent_skills]
            self._spin_once(GRAPH_POLL_INTERVAL)

    def send(self, goal: UUID, skill: Skill, args: Mapping[str, Value]) -> None:
        self._pending_calls.send_call(goal, skill, args)

    def cancel(self, goal: UUID, skill: Skill) -> None:
        self._pending_calls.cancel_call(goal, skill)

    def poll(self, until: float | None) -> list[Event]:
        self._heartbeat = self._heartbeat or RosHeartbeat(self.node_handle, self._manifest)
        while True:
            timeout = HEARTBEAT_PERIOD if until is None else until - self.now()
            is_due = bool(self._events) or self._is_woken or timeout <= 0
            self._spin_once(0 if is_due else timeout if self._clock_subscription is None else HEARTBEAT_PERIOD)
            self._heartbeat.raise_if_newly_taken()
            if is_due or self._events or self._is_woken:
                break
        self.node_handle.clock.drain_events(self._spin_once, self._events)
        self._is_woken = False
        self._endpoints.mark_polled()
        return self._take_events()

    def read_sensors(self, timeout: float) -> list[Event]:
        """Return the events of up to `timeout` seconds. Unlike `poll`, this sends no heartbeat and claims nothing."""
        self._spin_once(timeout)
        return self._take_events()

    def prepare_reload(self, manifest: Manifest) -> Callable[[], None]:
        sources = group_sources_by_topic(manifest)
        for skill in manifest.skills.values():
            self.node_handle.resolve_name(skill.interface.name, skill.interface.type)
            if skill.interface.ros_type:
                with suppress(MappingError):  # The import would delay a stop on the control thread.
                    load_type(skill.interface.ros_type, skill.interface.type)
        for topic in sources:
            self.node_handle.resolve_name(topic, "topic")
        for parameter in iterate_parameter_sources(manifest):
            self.node_handle.resolve_name(parameter.service, "service")
        for sensor in self.sensors:
            sensor.check_sources(sources.get(sensor.topic, []))
        preload_geometry(manifest)
        return partial(self._apply_manifest, manifest)

    def wake(self) -> None:
        if not self._is_closed:
            self._wake_condition.trigger()

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        for client in self._registry.clients.values():
            client.flush_messages()
        self._wait_sets.close()
        self.node_handle.closing.set()
        self.node_handle.workers.shutdown(cancel_futures=True)
        self.node_handle.node.destroy_node()
        if self._owns_context:
            close_context(self.node_handle.context)

    def _take_events(self) -> list[Event]:
        events = self._events.copy()
        self._events.clear()
        return events

    def _apply_manifest(self, manifest: Manifest) -> None:
        previous, self._manifest = self._manifest, manifest
        self._registry.apply_manifest(manifest)
        self._endpoints.apply_manifest(previous, manifest)
        self._pending_calls.apply_manifest(manifest)
        if self._heartbeat:
            self._heartbeat.apply_manifest(manifest)
        self._update_sensors(find_changed_sensors(previous, manifest))
        self._next_heartbeat_at = 0.0

    def _update_sensors(self, changed_keys: set[str]) -> None:
        """Read the manifest's topics, parameters and tf. A subscription that is still needed stays open."""
        manifest, node_handle, emit = self._manifest, self.node_handle, self._events.append
        previous_sensors, sensors = {sensor.topic: sensor for sensor in self.sensors}, []
        for topic, sources in group_sources_by_topic(manifest).items():
            sensors.append(previous_sensors.get(topic) or RosSensor(node_handle, topic, sources, emit))
            sensors[-1].set_sources(sources, changed_keys)
        for sensor in set(self.sensors).difference(sensors):
            sensor.close()
        previous_parameters = {parameter.source: parameter for parameter in self._parameters}
        self.sensors = sensors
        self._parameters = [
            previous_parameters.get(source) or RosParameter(node_handle, source, emit)
            for source in iterate_parameter_sources(manifest)
        ]
        for parameter in set(previous_parameters.values()).difference(self._parameters):
            node_handle.node.destroy_client(parameter.client)
        if self._tf and manifest.uses_tf:
            self._tf.listener.apply_manifest(manifest)
        elif self._tf:
            self._tf.close()
            self._tf = None
        elif manifest.uses_tf:
            self._tf = RosTransformSubscriber(node_handle, TransformListener(manifest, self._get_ros_time, emit))

    def _spin_once(self, timeout: float) -> None:
        """Wait up to `timeout` seconds or until the next heartbeat, and process what has arrived."""
        self._dispatcher.drop_idle_clients()
        busy_clients, clock = self._dispatcher.busy_clients, self.node_handle.clock
        subscriptions: Readers = [(each.subscription, each.read_messages) for each in self.sensors if each.subscription]
        subscriptions += [(self._clock_subscription, self._read_clock)] if self._clock_subscription else []
        subscriptions += self._tf.readers if self._tf else []
        subscriptions += self._heartbeat.readers if self._heartbeat else []
        service_clients: Readers = [(each.client, each.read_responses) for each in self._parameters]
        for client in busy_clients:
            subscriptions += client.subscriptions
            service_clients += client.service_clients
        poll_interval = GRAPH_POLL_INTERVAL if self._pending_calls.has_unexpired_call else HEARTBEAT_PERIOD
        if any(isinstance(client, SetpointClient) for client in busy_clients):
            poll_interval = ACK_POLL_INTERVAL
        timeout = min(timeout, self._next_heartbeat_at - clock.now(), poll_interval)
        self._is_woken |= self._wait_sets.wait_and_read(subscriptions, service_clients, timeout)
        for client in busy_clients:
            client.check_deliveries()
        self._pending_calls.process_calls()
        if clock.now() >= self._next_heartbeat_at:
            self._run_periodic_checks()

    def _run_periodic_checks(self) -> None:
        self._next_heartbeat_at = self.node_handle.clock.now() + HEARTBEAT_PERIOD
        if self._heartbeat:
            self._heartbeat.publish_heartbeat()
        self.node_handle.is_graph_stable()  # Samples the node count.
        self._dispatcher.refresh_endpoints()
        for sensor in self.sensors:
            sensor.update_subscription()
        for parameter in self._parameters:
            parameter.poll_value()
        if self._tf:
            self._tf.update_subscriptions()
        for client in self._dispatcher.busy_clients:
            if client.is_busy:
                client.check_liveness()

    def _get_ros_time(self) -> float:
        """Return the time of message stamps. Unlike `now`, it may jump back."""
        return time.time() if self._clock_subscription is None else self._sim_time or 0.0

    def _read_clock(self) -> None:
        for message, _ in take_messages(self._clock_subscription):
            sim_time = message.clock.sec + message.clock.nanosec / 1e9
            # The offset keeps `now` monotonic across a simulator's reset.
            self._sim_time_offset += max((self._sim_time or 0.0) - sim_time, 0.0)
            self._sim_time = sim_time

    def _wait_for_clock(self) -> None:
        deadline = time.monotonic() + CLOCK_TIMEOUT
        while self._clock_subscription and self._sim_time is None:
            if time.monotonic() > deadline:
                raise RobotUnavailableError(f"use_sim_time is set, but /clock had no message in {CLOCK_TIMEOUT:g} s.")
            self._spin_once(GRAPH_POLL_INTERVAL)
