"""`Agent.reload` on the simulator."""

import json
import random
import time

import pytest
from typer.testing import CliRunner

from bt_agent.diagnostics import AgentError
from bt_agent.frontends.cli import app
from bt_agent.robots.protocol import Ended, Lost
from bt_agent.tasks.approval import ApprovalBroker
from bt_agent.tasks.model_settings import ModelSettings
from bt_agent.tasks.site.reloader import OUTDATED_REASON
from test.support.scripted_answers import format_answer
from test.support.site_files import MANIFEST, append_text, replace_text

LAB = "lab: {pose: {x: -2, y: 1}}\n"
BEEP = "  - {name: beep, interface: {type: service, name: /beep, encoding: json}}\n"
RULE = "rules: [{always: speed == 0 or not person}]\n"


def list_calls(agent):
    return [(call.skill.name, *call.args.values()) for call in agent.robot.call_log]


def test_reload_applies_waypoints_skills_and_library(site, open_agent, tmp_path):
    (library := tmp_path / "trees").mkdir()
    agent = open_agent(library=library)
    assert agent.reload() == "unchanged"
    append_text(site.waypoints, LAB)
    append_text(site.manifest, BEEP)
    (library / "visit.yaml").write_text("name: visit\nroot: {sequence: [{go_to: {waypoint: lab}}, {beep: {}}]}")
    assert agent.reload() == "applied"
    result = agent.call("visit")
    assert list_calls(agent) == [("go_to", "lab"), ("beep",)]
    site.waypoints.unlink()
    assert CliRunner().invoke(app, ["trace", result.trace, "--replay"]).exit_code == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("timeout: 60", "timeout: soon", r"cart.yaml:19: error \[syntax\] timeout should be a number"),
        ("robot: cart", "robot: truck", "robot changed from cart to truck, which needs a restart"),
    ],
)
def test_reload_of_faulty_edit_keeps_previous_version(site, open_agent, old, new, message):
    agent, events = open_agent(), []
    agent.add_reload_listener(events.append)
    replace_text(site.manifest, old, new)
    for _ in range(2):
        with pytest.raises(AgentError, match=message):
            agent.reload()
    assert agent.reload_error in events[0].message
    assert agent.call("go_to", {"waypoint": "kitchen"}).ok
    site.manifest.write_text(MANIFEST)
    assert (agent.reload(), agent.reload_error) == ("unchanged", None)
    assert [event.status for event in events] == ["failed", "applied"]


def test_reload_during_task_applies_after_it(site, open_agent, wait_until):
    agent = open_agent()
    agent.pause()
    task = agent.start_tree({"go_to": {"waypoint": "kitchen"}})
    wait_until(lambda: task.is_executing)
    replace_text(site.waypoints, "kitchen", "canteen")
    assert agent.reload() == "deferred"
    agent.resume()
    assert task.result().ok
    assert "at" not in agent.state()
    assert agent.call("go_to", {"waypoint": "canteen"}).ok


def test_interrupting_task_runs_and_replays_under_deferred_version(site, open_agent, wait_until):
    agent = open_agent(real_time=True)
    first_task = agent.start_tree({"wait": 60})
    wait_until(lambda: first_task.is_executing)
    append_text(site.waypoints, LAB)
    assert agent.reload() == "deferred"
    result = agent.start_tree({"go_to": {"waypoint": "lab"}}, interrupt=True).result()
    assert result.ok
    assert CliRunner().invoke(app, ["trace", result.trace, "--replay"]).exit_code == 0


def test_reload_keeps_stop_latch_and_believed_state(site, open_agent):
    agent = open_agent()
    agent.call("go_to", {"waypoint": "kitchen"})
    agent.override_state("loaded", True)
    agent.stop("a spill")
    agent.wait_until_idle(10)
    append_text(site.waypoints, LAB)
    replace_text(site.manifest, "state:\n", "state:\n  lamp: {type: boolean, initial: true}\n")
    assert agent.reload() == "applied"
    assert agent.stop_reason == "a spill"
    assert agent.state() == {"at": "kitchen", "loaded": True, "lamp": True, "person": False, "speed": 0}


