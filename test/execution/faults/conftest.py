"""Real ROS 2 servers in another process. Their log is the test oracle."""

import json

import pytest

from test.execution.faults.client import MANIFEST, SERVER_ARGUMENTS, open_client, wait_until
from test.support import rig


@pytest.fixture(scope="module", autouse=True)
def extend_discovery_timeouts():
    """Allow for slow discovery on a loaded machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bt_agent.execution.discovery.DEFAULT_DISCOVERY_TIMEOUT", 30)
        patch.setattr("bt_agent.execution.discovery.FIRST_READING_TIMEOUT", 30)
        yield


@pytest.fixture(scope="module")
def server_and_client():
    """One server and one client for a whole module, as in a long-lived process."""
    with rig.ServerProcess(*SERVER_ARGUMENTS) as server, open_client() as client:
        yield server, client


@pytest.fixture
def server(server_and_client):
    return server_and_client[0]


@pytest.fixture
def client(server_and_client, monkeypatch):
    """An idle client, whose server has an empty log."""
    monkeypatch.setattr("bt_agent.robots.ros.actions.LIVENESS_TIMEOUT", 30)
    monkeypatch.setattr("bt_agent.execution.goal_tracker.ACKNOWLEDGE_TIMEOUT", 30)
    server, client = server_and_client
    client.executor.reset()
    client.executor.abort_run()
    outcome = client.run_tree("sequence: [speed: {value: 0.01}, speed: {value: 0}, wave: {bumper: clear}]")
    assert outcome.status == "succeeded", outcome.failure
    wait_until(lambda: [entry["value"] for entry in server.read_log("speed")][-2:] == [0.01, 0])
    server.clear_log()
    return client


@pytest.fixture
def fresh_server(ros_domain):
    with rig.ServerProcess(*SERVER_ARGUMENTS) as server:
        yield server


@pytest.fixture
def spawn_agent(spawn, tmp_path):
    """A function that runs a tree with `bt-agent run` in a child process."""

    def spawn_agent(tree, entry_point=("-m", "bt_agent"), manifest=MANIFEST):
        (tmp_path / "rig.json").write_text(json.dumps(manifest.document))
        (tmp_path / "tree.yaml").write_text(tree)
        files = ("--tree", tmp_path / "tree.yaml", "-m", tmp_path / "rig.json")
        return spawn(*entry_point, "run", *files, "--backend", "ros", "--json")

    return spawn_agent
