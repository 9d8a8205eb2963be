"""Compare a small robot with one that has 200 skills, 1,000 trees and 2,000 names: planning time and prompt size.

Without --model, a script answers, and the times are CPU times. Tokens are estimated, at 3.5 characters each.
"""

import argparse
import statistics
import threading
import time

from bt_agent.llm.client import LlmClient
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from bt_agent.tree.nodes import Call
from test.support.large_robot import build_robot
from test.support.scripted_model import ScriptedEmbeddedModel

CHARACTERS_PER_TOKEN = 3.5
# Both robots can do each of these.
PROGRAMS = {
    "Drive to bay 1987": 'drive("bay_1987")',
    "Seal the large door": "seal_large_door()",
    "Cool the small belt, please": "cool_small_belt()",
    "Seal every belt in the workshop": "workshop_seal_belt()",
    "Cool every door in the tunnel": "tunnel_cool_door()",
    "Order part c97": 'order("part_c97")',
    "Go to bay_1992 and seal the small belt": 'drive("bay_1992")\nseal_small_belt()',
    "Cool the large door, then drive to bay 1981": 'cool_large_door()\ndrive("bay_1981")',
}


def measure_robot(is_large: bool, model_name: str | None) -> dict[str, float]:
    manifest, library = build_robot(is_large)
    script, clock = ScriptedEmbeddedModel(), time.perf_counter if model_name else time.process_time
    start_time = clock()
    planner = Planner(manifest, library, LlmClient(model_name) if model_name else script)
    planner.load_model()
    load_seconds = clock() - start_time
    durations, prompts, met_count = [], [], 0

    def record_prompt(kind: str, messages: list[dict[str, str]] | None = None, **_: object) -> None:
        if kind == "prompt" and messages and len(prompts) == len(durations):
            prompts.append([message["content"] for message in messages])

    for goal, program in PROGRAMS.items():
        script.programs, script.prompts = [program], []
        start_time = clock()
        plan = planner.plan_goal(PlanRequest(goal, manifest.get_initial_state()), record_prompt, threading.Event())
        seconds = clock() - start_time
        prompts += [[text for _, text in (*each.prefix, *each.turns)] for each in script.prompts[:1]]
        durations.append(seconds)
        targets = [node.target for node in plan.tree.root.walk_subtree() if isinstance(node, Call)] if plan.tree else []
        met_count += targets == [line.partition("(")[0] for line in program.split("\n")]
    return {
        "start-up, ms": load_seconds * 1e3,
        "goal to plan, median ms": statistics.median(durations) * 1e3,
        "goal to plan, max ms": max(durations) * 1e3,
        "prefix, tokens": sum(map(len, prompts[0][:-1])) / CHARACTERS_PER_TOKEN,
        "request, max tokens": max(len(prompt[-1]) for prompt in prompts) / CHARACTERS_PER_TOKEN,
        f"plans with the expected calls, of {len(PROGRAMS)}": met_count,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a model name, such as local:HuggingFaceTB/SmolLM3-3B")
    model_name = parser.parse_args().model
    small, large = (measure_robot(is_large, model_name) for is_large in (False, True))
    print(f"{'':40}{'small':>10}{'large':>10}{'ratio':>8}")
    for label, value in small.items():
        print(f"{label:40}{value:10.1f}{large[label]:10.1f}{large[label] / (value or 1):8.2f}")


if __name__ == "__main__":
    main()
