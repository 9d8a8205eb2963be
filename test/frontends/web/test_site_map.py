"""The map's projection of zones, waypoints and poses."""

import math
import random

import pytest

from bt_agent import Agent
from bt_agent.frontends.web.site_map import MapMarker, MapPoint, build_site_map

MANIFEST = """
tf: {static: {annex: {frame: map, x: 10}}}
types:
  waypoint:
    store: {pose: {x: 1, y: 2}}
    gate: {pose: {x: 3, y: 4, frame: map}}
    roof: {pose: {x: 0, y: 0, frame: lost}}
zones:
  reach: {frame: base_link, polygon: [[1, 0], [2, 0], [2, 1]], skills: [point]}
  hall: {frame: annex, x: [0, 4], y: [1, 5]}
state:
  base: {type: pose, tf: {frame: map, child_frame: base_link}}
  parcel: {type: pose}
skills:
  - {name: point, input_schema: {pose: pose}, interface: {type: action, name: /point}}
  - {name: go, input_schema: {to: waypoint}, interface: {type: action, name: /go}, safety_limits: {workspace: hall}}
"""


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "site.yaml").write_text(MANIFEST)
    with Agent(tmp_path / "site.yaml") as agent:
        yield agent


def test_site_map_transforms_items_and_names_those_it_cannot(agent):
    site_map = build_site_map(agent)
    assert site_map.frame == "map"
    assert site_map.waypoints == [MapMarker("store", MapPoint(11, 2)), MapMarker("gate", MapPoint(3, 4))]
    assert site_map.zones[1].corners == [MapPoint(10, 1), MapPoint(14, 1), MapPoint(14, 5), MapPoint(10, 5)]
    assert site_map.poses == [MapMarker("base", MapPoint(0, 0, 0), sensed=True), MapMarker("parcel", None)]
    assert site_map.omitted == ["roof"]


def test_site_map_zone_in_robot_frame_follows_the_robot(agent):
    generator = random.Random(0)
    for _ in range(20):
        x, y, yaw = (generator.uniform(-3, 3) for _ in range(3))
        agent.robot.world.frames.set_poses({"base_link": {"frame": "map", "x": x, "y": y, "yaw": yaw}})
        corner = build_site_map(agent).zones[0].corners[0]
        assert (corner.x, corner.y) == pytest.approx((x + math.cos(yaw), y + math.sin(yaw)))


def test_site_map_without_a_frame_in_the_pose_uses_that_of_the_zone():
    with Agent("turtlesim") as agent:
        site_map = build_site_map(agent)
    assert (site_map.frame, site_map.poses[0].point, site_map.omitted) == ("world", MapPoint(5.54, 5.54, 0), [])


@pytest.mark.parametrize("manifest", ["r80", "tabletop"])
def test_site_map_without_poses_is_none(manifest):
    with Agent(manifest) as agent:
        assert build_site_map(agent) is None
