"""`bt-agent queue` against agents in this process, through their sockets, and `run` with a schedule."""

import json
import socket
import stat
from contextlib import ExitStack
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from bt_agent import Agent
from bt_agent.frontends.cli import app
from bt_agent.frontends.remote.local_server import serve_queue
from test.support.goal_planner import NEW_YEAR, GoalPlanner, list_destinations
from test.support.site_files import SiteFiles, append_text


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home.yaml").write_text("go_to: {waypoint: home}")
    (tmp_path / "moon.yaml").write_text("go_to: {waypoint: moon}")
    return SiteFiles(tmp_path)


@pytest.fixture
def start_agent(monkeypatch):
    monkeypatch.setattr("bt_agent.frontends.remote.local_server.SHUTDOWN_POLL_INTERVAL", 0.001)
    with ExitStack() as stack:

        def start_agent(manifest):
            agent = stack.enter_context(Agent(manifest))
            agent.robot.call_log = []
            stack.enter_context(serve_queue(agent, "serve"))
            return agent

        yield start_agent


def run_command(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.output


def test_add_bad_input_is_explained_and_queues_nothing(site, start_agent):
    agent = start_agent(site.manifest)
    for arguments, expected_code, expected_text in [
        (["add"], 2, "either a goal"),
        (["add", " "], 2, "goal is empty"),
        (["add", "x" * 4001], 2, "4,001 characters"),
        (["add", "home", "--tree", "home.yaml"], 2, "either a goal"),
        (["add", "home", "--input", "a=1"], 2, "either a goal"),
        (["add", "--tree", "home.yaml", "--input", "a"], 2, "NAME=VALUE"),
        (["add", "--tree", "absent.yaml"], 2, "absent.yaml"),
        (["add", "--tree", "moon.yaml"], 3, "moon.yaml:1"),
        (["add", "home", "--cron", "hourly"], 2, "cron is 'hourly'"),
        (["add", "home", "--cron", "0 0 31 2 *"], 2, "cron is '0 0 31 2 *'"),
        (["add", "home", "--at", "6 pm"], 2, "ISO 8601"),
        (["add", "home", "--at", "2999-01-01T18:00"], 2, "no UTC offset"),
        (["add", "home", "--at", "2001-01-01T18:00Z"], 2, "in the past"),
        (["add", "home", "--at", "0001-01-01T00:00+23:00"], 2, "in the past"),
        (["add", "home", "--priority", 10**30], 2, "priority"),
        (["cancel", "9" * 30], 2, "no mission with the id"),
        (["release", "one"], 2, "no mission with the id"),
        (["release"], 2, "--unstarted"),
    ]:
        code, output = run_command("queue", *arguments)
        assert code == expected_code and expected_text in output, arguments[:5]
    assert (agent.missions(), agent.robot.call_log) == ([], [])


def test_missions_added_while_stopped_run_by_priority_after_reset(site, start_agent, wait_until):
    agent = start_agent(site.manifest)
    assert run_command("queue", "add", "stop")[0] == 130 and agent.stopped
    site.manifest.with_name("kitchen.yaml").write_text("go_to: {waypoint: kitchen}")
    assert "No mission runs until" in run_command("queue", "add", "--tree", "home.yaml")[1]
    run_command("queue", "add", "--tree", "kitchen.yaml", "--priority", 2)
    run_command("queue", "add", "--tree", "home.yaml", "--at", "2999-01-01T18:00Z")
    assert "Queue (1 of 3):\nMission 2 (queued, priority 2)" in run_command("queue", "list", "--limit", 1)[1]
    assert "Mission 3 (cancelled)" in run_command("queue", "cancel", 3)[1]
    assert list_destinations(agent.robot) == []
    agent.reset()
    wait_until(lambda: not agent.missions())
    assert list_destinations(agent.robot) == ["kitchen", "home"]
    assert "The queue is empty.\nFinished, latest first:\nMission 1 (succeeded)" in run_command("queue", "list")[1]


def test_list_while_a_skill_is_unconfirmed_warns(site, start_agent, monkeypatch):
    start_agent(site.manifest)
    monkeypatch.setattr(Agent, "unconfirmed", ("go_to",))
    assert "may still be moving. Unconfirmed: go_to." in run_command("queue", "list")[1]


def test_several_agents_need_a_selector_and_killed_one_is_forgotten(site, start_agent, home):
    cart, tabletop = start_agent(site.manifest), start_agent("tabletop")
    with socket.socket(socket.AF_UNIX) as stale_socket:
        stale_socket.bind(str(home / "agents/killed.sock"))
    code, output = run_command("queue", "add", "stop")
    assert code == 2 and "2 of the running agents match" in output and "cart on the simulator" in output
    assert "0 of the running" in run_command("queue", "add", "stop", "-m", "tabletop", "--backend", "ros")[1]
    run_command("queue", "add", "stop", "-m", "tabletop")
    assert (cart.stopped, tabletop.stopped) == (False, True)
    assert len(list(home.glob("agents/*"))) == 2 and stat.S_IMODE((home / "agents").stat().st_mode) == 0o700


def test_run_goal_with_schedule_is_stored_and_can_be_cancelled_offline(site, monkeypatch):
    monkeypatch.setattr(Agent, "planner", GoalPlanner(site.manifest))
    code, output = run_command("run", "yearly kitchen", "-m", site.manifest)
    assert code == 0 and "Schedule: " in output and "stored as mission 1" in output and "✓" not in output
    assert "No agent is listening" in run_command("queue", "list")[1]
    offline = ["--offline", "-m", site.manifest, "--backend", "sim"]
    assert "Mission 1 (scheduled): yearly kitchen" in run_command("queue", "list", *offline)[1]
    assert "Mission 1 (cancelled)" in run_command("queue", "cancel", 1, *offline)[1]


def test_plan_with_schedule_reports_it(site, monkeypatch, capfd):
    monkeypatch.setattr(Agent, "planner", GoalPlanner(site.manifest))
    code, output = run_command("plan", "yearly kitchen", "-m", site.manifest, "--json")
    assert code == 0 and "Schedule: At 00:00" in output
    assert json.loads(capfd.readouterr().out)["cron"] == NEW_YEAR


@pytest.mark.parametrize(
    ("goal", "expected_code", "expected_text"),
    [("yearly kitchen", 2, "holds no schedule"), ("where?", 4, "a question"), ("remember sink", 4, "'sink'")],
)
def test_plan_output_for_goal_with_no_immediate_tree_fails(site, monkeypatch, goal, expected_code, expected_text):
    monkeypatch.setattr(Agent, "planner", GoalPlanner(site.manifest))
    code, output = run_command("plan", goal, "-m", site.manifest, "-o", path := site.manifest.with_name("plan.yaml"))
    assert (code, path.exists()) == (expected_code, False) and expected_text in output


def test_cancel_with_faulty_manifest_reaches_its_agent(site, start_agent):
    agent = start_agent(site.manifest)
    agent.submit(tree="home.yaml", cron=NEW_YEAR)
    site.manifest.write_text("skills: [")
    assert (run_command("queue", "cancel", 1, "-m", site.manifest.name)[0], agent.missions()) == (0, [])


def test_add_tree_during_deferred_reload_uses_the_new_waypoint(site, start_agent, wait_until):
    agent = start_agent(site.manifest)
    agent.pause()
    task = agent.start_tree("home.yaml")
    append_text(site.waypoints, "moon: {pose: {x: 1, y: 1}}")
    assert agent.reload() == "deferred"
    assert run_command("queue", "add", "--tree", "moon.yaml")[0] == 0
    agent.resume()
    wait_until(lambda: not agent.missions())
    assert task.result().ok and list_destinations(agent.robot) == ["home", "moon"]


def test_replan_with_schedule_does_not_run_at_once(site, monkeypatch):
    planner = GoalPlanner(site.manifest)
    plan_goal = planner.plan_goal

    def plan_for_later(request, *arguments):
        return plan_goal(replace(request, goal="yearly home") if request.attempts else request, *arguments)

    monkeypatch.setattr(planner, "plan_goal", plan_for_later)
    with Agent(site.manifest, model=planner, fail={"go_to": 1}) as agent:
        result = agent.run("kitchen")
    assert (result.status, [call.args["waypoint"] for call in result.calls]) == ("failed", ["kitchen"])
