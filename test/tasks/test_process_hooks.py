"""Real signals and exceptions in an agent's process, over ROS 2. The driver's log is the oracle."""

import json
import os
import signal
from itertools import pairwise

import pytest
from std_msgs.msg import String
from std_srvs.srv import Trigger

from test.support import rig

SPEED = {"id": "speed", "type": "number", "min": 0, "max": 1, "initial": 0, "topic": "/rig/speed"}
MANIFEST = rig.create_manifest(rig.create_skill("drive", "/rig/base", cancel_timeout=30), capabilities=[SPEED])
DRIVE = {"sequence": [{"speed": {"value": 0.3}}, {"drive": {"takes": 600, "brakes": 0.3}}]}
# The kernel discards SIGTSTP in an orphaned process group, so each child gets its own, as from a shell.
PREAMBLE = "import os, resource; os.setpgid(0, 0); resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
CLI = f"{PREAMBLE}from bt_agent.frontends.cli import main; main()"
API = f"""{PREAMBLE}
import sys, threading, time
from bt_agent import Agent
agent = Agent(sys.argv[1], backend="ros")
assert agent.call("speed", {{"value": 0.3}}).ok
"""


@pytest.fixture(scope="module")
def module_driver():
    with rig.ServerProcess("/rig/base", "--sensors") as server:
        yield server


@pytest.fixture
def driver(module_driver):
    module_driver.clear_log()
    return module_driver


@pytest.fixture
def manifest_path(tmp_path):
    (path := tmp_path / "rig.json").write_text(json.dumps(MANIFEST.document))
    return path


@pytest.fixture
def spawn_run(spawn, manifest_path, tmp_path):
    (tree_path := tmp_path / "tree.json").write_text(json.dumps(DRIVE))
    return lambda: spawn("-c", CLI, "run", "--tree", tree_path, "-m", manifest_path, "--backend", "ros")


def get_speeds(driver):
    return [entry["value"] for entry in driver.read_log("speed")]


def wait_until_suspended(child):
    assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1]), child.output


def assert_robot_stopped(driver, wait_until):
    assert [entry["ending"] for entry in driver.read_log("ended")] == ["cancelled"]
    wait_until(lambda: get_speeds(driver)[-1] == 0, 10)


def test_run_on_sigtstp_stops_the_robot_before_suspending(driver, spawn_run, wait_until):
    child = spawn_run()
    driver.wait_for("started")
    child.send_signal(signal.SIGTSTP)
    wait_until_suspended(child)
    try:
        assert_robot_stopped(driver, wait_until)
    finally:
        child.send_signal(signal.SIGCONT)
    assert child.wait(30) == 130 and "SIGTSTP" in child.output


def test_run_on_sigquit_stops_the_robot(driver, spawn_run, wait_until):
    child = spawn_run()
    driver.wait_for("started")
    child.send_signal(signal.SIGQUIT)
    assert child.wait(30) == 130
    assert_robot_stopped(driver, wait_until)


def test_api_on_sigquit_outside_a_call_stops_the_robot(driver, spawn, manifest_path, wait_until):
    child = spawn("-c", f"{API}agent.start_tree({DRIVE}); time.sleep(600)", manifest_path)
    driver.wait_for("started")
    child.send_signal(signal.SIGQUIT)
    assert child.wait(30) == -signal.SIGQUIT
    assert_robot_stopped(driver, wait_until)


@pytest.mark.parametrize(("number", "exit_code"), [(signal.SIGINT, -signal.SIGINT), (signal.SIGTERM, 143)])
def test_api_on_signal_inside_rclpy_spin_stops_the_robot(driver, spawn, manifest_path, wait_until, number, exit_code):
    script = f"""import rclpy; rclpy.init()
{API}
node = rclpy.create_node("host")
agent.start_tree({DRIVE})
rclpy.spin(node)
"""
    child = spawn("-c", script, manifest_path)
    driver.wait_for("started")
    child.send_signal(number)
    assert child.wait(30) == exit_code, child.output
    assert_robot_stopped(driver, wait_until)


