"""Run cases over real DDS. The plant and each agent are separate processes, and every kill is a SIGKILL."""

import logging
import multiprocessing
import os
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Lock

from bt_agent.execution.executor import Executor
from bt_agent.robots.ros.robot import RosRobot
from test.support.plant.cases import generate_case
from test.support.plant.history import RunReport, get_time
from test.support.plant.model import Entry
from test.support.plant.ros_plant import serve_plant

# Seconds without a message after which an agent or the plant counts as hung.
MESSAGE_TIMEOUT = 90.0

# A fork of a process that has imported everything starts in milliseconds.
PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
PROCESS_CONTEXT.set_forkserver_preload([__name__])


class DdsRunner:
    """Runs one case at a time, against one long-lived plant process in the ROS domain `domain`."""

    def __init__(self, domain):
        self._environment = {"ROS_DOMAIN_ID": str(domain)}
        self._plant, self._connection = _start_process(serve_plant, self._environment)

    def run_case(self, case):
        """Return the plant's log, merged with the operator's entries. The monotonic clock is system-wide."""
        self._call_plant("start", case.seed, case.index)
        entries = []
        with tempfile.TemporaryDirectory(dir="/dev/shm") as home:
            for script in case.scripts:
                entries += self._run_agent(case, script, home)
        end = entries[-1].time
        log = [entry for entry in self._call_plant("finish") if entry.time <= end or entry.kind == "odometer"]
        return sorted(log + entries, key=get_time)

    def close(self):
        _kill_process(self._plant, self._connection)

    def _run_agent(self, case, script, home):
        environment = self._environment | {"BT_AGENT_HOME": home}
        agent, connection = _start_process(_execute_script, environment, case.seed, case.index, script)
        try:
            while True:
                yield (entry := _receive_message(connection))
                if (entry.kind, entry.value) == ("run", 0):
                    self._call_plant("schedule_faults")
                elif entry.kind in ("kill", "exit"):
                    agent.join(MESSAGE_TIMEOUT)
                    return
        except (EOFError, TimeoutError) as error:
            yield Entry(time.monotonic(), "error", value=f"The agent crashed or hung: {error!r}")
        finally:
            _kill_process(agent, connection)

    def _call_plant(self, *message):
        self._connection.send(message)
        return _receive_message(self._connection)


def _execute_script(connection, seed, index, script):
    def record_entry(kind, value=None, timestamp=None):
        with lock:
            connection.send(Entry(timestamp or time.monotonic(), kind, value=value))

    def run_mission(mission):
        outcome = executor.run_tree(mission.tree)
        timestamp = time.monotonic()
        record_entry(
            "report", RunReport(outcome.status, outcome.unconfirmed, executor.get_state(), outcome.failure), timestamp
        )

    logging.disable(logging.WARNING)
    case, lock = generate_case(seed, index), Lock()
    library = case.missions[0].library | case.missions[1].library
    with (
        closing(RosRobot(case.manifest, ros_args=[])) as robot,
        closing(Executor(case.manifest, robot, library)) as executor,
        ThreadPoolExecutor(1) as pool,
    ):
        executor.get_state()  # Waits for each sensor's first reading.
        record_entry("ready")
        for command, value in script:
            if command not in ("sleep", "join"):
                record_entry(command, value)
            match command:
                case "sleep":
                    time.sleep(value)
                case "run":
                    executor.reset()
                    future = pool.submit(run_mission, case.missions[value])
                case "join":
                    future.result()
                case "kill":
                    os.kill(os.getpid(), signal.SIGKILL)
                case "pause" | "resume" | "stop":
                    getattr(executor, command)()


def _start_process(target, environment, *arguments):
    connection, child_connection = PROCESS_CONTEXT.Pipe()
    process = PROCESS_CONTEXT.Process(target=_run_child, args=(target, environment, child_connection, *arguments))
    process.start()
    child_connection.close()
    return process, connection


def _run_child(target, environment, *arguments):
    os.environ.update(environment)
    target(*arguments)


def _kill_process(process, connection):
    process.kill()
    process.join()
    connection.close()


def _receive_message(connection):
    if not connection.poll(MESSAGE_TIMEOUT):
        raise TimeoutError(f"no message within MESSAGE_TIMEOUT={MESSAGE_TIMEOUT} s")
    return connection.recv()
