"""`bt-agent run --backend ros` against servers in another process."""

import json
import re

import pytest
from std_msgs.msg import Float64, String

from bt_agent.robots.ros.node_handle import LATCHED

CUP_BESIDE_LAPTOP = """
sequence:
  - {detect_object: {label: laptop}, as: laptop}
  - {detect_object: {label: cup, color: red}, as: cup}
  - fallback:
      - pick: {object_id: $cup.object_id}
      - pick: {object_id: $cup.object_id, grasp_hint: side}
  - place: {reference_object_id: $laptop.object_id, relation: right_of}
"""


@pytest.fixture
def run_tree(command_line, tmp_path):
    def run_tree(text, manifest):
        (tmp_path / "tree.yaml").write_text(text)
        return command_line("run", "--tree", tmp_path / "tree.yaml", "-m", manifest, "--backend", "ros", "--json")

    return run_tree


def assert_cup_right_of_laptop(process, peer):
    assert process.returncode == 0, process.stdout + process.stderr
    calls = json.loads(process.stdout)["calls"]
    assert [call["outcome"] for call in calls if call["skill"] == "pick"] == ["failed", "succeeded"]
    ground_truths = peer.collect_messages(String, "/sim/world", LATCHED)
    objects = json.loads(peer.wait_until(lambda: ground_truths)[-1].data)["world"]["objects"]
    (cup,) = (item for item in objects if (item["label"], item["color"]) == ("cup", "red"))
    (laptop,) = (item for item in objects if item["label"] == "laptop")
    assert cup["relations"][laptop["id"]] == "right_of"


def test_fallback_after_missed_grasp_places_cup(ros_sim, run_tree, peer):
    ros_sim("tabletop", "--fail", "pick:1")
    assert_cup_right_of_laptop(run_tree(CUP_BESIDE_LAPTOP, "tabletop"), peer)


@pytest.mark.model
@pytest.mark.timeout(900)
def test_natural_language_goal_after_missed_grasp_places_cup(ros_sim, command_line, peer):
    ros_sim("tabletop", "--fail", "pick:1")
    goal = "Pick up the red cup and put it to the right of the laptop"
    process = command_line("run", goal, "-m", "tabletop", "--backend", "ros", "--yes", "--json")
    assert_cup_right_of_laptop(process, peer)


def test_setpoint_subscriber_receives_only_valid_ramp(peer, run_tree):
    speeds = peer.collect_messages(Float64, "/r80/cmd/speed")

    def run_ramp(*values):
        return run_tree(json.dumps({"sequence": [{"set_speed": {"value": value}} for value in values]}), "r80")

    assert run_ramp(0.3, 0.6, 0.9).returncode == 3
    assert run_ramp(0.5).returncode == 3
    assert run_ramp(0.3, 0.6, 0.8, 0.5, 0.2, 0).returncode == 0
    peer.wait_until(lambda: len(speeds) >= 6)
    assert [message.data for message in speeds] == [0.3, 0.6, 0.8, 0.5, 0.2, 0]


def test_drafted_manifest_until_enabled_allows_no_call(ros_sim, peer, command_line, run_tree, tmp_path):
    from geometry_msgs.msg import Twist

    sim = ros_sim("tabletop")
    peer.collect_messages(Twist, "/base/drive")
    peer.collect_messages(Float64, "/lamp/brightness")
    manifest = tmp_path / "robot.yaml"
    assert command_line("manifest", "init", "-o", manifest).returncode == 0
    draft = manifest.read_text()
    assert re.search(r"# /base/drive \(geometry_msgs/msg/Twist\): raw velocity", draft)
    assert "allows nothing" in command_line("manifest", "check", manifest).stderr

    manifest.write_text(enabled := re.sub(r"(?m)^#  ", "  ", draft))
    assert "min is blank" in command_line("manifest", "check", manifest).stderr

    limits = {"frame": "base_link", "x": "[0, 1]", "y": "[-1, 1]", "workspace": "work_area", "min": 0, "initial": 0}
    manifest.write_text(
        re.sub(
            r"\b(frame|x|y|workspace|min|max|max_delta|initial|on_stop|max_age|timeout):(?: (?=[,}])|(?=\n))",
            lambda blank: f"{blank[1]}: {limits.get(blank[1], 10)}",
            enabled,
        )
    )
    process = run_tree("sequence: [navigate_to: {location: shelf}, set_brightness: {value: 3}]", manifest)
    assert process.returncode == 0, process.stdout + process.stderr
    sim.wait_for("navigate_to succeeded")


def test_manifest_check_against_graph_reports_wrong_type_and_field(ros_sim, command_line, tmp_path):
    ros_sim("tabletop")
    (manifest := tmp_path / "robot.yaml").write_text(
        """state: {ready: {type: number, topic: /arm/ready}}
skills:
  - {name: fine, interface: {type: service, name: /skills/stop}}
  - {name: typo, interface: {type: action, name: /skills/move_to, request: {target_pose.pose.positon.x: 1}}}
"""
    )
    process = command_line("manifest", "check", manifest, "--backend", "ros", "--json")
    errors = {
        it["line"]: it["message"] for it in json.loads(process.stdout)["diagnostics"] if it["severity"] == "error"
    }
    assert process.returncode == 3
    assert errors.keys() == {1, 4}
    assert "bool cannot be read as the type number" in errors[1]
    assert "did you mean position" in errors[4]
