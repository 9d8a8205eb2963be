"""Faults specific to the rosbridge back end: a lost connection, and a misconfigured server."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from urllib.parse import urlsplit

import pytest

from bt_agent.agent import Agent
from bt_agent.manifest.loader import load_manifest
from bt_agent.robots.connect import connect_robot
from bt_agent.robots.protocol import Accepted, Ended, Feedback, Lost, RobotTakenError, RobotUnavailableError
from test.support import rig

pytest.importorskip("roslibpy", reason="the rosbridge extra is not installed")

TABLETOP = load_manifest("tabletop")
RIG = rig.create_manifest(rig.create_skill("go", "/go"))


class TcpRelay:
    """A TCP relay on loopback that discards all data while `is_blocked`, like a failed radio link."""

    def __init__(self, url):
        self.target = url
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"ws://127.0.0.1:{self._listener.getsockname()[1]}"
        self.is_blocked = False
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def _accept_connections(self):
        with suppress(OSError):
            while client_socket := self._listener.accept()[0]:
                if self.is_blocked:
                    client_socket.close()
                    continue
                server_socket = socket.create_connection(("127.0.0.1", urlsplit(self.target).port))
                for sockets in ((client_socket, server_socket), (server_socket, client_socket)):
                    threading.Thread(target=self._forward_data, args=sockets, daemon=True).start()

    def _forward_data(self, source, sink):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if not self.is_blocked:
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


@pytest.fixture
def relay(start_rosbridge):
    relay = TcpRelay(start_rosbridge())
    yield relay
    relay.close()


@pytest.fixture
def backend(relay):
    return "rosbridge", {"url": relay.url}


@pytest.mark.parametrize("url", [None, "localhost:9090", "http://127.0.0.1:9090", "ws://127.0.0.1:port", "ws://"])
def test_connect_invalid_url_raises(url):
    with pytest.raises(RobotUnavailableError, match="--url ws://HOST:9090"):
        connect_robot(TABLETOP, "rosbridge", url=url)


def test_connect_server_unresponsive_error_omits_url_secret(monkeypatch):
    monkeypatch.setattr("bt_agent.robots.rosbridge.connection.CONNECT_TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent_server, pytest.raises(RobotUnavailableError) as raised:
        connect_robot(TABLETOP, "rosbridge", url=f"ws://127.0.0.1:{silent_server.getsockname()[1]}/?token=secret")
    assert "127.0.0.1" in str(raised.value) and "secret" not in str(raised.value)


def test_connect_single_threaded_bridge_raises(start_rosbridge):
    with pytest.raises(RobotUnavailableError, match="send_action_goals_in_new_thread:=true"):
        connect_robot(TABLETOP, "rosbridge", url=start_rosbridge(is_multithreaded=False))


def test_manifest_check_through_rosbridge_succeeds(ros_sim, start_rosbridge, command_line):
    ros_sim("tabletop")
    process = command_line("manifest", "check", "tabletop", "--backend", "rosbridge", "--url", start_rosbridge())
    assert process.returncode == 0, process.stderr


def test_tabletop_tree_with_failure_and_cancel_succeeds(ros_sim, start_rosbridge, tmp_path):
    ros_sim("tabletop", "--fail", "pick:1")
    steps = [
        {"optional": {"timeout": {"seconds": 0.3, "do": {"navigate_to": {"location": "shelf"}}}}},
        {"detect_object": {"label": "laptop"}, "as": "laptop"},
        {"grasp": {"label": "cup", "color": "red"}},
        {"place": {"reference_object_id": "$laptop.object_id", "relation": "right_of"}},
    ]
    (tmp_path / "job.json").write_text(json.dumps({"sequence": steps}))
    command = ["run", "--tree", tmp_path / "job.json", "-m", "tabletop", "--json", "--backend", "rosbridge"]
    run = subprocess.run(
        [sys.executable, "-m", "bt_agent", *command, "--url", start_rosbridge()],
        capture_output=True,
        text=True,
        check=False,
    )
    assert run.returncode == 0, run.stderr
    outcomes = [(call["skill"], call["outcome"]) for call in json.loads(run.stdout)["calls"]]
    assert [outcome for outcome in outcomes if outcome[0] != "detect_object"] == [
        ("navigate_to", "cancelled"),
        ("pick", "failed"),
        ("pick", "succeeded"),
        ("place", "succeeded"),
    ]


def test_goal_connection_lost_is_cancelled_on_reconnection(start_rosbridge, relay, create_harness):
    with rig.ServerProcess("/go") as server:
        harness = create_harness(RIG)
        assert harness.find_missing() == []
        goal = harness.send_goal("go", takes=600)
        harness.wait_for_event(Accepted, goal=goal)
        relay.is_blocked = True
        assert "dropped" in harness.wait_for_event(Lost, goal=goal, timeout=6).reason
        assert harness.call_skill("go").failure.code == "unavailable"
        assert not server.read_log("ended")

        relay.target = start_rosbridge()  # A new bridge, to which the goal is unknown, as after a restart.
        relay.is_blocked = False
        assert harness.wait_for_event(Ended, goal=goal).outcome == "cancelled"
        assert (len(server.read_log("requested")), server.wait_for("ended")["ending"]) == (1, "cancelled")


def test_earlier_goal_of_other_client_after_reconnection_is_not_cancelled(start_rosbridge, relay, create_harness):
    with rig.ServerProcess("/go") as server:
        other, harness = create_harness(RIG, url=relay.target), create_harness(RIG)
        assert other.find_missing() == []
        other.wait_for_event(Accepted, goal=other.send_goal("go", takes=600))
        assert harness.find_missing() == []
        goal = harness.send_goal("go", ack=1, takes=600, feedback=0.1)
        harness.wait_for_event(Feedback, goal=goal, timeout=30)
        harness.robot.poll(time.monotonic() + 1)
        relay.is_blocked = True
        harness.wait_for_event(Lost, goal=goal)

        relay.target = start_rosbridge()
        relay.is_blocked = False
        assert harness.wait_for_event(Ended, goal=goal).outcome == "cancelled"
        _, own_entry = server.read_log("started")
        assert {entry["goal"] for entry in server.read_log("cancel")} == {own_entry["goal"]}


def test_goal_cancelled_before_late_acceptance_is_cancelled_when_it_starts(create_harness):
    with rig.ServerProcess("/go") as server:
        harness = create_harness(RIG)
        assert harness.find_missing() == []
        goal = harness.send_goal("go", ack=4, takes=600)
        server.wait_for("requested")
        harness.cancel_goal(goal, "go")
        assert harness.wait_for_event(Ended, goal=goal).outcome == "cancelled"
        assert [entry["ending"] for entry in server.read_log("ended")] == ["cancelled"]


def test_rejected_goal_concurrent_with_other_client_fails(create_harness, peer):
    from bt_agent_interfaces.action import Skill
    from rclpy.action import ActionClient

    with rig.ServerProcess("/go") as server:
        harness, other = create_harness(RIG), ActionClient(peer.node, Skill, "/go")
        assert harness.find_missing() == [] and other.wait_for_server(30)
        goal = harness.send_goal("go", outcome="rejected")
        peer.wait_for_result(other.send_goal_async(Skill.Goal(skill_name="go", args_json='{"takes": 2}')))
        assert harness.wait_for_event(Ended, goal=goal).outcome == "failed"
        assert server.wait_for("ended")["ending"] == "succeeded"


def test_goal_ended_while_disconnected_has_unknown_outcome(ros_sim, relay, create_harness):
    ros_sim("tabletop")
    harness = create_harness(TABLETOP)
    assert harness.find_missing("navigate_to") == []
    goal = harness.send_goal("navigate_to", location="shelf")
    harness.wait_for_event(Feedback, goal=goal)
    relay.is_blocked = True
    harness.wait_for_event(Lost, goal=goal)
    relay.is_blocked = False
    assert harness.wait_for_event(Ended, goal=goal).failure.code == "unknown_goal"


def test_setpoints_after_reconnection_send_only_stop_value(ros_sim, relay):
    sim = ros_sim("r80")
    with Agent("r80", backend="rosbridge", url=relay.url) as agent:
        task = agent.start_tree(
            {"sequence": [{"set_speed": {"value": 0.2}}, {"wait": 1}, {"set_speed": {"value": 0.4}}]}
        )
        sim.wait_for("set_speed started with {value: 0.2}")
        time.sleep(0.2)
        relay.is_blocked = True
        assert task.result().status == "failed"
        relay.is_blocked = False
        sim.wait_for("set_speed started with {value: 0}")
    assert "0.4" not in sim.output


def test_second_agent_on_either_back_end_is_rejected(ros_sim, start_rosbridge, monkeypatch, tmp_path, wait_until):
    ros_sim("r80")
    bridge, host_numbers = {"backend": "rosbridge", "url": start_rosbridge()}, count()

    def create_agent(options):
        monkeypatch.setenv("BT_AGENT_HOME", str(tmp_path / str(next(host_numbers))))
        return Agent("r80", **options)

    for first_options, second_options in [(bridge, bridge), (bridge, {"backend": "ros"}), ({"backend": "ros"}, bridge)]:
        with create_agent(first_options) as first:
            assert first.call("set_speed", {"value": 0.1}).ok
            with create_agent(second_options) as second:
                if first_options != second_options:  # The bridge and the rclpy agent must first discover each other.
                    wait_until(lambda: second.robot._heartbeat and second.robot._heartbeat.other_leader)
                with pytest.raises(RobotTakenError, match=f"process {os.getpid()} on "):
                    second.call("set_speed", {"value": 0.2})
            assert first.call("set_speed", {"value": 0}).ok
