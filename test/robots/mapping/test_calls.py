"""Field mapping, against real message classes."""

import math
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message

from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.mapping import server_side
from bt_agent.robots.mapping.calls import ABORTED, UNKNOWN, CallMapping
from bt_agent.robots.mapping.schema import MappingError, MessageSchema
from bt_agent.robots.ros.messages import get_schema, load_type, to_data, to_message

NAMED_POSES = {"place": {"dock": {"pose": {"x": 1, "y": 2, "yaw": math.pi}}, "hall": {"pose": {"x": 3, "y": 4}}}}


def create_mapping(ros_type, inputs, request=None, *, outputs=None, response=None, **manifest):
    interface = {"type": "service", "name": "/a", "request": request or {}, "response": response or {}}
    skill = {"name": "a", "input_schema": inputs, "output_schema": outputs or {}, "interface": interface}
    robot = parse_manifest({"types": NAMED_POSES, "skills": [skill], **manifest})
    schema = get_schema(load_type(ros_type, "topic")) if isinstance(ros_type, str) else ros_type
    return CallMapping(robot, robot.skills["a"], schema, schema)


def round_trip_message(ros_type, data):
    message_type = load_type(ros_type, "topic")
    return deserialize_message(serialize_message(to_message(message_type, data)), message_type)


def encode_message(ros_type, inputs, request=None, *, args, **manifest):
    return round_trip_message(ros_type, create_mapping(ros_type, inputs, request, **manifest).encode_request(args))


def test_member_with_pose_encodes_as_pose_or_name():
    request = {"pose.pose": "$to.pose", "child_frame_id": "$to", "twist.twist.linear.x": "$to.pose.y"}
    odometry = encode_message("nav_msgs/Odometry", {"to": "place"}, request, args={"to": "dock"})
    assert (odometry.pose.pose.position.x, odometry.child_frame_id, odometry.twist.twist.linear.x) == (1, "dock", 2)
    assert odometry.pose.pose.orientation.z == pytest.approx(1)


def test_pose_without_frame_takes_zone_frame():
    zones = {"pit": {"frame": "odom", "x": [8, 9], "y": [8, 9], "forbidden": True}}
    stamped = "geometry_msgs/PoseStamped"
    assert encode_message(stamped, {"at": "pose"}, args={"at": {"x": 1, "y": 2}}, zones=zones).header.frame_id == "odom"
    assert encode_message(stamped, {"at": "pose"}, args={"at": {"x": 1, "y": 2}}).header.frame_id == "map"
    assert (
        encode_message(stamped, {"at": "pose"}, args={"at": {"x": 1, "y": 2, "frame": "arm"}}).header.frame_id == "arm"
    )


def test_request_frame_before_pose_template_is_kept():
    request = {"header.frame_id": "odom", ".": "$to"}
    assert (
        encode_message("geometry_msgs/PoseStamped", {"to": "place"}, request, args={"to": "dock"}).header.frame_id
        == "odom"
    )


@pytest.mark.parametrize(
    ("ros_type", "request_fields", "frame"),
    [
        ("geometry_msgs/Pose", None, "map"),
        ("geometry_msgs/Twist", {"linear.x": "$at.x"}, "map"),
        ("geometry_msgs/PoseStamped", {"pose": "$at", "header.frame_id": "odom"}, "odom"),
    ],
)
def test_pose_in_other_frame_than_request_is_refused(ros_type, request_fields, frame):
    mapping = create_mapping(ros_type, {"at": "pose"}, request_fields)
    pose = {"x": 1, "y": 2}
    assert mapping.encode_request({"at": pose | {"frame": frame}}) == mapping.encode_request({"at": pose})
    with pytest.raises(MappingError, match=f"a pose in camera would be read as one in {frame}"):
        mapping.encode_request({"at": pose | {"frame": "camera"}})


def test_list_of_members_encodes_as_path():
    path = encode_message("nav_msgs/Path", {"via": {"type": "list", "items": "place"}}, args={"via": ["hall", "dock"]})
    assert [(pose.header.frame_id, pose.pose.position.x) for pose in path.poses] == [("map", 3), ("map", 1)]


def test_poses_in_two_frames_under_one_header_are_refused():
    poses = [{"x": 0, "y": 0, "frame": "a"}, {"x": 0, "y": 0, "frame": "b"}]
    with pytest.raises(MappingError, match="a and b"):
        encode_message("geometry_msgs/PoseArray", {"via": {"type": "list", "items": "pose"}}, args={"via": poses})


def test_durations_constants_and_array_items_are_encoded():
    timed = encode_message("test_msgs/Builtins", {"t": "number"}, {"duration_value": "$t"}, args={"t": -1.25})
    assert (timed.duration_value.sec, timed.duration_value.nanosec) == (-2, 750_000_000)
    inputs = {"power_supply_status": {"type": "string", "enum": ["full", "charging"]}}
    assert (
        encode_message("sensor_msgs/BatteryState", inputs, args={"power_supply_status": "charging"}).power_supply_status
        == 1
    )
    arrays = encode_message(
        "test_msgs/Arrays", {"n": "integer"}, {"int32_values[1]": "$n", "byte_values": [1, 2, 3]}, args={"n": 7}
    )
    assert (list(arrays.int32_values), arrays.byte_values[2]) == ([0, 7, 0], b"\3")