@pytest.mark.parametrize(("edit", "expected"), [(("timeout: 60", "timeout: 9"), 0.5), (("/speed", "/velocity"), 0)])
def test_resume_after_reload_restores_only_unchanged_setpoint(site, open_agent, edit, expected):
    agent = open_agent()
    agent.call("speed", {"value": 0.5})
    agent.pause()
    agent.wait_until_idle(10)
    replace_text(site.manifest, *edit)
    assert agent.reload() == "applied"
    assert (agent.paused, agent.robot.world.state["speed"]) == (True, 0)
    agent.resume()
    assert agent.call("go_to", {"waypoint": "home"}).ok
    assert agent.robot.world.state["speed"] == expected


def test_reload_with_violated_new_rule_stops_idle_robot(site, open_agent, wait_until):
    agent = open_agent(state={"person": True})
    agent.call("speed", {"value": 0.5})
    append_text(site.manifest, RULE)
    agent.reload()
    wait_until(lambda: list_calls(agent) == [("speed", 0.5), ("speed", 0)])


def test_reload_with_new_sensor_reads_it_before_next_task(site, open_agent):
    agent = open_agent()
    replace_text(site.manifest, "state:\n", "state:\n  battery: {type: number, initial: 0.8, topic: /battery}\n")
    append_text(site.manifest, "    preconditions: [battery > 0.5]\nrules: [{always: battery > 0.1}]\n")
    agent.reload()
    assert agent.call("go_to", {"waypoint": "home"}).ok
    assert list_calls(agent) == [("go_to", "home")]


def test_reload_that_changes_active_setpoint_waits_for_its_stop_value(site, open_agent):
    agent = open_agent()
    agent.call("speed", {"value": 0.5})
    replace_text(site.manifest, "/speed", "/velocity")
    with pytest.raises(AgentError, match="setpoint speed is stopped, while it is not at its stop value 0"):
        agent.reload()
    agent.call("speed", {"value": 0})
    assert [call.skill.interface.name for call in agent.robot.call_log] == ["/speed", "/speed"]
    assert (agent.manifest.capabilities["speed"].topic, agent.reload_error) == ("/velocity", None)


def test_reload_keeps_unconfirmed_goal_until_its_result(site, open_agent, wait_until):
    agent, goals = open_agent(), []
    robot, send_goal = agent.robot, agent.robot.send

    def lose_goal(goal, skill, args):
        if skill.name != "go_to":
            return send_goal(goal, skill, args)
        goals.append(goal)
        return robot._events.append(Lost(goal, "The server is silent."))

    robot.send = lose_goal
    assert agent.call("go_to", {"waypoint": "kitchen"}).unconfirmed
    replace_text(site.manifest, "/go_to", "/drive")
    with pytest.raises(AgentError, match="go_to, whose last call is not confirmed"):
        agent.reload()
    site.manifest.write_text(MANIFEST)
    replace_text(site.waypoints, "x: 2,", "x: 7,")
    assert (agent.reload(), agent.unconfirmed) == ("applied", ("go_to",))
    assert not agent.call("go_to", {"waypoint": "home"}).ok
    robot._events.append(Ended(goals[0], "succeeded"))
    robot.wake()
    wait_until(lambda: not agent.unconfirmed)
    assert (len(goals), "at" in agent.state()) == (1, False)  # It arrived at the previous pose of kitchen.


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("edit", "expected"),
    [(("home", "dock"), "kitchen"), (("kitchen", "canteen"), "unknown"), (("x: 2,", "x: 7,"), "unknown")],
)
def test_saved_state_after_waypoint_edit_keeps_what_still_holds(site, open_agent, restarts, edit, expected):
    agent = open_agent(is_real=True)
    agent.override_state("at", "kitchen")
    agent.override_state("loaded", True)
    replace_text(site.waypoints, *edit)
    if not restarts:
        agent.reload()
        assert agent.state().get("at", "unknown") == expected
    for _ in range(2):
        agent.close()
        agent = open_agent(is_real=True)
        assert (agent.state().get("at", "unknown"), agent.state()["loaded"]) == (expected, True)


def test_reload_with_changed_units_makes_believed_value_unknown(site, open_agent):
    replace_text(site.manifest, "state:\n", "state:\n  height: {type: number, units: cm, initial: 0}\n")
    agent = open_agent(state={"height": 40})
    replace_text(site.manifest, "units: cm", "units: mm")
    agent.reload()
    assert "height" not in agent.state()


