"""`bt-agent chat` on a pseudo-terminal: approvals, questions and stops."""

import os
import pty
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from test.support.goal_planner import ANSWER, QUESTION
from test.support.scripted_answers import format_answer
from test.support.site_files import SiteFiles

# The simulator is given an address, so that the agent treats it as a real robot.
REPL_SCRIPT = """
import sys
from langchain_core.language_models import FakeListChatModel
from bt_agent import Agent, load_manifest
from bt_agent.frontends.cli.repl import Repl
from bt_agent.frontends.cli.output import CommandOutput
from bt_agent.robots.sim import create_sim_robot

robot = create_sim_robot(load_manifest("r80"), real_time=True)
robot.address = "bench"
with Agent("r80", backend=robot, model=FakeListChatModel(responses=sys.argv[1:])) as agent:
    Repl(agent, CommandOutput(), auto_approve=False).run_loop()
"""
CART_SCRIPT = """
import os
import sys
from bt_agent import Agent
from bt_agent.frontends.cli import main
from bt_agent.robots.sim import create_sim_robot
from bt_agent.robots.sim.scenario import load_scenario
from test.support.goal_planner import GoalPlanner

def connect_robot(manifest, backend, **options):
    scenario = load_scenario({"frames": {"base_link": {"x": 1, "y": 1, "frame": "map"}}}, manifest)
    robot = create_sim_robot(manifest, real_time=True, scenario=scenario)
    durations = {"go_to": float(os.environ.get("DRIVE_DURATION", 0.01))}
    robot.address, robot.world.get_duration = "bench", lambda skill: durations.get(skill.name, 0.01)
    return robot

sys.modules["bt_agent.agent"].connect_robot, Agent.planner = connect_robot, GoalPlanner(sys.argv[1])
sys.argv[1:1] = ["chat", "-m"]
main()
"""
APPROVAL_PROMPT = "Run it on the real robot? [y/N]"
CRUISE = ("Drive at 0.2 for 600 seconds", "set_speed(0.2)\nwait(600)")


@pytest.fixture
def start_repl():
    """start_repl(*model_responses) returns `send_line`, which returns the output up to `expected_texts`."""
    with ExitStack() as exit_stack:

        def start_repl(*arguments, script=REPL_SCRIPT):
            master_fd, slave_fd = pty.openpty()
            environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
            child = subprocess.Popen(
                [sys.executable, "-c", script, *arguments], stdin=slave_fd, stdout=slave_fd, env=environment
            )
            os.close(slave_fd)
            for cleanup in (lambda: os.close(master_fd), child.wait, child.kill):
                exit_stack.callback(cleanup)

            def send_line(line, *expected_texts):
                os.write(master_fd, f"{line}\n".encode())
                screen = b""
                while not re.search(".*".join(map(re.escape, expected_texts)).encode(), screen, re.DOTALL):
                    screen += os.read(master_fd, 65536)
                return screen.decode(errors="replace")

            send_line("", "Type a goal")
            return send_line

        yield start_repl


@pytest.mark.parametrize(("answer", "outcome", "speed"), [("y", "Succeeded", "0.2"), ("", "not approved", "0")])
def test_approval_prompt_runs_plan_only_on_yes(start_repl, answer, outcome, speed):
    send_line = start_repl("set_speed(0.2)")
    assert "You asked" in send_line("Set the speed to 0.2", APPROVAL_PROMPT)
    send_line(answer, outcome)
    assert f"set_speed {speed} " in " ".join(send_line("state", "normal").replace("=", " ").split())


def test_question_is_answered_by_next_line(start_repl):
    send_line = start_repl('clarify("To what value?")', "set_speed(0.1)")
    send_line("Change the speed", "To what value?")
    assert "set_speed(value=0.1)" in send_line("0.1", APPROVAL_PROMPT)


