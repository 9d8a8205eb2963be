"""The tabletop world."""

from itertools import permutations
from xml.etree import ElementTree

import pytest

from bt_agent.robots.sim.objects import create_objects


def get_object(sim, name):
    return next(item for item in sim.robot.get_ground_truth()["objects"] if item["id"] == name)


def test_place_right_of_moves_towards_negative_y(create_driver):
    sim = create_driver("tabletop")
    laptop, cup = (
        sim.call_successfully("detect_object", label="laptop"),
        sim.call_successfully("detect_object", label="cup", color="red"),
    )
    assert cup["pose"]["y"] > laptop["pose"]["y"]
    sim.call_successfully("pick", object_id=cup["object_id"])
    sim.call_successfully("place", reference_object_id=laptop["object_id"], relation="right_of")
    assert get_object(sim, "red_cup")["pose"]["y"] < laptop["pose"]["y"]
    assert "laptop" in [text.text for text in ElementTree.fromstring(sim.robot.picture())]


@pytest.mark.parametrize("relation", ["left_of", "right_of", "in_front_of", "behind", "on"])
def test_place_for_each_object_pair_gives_requested_relation(create_driver, relation):
    manifest = create_driver("tabletop").manifest
    for moved, reference in permutations(
        [sim_object.id for sim_object in create_objects() if sim_object.location == "table"], 2
    ):
        sim = create_driver(manifest)
        assert get_object(sim, moved)["relations"] == {}
        sim.call_successfully("pick", object_id=moved, grasp_hint="side")
        sim.call_successfully("place", reference_object_id=reference, relation=relation)
        assert get_object(sim, moved)["relations"][reference] == relation
        assert manifest.zones["table_zone"].contains_pose(get_object(sim, moved)["pose"])


@pytest.mark.parametrize(
    ("args", "expected_id"),
    [
        ({"label": "Blue mug"}, "blue_cup"),
        ({"label": "red_cup"}, "red_cup"),
        ({"label": "cup", "region": "back"}, "blue_cup"),
        ({"label": "cup", "color": "green"}, None),
        ({"label": "unicorn"}, None),
        ({"label": ""}, None),
        ({"label": "sponge"}, None),
    ],
)
def test_detect_with_description_finds_only_visible_match(create_driver, args, expected_id):
    ended = create_driver("tabletop").call_skill("detect_object", **args)
    assert ended.outputs.get("object_id") == expected_id
    assert expected_id or (ended.failure.code == "not_found" and "red cup" in ended.failure.observations[0])


def test_pick_when_missed_displaces_object_and_suggests_recovery(create_driver):
    sim = create_driver("tabletop")
    before = get_object(sim, "purple_vase")["pose"]
    failure = sim.call_skill("pick", object_id="purple_vase", grasp_hint="top").failure
    assert (failure.code, failure.stage) == ("grasp_missed", "grasping") and failure.suggested_recoveries
    assert get_object(sim, "purple_vase")["pose"] != before
    sim.call_successfully("pick", object_id="purple_vase", grasp_hint="side")


def test_held_object_moves_with_base_and_covered_object_is_not_picked(create_driver):
    sim = create_driver("tabletop", state={"holding_object": True})
    sim.call_successfully("navigate_to", location="dock")
    assert sim.call_skill("place", target_pose={"x": 0.5, "y": 0}).failure.code == "no_surface"
    sim.call_successfully("navigate_to", location="shelf")
    assert sim.call_skill("place", reference_object_id="silver_laptop", relation="on").failure.code == "not_found"
    sim.call_successfully("place", reference_object_id="brown_box", relation="on")
    assert get_object(sim, "red_cup")["location"] == "shelf"
    assert sim.call_skill("pick", object_id="brown_box").failure.code == "covered"


def test_stop_skill_during_navigation_halts_goal(create_driver):
    sim = create_driver("tabletop")
    goal = sim.start_goal("navigate_to", location="shelf")
    sim.call_successfully("stop")
    assert sim.wait_for_result(goal).failure.code == "halted" and sim.robot.get_ground_truth()["location"] == "table"