@pytest.mark.parametrize(
    "statement",
    ["with agent: sys.exit('KeyError')", "raise KeyError", "threading.Thread(target={}.popitem).start()"],
    ids=["with_block", "uncaught", "uncaught_in_thread"],
)
def test_api_on_exception_between_calls_sends_stop_values(driver, spawn, manifest_path, wait_until, statement):
    child = spawn("-c", API + statement, manifest_path)
    child.wait(60)
    assert "KeyError" in child.output
    wait_until(lambda: get_speeds(driver)[-2:] == [0.3, 0], 10)


def test_stop_service_after_kill_blocks_run_until_reset(driver, spawn, spawn_run, manifest_path, home, wait_until):
    script = f"""{API.replace('"ros"', '"ros", persist_stop=True')}
import rclpy
from std_srvs.srv import Trigger
rclpy.init()
client = rclpy.create_node("operator").create_client(Trigger, "/bt_agent/stop")
client.wait_for_service()
client.call_async(Trigger.Request())
time.sleep(600)
"""
    first = spawn("-c", script, manifest_path)
    wait_until(lambda: any(path.read_text() for path in home.glob("robots/*.stop")), 60)
    first.kill()
    first.wait()
    second = spawn_run()
    assert second.wait(60) == 130 and "stop service" in second.output
    assert not driver.read_log("started") and get_speeds(driver).count(0.3) == 1
    reset_command = second.output.partition("reset it with: bt-agent ")[2].splitlines()[0]
    assert spawn("-m", "bt_agent", *reset_command.split()).wait(60) == 0
    assert not list(home.glob("robots/*.stop"))


def test_fleet_robot_paused_during_expired_lease_does_not_move(peer, spawn, manifest_path, tmp_path, wait_until):
    def get_distance():
        return sum(
            first["value"] * (second["at"] - first["at"]) for first, second in pairwise(driver.read_log("speed"))
        )

    tree = {"sequence": [{"speed": {"value": 0.3}}, {"wait": 600}]}
    (mission_path := tmp_path / "mission.json").write_text(json.dumps({"parts": [{"name": "roll", "tree": tree}]}))
    parameters = ("-p", f"manifest:={manifest_path}", "-p", "backend:=ros", "-p", "fleet_name:=alpha")
    with rig.ServerProcess("/rig/base", "--sensors") as driver:
        node = spawn("-m", "bt_agent", "node", "--ros-args", *parameters, ready="Ready")
        coordinator = spawn("-c", CLI, "fleet", "run", "-f", mission_path, "--lease", 3, "--robot", "alpha", "--yes")
        driver.wait_for("speed", value=0.3)
        coordinator.send_signal(signal.SIGSTOP)
        try:
            node.wait_for("lease expired")
            assert peer.call(Trigger, "/bt_agent/pause").success
            wait_until(lambda: get_speeds(driver)[-1] == 0)
            distance = get_distance()
            orders = peer.collect_messages(String, "/bt_fleet/orders/alpha")
        finally:
            coordinator.send_signal(signal.SIGCONT)
        peer.wait_until(lambda: len(orders) >= 5)
        assert (get_distance(), get_speeds(driver)[-1]) == (distance, 0)

        assert peer.call(Trigger, "/bt_agent/resume").success
        wait_until(lambda: get_speeds(driver)[-1] == 0.3)
        coordinator.send_signal(signal.SIGTSTP)
        wait_until_suspended(coordinator)
        try:
            wait_until(lambda: get_speeds(driver)[-1] == 0)
            assert not peer.call(Trigger, "/bt_agent/resume").success  # A stop, and not another expired lease.
        finally:
            coordinator.send_signal(signal.SIGCONT)
        assert coordinator.wait(30) == 130
