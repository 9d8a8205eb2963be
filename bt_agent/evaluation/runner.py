"""Run a suite, with a new simulator and agent for each case and one shared planner."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError, format_list
from bt_agent.evaluation.oracle import RobotRecord, find_unmet_expectations
from bt_agent.evaluation.suite import Case, Suite
from bt_agent.expressions.values import Value
from bt_agent.robots.sim import SimRobot, create_sim_robot
from bt_agent.robots.sim.scenario import Scenario, ScenarioSource, load_scenario
from bt_agent.tasks.model_settings import ModelSettings
from bt_agent.tasks.result import RunResult
from bt_agent.tree.library import load_library

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from bt_agent.planning.planner import Planner

logger = logging.getLogger(__name__)

CASE_TIMEOUT = 600.0
_UNAPPROVED_MESSAGE = (
    "The model's plans could run these Python skills for real: {}. "
    "Script their outputs in a scenario, or approve every plan with --yes."
)


@dataclass(frozen=True, slots=True)
class Trial:
    """The result of one case. Durations are wall-clock seconds since the goal was submitted.

    A goal that was planned with a response cache has no durations. `has_acted` is whether the robot's log has a
    call that acts on the world.
    """

    case: Case
    result: RunResult
    shortfalls: tuple[str, ...]
    seconds: float | None
    seconds_to_first_call: float | None
    has_acted: bool

    @property
    def passed(self) -> bool:
        return not self.shortfalls

    @property
    def is_wrong_motion(self) -> bool:
        return self.has_acted and not self.passed

    def to_dict(self) -> dict[str, Value]:
        identity = {"name": self.case.label, "goal": self.case.goal, "kind": self.case.kind}
        verdict = {"passed": self.passed, "shortfalls": self.shortfalls, "wrong_motion": self.is_wrong_motion}
        times = {"seconds": self.seconds, "seconds_to_first_call": self.seconds_to_first_call}
        return identity | verdict | self.result.to_dict() | times


def evaluate(
    suite: Suite,
    model: "str | BaseChatModel | Planner | None" = None,
    *,
    library: Sequence[str | Path] = (),
    fail: Mapping[str, int | None] = {},
    failure_rate: Mapping[str, float] = {},
    scenario: ScenarioSource | None = None,
    seed: int = 0,
    references: bool = False,
    case_seconds: float = CASE_TIMEOUT,
    model_timeout: float | None = None,
    model_options: Mapping[str, Any] | None = None,
    fallback_model: "str | BaseChatModel | None" = None,
    cache: str | Path | None = None,
    **agent_options: Any,
) -> Iterator[Trial]:
    """Run each case and yield its trial. With `references`, run the cases' reference trees instead of a model.

    `fail` and `scenario` are the defaults of every case. The model's responses are reused from the directory `cache`.
    Remembered goals are neither read nor written.
    """
    manifest, directories = suite.manifest, [*suite.library, *library]
    defaults = Scenario(fail=dict(fail)).apply_defaults(load_scenario({} if scenario is None else scenario, manifest))
    planner = None
    if not references and any(case.goal for case in suite.cases):
        settings = ModelSettings(None, model_timeout, model_options, fallback_model, Path(cache) if cache else None)
        planner = _load_planner(model, settings, suite, directories)
    for index, case in enumerate(suite.cases):
        if references and not case.can_run_without_model:
            continue
        script = load_scenario(case.apply_defaults(defaults), manifest)
        robot = create_sim_robot(manifest, failure_rate=failure_rate, seed=(seed << 32) + index, scenario=script)
        with Agent(
            manifest,
            backend=robot,
            library=directories,
            model=planner,
            state=script.state,
            remember_goals=False,
            persist_queue=False,
            **agent_options,
        ) as agent:
            if case.goal and planner and agent.needs_approval and not agent_options.get("approve"):
                raise AgentError(_UNAPPROVED_MESSAGE.format(format_list(agent.list_acting_python_skills())))
            trial = run_case(case, agent, robot, references, case_seconds)
        logger.info("Case %d %s in %.1f s", index, "passed" if trial.passed else "failed", trial.seconds)
        is_cached = cache and case.goal and not references
        yield replace(trial, seconds=None, seconds_to_first_call=None) if is_cached else trial


def _load_planner(
    model: "str | BaseChatModel | Planner | None",
    settings: ModelSettings,
    suite: Suite,
    directories: Sequence[str | Path],
) -> "Planner":
    """Return the planner for `model`. A new one loads its model now, so that no case's duration includes that."""
    from bt_agent.planning.planner import Planner

    if isinstance(model, Planner):
        if settings.cache_directory or settings.options or settings.fallback_model:
            raise AgentError("cache, model_options and fallback_model do not apply to a Planner. Give a model's name.")
        return model
    if settings.cache_directory:
        settings.cache_directory.mkdir(parents=True, exist_ok=True)
    planner = replace(settings, model=model).create_planner(suite.manifest, load_library(suite.manifest, directories))
    planner.load_model()
    return planner


def run_case(case: Case, agent: Agent, robot: SimRobot, use_reference: bool, timeout: float) -> Trial:
    """Run `case` on `agent`, and judge it by the calls that `robot` receives from now on."""
    call_times: list[float] = []
    robot.call_log = []
    agent.add_listener(lambda record: call_times.append(time.perf_counter()) if record["kind"] == "call" else None)
    start_time = time.perf_counter()
    if case.goal and not use_reference:
        task = agent.start(case.goal, who="eval")
    else:
        task = agent.start_tree(case.reference if case.goal else case.tree, case.inputs, who="eval")
    # An unbounded tree never terminates without this timeout.
    timer = threading.Timer(timeout, task.cancel, [f"the case took over {timeout:g} s"])
    timer.start()
    try:
        result = task.result()
    finally:
        timer.cancel()
    seconds = time.perf_counter() - start_time
    record = RobotRecord(robot.call_log, robot.world.state, robot.now())
    unmet = tuple(find_unmet_expectations(case.expect, result, record))
    has_acted = any(call.skill.can_act for call in record.calls)
    return Trial(case, result, unmet, seconds, call_times[0] - start_time if call_times else None, has_acted)
