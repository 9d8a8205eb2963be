"""The phrase of a call: declared, derived, and inflected."""

import pytest
import yaml

from bt_agent import InvalidError
from bt_agent.manifest.loader import parse_manifest
from bt_agent.speech.scalars import describe_number
from bt_agent.speech.steps import StepDescriber
from bt_agent.speech.verbs import to_past_tense
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree


def create_manifest(skill):
    keys = yaml.safe_load(f"{{{skill}}}") | {"interface": {"type": "action", "name": "/skill"}}
    return parse_manifest({"types": {"room": ["hall", "ward_3"]}, "skills": [keys]})


@pytest.mark.parametrize(
    ("skill", "args", "expected"),
    [
        ("name: navigate, input_schema: {goal: room}", {"goal": "hall"}, "I navigated to the hall"),
        ("name: FlyTo, input_schema: {goal: room}", {"goal": "ward_3"}, "I flew to ward 3"),
        ("name: mop_room, input_schema: {room: room}", {"room": "hall"}, "I mopped the hall"),
        (
            "name: grip, description: Pick up an item., input_schema: {item: string}",
            {"item": "pen"},
            "I picked up the pen",
        ),
        (
            "name: cam, description: Take a photo., input_schema: {zoom: number}",
            {"zoom": 2},
            "I took a photo with zoom 2",
        ),
        ("name: uv, description: Irradiate the floor.", {}, "I irradiated the floor"),
        ("name: open_valve", {}, "I opened the valve"),
        ("name: return_home", {}, "I returned home"),
        ("name: pen_down", {}, "I ran pen down"),
        ("name: unwind, input_schema: {length: {type: number, units: m}}", {"length": 1}, "I unwound 1 metre"),
        ("name: say, input_schema: {text: string}", {"text": "hello"}, 'I said "hello"'),
        (
            "name: spray, input_schema: {fine: boolean, seconds: {type: number, units: s}}",
            {"fine": True, "seconds": 3},
            "I sprayed for 3 seconds with fine on",
        ),
        (
            "name: a, phrase: 'Carry it to {to}[ at {speed}]', input_schema: {to: room, speed: optional_number}",
            {"to": "hall"},
            "I carried it to the hall",
        ),
        (
            "name: a, phrase: 'stop at {to}', input_schema: {to: room, force: {type: number, default: 1, units: N}}",
            {"to": "hall", "force": 9},
            "I stopped at the hall with force 9 newtons",
        ),
    ],
)
def test_describe_step_shows_each_argument(skill, args, expected):
    (name,) = (manifest := create_manifest(skill)).skills
    assert f"I {to_past_tense(StepDescriber(manifest).describe_step(name, args))}" == expected


@pytest.mark.parametrize(
    ("number", "units", "expected"),
    [
        (2, "m / s^2", "2 metres per second squared"),
        (1, "ft", "1 foot"),
        (-5, "degC", "-5 degrees Celsius"),
        (48.8583701, "deg", "48.8583701 degrees"),
        (1e-7, "furlongs", "1 times ten to the power -7 furlongs"),
        (float("-inf"), "m", "minus infinity"),
    ],
)
def test_describe_number_spells_out_the_units(number, units, expected):
    assert describe_number(number, units) == expected


@pytest.mark.parametrize(
    ("phrase", "error"),
    [
        ("go to {rom}", "unknown placeholder rom; did you mean room?"),
        ("go to $room", "stray $"),
        ("go[ to {room}", "stray ["),
        ("go to {room", "stray {"),
        ("go[ now]", "optional part with no placeholder"),
    ],
)
def test_invalid_phrase_is_rejected_in_manifest_and_tree(phrase, error):
    with pytest.raises(InvalidError) as skill_error:
        create_manifest(f"name: go, phrase: '{phrase}', input_schema: {{room: room}}")
    with pytest.raises(InvalidError) as tree_error:
        parse_tree({"phrase": phrase, "inputs": {"room": "string"}, "root": {"wait": 1}})
    assert error in str(skill_error.value) and error in str(tree_error.value)


def test_tree_phrase_survives_serialisation():
    document = {"phrase": "visit {room}", "inputs": {"room": "string"}, "root": {"wait": 1}}
    assert serialise_tree(parse_tree(document)) == document
