"""What surrounds each task of an agent: its approver, its observer, its result's metrics and the goal history."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from bt_agent.answers.context import ReadContext
from bt_agent.execution.executor import Executor
from bt_agent.execution.view import build_proposal_view
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.history import GoalHistory, PastCall
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.robots.protocol import Robot
from bt_agent.robots.sim import SimRobot
from bt_agent.tasks.answering import AnswerService
from bt_agent.tasks.approval import ApprovalCallback, Proposal, QuestionCallback, Unreviewed
from bt_agent.tasks.goal_runner import GoalRunner, PlanHandler
from bt_agent.tasks.responses import format_unconfirmed
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.runner import TaskRunner
from bt_agent.tasks.site.recording import WaypointService
from bt_agent.tasks.site.reloader import Reloader
from bt_agent.tasks.task import STOP_TIMEOUT, Task
from bt_agent.tree.library import Library
from bt_agent.tree.rendering.diagram import build_diagram

if TYPE_CHECKING:
    from bt_agent.planning.planner import Planner


class TaskHost(Protocol):
    """What tasks read of their agent. A reload replaces `manifest` and `library` between tasks."""

    manifest: Manifest
    library: Library
    robot: Robot
    backend: str
    max_replans: int

    @property
    def needs_approval(self) -> bool: ...

    @property
    def planner(self) -> "Planner": ...

    def create_read_context(self, task: Task[Any] | None = None) -> ReadContext: ...


@dataclass(frozen=True, kw_only=True)
class TaskService:
    """Its methods run in the task's thread. `approve` and `ask` are the defaults for a task that has none."""

    host: TaskHost
    executor: Executor
    reloader: Reloader
    answers: AnswerService
    waypoints: WaypointService
    approve: ApprovalCallback | None
    ask: QuestionCallback | None
    uses_memory: bool
    observer_period: float | None
    history: GoalHistory = field(default_factory=GoalHistory)

    def run_task(
        self,
        function: Callable[[TaskRunner], RunResult],
        task: Task[RunResult],
        *,
        needs_approval: bool,
        approve: ApprovalCallback | None,
        ask: QuestionCallback | None = None,
        is_scheduled: bool = False,
    ) -> RunResult:
        """Call `function` with a runner for `task`, and complete its result with the metrics and the final state.

        With `is_scheduled`, the goal stays out of `history`, where it would displace those that a follow-up refers to.
        """
        host, executor = self.host, self.executor
        executor.wait_until_idle(STOP_TIMEOUT)  # Validate against the state that an earlier stop leaves.
        approver = self._select_approver(task, approve) if needs_approval else None
        runner = TaskRunner(task, host.manifest, host.library, executor, approver, ask or self.ask)
        initial_state = executor.get_state() if task.goal else {}
        with self._observe_task(task):
            result = self._attach_stop_warning(runner.wait_for_stop_values() or function(runner))
        result = replace(
            task.attach_metrics(result),
            state=host.manifest.serialise_state(executor.get_state()),
            backend=host.backend,
            world=host.robot.get_ground_truth() if isinstance(host.robot, SimRobot) else None,
        )
        if task.goal and result.status != "answered" and not is_scheduled:
            calls = (
                PastCall(call.skill, call.args, call.outputs) for call in task.calls if call.outcome == "succeeded"
            )
            self.history.add_goal(task.goal, result.status, calls, initial_state, executor.get_state())
        task.record_end(result)
        return result

    def run_goal(
        self,
        runner: TaskRunner,
        request: PlanRequest,
        on_first_tree: PlanHandler,
        schedule: str = "",
        last_failure: RunResult | None = None,
    ) -> RunResult:
        """Answer a question, add a waypoint, or pass a tree to `on_first_tree`. Otherwise as `GoalRunner.run_goal`."""
        task = runner.task

        def on_first_plan(plan: Plan, final_request: PlanRequest) -> RunResult | None:
            if plan.status == "ANSWER":
                context = self.host.create_read_context(task)
                return self.answers.generate_result(request.goal, context, task.emit_record, task.cancelled)
            if plan.status == "ADD_WAYPOINT":
                return self.waypoints.run_goal(runner, plan.waypoint or "")
            return None if plan.tree is None else on_first_tree(plan, final_request)

        return self._create_goal_runner(runner).run_goal(request, on_first_plan, schedule, last_failure)

    def plan_goal(self, goal: str, task: Task[Plan]) -> Plan:
        """Plan `goal` as the whole of `task`."""
        runner = TaskRunner(task, self.host.manifest, self.host.library, self.executor, None, self.ask)
        plan, _ = self._create_goal_runner(runner).plan_goal(PlanRequest(goal, {}))
        task.emit_record("end", status="planned", spoken_response=plan.spoken_response)
        return plan

    def _create_goal_runner(self, runner: TaskRunner) -> GoalRunner:
        return GoalRunner(runner, self.host.planner, self.host.max_replans, self.uses_memory, tuple(self.history.goals))

    def _select_approver(self, task: Task[Any], approve: ApprovalCallback | None) -> ApprovalCallback | None:
        """Return `approve`, else the default. With neither, a host that needs approval declines every proposal."""
        callback = approve or self.approve or (_decline_proposal if self.host.needs_approval else None)
        if callback is None:
            return None
        return partial(self.reloader.request_approval, task, partial(self._request_approval, callback))

    def _request_approval(self, approve: ApprovalCallback, proposal: Proposal) -> bool | Unreviewed:
        """Call `approve`, and show `proposal` in the viewer meanwhile."""
        job = proposal.job
        self.executor.proposal_view = build_proposal_view(build_diagram(job.tree, job.library, job.manifest))
        try:
            return approve(proposal)
        finally:
            self.executor.proposal_view = None

    def _attach_stop_warning(self, result: RunResult) -> RunResult:
        """Flag an unconfirmed stop in `result`. A task that was stopped outside a run has no outcome to report it."""
        if result.status != "stopped" or result.unconfirmed:
            return result
        if self.executor.wait_until_idle(STOP_TIMEOUT) and not self.executor.unconfirmed_skills:
            return result
        warning = format_unconfirmed(self.executor.unconfirmed_skills, self.host.manifest)
        return replace(result, spoken_response=f"{result.spoken_response} {warning}", unconfirmed=True)

    def _observe_task(self, task: Task[Any]) -> AbstractContextManager[None]:
        if self.observer_period is None:
            return nullcontext()
        from bt_agent.tasks.observation import observe_task

        return observe_task(task, self.host.planner.model, self.observer_period)


def _decline_proposal(_: Proposal) -> Unreviewed:
    return Unreviewed.DECLINED