def test_stop_during_run_bypasses_model_and_latches(start_repl):
    send_line = start_repl(CRUISE[1])
    send_line(CRUISE[0], APPROVAL_PROMPT)
    send_line("y", "▶ wait")
    assert "I was stopped" in send_line("Stop!", "my speed to 0 metres") + send_line("", "> ")
    send_line(CRUISE[0], "until it is reset")
    send_line("reset", "Reset")
    send_line(CRUISE[0], APPROVAL_PROMPT)


def test_stop_phrase_while_busy_latches(start_repl):
    send_line = start_repl(CRUISE[1])
    send_line(CRUISE[0], APPROVAL_PROMPT)
    send_line("y", "▶ wait")
    assert "asked to stop" in send_line("Stop driving", "my speed to 0 metres")
    send_line(CRUISE[0], "until it is reset")


def test_new_goal_during_run_cancels_it(start_repl):
    send_line = start_repl(CRUISE[1], 'set_mode("slow")')
    send_line(CRUISE[0], APPROVAL_PROMPT)
    send_line("y", "▶ wait")
    screen = send_line("Switch to slow mode", APPROVAL_PROMPT)
    assert "a new instruction came" in screen and "set_mode(value='slow')" in screen


def test_approval_prompt_follows_ignored_parts_and_remembered_notice(start_repl):
    send_line = start_repl(format_answer("set_speed(0.2)", ignored=["sing"]))
    first_screen = send_line("Set the speed to 0.2 and sing", APPROVAL_PROMPT)
    send_line("y", "Succeeded")
    second_screen = send_line("Set the speed to 0.2 and sing", APPROVAL_PROMPT)
    assert 'serves: "sing"' in first_screen and "Remembered" not in first_screen
    assert 'serves: "sing"' in second_screen and "Remembered" in second_screen


def test_queued_missions_schedules_and_waypoints_reach_the_operator(start_repl, tmp_path):
    site = SiteFiles(tmp_path)
    send_line = start_repl(site.manifest, script=CART_SCRIPT)
    assert "Schedule: " in send_line("yearly kitchen", "on this schedule? [y/N]")
    send_line("y", "I will do that")
    assert "Valid on every path" not in send_line("remember porch", "Save it? [y/N]")
    send_line("y", "Succeeded")
    assert "porch" in site.waypoints.read_text()

    send_line("queue add somewhere", QUESTION)
    send_line("kitchen", APPROVAL_PROMPT)
    send_line("Where are you?", ANSWER)
    send_line("queue add home", "Mission 3 (queued)")
    send_line("queue cancel 2", "withdrawn", "go to home", APPROVAL_PROMPT)
    send_line("queue", "Mission 3 (running)", "Mission 1 (scheduled)", "Mission 2 (cancelled)", APPROVAL_PROMPT)
    send_line("y", "replaced one that was waiting")
    send_line("y", "Mission 3 (succeeded)")
    assert "at = home" in send_line("state", "person").replace("'", "").replace('"', "")


def test_piped_yes_does_not_approve_a_queued_mission(tmp_path):
    command = [sys.executable, "-c", CART_SCRIPT, SiteFiles(tmp_path).manifest]
    lines = "queue add kitchen\nhome\ny\n"
    output = subprocess.run(command, input=lines, capture_output=True, text=True, check=True).stdout
    assert "Mission 1 (held)" in output and "✓ go_to(waypoint='home')" in output and "waypoint='kitchen'" not in output


def test_goal_during_queued_mission_is_queued_above_it_and_quit_reports_the_mission(start_repl, tmp_path, monkeypatch):
    monkeypatch.setenv("DRIVE_DURATION", "50")
    send_line = start_repl(SiteFiles(tmp_path).manifest, script=CART_SCRIPT)
    send_line("queue add kitchen", APPROVAL_PROMPT)
    send_line("y", "▶ go_to")
    send_line("home", "Mission 2 (queued, priority 1)")
    send_line("quit", "Mission 1 (held)")
