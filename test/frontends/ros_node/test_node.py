"""The agent's node in a subprocess, driven through its ROS interfaces."""

import json
import shutil
import signal

import pytest
from action_msgs.msg import GoalStatus
from bt_agent_interfaces.action import RunGoal
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.action import ActionClient
from std_msgs.msg import String
from std_srvs.srv import Trigger

from bt_agent.bundled import get_bundled_directory
from bt_agent.robots.ros.node_handle import LATCHED
from test.support.scripted_answers import format_answer

LONG_TREE = json.dumps({"repeat": {"times": 50, "do": {"navigate_to": {"location": "shelf"}}}})

# These tests cover approval, not planning, so the model's responses are scripted.
SCRIPTED_MODEL_MAIN = """
import os
from langchain_core.language_models import FakeListChatModel
from bt_agent.frontends.cli import main
from bt_agent.frontends.ros_node import node
agent, model = node.Agent, FakeListChatModel(responses=os.environ["PLANS"].split(";"))
node.Agent = lambda *arguments, **options: agent(*arguments, **options | {"model": model})
main()
"""


@pytest.fixture
def start_node(spawn, ros_domain):
    def start_node(plans='navigate_to("shelf")', **parameters):
        settings = [argument for name, value in parameters.items() for argument in ("-p", f"{name}:={value}")]
        return spawn("-c", SCRIPTED_MODEL_MAIN, "node", "--ros-args", *settings, env={"PLANS": plans})

    return start_node


@pytest.fixture
def wait_for_stage(peer):
    statuses = peer.collect_messages(String, "/bt_agent/status", LATCHED)
    return lambda name: peer.wait_until(
        lambda: statuses and (status := json.loads(statuses[-1].data))["stage"] == name and status
    )


def call_trigger(peer, name):
    return peer.call(Trigger, f"/bt_agent/{name}").success


def test_node_plan_without_auto_approve_waits_for_approval(ros_sim, start_node, peer, wait_for_stage):
    sim = ros_sim("tabletop")
    node = start_node(manifest="tabletop", goal="Go to the shelf", keep_running="true")
    assert "navigate_to" in wait_for_stage("awaiting_approval")["plan"]
    node.wait_for("navigate_to")
    assert call_trigger(peer, "reject")
    assert wait_for_stage("idle")["result"] == "refused"
    assert not call_trigger(peer, "approve")
    assert "started" not in sim.output

    peer.publish("/bt_agent/goal", String(data="Go to the shelf"))
    wait_for_stage("awaiting_approval")
    assert call_trigger(peer, "approve")
    assert wait_for_stage("idle")["result"] == "succeeded"
    assert "navigate_to succeeded" in sim.output


def test_approval_of_replaced_proposal_is_refused(ros_sim, start_node, peer, wait_for_stage):
    sim = ros_sim("tabletop")
    node = start_node('navigate_to("shelf");navigate_to("dock")', manifest="tabletop")
    client = ActionClient(peer.node, RunGoal, "/bt_agent/run_goal")
    wait_for_stage("idle")
    assert client.wait_for_server(30)

    def replace_proposal():
        """Return the statuses of a plan to the shelf and of the plan to the dock that replaces it."""
        handle = peer.wait_for_result(client.send_goal_async(RunGoal.Goal(goal="Go to the shelf")))
        replaced = wait_for_stage("awaiting_approval")
        handle.cancel_goal_async()
        wait_for_stage("idle")
        client.send_goal_async(RunGoal.Goal(goal="Go to the dock"))
        return replaced, wait_for_stage("awaiting_approval")

    replaced, waiting = replace_proposal()
    assert not call_trigger(peer, "approve")
    peer.publish("/bt_agent/approve", String(data=replaced["proposal"]))
    node.wait_for(f"Cannot approve proposal '{replaced['proposal']}'")
    assert "started" not in sim.output
    peer.publish("/bt_agent/reject", String(data=waiting["proposal"]))
    assert wait_for_stage("idle")["result"] == "refused"

    _, waiting = replace_proposal()
    peer.publish("/bt_agent/approve", String(data=waiting["proposal"]))
    assert wait_for_stage("idle")["result"] == "succeeded"
    assert sim.output.count("navigate_to started") == 1 and "shelf" not in sim.output


