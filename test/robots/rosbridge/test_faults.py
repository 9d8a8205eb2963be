"""Killed agents, slow servers and lost endpoints, through a real rosbridge."""

import json
import math
import shutil
import signal
import time

import pytest

from bt_agent.agent import Agent
from bt_agent.robots.protocol import EndpointsChanged, Lost, PublisherLost, Reading
from test.execution.faults.client import SPEED, get_speeds, start_driver, wait_until
from test.support import rig

pytest.importorskip("roslibpy", reason="the rosbridge extra is not installed")

SPEED_MANIFEST = rig.create_manifest(capabilities=[SPEED])
STATE = {
    "near": {"type": "number", "topic": "/rig/ranges", "field": "data[0]"},
    "far": {"type": "number", "topic": "/rig/ranges", "field": "data[1]"},
    "calibrated": {"type": "boolean", "topic": "/rig/calibrated", "max_age": "forever"},
}


@pytest.fixture
def backend(start_rosbridge):
    return "rosbridge", {"url": start_rosbridge()}


@pytest.mark.parametrize("has_saved_ids", [True, False])
def test_goal_of_killed_agent_is_cancelled_by_id_or_unconfirmed(backend, spawn, home, tmp_path, has_saved_ids):
    manifest = rig.create_manifest(rig.create_skill("go", "/go", resources=["base"]))
    (tmp_path / "rig.json").write_text(json.dumps(manifest.document))
    (tmp_path / "go.yaml").write_text("go: {takes: 600}")
    (tmp_path / "wait.yaml").write_text("wait: 0.1")
    command = ["-m", "bt_agent", "run", "-m", tmp_path / "rig.json", "--backend", "rosbridge", "--json"]
    command += ["--url", backend[1]["url"], "--tree"]
    with rig.ServerProcess("/go") as server:
        agent = spawn(*command, tmp_path / "go.yaml")
        server.wait_for("started")
        wait_until(lambda: list(home.glob("rosbridge_goals/*.json")))
        agent.kill()
        agent.wait()
        if not has_saved_ids:
            shutil.rmtree(home / "rosbridge_goals")
        successor = spawn(*command, tmp_path / "wait.yaml")
        successor.wait(60)
        result = json.loads(next(line for line in successor.output.splitlines() if line.startswith("{")))
        endings = [entry["ending"] for entry in server.read_log("ended")]
        assert (endings, result["unconfirmed"]) == ((["cancelled"], False) if has_saved_ids else ([], True))


def test_server_accepts_late_or_blocks_goal_succeeds(create_harness):
    with rig.ServerProcess("/go"), start_driver():
        harness = create_harness(
            rig.create_manifest(rig.create_skill("go", "/go"), rig.create_skill("press", "/rig/press"))
        )
        assert harness.find_missing() == []
        assert harness.call_skill("go", ack=4).outcome == "succeeded"
        assert harness.call_skill("press", takes=5).outcome == "succeeded"
        assert not harness.find_events(Lost)


def test_sensors_infinite_and_latched_are_read_until_publishers_leave(create_harness):
    with start_driver() as driver:
        harness = create_harness(rig.create_manifest(rig.create_skill("press", "/rig/press"), state=STATE))
        assert [harness.wait_for_event(Reading, key=key).value for key in STATE] == [-math.inf, math.inf, True]
        driver.process.send_signal(signal.SIGUSR2)
        for key in STATE:
            harness.wait_for_event(PublisherLost, key=key)
        harness.events.clear()
        driver.process.send_signal(signal.SIGUSR2)
        assert harness.wait_for_event(Reading, key="calibrated").value is True


def test_stop_value_subscription_absent_is_unconfirmed_then_delivered(backend):
    with (
        start_driver() as driver,
        Agent(SPEED_MANIFEST, backend="rosbridge", **backend[1]) as agent,
    ):
        task = agent.start_tree({"sequence": [{"speed": {"value": 0.3}}, {"wait": 600}]})
        driver.wait_for("speed", value=0.3)
        driver.process.send_signal(signal.SIGUSR1)
        driver.wait_for("unsubscribed")
        time.sleep(0.2)  # For rosapi's graph.
        agent.stop()
        assert task.result().unconfirmed
        driver.process.send_signal(signal.SIGUSR1)
        driver.wait_for("speed", value=0)
        assert get_speeds(driver) == [0.3, 0]


def test_subscriber_killed_and_restarted_is_reported_as_lost_then_present(create_harness):
    with start_driver() as driver:
        harness = create_harness(SPEED_MANIFEST)
        assert harness.call_skill("speed", value=0.3).outcome == "succeeded"
        driver.kill()
        driver.start()
        harness.wait_for_event(EndpointsChanged, ids=frozenset())
        assert harness.call_skill("speed", value=0).outcome == "succeeded"
        assert [event.ids for event in harness.find_events(EndpointsChanged)] == [{"/driver"}, set(), {"/driver"}]


def test_service_served_by_two_nodes_is_named(create_harness, peer):
    from bt_agent_interfaces.srv import CallSkill

    peer.node.create_service(CallSkill, "/rig/ask", lambda _, response: response)
    with rig.ServerProcess("--sensors"):
        harness = create_harness(rig.create_manifest(rig.create_skill("ask", "/rig/ask", "service")))
        wait_until(lambda: any("2 servers (/peer, /rig)" in error for error in harness.find_missing()))


def test_action_route_after_idle_period_is_usable_until_its_server_leaves(create_harness):
    with rig.ServerProcess("/go") as server:
        harness = create_harness(rig.create_manifest(rig.create_skill("go", "/go")))
        assert harness.find_missing() == []
        time.sleep(2)  # Twice the maximum age of a route.
        assert harness.find_missing(timeout=0) == []
        server.process.send_signal(signal.SIGINT)
        wait_until(lambda: harness.find_missing(timeout=0))
