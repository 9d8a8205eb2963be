"""The clients that the executor benchmark compares.

Each `run_with_*` calls the actions `names` in order, and returns when the last has ended. Each `cancel_on_bump_*` sends
`goal_count` goals, and cancels each when the bumper reads true.
"""

import json
import time
from contextlib import contextmanager
from functools import cache
from uuid import uuid4

import rclpy
from bt_agent_interfaces.action import Skill
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Bool
from unique_identifier_msgs.msg import UUID

from bt_agent.agent import Agent
from test.support import rig

DISCOVERY_DELAY = 0.5  # Seconds for discovery to finish on both sides, before anything is timed.
GOAL = Skill.Goal(skill_name="step", args_json="{}")
BUMPED_GOAL_ARGUMENTS = {"takes": 600, "bump_after": 0.02}


@contextmanager
def open_bare_node():
    """Yield a node, and a function that spins it until a future completes."""
    context = rclpy.Context()
    context.init([])
    node, executor = rclpy.create_node("bare", context=context), SingleThreadedExecutor(context=context)
    executor.add_node(node)

    def wait_for_result(future):
        executor.spin_until_future_complete(future, 30)
        return future.result()

    try:
        yield node, wait_for_result
    finally:
        executor.shutdown()
        node.destroy_node()
        context.shutdown()
        context.destroy()


def run_with_rclpy(names):
    with open_bare_node() as (node, wait_for_result):
        clients = {name: ActionClient(node, Skill, name) for name in dict.fromkeys(names)}
        assert all(client.wait_for_server(30) for client in clients.values())
        time.sleep(DISCOVERY_DELAY)
        for name in names:
            handle = wait_for_result(clients[name].send_goal_async(GOAL))
            assert wait_for_result(handle.get_result_async()).result.success
        for client in clients.values():
            client.destroy()


def run_with_wait_set(names):
    """Set the lower bound for Python: prebuilt requests, a raw wait set, and no feedback, status or cancel."""

    def call_service(client, request):
        client.handle.send_request(request)
        while True:
            wait_set.clear_entities()
            wait_set.add_client(client.handle)
            wait_set.wait(-1)
            if response := client.handle.take_response(client.srv_type.Response)[1]:
                return response

    goal_service, result_service = Skill.Impl.SendGoalService, Skill.Impl.GetResultService
    with open_bare_node() as (node, _):
        get_client, requests = cache(node.create_client), []
        for name in names:
            goal_id = UUID(uuid=list(uuid4().bytes))
            goal_client = get_client(goal_service, f"{name}/_action/send_goal")
            result_client = get_client(result_service, f"{name}/_action/get_result")
            requests.append((goal_client, goal_service.Request(goal_id=goal_id, goal=GOAL)))
            requests.append((result_client, result_service.Request(goal_id=goal_id)))
        assert all(client.wait_for_service(30) for client, _ in requests)
        time.sleep(DISCOVERY_DELAY)
        wait_set = _rclpy.WaitSet(0, 0, 0, 1, 0, 0, node.context.handle)
        responses = [call_service(client, request) for client, request in requests]
        wait_set.destroy_when_not_in_use()
    assert all(response.result.success for response in responses[1::2])


def run_with_agent(names):
    """Run the full stack: the validator, the gate with its saved state, and the trace."""
    manifest = rig.create_manifest(*(rig.create_skill(name[1:], name) for name in dict.fromkeys(names)))
    with Agent(manifest, backend="ros", ros_args=[]) as agent:
        warm_up_tree = {"fallback": [{"wait": DISCOVERY_DELAY}, *({name[1:]: {}} for name in names)]}
        assert agent.run_tree(warm_up_tree).status == "succeeded"
        assert agent.run_tree({"sequence": [{name[1:]: {}} for name in names]}).status == "succeeded"


def cancel_on_bump_bare(goal_count):
    def on_reading(message):
        if message.data:
            handle.cancel_goal_async()

    goal = Skill.Goal(skill_name="go", args_json=json.dumps(BUMPED_GOAL_ARGUMENTS))
    with open_bare_node() as (node, wait_for_result):
        node.create_subscription(Bool, "/rig/bumped", on_reading, qos_profile_sensor_data)
        client = ActionClient(node, Skill, "/go")
        assert client.wait_for_server(30)
        time.sleep(DISCOVERY_DELAY)
        for _ in range(goal_count):
            handle = wait_for_result(client.send_goal_async(goal))
            wait_for_result(handle.get_result_async())
        client.destroy()


def cancel_on_bump_with_rule(goal_count):
    """Run the full stack, with a rule in the manifest and no guard in the tree."""
    state = {"bumped": {"type": "boolean", "initial": False, "topic": "/rig/bumped"}}
    manifest = rig.create_manifest(rig.create_skill("go", "/go"), state=state, rules=[{"always": "not bumped"}])
    with Agent(manifest, backend="ros", ros_args=[]) as agent:
        for _ in range(goal_count):
            while agent.state().get("bumped") is not False:
                time.sleep(0.01)
            assert agent.run_tree({"go": BUMPED_GOAL_ARGUMENTS}).status == "failed"


def run_with_py_trees_ros(names, period_ms):
    import py_trees
    from py_trees_ros import action_clients, trees

    rclpy.init(args=["--ros-args", "--log-level", "warn"], signal_handler_options=SignalHandlerOptions.NO)
    leaves = [action_clients.FromConstant(name, Skill, name, GOAL, wait_for_server_timeout_sec=30.0) for name in names]
    tree = trees.BehaviourTree(root := py_trees.composites.Sequence("steps", memory=True, children=leaves))
    tree.setup(timeout=60.0)
    time.sleep(DISCOVERY_DELAY)
    executor = SingleThreadedExecutor()
    executor.add_node(tree.node)
    tree.tick_tock(period_ms=period_ms)
    while root.status not in {py_trees.common.Status.SUCCESS, py_trees.common.Status.FAILURE}:
        executor.spin_once()
    assert root.status == py_trees.common.Status.SUCCESS
    tree.shutdown()
    executor.shutdown()
    rclpy.shutdown()
