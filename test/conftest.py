"""Isolate each test from the user's state and robots, and run servers as child processes."""

import fcntl
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from test.support.scripted_answers import serve_answers

# ROS_STATIC_PEERS and a discovery server would reach past this machine, whatever the discovery range says.
USER_SETTINGS = (
    "BT_AGENT_MODEL",
    "BT_AGENT_FALLBACK_MODEL",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "ROS_DISCOVERY_SERVER",
    "ROS_STATIC_PEERS",
)


@contextmanager
def reserve_domain():
    """Yield a ROS domain id that no other test run on this machine holds."""
    for domain in random.SystemRandom().sample(range(40, 100), 60):
        with Path(tempfile.gettempdir(), f"bt_agent-{os.getuid()}-domain-{domain}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield domain
            return
    pytest.fail("every ROS domain from 40 to 99 is in use")


@pytest.fixture(scope="session", autouse=True)
def isolate_session(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, reserve_domain() as domain:
        for name in USER_SETTINGS:
            patch.delenv(name, raising=False)
        patch.setenv("BT_AGENT_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("ROS_LOG_DIR", str(tmp_path_factory.mktemp("ros_log")))
        patch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
        patch.setenv("ROS_DOMAIN_ID", str(domain))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """The directory for this test's traces and saved state. The model cache stays shared."""
    directory = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp(), prefix="home-"))
    monkeypatch.setenv("BT_AGENT_HOME", str(directory))
    return directory


@pytest.fixture
def ros_domain(monkeypatch):
    """A domain for this test alone, instead of the session's."""
    with reserve_domain() as domain:
        monkeypatch.setenv("ROS_DOMAIN_ID", str(domain))
        yield domain


@pytest.fixture
def wait_until():
    """wait_until(predicate) returns the predicate's first true value."""

    def wait_until(predicate, timeout=30):
        deadline = time.monotonic() + timeout
        while not (value := predicate()):
            assert time.monotonic() < deadline, f"{predicate} was still false after timeout={timeout} s"
            time.sleep(0.02)
        return value

    return wait_until


class ChildProcess(subprocess.Popen):
    """A process whose standard output and error go to one file."""

    def __init__(self, argv, log, env):
        self.log = log
        with log.open("w") as output:
            environment = os.environ | {"PYTHONUNBUFFERED": "1"} | env
            super().__init__(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment)

    @property
    def output(self):
        return self.log.read_text()

    def wait_for(self, text, times=1, timeout=60):
        deadline = time.monotonic() + timeout
        while True:
            alive = self.poll() is None
            if self.output.count(text) >= times:
                return
            assert alive and time.monotonic() < deadline, f"{self.args} did not print {text!r}:\n{self.output}"
            time.sleep(0.01)

    def close(self):
        self.terminate()
        try:
            self.wait(30)
        finally:
            self.kill()


def manage_children(tmp_path_factory):
    """spawn(*arguments to Python, ready=TEXT, env={}) starts a child and waits for TEXT. It ends with the fixture."""
    with ExitStack() as children:

        def spawn(*arguments, ready=None, env=None):
            log = tmp_path_factory.mktemp("child") / "output.txt"
            child = ChildProcess([sys.executable, *map(str, arguments)], log, env or {})
            children.callback(child.close)
            if ready:
                child.wait_for(ready)
            return child

        yield spawn


spawn = pytest.fixture(manage_children, name="spawn")
module_spawn = pytest.fixture(manage_children, name="module_spawn", scope="module")


@pytest.fixture
def ros_sim(ros_domain, spawn):
    """ros_sim(MANIFEST, *options) starts `bt-agent sim` in this test's own domain."""
    return lambda manifest, *options: spawn("-m", "bt_agent", "sim", "-m", manifest, *options, ready="Serving")


class Peer:
    """A plain rclpy node in this process, like a user's own. It spins only during a wait."""

    def __init__(self, node, executor):
        self.node, self.executor = node, executor

    def wait_until(self, predicate, timeout=60):
        deadline = time.monotonic() + timeout
        while not (value := predicate()):
            assert time.monotonic() < deadline, f"{predicate} was still false after timeout={timeout} s"
            self.executor.spin_once(0.02)
        return value

    def wait_for_result(self, future):
        self.wait_until(future.done)
        return future.result()

    def collect_messages(self, message_type, topic, qos=100):
        """Return a list to which each message is appended."""
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def publish(self, topic, message, qos=10):
        publisher = self.node.create_publisher(type(message), topic, qos)
        self.wait_until(publisher.get_subscription_count)
        time.sleep(0.3)  # For the subscriber to find this publisher in turn.
        publisher.publish(message)

    def call(self, service_type, name, **fields):
        client = self.node.create_client(service_type, name)
        assert client.wait_for_service(30), f"{name} has no server"
        return self.wait_for_result(client.call_async(service_type.Request(**fields)))


@pytest.fixture
def peer(ros_domain):
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    context = rclpy.Context()
    context.init([])
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node := rclpy.create_node("peer", context=context))
    yield Peer(node, executor)
    executor.shutdown()
    context.shutdown()
    context.destroy()


@pytest.fixture
def command_line():
    """command_line(*arguments) runs `bt-agent` to completion, and returns the CompletedProcess."""

    def run_command(*arguments):
        command = [sys.executable, "-m", "bt_agent", *map(str, arguments)]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)

    return run_command


@pytest.fixture
def scripted_endpoint(monkeypatch):
    """The loopback server behind every `openai:` model, also in child processes."""
    with serve_answers() as endpoint:
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
        monkeypatch.setenv("OPENAI_API_KEY", "default-key")
        yield endpoint
