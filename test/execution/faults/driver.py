"""A single-threaded driver that logs what it receives. SIGUSR1 toggles its subscription, SIGUSR2 its publishers."""

import argparse
import json
import math
import signal
import time
from contextlib import suppress

import rclpy
from bt_agent_interfaces.action import Skill
from rclpy.action import ActionServer
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import ExternalShutdownException
from rclpy.task import Future
from std_msgs.msg import Bool, Float64, Float64MultiArray

from test.support.rig.scripted_server import LATCHED, log_event


class Driver:
    def __init__(self, node_name, speed_qos):
        self.node = rclpy.create_node(node_name, enable_rosout=False, start_parameter_services=False)
        self.speed_qos = speed_qos
        self.subscription, self.publishers = None, []
        self.requests = [self.toggle_subscription, self.toggle_publishers]
        self.tick_futures = []
        signal.signal(signal.SIGUSR1, lambda *_: self.requests.append(self.toggle_subscription))
        signal.signal(signal.SIGUSR2, lambda *_: self.requests.append(self.toggle_publishers))
        self.server = ActionServer(
            self.node, Skill, "/rig/press", self.execute_goal, callback_group=ReentrantCallbackGroup()
        )
        self.node.create_timer(0.05, self.on_tick)
        self.on_tick()

    def toggle_subscription(self):
        if self.subscription:
            self.node.destroy_subscription(self.subscription)
            self.subscription = None
            log_event("unsubscribed")
        else:
            self.subscription = self.node.create_subscription(Float64, "/rig/speed", self.on_speed, self.speed_qos)

    def toggle_publishers(self):
        if self.publishers:
            while self.publishers:
                self.node.destroy_publisher(self.publishers.pop())
        else:
            ranges = self.node.create_publisher(Float64MultiArray, "/rig/ranges", 10)
            self.publishers = [ranges, self.node.create_publisher(Bool, "/rig/calibrated", LATCHED)]
            self.publishers[1].publish(Bool(data=True))

    def on_speed(self, message):
        log_event("speed", value=message.data)

    def on_tick(self):
        while self.requests:
            self.requests.pop(0)()
        if self.publishers:
            self.publishers[0].publish(Float64MultiArray(data=[-math.inf, math.inf]))
        while self.tick_futures:
            self.tick_futures.pop().set_result(None)

    async def execute_goal(self, handle):
        """Stay responsive for 15 ticks, then block the executor for `takes` seconds."""
        log_event("started", skill=handle.request.skill_name)
        for _ in range(15):
            self.tick_futures.append(tick := Future())
            await tick
        time.sleep(json.loads(handle.request.args_json).get("takes", 0))
        handle.succeed()
        return Skill.Result(success=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--node", default="driver")
    parser.add_argument("--latched", action="store_true", help="subscribe with transient-local durability")
    options = parser.parse_args()
    rclpy.init()
    driver = Driver(options.node, LATCHED if options.latched else 10)
    log_event("ready")
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(driver.node)
