"""A case: a manifest, trees that the validator accepts, the plant's faults and the operator's scripts."""

from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import NamedTuple

import yaml

from bt_agent.manifest.loader import parse_manifest
from bt_agent.manifest.manifest import Manifest
from bt_agent.safety.validator import validate
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.linker import link_library, link_tree
from bt_agent.tree.tree import Tree
from test.support.plant.manifests import SENSORS, Specification, generate_specification
from test.support.plant.nodes import Node
from test.support.plant.trees import TreeGenerator

# Consecutive cases share a manifest and trees, since loading and validating them takes longer than a run.
CASES_PER_MANIFEST = 50
CASES_PER_TREE = 5


class Mission(NamedTuple):
    root: Node
    tree: Tree
    library: dict[str, Tree]


class Fault(NamedTuple):
    """What happens to the interface `name`, `delay` seconds after the first run starts, for `duration` seconds.

    `restart`: the driver leaves the graph and loses its goals and its velocity. `disconnect`: it leaves the graph and
    keeps its setpoint. `silence`: a sensor stops publishing. `toggle`: the quantity that a sensor measures is inverted.
    """

    delay: float
    kind: str
    name: str
    duration: float


class ScriptStep(NamedTuple):
    """`run` starts mission `value`; `sleep` lasts `value` seconds; `join` waits for the run's report.

    The other commands are `pause`, `resume`, `stop`, and the two that end a script: `kill` and `exit`.
    """

    command: str
    value: float | None = None


@dataclass(frozen=True)
class Case:
    """Each of `scripts` belongs to one agent process. `sensor_lags` are in readings, and `latency` in seconds."""

    seed: int
    index: int
    specification: Specification
    manifest: Manifest
    missions: list[Mission]
    scripts: list[list[ScriptStep]]
    faults: list[Fault]
    sensor_lags: dict[str, int]
    wall_position: float
    failure_probability: float
    latency: float

    def __str__(self):
        library = {}
        document = {
            "manifest": self.specification.to_document(),
            "trees": [mission.root.to_document(library) for mission in self.missions],
            "library": library,
            "scripts": [[list(step) for step in script] for script in self.scripts],
            "faults": [fault._asdict() for fault in self.faults],
        }
        return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=120)


def generate_case(seed, index):
    rng = Random(f"case {seed} {index}")
    missions = _generate_missions(seed, index // CASES_PER_TREE)
    faults = _generate_faults(rng, missions[0].root)
    return Case(
        seed,
        index,
        *_generate_manifest(seed, index // CASES_PER_MANIFEST),
        missions,
        _generate_scripts(rng, has_outage=any(fault.kind != "toggle" for fault in faults)),
        faults,
        sensor_lags={name: rng.choice([0, 0, 0, 1, 3]) for name in SENSORS},
        wall_position=rng.choice([0.7, 1.2, 100.0, 100.0, 100.0]),
        failure_probability=rng.choice([0.0, 0.15, 0.4]),
        latency=rng.choice([0.001, 0.004, 0.015]),
    )


@lru_cache(maxsize=4)
def _generate_manifest(seed, manifest_index):
    specification = generate_specification(Random(f"manifest {seed} {manifest_index}"))
    return specification, parse_manifest(specification.to_document())


@lru_cache(maxsize=4)
def _generate_missions(seed, tree_index):
    """Both trees are valid from the initial state. The second starts from any state, which the gate must check."""
    specification, manifest = _generate_manifest(seed, tree_index * CASES_PER_TREE // CASES_PER_MANIFEST)
    rng = Random(f"trees {seed} {tree_index}")

    def generate_mission(depth, first_id):
        while True:
            root, documents = TreeGenerator(rng, specification, first_id).generate_tree(depth), {}
            tree = parse_tree(root.to_document(documents))
            library = link_library(manifest, {name: parse_tree(document) for name, document in documents.items()})
            tree = link_tree(tree, manifest, library)
            if validate(tree, manifest, library).ok:
                return Mission(root, tree, library)

    return [generate_mission(rng.choice([1, 2, 3, 3, 4]), first_id=0), generate_mission(0, first_id=500)]


def _generate_faults(rng, root):
    def generate_fault(kind, names, durations):
        return Fault(round(rng.triangular(0, 1.2, 0), 3), kind, rng.choice(names), rng.choice(durations))

    faults = [generate_fault("toggle", ("person", *SENSORS), [0.1, 0.3, 9.0]) for _ in range(rng.choice([0, 1, 1, 2]))]
    if rng.random() < 0.15:
        faults.append(generate_fault(rng.choice(["silence", "restart"]), SENSORS, [0.7, 2.5]))
    if (setpoints := [node.name for node in root.walk_subtree() if node.kind == "set"]) and rng.random() < 0.2:
        faults.append(generate_fault(rng.choice(["restart", "restart", "disconnect"]), setpoints, [0.15, 0.3, 0.8]))
    if (skills := [node.name for node in root.walk_subtree() if node.kind in ("call", "poll")]) and rng.random() < 0.15:
        faults.append(generate_fault("restart", skills, [0.3, 0.8]))
    if any(node.kind in ("poll", "wait_until") for node in root.walk_subtree()) and rng.random() < 0.5:
        faults.append(generate_fault("toggle", ["person"], [0.3, 9.0]))
    return faults


def _generate_scripts(rng, has_outage):
    def generate_sleep(max_seconds):
        return ScriptStep("sleep", round(rng.uniform(0, max_seconds), 3))

    script = [ScriptStep("run", 0)]
    for _ in range(rng.choice([0, 0, 0, 0, 1, 1, 2])):
        script += [generate_sleep(0.4), ScriptStep("pause"), generate_sleep(0.3), ScriptStep("resume")]
    second_run = [generate_sleep(0.2), ScriptStep("run", 1), ScriptStep("join")]
    # The last interval lets the oracle see what follows a report: monitors while idle, and late stop values.
    ending = [ScriptStep("sleep", 1.3 if has_outage else 0.3), ScriptStep("exit")]
    match rng.choices(["join", "stop", "kill"], [7, 1.5, 1.5])[0]:
        case "kill":
            script += [generate_sleep(0.5), *([ScriptStep("pause")] if rng.random() < 0.1 else []), ScriptStep("kill")]
            return [script, second_run + ending]
        case "stop":
            script += [generate_sleep(0.5), ScriptStep("stop")]
    return [[*script, ScriptStep("join"), *(second_run if rng.random() < 0.25 else []), *ending]]
