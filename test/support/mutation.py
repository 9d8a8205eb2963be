"""Seeded mutations of files, for the fuzz tests. BT_AGENT_FUZZ sets the number of cases."""

import copy
import json
import os
import re
from pathlib import Path

import yaml

from bt_agent.documents.reader import read_document
from bt_agent.tree.nodes import KINDS

# It has includes, waypoints, tf, zones, phrases, a camera, a Python skill, a scenario and a Groot2 project.
SITE = Path(__file__).parents[1] / "fixtures" / "site"
CASE_COUNT = int(os.environ.get("BT_AGENT_FUZZ", "150"))
EDGE_VALUES = [None, True, 0, -1, 0.5, 1e308, float("nan"), float("inf"), 10**30, [], {}, [[]], [None]]
EDGE_VALUES += ["", " ", "$", "$a.b", "a[", "é\x1b", "forever", "pose", "optional_pose", "not", "1 < 'a'"]
EDGE_VALUES += [{"type": "list"}, {"x": 0, "y": 0}, {"file": "robot.yaml"}, "${1 / 0}", "{value}", "1e308 km", "/map"]
EDGE_VALUES += ["a\0.yaml", "a" * 300, "a" * 300 + ".yaml", ".", "robot.yaml", "project.btproj", "main.xml"]
_EDGE_TOKENS = ["", "0", "-1", "1e308", "9" * 400, "é", "\0", " ", "\n", "\t", "a" * 300, *"\"'{}[]()<>&*$:,./-#"]


def walk_entries(data):
    for key in data.keys() if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from walk_entries(data[key])


def mutate_file(path, rng):
    """Delete a value or key, replace it by an edge value, or copy it from elsewhere in the YAML file at `path`."""
    data = json.loads(json.dumps(read_document(path)))
    for _ in range(rng.randint(1, 2)):
        (container, key), (source_container, source_key) = rng.choices([*walk_entries(data)] or [([0], 0)], k=2)
        edge_value = rng.choice(rng.choice([EDGE_VALUES, EDGE_VALUES, [*KINDS]]))
        value = copy.deepcopy(rng.choice([edge_value, source_container[source_key]]))
        if rng.random() < 0.7:
            container[key] = value
        elif (moved := container.pop(key)) and isinstance(container, dict) and rng.random() < 0.5:
            container[rng.choice([source_key, rng.choice([*KINDS])])] = moved
    return yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False)


def mutate_text(text, rng):
    """Replace one token of `text` by an edge value, or by another of its tokens. This reaches inside an expression."""
    tokens = re.findall(r"\w+|\s+|.", text)
    tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice([_EDGE_TOKENS, tokens]))
    return "".join(tokens)


def damage_bytes(content, rng):
    """Truncate `content`, zero a block of it, or flip a bit of a non-zero byte, as a failing disk would."""
    damaged = bytearray(content)
    index = rng.choice([index for index, byte in enumerate(content) if byte])
    match rng.choice(["truncate", "zero", "flip", "flip", "flip", "flip"]):
        case "truncate":
            del damaged[max(index, 2) :]
        case "zero":
            damaged[index : index + 64] = bytes(len(damaged[index : index + 64]))
        case _:
            damaged[index] ^= 1 << rng.randrange(8)
    return bytes(damaged)
