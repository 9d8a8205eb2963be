"""Measure the validator on trees of several shapes and sizes: python -m benchmarks.validation"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.measurement import compile_package, get_child_cpu_time, measure_call, select_size
from bt_agent.frontends.cli.output import ExitCode
from bt_agent.manifest.loader import parse_manifest
from bt_agent.safety.analysis.summary_cache import MAX_BRANCHES
from bt_agent.safety.gate import CallAuthorisation, Gate
from bt_agent.safety.state_store import StateStore
from bt_agent.safety.validator import validate
from bt_agent.tree.formats.parser import parse_tree

SIZES = select_size((100, 1_000, 10_000), quick=(100, 1_000))
BRANCH_COUNTS = select_size((MAX_BRANCHES, 90_000), quick=(1_000,))
BEDS = [f"bed_{index}" for index in range(20)]


def build_skill(name: str, **fields: Any) -> dict[str, Any]:
    return {"name": name, "interface": {"type": "action", "name": f"/{name}"}, "timeout": 10, **fields}


MANIFEST = {
    "types": {"bed": BEDS},
    "state": {
        "at": {"type": "bed", "initial": BEDS[0]},
        "boom_out": {"type": "boolean", "initial": False},
        "sprayed": {"type": "boolean", "per": "bed", "initial": False},
        "tank": {"type": "number", "topic": "/tank"},
    },
    "capabilities": [{"id": "speed", "type": "number", "max_delta": 0.3, "initial": 0, "topic": "/speed"}],
    "skills": [
        build_skill("drive", input_schema={"to": "bed"}, effects={"at": "$to"}, resources=["base"]),
        build_skill("unfold", effects={"boom_out": True}),
        build_skill("fold", effects={"boom_out": False}),
        build_skill("look", output_schema={"plant": "string", "count": {"type": "integer", "min": 0, "max": 9}}),
        build_skill("note", input_schema={"text": "string"}),
        build_skill(
            "spray",
            input_schema={"bed": "bed"},
            preconditions=["boom_out", "tank > 5", "at == $bed"],
            effects={"sprayed[$bed]": True},
        ),
    ],
    "rules": [{"always": "speed <= 0.3 or not boom_out"}],
}


def build_call(name: str, **args: Any) -> dict[str, Any]:
    return {name: args}


def build_flat_block(index: int) -> list[Any]:
    return [build_call("speed", value=index % 4 / 10), build_call("note", text=f"step {index}")]


def build_branching_block(index: int) -> list[Any]:
    """Return a block that doubles the number of paths several times."""
    bed = BEDS[index % len(BEDS)]
    work = [
        build_call("drive", to=bed),
        {"fallback": [{"check": "boom_out"}, build_call("unfold")]},
        build_call("spray", bed=bed),
    ]
    done = {"check": f"sprayed[{bed!r}]"}
    return [
        {"fallback": [done, {"sequence": work}, build_call("note", text=f"missed {index}")]},
        {"optional": build_call("fold")},
    ]


def build_concurrent_block(index: int) -> list[Any]:
    bed = BEDS[index % len(BEDS)]
    report = {"sequence": [{"look": {}, "as": f"seen_{index}"}, build_call("note", text=f"$seen_{index}.plant")]}
    ready = {"parallel": [{"retry": {"times": 3, "do": build_call("drive", to=bed)}}, build_call("unfold"), report]}
    work = {"guard": {"while": "tank > 5", "do": {"sequence": [ready, build_call("spray", bed=bed)]}}}
    return [{"optional": {"timeout": {"seconds": 60, "do": {"ensure": {"do": work, "finally": build_call("fold")}}}}}]


def build_formula_block(index: int) -> list[Any]:
    """Return a block with a folded formula, a symbolic one, interpolation, and a condition that computes."""
    seen, total = f"seen_{index}", f"total_{index}"
    return [
        {"look": {}, "as": seen},
        {"let": {total: f"${{{seen}.count * 2 + 1}}"}},
        {"if": {"condition": f"{total} - 1 > 4", "then": build_call("note", text=f"Bed {index} has ${{{total}}}")}},
        build_call("speed", value=f"${{{index % 4} / 10}}"),
        build_call("drive", to=BEDS[index % len(BEDS)]),
        {"wait_until": {"condition": "tank > 5", "timeout": 10}},
        {"optional": build_call("fold")},
    ]


def build_counter_block(index: int) -> list[Any]:
    """Return a block with a counter, whose `let` and reader have one variant for each of its values."""
    count = f"count_{index}"
    body = [build_call("drive", to=BEDS[index % len(BEDS)]), build_call("look"), {"let": {count: f"${{{count} + 1}}"}}]
    return [
        {"let": {count: 0}},
        {"while": {"condition": "tank > 5", "max_iterations": 3, "do": {"sequence": body}}},
        build_call("note", text=f"${{{count}}} rounds"),
        {"optional": build_call("fold")},
    ]


def build_tree_data(build_block: Callable[[int], list[Any]], size: int) -> dict[str, Any]:
    """Return a tree of `size` nodes: as many blocks as fit, padded with single calls."""
    block_size = sum(1 for _ in parse_tree({"sequence": build_block(0)}).root.walk_subtree()) - 1
    block_count = max((size - 1) // block_size, 1)
    padding = [build_call("note", text="done")] * (size - 1 - block_count * block_size)
    return {"sequence": [node for index in range(block_count) for node in build_block(index)] + padding}


def measure_check_command(directory: Path) -> None:
    """Time `bt-agent check` as a process."""

    def measure_tree(data: dict[str, Any], exit_code: int = 0, repetitions: int = 3) -> float:
        def run_check() -> None:
            command = [sys.executable, "-m", "bt_agent", "check", "tree.json", "-m", "robot.json"]
            assert subprocess.run(command, cwd=directory, capture_output=True, check=False).returncode == exit_code

        (directory / "tree.json").write_text(json.dumps(data))
        return measure_call(run_check, repetitions, get_child_cpu_time).cpu_ms

    compile_package()
    (directory / "robot.json").write_text(json.dumps(MANIFEST))
    small, large = (measure_tree(build_tree_data(build_branching_block, size)) for size in (10, SIZES[-1]))
    print(f"check, CPU time: {small:.0f} ms on 10 nodes, {large:.0f} ms on {SIZES[-1]:,} ({large / small:.1f} times)")
    print("  targets: under 500 ms on 10 nodes, and at most 5 times that on 10,000")
    for branch_count in BRANCH_COUNTS:
        branches = [build_call("note", text=f"step {index}") for index in range(branch_count)]
        milliseconds = measure_tree({"parallel": branches}, ExitCode.REJECTED, repetitions=1)
        print(f"check, CPU time: {milliseconds:.0f} ms to reject a parallel of {branch_count:,} conflicting calls")


def main() -> None:
    manifest = parse_manifest(MANIFEST)
    print(f"{'CPU ms to validate':20}" + "".join(f"{size:>10,}" for size in SIZES))
    for name, build_block in (
        ("flat", build_flat_block),
        ("branching", build_branching_block),
        ("concurrent", build_concurrent_block),
        ("formulas", build_formula_block),
        ("counters", build_counter_block),
    ):
        trees = [parse_tree(build_tree_data(build_block, size)) for size in SIZES]
        assert validate(trees[0], manifest).ok
        times = [
            measure_call(partial(validate, tree, manifest), 30 if tree is trees[0] else 3).cpu_ms for tree in trees
        ]
        print(f"{name:20}" + "".join(f"{milliseconds:10.1f}" for milliseconds in times))
    library = {f"tree_{index}": parse_tree(build_tree_data(build_flat_block, 10)) for index in range(1000)}
    validate_flat = partial(validate, parse_tree(build_tree_data(build_flat_block, SIZES[0])), manifest, library)
    print(f"{'flat, 1,000 trees':20}{measure_call(validate_flat, 30).cpu_ms:10.1f}")
    print("  targets: at most 5 ms on 100 nodes, and linear growth")
    with tempfile.TemporaryDirectory() as directory:
        os.environ["BT_AGENT_HOME"] = directory
        gate = Gate(manifest, time.monotonic, store := StateStore(manifest, "benchmark"))

        def run_calls() -> None:
            for _ in range(1000):
                authorisation = gate.authorise_call(manifest.skills["speed"], {"value": 0.2})
                assert isinstance(authorisation, CallAuthorisation)
                gate.apply_outcome(authorisation, "succeeded")

        print(f"gate, per call with saved state: {measure_call(run_calls, 3).cpu_ms:.0f} microseconds")
        store.close()
        measure_check_command(Path(directory))


if __name__ == "__main__":
    main()
