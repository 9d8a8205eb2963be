"""Recording a waypoint, directly and from a goal."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from bt_agent.diagnostics import AgentError
from bt_agent.manifest.loader import load_manifest
from bt_agent.planning.plan import Plan
from bt_agent.planning.planner import Planner
from bt_agent.tasks.site.waypoints import to_member_name
from test.support.site_files import WAYPOINTS, append_text, replace_text

POSE = {"x": 1.25, "y": -2.0, "yaw": 0.5, "frame": "map"}


class WaypointPlanner(Planner):
    def plan_goal(self, request, record, cancelled):
        return Plan("ADD_WAYPOINT", None, "", waypoint=request.goal)


def at_pose(**changes):
    return {"frames": {"base_link": POSE | changes}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the Linen  Cupboard", "linen_cupboard"),
        ("Ann's desk #2", "anns_desk_2"),
        ("Lab2", "Lab2"),
        ("Küche 1", "küche_1"),
    ],
)
def test_member_name_is_snake_case(text, expected):
    assert to_member_name(text) == expected


def test_add_waypoint_appends_pose_and_next_call_uses_it(site, open_agent):
    agent = open_agent(is_real=True, scenario=at_pose())
    assert agent.add_waypoint("the linen cupboard").pose == POSE
    entry = "linen_cupboard: {pose: {x: 1.25, y: -2.0, yaw: 0.5, frame: map}, aliases: [linen cupboard]}\n"
    assert site.waypoints.read_text() == WAYPOINTS + entry
    agent.call("go_to", {"waypoint": "home"})
    assert agent.call("go_to", {"waypoint": "linen cupboard"}).ok
    assert agent.look_up_transform("base_link", "map").to_pose()["x"] == 1.25


def test_add_waypoint_in_simulator_leaves_file_unchanged_and_survives_reload(site, open_agent):
    agent = open_agent(scenario=at_pose())
    agent.add_waypoint("linen cupboard")
    agent.add_waypoint("home", replace=True)
    with pytest.raises(AgentError, match="already the waypoint linen_cupboard"):
        agent.add_waypoint("Linen cupboard")
    assert site.waypoints.read_text() == WAYPOINTS
    append_text(site.waypoints, "lab: {pose: {x: 1, y: 1}}\n")
    assert agent.reload() == "applied"
    poses = {member.name: member.pose["x"] for member in agent.manifest.types["waypoint"]}
    assert poses == {"home": 1.25, "kitchen": 2, "lab": 1, "linen_cupboard": 1.25}
    assert agent.call("go_to", {"waypoint": "linen cupboard"}).ok


def test_add_waypoint_transforms_pose_into_frame_of_members(open_agent):
    frames = {"odom": {"x": 1, "yaw": math.pi / 2, "frame": "map"}, "base_link": {"x": 2, "frame": "odom"}}
    pose = open_agent(scenario={"frames": frames}).add_waypoint("hall").pose
    assert pose == {"x": 1, "y": 2, "yaw": 1.571, "frame": "map"}


def test_add_waypoint_with_pose_variable_uses_its_reading(site, open_agent):
    replace_text(site.manifest, "waypoints.yaml}", "waypoints.yaml, pose_variable: position}")
    replace_text(site.manifest, "state:\n", "state:\n  position: {type: pose, topic: /amcl_pose}\n")
    with pytest.raises(AgentError, match="position has no fresh reading"):
        open_agent().add_waypoint("hall")
    assert open_agent(state={"position": POSE}).add_waypoint("hall").pose == POSE


@pytest.mark.parametrize(
    ("name", "scenario", "message"),
    [
        ("landing", at_pose(x=4, y=4), "inside the forbidden zone stairs"),
        ("garden", at_pose(x=40), "outside the workspace floor"),
        ("The Kitchen", at_pose(), "already the waypoint kitchen"),
        ("galley", at_pose(), "already the waypoint kitchen"),
        ("?!", at_pose(), "expected 1 to 64 letters or digits"),
    ],
)
def test_add_waypoint_when_invalid_writes_nothing(site, open_agent, name, scenario, message):
    replace_text(site.manifest, "    timeout: 60\n", "    safety_limits: {workspace: floor}\n")
    with pytest.raises(AgentError, match=message):
        open_agent(is_real=True, scenario=scenario).add_waypoint(name)
    assert site.waypoints.read_text() == WAYPOINTS


def test_add_waypoint_with_stale_transform_writes_nothing(site, open_agent):
    agent = open_agent(scenario=at_pose() | {"events": [{"after": 1, "frames": {"base_link": None}}]})
    agent.run_tree({"wait": 5})
    with pytest.raises(AgentError, match="no fresh transform from 'base_link' to 'map'"):
        agent.add_waypoint("hall")
    assert site.waypoints.read_text() == WAYPOINTS


def test_add_waypoint_with_replace_keeps_aliases_comments_and_order(site, open_agent):
    agent = open_agent(is_real=True, scenario=at_pose())
    agent.add_waypoint("home", replace=True)
    agent.add_waypoint("galley", replace=True)
    pose = "x: 1.25, y: -2.0, yaw: 0.5, frame: map"
    assert site.waypoints.read_text() == (
        f"# Ground floor\nhome: {{pose: {{{pose}}}}}  # by the charger\n"
        f"kitchen: {{pose: {{{pose}}}, aliases: [galley]}}\n"
    )


def test_add_waypoint_to_json_file_with_escapes_keeps_it_json(site, open_agent):
    replace_text(site.manifest, "waypoints.yaml", "waypoints.json")
    home = {"name": "home", "description": "\N{HOUSE BUILDING}", "pose": POSE}
    (path := site.waypoints.with_suffix(".json")).write_text(json.dumps([home], indent=2))
    open_agent(is_real=True, scenario=at_pose()).add_waypoint("lab")
    assert json.loads(path.read_bytes()) == [home, {"name": "lab", "pose": POSE}]


def test_concurrent_additions_lose_no_waypoint(site, open_agent):
    agents = [open_agent(is_real=True, address=address) for address in ("a", "b")]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: agents[index % 2].add_waypoint(f"w{index}"), range(6)))
    assert len(load_manifest(site.manifest).types["waypoint"]) == 8


@pytest.mark.parametrize("is_approved", [True, False])
def test_goal_saves_waypoint_only_after_approval(site, open_agent, scripted_endpoint, is_approved):
    proposals = []

    def approve(proposal):
        proposals.append((proposal.spoken_response, proposal.waypoint.pose, site.waypoints.read_text()))
        return is_approved

    planner = WaypointPlanner(load_manifest(site.manifest), {}, "openai:test")
    agent = open_agent(scenario=at_pose(), model=planner, approve=approve)
    result = agent.run("linen cupboard")
    description = "Save this simulated place as linen cupboard, at x 1.25, y -2, yaw 0.5 in the frame map."
    assert proposals == [(description, POSE, WAYPOINTS)]
    assert (result.status, result.calls) == ("succeeded" if is_approved else "refused", ())
    assert agent.call("go_to", {"waypoint": "linen_cupboard"}).ok == is_approved
    assert planner.manifest is agent.manifest or not is_approved
