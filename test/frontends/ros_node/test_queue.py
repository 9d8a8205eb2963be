"""The queue and questions on a node, through its services and `bt-agent queue`, judged by a simulator's log."""

import json

from bt_agent_interfaces.msg import Mission
from bt_agent_interfaces.srv import AskQuestion, ListMissions, SelectMission, SubmitMission
from std_msgs.msg import String
from std_srvs.srv import Trigger

from bt_agent.robots.ros.node_handle import LATCHED
from test.support.goal_planner import ANSWER, QUESTION
from test.support.site_files import SiteFiles

NODE_MAIN = """
from bt_agent.frontends.cli import main
from bt_agent.frontends.ros_node import node
from test.support.goal_planner import GoalPlanner
agent = node.Agent
node.Agent = lambda manifest, **options: agent(manifest, **options | {"model": GoalPlanner(manifest)})
main()
"""


def test_queue_through_services_and_command_line_is_one_queue(ros_sim, spawn, peer, command_line, tmp_path):
    site = SiteFiles(tmp_path)
    node = spawn("-c", NODE_MAIN, "node", "--ros-args", "-p", f"manifest:={site.manifest}")
    sim = ros_sim(site.manifest)
    statuses, changes = (
        peer.collect_messages(String, "/bt_agent/status", LATCHED),
        peer.collect_messages(Mission, "/bt_agent/missions"),
    )

    def call_service(service_type, name, **fields):
        return peer.call(service_type, f"/bt_agent/{name}", **fields)

    def wait_for_proposal():
        return peer.wait_until(lambda: statuses and (status := json.loads(statuses[-1].data))["proposal"] and status)

    def wait_for_change(mission_id, status):
        return peer.wait_until(lambda: [each for each in changes if (each.id, each.status) == (mission_id, status)])[0]

    def run_queue_command(*arguments):
        return json.loads(command_line("queue", *arguments, "--json").stdout)

    node.wait_for("Ready")
    peer.wait_until(lambda: statuses)
    goal_id = call_service(SubmitMission, "submit_mission", goal="kitchen", requested_by="ann").mission.id
    status = wait_for_proposal()
    assert (status["mission"], status["queue_length"]) == (goal_id, 1) and "kitchen" in status["plan"]
    answer = call_service(AskQuestion, "ask", question="Where are you?")
    assert (answer.success, answer.message, answer.sources) == (True, ANSWER, ["the robot's state"])
    assert "started" not in sim.output
    assert call_service(Trigger, "approve").success
    sim.wait_for("go_to started")

    assert call_service(Trigger, "stop").success
    assert "ann" in wait_for_change(goal_id, "held").requested_by
    (tmp_path / "home.yaml").write_text("inputs: {to: waypoint}\nroot: {go_to: {waypoint: $to}}")
    added = run_queue_command("add", "--tree", tmp_path / "home.yaml", "--input", "to=home", "--priority", "3")
    assert added["stopped"] and added["mission"]["status"] == "queued"
    unclear_id = call_service(SubmitMission, "submit_mission", goal="somewhere").mission.id
    listed_ids = [mission.id for mission in call_service(ListMissions, "list_missions").missions]
    assert listed_ids == [added["mission"]["id"], unclear_id, goal_id]
    assert listed_ids == [mission["id"] for mission in run_queue_command("list")["missions"]]
    assert call_service(SelectMission, "cancel_mission", id=added["mission"]["id"]).mission.status == "cancelled"
    assert call_service(Trigger, "reset").success
    assert wait_for_change(unclear_id, "held").reason == QUESTION
    assert sim.output.count("go_to started") == 1

    assert call_service(SelectMission, "release_mission", id=goal_id).success
    sim.wait_for("go_to started", times=2)
    assert call_service(SelectMission, "cancel_mission", id=goal_id).success
    sim.wait_for("go_to cancelled", times=2)
    wait_for_change(goal_id, "cancelled")

    schedule_id = call_service(SubmitMission, "submit_mission", goal="yearly home").mission.id
    assert "January" in wait_for_proposal()["schedule"]
    assert call_service(Trigger, "approve").success
    assert "-01-01T00:00" in wait_for_change(schedule_id, "scheduled").start_at

    for response, expected_text in [
        (call_service(SubmitMission, "submit_mission"), "exactly one"),
        (call_service(SubmitMission, "submit_mission", goal="home", priority=2**31 - 1), "priority"),
        (call_service(SubmitMission, "submit_mission", tree_json='{"fly": {}}'), "unknown_skill"),
        (call_service(SelectMission, "release_mission", id="99"), "'99'"),
        (call_service(AskQuestion, "ask"), "0 characters"),
    ]:
        assert not response.success and expected_text in response.message
    node.close()
    assert sim.output.count("go_to started") == 2 and "Traceback" not in node.output
    assert "No agent is listening" in run_queue_command("list")["error"]
