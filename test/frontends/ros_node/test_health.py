"""The levels on /diagnostics, for an agent in this process."""

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from langchain_core.language_models import FakeListChatModel
from rclpy.node import Node
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from bt_agent.agent import Agent
from bt_agent.frontends.ros_node.health import HealthPublisher
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.ros.node_handle import LATCHED

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
MANIFEST = {
    "robot": "cart",
    "state": {"docked": {"type": "boolean", "topic": "/docked"}},
    "skills": [{"name": "home", "interface": {"type": "service", "name": "/home", "ros_type": "std_srvs/Trigger"}}],
}


@pytest.fixture
def open_agent(peer, exit_stack):
    """A function that returns an agent, and a function that waits for a subject's level and returns its status."""

    def open_agent(manifest, **options):
        agent = exit_stack.enter_context(Agent(manifest, **options))
        health = HealthPublisher(peer.node, agent)
        agent.add_listener(health.on_record)

        def wait_for_level(subject, level):
            def find_status():
                (status,) = (each for each in health.build_message().status if each.name == f"peer: {subject}")
                return status.level == level and status

            return peer.wait_until(find_status)

        return agent, wait_for_level

    return open_agent


def get_values(status):
    return {item.key: item.value for item in status.values}


def test_levels_follow_server_sensor_and_stop(open_agent, peer, monkeypatch):
    monkeypatch.setattr("bt_agent.execution.discovery.FIRST_READING_TIMEOUT", 0)
    agent, wait_for_level = open_agent(parse_manifest(MANIFEST), backend="ros")
    assert get_values(wait_for_level("servers", WARN)) == {"home": "not discovered"}
    assert get_values(wait_for_level("state", WARN)) == {"docked": "stale"}

    robot = Node("cart", context=peer.node.context)  # It never spins, so it never responds.
    robot.create_service(Trigger, "/home", lambda _, response: response)
    robot.create_publisher(Bool, "/docked", LATCHED).publish(Bool(data=True))
    for subject in ("servers", "state", "stop", "motion", "model"):
        assert wait_for_level(subject, OK).hardware_id == "cart"

    records = []
    agent.add_listener(lambda record: records.append(record["kind"]))
    task = agent.start_tree({"home": {}})
    peer.wait_until(lambda: "call" in records)
    robot.destroy_node()
    assert task.result().unconfirmed
    assert get_values(wait_for_level("servers", ERROR)) == {"home": "lost"}
    assert "may still be moving" in wait_for_level("motion", ERROR).message
    wait_for_level("state", WARN)

    agent.stop("the door opened")
    assert "the door opened" in wait_for_level("stop", WARN).message
    agent.reset()
    wait_for_level("stop", OK)


def test_model_failure_warns_until_next_answer(open_agent):
    class UnreliableModel(FakeListChatModel):
        is_reachable: bool = False

        def _call(self, *arguments, **options):
            if not self.is_reachable:
                raise ConnectionError("connection refused")
            return super()._call(*arguments, **options)

    model = UnreliableModel(responses=['navigate_to("shelf")'], disable_streaming=True)
    agent, wait_for_level = open_agent("tabletop", model=model)
    assert agent.run("Go to the shelf").model_failed
    assert "connection refused" in wait_for_level("model", WARN).message
    model.is_reachable = True
    assert agent.run("Go to the shelf").ok
    wait_for_level("model", OK)
    wait_for_level("servers", OK)
