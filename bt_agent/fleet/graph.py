"""The mission pipeline, as a LangGraph graph.

    discover_robots -> decompose_goal -> allocate_tasks -> plan_parts -> request_approval -> dispatch_parts

A mission file skips decomposition and allocation, and a resumed mission goes from review_changes to dispatch_parts.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from bt_agent.diagnostics import InvalidError, UnreadableFileError, format_list
from bt_agent.fleet.coordination.checkpoint import Checkpoint
from bt_agent.fleet.coordination.coordinator import FleetCoordinator
from bt_agent.fleet.coordination.rebinding import rebind_mission
from bt_agent.fleet.coordination.result import MissionResult
from bt_agent.fleet.mission import FleetMission, Outline
from bt_agent.fleet.planning.decomposition import UnclearMissionError
from bt_agent.fleet.planning.mission_builder import UnplannedPartError, build_mission
from bt_agent.fleet.planning.planner import MissionPlanner
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.llm.client import Recorder
from bt_agent.llm.tracing import disable_langsmith
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.tasks.model_settings import ModelSettings
from bt_agent.tasks.result import RunStatus

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_UNSUPPORTED_GOAL_REASON = (
    "A fleet takes no schedule, question or new waypoint. Give that goal to the robot's own agent."
)


@dataclass(frozen=True)
class FleetSettings:
    """The options of a `Fleet`. If `robots` is empty, every discovered robot is used."""

    approve: Callable[[FleetMission], bool]
    lease: float
    robots: Sequence[str] = ()
    reassign: bool = True
    model: "str | BaseChatModel | None" = None
    model_timeout: float | None = None
    model_options: Mapping[str, Any] | None = field(default=None, repr=False)
    fallback_model: "str | BaseChatModel | None" = None

    @cached_property
    def planner(self) -> MissionPlanner:
        """Created at the first goal, so that a mission of trees needs no model."""
        models = ModelSettings(self.model, self.model_timeout, self.model_options, self.fallback_model)
        return MissionPlanner(models.create_client(), models.create_fallback_client())


@dataclass
class MissionState:
    goal: str = ""
    outline: Outline | None = None
    robots: dict[str, RobotInstance] = field(default_factory=dict)
    mission: FleetMission | None = None
    checkpoint: Checkpoint | None = None
    result: MissionResult | None = None


class MissionGraph:
    """The pipeline for one mission."""

    def __init__(self, coordinator: FleetCoordinator, settings: FleetSettings, record: Recorder) -> None:
        self._coordinator, self._settings, self._record = coordinator, settings, record
        self._plans: dict[tuple[RobotType, str], Plan] = {}
        graph = StateGraph(MissionState)
        nodes = (
            self.discover_robots,
            self.decompose_goal,
            self.allocate_tasks,
            self.plan_parts,
            self.request_approval,
            self.review_changes,
            self.dispatch_parts,
        )
        for node in nodes:
            graph.add_node(node.__name__, node)
        graph.add_conditional_edges(
            START,
            lambda state: "review_changes" if state.checkpoint else "discover_robots",
            ["review_changes", "discover_robots"],
        )
        self.graph = graph.compile()

    def run_mission(self, state: MissionState) -> MissionResult:
        with disable_langsmith():
            result: MissionResult = self.graph.invoke(state)["result"]
        return result

    def discover_robots(self, state: MissionState) -> Command[Literal["decompose_goal", "plan_parts"]]:
        specs = state.outline.parts if state.outline else []
        named = [name for spec in specs for name in (spec.robot, *(spec.standby or ())) if name]
        only = self._settings.robots or (named if all(spec.robot for spec in specs) else ())
        robots = self._coordinator.find_ready_robots(named, only)
        self._record("robots", states={name: robot.report.state for name, robot in robots.items()})
        return Command(goto="plan_parts" if state.outline else "decompose_goal", update={"robots": robots})

    def decompose_goal(self, state: MissionState) -> Command[Literal["allocate_tasks", "__end__"]]:
        try:
            outline = self._settings.planner.decompose_goal(
                state.goal, state.robots, self._record, self._coordinator.halted
            )
        except UnclearMissionError as error:
            return _end_graph(MissionResult("needs_more_info", f"{error} Nothing was sent."))
        return Command(goto="allocate_tasks", update={"outline": outline})

    def allocate_tasks(self, state: MissionState) -> Command[Literal["plan_parts"]]:
        assert state.outline
        outline = self._settings.planner.allocate_tasks(
            state.outline, state.robots, self._record, self._coordinator.halted
        )
        return Command(goto="plan_parts", update={"outline": outline})

    def plan_parts(self, state: MissionState) -> Command[Literal["request_approval", "__end__"]]:
        assert state.outline
        try:
            mission = build_mission(
                state.outline, state.robots, self._plan_goal, self._settings.lease, self._settings.reassign
            )
        except UnplannedPartError as error:
            plan = error.plan
            status: RunStatus = (
                "rejected" if plan.rejected else "refused" if plan.status == "REFUSE" else "needs_more_info"
            )
            return _end_graph(MissionResult(status, f"{error} Nothing was sent.", diagnostics=plan.diagnostics))
        except UnreadableFileError:
            raise
        except InvalidError as error:
            return _end_graph(
                MissionResult("rejected", "A part is not valid. Nothing was sent.", diagnostics=error.diagnostics)
            )
        return Command(goto="request_approval", update={"mission": mission})

    def request_approval(self, state: MissionState) -> Command[Literal["dispatch_parts", "__end__"]]:
        assert state.mission
        if not self._is_approved(state.mission):
            return _end_graph(
                MissionResult("refused", "The mission was not approved, so it did not run.", state.mission)
            )
        return Command(
            goto="dispatch_parts", update={"checkpoint": Checkpoint.create(state.mission, self._coordinator.who)}
        )

    def review_changes(self, state: MissionState) -> Command[Literal["dispatch_parts", "__end__"]]:
        """Request approval for the unfinished parts again, if a robot's manifest or library has changed."""
        assert state.checkpoint
        checkpoint, mission = state.checkpoint, state.checkpoint.mission
        robots = self._coordinator.discover_robots(mission.digests, True, mission.lease).get_live_robots(mission.lease)
        unfinished = {name for name, progress in checkpoint.progress.items() if progress.status != "done"}
        try:
            mission = rebind_mission(mission, unfinished, robots)
        except InvalidError as error:
            message = "A part is not valid with its robot's current manifest and library. Nothing was sent."
            return _end_graph(MissionResult("rejected", message, diagnostics=error.diagnostics))
        if mission.changed_robots:
            parts = [part for part in mission.parts if part.name in unfinished]
            if not self._is_approved(remainder := mission.model_copy(update={"parts": parts, "left_out": []})):
                message = f"The changes to {format_list(mission.changed_robots)} were not approved. Nothing was sent."
                return _end_graph(MissionResult("refused", message, remainder))
            checkpoint.replace_mission(mission, self._coordinator.who)
        return Command(goto="dispatch_parts")

    def dispatch_parts(self, state: MissionState) -> Command[Literal["__end__"]]:
        assert state.checkpoint
        with closing(state.checkpoint):
            return _end_graph(self._coordinator.execute_mission(state.checkpoint, self._record))

    def _is_approved(self, mission: FleetMission) -> bool:
        """Request approval for a deep copy, so that the callback cannot modify the mission that runs."""
        approved = self._settings.approve(mission.model_copy(deep=True)) is True
        self._coordinator.raise_if_halted()
        self._record("approval", approved=approved, mission=mission.model_dump(exclude={"profiles"}))
        return approved

    def _plan_goal(self, robot_type: RobotType, request: PlanRequest) -> Plan:
        """Plan `request`, once for each robot type, goal and state."""
        if (key := (robot_type, repr(request))) not in self._plans:
            planner = self._settings.planner.get_planner(robot_type)
            plan = planner.plan_goal(request, self._record, self._coordinator.halted)
            if plan.has_schedule or plan.status in {"ANSWER", "ADD_WAYPOINT"}:
                plan = Plan("REFUSE", None, _UNSUPPORTED_GOAL_REASON)
            self._plans[key] = plan
        return self._plans[key]


def _end_graph(result: MissionResult) -> Command[Any]:
    return Command(goto=END, update={"result": result})
