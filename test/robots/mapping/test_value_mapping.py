"""The fields of objects and of a list's items, in `response` and in a state variable's `field`."""

import json
import re
from random import Random
from uuid import uuid4

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.draft.manifest import draft_manifest
from bt_agent.robots.draft.snapshot import GraphInterface, GraphSnapshot
from bt_agent.robots.mapping.calls import CallMapping
from bt_agent.robots.mapping.readings import NO_READING, group_sources_by_topic
from bt_agent.robots.mapping.schema import MappingError, MessageSchema
from bt_agent.robots.mapping.server_side import encode_result
from bt_agent.robots.protocol import Ended
from bt_agent.robots.ros.messages import get_schema, load_type, to_data, to_message

DETECTIONS = load_type("bt_agent_test_interfaces/Detection3DArray", "topic")
JOINTS = load_type("sensor_msgs/JointState", "topic")
CLASS_ID = "detections.results[0].hypothesis.class_id"
OBJECT_PATHS = {"label": CLASS_ID, "pose": "detections.bbox.center"}
EMPTY = MessageSchema("t/Empty")


def build_list_type(**fields):
    return {"type": "list", "items": {"type": "object", "fields": fields}}


OBJECTS = build_list_type(id="string", label="optional_string", pose="pose")


def build_manifest(declared, response=(), state=(), **interface):
    interface |= {"type": "service", "name": "/a", "response": dict(response)}
    skill = {"name": "a", "output_schema": {"objects": declared}, "interface": interface}
    return parse_manifest({"skills": [skill], "state": dict(state)})


def create_mapping(declared, paths, result):
    manifest = build_manifest(declared, {f"objects.{part}".rstrip("."): path for part, path in paths.items()})
    return CallMapping(manifest, manifest.skills["a"], EMPTY, result)


def fill_defaults(message_type, data):
    return to_data(to_message(message_type, data), get_schema(message_type))


def decode_objects(declared, paths, data, message_type=DETECTIONS):
    mapping = create_mapping(declared, paths, get_schema(message_type))
    return mapping.decode_result(uuid4(), fill_defaults(message_type, data)).outputs.get("objects")


def build_detection(name, x, *labels, frame=""):
    results = [{"hypothesis": {"class_id": label, "score": 0.5}} for label in labels]
    return {"header": {"frame_id": frame}, "id": name, "results": results, "bbox": {"center": {"position": {"x": x}}}}


SCENE = {
    "header": {"frame_id": "camera"},
    "detections": [build_detection("a", 1.0, "box", "book"), build_detection("b", 2.0, frame="wrist")],
}


def test_item_fields_are_read_by_path_or_by_name_in_nearest_frame():
    objects = decode_objects(OBJECTS, OBJECT_PATHS, SCENE)
    assert [(it["id"], it.get("label"), it["pose"]["x"], it["pose"]["frame"]) for it in objects] == [
        ("a", "box", 1, "camera"),
        ("b", None, 2, "wrist"),
    ]
    assert decode_objects(OBJECTS, OBJECT_PATHS, {}) == []


def test_path_through_wrapper_message_reaches_its_array():
    result = MessageSchema("t/Result", {"detections": get_schema(DETECTIONS)})
    ended = create_mapping(OBJECTS, OBJECT_PATHS, result).decode_result(
        uuid4(), {"detections": fill_defaults(DETECTIONS, SCENE)}
    )
    assert [(it.get("label"), it["pose"]["frame"]) for it in ended.outputs["objects"]] == [
        ("box", "camera"),
        (None, "wrist"),
    ]


@pytest.mark.parametrize(
    ("declared", "paths", "expected"),
    [
        ({"type": "list", "items": "string"}, {"": "detections.id"}, ["a", "b"]),
        (
            build_list_type(labels={"type": "list", "items": "string"}, sensor="string"),
            {"labels": "detections.results.hypothesis.class_id", "sensor": "header.frame_id"},
            [{"labels": ["box", "book"], "sensor": "camera"}, {"labels": [], "sensor": "camera"}],
        ),
        (
            build_list_type(results=build_list_type(name="string")),
            {"results.name": "detections.results.hypothesis.class_id"},
            [{"results": [{"name": "box"}, {"name": "book"}]}, {"results": []}],
        ),
        (
            {"type": "object", "fields": {"id": "string", "label": "string"}},
            {"": "detections[0]", "label": "detections[0].results[1].hypothesis.class_id"},
            {"id": "a", "label": "book"},
        ),
    ],
)
def test_nested_lists_and_objects_are_read(declared, paths, expected):
    assert decode_objects(declared, paths, SCENE) == expected


def test_parallel_arrays_are_paired_only_if_their_lengths_agree():
    declared, paths = build_list_type(joint="string", angle="number"), {"joint": "name", "angle": "position"}
    joints = decode_objects(declared, paths, {"name": ["a", "b"], "position": [1.0, 2.0]}, JOINTS)
    assert joints == [{"joint": "a", "angle": 1}, {"joint": "b", "angle": 2}]
    assert decode_objects(declared, paths, {"name": ["a", "b"], "position": [1.0]}, JOINTS) is None


