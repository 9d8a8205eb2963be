"""The time of each call of the Python API, at the usual size and ten times it: python -m benchmarks.api_calls

The robot is the simulator, and each model is a script. Times exclude imports, which `commands` includes.
"""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from langchain_core.language_models import FakeListChatModel

from benchmarks.command_inputs import FUTURE_TIME, GOAL, QUESTION, SCALES, STATEMENTS, enter_site, print_sizes
from benchmarks.measurement import Timing, measure_call, print_timings
from bt_agent import (
    Agent,
    Plan,
    Report,
    RunResult,
    evaluate,
    load_library,
    load_manifest,
    load_suite,
    load_tree,
    save_tree,
    validate,
)
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.planner import Planner
from bt_agent.tree.library import parse_library_file
from test.support.answer_model import AnswerEndpoint
from test.support.scripted_answers import format_answer
from test.support.scripted_model import ScriptedEmbeddedModel

REPETITIONS = 3

type Calls = dict[str, Callable[[], object]]


def list_file_calls(manifest: Manifest) -> Calls:
    tree, suite = load_tree("tree.yaml"), load_suite("suite.yaml")
    return {
        "load_manifest": partial(load_manifest, "robot.yaml"),
        "load_library": lambda: (parse_library_file.cache_clear(), load_library(manifest, ["trees"])),
        "load_tree": partial(load_tree, "tree.yaml"),
        "save_tree": partial(save_tree, tree, Path("out.yaml")),
        "validate": partial(validate, tree, manifest),
        "load_suite": partial(load_suite, "suite.yaml"),
        "evaluate, with references": lambda: list(evaluate(suite, references=True)),
        "Agent, close": lambda: Agent(manifest).close(),
    }


def list_agent_calls(agent: Agent) -> Calls:
    tree, waypoint_numbers = load_tree("tree.yaml"), count()
    return {
        "check": partial(agent.check, tree),
        "run_tree": partial(agent.run_tree, tree),
        "view": agent.view,
        "call": partial(agent.call, "fold"),
        "state": agent.state,
        "override_state": partial(agent.override_state, "boom_out", False),
        "tools": agent.tools,
        "create_read_tools": agent.create_read_tools,
        "pause, resume": lambda: (agent.pause(), agent.resume()),
        "stop, reset": lambda: (agent.stop(), agent.reset()),
        "answer": partial(agent.answer, QUESTION),
        "missions": agent.missions,
        "submit, until its result": lambda: agent.submit(tree={"fold": {}}).result(),
        "submit, cancel_mission": lambda: agent.cancel_mission(agent.submit(GOAL, start_at=FUTURE_TIME).id),
        "reload, with no change": agent.reload,
        "add_waypoint, with its reload": lambda: agent.add_waypoint(f"gate_{next(waypoint_numbers)}"),
    }


def list_planning_calls(agent: Agent) -> Calls:
    def plan_first_goal(model: object) -> object:
        agent.planner = Planner(agent.manifest, agent.library, model)
        return agent.plan(GOAL)

    endpoint = FakeListChatModel(responses=[format_answer(*STATEMENTS)])
    return {
        "plan, the first, embedded": lambda: plan_first_goal(ScriptedEmbeddedModel("\n".join(STATEMENTS))),
        "plan, a later one, embedded": partial(agent.plan, GOAL),
        "plan, the first, endpoint": partial(plan_first_goal, endpoint),
        "plan, a later one, endpoint": partial(agent.plan, GOAL),
        "run, of a remembered goal": partial(agent.run, GOAL),
        "forget_goals": agent.forget_goals,
    }


def measure_calls(calls: Calls, prefix: str = "") -> dict[str, Timing]:
    def call_checked(function: Callable[[], object]) -> None:
        result = function()
        if isinstance(result, Plan | Report | RunResult):
            assert result.tree if isinstance(result, Plan) else result.ok, result

    return {prefix + name: measure_call(partial(call_checked, call), REPETITIONS) for name, call in calls.items()}


def measure_scale(scale: int) -> dict[str, Timing]:
    with enter_site(scale):
        timings = measure_calls(list_file_calls(load_manifest("robot.yaml")))
        with Agent("robot.yaml", library=["trees"], model=AnswerEndpoint(), approve=lambda _: True) as agent:
            timings |= measure_calls(list_agent_calls(agent), "Agent.")
            return timings | measure_calls(list_planning_calls(agent), "Agent.")


if __name__ == "__main__":
    print_sizes()
    print_timings({scale: measure_scale(scale) for scale in SCALES})
