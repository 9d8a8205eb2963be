"""Each bundled tree, run in its robot's simulator."""

import pytest

from bt_agent import Agent
from bt_agent.bundled import get_bundled_directory
from bt_agent.manifest.loader import load_manifest
from bt_agent.planning.retrieval import find_compatibility_errors
from bt_agent.tree.library import load_library

ROBOTS = sorted({directory.name for directory in get_bundled_directory("trees").iterdir()} - {"common"})
INITIAL_STATES = {"put_down": {"holding": True}}


def run_library_tree(robot, tree, args, **options):
    with Agent(robot, **options) as agent:
        result = agent.call(tree, args)
    assert result.status == "succeeded", result.spoken_response
    return result


def get_first_arguments(result, skill):
    return [next(iter(call.args.values()), None) for call in result.calls if call.skill == skill]


@pytest.mark.parametrize("robot", ROBOTS)
def test_bundled_trees_are_compatible_and_their_examples_succeed(robot):
    manifest = load_manifest(robot)
    library = load_library(manifest)
    for name, tree in library.items():
        assert tree.description
        assert not find_compatibility_errors(tree, manifest, library)
        for example in tree.examples:
            if example.inputs:
                run_library_tree(manifest, name, example.inputs, state=INITIAL_STATES.get(name))


def test_fetch_with_closed_doors_and_failures_delivers_the_item():
    args = {"item": "soda", "source": "fridge", "destination": "pantry"}
    closed_doors = {"open.fridge": False, "open.pantry": False}
    result = run_library_tree(
        "household", "fetch", args, state=closed_doors, fail={"pick": 2, "navigate": 1, "place": 1}
    )
    assert {"category": "soda", "location": "pantry"} in result.world["objects"]
    assert get_first_arguments(result, "open") == ["pantry", "fridge"]


def test_search_stops_at_first_match_and_fails_without_one():
    result = run_library_tree("household", "search", {"item": "butter", "places": ["desk", "fridge", "pantry"]})
    assert get_first_arguments(result, "navigate") == ["desk", "fridge"]
    with Agent("household") as agent:
        assert agent.call("search", {"item": "butter", "places": ["desk"]}).status == "failed"


def test_patrol_with_two_rounds_visits_each_waypoint_twice():
    result = run_library_tree("nav2", "patrol", {"waypoints": ["office", "home"], "rounds": 2}, state={"docked": True})
    assert get_first_arguments(result, "go_to") == ["office", "home"] * 2


def test_follow_waypoints_ends_at_last_waypoint_and_is_not_sent_empty():
    result = run_library_tree("nav2", "follow_waypoints", {"waypoints": ["office", "kitchen"]})
    assert (result.state["at"], result.state["base_pose"]["x"]) == ("kitchen", 2)
    with Agent("nav2") as agent:
        assert agent.call("follow_waypoints", {"waypoints": []}).calls == ()


@pytest.mark.parametrize(
    ("angle", "expected_skills"), [(0, ["go_to_pose", "spin", "back_up"]), (3.14, ["go_to_pose", "spin"])]
)
def test_back_up_is_sent_only_away_from_stairs(angle, expected_skills):
    steps = [{"go_to_pose": {"pose": {"x": 2.5, "y": 4}}}, {"spin": {"angle": angle}}, {"back_up": {"distance": 0.8}}]
    with Agent("nav2") as agent:
        result = agent.run_tree({"sequence": steps})
    assert [call.skill for call in result.calls] == expected_skills


def test_moveit_trees_with_no_detection_or_full_gripper_do_not_open_it():
    with Agent("moveit", state={"detections": []}) as agent:
        result = agent.call("move_all", {"label": "boxes", "place": "bin"})
    assert (result.status, [call.skill for call in result.calls]) == ("failed", ["move_arm"])
    with Agent("moveit", state={"holding": True}) as agent:
        result = agent.call("pick_up", {"label": "cup"})
    assert not result.ok and "open_gripper" not in [call.skill for call in result.calls]


@pytest.mark.parametrize(("robot", "battery_level", "skill"), [("household", 20, "charge"), ("nav2", 0.2, "dock")])
def test_recharge_when_low_charges_only_with_low_battery(robot, battery_level, skill):
    assert get_first_arguments(
        run_library_tree(robot, "recharge_when_low", {}, state={"battery": battery_level}), skill
    )
    assert not run_library_tree(robot, "recharge_when_low", {}).calls


@pytest.mark.parametrize(
    ("start", "speed", "expected_values"), [(0, 0.8, [0.3, 0.6, 0.8, 0.6, 0.3, 0]), (0.8, 0.1, [0.6, 0.3, 0.1, 0])]
)
def test_ramp_and_hold_from_any_speed_respects_max_delta(start, speed, expected_values):
    result = run_library_tree("r80", "ramp_and_hold", {"speed": speed, "seconds": 5}, state={"set_speed": start})
    assert get_first_arguments(result, "set_speed") == expected_values


def test_put_beside_retries_failed_pick_and_moves_nothing_without_reference_object():
    args = {"label": "cup", "color": "red", "relation": "right_of", "reference": "laptop"}
    assert get_first_arguments(run_library_tree("tabletop", "put_beside", args, fail={"pick": 1}), "place")
    with Agent("tabletop") as agent:
        result = agent.call("put_beside", args | {"reference": "unicorn"})
    assert [call.skill for call in result.calls] == ["detect_object"]
