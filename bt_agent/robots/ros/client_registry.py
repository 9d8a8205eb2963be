"""Resolve each skill's ROS type, and bind the skill to the one client of its ROS name."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from bt_agent.manifest.manifest import Manifest
from bt_agent.manifest.skills import Skill
from bt_agent.robots.mapping.calls import CallMapping
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.mapping.type_names import expand_type_name
from bt_agent.robots.pending_calls import PendingCall, format_interface_error
from bt_agent.robots.protocol import Event
from bt_agent.robots.ros.actions import RosActionClient
from bt_agent.robots.ros.clients import InterfaceClient, ServiceClient, TopicClient
from bt_agent.robots.ros.endpoints import count_receivers
from bt_agent.robots.ros.messages import get_part_schemas, load_type
from bt_agent.robots.ros.middleware import RMW_NAME
from bt_agent.robots.ros.node_handle import NodeHandle
from bt_agent.robots.ros.setpoints import SetpointClient

logger = logging.getLogger(__name__)

_CLIENT_CLASSES: dict[str, Callable[..., InterfaceClient]] = {
    "action": RosActionClient,
    "service": ServiceClient,
    "topic": TopicClient,
}


class ClientBinding(NamedTuple):
    client: InterfaceClient
    mapping: CallMapping


class ClientRegistry:
    def __init__(self, manifest: Manifest, node_handle: NodeHandle, emit: Callable[[Event], None]) -> None:
        self.clients: dict[tuple[str, str], InterfaceClient] = {}  # By interface type and resolved name.
        self._manifest = manifest
        self._node_handle = node_handle
        self._emit = emit
        self._bindings: dict[str, ClientBinding] = {}
        self._setpoint_keys = self._find_setpoint_keys()

    def apply_manifest(self, manifest: Manifest) -> None:
        """Bind the skills of `manifest` from now on. Close each idle client whose name is now unused or retyped."""
        previous_types = self._get_declared_types()
        self._manifest, self._bindings = manifest, {}
        self._setpoint_keys, types = self._find_setpoint_keys(), self._get_declared_types()
        for key, client in list(self.clients.items()):
            if types.get(key) != previous_types.get(key, set()) and not client.is_busy:
                self.clients.pop(key).close()

    def get_binding(self, skill: Skill) -> ClientBinding | None:
        """Return None until the type of `skill` is known. Raises MappingError if `skill` can never be called."""
        if (binding := self._bindings.get(skill.name)) and binding.mapping.skill is skill:
            return binding
        interface = skill.interface
        type_name = interface.ros_type or next(iter(self._get_graph_types(skill)), None)
        if type_name is None:
            return None
        ros_type = load_type(type_name, interface.type)
        key = interface.type, self._resolve_name(skill)
        if key not in self.clients:
            self._check_graph_type(skill, type_name)
            create_client = SetpointClient if key in self._setpoint_keys else _CLIENT_CLASSES[interface.type]
            self.clients[key] = create_client(self._node_handle, interface.name, ros_type, self._emit)
            logger.debug("Created a client of the %s %s with type %s", *key, type_name)
        client = self.clients[key]
        if client.ros_type is not ros_type:
            raise MappingError(f"its ros_type is {type_name}, but another skill gives this name a different one")
        mapping = CallMapping(self._manifest, skill, *get_part_schemas(ros_type, interface.type))
        binding = self._bindings[skill.name] = ClientBinding(client, mapping)
        return binding

    def get_ready_binding(self, skill: Skill, call: PendingCall | None = None) -> ClientBinding | None:
        """Return the binding if a server of the expected type is available, and can receive `call`."""
        binding = self.get_binding(skill)
        if binding and (binding.client.can_start(call) if call else binding.client.is_ready()):
            return binding
        if skill.interface.ros_type:
            self._check_graph_type(skill, skill.interface.ros_type)
        return None

    def format_unavailability(self, skill: Skill, error: MappingError | None = None) -> str:
        """Return a sentence on why `skill` cannot be called."""
        subject = f"{skill.name}: the {skill.interface.type} {self._resolve_name(skill)}"
        if error:
            return format_interface_error(subject, error)
        server_count = 0 if skill.interface.type == "topic" else count_receivers(self._node_handle, skill.interface)
        if server_count > 1:
            return f"{subject} has {server_count} servers on the graph, which are still being probed. Try again."
        role = "subscriber" if skill.interface.type == "topic" else "server"
        domain_id = self._node_handle.context.get_domain_id()
        exclusion = ", excluding tools such as rosbag" if skill.name in self._manifest.capabilities else ""
        scope = f"ROS domain {domain_id} on {RMW_NAME}{exclusion}"
        return f"{subject} has no {role} in {scope}. Start it, or correct the name."

    def _find_setpoint_keys(self) -> set[tuple[str, str]]:
        return {("topic", self._resolve_name(self._manifest.skills[name])) for name in self._manifest.capabilities}

    def _get_declared_types(self) -> dict[tuple[str, str], set[tuple[str | None, bool]]]:
        """Return, by the key of each client, its skills' `ros_type` and whether they are setpoints."""
        types: dict[tuple[str, str], set[tuple[str | None, bool]]] = {}
        for name, skill in self._manifest.skills.items():
            key = skill.interface.type, self._resolve_name(skill)
            types.setdefault(key, set()).add((skill.interface.ros_type, name in self._manifest.capabilities))
        return types

    def _resolve_name(self, skill: Skill) -> str:
        return self._node_handle.resolve_name(skill.interface.name, skill.interface.type)

    def _get_graph_types(self, skill: Skill) -> list[str]:
        return self._node_handle.get_graph_types(skill.interface.type).get(self._resolve_name(skill), [])

    def _check_graph_type(self, skill: Skill, type_name: str) -> None:
        if other_types := set(self._get_graph_types(skill)) - {expand_type_name(type_name, skill.interface.type)}:
            raise MappingError(f"its type is {other_types.pop()}, not {type_name}")
