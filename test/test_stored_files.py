"""Files stored in version 1 of each format still open, with all their values."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bt_agent import Agent, load_manifest, load_tree
from bt_agent.documents.reader import read_document
from bt_agent.evaluation.suite import load_suite
from bt_agent.fleet.coordination.checkpoint import find_checkpoint, read_checkpoint
from bt_agent.fleet.coordination.worker import joined
from bt_agent.fleet.fleet import Fleet
from bt_agent.fleet.mission import load_outline
from bt_agent.fleet.transport.signing import load_key
from bt_agent.frontends.cli import app
from bt_agent.frontends.remote.access import AccessToken
from bt_agent.safety.state_store import read_saved_state
from bt_agent.traces.reader import list_traces, read_trace, summarise_trace
from bt_agent.traces.replay import replay_trace
from bt_agent.tree.formats.serialiser import serialise_tree

FIXTURES = Path(__file__).parent / "fixtures" / "version_1"
CART = FIXTURES / "cart.yaml"


@pytest.fixture(autouse=True)
def stored_home(home):
    shutil.copytree(FIXTURES / "home", home, dirs_exist_ok=True)


def run_trace_command(*arguments):
    result = CliRunner().invoke(app, ["trace", *arguments])
    assert result.exit_code == 0, result.output
    return result.output


def test_manifest_version_1_keeps_its_values():
    manifest = load_manifest(CART)
    speed, drive = manifest.capabilities["set_speed"], manifest.skills["drive"]
    assert manifest.document == read_document(CART)
    assert set(manifest.skills) == {"set_speed", "set_mode", "drive", "load", "weigh"}
    assert (speed.min, speed.max, speed.max_delta, speed.units) == (0, 1, 0.5, "m/s")
    assert (drive.interface.name, drive.timeout, [*map(str, drive.preconditions)]) == (
        "/cart/drive",
        60,
        ["battery > 10"],
    )
    assert (manifest.state["battery"].max_age, manifest.limits.max_calls) == (30, 50)
    assert [str(rule.always) for rule in manifest.rules] == ["set_speed <= 0.5 or not loaded"]
    assert manifest.get_initial_state().items() >= {"at": "dock", "loaded": False, "set_mode": "normal"}.items()


@pytest.mark.parametrize("name", ["tree.yaml", "tree.json", "tree.xml"])
def test_tree_version_1_keeps_its_nodes_and_runs(name):
    tree = load_tree(FIXTURES / name)
    assert serialise_tree(tree) == json.loads((FIXTURES / "tree.json").read_text())
    with Agent(CART, fail={"load": 1}) as agent:
        result = agent.run_tree(FIXTURES / name)
    assert result.status == "succeeded"
    assert [(call.skill, *call.args.values(), call.outcome) for call in result.calls] == [
        ("load", "failed"),
        ("load", "succeeded"),
        ("weigh", "succeeded"),
        ("set_mode", "slow", "succeeded"),
        ("set_speed", 0.25, "succeeded"),
        ("drive", "yard", "succeeded"),
        ("drive", "shed", "succeeded"),
        ("set_speed", 0, "succeeded"),
    ]


def test_saved_library_tree_version_1_is_called_by_name():
    with Agent(CART) as agent:
        assert agent.library["load_and_deliver"].description == "Load the cart and deliver."
        result = agent.run_tree({"load_and_deliver": {"destination": "dock"}})
    assert result.status == "succeeded"
    assert [call.args["to"] for call in result.calls if call.skill == "drive"][-1] == "dock"


def test_suite_version_1_keeps_its_cases_and_its_reference_passes():
    feasible, infeasible = load_suite(FIXTURES / "suite.yaml").cases
    assert (feasible.kind, feasible.state, feasible.fail) == ("recovery", {"at": "shed"}, {"load": 1})
    assert (str(feasible.expect.state), feasible.expect.counts) == ("loaded and at == 'yard'", {"load": 1})
    assert (infeasible.goal, infeasible.expect.status) == ("Fly to the roof", ["declined"])
    result = CliRunner().invoke(app, ["eval", str(FIXTURES / "suite.yaml"), "--references"])
    assert (result.exit_code, "1 of 1 (100%)" in result.output) == (0, True)


def test_traces_version_1_are_listed():
    summaries = [summarise_trace(path) for path in list_traces()]
    assert [(summary.status, summary.who, summary.goal) for summary in summaries] == [
        ("succeeded", "operator", None),
        ("stopped", "operator", None),
        ("unfinished", "operator", None),
        ("stopped", "operator@planner", "Load and deliver"),
    ]
    assert [line.split()[0] for line in run_trace_command().splitlines()] == [summary.id for summary in summaries]


@pytest.mark.parametrize(
    ("index", "expected_text"),
    [
        (0, "pick(object_id='green_apple', grasp_hint='top') failed at stage grasping"),
        (1, "set_speed(value=0.5), for the resume"),
        (2, "No result was recorded for drive(to='shed')."),
        (3, "name: pickup, status: done"),
    ],
)
def test_trace_version_1_is_shown_with_every_record(index, expected_text):
    path = list_traces()[index]
    output = run_trace_command(path.stem)
    kinds = [json.loads(line)["kind"] for line in path.read_text().splitlines()]
    assert [line.split()[1] for line in output.splitlines()[: len(kinds)]] == kinds
    assert expected_text in output


@pytest.mark.parametrize(
    ("index", "status", "call_count", "divergence"),
    [(0, "succeeded", 4, None), (1, "stopped", 6, None), (2, None, 5, "The trace ends with the tree still running.")],
)
def test_trace_version_1_replays_as_recorded(index, status, call_count, divergence):
    records = list(read_trace(list_traces()[index]))
    (run,) = replay_trace(records)
    recorded_calls = [(record["skill"], record["args"]) for record in records if record["kind"] == "call"]
    assert run.divergence == divergence
    assert status in {run.status, None}
    assert [(call.skill, call.args) for call in run.calls] == recorded_calls
    assert len(recorded_calls) == call_count


def test_saved_state_version_1_keeps_its_values_and_its_unfinished_goal():
    manifest = load_manifest(CART)
    saved = read_saved_state(manifest, "ros2:17:/")
    assert saved.get_believed_state(manifest) == {
        "loaded": True,
        "visited['dock']": False,
        "visited['yard']": True,
        "set_mode": "slow",
        "set_speed": 0.25,
    }
    assert [(goal["skill"], goal["args"]) for goal in saved.goals.values()] == [("drive", {"to": "shed"})]


@pytest.mark.parametrize(("boot_id", "expected"), [("", True), ("0b0e5a52-6f0c-4d57-9d0b-1c7f3f6a2e41", None)])
def test_saved_state_version_1_with_busy_file_of_another_boot_is_unknown(home, boot_id, expected):
    (path,) = (home / "robots").iterdir()
    path.with_suffix(".busy").write_text(boot_id.ljust(64))
    manifest = load_manifest(CART)
    assert read_saved_state(manifest, "ros2:17:/").get_believed_state(manifest).get("loaded") is expected


def test_saved_state_version_1_is_found_by_an_agent_on_ros(home, ros_domain):
    digest = hashlib.sha256(json.dumps(["cart", f"ros2:{ros_domain}:/"]).encode()).hexdigest()[:12]
    (path,) = (home / "robots").iterdir()
    path.rename(path.with_stem(f"cart-{digest}"))
    with Agent(CART, backend="ros") as agent:
        state = agent.state()
    assert (state["loaded"], state["visited['yard']"], "at" in state) == (True, True, False)


def test_access_log_version_1_is_shown_with_every_record(home):
    (path,) = (home / "access").iterdir()
    lines = run_trace_command(str(path)).splitlines()[1:5]
    assert [line.split()[1] for line in lines] == ["stop", "correct", "reset", "refused"]
    assert all("web at 127.0.0.1" in line for line in lines)


def test_tokens_and_fleet_key_version_1_are_kept(home):
    secrets = {"tokens/web": "a" * 64, "tokens/mcp": "b" * 64, "fleet.key": "c" * 64}
    (home / "tokens").mkdir()
    for name, secret in secrets.items():
        (home / name).touch(0o600)
        (home / name).write_text(secret)
    tokens = [AccessToken.from_frontend(frontend).secret for frontend in ("web", "mcp")]
    assert [*tokens, load_key().decode()] == list(secrets.values())


def test_mission_file_version_1_keeps_its_parts():
    outline = load_outline(FIXTURES / "mission.yaml")
    assert outline.goal == "Load and deliver"
    assert [(share.name, share.robot, share.after, share.repeatable, share.tree) for share in outline.parts] == [
        ("pickup", "alpha", [], False, {"load": {}}),
        ("delivery", "alpha", ["pickup"], True, {"sequence": [{"wait": 1}, {"drive": {"to": "yard"}}]}),
    ]


def test_checkpoint_version_1_resumes_with_the_remaining_part(ros_domain, spawn, command_line):
    mission, progress = read_checkpoint(find_checkpoint(None))
    assert (mission.goal, mission.lease) == ("Load and deliver", 10)
    assert {name: part.status for name, part in progress.items()} == {"pickup": "done", "delivery": "waiting"}
    parameters = ("-p", f"manifest:={CART}", "-p", "backend:=sim", "-p", "fleet_name:=alpha")
    node = spawn("-m", "bt_agent", "node", "--ros-args", *parameters, ready="Ready")
    resumed = command_line("fleet", "resume")
    assert resumed.returncode == 0, resumed.stdout + resumed.stderr
    assert [node.output.count(f": {skill} succeeded") for skill in ("load", "drive")] == [0, 1]
    assert [part.status for part in read_checkpoint(find_checkpoint(None))[1].values()] == ["done", "done"]


def test_checkpoint_version_1_on_changed_bundled_manifest_resumes_after_approval(home, ros_domain):
    shutil.copytree(FIXTURES / "nav2_mission", home / "missions", dirs_exist_ok=True)
    missions, calls = [], []

    def approve_second_request(mission):
        missions.append(mission)
        return len(missions) == 2

    with Agent("nav2") as agent, joined(agent, "alpha"), Fleet(approve=approve_second_request) as fleet:
        agent.add_listener(lambda record: record["kind"] == "call" and calls.append(record["skill"]))
        assert (fleet.resume().status, calls) == ("refused", [])
        assert (fleet.resume().status, calls) == ("succeeded", ["go_to", "go_to", "dock"])
    assert ([part.name for part in missions[1].parts], missions[1].changed_robots) == (["round"], ["alpha"])
    mission, progress = read_checkpoint(find_checkpoint(None))
    assert (mission.digests, [part.status for part in progress.values()]) == (missions[1].digests, ["done", "done"])
