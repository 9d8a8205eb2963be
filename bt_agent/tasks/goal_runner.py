"""Plan a goal, run its tree, and replan on failure."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from bt_agent.execution.outcome import RunOutcome
from bt_agent.llm.errors import ModelError, PlanningCancelledError
from bt_agent.planning.history import PastGoal
from bt_agent.planning.plan import FailedAttempt, Plan, PlanRequest
from bt_agent.tasks.approval import Job, Question
from bt_agent.tasks.replan_policy import can_replan, find_repeated_call, format_repetition
from bt_agent.tasks.responses import format_succeeded_calls
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.runner import TaskRunner
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.tree import Tree

if TYPE_CHECKING:
    from bt_agent.planning.planner import Planner

logger = logging.getLogger(__name__)

MAX_QUESTIONS = 3

type PlanHandler = Callable[[Plan, PlanRequest], RunResult | None]


@dataclass(frozen=True)
class GoalRunner:
    """Passes the plans for one goal to `runner`. Remembered goals are read and written only if `uses_memory`."""

    runner: TaskRunner
    planner: "Planner"
    max_replans: int
    uses_memory: bool
    history: tuple[PastGoal, ...]

    def run_goal(
        self, request: PlanRequest, on_first_plan: PlanHandler, schedule: str, last_failure: RunResult | None
    ) -> RunResult:
        """Plan and execute `request`, and replan at most `max_replans` times.

        Args:
            on_first_plan: Called unless the plan is a replan. A result that it returns ends the task.
            schedule: That of the first plan's job.
            last_failure: The result of the last of `request.attempts`, if there are any.
        """
        runner, task = self.runner, self.runner.task
        if last_failure and task.replans > self.max_replans:
            return last_failure
        while True:
            try:
                plan, request = self.plan_goal(request)
            except PlanningCancelledError:
                return runner.create_stopped_result()
            except ModelError as error:
                task.emit_record("model_failed", message=str(error))
                if last_failure:
                    return _append_reason(last_failure, str(error))
                return RunResult("failed", str(error), model_failed=True)
            if not last_failure and (result := on_first_plan(plan, request)):
                return result
            if plan.tree is None:
                return (
                    _append_reason(last_failure, plan.spoken_response) if last_failure else _to_unplanned_result(plan)
                )
            if last_failure and plan.has_schedule and not schedule:
                return _append_reason(last_failure, "The new plan was for a later time, so it did not run.")
            job = Job(plan.tree, {}, runner.manifest, runner.library, "" if last_failure else schedule)
            if last_failure:
                outcome = self._run_replan(job, plan, last_failure)
            else:
                outcome = self._run_first_plan(job, plan, request.goal)
            if isinstance(outcome, RunResult):
                return outcome
            last_failure = runner.to_result(outcome)
            if not can_replan(outcome):
                return last_failure
            if task.replans >= self.max_replans:
                return _append_reason(last_failure, "Clear the cause and ask again, or give me another way to do it.")
            task.replans += 1
            logger.info("Replan %d of %d after: %s", task.replans, self.max_replans, outcome.failure)
            attempts = (*request.attempts, self._to_failed_attempt(job.tree, outcome))
            request = replace(request, attempts=attempts, stored_answer="")

    def plan_goal(self, request: PlanRequest) -> tuple[Plan, PlanRequest]:
        """Plan from the current state, passing the model's questions to `ask`. Also returns the final request."""
        task, ask = self.runner.task, self.runner.ask
        request = replace(request, uses_memory=self.uses_memory, history=self.history)
        while True:
            request = replace(request, state=self.runner.executor.get_state(), observations=tuple(task.observations))
            plan = self.planner.plan_goal(request, task.emit_record, task.cancelled)
            task.output_tokens += plan.output_tokens
            task.repairs += plan.repairs
            tree = plan.tree and serialise_tree(plan.tree)
            task.emit_record(
                "plan",
                status=plan.status,
                spoken_response=plan.spoken_response,
                tree=tree,
                ignored=list(plan.ignored),
                remembered=plan.is_remembered,
            )
            if plan.status != "NEED_MORE_INFO" or not ask or len(request.dialogue) == MAX_QUESTIONS:
                return plan, request
            answer = ask(Question(plan.spoken_response, withdrawn=task.cancelled))
            if task.cancelled.is_set():
                raise PlanningCancelledError(task.cancel_reason)
            if not answer:
                return plan, request
            task.emit_record("reply", question=plan.spoken_response, answer=answer)
            request = replace(request, dialogue=(*request.dialogue, (plan.spoken_response, answer)))

    def _run_first_plan(self, job: Job, plan: Plan, goal: str) -> RunOutcome | RunResult:
        self.runner.task.ignored += plan.ignored
        outcome = self.runner.approve_and_execute(job, plan)
        if self.uses_memory and (is_confirmed := self._get_confirmation(outcome)) is not None:
            self.planner.record_outcome(goal, plan, is_confirmed)
        return outcome

    def _run_replan(self, job: Job, plan: Plan, last_failure: RunResult) -> RunOutcome | RunResult:
        runner = self.runner
        if call := find_repeated_call(job, runner.task.calls):
            return _append_reason(last_failure, format_repetition(call, runner.manifest))
        runner.task.ignored += plan.ignored
        outcome = runner.approve_and_execute(job, plan, last_failure.spoken_response)
        if isinstance(outcome, RunResult) and outcome.status != "stopped":
            return _append_reason(last_failure, outcome.spoken_response)
        return outcome

    def _get_confirmation(self, outcome: RunOutcome | RunResult) -> bool | None:
        """Return True if the plan was approved and succeeded, False if it was declined or failed, else None."""
        if self.runner.decision is None or outcome.status == "stopped":
            return None
        if not self.runner.decision or outcome.status == "failed":
            return False
        return True if outcome.status == "succeeded" and not outcome.unconfirmed else None

    def _to_failed_attempt(self, tree: Tree, outcome: RunOutcome) -> FailedAttempt:
        view = self.runner.executor.get_view()
        step_count = (
            sum(step.status == "succeeded" for step in view.children) if view and view.kind == "sequence" else 0
        )
        recoveries = [
            (call.skill, " . ".join(call.failure.suggested_recoveries)) for call in outcome.calls if call.failure
        ]
        return FailedAttempt(
            tree, format_succeeded_calls(outcome.calls), outcome.failure or "", step_count, *recoveries[-1:]
        )


def _to_unplanned_result(plan: Plan) -> RunResult:
    if plan.status == "NEED_MORE_INFO":
        return RunResult("needs_more_info", plan.spoken_response, diagnostics=plan.diagnostics)
    return RunResult("rejected" if plan.rejected else "refused", plan.spoken_response, diagnostics=plan.diagnostics)


def _append_reason(last_failure: RunResult, reason: str) -> RunResult:
    return replace(last_failure, spoken_response=f"{last_failure.spoken_response} {reason}")
