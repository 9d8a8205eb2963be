"""Frames in whole runs on the simulator: what the validator proves, what reaches the robot, and the replay."""

from contextlib import closing
from pathlib import Path

import pytest

from bt_agent import Agent
from bt_agent.diagnostics import InvalidError
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.sim import create_sim_robot
from bt_agent.safety.gate import Gate
from bt_agent.safety.state_store import StateStore
from bt_agent.traces.reader import read_trace
from bt_agent.traces.replay import replay_trace
from bt_agent.tree.files import load_tree, save_tree
from bt_agent.tree.formats.parser import parse_tree

MANIFEST = parse_manifest(
    parse_document("""
types:
  place: {dock: {pose: {x: 0, y: 0}}, ledge: {pose: {x: 4.5, y: 0}}}
tf:
  static:
    camera: {frame: base_link, z: 1}
    shelf: {frame: map, x: 3, y: 5}
zones:
  stairs: {x: [3.5, 4], y: [-1, 6], forbidden: true, skills: [drive, visit, back_up, reach, grab]}
  arm: {frame: base_link, x: [0, 1], y: [-1, 1], z: [0, 2], skills: [reach]}
state:
  base: {type: pose, tf: {frame: map, child_frame: base_link}}
  person: {type: pose, topic: /person, initial: {x: 1, y: 0, frame: camera}}
  last_seen: {type: optional_pose, initial: null}
skills:
  - &skill {name: drive, input_schema: {to: pose}, motion: {to: $to}, interface: {type: action, name: /a}, timeout: 60}
  - {<<: *skill, name: visit, input_schema: {to: place}}
  - {<<: *skill, name: back_up, input_schema: {distance: {type: number, units: cm}}, motion: {x: "${-distance}"}}
  - &arm {name: point, input_schema: {at: pose}, interface: {type: action, name: /b}, timeout: 60, repeatable: true}
  - {<<: *arm, name: reach, input_schema: {at: {type: pose, frame: base_link}}}
  - {<<: *arm, name: grab, input_schema: {box_id: string}}
  - {<<: *arm, name: aim, input_schema: {x: number, y: number}}
  - {<<: *arm, name: follow, invariants: "distance(base, $at) < 2"}
  - <<: *arm
    name: mark
    preconditions: transform($at, 'map').x < 2
    effects: {last_seen: "${transform(at, 'map')}"}
  - name: detect
    output_schema: {box_id: string, pose: {type: pose, example: {x: 1.5, y: 0, frame: camera}}}
    effects: {last_seen: $pose}
    interface: {type: service, name: /detect}
    timeout: 5
""")
)
DETECT_AND_DRIVE = "{detect: {}, as: box}, drive: {to: {x: 1, y: 0}}, wait: 3600"


def to_tree(steps):
    return parse_tree(parse_document(f"sequence: [{steps}]"))


def run_steps(steps, **scenario):
    """Return the result and the calls that reached the robot, after checking that the trace replays."""
    with Agent(MANIFEST, scenario=scenario) as agent:
        agent.robot.call_log = calls = []
        result = agent.run_tree(to_tree(steps))
    if calls:
        (replay,) = replay_trace(read_trace(Path(result.trace)))
        assert (replay.divergence, replay.status) == (None, result.status)
    return result, calls


def get_codes(result):
    return [diagnostic.code for diagnostic in result.diagnostics if diagnostic.severity == "error"]


def place_base(x, **components):
    return {"base_link": {"frame": "map", "x": x, **components}}


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("reach: {at: $box.pose}", (0.5, 1, "base_link")),
        ("point: {at: $box.pose}", (0.5, 0, "camera")),
        ('reach: {at: "${last_seen}"}', (0.5, 1, "base_link")),
        ('reach: {at: "${offset(box.pose, x=-10 cm)}"}', (0.4, 1, "base_link")),
        ("reach: {at: {x: $box.pose.x, y: $box.pose.y, z: -0.5}}", (0.5, 0.5, "base_link")),
        ("point: {at: \"${transform(box.pose, 'map')}\"}", (1.5, 1, "map")),
        ("reach: {at: {x: 0.2, y: 0, frame: camera}}", (0.2, 1, "base_link")),
    ],
)
def test_detection_an_hour_after_base_moved_is_sent_where_it_is_in_the_world(step, expected):
    result, calls = run_steps(f"{DETECT_AND_DRIVE}, {step}")
    assert result.ok, result.spoken_response
    pose = calls[-1].args["at"]
    assert (pose["x"], pose["z"], pose["frame"]) == pytest.approx(expected)