def test_reload_withdraws_pending_proposal_only_if_its_fingerprint_changes(site, open_agent, wait_until, tmp_path):
    (library := tmp_path / "trees").mkdir()
    broker = ApprovalBroker()
    agent = open_agent(approve=broker.request_approval, library=library)
    task = agent.start_tree({"go_to": {"waypoint": "kitchen"}}, needs_approval=True)
    proposal = wait_until(lambda: broker.pending)
    (library / "rest.yaml").write_text("wait: 1")
    assert (agent.reload(), proposal.withdrawn.is_set()) == ("deferred", False)
    replace_text(site.waypoints, "x: 2,", "x: 7,")
    agent.reload()
    broker.submit_reply(proposal.id, True)
    assert (task.result().status, task.cancel_reason) == ("stopped", OUTDATED_REASON)
    assert (list_calls(agent), agent.stopped) == ([], False)


def test_reload_invalidates_approval_of_recurring_mission(site, open_agent, wait_until):
    proposals, clock = [], [time.time()]
    agent = open_agent(approve=lambda proposal: not proposals.append(proposal))
    agent.queue.set_clock(lambda: clock[0])
    agent.submit(tree={"go_to": {"waypoint": "kitchen"}}, cron="0 * * * *", needs_approval=True)

    def run_next_turn():
        call_count = len(list_calls(agent))
        wait_until(lambda: agent.missions()[0].status == "scheduled")
        clock[0] += 3600
        agent.queue.set_clock(lambda: clock[0])
        wait_until(lambda: len(list_calls(agent)) > call_count)
        return len(proposals)

    assert [run_next_turn(), run_next_turn()] == [1, 1]
    replace_text(site.waypoints, "x: 2,", "x: 7,")
    agent.reload()
    assert [run_next_turn(), run_next_turn()] == [2, 2]


def test_reload_keeps_model_and_forgets_goals(site, open_agent, scripted_endpoint):
    agent = open_agent(model="openai:test", approve=lambda _: True)
    scripted_endpoint.answers["test"] = format_answer('go_to("kitchen")')
    assert agent.run("go to the kitchen").ok
    model = agent.planner.model
    assert agent.list_remembered_goals() == ["go to the kitchen"]
    append_text(site.waypoints, LAB)
    agent.reload()
    assert agent.list_remembered_goals() == []
    scripted_endpoint.answers["test"] = format_answer('go_to("lab")')
    assert agent.run("go to the lab").ok
    assert (agent.planner.model, list_calls(agent)[-1]) == (model, ("go_to", "lab"))


def test_reload_during_creation_of_planner_updates_it(site, open_agent, scripted_endpoint, monkeypatch):
    agent, create_planner = open_agent(model="openai:test"), ModelSettings.create_planner

    def create_planner_after_reload(*arguments):
        append_text(site.waypoints, LAB)
        assert agent.reload() == "applied"
        return create_planner(*arguments)

    monkeypatch.setattr(ModelSettings, "create_planner", create_planner_after_reload)
    assert agent.planner.manifest is agent.manifest


def test_reload_imports_new_python_skill(site, open_agent, tmp_path):
    agent = open_agent()
    skill = "  - {{name: {0}, output_schema: {{n: integer}}, interface: {{type: python, name: 'cart_skills:{0}'}}}}\n"
    (module := tmp_path / "cart_skills.py").touch()
    for name, number in (("one", 1), ("two", 2)):
        append_text(module, f"def {name}(): return {{'n': {number}}}\n")
        append_text(site.manifest, skill.format(name))
        agent.reload()
        assert agent.call(name).calls[0].outputs == {"n": number}


def test_robot_after_random_edits_is_where_agent_believes(site, open_agent):
    generator, agent, poses = random.Random(0), open_agent(), {"home": 0}
    for _ in range(40):
        name = generator.choice("abc")
        if generator.random() < 0.3:
            poses.pop(name, None)
        else:
            poses[name] = generator.randint(-3, 3)
        site.waypoints.write_text(json.dumps({key: {"pose": {"x": x, "y": 0}} for key, x in poses.items()}))
        agent.reload()
        target = generator.choice("abc")
        if generator.random() < 0.6:
            assert agent.call("go_to", {"waypoint": target}).ok == (target in poses)
        if location := agent.state().get("at"):
            assert agent.look_up_transform("base_link", "map").to_pose()["x"] == poses[location]
