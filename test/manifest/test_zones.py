"""Containment of poses in zones."""

import pytest

from bt_agent.manifest.zones import Zone

BOX = Zone(x=[0, 1], y=[0, 1], z=[0.1, 1])
L_SHAPE = Zone(polygon=[[0, 0], [2, 0], [2, 1], [1, 1], [1, 2], [0, 2]])


@pytest.mark.parametrize(
    ("zone", "pose", "is_inside"),
    [
        (BOX, {"x": 1, "y": 0, "z": 0.1}, True),
        (BOX, {"x": 1.001, "y": 0, "z": 0.1}, False),
        (BOX, {"x": 0.5, "y": 0.5}, False),
        (L_SHAPE, {"x": 1, "y": 1.5, "z": 9}, True),
        (L_SHAPE, {"x": 1.5, "y": 1.5}, False),
    ],
)
def test_contains_pose_near_the_boundary_includes_the_boundary(zone, pose, is_inside):
    assert zone.contains_pose(pose) is is_inside


@pytest.mark.parametrize(
    ("zone", "start", "end", "intersects", "covers"),
    [
        (BOX, (-1, 0.5, 0.5), (2, 0.5, 0.5), True, False),
        (BOX, (-1, 0.5, 0), (2, 0.5, 0), False, False),
        (BOX, (0.5, 0.5, 2), (0.5, 0.5, -1), True, False),
        (BOX, (0.9, 0.5, 2), (2, 0.5, 0), False, False),
        (BOX, (0, 0, 0.1), (1, 1, 1), True, True),
        (L_SHAPE, (0.5, 1.9, 0), (1.9, 0.5, 0), True, False),
        (L_SHAPE, (0.5, 1.9, 0), (0.5, 1.9, 0), True, True),
        (L_SHAPE, (1.2, 2, 0), (2, 1.2, 0), False, False),
        (Zone(x=[1, 1], y=[0, 1]), (0, 0.5, 0), (2, 0.5, 0), True, False),
    ],
)
def test_segment_is_tested_along_its_whole_length(zone, start, end, intersects, covers):
    assert (zone.intersects_segment(start, end), zone.covers_segment(start, end)) == (intersects, covers)
