"""The CPU time of a remembered goal against `run_tree` of the same tree, on the simulator. The target is within 2x.

python -m benchmarks.remembered_goals

A scripted answer is approved once, so no model runs. Each figure is the least of several interleaved rounds.
"""

import subprocess
import sys
from functools import partial

from langchain_core.language_models import FakeListChatModel

from benchmarks.measurement import compile_package, get_child_cpu_time, measure_call, select_size
from bt_agent import Agent, save_tree
from bt_agent.home import get_home_directory
from test.support import rig
from test.support.scripted_answers import format_answer

CASES = (
    ("r80", "Set the speed to 0.2", ["set_speed(0.2)"]),
    ("tabletop", "Go to the shelf, then to the dock", ['navigate_to("shelf")', 'navigate_to("dock")']),
    ("tabletop", "Pick up the red cup", ['pick("red cup")']),
)
API_ROUND_COUNT, COMMAND_ROUND_COUNT = select_size((15, 3), quick=(5, 1))
MISSING_MODEL = "local:./missing"


def measure_api_call(manifest: str, method: str, argument: object) -> float:
    """Return the CPU milliseconds of a new agent's call of `method`, after a first call has filled its caches."""

    def run_task() -> None:
        assert (result := getattr(agent, method)(argument)).ok, result.spoken_response

    with Agent(manifest, model=MISSING_MODEL, approve=lambda _: True) as agent:
        (agent.plan if method == "run" else agent.check)(argument)
        return measure_call(run_task, 1).cpu_ms


def measure_command(manifest: str, *arguments: object) -> float:
    command = [sys.executable, "-m", "bt_agent", "run", "--yes", "--model", MISSING_MODEL, "-m", manifest, *arguments]
    return measure_call(partial(subprocess.run, command, check=True, capture_output=True), 1, get_child_cpu_time).cpu_ms


def main() -> None:
    compile_package()
    print("| goal | through | remembered, ms | tree, ms | ratio |\n| --- | --- | --- | --- | --- |")
    with rig.isolate_environment():
        for manifest, goal, statements in CASES:
            model = FakeListChatModel(responses=[format_answer(*statements)])
            with Agent(manifest, model=model, approve=lambda _: True) as agent:
                tree = agent.plan(goal).tree
                assert agent.run(goal).ok
            save_tree(tree, path := get_home_directory() / "tree.yaml")
            rounds = {
                "Agent": [
                    (measure_api_call(manifest, "run", goal), measure_api_call(manifest, "run_tree", tree))
                    for _ in range(API_ROUND_COUNT)
                ],
                "command": [
                    (measure_command(manifest, goal), measure_command(manifest, "--tree", path))
                    for _ in range(COMMAND_ROUND_COUNT)
                ],
            }
            for name, pairs in rounds.items():
                goal_ms, tree_ms = map(min, zip(*pairs, strict=True))
                print(f"| {goal} | {name} | {goal_ms:.1f} | {tree_ms:.1f} | {goal_ms / tree_ms:.2f} |")


if __name__ == "__main__":
    main()
