"""Serve a simulated robot on the ROS names of its manifest."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any
from uuid import UUID, uuid4

from rcl_interfaces.srv import GetParameters
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.task import Future
from std_msgs.msg import String

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.values import Value, format_value
from bt_agent.manifest.skills import Skill
from bt_agent.manifest.state import STD_MSGS
from bt_agent.robots.mapping.calls import GENERIC_TYPES, CallMapping
from bt_agent.robots.mapping.headers import write_frames
from bt_agent.robots.mapping.readings import StateSource, get_declared_type, group_sources_by_topic
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.mapping.server_side import decode_arguments, encode_feedback, encode_result
from bt_agent.robots.parameters import ParameterSource, iterate_parameter_sources
from bt_agent.robots.protocol import Ended, Failure, Feedback, Reading, RobotUnavailableError
from bt_agent.robots.ros.messages import get_part_schemas, get_schema, load_type, to_data, to_message
from bt_agent.robots.ros.node_handle import LATCHED, NodeHandle
from bt_agent.robots.ros.sim_transforms import SimBroadcaster
from bt_agent.robots.sim import SimRobot

_TOPIC_TYPES = {**STD_MSGS, "pose": "geometry_msgs/msg/PoseStamped"}

DecodedCall = tuple[CallMapping, dict[str, Value]]
FeedbackCallback = Callable[[Feedback], None]


class SimServer:
    """`print_line` receives a line as each call starts and ends. `sim/world` carries the ground truth as JSON."""

    def __init__(self, robot: SimRobot, node_handle: NodeHandle, print_line: Callable[[str], None]) -> None:
        self._robot, self._node_handle, self._print_line = robot, node_handle, print_line
        self._manifest = manifest = robot.world.manifest
        self._executor = SingleThreadedExecutor(context=node_handle.context)
        self._callback_group = ReentrantCallbackGroup()
        self._active_calls: dict[UUID, tuple[Skill, Any, FeedbackCallback | None]] = {}
        self._publish_by_key: dict[str, Callable[[], None]] = {}
        self._ground_truth_publisher = node_handle.node.create_publisher(String, "sim/world", LATCHED)
        skills_by_interface: dict[tuple[str, str], list[Skill]] = defaultdict(list)
        for skill in manifest.skills.values():
            if skill.interface.type != "python":  # Each agent runs those itself.
                skills_by_interface[skill.interface.type, skill.interface.name].append(skill)
        factories = [
            (name, partial(self._serve_interface, skills)) for (_, name), skills in skills_by_interface.items()
        ]
        for topic, sources in group_sources_by_topic(manifest).items():
            factories.append((topic, partial(self._create_state_publisher, topic, sources)))
        parameters = sorted(iterate_parameter_sources(manifest), key=attrgetter("service"))
        for service, group in groupby(parameters, attrgetter("service")):
            factories.append((service, partial(self._serve_parameters, service, list(group))))
        for name, create_endpoint in factories:
            try:
                node_handle.resolve_name(name, "topic")
                create_endpoint()
            except MappingError as error:
                raise RobotUnavailableError(f"{name} cannot be served: {error}") from None
        self._broadcaster: SimBroadcaster | None = None
        try:
            if robot.world.frames.buffer.frame_count:
                self._broadcaster = SimBroadcaster(manifest, robot.world.frames, node_handle)
        except MappingError as error:
            print_line(f"/tf is not published: {error}.")
        self._executor.add_node(node_handle.node)
        self._publish_ground_truth()

    def serve_while(self, predicate: Callable[[], bool]) -> None:
        while predicate():
            self._executor.spin_once(0.01 if self._active_calls else 0.1)
            publish_functions = set()
            for event in self._robot.poll(self._robot.now()):
                if isinstance(event, Reading) and event.key in self._publish_by_key:
                    publish_functions.add(self._publish_by_key[event.key])
                elif isinstance(event, Feedback) and (on_feedback := self._active_calls[event.goal][2]):
                    on_feedback(event)
                elif isinstance(event, Ended):
                    self._finish_call(event)
            for publish_state in publish_functions:
                publish_state()

    def _serve_interface(self, skills: list[Skill]) -> None:
        node, interface = self._node_handle.node, skills[0].interface
        ros_type = load_type(_select_interface_type(skills), interface.type)
        mappings = [CallMapping(self._manifest, skill, *get_part_schemas(ros_type, interface.type)) for skill in skills]
        name = self._node_handle.prefix_name(interface.name)
        if interface.type == "action":
            self._serve_action(ros_type, self._node_handle.resolve_name(interface.name, "action"), mappings)
        elif interface.type == "service":

            async def on_request(request: Any, response: Any) -> Any:
                call = self._decode_call(mappings, request)
                rejection = Ended(uuid4(), "failed", failure=Failure("The request matches no skill.", "rejected"))
                ended = await self._start_call(uuid4(), call) if call else rejection
                return to_message(ros_type.Response, encode_result(call[0] if call else mappings[0], ended))

            node.create_service(ros_type, name, on_request, callback_group=self._callback_group)
        else:

            def on_message(message: Any) -> None:
                if call := self._decode_call(mappings, message):
                    self._start_call(uuid4(), call)

            node.create_subscription(ros_type, name, on_message, 1000)

    def _serve_action(self, ros_type: Any, name: str, mappings: list[CallMapping]) -> None:
        result_futures: dict[UUID, tuple[CallMapping, Any]] = {}

        def on_goal(goal: Any) -> Any:
            return GoalResponse.ACCEPT if self._decode_call(mappings, goal) else GoalResponse.REJECT

        def on_accepted(handle: Any) -> None:
            call, goal = self._decode_call(mappings, handle.request), _get_goal_id(handle)
            assert call, "on_goal accepts only goals that decode"

            def publish_feedback(event: Feedback) -> None:
                data = encode_feedback(call[0], get_schema(ros_type.Feedback), event)
                handle.publish_feedback(to_message(ros_type.Feedback, data))

            result_futures[goal] = call[0], self._start_call(goal, call, publish_feedback)
            handle.execute()

        def on_cancel(handle: Any) -> Any:
            if active_call := self._active_calls.get(_get_goal_id(handle)):
                self._robot.cancel(_get_goal_id(handle), active_call[0])
            return CancelResponse.ACCEPT

        async def await_result(handle: Any) -> Any:
            mapping, future = result_futures.pop(_get_goal_id(handle))
            ended = await future
            {"succeeded": handle.succeed, "cancelled": handle.canceled, "failed": handle.abort}[ended.outcome]()
            return to_message(ros_type.Result, encode_result(mapping, ended))

        ActionServer(
            self._node_handle.node,
            ros_type,
            name,
            execute_callback=await_result,
            goal_callback=on_goal,
            handle_accepted_callback=on_accepted,
            cancel_callback=on_cancel,
            callback_group=self._callback_group,
        )

    def _decode_call(self, mappings: list[CallMapping], message: Any) -> DecodedCall | None:
        """Return the first of `mappings` that can produce `message`, with its arguments."""
        data = to_data(message, get_schema(message.__class__))
        for mapping in mappings:
            if (args := decode_arguments(mapping, data)) is not None:
                return mapping, args
        name = mappings[0].skill.interface.name
        self._print_line(f"{name} ignored a message that matches no skill: {format_value(data)[:500]}")
        return None

    def _start_call(self, goal: UUID, call: DecodedCall, on_feedback: FeedbackCallback | None = None) -> Any:
        """Start `call`, and return a future of its `Ended` event."""
        skill, future = call[0].skill, Future(executor=self._executor)
        self._print_line(f"{skill.name} started with {format_value(call[1])}")
        self._active_calls[goal] = skill, future, on_feedback
        self._robot.send(goal, skill, call[1])
        return future

    def _finish_call(self, ended: Ended) -> None:
        skill, future, _ = self._active_calls.pop(ended.goal)
        self._print_line(f"{skill.name} {ended.outcome}" + (f": {ended.failure.message}" if ended.failure else ""))
        self._publish_ground_truth()
        if self._broadcaster:
            self._broadcaster.publish_frames()
        future.set_result(ended)
        self._executor.wake()

    def _create_state_publisher(self, topic: str, sources: list[StateSource]) -> None:
        type_name = get_declared_type(sources) or _select_topic_type([source.variable for source in sources])
        message_type = load_type(type_name, "topic")
        schema = get_schema(message_type)
        mappings = {source.key: source.build_mapping(schema) for source in sources}
        publisher = self._node_handle.node.create_publisher(message_type, self._node_handle.prefix_name(topic), LATCHED)

        def publish_state() -> None:
            data: Value = {}
            for key, mapping in mappings.items():
                if (value := self._robot.world.state.get(key)) is not None:
                    data = mapping.write_value(data, value)
            with suppress(MappingError):  # The message has no field for the frame.
                data = write_frames(data, schema, "")
            publisher.publish(to_message(message_type, data))

        self._publish_by_key |= dict.fromkeys(mappings, publish_state)

    def _serve_parameters(self, service: str, sources: list[ParameterSource]) -> None:
        keys_by_name = {source.name: source.key for source in sources}

        def on_request(request: Any, response: Any) -> Any:
            values = (self._robot.world.state.get(keys_by_name.get(name, "")) for name in request.names)
            response.values = [Parameter("value", value=value).get_parameter_value() for value in values]
            return response

        self._node_handle.node.create_service(GetParameters, self._node_handle.prefix_name(service), on_request)

    def _publish_ground_truth(self) -> None:
        state = self._manifest.serialise_state(self._robot.world.state)
        text = json.dumps({"state": state, "world": self._robot.get_ground_truth()})
        self._ground_truth_publisher.publish(String(data=text))


def _get_goal_id(handle: Any) -> UUID:
    return UUID(bytes=bytes(handle.goal_id.uuid))


def _select_interface_type(skills: list[Skill]) -> str:
    """Return the declared `ros_type`, or a generic or standard type, which an agent reads from the graph."""
    interface = next((skill.interface for skill in skills if skill.interface.ros_type), skills[0].interface)
    if interface.ros_type or interface.type != "topic" or interface.encoding:
        return interface.ros_type or GENERIC_TYPES[interface.type]
    inputs = list(skills[0].input_schema.values())
    return _select_topic_type(inputs) if inputs else "std_msgs/msg/Empty"


def _select_topic_type(value_types: list[ValueType]) -> str:
    if len(value_types) > 1 or value_types[0].type not in _TOPIC_TYPES:
        names = ", ".join(value_type.type for value_type in value_types)
        raise MappingError(f"no standard message holds values of type {names}. Give it a ros_type")
    return _TOPIC_TYPES[value_types[0].type]
