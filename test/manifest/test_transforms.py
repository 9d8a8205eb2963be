"""The manifest's keys for tf, motions and a zone's skills."""

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest

ZONE = "zones: {pit: {x: [0, 1], y: [0, 1], forbidden: true}}"


def load_text(top_level="", skill_keys=""):
    text = f"{top_level}\nskills:\n  - {{name: go, interface: {{type: action, name: /go}}, {skill_keys}}}\n"
    return parse_manifest(parse_document(text), "robot.yaml")


@pytest.mark.parametrize(
    ("top_level", "skill_keys", "uses_tf"),
    [
        ("", "", False),
        (ZONE, "", False),
        ("", "input_schema: {to: pose}", False),
        ("", "motion: {x: 1}", False),
        ("state: {at: {type: pose, topic: /at}}", "", False),
        (f"tf: {{listen: false}}\n{ZONE}", "input_schema: {to: pose}", False),
        (ZONE, "input_schema: {to: pose}", True),
        (ZONE, "motion: {x: 1}", True),
        ("", "input_schema: {to: {type: list, items: {type: pose, frame: base_link}}}", True),
        ("", "output_schema: {at: pose}", True),
        ("state: {at: {type: pose, topic: /at}}", "input_schema: {to: pose}", True),
        ("state: {at: {type: pose, tf: {frame: map, child_frame: base_link}}}", "", True),
        ("tf: {listen: true}", "", True),
    ],
)
def test_uses_tf_is_true_only_if_a_pose_may_need_a_transform(top_level, skill_keys, uses_tf):
    assert load_text(top_level, skill_keys).uses_tf is uses_tf


@pytest.mark.parametrize(
    ("top_level", "skill_keys", "path", "message"),
    [
        ("tf: {static: {a: {frame: b}, b: {frame: a}}}", "", "tf", "own ancestor"),
        ("tf: {static: {a: {x: 1}}}", "", "tf.static.a", "frame is missing"),
        ("tf: {static: {a: {frame: b, yaw: 1 m}}}", "", "tf.static.a", "cannot be converted"),
        ("state: {at: {type: number, tf: {frame: a, child_frame: b}}}", "", "state.at.tf", "it is a pose"),
        ("tf: {listen: false}\nstate: {at: {type: pose, tf: {frame: a, child_frame: b}}}", "", "state.at.tf", "listen"),
        ("zones: {a: {x: [0, 1], y: [0, 1], skills: [og]}}", "", "zones.a.skills[0]", "not a skill"),
        ("zones: {a: {x: [0, 1], y: [0, 1], skills: [go]}}", "", "zones.a.skills[0]", "no relative motion"),
        ("", "input_schema: {to: {type: number, frame: map}}", "skills[0].input_schema.to", "could never apply"),
        ("", "motion: {frame: base_link}", "skills[0].motion", "either relative"),
        ("", "motion: {x: '${-distance}'}", "skills[0].motion.x", "not an input"),
        ("", "input_schema: {t: {type: number, units: s}}, motion: {x: $t}", "skills[0].motion.x", "converted"),
        ("", "input_schema: {n: number}, motion: {to: $n}", "skills[0].motion.to", "that is a pose"),
    ],
)
def test_invalid_key_is_reported_with_its_path(top_level, skill_keys, path, message):
    with pytest.raises(InvalidError, match=message) as error:
        load_text(top_level, skill_keys)
    assert [(each.path, bool(each.line)) for each in error.value.diagnostics] == [(path, True)]
