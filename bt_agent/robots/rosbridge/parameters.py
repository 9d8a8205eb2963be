"""Read a node's parameter through rosbridge."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from bt_agent.expressions.values import Value
from bt_agent.robots.parameters import RESPONSE_TIMEOUT, ParameterPoller, ParameterSource
from bt_agent.robots.protocol import Event
from bt_agent.robots.rosbridge.connection import Connection


class RosbridgeParameter(ParameterPoller):
    """`call_soon` queues a callback for the control thread."""

    def __init__(
        self, source: ParameterSource, emit: Callable[[Event], None], call_soon: Callable[[Callable[[], None]], None]
    ) -> None:
        super().__init__(source, emit)
        self._call_soon = call_soon
        self._response: Future[Value] | None = None

    def poll_value(self, connection: Connection, resolve_name: Callable[[str], str]) -> None:
        if not self.start_request():
            return
        self.discard_request(connection)
        service = resolve_name(self.source.service)
        self._response = connection.call_service(service, {"names": [self.source.name]}, RESPONSE_TIMEOUT)
        self._response.add_done_callback(lambda response: self._call_soon(partial(self._on_response, response)))

    def discard_request(self, connection: Connection) -> None:
        if self._response:
            connection.discard_request(self._response)
        self._response = None

    def _on_response(self, response: Future[Value]) -> None:
        if response is not self._response:
            return None
        if response.exception():
            return self.handle_server_loss()
        return self.handle_response(response.result()["values"])
