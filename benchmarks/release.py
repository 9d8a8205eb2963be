"""Compare the CPU time of the basic calls with an earlier release's: python -m benchmarks.release CHECKOUT

The two checkouts alternate, each in a fresh process for every round. A figure is the minimum over all rounds.
"""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.measurement import compile_package, select_size, skip_topic
from benchmarks.validation import MANIFEST, build_branching_block, build_tree_data
from bt_agent.home import get_home_directory
from test.support import rig

ROUND_COUNT = select_size(5, quick=1)
# Uses only released names, since it runs in both checkouts.
WORKER = """
import json, sys, time

def measure_call(name, function, repetitions=1):
    for _ in range(repetitions):
        start_time = time.process_time()
        result = function()
        durations[name] = min(durations.get(name, 1e9), 1e3 * (time.process_time() - start_time))
        assert getattr(result, "ok", True), result
    return result

durations, (manifest, tree) = {}, sys.argv[1:]
bt_agent = measure_call("import bt_agent", lambda: __import__("bt_agent"))
Agent = measure_call("from bt_agent import Agent", lambda: bt_agent.Agent)
measure_call("Agent() and close, the first", lambda: Agent(manifest).close())
measure_call("Agent() and close", lambda: Agent(manifest).close(), 5)
with Agent(manifest) as agent:
    tree = bt_agent.load_tree(tree)
    measure_call("Agent.call", lambda: agent.call("fold"), 20)
    measure_call("Agent.run_tree, 100 nodes", lambda: agent.run_tree(tree), 5)
print(json.dumps(durations))
"""


def measure_checkout(checkout: Path, paths: list[Path]) -> dict[str, float]:
    return json.loads(subprocess.check_output([sys.executable, "-c", WORKER, *paths], cwd=checkout))


def main(release: Path) -> None:
    checkouts = (Path(__file__).parents[1], release)
    state = MANIFEST["state"] | {"tank": {"type": "number", "initial": 50}}
    documents = {"robot": MANIFEST | {"state": state}, "tree": build_tree_data(build_branching_block, 100)}
    for checkout in checkouts:
        compile_package(checkout / "bt_agent")
    with rig.isolate_environment():
        paths = [get_home_directory() / f"{name}.json" for name in documents]
        for path, document in zip(paths, documents.values(), strict=True):
            path.write_text(json.dumps(document))
        rounds = [[measure_checkout(checkout, paths) for checkout in checkouts] for _ in range(ROUND_COUNT)]
    print("| CPU ms | this checkout | the release | ratio |\n| --- | --- | --- | --- |")
    for name in rounds[0][0]:
        current, released = (min(each[name] for each in samples) for samples in zip(*rounds, strict=True))
        print(f"| {name} | {current:.2f} | {released:.2f} | {current / released:.2f}x |")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        skip_topic("it needs a checkout of the release. Pass its directory, or set RELEASE_CHECKOUT for make")
    main(Path(sys.argv[1]))
