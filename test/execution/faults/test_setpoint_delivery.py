"""Setpoints whose subscriber leaves, dies or restarts."""

import signal
from functools import partial

import pytest
from std_msgs.msg import Float64

from bt_agent.robots.ros.rclpy_internals import query_endpoints
from test.execution.faults.client import SPEED, get_speeds, open_client, start_driver, wait_until
from test.support import rig

MANIFEST = rig.create_manifest(capabilities=[SPEED])
RAMP = "sequence: [speed: {value: 0.3}, speed: {value: 0.6}]"
RAMP_AND_HOLD = "sequence: [speed: {value: 0.3}, speed: {value: 0.6}, wait: 600]"


@pytest.fixture
def start_recorder(peer):
    """A function that subscribes to the setpoint as rosbag does, and returns the node."""
    import rclpy

    def start_recorder():
        node = rclpy.create_node("rosbag2_recorder", context=peer.node.context)
        subscription = node.create_subscription(Float64, "/rig/speed", lambda _: None, 10)
        wait_until(subscription.get_publisher_count)
        return node

    return start_recorder


@pytest.mark.parametrize("options", [[], ["--latched"]], ids=["volatile", "latched"])
def test_stop_value_subscription_absent_is_unconfirmed_then_delivered(ros_domain, start_recorder, options):
    with start_driver(*options) as driver, open_client(MANIFEST) as client:
        future = client.start_tree(RAMP_AND_HOLD)
        driver.wait_for("speed", value=0.6)
        recorder = start_recorder()
        driver.process.send_signal(signal.SIGUSR1)
        driver.wait_for("unsubscribed")
        client.executor.stop()
        assert future.result(60).unconfirmed
        driver.clear_log()
        driver.process.send_signal(signal.SIGUSR1)
        driver.wait_for("speed", value=0)
        assert get_speeds(driver) == [0]
        recorder.destroy_node()


def test_stop_value_subscriber_killed_is_unconfirmed_then_delivered(ros_domain):
    with start_driver() as driver, open_client(MANIFEST) as client:
        future = client.start_tree(RAMP_AND_HOLD)
        driver.wait_for("speed", value=0.6)
        driver.kill()
        client.executor.stop()
        assert future.result(60).unconfirmed
        driver.start()
        driver.wait_for("speed", value=0)
        assert get_speeds(driver) == [0.3, 0.6, 0]


def test_setpoint_driver_restarted_is_unknown_until_stop_value(ros_domain, start_recorder):
    with start_driver() as driver, open_client(MANIFEST) as client:
        assert client.run_tree("speed: {value: 0.3}").status == "succeeded"
        recorder = start_recorder()
        assert client.run_tree("speed: {value: 0.6}").status == "succeeded"
        recorder.destroy_node()
        assert client.run_tree("speed: {value: 0.5}").status == "succeeded"
        query_subscribers = partial(query_endpoints, client.robot.node_handle.node, "subscriptions", "/rig/speed")
        old_ids = query_subscribers().keys()
        driver.kill()
        driver.clear_log()
        driver.start()
        driver.wait_for("ready")
        wait_until(lambda: query_subscribers().keys() - old_ids)
        assert client.run_tree("speed: {value: 0.8}").status == "failed"
        assert client.run_tree("sequence: [speed: {value: 0}, speed: {value: 0.3}]").status == "succeeded"
        driver.wait_for("speed", value=0.3)
        assert get_speeds(driver) == [0, 0.3]


def test_setpoint_driver_restarted_between_agents_is_unknown(ros_domain):
    with start_driver() as driver:
        with open_client(MANIFEST) as client:
            assert client.run_tree(RAMP).status == "succeeded"
        driver.kill()
        driver.start()
        driver.wait_for("ready", count=2)
        with open_client(MANIFEST) as client:
            assert client.run_tree("speed: {value: 0.8}").status == "failed"
        assert not driver.read_log("speed", value=0.8)


def test_setpoint_agent_killed_next_agent_sends_stop_value_first(ros_domain, spawn_agent, monkeypatch):
    monkeypatch.setattr("bt_agent.execution.control_loop.DELIVERY_TIMEOUT", 60)
    manifest = rig.create_manifest(rig.create_skill("press", "/rig/press"), capabilities=[SPEED])
    with start_driver() as driver:
        agent = spawn_agent(RAMP_AND_HOLD, manifest=manifest)
        driver.wait_for("speed", value=0.6)
        agent.kill()
        agent.wait()
        driver.process.send_signal(signal.SIGUSR1)
        driver.wait_for("unsubscribed")
        with open_client(manifest) as client:
            future = client.start_tree("press: ")
            wait_until(lambda: client.executor.unconfirmed_skills)
            driver.process.send_signal(signal.SIGUSR1)
            assert future.result(60).status == "succeeded" and client.is_replay_identical()
        assert get_speeds(driver) == [0.3, 0.6, 0]
        assert driver.wait_for("speed", value=0)["at"] < driver.wait_for("started")["at"]
