"""A pose keeps its orientation and its frame from one ROS message to the next."""

import json
import math
from random import Random

import pytest

from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.mapping.calls import CallMapping
from bt_agent.robots.mapping.decode import build_field_decoder
from bt_agent.robots.mapping.orientation import ANGLES, to_angles, to_quaternion
from bt_agent.robots.mapping.readings import NO_READING, group_sources_by_topic
from bt_agent.robots.mapping.schema import MappingError
from bt_agent.robots.mapping.type_names import build_message_schema
from bt_agent.robots.ros.messages import get_schema, load_type
from bt_agent.safety.zones import ZoneChecker

POSE = ValueType(type="pose")
POSE_LIST = {"type": "list", "items": "pose"}
CAMERA_POSE = {"x": 1, "y": 2, "frame": "camera"}
ROS_POSE = {"position": {"x": 1.0, "y": 2.0, "z": 0.0}, "orientation": {"x": 0.0, "y": 0.0, "z": 0.0, "w": 1.0}}
DEFINITIONS = {
    "t/Detection": {"header": "std_msgs/Header", "id": "string", "pose": "geometry_msgs/Pose"},
    "t/Detections": {"header": "std_msgs/Header", "detections": "sequence<t/Detection>"},
    "t/Transfer": {"source": "geometry_msgs/PoseStamped", "target": "geometry_msgs/Pose"},
    "t/Reach": {"reference_frame": "string", "tool_frame": "string", "target": "geometry_msgs/Pose"},
    "t/Json": {"skill_name": "string", "args_json": "string"},
}


def load_schema(name):
    if name in DEFINITIONS:
        return build_message_schema(name, DEFINITIONS[name], {}, load_schema)
    return get_schema(load_type(name, "topic"))


def create_mapping(request_type, inputs, request=None):
    interface = {"type": "service", "name": "/a", "request": request or {}}
    manifest = parse_manifest({"skills": [{"name": "a", "input_schema": inputs, "interface": interface}]})
    return CallMapping(manifest, manifest.skills["a"], load_schema(request_type))


def generate_quaternions(random):
    """Uniform rotations, then rotations at and near gimbal lock."""
    for _ in range(300):
        components = [random.gauss(0, 1) for _ in range(4)]
        yield {axis: part / math.hypot(*components) for axis, part in zip("xyzw", components, strict=True)}
    for offset in (0, 1e-15, 1e-12, 1e-9, 1e-6) * 40:
        pitch = random.choice((-1, 1)) * (math.pi / 2 - offset)
        yield to_quaternion({"roll": random.uniform(-4, 4), "pitch": pitch, "yaw": random.uniform(-4, 4)})


def assert_same_rotation(actual, expected):
    sign = math.copysign(1, sum(actual[axis] * expected[axis] for axis in "xyzw"))
    assert {axis: sign * part for axis, part in actual.items()} == pytest.approx(expected, abs=1e-10)


def test_orientation_round_trip_through_list_and_saved_state_is_exact():
    mapping = create_mapping("nav_msgs/Path", {"poses": POSE_LIST})
    declared = mapping.skill.input_schema["poses"]
    decode = build_field_decoder(".", load_schema("geometry_msgs/PoseArray"), declared)
    for quaternion in generate_quaternions(Random(0)):
        poses = decode({"header": {"frame_id": "odom"}, "poses": [ROS_POSE | {"orientation": quaternion}]})
        restored = ValueValidator().validate_value(json.loads(json.dumps(poses)), declared, "poses")
        (sent,) = mapping.encode_request({"poses": restored})["poses"]
        assert sent["header"] == {"frame_id": "odom"}
        assert_same_rotation(sent["pose"]["orientation"], quaternion)


def test_angles_rotate_about_fixed_x_y_z_axes():
    quaternion = {"x": 0.5, "y": 0.5, "z": 0.5, "w": 0.5}  # Maps x to y, y to z and z to x.
    assert to_angles(quaternion) == pytest.approx({"roll": math.pi / 2, "pitch": 0, "yaw": math.pi / 2})
    assert to_angles({"x": 0, "y": 3, "z": 0, "w": 4}) == pytest.approx({"roll": 0, "pitch": math.asin(0.96), "yaw": 0})


@pytest.mark.parametrize("declared", ["pose", {"type": "object", "fields": dict.fromkeys(ANGLES, "number")}])
def test_quaternion_field_takes_angles_of_pose_or_object(declared):
    mapping = create_mapping("geometry_msgs/Pose", {"grasp": declared}, {"orientation": "$grasp"})
    grasp = build_field_decoder(
        "." if declared == "pose" else "orientation", mapping.request_schema, mapping.skill.input_schema["grasp"]
    )
    quaternion = {"x": 0.5, "y": -0.5, "z": 0.5, "w": 0.5}
    request = mapping.encode_request({"grasp": grasp(ROS_POSE | {"orientation": quaternion})})
    assert_same_rotation(request["orientation"], quaternion)