def test_copy_of_reading_stays_in_place_while_equal_newer_reading_follows_base():
    steps = 'let: {earlier: "${person}"}, drive: {to: {x: 0.5, y: 0}}, point: {at: $earlier}, point: {at: "${person}"}'
    _, calls = run_steps(steps)
    assert [call.args["at"]["x"] for call in calls[1:]] == [0.5, 1]


@pytest.mark.parametrize(
    ("steps", "base_x", "message"),
    [
        ("{detect: {}, as: box}, reach: {at: $box.pose}", 0, "outside the workspace arm"),
        ("reach: {at: {x: 0.7, y: 0}}", 3, "which is {x: 3.7, y: 0, z: 0} in 'map', is inside the forbidden zone"),
        ("{detect: {}, as: box}, drive: {to: {x: 0, y: 0}}, grab: {box_id: $box.box_id}", 2.2, "forbidden zone"),
        ("back_up: {distance: 0.6 m}", 4.5, "from {x: 4.5, y: 0, z: 0} to {x: 3.9, y: 0, z: 0} in 'map', enters"),
        ("visit: {to: ledge}, back_up: {distance: 30}, back_up: {distance: 200}", 0, "to {x: 2.2, y: 0, z: 0}"),
        ("drive: {to: {x: 0, y: 0, frame: odom}}", 0, "no transform from 'odom' to 'map': tf has no frame 'odom'"),
        (f"{DETECT_AND_DRIVE}, aim: {{x: $box.pose.x, y: $box.pose.y}}", 0, "before the frame 'camera' moved"),
    ],
)
def test_unsafe_last_call_is_refused_by_gate(steps, base_x, message):
    result, calls = run_steps(steps, frames=place_base(base_x))
    assert (result.status, get_codes(result)) == ("failed", ["outside_zone"])
    assert message in result.diagnostics[0].message
    assert len(calls) == sum(child.kind == "call" for child in to_tree(steps).root.children) - 1


@pytest.mark.parametrize(("base_x", "codes", "expected"), [(0.5, [], 1.5), (1.5, ["precondition_unmet"], None)])
def test_precondition_and_effect_with_transform_are_left_to_gate(base_x, codes, expected):
    result, _ = run_steps("mark: {at: {x: 1, y: 0, frame: base_link}}", frames=place_base(base_x))
    assert (get_codes(result), (result.state["last_seen"] or {}).get("x")) == (codes, expected)


def test_zone_with_skills_does_not_govern_other_skill():
    assert run_steps("point: {at: {x: 3.7, y: 0, frame: map}}")[0].ok


@pytest.mark.parametrize(
    "step",
    [
        "reach: {at: {x: 0.5, y: 0}}",
        "back_up: {distance: 10}",
        "point: {at: $box.pose}",
        "check: \"transform(box.pose, 'base_link').x < 0\"",
        "let: {near: \"${transform(box.pose, 'base_link')}\"}",
        "check: base.x > 1",
    ],
)
def test_stale_transform_fails_run_without_fallback_and_names_both_frames(step):
    steps = f"{{detect: {{}}, as: box}}, wait: 5, fallback: [{step}, visit: {{to: dock}}]"
    result, calls = run_steps(steps, events=[{"after": 1, "frames": {"base_link": None}}])
    assert (get_codes(result), len(calls)) == (["stale_state"], 1)
    assert "map -> base_link" in result.diagnostics[0].message


def test_rule_that_reads_tf_alone_stops_run_when_base_moves():
    rule = {"always": "transform({x: 0, y: 0, frame: 'base_link'}, 'map').x < 2"}
    scenario = {"durations": {"point": 30}, "events": [{"after": 2, "frames": place_base(2.5)}]}
    with Agent(parse_manifest(MANIFEST.document | {"rules": [rule]}), scenario=scenario) as agent:
        result = agent.call("point", {"at": {"x": 0, "y": 0}})
    assert (get_codes(result), result.calls[0].outcome) == (["rule_violated"], "cancelled")


