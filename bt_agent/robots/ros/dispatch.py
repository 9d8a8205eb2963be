"""The rclpy `CallTransport`: passes each call to its interface client, and reports the endpoints that receive calls."""

import time
from contextlib import suppress
from uuid import UUID

from bt_agent.manifest.skills import Skill
from bt_agent.robots.endpoint_reporter import EndpointReporter
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.pending_calls import DISCOVERY_TIMEOUT, PendingCall
from bt_agent.robots.ros.client_registry import ClientBinding, ClientRegistry
from bt_agent.robots.ros.clients import InterfaceClient
from bt_agent.robots.ros.node_handle import NodeHandle


class RosDispatcher:
    is_connected = True  # An RMW reports no connection to lose.

    def __init__(self, node_handle: NodeHandle, registry: ClientRegistry, endpoints: EndpointReporter) -> None:
        self.busy_clients: dict[InterfaceClient, None] = {}  # An ordered set.
        self._node_handle = node_handle
        self._registry = registry
        self._endpoints = endpoints

    def find_route(self, call: PendingCall) -> ClientBinding | None:
        binding = self._registry.get_ready_binding(call.skill, call)
        if binding and call.skill.name in self._endpoints.monitored_skills:
            self._endpoints.report_ids(call.skill, binding.client.get_endpoint_ids())
        return binding

    def start_call(self, call: PendingCall, route: ClientBinding) -> None:
        client, mapping = route
        if call.args is None:
            client.adopt_goal(call.goal, mapping)
        else:
            client.send_call(call, mapping, mapping.encode_request(call.args))
        self.busy_clients[client] = None

    def cancel_started_call(self, goal: UUID) -> bool:
        if client := next((client for client in self.busy_clients if goal in client), None):
            client.cancel_goal(goal)
        return client is not None

    def format_unavailability(self, skill: Skill, error: MappingError | None = None) -> str:
        return self._registry.format_unavailability(skill, error)

    def drop_idle_clients(self) -> None:
        self.busy_clients = {client: None for client in self.busy_clients if client.is_busy}

    def refresh_endpoints(self) -> None:
        for skill in self._endpoints.monitored_skills.values():
            with suppress(MappingError):
                if binding := self._registry.get_binding(skill):
                    binding.client.refresh_endpoints()
                self.report_endpoints(skill)

    def report_endpoints(self, skill: Skill) -> None:
        """Report the endpoints of a monitored `skill`. The first report is not empty before DISCOVERY_TIMEOUT."""
        if skill.name in self._endpoints.monitored_skills and (binding := self._registry.get_binding(skill)):
            ids = binding.client.get_endpoint_ids()
            is_overdue = time.monotonic() >= self._node_handle.created_at + DISCOVERY_TIMEOUT
            can_be_empty = is_overdue or not self._endpoints.is_unreported(skill)
            if self._node_handle.is_graph_stable() and (ids or can_be_empty):
                self._endpoints.report_ids(skill, ids)
