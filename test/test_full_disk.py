"""A full disk corrupts no file, and traces leave free space for saved state."""

import os
import resource
import shutil
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bt_agent.agent import Agent
from bt_agent.frontends.cli import app
from bt_agent.manifest.loader import load_manifest
from bt_agent.robots.sim import create_sim_robot
from bt_agent.safety.state_store import read_saved_state
from bt_agent.traces import Trace
from bt_agent.traces.reader import read_trace

DISK_BYTES = 2**20
ADDRESS = "test robot"


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """A tmpfs that holds BT_AGENT_HOME."""
    (directory := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", directory]
    if subprocess.run(command, capture_output=True, check=False).returncode:
        pytest.skip("mounting a tmpfs needs CAP_SYS_ADMIN")
    monkeypatch.setenv("BT_AGENT_HOME", str(directory))
    yield directory
    subprocess.run(["umount", "--lazy", directory], check=True)


@contextmanager
def fill_disk(directory):
    with suppress(OSError):
        (directory / "filler").write_bytes(bytes(DISK_BYTES))
    assert shutil.disk_usage(directory).free == 0
    yield
    (directory / "filler").unlink()


@contextmanager
def limit_file_size(_directory):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture(params=[fill_disk, limit_file_size])
def exhaust_space(request, home, monkeypatch):
    """Change to BT_AGENT_HOME, and return a function that gives a context in which writes to it fail."""
    directory = request.getfixturevalue("small_disk") if request.param is fill_disk else home
    monkeypatch.chdir(directory)
    (directory / "tree.yaml").write_text("wait: 0")
    return lambda: request.param(directory)


def run_command(command):
    return CliRunner().invoke(app, command.split())


def create_agent():
    """An agent whose robot has an address, so that its state is saved."""
    manifest = load_manifest("r80")
    robot = create_sim_robot(manifest, {})
    robot.address = ADDRESS
    return Agent(manifest, backend=robot)


def test_library_save_on_full_disk_leaves_the_library_usable(exhaust_space):
    with exhaust_space():
        result = run_command("library save idle -m r80 --from tree.yaml")
    assert result.exit_code == 2
    assert run_command("run --tree tree.yaml -m r80").exit_code == 0
    assert "idle.yaml: " in result.output


@pytest.mark.parametrize(
    ("command", "output_name"),
    [
        ("convert tree.yaml out.xml", "out.xml"),
        ("show tree.yaml -o out.svg", "out.svg"),
        ("manifest schema -o out.json", "out.json"),
        ("run --tree tree.yaml -m tabletop --picture out.svg", "out.svg"),
    ],
)
def test_output_file_on_full_disk_keeps_its_content(exhaust_space, command, output_name):
    (path := Path(output_name)).write_text("old")
    with exhaust_space():
        result = run_command(command)
    assert (result.exit_code, path.read_text()) == (2, "old")
    assert f"{output_name}: " in result.output
    assert not list(Path().glob("*.tmp"))


def test_traces_on_small_disk_leave_space_for_saved_state(small_disk):
    with create_agent() as agent:
        for index in range(DISK_BYTES // 4096 + 50):  # Each trace takes at least one block.
            speed = 0.1 + index % 2 / 10
            result = agent.call("set_speed", {"value": speed})
            assert result.status == "succeeded", f"call {index}: {result.spoken_response}"
        assert read_saved_state(agent.manifest, ADDRESS).values["set_speed"] == speed
    assert list(read_trace(Path(result.trace)))[-1]["kind"] == "end"


def test_unbounded_trace_on_small_disk_stops_at_the_reserve(small_disk, caplog):
    with closing(Trace()) as trace:
        for _ in range(2 * DISK_BYTES // 1000):
            trace.write_record("sample", text="x" * 1000)
        assert shutil.disk_usage(small_disk).free >= DISK_BYTES // 4 - 4096
    assert "reserved for saved state" in caplog.text


def test_agent_on_disk_filled_by_another_program_deletes_traces_and_runs(small_disk):
    for index in range(20):
        with closing(Trace()) as trace:
            trace.write_record("start", goal="x" * 25_000)
        os.utime(trace.path, (index, index))  # Several traces may be written in one clock tick.
    newest = trace.path
    with fill_disk(small_disk), create_agent() as agent:
        assert agent.call("set_speed", {"value": 0.1}).status == "succeeded"
    assert newest.exists()
