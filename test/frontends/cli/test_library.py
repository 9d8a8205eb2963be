"""Listing and saving library trees."""

import json
import subprocess
import sys

from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent


def run_library_command(*arguments):
    command = [sys.executable, "-m", "bt_agent", "library", *map(str, arguments), "-m", "r80", "--json"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    return process.returncode, json.loads(process.stdout or "null")


def test_save_last_successful_run_makes_it_callable():
    with Agent("r80") as agent:
        agent.call("set_mode", {"value": "slow"})
        agent.call("set_speed", {"value": 9})
    assert run_library_command("save", "creep", "--description", "Go slowly.")[0] == 0
    assert run_library_command("save", "creep")[0] == 2
    with Agent("r80") as agent:
        assert agent.call("creep").state["set_mode"] == "slow"


def test_save_planned_run_uses_goal_as_description():
    with Agent("r80", model=FakeListChatModel(responses=["set_speed(0.5)"])) as agent:
        assert agent.run("Set the speed to 0.5").status == "succeeded"
    assert run_library_command("save", "brisk")[0] == 0
    assert run_library_command("list")[1]["trees"][-1]["description"] == "Set the speed to 0.5"


def test_incompatible_tree_is_listed_but_not_saved(tmp_path):
    (tmp_path / "hop.yaml").write_text("jump: {}")
    listed = run_library_command("list", "--library", tmp_path)[1]["trees"]
    assert [tree["name"] for tree in listed if not tree["fits"]] == ["hop"]
    assert {"ramp_and_hold", "RoundRobin"} <= {tree["name"] for tree in listed}
    assert run_library_command("save", "leap", "--from", tmp_path / "hop.yaml")[0] == 3