@pytest.mark.parametrize(
    ("response", "data"),
    [
        ({"objects.label": "found.classes[0]"}, {"found": [{"id": "a", "classes": ["box"]}]}),
        ({"objects": "x.found", "objects.label": "x.found.kind"}, {"x": {"found": [{"id": "a", "kind": "box"}]}}),
    ],
)
def test_item_fields_are_read_from_json(response, data):
    manifest = build_manifest(build_list_type(id="string", label="string"), response, encoding="json")
    request = get_schema(load_type("bt_agent_interfaces/CallSkill", "service").Request)
    mapping = CallMapping(manifest, manifest.skills["a"], request)
    ended = mapping.decode_result(uuid4(), {"success": True, "data_json": json.dumps(data)})
    assert ended.outputs == {"objects": [{"id": "a", "label": "box"}]}
    assert mapping.decode_result(uuid4(), {"success": True, "data_json": '{"found": 3, "x": []}'}).outputs == {}


def test_simulator_result_with_random_objects_decodes_to_same_objects():
    random, mapping = Random(0), create_mapping(OBJECTS, OBJECT_PATHS, get_schema(DETECTIONS))
    for _ in range(30):
        expected = [
            (str(index), random.choice(["box", "cup", None]), random.random()) for index in range(random.randrange(5))
        ]
        objects = [
            {"id": name, "label": label, "pose": {"x": x, "y": 0, "frame": "camera"}} for name, label, x in expected
        ]
        data = fill_defaults(DETECTIONS, encode_result(mapping, Ended(uuid4(), "succeeded", {"objects": objects})))
        decoded = mapping.decode_result(uuid4(), data).outputs["objects"]
        assert [(it["id"], it.get("label"), it["pose"]["x"]) for it in decoded] == expected
        assert all(it["pose"]["frame"] == "camera" for it in decoded)


def test_drafted_response_reads_detections():
    result = MessageSchema("t/Result", {"found": get_schema(DETECTIONS)})
    draft = draft_manifest(GraphSnapshot([GraphInterface("service", "/detect", "t/srv/A", [EMPTY, result])]))
    skills = parse_document(re.sub(r"(?m)^#  ", "  ", draft).replace("timeout:", "timeout: 5"))["skills"]
    manifest = parse_manifest({"skills": skills})
    mapping = CallMapping(manifest, manifest.skills["detect"], EMPTY, result)
    found = mapping.decode_result(uuid4(), {"found": fill_defaults(DETECTIONS, SCENE)}).outputs["found"]
    assert [(it["id"], it.get("class_id"), it["center"]["x"]) for it in found] == [("a", "box", 1), ("b", None, 2)]


def test_state_field_maps_list_items_and_joints_by_name():
    joints = {"type": "object", "fields": {"pan": "number", "tilt": "number"}}
    state = {
        "seen": OBJECTS | {"topic": "/seen", "field": OBJECT_PATHS},
        "head": joints | {"topic": "/joints", "field": {"pan": "position['pan']", "tilt": "position['tilt']"}},
    }
    (seen,), (head,) = group_sources_by_topic(build_manifest(OBJECTS, state=state)).values()
    assert seen.get_required_fields(get_schema(DETECTIONS)) == {"header", "detections"}
    assert seen.build_decoder(get_schema(DETECTIONS))(fill_defaults(DETECTIONS, SCENE))[0]["label"] == "box"
    decode = head.build_decoder(get_schema(JOINTS))
    assert decode({"name": ["tilt", "pan"], "position": [1.0, 2.0]}) == {"pan": 2, "tilt": 1}
    assert decode({"name": ["pan"], "position": [1.0]}) is NO_READING


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (OBJECT_PATHS | {"label": "detections.result[0].id"}, "output objects: field label: .* did you mean results"),
        (OBJECT_PATHS | {"label": "detections.results.hypothesis.class_id"}, r"field label: .* Write \[0\]"),
        ({"label": CLASS_ID}, "field pose: .*Detection3D has no field pose"),
        ({"label": "header.frame_id"}, "header.frame_id is in no array"),
    ],
)
def test_path_that_does_not_fit_the_message_is_rejected(paths, message):
    with pytest.raises(MappingError, match=message):
        create_mapping(OBJECTS, paths, get_schema(DETECTIONS))


@pytest.mark.parametrize(
    ("keys", "path", "message"),
    [
        ({"response": {"objects.lable": "a"}}, "skills[0].interface.response.objects.lable", "did you mean label?"),
        ({"response": {"objects.id.x": "a"}}, "skills[0].interface.response.objects.id.x", "x is not in id"),
        ({"state": {"s": OBJECTS | {"topic": "/s", "field": {"lable": "a"}}}}, "state.s.field.lable", "mean label?"),
        ({"state": {"s": OBJECTS | {"topic": "/s", "field": {"label": 0}}}}, "state.s.field", "expected a path"),
        ({"state": {"s": {"type": "number", "parameter": "/node/name"}}}, "state.s.parameter", "/node:name"),
        ({"state": {"s": {"type": "number", "parameter": "/a:b", "topic": "/s"}}}, "state.s.parameter", "Keep one"),
        ({"state": {"s": {"type": "number", "parameter": "/a:b", "field": "c"}}}, "state.s.field", "no topic"),
    ],
)
def test_manifest_with_invalid_part_or_source_is_rejected(keys, path, message):
    with pytest.raises(InvalidError) as raised:
        build_manifest(OBJECTS, **keys)
    assert [(error.path, message in error.message) for error in raised.value.diagnostics] == [(path, True)]