def test_run_goal_action_and_controls_set_expected_statuses(ros_sim, start_node, peer, wait_for_stage):
    sim = ros_sim("tabletop")
    node = start_node(manifest="tabletop")
    client = ActionClient(peer.node, RunGoal, "/bt_agent/run_goal")
    wait_for_stage("idle")
    assert client.wait_for_server(30)
    feedback = []

    def send_goal(**goal):
        return peer.wait_for_result(client.send_goal_async(RunGoal.Goal(**goal), feedback.append))

    def wait_for_statuses(handle):
        response = peer.wait_for_result(handle.get_result_async())
        return response.status, response.result.status

    status = peer.wait_for_result(send_goal(tree_json='{"check_status": {}}').get_result_async()).result
    assert json.loads(status.run_json)["calls"][0]["outcome"] == "succeeded"
    assert wait_for_statuses(send_goal(tree_json='{"fly": {}}')) == (GoalStatus.STATUS_ABORTED, "rejected")
    assert wait_for_statuses(send_goal(tree_json="{")) == (GoalStatus.STATUS_ABORTED, "rejected")
    assert wait_for_statuses(send_goal()) == (GoalStatus.STATUS_ABORTED, "refused")

    running = send_goal(tree_json=LONG_TREE)
    peer.wait_until(lambda: any("navigate_to" in message.feedback.message for message in feedback))
    assert wait_for_statuses(send_goal(tree_json=LONG_TREE)) == (GoalStatus.STATUS_ABORTED, "refused")
    assert call_trigger(peer, "pause")
    wait_for_stage("paused")
    assert call_trigger(peer, "resume")
    wait_for_stage("running")
    running.cancel_goal_async()
    assert wait_for_statuses(running) == (GoalStatus.STATUS_CANCELED, "stopped")

    running = send_goal(tree_json=LONG_TREE)
    peer.publish("/bt_agent/goal", String(data="Stop!"))
    assert wait_for_statuses(running) == (GoalStatus.STATUS_ABORTED, "stopped")
    wait_for_stage("stopped")
    assert wait_for_statuses(send_goal(tree_json=LONG_TREE))[1] == "stopped"
    assert call_trigger(peer, "reset")

    running = send_goal(tree_json=LONG_TREE)
    result = running.get_result_async()
    wait_for_stage("running")
    node.send_signal(signal.SIGTERM)
    assert peer.wait_for_result(result).result.status == "stopped"
    assert node.wait(20) == 0
    assert "navigate_to cancelled" in sim.output
    assert sim.output.count("navigate_to started") == sim.output.count("navigate_to") / 2
    assert "Traceback" not in node.output


def test_node_invalid_parameter_exits_2_with_its_name(start_node):
    node = start_node(manifest="tabletop", auto_approve="perhaps")
    assert node.wait(60) == 2
    assert "Parameter auto_approve" in node.output


@pytest.fixture
def ros2_launch(spawn, ros_domain):
    if not (ros2 := shutil.which("ros2")):
        pytest.skip("ros2 launch comes only with a ROS install")
    return lambda file, *arguments: spawn(ros2, "launch", get_bundled_directory("launch") / file, *arguments)


def test_demo_launch_starts_robot_and_agent_in_own_namespace(ros2_launch):
    launch = ros2_launch("demo.launch.py", "model:=local:/no/model")
    launch.wait_for("Goals go to /bt_agent_demo/bt_agent/goal")
    launch.wait_for("under /bt_agent_demo")
    launch.send_signal(signal.SIGINT)
    assert launch.wait(60) == 0


def test_agent_launch_with_tree_runs_it(ros2_launch, ros_sim, tmp_path):
    sim = ros_sim("tabletop", "--namespace", "left")
    (tmp_path / "tree.yaml").write_text("navigate_to: {location: dock}")
    arguments = "manifest:=tabletop", "namespace:=left", f"tree:={tmp_path / 'tree.yaml'}"
    launch = ros2_launch("agent.launch.py", *arguments)
    assert launch.wait(60) == 0
    assert "navigate_to succeeded" in sim.output, launch.output


def test_stop_with_frozen_robot_reports_unconfirmed_and_outlives_a_restart(
    ros_sim, start_node, peer, wait_for_stage, rover_manifest, exit_stack
):
    sim = ros_sim(rover_manifest)
    exit_stack.callback(sim.send_signal, signal.SIGCONT)
    node = start_node(manifest=rover_manifest)
    client = ActionClient(peer.node, RunGoal, "/bt_agent/run_goal")
    assert client.wait_for_server(30)
    tree = {"repeat": {"times": 50, "do": {"drive": {}}}}
    handle = peer.wait_for_result(client.send_goal_async(RunGoal.Goal(tree_json=json.dumps(tree))))
    sim.wait_for("drive started")
    sim.send_signal(signal.SIGSTOP)
    handle.cancel_goal_async()
    assert peer.wait_for_result(handle.get_result_async()).status == GoalStatus.STATUS_ABORTED
    assert wait_for_stage("idle")["unconfirmed_skills"] == ["drive"]
    node.wait_for("The robot may still be moving")
    diagnostics = peer.collect_messages(DiagnosticArray, "/diagnostics")
    levels = {status.name: status.level for status in peer.wait_until(lambda: diagnostics)[-1].status}
    assert (levels["bt_agent: motion"], levels["bt_agent: stop"]) == (DiagnosticStatus.ERROR, DiagnosticStatus.OK)
    sim.send_signal(signal.SIGCONT)
    node.wait_for("No longer unconfirmed: drive.")

    client.send_goal_async(RunGoal.Goal(tree_json=json.dumps(tree)))
    assert wait_for_stage("running")["unconfirmed_skills"] == []
    peer.publish("/bt_agent/goal", String(data="stop driving"))
    wait_for_stage("stopped")
    node.close()
    call_count = sim.output.count("drive started")
    (tree_path := rover_manifest.with_name("tree.json")).write_text(json.dumps(tree))
    node = start_node(manifest=rover_manifest, tree=tree_path)
    node.wait_for("The agent is stopped (the goal was to stop)")
    assert node.wait(30) != 0 and sim.output.count("drive started") == call_count


