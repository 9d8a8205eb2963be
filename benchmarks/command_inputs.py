"""The files and stored data of a site, at a multiple of the usual size, for `commands` and `api_calls`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.measurement import select_size
from benchmarks.validation import MANIFEST, build_branching_block, build_skill, build_tree_data
from bt_agent import Agent, load_tree, save_tree
from bt_agent.documents.writer import to_yaml
from test.support import rig

BASE_SIZES = {
    "skills": 30,
    "waypoints": 100,
    "nodes": 100,
    "library trees": 100,
    "stored runs": 1000,
    "queued missions": 100,
    "cases": 10,
}
SCALES = select_size((1, 10), quick=(1,))
GOAL, STATEMENTS = "Drive to bed 3, and unfold", ('drive("bed_3")', "unfold()")
QUESTION = "Is the boom out?"
FUTURE_TIME = "2999-01-01T00:00Z"


def print_sizes() -> None:
    print("At 1x:", ", ".join(f"{count:,} {name}" for name, count in BASE_SIZES.items()), end="\n\n")


@contextmanager
def enter_site(scale: int) -> Iterator[None]:
    """Run the block in a temporary directory and home, with the inputs at `scale` times `BASE_SIZES`."""
    size = {name: base_size * scale for name, base_size in BASE_SIZES.items()}
    with rig.isolate_environment(), tempfile.TemporaryDirectory() as directory, chdir(directory):
        _write_files(size)
        with Agent("robot.yaml") as agent:
            trace = Path(agent.call("fold").trace)
            for _ in range(size["queued missions"]):
                agent.submit(tree={"fold": {}}, start_at=FUTURE_TIME)
        for index in range(size["stored runs"]):
            os.link(trace, trace.with_stem(f"20200101-000000-{index:09}"))
        yield


def _build_manifest(tool_count: int) -> dict[str, Any]:
    tools = [f"tool_{index}" for index in range(tool_count)]
    state = MANIFEST["state"] | {"tank": {"type": "number", "initial": 50}}
    state["base"] = {"type": "pose", "tf": {"frame": "map", "child_frame": "base_link"}}
    state |= {f"{tool}_used": {"type": "boolean", "initial": False} for tool in tools}
    tool_fields = {"input_schema": {"bed": "bed"}, "preconditions": ["at == $bed"]}
    skills = [
        *MANIFEST["skills"],
        build_skill("go_to", input_schema={"waypoint": "waypoint"}, motion={"to": "$waypoint"}),
        *(build_skill(tool, effects={f"{tool}_used": True}, **tool_fields) for tool in tools),
    ]
    return MANIFEST | {
        "robot": "sprayer",
        "types": MANIFEST["types"] | {"waypoint": {"file": "waypoints.yaml"}},
        "state": state,
        "skills": [entry | {"interface": entry["interface"] | {"encoding": "json"}} for entry in skills],
        "capabilities": [entry | {"ros_type": "std_msgs/msg/Float64"} for entry in MANIFEST["capabilities"]],
    }


def _write_files(size: dict[str, int]) -> None:
    tree = build_tree_data(build_branching_block, size["nodes"])
    case = {"expect": {"state": "sprayed['bed_0']"}, "reference": {"sequence": tree["sequence"][:2]}}
    cases = [{"goal": f"Spray bed 0, time {index}"} | case for index in range(size["cases"])]
    documents = {
        "robot": _build_manifest(size["skills"]),
        "waypoints": {f"row_{index}": {"pose": {"x": index, "y": 1, "yaw": 0}} for index in range(size["waypoints"])},
        "tree": tree,
        "suite": {"manifest": "robot.yaml", "cases": cases},
        "mission": {"mission": "Spray", "parts": [{"name": "spray", "robot": "alpha", "tree": tree}]},
    }
    for index in range(size["library trees"]):
        root = {"sequence": build_branching_block(index)}
        documents[f"trees/treat_{index}"] = {"description": f"Treat bed {index}.", "root": root}
    Path("trees").mkdir()
    for name, document in documents.items():
        Path(f"{name}.yaml").write_text(to_yaml(document))
    save_tree(load_tree("tree.yaml"), Path("tree.xml"))
