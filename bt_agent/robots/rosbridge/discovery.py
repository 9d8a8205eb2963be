"""Discover each skill's server and each state topic, on a dedicated thread so that a stop never waits for rosapi."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from bt_agent.manifest.changes import find_changed_sensors, has_same_interface
from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.mapping.calls import GENERIC_TYPES, CallMapping
from bt_agent.robots.mapping.readings import StateSource, group_sources_by_topic
from bt_agent.robots.mapping.schema import MappingError, MessageSchema
from bt_agent.robots.mapping.type_names import expand_type_name
from bt_agent.robots.pending_calls import DISCOVERY_TIMEOUT, format_interface_error
from bt_agent.robots.protocol import EndpointsChanged, PublisherLost, Reading, RobotUnavailableError
from bt_agent.robots.rosbridge.connection import BridgeError, Connection
from bt_agent.robots.rosbridge.endpoints import NodeSet, filter_receivers
from bt_agent.robots.rosbridge.rosapi import THREAD_SETTINGS, Rosapi
from bt_agent.robots.rosbridge.sensors import RosbridgeSensor
from bt_agent.robots.rosbridge.transforms import RosbridgeTransformSubscriber

# In seconds.
REQUESTED_POLL_INTERVAL = 0.25  # Between queries for a route that a call waits for.
MONITOR_POLL_INTERVAL = 0.5  # Between queries for the action servers and the endpoints of monitored skills.
IDLE_POLL_INTERVAL = 2.0  # Between queries for the publishers of state topics.
START_TIMEOUT = 5.0
MATCH_DELAY = 0.25  # For DDS to match a publisher or subscription that rosbridge has just created.
ROUTE_MAX_AGE = 1.0  # Of a route with which a run may start.


@dataclass(frozen=True, slots=True)
class Route:
    """A skill's resolved name, type and mapping. It is valid in one `session` of the connection."""

    name: str
    ros_type: str
    schemas: list[MessageSchema]
    mapping: CallMapping
    session: int
    seen_at: float
    usable_from: float


