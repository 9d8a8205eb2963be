"""Read a node's parameter through rclpy."""

from collections.abc import Callable

from rcl_interfaces.srv import GetParameters

from bt_agent.robots.parameters import ParameterPoller, ParameterSource
from bt_agent.robots.protocol import Event
from bt_agent.robots.ros.messages import get_schema, to_data
from bt_agent.robots.ros.node_handle import NodeHandle
from bt_agent.robots.ros.rclpy_internals import is_server_available, send_request, take_responses


class RosParameter(ParameterPoller):
    """Call `read_responses` when `client` is ready."""

    def __init__(self, node_handle: NodeHandle, source: ParameterSource, emit: Callable[[Event], None]) -> None:
        super().__init__(source, emit)
        node_handle.resolve_name(source.service, "service")  # Raises RobotUnavailableError for an invalid name.
        self.client = node_handle.node.create_client(GetParameters, node_handle.prefix_name(source.service))
        self._clock = node_handle.clock
        self._request_number: int | None = None

    def poll_value(self) -> None:
        if not is_server_available(self.client):
            if not self._clock.is_rediscovering:
                self.handle_server_loss()
        elif self.start_request():
            self._request_number = send_request(self.client, GetParameters.Request(names=[self.source.name]))

    def read_responses(self) -> None:
        for number, response in take_responses(self.client):
            if number == self._request_number:
                self.handle_response(to_data(response, get_schema(GetParameters.Response))["values"])
