"""rclpy servers whose faults are scripted by each goal's arguments. They log every event as a line of JSON.

    python -m test.support.rig.scripted_server ACTION... [--sensors] [--clock RATE]

| argument | effect |
| --- | --- |
| `ack` | Seconds until the goal is acknowledged |
| `skip_delays` | Ends the delays of every other goal now |
| `takes` | Seconds for which the goal runs |
| `outcome` | `succeeded`, `aborted`, `unsuccessful` (status SUCCEEDED, but `success` is false) or `rejected` |
| `on_cancel` | `brake` for `brakes` seconds, `finish` after them, `refuse` the request, or accept and `ignore` it |
| `feedback` | The period of feedback, in seconds |
| `bumper` | Sets the bumper topic to `pressed` or `clear`; `silent` stops its messages |
| `bump_after` | Seconds until one `true` is published on the bumper topic |
"""

import argparse
import heapq
import itertools
import json
import time
from contextlib import suppress

import rclpy
from bt_agent_interfaces.action import Skill
from bt_agent_interfaces.srv import CallSkill
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import ExternalShutdownException, SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.task import Future
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool, Float64

FAILURE_DETAILS = {
    "stage": "grasping",
    "message": "The cup slipped",
    "robot_state": {"gripper": "open"},
    "observations": ["the cup is wet"],
    "suggested_recoveries": ["grip harder"],
}
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def log_event(event, **fields):
    """Print one entry of a `ServerProcess` log. The monotonic clock is the same in every process."""
    print(json.dumps({"event": event, "at": time.monotonic(), **fields}), flush=True)


class ScriptedGoal:
    def __init__(self, handle):
        self.handle = handle
        self.id = bytes(handle.goal_id.uuid).hex()
        self.skill = handle.request.skill_name
        self.args = json.loads(handle.request.args_json)
        self.outcome = None


class ScriptedServer:
    def __init__(self, options):
        self.node = rclpy.create_node("rig", enable_rosout=False, start_parameter_services=False)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.schedule, self.sequence_numbers, self.goals, self.bumper = [], itertools.count(), {}, "clear"
        group = ReentrantCallbackGroup()
        settings = {
            "goal_callback": self.on_goal,
            "handle_accepted_callback": self.on_accepted,
            "cancel_callback": self.on_cancel,
            "callback_group": group,
            "result_timeout": 2,
        }
        self.servers = [ActionServer(self.node, Skill, name, self.build_result, **settings) for name in options.actions]
        if options.sensors:
            self.node.create_service(CallSkill, "/rig/ask", self.on_request, callback_group=group)
            self.node.create_subscription(Float64, "/rig/speed", lambda it: log_event("speed", value=it.data), 100)
            self.node.create_publisher(Bool, "/rig/calibrated", LATCHED).publish(Bool(data=True))
            self.bumper_publisher = self.node.create_publisher(Bool, "/rig/bumped", qos_profile_sensor_data)
            self.publish_bumper()
        if options.clock:
            self.publish_clock(self.node.create_publisher(Clock, "/clock", 10), options.clock, time.monotonic())

    def spin_forever(self):
        # A timer ends each wait. With a different timeout on each spin, rclpy would poll only its coroutines.
        timer = self.node.create_timer(1, lambda: None)
        log_event("ready")
        while True:
            while self.schedule and self.schedule[0][0] <= time.monotonic():
                _, _, callback, arguments = heapq.heappop(self.schedule)
                callback(*arguments)
                self.executor.wake()
            timer.timer_period_ns = int(1e9 * max(self.schedule[0][0] - time.monotonic() if self.schedule else 1, 1e-4))
            timer.reset()
            self.executor.spin_once()

    def call_later(self, delay, callback, *arguments):
        heapq.heappush(self.schedule, (time.monotonic() + delay, next(self.sequence_numbers), callback, arguments))

    async def sleep(self, delay):
        if delay:
            self.call_later(delay, (future := Future()).set_result, None)
            await future

    async def on_goal(self, request):
        args = json.loads(request.args_json)
        log_event("requested", skill=request.skill_name)
        await self.sleep(args.get("ack"))
        return GoalResponse.REJECT if args.get("outcome") == "rejected" else GoalResponse.ACCEPT

    def on_accepted(self, handle):
        goal = ScriptedGoal(handle)
        self.goals[goal.id] = goal
        self.bumper = goal.args.get("bumper", self.bumper)
        if goal.args.get("skip_delays"):
            self.schedule = sorted((0, *entry[1:]) for entry in self.schedule)
        log_event("started", goal=goal.id, skill=goal.skill)
        self.call_later(goal.args.get("takes", 0), self.end_goal, goal, goal.args.get("outcome", "succeeded"))
        if goal.args.get("feedback"):
            self.publish_feedback(goal)
        if goal.args.get("bump_after"):
            self.call_later(goal.args["bump_after"], self.publish_bump)

    def on_cancel(self, handle):
        goal = self.goals.get(bytes(handle.goal_id.uuid).hex())
        if goal is None:
            return CancelResponse.REJECT
        log_event("cancel", goal=goal.id, skill=goal.skill)
        policy = goal.args.get("on_cancel", "brake")
        if outcome := {"brake": "cancelled", "finish": "succeeded"}.get(policy):
            self.call_later(goal.args.get("brakes", 0), self.end_goal, goal, outcome)
        return CancelResponse.REJECT if policy == "refuse" else CancelResponse.ACCEPT

    async def on_request(self, request, response):
        log_event("requested", skill=request.skill_name)
        args = json.loads(request.args_json)
        await self.sleep(args.get("takes"))
        response.success = args.get("outcome", "succeeded") == "succeeded"
        return response

    def end_goal(self, goal, outcome):
        if goal.outcome is None:
            goal.outcome = outcome
            goal.handle.execute()

    def build_result(self, handle):
        goal = self.goals.pop(bytes(handle.goal_id.uuid).hex())
        log_event("ended", goal=goal.id, skill=goal.skill, ending=goal.outcome)
        {"cancelled": handle.canceled, "aborted": handle.abort}.get(goal.outcome, handle.succeed)()
        has_failed = goal.outcome in {"aborted", "unsuccessful"}
        data = json.dumps({"goal": goal.id} | (FAILURE_DETAILS if has_failed else {}))
        return Skill.Result(success=goal.outcome == "succeeded", reason="slipped" if has_failed else "", data_json=data)

    def publish_feedback(self, goal):
        if goal.outcome is None:
            goal.handle.publish_feedback(Skill.Feedback(stage="moving", progress=0.5, message="on the way"))
            self.call_later(goal.args["feedback"], self.publish_feedback, goal)

    def publish_bump(self):
        published_at = time.monotonic()
        self.bumper_publisher.publish(Bool(data=True))
        log_event("bump", published_at=published_at)

    def publish_bumper(self):
        if self.bumper != "silent":
            self.bumper_publisher.publish(Bool(data=self.bumper == "pressed"))
        self.call_later(0.05, self.publish_bumper)

    def publish_clock(self, publisher, rate, started_at):
        seconds = 1000 + (time.monotonic() - started_at) * rate
        publisher.publish(Clock(clock=rclpy.time.Time(nanoseconds=int(seconds * 1e9)).to_msg()))
        self.call_later(0.02, self.publish_clock, publisher, rate, started_at)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("actions", nargs="*")
    parser.add_argument("--sensors", action="store_true", help="also serve a service, a setpoint and two state topics")
    parser.add_argument("--clock", type=float, help="publish /clock at this multiple of real time")
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        ScriptedServer(parser.parse_args()).spin_forever()


if __name__ == "__main__":
    main()