def test_transform_that_returns_during_the_wait_is_used():
    events = [{"after": 1, "frames": {"base_link": None}}, {"after": 5.5, "frames": place_base(1)}]
    result, calls = run_steps("{detect: {}, as: box}, wait: 5, reach: {at: $box.pose}", events=events)
    assert (result.status, calls[-1].start_time, calls[-1].args["at"]["x"]) == ("succeeded", 5.5, 0.5)


@pytest.mark.parametrize(
    "step",
    [
        "guard: {while: \"transform(box.pose, 'base_link').x < 2\", do: {point: {at: $box.pose}}}",
        "follow: {at: $box.pose}",
    ],
)
def test_condition_on_transform_cancels_call_when_base_moves(step):
    scenario = {"durations": {"point": 30, "follow": 30}, "events": [{"after": 2, "frames": place_base(-1)}]}
    _, calls = run_steps(f"{{detect: {{}}, as: box}}, {step}", **scenario)
    assert (calls[-1].outcome, calls[-1].end_time) == ("cancelled", pytest.approx(2.05))


@pytest.mark.parametrize(
    ("step", "codes"),
    [
        ("drive: {to: {x: 0.7, y: 0, frame: shelf}}", ["outside_zone"]),
        ("drive: {to: {x: 0.2, y: 0, frame: shelf}}", []),
        ("reach: {at: {x: 0.5, y: 0, z: 1.5, frame: camera}}", ["outside_zone"]),
        ('drive: {to: "${offset({x: 3, y: 0}, x=70 cm)}"}', ["outside_zone"]),
        ("drive: {to: {x: 3.7, y: 0, frame: base_link}}", []),
        ("back_up: {distance: 100}", []),
    ],
)
def test_validator_proves_static_frames_and_defers_moving_ones(step, codes):
    with Agent(MANIFEST) as agent:
        assert get_codes(agent.check(to_tree(step))) == codes


@pytest.mark.parametrize("suffix", [".yaml", ".json", ".xml"])
def test_pose_functions_after_round_trip_through_file_send_same_pose(tmp_path, suffix):
    target = "\"${transform(offset(box.pose, x=-10 cm, yaw=1), 'map')}\""
    tree = to_tree(f'{DETECT_AND_DRIVE}, check: "distance(base, box.pose) < 2 m", point: {{at: {target}}}')
    save_tree(tree, path := tmp_path / f"tree{suffix}")
    with Agent(MANIFEST) as agent:
        pose = agent.run_tree(load_tree(path, MANIFEST, {})).calls[-1].args["at"]
    assert pose == {"x": 1.4, "y": 0, "z": 1, "roll": 0, "pitch": 0, "yaw": 1, "frame": "map"}


def test_saved_poses_in_next_process_stay_in_place():
    robot = create_sim_robot(MANIFEST, scenario={"frames": place_base(2.2)})
    with Agent(MANIFEST, backend=robot) as agent:
        outputs = agent.call("detect").calls[0].outputs
    robot.world.set_frames(place_base(0))

    def authorise_call(skill, args, outputs=None):
        with closing(StateStore(MANIFEST, "robot")) as store:
            gate = Gate(MANIFEST, robot.now, store, look_up_transform=robot.transform_buffer.look_up_transform)
            decision = gate.authorise_call(MANIFEST.skills[skill], args(gate.get_state()))
            if outputs:
                gate.apply_outcome(decision, "succeeded", outputs)
            return decision

    authorise_call("detect", lambda _: {}, outputs)
    assert "stairs" in authorise_call("grab", lambda _: {"box_id": outputs["box_id"]}).diagnostics[0].message
    assert authorise_call("point", lambda state: {"at": state["last_seen"]}).args["at"]["x"] == 3.7


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"frames": {"camera": {"frame": "map"}}}, "under tf.static"),
        ({"frames": {"map": {"frame": "base_link"}}}, "its own ancestor"),
        ({"events": [{"after": 1, "frames": {"base": None}}]}, "not published"),
    ],
)
def test_scenario_with_invalid_frame_is_refused(scenario, message):
    with pytest.raises(InvalidError, match=message):
        create_sim_robot(MANIFEST, scenario=scenario)
