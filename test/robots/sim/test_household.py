"""The household world, on the real pyrobosim."""

from xml.etree import ElementTree

import pytest

from bt_agent.manifest.loader import load_manifest

pytest.importorskip("pyrobosim", reason="the pyrobosim extra is not installed")


def test_fetch_moves_object_drains_battery_and_prints_nothing(create_driver, capfd):
    sim = create_driver("household")
    sim.call_successfully("navigate", location="pantry")
    sim.call_successfully("detect", object="bread")
    sim.call_successfully("pick", object="bread")
    truth = sim.robot.get_ground_truth()
    assert list(truth) == ["room", "location", "holding", "objects"]
    assert (truth["room"], truth["location"], truth["holding"]) == ("kitchen", "pantry", "bread")
    sim.call_successfully("navigate", location="table")
    sim.call_successfully("place", location="table")
    assert {"category": "bread", "location": "table"} in sim.robot.get_ground_truth()["objects"]
    assert 90 < sim.robot.world.state["battery"] < 100
    assert "bread" in [text.text for text in ElementTree.fromstring(sim.robot.picture())]
    assert capfd.readouterr() == ("", "")


def test_navigate_to_each_pyrobosim_location_arrives(create_driver):
    sim = create_driver("household")
    declared = sim.manifest.skills["navigate"].input_schema["location"]
    for location in ["dining", *reversed(declared.enum)]:
        sim.call_successfully("navigate", location=location)
        assert sim.robot.get_ground_truth()["location"] == location
    world = sim.robot.world._pyrobosim_world
    surfaces = [surface for location in world.locations for surface in location.children]
    assert {location.name for location in (*world.rooms, *world.locations, *surfaces)} <= declared.members.keys()


def test_door_with_initial_state_holding_object_does_not_open(create_driver):
    sim = create_driver("household", state={"at": "fridge", "open['fridge']": False, "holding": "bread"})
    assert "not open" in sim.call_skill("place", location="fridge").failure.message
    assert "holding" in sim.call_skill("open", location="fridge").failure.message
    assert "not at pantry" in sim.call_skill("place", location="pantry").failure.message
    assert sim.robot.get_ground_truth()["holding"] == "bread"


def test_pick_with_duplicate_category_takes_reachable_object(create_driver):
    sim = create_driver("household", state={"at": "bin"})
    assert "waste" in sim.call_skill("detect", object="soda").failure.observations[0]
    assert sim.call_skill("pick", object="soda").outcome == "failed"
    sim.call_successfully("pick", object="waste")
    assert [item["location"] for item in sim.robot.get_ground_truth()["objects"] if item["category"] == "waste"] == [
        "desk",
        None,
    ]


def test_battery_when_empty_fails_navigation_and_charge_refills_it(create_driver):
    flat = create_driver("household", state={"battery": 0.2})
    assert "Battery" in flat.call_skill("navigate", location="desk").failure.message
    low = create_driver("household", state={"battery": 10, "at": "charger"})
    low.call_successfully("charge")
    assert low.robot.world.state["battery"] == 100


def test_navigate_with_pose_from_tf_moves_base_link(create_driver):
    document = load_manifest("household").document
    base = {"type": "pose", "tf": {"frame": "map", "child_frame": "base_link"}}
    sim = create_driver({**document, "state": {**document["state"], "base": base}})
    start = sim.robot.world.state["base"]
    sim.call_successfully("navigate", location="pantry")
    end = sim.robot.world.state["base"]
    assert abs(end["x"] - start["x"]) + abs(end["y"] - start["y"]) > 1
