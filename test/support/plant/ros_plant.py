"""The plant behind real rclpy actions, services and topics. One process serves many cases."""

import json
import time
from functools import partial

import rclpy
from bt_agent_interfaces.action import Skill
from bt_agent_interfaces.srv import CallSkill
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.task import Future
from std_msgs.msg import Bool, Float64

from test.support.plant.cases import generate_case
from test.support.plant.manifests import ACTIONS, SENSORS, SERVICES, SETPOINTS
from test.support.plant.model import Plant, Scheduler

INTERFACES = (*SETPOINTS, *ACTIONS, *SERVICES, *SENSORS)
POLL_INTERVAL = 0.05


class RosTransport:
    """A driver that goes offline destroys its endpoint, and returns with a new one."""

    def __init__(self):
        self.node = rclpy.create_node("plant", enable_rosout=False, start_parameter_services=False)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.plant = None
        self.scheduler = Scheduler(time.monotonic)
        self._group = ReentrantCallbackGroup()
        self._endpoints = {name: self._create_endpoint(name) for name in INTERFACES}
        # By goal id: the function that takes the goal's outcome and its outputs as JSON.
        self._responders = {}

    def start_case(self, case):
        self.plant = Plant(case, self.scheduler, self)

    def finish_case(self):
        """Return the plant's log, and restore every driver for the next case."""
        plant, self.plant, self.scheduler = self.plant, None, Scheduler(time.monotonic)
        plant.record_odometer()
        for goal_id in list(self._responders):
            self.send_result(goal_id, "aborted", {})
        self._endpoints |= {name: self._create_endpoint(name) for name in plant.offline}
        return plant.log

    def publish(self, sensor, value):
        self._endpoints[sensor].publish(Float64(data=value) if sensor == "range" else Bool(data=value))

    def send_result(self, goal_id, outcome, outputs):
        respond = self._responders.pop(goal_id)
        if outcome != "killed":
            respond((outcome, json.dumps(outputs)))
            self.executor.wake()

    def set_online(self, name, is_online):
        if is_online:
            self._endpoints[name] = self._create_endpoint(name)
            return
        self._apply_commands()
        endpoint = self._endpoints.pop(name)
        if name in ACTIONS:
            endpoint.destroy()
        elif name in SERVICES:
            self.node.destroy_service(endpoint)
        elif name in SETPOINTS:
            self.node.destroy_subscription(endpoint)
        else:
            self.node.destroy_publisher(endpoint)

    def _create_endpoint(self, name):
        node, topic = self.node, f"/plant/{name}"
        if name in SENSORS:
            return node.create_publisher(Float64 if name == "range" else Bool, topic, 10)
        if name in SETPOINTS:
            return node.create_subscription(Float64, topic, partial(self._on_command, name), 100)
        if name in SERVICES:
            return node.create_service(CallSkill, topic, self._on_request, callback_group=self._group)
        callbacks = {
            "goal_callback": self._on_goal_request,
            "handle_accepted_callback": self._on_goal_accepted,
            "cancel_callback": self._on_cancel,
        }
        return ActionServer(node, Skill, topic, lambda _: None, result_timeout=10, **callbacks)

    def _on_command(self, name, message, metadata):
        self._apply_commands((name, message, metadata))

    def _apply_commands(self, *commands):
        """Apply every pending command in the order of publication, which the executor does not keep across topics."""
        commands = list(commands)
        for name in self._endpoints.keys() & SETPOINTS:
            while taken := self._endpoints[name].handle.take_message(Float64, False):
                commands.append((name, *taken))
        for name, message, _ in sorted(commands, key=lambda command: command[2]["source_timestamp"]):
            if self.plant:
                self.plant.apply_setpoint(name, message.data)

    def _start_goal(self, goal_id, request, respond):
        self._apply_commands()
        self._responders[goal_id] = respond
        self.plant.start_goal(goal_id, request.skill_name, json.loads(request.args_json))

    async def _on_request(self, request, response):
        future = Future()
        self._start_goal(f"request_{time.monotonic_ns()}", request, future.set_result)
        outcome, response.data_json = await future
        response.success = outcome == "succeeded"
        return response

    def _on_goal_request(self, _):
        return GoalResponse.ACCEPT if self.plant and self.plant.should_accept_goal() else GoalResponse.REJECT

    def _on_goal_accepted(self, handle):
        def complete_goal(outcome, data_json, handle):
            {"cancelled": handle.canceled, "aborted": handle.abort}.get(outcome, handle.succeed)()
            return Skill.Result(success=outcome == "succeeded", data_json=data_json)

        goal_id = bytes(handle.goal_id.uuid).hex()
        self._start_goal(goal_id, handle.request, lambda result: handle.execute(partial(complete_goal, *result)))

    def _on_cancel(self, handle):
        if not self.plant or (goal_id := bytes(handle.goal_id.uuid).hex()) not in self.plant.goals:
            return CancelResponse.REJECT
        self.plant.cancel_goal(goal_id)
        return CancelResponse.ACCEPT


def serve_plant(connection):
    """Execute ("start", seed, index), ("schedule_faults",) and ("finish",) from `connection`, and reply to each."""
    rclpy.init(args=[])
    transport = RosTransport()
    # A timer ends each wait: given a new timeout each time, rclpy would poll its coroutines and nothing else.
    timer = transport.node.create_timer(POLL_INTERVAL, lambda: None)
    while True:
        while connection.poll():
            match connection.recv():
                case "start", seed, index:
                    connection.send(transport.start_case(generate_case(seed, index)))
                case ("schedule_faults",):
                    connection.send(transport.plant.schedule_faults())
                case ("finish",):
                    connection.send(transport.finish_case())
        transport.scheduler.run_due()
        timeout = min(transport.scheduler.next_time - time.monotonic(), POLL_INTERVAL)
        timer.timer_period_ns = int(1e9 * max(timeout, 1e-4))
        timer.reset()
        transport.executor.spin_once()
