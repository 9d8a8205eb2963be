"""Commands on a robot whose driver never receives the stop value."""

import json
import subprocess
import sys

import pytest

# The simulator replaces the back end, and fails each delivery of speed 0 as if it had no subscriber.
SCRIPT = """
from bt_agent import agent
from bt_agent.execution import control_loop, executor
from bt_agent.frontends.cli import main
from bt_agent.robots.protocol import Ended, Failure
from bt_agent.robots.sim import create_sim_robot

def connect_robot(manifest, backend):
    robot = create_sim_robot(manifest, real_time=True)
    robot.address, send = "bench", robot.send

    def send_or_drop(goal, skill, args):
        if args["value"] == 0:
            robot._events.append(Ended(goal, "failed", failure=Failure("no subscriber")))
        else:
            send(goal, skill, args)

    robot.send = send_or_drop
    return robot

agent.connect_robot, control_loop.CLOSE_TIMEOUT, executor.DELIVERY_TIMEOUT = connect_robot, 0.1, 0.1
main()
"""
WARNING = "The robot may still be moving: the stop value of the speed was not delivered."


def run_command(*arguments):
    command = [sys.executable, "-c", SCRIPT, *arguments, "-m", "r80", "--backend", "rosbridge", "--json"]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


@pytest.fixture
def tree_path(tmp_path):
    (path := tmp_path / "tree.yaml").write_text("race: [sequence: [set_speed: {value: 0.3}, wait: 600], wait: 1]")
    return path


def test_commands_with_undelivered_stop_value_fail_until_operator_override(tree_path):
    run = run_command("run", "--tree", tree_path)
    result = json.loads(run.stdout)
    assert (run.returncode, result["unconfirmed"]) == (1, True) and WARNING in result["spoken_response"]

    state = run_command("state")
    assert state.returncode == 1 and WARNING in state.stderr

    stop = run_command("run", "stop")
    assert (stop.returncode, json.loads(stop.stdout)["unconfirmed"]) == (130, True) and WARNING in stop.stderr

    (idle_path := tree_path.with_name("idle.yaml")).write_text("wait: 0")
    assert "bt-agent state --set set_speed=0." in run_command("run", "--tree", idle_path).stdout
    assert run_command("state", "--set", "set_speed=0").returncode == 0
    assert run_command("run", "--tree", idle_path).returncode == 0
