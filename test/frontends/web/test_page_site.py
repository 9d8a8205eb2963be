"""The map, waypoints, reloading, beliefs and past runs on the page, in Chromium."""

import pytest
from playwright.sync_api import expect

from bt_agent import AgentError, Plan
from bt_agent.tree.library import get_saved_tree_directory
from test.support.console_page import submit_goal, tap_button
from test.support.site_files import MANIFEST, SiteFiles, append_text

POSE_STATE = "state:\n  base: {type: pose, tf: {frame: map, child_frame: base_link}}\n  lit: {type: boolean}\n"


def test_site_page_follows_waypoints_faulty_edits_poses_and_beliefs(page, visit_console, open_session, tmp_path):
    files = SiteFiles(tmp_path, MANIFEST.replace("state:\n", POSE_STATE))
    agent = (session := open_session(files.manifest, is_real=True)).agent
    agent.planner.plan_goal = lambda *_: Plan("ADD_WAYPOINT", None, "", waypoint="linen cupboard")
    agent.robot.world.set_frames({"base_link": {"frame": "map", "x": -3, "y": 2}})
    visit_console(session)
    expect(page.locator("#map-notes")).to_contain_text("base: x -3.00 m, y 2.00 m")
    expect(page.locator(".zone.forbidden text")).to_have_text("stairs")

    submit_goal(page, "Remember this place as the linen cupboard")
    expect(page.locator("#approval")).to_contain_text("Save the waypoint linen")
    assert page.locator(".node").count() == 0 and "linen" not in files.waypoints.read_text()
    tap_button(page, "Approve")
    expect(page.locator(".waypoint text")).to_contain_text(["home", "kitchen", "linen"])

    append_text(files.waypoints, "lab: {pose: [")
    with pytest.raises(AgentError):
        agent.reload()
    expect(page.locator("#reload-error")).to_contain_text("waypoints.yaml")

    agent.robot.world.set_frames({"base_link": None})
    expect(page.locator("#map-notes")).to_contain_text("base has been stale")
    expect(page.locator(".pose")).to_have_class("pose stale")

    tap_button(page.locator("#unknown-card"), "Correct lit")
    tap_button(page.locator("#correction"), "true")
    tap_button(page, "Set")
    expect(page.locator("#unknown-card")).to_be_hidden()
    assert agent.state()["lit"] is True


def test_older_run_shows_its_deep_tree_on_a_phone_and_is_saved(page, visit_console, open_session):
    tree = {"navigate_to": {"location": "shelf"}}
    for _ in range(30):
        tree = {"sequence": [tree]}
    session = open_session()
    for each in [tree, *[{"wait": 0}] * 10]:
        session.agent.run_tree(each)
    page.set_viewport_size({"width": 360, "height": 640})
    visit_console(session)
    tap_button(page, "Older")
    expect(page.locator("summary")).to_have_count(1)
    page.locator("summary").tap()
    leaf = page.locator(".run-history .node", has_text="navigate_to")
    expect(leaf).to_have_attribute("data-status", "succeeded")
    box = leaf.bounding_box()
    assert box["width"] >= 200 and box["x"] + box["width"] <= 360
    tap_button(page, "Save to the library")
    page.get_by_label("Name").fill("grasp")
    tap_button(page, "Save")
    expect(page.locator(".save .error")).to_have_text("A tree named grasp exists.")
    path = get_saved_tree_directory("tabletop") / "grasp.yaml"
    assert not path.exists()
    tap_button(page, "Replace it")
    expect(page.locator(".save")).to_have_text(f"Saved grasp as {path}")
    assert "shelf" in path.read_text()
