"""The time of each command as a process, at the usual size and ten times it: python -m benchmarks.commands [GROUP...]

The groups are files, model, servers, ros and fleet. The model is a scripted endpoint on loopback.
"""

import os
import re
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.command_inputs import FUTURE_TIME, GOAL, QUESTION, SCALES, STATEMENTS, enter_site, print_sizes
from benchmarks.measurement import Timing, compile_package, get_child_cpu_time, measure_call, print_timings
from test.support import rig
from test.support.answer_model import respond_to_turn
from test.support.scripted_answers import format_answer, serve_answers

BT_AGENT = (sys.executable, "-m", "bt_agent")
ROBOT = "-m robot.yaml"
FILE_COMMANDS = (
    "--help",
    f"check tree.yaml {ROBOT}",
    f"check tree.xml {ROBOT}",
    "show tree.yaml",
    "show tree.yaml -o tree.svg",
    "convert tree.yaml out.xml",
    f"convert tree.xml out.yaml {ROBOT}",
    "manifest check robot.yaml",
    "manifest docs robot.yaml",
    "manifest schema",
    f"library list {ROBOT} --library trees",
    f"run --tree tree.yaml {ROBOT}",
    "trace",
    "trace last",
    "trace last --replay",
    f"library save saved {ROBOT} --library saved --force",
    "eval suite.yaml --references",
    f"waypoint add gate {ROBOT} --backend sim --replace",
    f"forget {ROBOT}",
    f"queue list --offline {ROBOT} --backend sim",
)
ROS_COMMANDS = ("manifest check robot.yaml --backend ros", "manifest init", f"state {ROBOT}", f"reset {ROBOT}")
FLEET_COMMANDS = ("robots", "run -f mission.yaml --robot alpha", "status", "resume", "stop", "reset")

type Timings = dict[str, Timing]


def run_command(command: str) -> str:
    process = subprocess.run([*BT_AGENT, *shlex.split(command)], input="", capture_output=True, text=True, check=False)
    assert process.returncode == 0, (
        f"{command} exited with {process.returncode}: {process.stdout[-1000:]}{process.stderr}"
    )
    return process.stdout


def measure_command(command: str) -> Timing:
    return measure_call(lambda: run_command(command), 1, get_child_cpu_time)


@contextmanager
def start_server(command: str, ready_text: str) -> Iterator[Timings]:
    """Start `command`, and yield its time until it prints `ready_text`."""
    start_time, lines = time.perf_counter(), []
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*BT_AGENT, *shlex.split(command)], text=True, **streams) as server:
        try:
            while ready_text not in "".join(lines):
                lines.append(server.stdout.readline())
                assert lines[-1], f"{command} exited: {''.join(lines)}"
            ticks = sum(map(int, Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
            timing = Timing(1e3 * ticks / os.sysconf("SC_CLK_TCK"), 1e3 * (time.perf_counter() - start_time))
            threading.Thread(target=server.stdout.read, daemon=True).start()  # A full pipe would block the server.
            yield {f"{command}, until it serves": timing}
        finally:
            server.kill()


def measure_file_commands() -> Timings:
    return {command: measure_command(command) for command in FILE_COMMANDS}


def measure_model_commands() -> Timings:
    plan, run = (f"{name} '{GOAL}' {ROBOT} --library trees --model openai:plan" for name in ("plan", "run --yes"))
    commands = (
        plan,
        run,
        f"ask '{QUESTION}' {ROBOT} --model openai:answer",
        f"chat {ROBOT} --model openai:plan",
        f"manifest examples {ROBOT} --model openai:example",
    )
    timings = {command: measure_command(command) for command in commands}
    return timings | {"run, of a remembered goal": measure_command(run)}


def measure_server_commands() -> Timings:
    with start_server(f"mcp {ROBOT}", "Serving MCP") as timings:
        pass
    with start_server(f"serve {ROBOT} --port 0 --model openai:plan", "Serving the console") as serve_timings:
        add_command = f"queue add --tree tree.yaml --at {FUTURE_TIME} --json"
        timings |= serve_timings | {command: measure_command(command) for command in (add_command, "queue list")}
        mission_id = re.findall(r'"id": "(\w+)"', run_command(add_command))[0]
        timings["queue release --unstarted"] = measure_command("queue release --unstarted")
        return timings | {"queue cancel ID": measure_command(f"queue cancel {mission_id}")}


def measure_ros_commands() -> Timings:
    rig.select_next_domain()
    with start_server(f"sim {ROBOT}", "Serving") as timings:
        return timings | {command: measure_command(command) for command in ROS_COMMANDS}


def measure_fleet_commands() -> Timings:
    rig.select_next_domain()
    parameters = "-p manifest:=robot.yaml -p backend:=sim -p fleet_name:=alpha -p model:=openai:plan"
    with start_server(f"node --ros-args {parameters}", "Ready") as timings:
        return timings | {f"fleet {command}": measure_command(f"fleet {command}") for command in FLEET_COMMANDS}


GROUPS = {
    "files": measure_file_commands,
    "model": measure_model_commands,
    "servers": measure_server_commands,
    "ros": measure_ros_commands,
    "fleet": measure_fleet_commands,
}


def main(groups: list[str]) -> None:
    compile_package()
    print_sizes()
    timings: dict[int, Timings] = {scale: {} for scale in SCALES}
    with serve_answers() as endpoint, patch.dict(os.environ, OPENAI_BASE_URL=endpoint.url, OPENAI_API_KEY="unused"):
        endpoint.answers |= {
            "plan": format_answer(*STATEMENTS),
            "answer": respond_to_turn(QUESTION, "state"),
            "example": "Do it now",
        }
        for scale in SCALES:
            with enter_site(scale):
                for group in groups:
                    timings[scale] |= GROUPS[group]()
    print_timings(timings)


if __name__ == "__main__":
    main(sys.argv[1:] or list(GROUPS))
