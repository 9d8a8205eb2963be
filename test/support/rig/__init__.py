"""A test rig of real rclpy servers in child processes, for the fault tests, the chaos run and the benchmarks."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from bt_agent.manifest.loader import parse_manifest

# The working directory of each child. With `python -m` it precedes the standard library, which also has a `test`.
ROOT = Path(__file__).parents[3]
_DOMAIN_IDS = itertools.cycle(range(215, 231))
INPUTS = dict.fromkeys(("ack", "takes", "brakes", "feedback", "skip_delays", "bump_after"), "optional_number")
INPUTS |= dict.fromkeys(("outcome", "on_cancel", "bumper"), "optional_string")


def create_skill(name, ros_name, kind="action", **keys):
    """Return the manifest entry of a skill that `scripted_server` serves on `ros_name`."""
    interface = {"type": kind, "name": ros_name, "encoding": "json"}
    return {
        "name": name,
        "input_schema": INPUTS,
        "output_schema": {"goal": "optional_string"},
        "interface": interface,
    } | keys


def create_manifest(*skills, **keys):
    return parse_manifest({"robot": "rig", "skills": list(skills), **keys})


class ServerProcess:
    """A server process and its JSON log, which persists across restarts."""

    def __init__(self, *arguments, module="test.support.rig.scripted_server"):
        self._command = [sys.executable, "-m", module, *map(str, arguments)]
        self._directory = tempfile.TemporaryDirectory()
        self._path = Path(self._directory.name, "log.jsonl")
        self._path.touch()
        self._reader = self._path.open()
        self._partial_line = ""
        self._entries = []
        self.unparsed_lines = []
        self.start()

    def start(self):
        with self._path.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, stdin=subprocess.DEVNULL, cwd=ROOT)

    def kill(self):
        """Kill the process, and append a `killed` entry to the log."""
        self.process.kill()
        self.process.wait()
        with self._path.open("a") as log:
            print("\n" + json.dumps({"event": "killed", "at": time.monotonic()}), file=log)

    def read_log(self, event=None, **fields):
        """Return the entries that match `event` and `fields`."""
        *lines, self._partial_line = (self._partial_line + self._reader.read()).split("\n")
        for line in filter(None, lines):
            try:
                self._entries.append(json.loads(line))
            except ValueError:
                self.unparsed_lines.append(line)
        fields |= {"event": event} if event else {}
        return [entry for entry in self._entries if fields.items() <= entry.items()]

    def wait_for(self, event, count=1, timeout=60, **fields):
        """Wait until `count` entries match `event` and `fields`, and return the last of them."""
        deadline = time.monotonic() + timeout
        while len(entries := self.read_log(event, **fields)) < count:
            if time.monotonic() > deadline or self.process.poll() is not None:
                raise TimeoutError(
                    f"{len(entries)} of count={count} entries match {event} {fields} (timeout={timeout} s, "
                    f"returncode={self.process.returncode}): {self.read_log()[-5:]} {self.unparsed_lines}"
                )
            time.sleep(0.005)
        return entries[count - 1]

    def clear_log(self):
        self.read_log()
        self._entries.clear()

    def __enter__(self):
        try:
            self.wait_for("ready")
        except TimeoutError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._reader.close()
        self._directory.cleanup()


@contextmanager
def isolate_environment():
    """Confine a benchmark to localhost, to rarely used ROS domains, and to a temporary BT_AGENT_HOME."""
    with tempfile.TemporaryDirectory() as directory:
        for name in ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS"):
            os.environ.pop(name, None)
        os.environ.update(BT_AGENT_HOME=directory, ROS_LOG_DIR=directory, ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")
        select_next_domain()
        yield


def select_next_domain():
    """Switch to a ROS domain whose graph lists no terminated server."""
    os.environ["ROS_DOMAIN_ID"] = str(next(_DOMAIN_IDS))
