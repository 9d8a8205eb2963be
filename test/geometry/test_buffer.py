"""Lookups in the tf tree: composition, interpolation, staleness and invalid samples."""

import math
from random import Random

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bt_agent.geometry.buffer import TransformBuffer
from bt_agent.geometry.transform import ANGLES, FIXED_FRAME, MissingTransform, Transform


class TimedBuffer(TransformBuffer):
    def __init__(self, fixed_frame=None):
        super().__init__(lambda: self.time, max_age=1.0, history=10.0, fixed_frame=fixed_frame)
        self.time = 100.0

    def add_planar(self, parent, child, x, yaw=0.0, stamp=None):
        components = (x, 0, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2))
        self.add_transform(parent, child, components, stamp, self.read_clock())

    def get_pose(self, *arguments, **options):
        return self.look_up_transform(*arguments, **options).to_pose()


@pytest.fixture
def buffer():
    buffer = TimedBuffer()
    buffer.add_planar("base_link", "camera", 0.5)
    buffer.add_planar("map", "base_link", 2.0, yaw=math.pi / 2, stamp=100.0)
    buffer.add_planar("map", "base_link", 1.0, stamp=99.5)
    return buffer


def test_lookup_in_random_tree_maps_points_as_stepwise_rotation_does():
    rng, buffer, edges = Random(0), TimedBuffer(), {}
    for index in range(1, 30):
        rotation = Rotation.from_quat([rng.gauss(0, 1) for _ in range(4)])
        edges[index] = parent, translation, _ = rng.randrange(index), [rng.uniform(-2, 2) for _ in "xyz"], rotation
        buffer.add_transform(str(parent), str(index), [*translation, *rotation.as_quat()], None, 0.0)

    def to_root(frame, point):
        return to_root(edges[frame][0], edges[frame][2].apply(point) + edges[frame][1]) if frame else point

    for _ in range(100):
        source, target, point = rng.randrange(30), rng.randrange(30), (rng.random(), rng.random(), rng.random())
        mapped = buffer.look_up_transform(str(source), str(target)).apply(point)
        assert to_root(target, mapped) == pytest.approx(to_root(source, point))


@pytest.mark.parametrize("pitch", [0.3, math.pi / 2, -math.pi / 2, math.pi / 2 - 1e-7, math.pi / 2 - 1e-12, 2.0])
def test_pose_round_trip_near_gimbal_lock_keeps_orientation(pitch):
    rng = Random(1)
    for _ in range(20):
        transform = Transform.from_pose({"x": 1, "roll": rng.uniform(-3, 3), "pitch": pitch, "yaw": rng.uniform(-3, 3)})
        angles = [transform.to_pose()[name] for name in ANGLES]
        assert np.allclose(Rotation.from_euler("xyz", angles).as_matrix(), np.reshape(transform.matrix, (4, 4))[:3, :3])


def test_lookup_between_samples_interpolates_position_and_rotation(buffer):
    pose = buffer.get_pose("camera", FIXED_FRAME, 99.75)
    assert (pose["frame"], pose["yaw"]) == ("map", pytest.approx(math.pi / 4))
    assert (pose["x"], pose["y"]) == pytest.approx((1.5 + 0.5**1.5, 0.5**1.5))


def test_lookup_without_stamp_after_samples_out_of_order_uses_latest(buffer):
    assert buffer.get_pose("/base_link", "map")["x"] == 2.0


@pytest.mark.parametrize(
    ("time", "stamp", "cause"),
    [
        (101.5, None, "map -> base_link is 1.5 s old, and tf.max_age is 1 s"),
        (100.1, 100.1, "map -> base_link ends 0.1 s before its stamp"),
        (100.0, 99.0, "map -> base_link begins 0.5 s after its stamp, and tf.history is 10 s"),
        (3.0, None, "map -> base_link has had no update since the clock jumped back"),
    ],
)
def test_lookup_outside_samples_is_stale_but_static_branch_is_not(buffer, time, stamp, cause):
    buffer.time = time
    assert buffer.look_up_transform("camera", "map", stamp) == MissingTransform(cause, is_stale=True)
    assert buffer.get_pose("camera", "base_link", stamp)["x"] == 0.5


def test_lookup_inside_outage_is_stale(buffer):
    buffer.time = 103.0
    buffer.add_planar("map", "base_link", 5.0, stamp=103.0)
    assert "gap of 3 s" in buffer.look_up_transform("base_link", "map", 101.0).cause


def test_lookup_after_clock_reset_uses_new_samples_alone(buffer):
    buffer.time = 97.0
    buffer.add_planar("map", "base_link", 7.0, stamp=97.0)
    assert buffer.get_pose("base_link", "map")["x"] == 7.0


def test_postdated_sample_covers_its_arrival_and_ages_from_it():
    buffer = TimedBuffer()
    buffer.add_planar("map", "odom", 1.0, stamp=101.0)
    assert buffer.get_pose("odom", "map", 100.2)["x"] == 1.0
    buffer.time = 101.5
    assert buffer.look_up_transform("odom", "map").is_stale


def test_history_after_long_run_is_bounded_and_covers_its_length(buffer):
    for step in range(1000):
        buffer.time = 100.1 + step / 10
        buffer.add_planar("map", "base_link", buffer.time, stamp=buffer.time)
    assert buffer.get_pose("base_link", "map", buffer.time - 9.95)["x"] == pytest.approx(buffer.time - 9.95)
    assert buffer.look_up_transform("base_link", "map", buffer.time - 13).is_stale


@pytest.mark.parametrize(
    "components", [(math.nan, 0, 0, 0, 0, 0, 1), (0, math.inf, 0, 0, 0, 0, 1), (9, 0, 0, 0, 0, 0, 0), (9,) * 7]
)
def test_invalid_sample_is_ignored(buffer, components):
    buffer.add_transform("map", "base_link", components, 100.1, 100.1)
    assert buffer.get_pose("base_link", "map")["x"] == 2.0


def test_lookup_of_unconnected_frames_names_the_cause(buffer):
    buffer.add_planar("earth", "moon", 1.0)
    assert buffer.look_up_transform("camra", "map") == MissingTransform("tf has no frame 'camra'")
    assert buffer.look_up_transform("moon", "camera").cause == "their trees have the roots earth and map"
    buffer.add_planar("camera", "map", 1.0)
    assert "cycle" in buffer.look_up_transform("camera", "map").cause
