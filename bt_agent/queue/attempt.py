"""One start or resumption of a mission, from its approval to its suspension or end."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from bt_agent.diagnostics import InvalidError
from bt_agent.execution.outcome import CallRecord, exclude_polls
from bt_agent.execution.run import TreeRun
from bt_agent.execution.suspension import Suspender, SuspensionDecider
from bt_agent.planning.plan import FailedAttempt, Plan, PlanRequest
from bt_agent.queue.record import Continuation, MissionRecord
from bt_agent.queue.remainder import IndivisibleError
from bt_agent.queue.safe_points import SuspensionPoint, create_continuation, describe_changed_state
from bt_agent.queue.scheduling import create_scheduled_result
from bt_agent.safety.validator import validate
from bt_agent.tasks.approval import ApprovalCallback, Proposal, Unreviewed
from bt_agent.tasks.replan_policy import can_replan
from bt_agent.tasks.responses import format_succeeded_calls
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.runner import TaskRunner
from bt_agent.tasks.service import TaskService
from bt_agent.tree.nodes import Call, Sequence
from bt_agent.tree.tree import Tree

logger = logging.getLogger(__name__)

# A recurring goal is completed from the state at each turn, so it may have several trees.
MAX_APPROVALS = 32
_REMAINDER_DESCRIPTION = "I will do the rest of a mission that was suspended."


class MissionAttempt:
    """Runs in the task's thread. `record` is the mission as the attempt has changed it.

    Args:
        save_record: Stores a record durably, or raises AgentError.
        can_yield: Returns whether the mission that waits may run before the given continuation.
    """

    def __init__(
        self,
        record: MissionRecord,
        tasks: TaskService,
        save_record: Callable[[MissionRecord], None],
        can_yield: Callable[[Continuation], bool],
        approve_schedule: Callable[[TaskRunner, Plan, PlanRequest, MissionRecord], MissionRecord | RunResult],
    ) -> None:
        self.record = record.replace_fields(status="running", reason="")
        self._tasks, self._save_record, self._can_yield = tasks, save_record, can_yield
        self._approve_schedule = approve_schedule
        self.suspender = Suspender(self._capture_point)
        # Whether a tree was passed to the executor, and whether it then found its servers and began.
        self.has_executed = self.has_begun = False
        self.is_awaiting_operator = False
        self.last_reply: bool | Unreviewed | None = None
        self._accepted: Continuation | None = None

    def run_mission(self, runner: TaskRunner) -> RunResult:
        record = self.record
        runner.task.emit_record("mission", id=record.id, resumed=record.continuation is not None)
        runner.task.listeners.append(self._on_record)
        self._runner = runner = replace(
            runner,
            approve=runner.approve and partial(self._request_approval, runner.approve),
            ask=runner.ask and partial(self._wait_for_operator, runner.ask),
            before_run=self._before_run,
            suspender=self.suspender,
        )
        if record.continuation:
            result = self._resume_mission(record.continuation)
        elif record.job:
            job = record.job.to_job(runner.manifest, runner.library, record.schedule)
            result = runner.run_job(job, record.goal or record.title)
        else:
            result = self._run_goal(record.goal or "")
        if not self.suspender.has_suspended:
            return result
        self.record = self.record.replace_fields(continuation=self._accepted)
        return RunResult("suspended", "I will go on with this after a more urgent mission.")

    def _resume_mission(self, continuation: Continuation) -> RunResult:
        """Run the remainder. If it no longer fits or it fails, a goal is planned again."""
        runner, goal = self._runner, self.record.goal
        runner.task.calls += [call for call in continuation.calls if call.skill in runner.manifest.skills]
        if change := describe_changed_state(continuation, runner.executor.get_state(), runner.manifest):
            result = RunResult("rejected", change)
        else:
            job = continuation.remainder.to_job(runner.manifest, runner.library)
            result = runner.run_job(job, _REMAINDER_DESCRIPTION)
        if goal is None or not (result.status == "rejected" or (runner.outcome and can_replan(runner.outcome))):
            return result
        if not runner.task.calls:
            return self._run_goal(goal)
        runner.task.replans += 1
        errors = " ".join(each.message for each in result.diagnostics if each.severity == "error")
        # The model gets the precise cause, since `spoken_response` depends on the manifest's phrases.
        failure = (runner.outcome and runner.outcome.failure) or errors or "The state changed during a suspension."
        request = PlanRequest(goal, {}, attempts=(_to_failed_attempt(runner.task.calls, failure),))
        return self._tasks.run_goal(runner, request, self._on_first_tree, self.record.schedule, result)

    def _run_goal(self, goal: str) -> RunResult:
        request = PlanRequest(goal, {}, stored_answer=self.record.answer)
        return self._tasks.run_goal(self._runner, request, self._on_first_tree, self.record.schedule)

    def _on_first_tree(self, plan: Plan, request: PlanRequest) -> RunResult | None:
        if not self.record.is_schedule_final and plan.has_schedule:
            approved = self._approve_schedule(self._runner, plan, request, self.record)
            if isinstance(approved, RunResult):
                return approved
            self.record = approved
            return create_scheduled_result(approved)
        self.record = self.record.replace_fields(answer=plan.answer or self.record.answer)
        return None

    def _before_run(self) -> None:
        """Save that calls may be sent, before any is. A new plan supersedes the continuation."""
        continuation = None if self._runner.task.replans else self.record.continuation
        self.record = self.record.replace_fields(has_started=True, continuation=continuation)
        self._save_record(self.record)
        self.has_executed = True

    def _on_record(self, record: Mapping[str, Any]) -> None:
        self.has_begun |= record["kind"] == "begin"

    def _request_approval(self, approve: ApprovalCallback, proposal: Proposal) -> bool | Unreviewed:
        """Call `approve`, unless this mission's approval covers the fingerprint. None covers a replan or a waypoint."""
        record, is_reusable = self.record, not (proposal.replan_cause or proposal.waypoint)
        covered = (*record.approvals, record.continuation and record.continuation.fingerprint)
        if is_reusable and proposal.fingerprint in covered:
            return Unreviewed.ALLOWED
        self.last_reply = reply = self._wait_for_operator(approve, proposal)
        if is_reusable and reply is True and not proposal.withdrawn.is_set():
            self.record = record.replace_fields(approvals=(*record.approvals, proposal.fingerprint)[-MAX_APPROVALS:])
        return reply

    def _wait_for_operator[Request, Reply](self, callback: Callable[[Request], Reply], request: Request) -> Reply:
        self.is_awaiting_operator = True
        try:
            return callback(request)
        finally:
            self.is_awaiting_operator = False

    def _capture_point(self, run: TreeRun) -> SuspensionDecider | None:
        try:
            return partial(self._accept_point, SuspensionPoint.from_run(run, self._runner.task.calls))
        except IndivisibleError as error:
            logger.debug("Mission %s cannot be suspended here: %s", self.record.id, error)
            return None

    def _accept_point(self, point: SuspensionPoint) -> bool:
        """Return whether to suspend at `point`. The remainder must be valid now, in the form in which it is stored."""
        manifest, library = self._runner.manifest, self._runner.library
        try:
            continuation = create_continuation(point, manifest, library)
        except InvalidError as error:  # The remainder is past a limit of the parser.
            logger.debug("Mission %s cannot be suspended here: %s", self.record.id, error)
            return False
        if continuation is None or not self._can_yield(continuation):
            return False
        job, self._accepted = continuation.remainder.to_job(manifest, library), continuation
        return validate(job.tree, manifest, job.library, point.state, job.inputs).ok


def _to_failed_attempt(calls: list[CallRecord], failure: str) -> FailedAttempt:
    """Return an attempt whose finished steps are the successful `calls`, which a replan must not repeat."""
    succeeded = [call for call in exclude_polls(calls) if call.outcome == "succeeded"]
    steps = [Call(target=call.skill, args=dict(call.args)) for call in succeeded or calls]
    return FailedAttempt(Tree(Sequence(children=[*steps])), format_succeeded_calls(succeeded), failure, len(succeeded))