class RouteDiscovery:
    """Calls `on_update` on its own thread after each query round. The control thread drains `events`."""

    def __init__(
        self,
        manifest: Manifest,
        connection: Connection,
        namespace: str,
        monitored_skills: Mapping[str, Skill],
        on_update: Callable[[], None],
    ) -> None:
        self.namespace = f"/{namespace.strip('/')}".rstrip("/")
        self.errors: dict[str, str] = {}  # By skill name.
        self.events: deque[EndpointsChanged | PublisherLost] = deque()
        self.sensors = {topic: RosbridgeSensor(topic, each) for topic, each in self.group_sources(manifest).items()}
        self.tf: RosbridgeTransformSubscriber | None = None  # Set before `start_thread`.
        self._manifest, self._connection, self._on_update = manifest, connection, on_update
        self._rosapi = Rosapi(connection)
        self._routes: dict[str, Route] = {}
        self._search_deadlines: dict[str, float] = {}  # By skill name.
        self._publishers_ready_at: dict[tuple[str, int], float] = {}  # By topic and session.
        self._monitored_skills = monitored_skills
        self._node_sets: dict[str, NodeSet] = defaultdict(NodeSet)
        self._next_publisher_check_at = 0.0
        self._actions_listed_at = -math.inf
        self._discovery_deadline = time.monotonic() + DISCOVERY_TIMEOUT
        self._bridge_names: list[str] = []
        self._checked_session = 0
        self._bridge_error = ""
        self._refresh_requested = threading.Event()
        self._is_closed = False

    def start_thread(self) -> None:
        """Start the thread, or raise RobotUnavailableError if rosbridge is still unusable after START_TIMEOUT."""
        deadline = time.monotonic() + START_TIMEOUT
        while not self._check_bridge():
            if time.monotonic() > deadline:
                raise RobotUnavailableError(self._bridge_error)
            time.sleep(REQUESTED_POLL_INTERVAL)
        # Searching early lets discovery run during planning.
        self._search_deadlines = dict.fromkeys(self._manifest.skills, 0.0)
        threading.Thread(target=self._run_loop, name="bt_agent discovery", daemon=True).start()

    def group_sources(self, manifest: Manifest) -> dict[str, list[StateSource]]:
        return {self.resolve_name(topic): sources for topic, sources in group_sources_by_topic(manifest).items()}

    def apply_manifest(self, manifest: Manifest) -> list[Reading]:
        """Discover the skills and topics of `manifest`. Return the readings of its new keys that have arrived."""
        previous, self._manifest = self._manifest, manifest
        changed_keys, sensors = find_changed_sensors(previous, manifest), {}
        readings: list[Reading] = []
        for topic, sources in self.group_sources(manifest).items():
            sensors[topic] = self.sensors.get(topic) or RosbridgeSensor(topic, sources)
            readings += sensors[topic].set_sources(sources, changed_keys)
        for topic in self.sensors.keys() - sensors.keys() - set(self.tf.topics if self.tf else ()):
            self._connection.send_operation("unsubscribe", topic=topic)
        for name in previous.skills:
            if not has_same_interface(previous, manifest, name):
                self._node_sets.pop(name, None)
        self.sensors, self._search_deadlines = sensors, dict.fromkeys(manifest.skills, 0.0)
        self.errors.clear()
        self.request_refresh()
        return readings

    def close(self) -> None:
        self._is_closed = True
        self.request_refresh()

    def request_refresh(self) -> None:
        self._refresh_requested.set()

    def resolve_name(self, name: str) -> str:
        return f"{self.namespace}/{name.lstrip('/')}"

    def get_route(self, skill: Skill, seen_since: float = -math.inf) -> Route | None:
        """Return the route if it is usable now. If it is missing or older than `seen_since`, request a search."""
        route, connection, now = self._routes.get(skill.name), self._connection, time.monotonic()
        if route and route.mapping.skill is not skill:
            route = self._rebind_route(route, skill)
        if route and connection.is_connected and route.session == connection.session and route.seen_at >= seen_since:
            return route if now >= route.usable_from else None
        is_new = skill.name not in self._search_deadlines
        self._search_deadlines[skill.name] = now + IDLE_POLL_INTERVAL
        if is_new:
            self.errors.pop(skill.name, None)
            self.request_refresh()
        return None

    def has_receiver(self, subscriber_names: list[str]) -> bool:
        return bool(filter_receivers(subscriber_names, self._bridge_names))

    def format_unavailability(self, skill: Skill, error: MappingError | None = None) -> str:
        """Return a sentence on why `skill` cannot be called."""
        interface, address = skill.interface, self._connection.server_address
        subject = f"{skill.name}: the {interface.type} {self.resolve_name(interface.name)}"
        if not (error or self._connection.is_connected):
            return f"{subject} is unreachable: the connection to rosbridge at {address} is down."
        if reason := error or self.errors.get(skill.name) or self._bridge_error:
            return format_interface_error(subject, reason)
        role = "subscriber" if interface.type == "topic" else "server"
        return f"{subject} has no {role} behind rosbridge at {address}. Start it, or correct the name."

    def _rebind_route(self, route: Route, skill: Skill) -> Route | None:
        """Return `route` for another version of its skill, so that no call after a reload waits for rosapi."""
        with suppress(MappingError):
            if route.mapping.skill.interface == skill.interface:
                return replace(route, mapping=CallMapping(self._manifest, skill, *route.schemas))
        return None

    def _run_loop(self) -> None:
        while not self._is_closed:
            self._refresh_requested.clear()
            if self._connection.is_connected and self._check_bridge():
                self._refresh_sensors()
                self._refresh_routes()
                with suppress(BridgeError):
                    self._renew_action_routes()
            self._on_update()
            self._refresh_requested.wait(REQUESTED_POLL_INTERVAL if self._search_deadlines else MONITOR_POLL_INTERVAL)

    def _check_bridge(self) -> bool:
        """Return whether rosbridge is usable. A single-threaded one would delay a stop until the goal had ended."""
        session, subject = self._connection.session, f"rosbridge at {self._connection.server_address}"
        if session != self._checked_session:
            try:
                self._bridge_names = self._rosapi.find_bridges()
                if not self._bridge_names:
                    raise BridgeError("it lists no rosbridge node")
                if not all(map(self._rosapi.is_multithreaded, self._bridge_names)):
                    settings = " ".join(f"{name}:=true" for name in THREAD_SETTINGS)
                    self._bridge_error = f"{subject} would delay a stop while a goal runs. Launch it with {settings}."
                    return False
            except BridgeError as error:
                self._bridge_error = f"{subject} needs the rosapi node, which its launch file starts: {error}."
                return False
            self._checked_session, self._bridge_error = session, ""
        return True

    def _refresh_sensors(self) -> None:
        if is_check_due := time.monotonic() >= self._next_publisher_check_at:
            self._next_publisher_check_at = time.monotonic() + IDLE_POLL_INTERVAL
        for sensor in self.sensors.values():
            with suppress(BridgeError):
                self.events += sensor.check_publishers(self._connection, self._rosapi) if is_check_due else []
                sensor.update_subscription(self._connection, self._rosapi)
        if tf := self.tf:
            with suppress(BridgeError):
                tf.update_subscriptions(self._connection, self._rosapi)

    def _refresh_routes(self) -> None:
        started_at = time.monotonic()
        for name in {**self._search_deadlines, **self._monitored_skills}:
            try:
                route = self._find_route(skill) if (skill := self._manifest.skills.get(name)) else None
                self.errors.pop(name, None)
            except MappingError as error:
                route, self.errors[name] = None, str(error)
            except BridgeError:
                route = self._routes.get(name)  # A slow rosapi must not delay a stop.
            if route:
                self._routes[name] = route
            else:
                self._routes.pop(name, None)
            if (route and route.seen_at >= started_at) or self._search_deadlines.get(name, math.inf) < time.monotonic():
                self._search_deadlines.pop(name, None)
            self._on_update()

    def _renew_action_routes(self) -> None:
        """Renew every action's route with one query, so that a run starts without a query of its own.

        A route that one listing lacked is not renewed, since its next server may have another type.
        """
        routes = {
            name: route
            for name, route in self._routes.items()
            if route.mapping.skill.interface.type == "action" and route.seen_at >= self._actions_listed_at
        }
        if routes:
            now = time.monotonic()
            listed_names = self._rosapi.call_service("/rosapi/action_servers")["action_servers"]
            self._actions_listed_at = now
            self._routes |= {
                name: replace(each, seen_at=now) for name, each in routes.items() if each.name in listed_names
            }

    def _find_route(self, skill: Skill) -> Route | None:
        interface, session = skill.interface, self._connection.session
        name, kind = self.resolve_name(interface.name), interface.type
        graph_type = self._rosapi.find_type(name, kind)
        nodes = self._find_nodes(name, kind, graph_type) if graph_type else []
        is_discovered = nodes or (kind == "service" and graph_type) or time.monotonic() >= self._discovery_deadline
        if skill.name in self._monitored_skills and (is_discovered or skill.name in self._node_sets):
            self.events += [
                EndpointsChanged(skill.name, ids) for ids in self._node_sets[skill.name].update_names(nodes)
            ]
        if graph_type is None or (kind == "topic" and not nodes):
            return None
        if kind == "service" and len(servers := sorted(set(nodes))) > 1:
            raise MappingError(
                f"it has {len(servers)} servers ({', '.join(servers)}), and each would run the call. Keep one"
            )
        declared_type = interface.ros_type and expand_type_name(interface.ros_type, kind)
        if graph_type and declared_type and graph_type != declared_type:
            raise MappingError(f"its type is {graph_type}, not {declared_type}")
        ros_type = graph_type or declared_type or (interface.encoding and GENERIC_TYPES[kind])
        if not ros_type:
            raise MappingError("rosbridge does not report its type. Give its ros_type in the manifest")
        schemas = self._rosapi.fetch_part_schemas(ros_type, kind)
        mapping = CallMapping(self._manifest, skill, *schemas)
        now = time.monotonic()
        if kind == "topic" and (name, session) not in self._publishers_ready_at:
            self._connection.send_operation("advertise", topic=name, type=ros_type)
            self._publishers_ready_at[name, session] = now + MATCH_DELAY
        joined_at = self._node_sets[skill.name].joined_at if kind == "topic" else -math.inf
        usable_from = max(self._publishers_ready_at.get((name, session), -math.inf), joined_at + MATCH_DELAY)
        return Route(name, ros_type, schemas, mapping, session, now, usable_from)

    def _find_nodes(self, name: str, kind: str, ros_type: str) -> list[str]:
        """Return the names of the nodes that receive a call to a topic or a service."""
        if kind == "topic":
            subscriber_names = self._rosapi.call_service("/rosapi/subscribers", topic=name)["subscribers"]
            return filter_receivers(subscriber_names, self._bridge_names)
        return self._rosapi.find_servers(name, ros_type) if kind == "service" else []
