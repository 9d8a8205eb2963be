"""The plant's interfaces, and random manifests for them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from test.support.plant.units import UNITS, choose_unit, to_magnitude

SETPOINTS = ("speed", "flow", "lift")
ACTIONS = ("move", "dose", "point", "scan", "grip", "release", "carry", "turn", "measure")
# Services that test for a person: `probe` fails if there is one, and `sense` then has the output `is_clear: false`.
CONDITION_SKILLS = ("probe", "sense")
SERVICES = ("inject", "beep", *CONDITION_SKILLS)
SENSORS = ("person", "gripped", "range")
# The dimension of each skill that adds `amount` to the position, volume or heading. A second attempt adds it again.
RELATIVE_SKILLS = {"move": "length", "dose": "volume", "inject": "volume", "turn": "angle"}
# For each dimension, such as `length`, `measure` has that output, and a list `lengths` of up to this many.
MAX_SAMPLES = 3
DEFAULT_POLL_PERIOD = 0.1
STATIONS = {"left": 0.0, "middle": 0.2, "right": 0.5}
MIN_RANGE = 0.5
SKILL_TIMEOUT = 1.5


class Condition(NamedTuple):
    """A test of one sensor. `range` is active below MIN_RANGE; a boolean sensor is active when true."""

    sensor: str
    is_active: bool

    def __str__(self):
        if self.sensor == "range":
            return f"range {'<' if self.is_active else '>='} {MIN_RANGE}"
        return self.sensor if self.is_active else f"not {self.sensor}"

    def negate_condition(self):
        return Condition(self.sensor, not self.is_active)

    def is_met_by(self, value):
        return (value < MIN_RANGE if self.sensor == "range" else value) == self.is_active


NO_PERSON, NO_OBSTACLE, GRIPPED = Condition("person", False), Condition("range", False), Condition("gripped", True)


class Rule(NamedTuple):
    """`condition` must hold while `setpoint` is not at its stop value, or always if `setpoint` is None."""

    setpoint: str | None
    condition: Condition


class Setpoint(NamedTuple):
    """`keys` go into the manifest. `stop_value` is what the documented defaults make of them; None is `keep`."""

    keys: dict
    stop_value: float | None
    max_delta: float | None = None


SETPOINT_VARIANTS = {
    "speed": [
        Setpoint({"units": "m/s", "initial": 0.0}, 0.0),
        Setpoint({"units": "m/s", "initial": 0.0, "min_interval": 0.05}, 0.0),
        Setpoint({"units": "m/s"}, 0.0),
    ],
    "flow": [Setpoint({"initial": 0.0}, 0.0), Setpoint({"initial": 0.01, "on_stop": 0.01}, 0.01)],
    "lift": [
        Setpoint({"units": "m", "initial": 0.0}, None),
        Setpoint({"initial": 0.0, "on_stop": "keep"}, None),
        Setpoint({"units": "m", "initial": 0.0, "on_stop": 0.0}, 0.0),
    ],
}


@dataclass(frozen=True)
class Specification:
    """What one manifest declares, in the form that the oracle reads. Conditions are keyed by skill.

    `units` is keyed by relative skill, by output of `measure`, and by the state variable that stores such an output.
    """

    setpoints: dict[str, Setpoint]
    max_ages: dict[str, float | None]
    rules: list[Rule]
    preconditions: dict[str, Condition]
    invariants: dict[str, Condition]
    cancel_timeout: float
    declares_repeatable: bool
    units: dict[str, str]
    poll_period: float

    def to_document(self):
        state = {name: self._build_sensor(name) for name in SENSORS}
        state |= {f"last_{name}": {"type": "number", "units": self.units[f"last_{name}"]} for name in UNITS}
        return {
            "robot": "plant",
            "types": {"station": list(STATIONS)},
            "state": state | {"facing": {"type": "station", "initial": "left"}},
            "capabilities": [self._build_capability(name) for name in SETPOINTS],
            "skills": [self._build_skill(name) for name in (*ACTIONS, *SERVICES)],
            "rules": [self._build_rule(rule) for rule in self.rules],
        }

    def _build_sensor(self, name):
        document = {"type": "boolean", "initial": False}
        if name == "range":
            document = {"type": "number", "units": "m", "initial": 5.0}
        if max_age := self.max_ages[name]:
            document["max_age"] = "forever" if max_age == math.inf else max_age
        return document | {"topic": f"/plant/{name}"}

    def _build_capability(self, name):
        keys, _, max_delta = self.setpoints[name]
        document = {"id": name, "type": "number", "min": 0.0, "max": 1.0, "topic": f"/plant/{name}"} | keys
        return document | ({"max_delta": max_delta} if max_delta else {})

    def _build_rule(self, rule):
        exemption = f"{rule.setpoint} == {self.setpoints[rule.setpoint].stop_value} or " if rule.setpoint else ""
        return {"always": f"{exemption}{rule.condition}"}

    def _build_skill(self, name):
        interface_type = "action" if name in ACTIONS else "service"
        document = {
            "name": name,
            "input_schema": {"leaf": "optional_string"},
            "interface": {"type": interface_type, "name": f"/plant/{name}", "encoding": "json"},
            "timeout": SKILL_TIMEOUT,
            "cancel_timeout": self.cancel_timeout,
        }
        if name in RELATIVE_SKILLS:
            document["input_schema"]["amount"] = self._build_quantity(name)
            document |= {"repeatable": False} if self.declares_repeatable else {}
        elif name == "point":
            document["input_schema"]["station"] = "station"
            document["effects"] = {"facing": "$station"}
        elif name in ("grip", "release"):
            document |= {"effects": {"gripped": name == "grip"}, "resources": ["gripper"]}
        elif name == "measure":
            outputs = {output: self._build_quantity(output) for output in UNITS}
            for output in UNITS:
                items = self._build_quantity(f"{output}s")
                outputs[f"{output}s"] = {"type": "list", "items": items, "max_items": MAX_SAMPLES}
            effects = {f"last_{output}": f"${output}" for output in UNITS}
            document |= {"output_schema": outputs, "effects": effects, "repeatable": True}
        elif name in CONDITION_SKILLS:
            document |= {"output_schema": {"is_clear": "boolean"}} if name == "sense" else {}
            document |= {} if self.poll_period == DEFAULT_POLL_PERIOD else {"poll_period": self.poll_period}
        else:
            document["repeatable"] = True
        for key, conditions in (("preconditions", self.preconditions), ("invariants", self.invariants)):
            document |= {key: [str(conditions[name])]} if name in conditions else {}
        return document

    def _build_quantity(self, name):
        return {"type": "number", "units": self.units[name], "min": 0.0, "max": to_magnitude(1.0, self.units[name])}


def generate_specification(rng):
    setpoints = {name: rng.choice(variants) for name, variants in SETPOINT_VARIANTS.items()}
    for name, setpoint in setpoints.items():
        if "initial" in setpoint.keys:  # A manifest may not have `max_delta` without it.
            setpoints[name] = setpoint._replace(max_delta=rng.choice([0.2, 0.3, 0.3, None]))
    rule_probabilities = {Rule("speed", NO_PERSON): 0.6, Rule("flow", NO_OBSTACLE): 0.3, Rule(None, NO_OBSTACLE): 0.15}
    preconditions, invariants = {}, {}
    rng.choice([preconditions, invariants])["carry"] = GRIPPED
    rng.choice([preconditions, invariants, {}])["move"] = NO_PERSON
    rng.choice([preconditions, invariants, {}, {}])["dose"] = NO_OBSTACLE
    dimensions = RELATIVE_SKILLS | {key: name for name in UNITS for key in (name, f"{name}s", f"last_{name}")}
    return Specification(
        setpoints,
        max_ages={name: rng.choice([None, None, 0.35, 0.55, math.inf]) for name in SENSORS},
        rules=[rule for rule, probability in rule_probabilities.items() if rng.random() < probability],
        preconditions=preconditions,
        invariants=invariants,
        cancel_timeout=rng.choice([0.4, 5.0]),
        declares_repeatable=rng.random() < 0.5,
        units={name: choose_unit(rng, dimension) for name, dimension in dimensions.items()},
        poll_period=rng.choice([DEFAULT_POLL_PERIOD, 0.05]),
    )
