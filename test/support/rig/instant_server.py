"""Minimal rclpy servers: actions and a service that succeed immediately, and log each call's arrival time."""

import sys
import time
from contextlib import suppress
from threading import Thread

import rclpy
from bt_agent_interfaces.action import Skill
from bt_agent_interfaces.srv import CallSkill
from rclpy.action import ActionServer
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.parameter import Parameter

from test.support.rig.scripted_server import log_event


def create_node(name):
    overrides = [Parameter("start_type_description_service", value=False)]
    return rclpy.create_node(name, enable_rosout=False, start_parameter_services=False, parameter_overrides=overrides)


def main():
    def execute_goal(handle):
        arrival_times.append(time.monotonic())
        handle.succeed()
        return Skill.Result(success=True)

    def on_request(_, response):
        arrival_times.append(time.monotonic())
        response.success = True
        return response

    def log_arrivals():
        if arrival_times and time.monotonic() - arrival_times[-1] > 0.25:
            log_event("arrivals", times=arrival_times)
            arrival_times.clear()

    arrival_times = []
    rclpy.init()
    node = create_node("instant")
    # Each action has its own executor, since rclpy's executor slows with each server that it holds.
    for index, name in enumerate(sys.argv[1:]):
        (executor := SingleThreadedExecutor()).add_node(action_node := create_node(f"action_{index}"))
        ActionServer(action_node, Skill, name, execute_goal, result_timeout=1)
        Thread(target=executor.spin, daemon=True).start()
    node.create_service(CallSkill, "/ask", on_request)
    node.create_timer(0.1, log_arrivals)
    log_event("ready")
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
