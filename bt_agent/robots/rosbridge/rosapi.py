"""Blocking rosapi queries for the robot's graph and the schemas of its types."""

import re
from ast import literal_eval

from bt_agent.expressions.values import Value
from bt_agent.robots.mapping.schema import MappingError, MessageSchema
from bt_agent.robots.mapping.type_names import MESSAGE_PARTS, build_message_schema, split_type_name
from bt_agent.robots.rosbridge.connection import BridgeError, Connection, ConnectionLostError

QUERY_TIMEOUT = 2.0
THREAD_SETTINGS = ["call_services_in_new_thread", "send_action_goals_in_new_thread"]


class Rosapi:
    """Each method raises BridgeError if a query fails or gets no response within `timeout` seconds."""

    def __init__(self, connection: Connection, timeout: float = QUERY_TIMEOUT) -> None:
        self._connection, self._timeout = connection, timeout
        self._schemas: dict[str, MessageSchema] = {}

    def call_service(self, service: str, /, **args: Value) -> Value:
        response = self._connection.call_service(service, args)
        try:
            return response.result(self._timeout)
        except TimeoutError:
            self._connection.discard_request(response)
            raise BridgeError(f"{service} did not respond in {self._timeout:g} s") from None

    def find_publishers(self, topic: str) -> list[str]:
        """Return the names of the nodes that publish `topic`."""
        return list(self.call_service("/rosapi/publishers", topic=topic)["publishers"])

    def find_bridges(self) -> list[str]:
        """Return the names of the rosbridge nodes, each of which publishes its connected clients."""
        topics = self.call_service("/rosapi/topics_for_type", type="rosbridge_msgs/msg/ConnectedClients")["topics"]
        return [node for topic in topics for node in self.find_publishers(topic)]

    def is_multithreaded(self, bridge_name: str) -> bool:
        values = self.call_service(f"{bridge_name}/get_parameters", names=THREAD_SETTINGS)["values"]
        return len(values) == len(THREAD_SETTINGS) and all(value["bool_value"] for value in values)

    def find_servers(self, service: str, ros_type: str) -> list[str]:
        """Return the names of the nodes that serve `service`. rosapi lists no action's servers."""
        nodes = self.call_service("/rosapi/service_providers", service=ros_type)["providers"]
        if len(set(nodes)) <= 1:
            return list(nodes)
        return [node for node in nodes if service in self.call_service("/rosapi/node_details", node=node)["services"]]

    def find_type(self, name: str, kind: str) -> str | None:
        """Return the type of `name`: None if it is not on the graph, and "" if it is but its type is not reported."""
        if kind != "action":
            return self.call_service(f"/rosapi/{kind}_type", **{kind: name})["type"] or None
        # Not every rosapi reports an action's type, but rosbridge names it when it fails to load the result service.
        try:
            self.call_service(f"{name}/_action/get_result")
        except BridgeError as error:
            if match := re.search(r"class (\w+)_GetResult from package (\w+)", str(error)):
                return f"{match[2]}/action/{match[1]}"
            if "does not exist" in str(error) or isinstance(error, ConnectionLostError):
                return None
        return ""

    def fetch_part_schemas(self, ros_type: str, kind: str) -> list[MessageSchema]:
        """Query each part of `ros_type` as a message: rosapi crashes on a query for a service type that it lacks."""
        package, namespace, name = split_type_name(ros_type, kind)
        module = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()
        type_names = [f"{package}/{namespace}._{module}/{name}_{part}" for part in MESSAGE_PARTS[kind]]
        return [self._fetch_schema(type_name) for type_name in type_names or [f"{package}/{name}"]]

    def _fetch_schema(self, type_name: str) -> MessageSchema:
        if type_name not in self._schemas:
            typedefs = self.call_service("/rosapi/message_details", type=type_name)["typedefs"]
            if not typedefs:
                package = type_name.partition("/")[0]
                raise MappingError(f"its type is not installed where rosbridge runs. Build and source {package} there")
            self._schemas[type_name] = self._build_schema(typedefs[0], {item["type"]: item for item in typedefs})
        return self._schemas[type_name]

    def _build_schema(self, typedef: Value, typedefs: dict[str, Value]) -> MessageSchema:
        columns = zip(typedef["fieldnames"], typedef["fieldtypes"], typedef["fieldarraylen"], strict=True)
        fields = {
            name.removeprefix("_"): base if length < 0 else f"{base}[{length}]" if length else f"sequence<{base}>"
            for name, base, length in columns
        }
        constants = dict(zip(typedef["constnames"], map(_parse_constant, typedef["constvalues"]), strict=True))
        constants.pop("SLOT_TYPES", None)

        def get_nested_schema(name: str) -> MessageSchema:
            return self._build_schema(typedefs[name], typedefs) if name in typedefs else self._fetch_schema(name)

        return build_message_schema(typedef["type"], fields, constants, get_nested_schema)


def _parse_constant(text: str) -> Value:
    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return text