@pytest.mark.parametrize(
    ("request_type", "request_fields"),
    [("geometry_msgs/Pose2D", None), ("geometry_msgs/Pose", {"position": "$goal", "orientation": "$goal.yaw"})],
)
def test_tilted_pose_is_refused_by_request_with_only_a_yaw(request_type, request_fields):
    mapping = create_mapping(request_type, {"goal": "pose"}, request_fields)
    pose = {"x": 1, "y": 2, "yaw": 1}
    assert mapping.encode_request({"goal": pose | {"roll": 0.01}}) == mapping.encode_request({"goal": pose})
    with pytest.raises(MappingError, match=r"tilted by 0\.5 rad"):
        mapping.encode_request({"goal": pose | {"pitch": 0.5}})


def test_pose_takes_frame_of_nearest_header_that_names_one():
    items = [{"header": {"frame_id": frame}, "id": "a", "pose": ROS_POSE} for frame in ("", "wrist")]
    data, schema = {"header": {"frame_id": "camera"}, "detections": items}, load_schema("t/Detections")
    declared = ValueType.model_validate({"type": "list", "items": {"type": "object", "fields": {"pose": "pose"}}})
    assert [item["pose"]["frame"] for item in build_field_decoder("detections", schema, declared)(data)] == [
        "camera",
        "wrist",
    ]
    assert build_field_decoder("detections[0].pose.position", schema, POSE)(data)["frame"] == "camera"


def test_coordinates_read_as_numbers_keep_their_frame():
    data, schema = {"header": {"frame_id": "camera"}, "pose": ROS_POSE}, load_schema("t/Detection")
    args = {axis: build_field_decoder(f"pose.position.{axis}", schema, ValueType(type="number"))(data) for axis in "xy"}
    assert ValueValidator().validate_value(args, POSE, "goal") == CAMERA_POSE
    with pytest.raises(MappingError, match="a pose in camera would be read as one in map"):
        create_mapping("geometry_msgs/Pose2D", {"x": "number", "y": "number"}).encode_request(args)
    assert create_mapping("std_msgs/Float64", {"x": "number"}).encode_request({"x": args["x"]}) == {"data": 1}


@pytest.mark.parametrize(
    ("request_type", "request_fields", "expected"),
    [
        ("t/Detection", {"pose": "$goal"}, {"header": {"frame_id": "camera"}}),
        ("t/Detection", {"pose.position.x": "$goal.x"}, {"header": {"frame_id": "camera"}}),
        ("t/Reach", {"target": "$goal", "tool_frame": "tip"}, {"reference_frame": "camera", "tool_frame": "tip"}),
    ],
)
def test_empty_frame_field_is_filled_from_the_pose(request_type, request_fields, expected):
    request = create_mapping(request_type, {"goal": "pose"}, request_fields).encode_request({"goal": CAMERA_POSE})
    assert {name: request[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("request_type", "request_fields"),
    [
        ("t/Transfer", {"source": "$goal", "target": "$goal"}),
        ("t/Reach", {"target": "$goal", "reference_frame": "map"}),
        ("nav_msgs/Path", {"poses": ["$goal"], "header.frame_id": "map"}),
        ("t/Json", {"east": "$goal.x", "north": "$goal.y"}),
    ],
)
def test_pose_that_would_be_read_in_another_frame_is_refused(request_type, request_fields):
    with pytest.raises(MappingError, match="a pose in camera would be read as one in map"):
        create_mapping(request_type, {"goal": "pose"}, request_fields).encode_request({"goal": CAMERA_POSE})


def test_id_with_pose_in_other_frame_than_forbidden_zone_is_refused():
    interface = {"type": "service", "name": "/a"}
    skills = [
        {"name": "find", "output_schema": {"id": "string", "pose": "pose"}, "interface": interface},
        {"name": "fetch", "input_schema": {"id": "string"}, "interface": interface},
    ]
    manifest = parse_manifest({"skills": skills, "zones": {"pit": {"x": [8, 9], "y": [8, 9], "forbidden": True}}})
    checker = ZoneChecker(manifest, manifest.skills["fetch"], manifest.static_transforms.look_up_transform)
    checker.check_ids({"id": "cup"}, {"cup": {"id": [CAMERA_POSE]}})
    assert [problem.code for problem in checker.transform_errors] == ["outside_zone"]


def test_state_decoder_reads_required_fields_only():
    state = {
        "base": {"type": "pose", "topic": "/odom", "field": "pose.pose"},
        "mast": {"type": "number", "topic": "/joints", "field": "position['mast']"},
    }
    manifest = parse_manifest({"state": state, "skills": [{"name": "a", "interface": {"type": "topic", "name": "/a"}}]})
    ((base,), (mast,)) = group_sources_by_topic(manifest).values()
    odometry, joints = load_schema("nav_msgs/Odometry"), load_schema("sensor_msgs/JointState")
    assert base.get_required_fields(odometry) == {"header", "pose"}
    assert base.build_decoder(odometry)({"header": {"frame_id": "odom"}, "pose": {"pose": ROS_POSE}})["frame"] == "odom"
    assert mast.get_required_fields(joints) == {"header", "name", "position"}
    assert mast.build_decoder(joints)({"name": ["wheel"], "position": [0.0]}) is NO_READING