def test_undelivered_stop_value_while_idle_is_published_and_fails_the_exit(
    ros_sim, start_node, peer, wait_for_stage, tmp_path
):
    sim = ros_sim("r80")
    (tree_path := tmp_path / "tree.yaml").write_text("set_speed: {value: 0.2}")
    node = start_node(manifest="r80", tree=tree_path, keep_running="true")
    node.wait_for("Succeeded: I set")
    sim.close()
    assert call_trigger(peer, "stop")
    node.wait_for("the stop value of the speed was not delivered")
    peer.wait_until(lambda: wait_for_stage("stopped")["unconfirmed_skills"] == ["set_speed"])
    node.terminate()
    assert node.wait(60) == 1


def test_run_goal_action_with_units_and_state_machine_reports_plain_numbers(ros_sim, start_node, peer, wait_for_stage):
    ros_sim("r80")
    start_node(manifest="r80")
    client = ActionClient(peer.node, RunGoal, "/bt_agent/run_goal")
    wait_for_stage("idle")
    assert client.wait_for_server(30)
    machine = {"initial": "cruise", "states": {"cruise": {"do": {"set_speed": {"value": "$speed"}}}}}
    tree = {"inputs": {"speed": {"type": "number", "units": "m/s"}}, "root": {"state_machine": machine}}
    goal = RunGoal.Goal(tree_json=json.dumps(tree), inputs_json='{"speed": "20 cm/s"}')
    result = peer.wait_for_result(peer.wait_for_result(client.send_goal_async(goal)).get_result_async()).result
    assert json.loads(result.run_json)["calls"][0]["args"] == {"value": 0.2}
    peer.wait_until(lambda: "state cruise: success → succeeded, failure → failed" in wait_for_stage("idle")["plan"])


def test_scenario_parameter_scripts_the_simulator(start_node, wait_for_stage, peer, tmp_path):
    scenario, tree = tmp_path / "scenario.yaml", tmp_path / "tree.yaml"
    scenario.write_text("outputs: {check_status: [{failure: {code: overheated, message: Too hot}}]}")
    tree.write_text("check_status: {}")
    start_node(manifest="tabletop", backend="sim", scenario=scenario, tree=tree, keep_running="true")
    peer.wait_until(lambda: "Too hot" in wait_for_stage("idle")["message"])
    start_node(manifest="tabletop", scenario=scenario).wait_for("scenario needs backend:=sim")


def test_node_with_fallback_model_shows_ignored_parts_and_remembered_plan(
    spawn, scripted_endpoint, peer, wait_for_stage
):
    goal = "Set the speed to 0.2 and sing"
    scripted_endpoint.answers["second"] = format_answer("set_speed(0.2)", ignored=["sing\nloudly"])
    parameters = {"manifest": "r80", "backend": "sim", "goal": goal, "keep_running": "true", "model": "openai:first"}
    parameters |= {"fallback_model": "openai:second", "model_options": "temperature=0.5 seed=1"}
    settings = [argument for name, value in parameters.items() for argument in ("-p", f"{name}:={value}")]
    node = spawn("-m", "bt_agent", "node", "--ros-args", *settings)
    status = wait_for_stage("awaiting_approval")
    assert (status["ignored"], status["remembered"]) == (["sing loudly"], False)
    assert scripted_endpoint.requests[0]["temperature"] == 0.5
    node.wait_for('serves: "sing loudly". To run it')
    assert call_trigger(peer, "approve")
    assert wait_for_stage("idle")["result"] == "succeeded"
    peer.publish("/bt_agent/goal", String(data=goal))
    assert wait_for_stage("awaiting_approval")["remembered"]
    node.wait_for("Remembered from an earlier approved run")