def test_optional_input_without_value_keeps_field_default():
    assert encode_message("test_msgs/Defaults", {"int8_value": "optional_integer"}, args={}).int8_value == -50


@pytest.mark.parametrize(
    ("ros_type", "declared", "value"),
    [
        ("std_msgs/UInt8", "integer", 256),
        ("std_msgs/UInt8", "integer", -1),
        ("std_msgs/Int32", "number", 0.5),
        ("std_msgs/Float32", "number", 1e39),
        ("std_msgs/String", "string", "cut\0short"),
        ("std_msgs/String", "string", "\ud800"),
        ("builtin_interfaces/Duration", "number", 1e300),
    ],
)
def test_value_that_ros_would_alter_is_refused(ros_type, declared, value):
    mapping = create_mapping(ros_type, {"value": declared}, {".": "$value"})
    with pytest.raises(MappingError, match="does not fit"):
        mapping.encode_request({"value": value})


@pytest.mark.parametrize(
    ("inputs", "request_fields", "expected_message"),
    [
        ({"speed": "number"}, {"linear.w": "$speed"}, "request field linear.w: geometry_msgs/Vector3 has no field w"),
        ({"speed": "number", "turn": "number"}, {"linear.x": "$speed"}, "has no field turn.*or turn: null"),
        ({"speed": "string"}, {"linear.x": "$speed"}, "does not fit the type float64"),
        ({"to": "place"}, {"linear": "$to.spot"}, r"\$to.spot has no value"),
    ],
)
def test_mapping_with_invalid_request_raises_at_construction(inputs, request_fields, expected_message):
    with pytest.raises(MappingError, match=expected_message):
        create_mapping("geometry_msgs/Twist", inputs, request_fields)


def test_input_set_to_null_in_request_is_not_sent():
    mapping = create_mapping("std_msgs/Float64", {"width": "number", "at": "place"}, {"at": None})
    assert mapping.encode_request({"width": 0.04, "at": "hall"}) == {"data": 0.04}
    assert server_side.decode_arguments(mapping, {"data": 0.04}) == {"width": 0.04, "at": "dock"}


def test_outputs_are_decoded_as_declared_types():
    outputs = {"level": "number", "power_supply_status": "string", "location": "optional_string", "age": "number"}
    battery = "sensor_msgs/BatteryState"
    mapping = create_mapping(battery, {}, outputs=outputs, response={"level": "percentage", "age": "header.stamp"})
    message = round_trip_message(
        battery, {"percentage": 0.8, "power_supply_status": 4, "header": {"stamp": {"sec": 2}}}
    )
    ended = mapping.decode_result(uuid4(), to_data(message, mapping.result_schema))
    assert ended.outputs == {"level": 0.8, "power_supply_status": "full", "age": 2}
    with pytest.raises(MappingError, match="output level: bool cannot be read"):
        create_mapping(battery, {}, outputs={"level": "number"}, response={"level": "present"})


def test_failed_result_keeps_server_code_and_message():
    fields = {
        "error_code": MessageSchema("uint16", constants={"NONE": 0, "TF_ERROR": 702}),
        "error_msg": MessageSchema("string"),
    }
    mapping = create_mapping(MessageSchema("a/Result", fields), {})
    failure = mapping.decode_result(uuid4(), {"error_code": 702, "error_msg": "no map"}, ABORTED).failure
    assert (failure.code, failure.message) == ("tf_error", "no map")
    assert mapping.decode_result(uuid4(), {"error_code": 0, "error_msg": ""}, UNKNOWN).failure.code == "unknown_goal"
    assert mapping.decode_result(uuid4(), {"success": False}).outcome == "failed"


@pytest.mark.parametrize("text", ["{", "[1]", "[" * 100_000])
def test_result_with_invalid_json_keeps_outcome(text):
    generic = MessageSchema("a/Goal", {"skill_name": MessageSchema("string"), "args_json": MessageSchema("string")})
    mapping = create_mapping(generic, {}, outputs={"n": "integer"})
    ended = mapping.decode_result(uuid4(), {"success": True, "reason": "", "data_json": text})
    assert (ended.outcome, ended.outputs, ended.failure.code) == ("succeeded", {}, "bad_result")
    assert mapping.decode_result(uuid4(), {"success": False, "reason": "", "data_json": text}).outcome == "failed"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(["PoseStamped", "PoseWithCovarianceStamped", "TransformStamped"]),
    st.fixed_dictionaries(dict.fromkeys(["x", "y", "z", "yaw"], st.floats(-3, 3)) | {"frame": st.just("odom")}),
)
def test_pose_after_serialisation_round_trip_is_unchanged(name, pose):
    mapping = create_mapping(ros_type := f"geometry_msgs/{name}", {"at": "pose"})
    received = to_data(round_trip_message(ros_type, mapping.encode_request({"at": pose})), mapping.request_schema)
    assert server_side.decode_arguments(mapping, received)["at"] == pytest.approx(
        pose | {"roll": 0, "pitch": 0}, abs=1e-9
    )
