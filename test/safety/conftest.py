"""A crop sprayer whose manifest has one of each kind of constraint."""

import pytest

from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest
from bt_agent.safety.validator import validate
from bt_agent.tree.formats.parser import parse_tree

SPRAYER = """
robot: sprayer
types:
  place: [shed, field, {name: pond, aliases: [lake]}]
  mark: [{name: gate, pose: {x: 1, y: 1}}, {name: ditch, pose: {x: 5, y: 5}}]
zones:
  farm: {x: [0, 10], y: [0, 10]}
  wet: {polygon: [[4, 4], [6, 4], [6, 6], [4, 6]], forbidden: true}
state:
  boom_out: {type: boolean, initial: false}
  at: {type: place, initial: shed}
  held: {type: optional_string, initial: null}
  open: {type: boolean, per: place, initial: false}
  tank: {type: number, min: 0, max: 100, initial: 50, topic: /tank, max_age: 2}
capabilities:
  - {id: speed, type: number, min: 0, max: 0.8, max_delta: 0.3, units: m/s, initial: 0, topic: /speed}
  - {id: horn, type: boolean, initial: false, topic: /horn, min_interval: 2}
rules:
  - {always: not (boom_out and speed > 0.3), message: The boom is fragile.}
skills:
  - name: unfold
    interface: &server {type: action, name: /skill, encoding: json}
    effects: {boom_out: true}
    on_failure: {boom_out: unchanged}
    timeout: 10
  - {name: fold, interface: *server, effects: {boom_out: false}, timeout: 10}
  - {name: spray, interface: *server, preconditions: [boom_out, tank > 5], timeout: 10}
  - {name: refill, interface: *server, effects: {tank: 100}, timeout: 10}
  - {name: note, interface: *server, input_schema: {text: optional_string}, timeout: 1}
  - {name: think, interface: *server}
  - {name: drive, interface: *server, input_schema: {to: place}, effects: {at: $to}, resources: base, timeout: 60}
  - {name: unlatch, interface: *server, effects: {"open[at]": true}, timeout: 5}
  - {name: enter, interface: *server, input_schema: {to: place}, preconditions: "open[$to]", resources: base}
  - name: look
    interface: *server
    timeout: 5
    output_schema:
      plant_id: string
      pose: pose
      ripe: boolean
      height: {type: number, units: cm}
      count: {type: integer, min: 0, max: 3}
      places: {type: list, items: place, max_items: 3}
      words: {type: list, items: string}
  - name: grab
    interface: *server
    input_schema: {plant_id: string}
    preconditions: held == null
    effects: {held: $plant_id}
    on_failure: {held: unchanged}
    safety_limits: {workspace: farm}
  - name: follow
    interface: *server
    input_schema:
      route: {type: list, items: {type: object, fields: {pose: pose}}, default: []}
      goal: optional_pose
      mark: optional_mark
    safety_limits: {workspace: farm}
  - name: crawl
    interface: {type: action, name: /crawl, request: {to.pose: $goal, to.header.frame_id: odom}}
    input_schema: {goal: pose}
"""


@pytest.fixture(scope="session")
def load_sprayer():
    """Return a loader of the manifest with `extra_yaml` appended and `replacements` applied to its text."""

    def load_variant(extra_yaml="", **replacements):
        text = SPRAYER + extra_yaml
        for old, new in replacements.items():
            assert old in text
            text = text.replace(old, new)
        return parse_manifest(parse_document(text), "sprayer.yaml")

    return load_variant


@pytest.fixture(scope="session")
def sprayer(load_sprayer):
    return load_sprayer()


@pytest.fixture
def validate_yaml(sprayer):
    """Return a function that validates a YAML tree. Its extra keyword arguments are library trees."""

    def validate_text(text, manifest=sprayer, state=None, inputs=None, **library):
        trees = {name: parse_tree(parse_document(body), f"{name}.yaml") for name, body in library.items()}
        return validate(parse_tree(parse_document(text), "tree.yaml"), manifest, trees, state, inputs)

    return validate_text


@pytest.fixture
def find_errors(validate_yaml):
    """Return a function that validates the YAML list `steps` as a sequence, and returns its error codes."""

    def find_error_codes(steps, *arguments, **library):
        report = validate_yaml(f"sequence:\n{steps}", *arguments, **library)
        return [diagnostic.code for diagnostic in report.diagnostics if diagnostic.severity == "error"]

    return find_error_codes
