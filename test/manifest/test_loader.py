"""Loading manifests: type resolution, schema errors and contradictions."""

import pytest

from bt_agent.bundled import get_bundled_directory
from bt_agent.diagnostics import InvalidError, UnreadableFileError
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import load_manifest, parse_manifest

ROVER = """\
types:
  place: [dock, {name: kitchen, aliases: [galley]}]
zones:
  yard: {frame: map, x: [0, 5], y: [0, 5]}
state:
  at: {type: place, initial: galley}
  open: {type: boolean, per: place, initial: {dock: yes}}
capabilities:
  - id: speed
    type: number
    min: 0
    max: 0.8
    max_delta: 0.3
    initial: 0
    topic: /speed
skills:
  - name: go
    input_schema: {to: place, via: optional_pose}
    interface: {type: action, name: /go}
    preconditions: ["open[$to]"]
    effects: {at: $to}
    safety_limits: {workspace: yard}
rules:
  - always: speed < 0.5 or at != 'dock'
"""


def parse_text(text):
    return parse_manifest(parse_document(text, "rover.yaml"), "rover.yaml")


def test_load_valid_manifest_resolves_types_and_state():
    manifest = parse_text(ROVER)
    assert manifest.robot == "rover"
    assert manifest.get_initial_state() == {"at": "kitchen", "open['dock']": True, "speed": 0}
    assert manifest.serialise_state(manifest.get_initial_state())["open"] == {"dock": True, "kitchen": None}
    assert manifest.skills["go"].input_schema["to"].enum == ["dock", "kitchen"]
    assert manifest.skills["speed"].interface.ros_type == "std_msgs/msg/Float64"


@pytest.mark.parametrize(
    ("old", "new", "line", "expected_text"),
    [
        ("max_delta:", "max_detla:", 13, "did you mean max_delta?"),
        ("skills:", "skils:", 16, "did you mean skills?"),
        ("name: /go}", "name: /go, rostype: x}", 19, "did you mean ros_type?"),
        ("max: 0.8", "max:", 12, "max is blank"),
        ("max: 0.8", "max: 0,8", 12, "should be a number"),
        ("max: 0.8", "max: .nan", 12, "finite"),
        ("min: 0", "min: 1", 9, "above max"),
        ("initial: 0\n", "initial: 2\n", 14, "above the maximum"),
        ("initial: 0\n", "initial: 0\n    on_stop: 3\n", 15, "above the maximum"),
        ("    initial: 0\n", "", 13, "Add initial"),
        ("type: number", "type: string", 9, "could never apply"),
        ("to: place", "to: plaec", 18, "did you mean place?"),
        ("open[$to]", "opne[$to]", 20, "did you mean open?"),
        ("open[$to]", "open", 20, "a value for each place"),
        ("open[$to]", "open[$from]", 20, "$from"),
        ("open[$to]", "at == dock", 20, "'dock' in quotes"),
        ("open[$to]", "at > 3", 20, "not a number"),
        ("{at: $to}", "{at: attic}", 21, "not a known place"),
        ("{at: $to}", "{at: $via}", 21, "is pose"),
        ("workspace: yard", "workspace: lawn", 22, "not under zones"),
        (", via: optional_pose", "", 22, "could never apply"),
        ("speed < 0.5 or at != 'dock'", "speed > 0", 24, "false at the start"),
        ("!= 'dock'", "!= 'galley'", 24, "write 'kitchen'"),
        ("name: go", "name: speed", 17, "declared twice"),
        ("name: go", "name: wait", 17, "reserved key"),
        ("{dock: yes}", "{dok: yes}", 7, "did you mean dock?"),
        ("initial: galley", "max_age: 2", 6, "has no topic"),
        ("x: [0, 5]", "x: [5, 0]", 4, "Swap them"),
        ("x: [0, 5], y: [0, 5]", "polygon: [[0, 0], [1, 1], [1, 0], [0, 1]]", 4, "crosses itself"),
        ("[galley]", "[dock]", 2, "occurs twice"),
    ],
)
def test_load_invalid_manifest_reports_the_line_and_cause(old, new, line, expected_text):
    assert old in ROVER
    with pytest.raises(InvalidError) as raised:
        parse_text(ROVER.replace(old, new, 1))
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.file, diagnostic.line) == ("rover.yaml", line)
    assert expected_text in diagnostic.message


def test_load_several_errors_reports_all():
    with pytest.raises(InvalidError) as raised:
        parse_text(ROVER.replace("max_delta", "delta").replace("effects", "effect").replace("x: [0, 5]", "x: 5"))
    assert sorted(diagnostic.line for diagnostic in raised.value.diagnostics) == [4, 13, 21]


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ("initial: 0", 0),
        ("initial: 0.2", None),
        ("initial: 0\n    on_stop: keep", None),
        ("initial: 0.2\n    on_stop: 0.1", 0.1),
    ],
)
def test_stop_value_by_initial_and_on_stop_is_derived(keys, value):
    assert parse_text(ROVER.replace("initial: 0\n", keys + "\n")).capabilities["speed"].stop_value == value


def test_validate_state_user_values_are_normalised_or_rejected():
    manifest = parse_text(ROVER)
    assert manifest.validate_state({"open[kitchen]": "no", "at": "galley"}) == {
        "open['kitchen']": False,
        "at": "kitchen",
    }
    with pytest.raises(InvalidError, match="did you mean speed"):
        manifest.validate_state({"sped": 0})


@pytest.mark.parametrize("name", [path.stem for path in sorted(get_bundled_directory("manifests").glob("*.yaml"))])
def test_load_bundled_name_finds_the_manifest(name):
    assert load_manifest(name).robot == name


def test_members_with_different_joints_are_rejected():
    with pytest.raises(InvalidError, match=r"rover.yaml:2: .* up and down has the joint tilt"):
        parse_text(
            ROVER.replace("types:", "types:\n  posture: {up: {joints: {pan: 0, tilt: 1}}, down: {joints: {pan: 0}}}")
        )


def test_load_unknown_name_suggests_a_bundled_manifest():
    with pytest.raises(UnreadableFileError, match="did you mean tabletop"):
        load_manifest("tabeltop")
