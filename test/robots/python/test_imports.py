"""Only a run imports a skill's module, and never into the agent's process. The module logs its import."""

import json
import sys

import anyio
import pytest
from langchain_core.language_models import FakeListChatModel
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client

from bt_agent import load_manifest, validate
from bt_agent.fleet.mission import Outline, PartSpec
from bt_agent.fleet.planning.mission_builder import build_mission
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.fleet.transport.messages import RobotProfile, RobotReport
from bt_agent.tree.formats.parser import parse_tree

SOURCE = """
log("imported")
def count_boxes():
    print("from print")
    os.write(1, b"from C")
    return {"count": 2}
"""
TREE = {"count_boxes": {}}


@pytest.fixture
def tree_path(project, monkeypatch):
    project.write_files(SOURCE, count_boxes={"output_schema": {"count": "integer"}})
    monkeypatch.syspath_prepend(project.directory)
    monkeypatch.setenv("PYTHONPATH", str(project.directory), prepend=":")
    (path := project.directory / "tree.json").write_text(json.dumps(TREE))
    return path


@pytest.mark.parametrize("command", ["check TREE", "show TREE", "manifest check", "manifest docs"])
def test_static_command_does_not_import(project, tree_path, command_line, command):
    process = command_line(*command.replace("TREE", str(tree_path)).split(), "-m", project.manifest)
    assert process.returncode == 0, process.stderr
    assert project.read_log() == []


def test_plan_check_and_tools_do_not_import(project, tree_path):
    answer = {"status": "EXECUTE", "steps": [TREE], "spoken_response": "Counting."}
    agent = project.open_agent(model=FakeListChatModel(responses=[json.dumps(answer)]))
    assert agent.plan("Count the boxes").tree and agent.check(TREE).ok and agent.tools()
    agent.close()
    assert project.read_log() == []


def test_run_keeps_stdout_clean_and_replay_does_not_import(project, tree_path, command_line):
    process = command_line("run", "--tree", tree_path, "-m", project.manifest, "--json")
    assert "the simulator; its Python skills run for real" in process.stderr
    assert json.loads(process.stdout)["calls"][0]["outputs"] == {"count": 2}
    assert "from print\nfrom C" in process.stderr
    for options in ([], ["-m", project.manifest]):
        assert command_line("trace", "last", "--replay", *options).returncode == 0
    assert project.read_log() == ["imported"]


def test_manifest_of_fleet_peer_does_not_import(project, tree_path):
    profile = RobotProfile(manifest=load_manifest(project.manifest).document, library={}, simulated=True)
    robot_type = RobotType.from_profile(profile)
    report = RobotReport(robot="alpha", instance="alpha", clock=0, digest=profile.digest, state={})
    outline = Outline(goal="count", parts=[PartSpec(name="count", robot="alpha", tree=TREE)])
    assert build_mission(outline, {"alpha": RobotInstance(report, robot_type, 0, 0)}, None, lease=2, reassign=True)
    assert validate(parse_tree(TREE), robot_type.manifest).ok
    assert (robot_type.manifest.directories, project.read_log()) == ([], [])


def test_run_imports_into_worker_only(project, tree_path):
    assert project.open_agent().run_tree(TREE).ok
    assert project.read_log() == ["imported"] and "skills" not in sys.modules


def test_print_does_not_corrupt_mcp_stdio(project, tree_path, home):
    async def call_tool():
        arguments = ["-m", "bt_agent", "mcp", "-m", str(project.manifest)]
        server = StdioServerParameters(command=sys.executable, args=arguments, env={"BT_AGENT_HOME": str(home)})
        with anyio.fail_after(60), (project.directory / "stderr").open("w") as stderr:
            async with Client(stdio_client(server, stderr)) as client:
                return (await client.call_tool("count_boxes")).structured_content

    assert anyio.run(call_tool)["outputs"] == {"count": 2}
    assert "from print\nfrom C" in (project.directory / "stderr").read_text()
