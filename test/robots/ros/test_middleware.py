"""What differs between ROS distributions and RMWs. Each test selects its code path on whichever RMW is installed."""

import json
import runpy
from contextlib import ExitStack

import pytest
import rclpy.action
from rclpy.node import Node
from std_msgs.msg import Float64, String
from std_srvs.srv import Trigger

from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.leader_election import CLAIM_TOPIC
from bt_agent.robots.protocol import Ended, EndpointsChanged, Lost, RobotTakenError
from bt_agent.robots.ros import middleware
from bt_agent.robots.ros.node_handle import LATCHED, close_context, open_context
from bt_agent.robots.ros.service_servers import create_server_query

MANIFEST = parse_manifest(
    {
        "skills": [{"name": "home", "interface": {"type": "service", "name": "/home", "ros_type": "std_srvs/Trigger"}}],
        "capabilities": [{"id": "speed", "type": "number", "initial": 0, "topic": "/speed"}],
    }
)

on_rclpy = pytest.mark.parametrize("backend", ["ros"], indirect=True)


@pytest.fixture
def without_dds(monkeypatch):
    monkeypatch.setattr(middleware, "IS_DDS", False)


@pytest.fixture
def start_node(ros_domain):
    """A function that creates a node in its own context, and returns its resources. It never responds to a request."""
    with ExitStack() as stack:

        def start_node(name="arm", service="/home"):
            node, resources = Node(name, context=open_context([])), stack.enter_context(ExitStack())
            resources.callback(close_context, node.context)
            resources.callback(node.destroy_node)
            node.create_service(Trigger, service, lambda _, response: response)
            return resources

        yield start_node


def test_action_types_without_rclpy_action_function_are_listed(peer, monkeypatch):
    from bt_agent_interfaces.action import Pick

    monkeypatch.delattr(rclpy.action, "get_action_names_and_types", raising=False)
    module = runpy.run_path(middleware.__file__.replace("middleware", "node_handle"))
    node_handle = module["NodeHandle"]("client", peer.node.context)
    rclpy.action.ActionServer(peer.node, Pick, "/arm/pick", lambda _: Pick.Result())
    assert peer.wait_until(lambda: node_handle.get_graph_types("action")) == {
        "/arm/pick": ["bt_agent_interfaces/action/Pick"]
    }


@on_rclpy
def test_service_without_dds_restarted_ends_call_and_duplicated_is_refused(without_dds, start_node, create_harness):
    server, harness = start_node(), create_harness(MANIFEST)
    harness.robot.poll(harness.robot.now())
    assert harness.find_missing("home") == []
    harness.wait_for_event(EndpointsChanged, skill="home")
    goal = harness.send_goal("home")
    server.close()
    harness.wait_for_event(Lost, goal=goal)
    assert not harness.find_events(Ended)

    start_node()
    assert harness.wait_for_event(Ended, goal=goal).failure.code == "unknown_goal"
    start_node("spare")
    while not (errors := harness.find_missing("home")):
        harness.robot.poll(harness.robot.now() + 0.1)
    assert "2 servers (/arm, /spare)" in errors[0]


def test_server_query_without_dds_ambiguous_node_name_yields_no_id(without_dds, start_node, peer):
    start_node()
    query_servers = create_server_query("/home")
    ids = peer.wait_until(lambda: list(query_servers(peer.node)))
    twin = start_node(service="/other")
    peer.wait_until(lambda: not query_servers(peer.node))
    twin.close()
    assert peer.wait_until(lambda: list(query_servers(peer.node))) == ids


@on_rclpy
def test_setpoint_without_dds_is_delivered_only_once_its_node_responds(without_dds, peer, create_harness, monkeypatch):
    messages, harness = peer.collect_messages(Float64, "/speed"), create_harness(MANIFEST)
    assert harness.find_missing("speed") == []

    def send_while_spinning(value):
        goal = harness.send_goal("speed", value=value)

        def poll_result():
            harness.events += harness.robot.poll(harness.robot.now())
            return harness.find_events(Ended, goal=goal)

        return peer.wait_until(poll_result)[0].outcome

    assert send_while_spinning(0.1) == "succeeded"
    with monkeypatch.context() as patch:
        patch.setattr("bt_agent.robots.ros.setpoints.STOP_TIMEOUT", 0.3)
        assert "sent no acknowledgement" in harness.call_skill("speed", value=0).failure.message
    assert send_while_spinning(0) == "succeeded"
    assert peer.wait_until(lambda: messages[-1].data == 0)


@on_rclpy
def test_second_server_with_shared_discovery_is_awaited_for_its_lease(start_node, create_harness, monkeypatch):
    monkeypatch.setattr(middleware, "HAS_SHARED_DISCOVERY", True)
    monkeypatch.setattr("bt_agent.robots.ros.servers.ANNOUNCEMENT_PERIOD", 0)
    monkeypatch.setattr("bt_agent.robots.ros.servers.SHARED_DISCOVERY_LEASE", 600)
    old_server, _, harness = start_node(), start_node(), create_harness(MANIFEST)
    while "2 servers" not in (error := "".join(harness.find_missing("home", timeout=1))):
        harness.robot.poll(harness.robot.now() + 0.1)
    assert "still being probed" in error
    old_server.close()
    assert harness.find_missing("home") == []


@on_rclpy
def test_claim_of_older_agent_is_read_on_arrival(peer, create_harness, monkeypatch):
    """Cyclone DDS has no reception time, so a claim that waited for the next heartbeat would seem younger."""
    monkeypatch.setattr("bt_agent.robots.ros.robot.HEARTBEAT_PERIOD", 600)
    robot = create_harness(MANIFEST).robot
    robot.poll(robot.now())
    peer.collect_messages(String, CLAIM_TOPIC)
    publisher = peer.node.create_publisher(String, CLAIM_TOPIC, LATCHED)
    peer.wait_until(lambda: publisher.get_subscription_count() == 2)
    robot.missing([], 20)
    claim = {"interfaces": ["topic /speed"], "id": "other", "name": "the older agent", "age": 60}
    publisher.publish(String(data=json.dumps(claim)))
    with pytest.raises(RobotTakenError, match="the older agent"):
        robot.poll(robot.now() + 20)
