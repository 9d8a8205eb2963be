"""The contract of every ROS back end, tested against `bt-agent sim` in another process."""

import threading
import time
from uuid import uuid4

import pytest
from std_msgs.msg import Float64

from bt_agent.agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.robots.protocol import Accepted, Ended, Feedback, Lost, Reading
from bt_agent.robots.ros.node_handle import LATCHED

TABLETOP = load_manifest("tabletop")
UNTYPED = """
types:
  place: {dock: {pose: {x: 1, y: 2}}, hall: {pose: {x: 3, y: 4}}}
state:
  at: {type: place, initial: dock, topic: /at}
  lit: {type: boolean, per: place, initial: false, topic: "/lit/{member}"}
  where: {type: pose, initial: {x: 1, y: 2, yaw: 0.5, frame: map}, topic: /where}
skills:
  - {name: go, input_schema: {to: place}, effects: {at: $to}, interface: {type: action, name: /do, encoding: json}}
  - name: count
    output_schema: {found: {type: list, items: integer, example: [1, 2]}}
    interface: {type: action, name: /do, encoding: json}
  - {name: light, input_schema: {at: place}, effects: {"lit[$at]": true}, interface: {type: service, name: /light}}
  - {name: say, input_schema: {text: string}, interface: {type: topic, name: /say}}
  - name: aim
    input_schema: {at: place}
    interface: {type: topic, name: /aim, ros_type: geometry_msgs/PoseStamped}
"""


def test_typed_calls_report_feedback_failure_details_and_cancellation(ros_sim, create_harness):
    ros_sim("tabletop", "--fail", "pick:1")
    harness = create_harness(TABLETOP)
    assert harness.find_missing() == []
    assert harness.wait_for_event(Reading, key="arm_ready").value is True

    cup = harness.call_skill("detect_object", label="cup", color="red")
    assert cup.outcome == "succeeded"
    assert cup.outputs["pose"]["frame"] == "base_link"
    assert harness.call_skill("detect_object", label="unicorn").outcome == "failed"

    missed = harness.call_skill("pick", object_id=cup.outputs["object_id"], grasp_hint="top")
    assert (missed.outcome, missed.failure.code) == ("failed", "grasp_missed")
    assert missed.failure.stage and missed.failure.suggested_recoveries
    assert harness.find_events(Accepted, goal=missed.goal)
    assert len({event.stage for event in harness.find_events(Feedback, goal=missed.goal)}) > 1

    kept, cancelled = (
        harness.send_goal("move_to", target_pose={"x": 0.4, "y": 0}),
        harness.send_goal("move_to", target_pose=cup.outputs["pose"]),
    )
    harness.cancel_goal(cancelled, "move_to")
    harness.cancel_goal(cancelled, "move_to")
    assert harness.wait_for_event(Ended, goal=cancelled).outcome == "cancelled"
    assert harness.wait_for_event(Ended, goal=kept).outcome == "succeeded"

    assert harness.call_skill("navigate_to", location="moon").failure.code == "rejected"


def test_untyped_skills_in_namespace_use_graph_types_and_json(ros_sim, create_harness, tmp_path):
    (tmp_path / "robot.yaml").write_text(UNTYPED)
    sim = ros_sim(tmp_path / "robot.yaml", "--namespace", "one", "--fail", "count:1")
    harness = create_harness(load_manifest(tmp_path / "robot.yaml"), namespace="one")
    assert harness.find_missing() == []
    expected_pose = {"x": 1, "y": 2, "z": 0, "roll": 0, "pitch": 0, "yaw": 0.5, "frame": "map"}
    assert harness.wait_for_event(Reading, key="where").value == pytest.approx(expected_pose)

    assert harness.call_skill("go", to="hall").outcome == "succeeded"
    harness.wait_for_event(Reading, key="at", value="hall")
    assert harness.call_skill("light", at="hall").outcome == "succeeded"
    harness.wait_for_event(Reading, key="lit['hall']", value=True)
    assert not harness.find_events(Reading, key="lit['dock']", value=True)

    failure = harness.call_skill("count").failure
    assert (failure.code, failure.stage) == ("injected_failure", "working")
    assert harness.call_skill("count").outputs == {"found": [1, 2]}

    harness.call_skill("say", text="héllo")
    harness.call_skill("aim", at="hall")
    sim.wait_for("say started with {text: 'héllo'}")
    sim.wait_for("aim started with {at: 'hall'}")


def test_calls_servers_missing_fail_with_interface_name(create_harness):
    harness = create_harness(TABLETOP)
    (error,) = harness.find_missing("pick", timeout=0.1)
    assert "/skills/pick" in error
    cancelled_goal, expired_goal = harness.send_goal("pick", object_id="a"), harness.send_goal("stop")
    harness.cancel_goal(cancelled_goal, "pick")
    assert harness.wait_for_event(Ended, goal=cancelled_goal).outcome == "cancelled"
    assert "/skills/stop" in harness.wait_for_event(Ended, goal=expired_goal, outcome="failed").failure.message

    harness.robot.poll(harness.robot.now() + 1)  # rosbridge may still report that `stop` has no server.
    threading.Timer(0.05, harness.robot.wake).start()
    assert harness.robot.poll(None) == []


def test_find_missing_wrong_type_or_field_names_it(ros_sim, create_harness):
    ros_sim("tabletop")
    document = """
    skills:
      - {name: a, interface: {type: action, name: /skills/pick, request: {objet_id: x}}}
      - {name: b, interface: {type: action, name: /skills/place, ros_type: bt_agent_interfaces/action/Pick}}
      - {name: c, interface: {type: service, name: /skills/stop, ros_type: absent_msgs/srv/Stop}}
    """
    errors = sorted(create_harness(parse_manifest(parse_document(document))).find_missing())
    assert "did you mean object_id" in errors[0]
    assert "bt_agent_interfaces/action/Place" in errors[1]
    assert "absent_msgs" in errors[2]


def test_goal_server_killed_is_lost_then_finalised_on_restart(ros_sim, create_harness):
    sim = ros_sim("tabletop")
    harness = create_harness(TABLETOP)
    assert harness.find_missing("navigate_to") == []
    goal = harness.send_goal("navigate_to", location="shelf")
    harness.wait_for_event(Feedback, goal=goal, progress=pytest.approx(0.5, abs=0.2))
    sim.kill()
    killed_at = time.monotonic()
    assert "/skills/navigate_to" in harness.wait_for_event(Lost, goal=goal).reason
    assert time.monotonic() - killed_at < 10
    assert not harness.find_events(Ended, goal=goal)

    ros_sim("tabletop")
    assert harness.wait_for_event(Ended, goal=goal).failure.code == "unknown_goal"
    harness.cancel_goal(unknown_goal := uuid4(), "navigate_to")
    assert harness.wait_for_event(Ended, goal=unknown_goal).outcome == "failed"


def test_setpoint_latched_and_volatile_subscribers_reaches_latched(peer):
    manifest = load_manifest("r80")
    topic = manifest.capabilities["set_speed"].topic
    peer.collect_messages(Float64, topic)
    with Agent(manifest, backend="ros") as agent:
        assert peer.wait_for_result(agent.start_tree({"set_speed": {"value": 0.1}}).future).ok
        messages = peer.collect_messages(Float64, topic, LATCHED)
        peer.wait_until(
            lambda: peer.wait_for_result(agent.start_tree({"set_speed": {"value": 0.2}}).future).ok and messages
        )
