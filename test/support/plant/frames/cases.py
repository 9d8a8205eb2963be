"""A case: a world, a manifest, two trees, the outages of tf and the operator's scripts."""

import math
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import NamedTuple

from bt_agent.manifest.loader import parse_manifest
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.formats.parser import parse_tree
from test.support.plant.cases import Mission, ScriptStep

MAX_AGE, HISTORY = 0.5, 2.0
KEEP_OUT = {"x": [0.5, 1.5], "y": [-1.0, 1.0]}
BOX_COUNT = 3


class Intent(NamedTuple):
    """What one leaf asks for: a box's pose moved along its own z axis by `amount`, or a distance to move."""

    skill: str
    box: int | None = None
    amount: float = 0.0


@dataclass(frozen=True)
class FramesCase:
    """Poses are `(x, y, z, roll, pitch, yaw)`. Each outage is its start and duration; `intents` are by leaf."""

    seed: int
    index: int
    manifest: Manifest
    missions: list[Mission]
    intents: dict[int, Intent]
    scripts: list[list[ScriptStep]]
    boxes: list[tuple]
    camera: tuple
    odom: tuple
    outages: list[tuple[float, float]]
    tf_period: float
    tf_latency: float
    detection_latency: float

    def __str__(self):
        fields = {name: value for name, value in vars(self).items() if name not in ("manifest", "missions")}
        return f"{fields}\n{[mission.root for mission in self.missions]}"


def generate_case(seed, index):
    rng, intents = Random(f"frames {seed} {index}"), {}

    def create_call(skill, box=None, amount=0.0, **args):
        intents[leaf := len(intents)] = Intent(skill, box, amount)
        return {skill: {"leaf": leaf, **args}}

    def generate_drive():
        return {"drive": {"pose": {"x": rng.uniform(-3, 3), "y": rng.uniform(-3, 3), "yaw": rng.uniform(-3, 3)}}}

    def generate_detection(box):
        detection = {"detect": {"box": box}, "as": f"box_{box}"}
        return rng.choice([detection, {"parallel": [generate_drive(), {"sequence": [{"wait": 0.1}, detection]}]}])

    def generate_use(box):
        pose, height, frame = f"box_{box}.pose", rng.choice([0.0, -0.1]), rng.choice(["map", "odom", "base_link"])
        formula = rng.choice([pose, f"transform({pose}, '{frame}')", f"copy_{box}"])
        target = f"${{offset({formula}, z={height})}}" if height else f"${{{formula}}}"
        skill = rng.choice(["reach", "reach", "point", "grab", "back_up", "back_up", "advance"])
        if skill in ("reach", "point"):
            return create_call(skill, box, height, pose=target)
        if skill == "grab":
            return create_call(skill, box, box_id=f"$box_{box}.box_id")
        amount = round(rng.uniform(0.1, 2.5), 3)
        args = {"distance": amount} if skill == "back_up" else {"pose": {"x": amount, "y": 0, "frame": "base_link"}}
        return create_call(skill, amount=amount, **args)

    steps, boxes = [], rng.sample(range(BOX_COUNT), 2)
    for box in boxes:
        steps += [generate_detection(box), {"let": {f"copy_{box}": f"${{transform(box_{box}.pose, 'camera')}}"}}]
    for _ in range(4):
        steps += rng.choice([[], [generate_drive()], [generate_drive(), {"wait": 2 * HISTORY}]])
        steps.append({"optional": generate_use(rng.choice(boxes))})
    second_steps = [generate_drive(), create_call("grab", boxes[0], box_id=str(boxes[0]))]

    def generate_pose(is_planar=False):
        x, y, z, *angles = (rng.uniform(-limit, limit) for limit in (2, 2, 1, math.pi, math.pi / 2, math.pi))
        return (x, y, 0, 0, 0, angles[2]) if is_planar else (x, y, z, *angles)

    return FramesCase(
        seed,
        index,
        _build_manifest(rng.choice([None, "map", "odom"])),
        [Mission(root, parse_tree(root), {}) for root in ({"sequence": steps}, {"sequence": second_steps})],
        intents,
        _generate_scripts(rng),
        boxes=[generate_pose() for _ in range(BOX_COUNT)],
        camera=generate_pose(),
        odom=generate_pose(is_planar=True),
        outages=[(rng.uniform(0.5, 5), rng.choice([0.8, 9.0])) for _ in range(rng.choice([0, 1]))],
        tf_period=rng.choice([0.02, 0.05]),
        tf_latency=rng.choice([0.001, 0.04]),
        detection_latency=rng.choice([0.0, 0.4]),
    )


def _generate_scripts(rng):
    """Each agent first waits for tf, as a back end does. A second one has only the saved pose of an id."""
    first = [ScriptStep("sleep", 0.3), ScriptStep("run", 0)]
    for _ in range(rng.choice([0, 0, 2])):
        first += [ScriptStep("sleep", rng.uniform(0, 2)), ScriptStep("pause"), ScriptStep("sleep", 0.3)]
        first.append(ScriptStep("resume"))
    ending = [ScriptStep("join"), ScriptStep("exit")]
    return [first + ending, *([[ScriptStep("sleep", 0.3), ScriptStep("run", 1), *ending]] * (rng.random() < 0.4))]


@cache
def _build_manifest(fixed_frame):
    def build_skill(name, inputs, **keys):
        interface = {"type": "action", "name": f"/plant/{name}", "encoding": "json"}
        inputs |= {"leaf": "optional_integer"}
        return {"name": name, "input_schema": inputs, "interface": interface, "repeatable": True} | keys

    skills = [
        build_skill("detect", {"box": "integer"}, output_schema={"box_id": "string", "pose": "pose"}),
        build_skill("drive", {"pose": "pose"}, motion={"to": "$pose"}),
        build_skill("advance", {"pose": "pose"}, motion={"to": "$pose"}),
        build_skill("back_up", {"distance": "number"}, motion={"x": "${-distance}"}, repeatable=False),
        build_skill("reach", {"pose": {"type": "pose", "frame": "base_link"}}),
        build_skill("point", {"pose": "pose"}),
        build_skill("grab", {"box_id": "string"}),
    ]
    zone = KEEP_OUT | {"forbidden": True, "skills": ["advance", "back_up", "reach", "point", "grab"]}
    tf = {"max_age": MAX_AGE, "history": HISTORY} | ({"fixed_frame": fixed_frame} if fixed_frame else {})
    return parse_manifest({"robot": "frames", "tf": tf, "zones": {"keep_out": zone}, "skills": skills})
