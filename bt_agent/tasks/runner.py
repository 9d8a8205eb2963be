"""Validate a job, request its approval, and execute it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from bt_agent.execution.executor import Executor
from bt_agent.execution.outcome import RunOutcome
from bt_agent.execution.suspension import Suspender
from bt_agent.expressions.values import State
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.plan import Plan
from bt_agent.safety.validator import Report, validate
from bt_agent.tasks.approval import ApprovalCallback, Job, Proposal, QuestionCallback, Unreviewed
from bt_agent.tasks.responses import format_outcome, format_rejection
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.task import Task
from bt_agent.tree.library import Library

logger = logging.getLogger(__name__)

_PLAN_NOT_APPROVED = "The plan was not approved, so it did not run."
_REPLAN_NOT_APPROVED = "The replan was not approved."


@dataclass
class TaskRunner:
    """Runs the jobs of one task.

    Attributes:
        approve: None if no approval is required.
        before_run: Called before each run. If it raises, nothing is sent.
        suspender: May end a run at a safe point.
        outcome: That of the latest run.
        decision: The approver's decision on the latest proposal, or None if no approver made one.
    """

    task: Task[Any]
    manifest: Manifest
    library: Library
    executor: Executor
    approve: ApprovalCallback | None
    ask: QuestionCallback | None
    before_run: Callable[[], None] = lambda *_: None
    suspender: Suspender | None = None
    outcome: RunOutcome | None = field(default=None, init=False)
    decision: bool | None = field(default=None, init=False)

    def wait_for_stop_values(self) -> RunResult | None:
        """Return a failed result if a stop value stays undelivered. Its setpoint is unknown, so validation waits."""
        failure = self.executor.wait_for_stop_values(self.task.cancelled)
        return self.to_result(RunOutcome("failed", failure=failure, unconfirmed=True)) if failure else None

    def run_job(self, job: Job, description: str = "") -> RunResult:
        """Run `job` with no model. Its proposal has `description` as the `spoken_response`."""
        outcome = self.approve_and_execute(job, Plan("EXECUTE", job.tree, description))
        return outcome if isinstance(outcome, RunResult) else self.to_result(outcome)

    def approve_job(
        self, job: Job, plan: Plan, replan_cause: str = "", *, is_deferred: bool = False
    ) -> RunResult | None:
        """Validate `job` and request its approval. Return a result that states why it may not run, or None."""
        task, state = self.task, self.executor.get_state()
        report = self._validate_job(job, state)
        if report.ok and self.approve:
            proposal = Proposal(
                job,
                report,
                plan.spoken_response,
                job.compute_fingerprint(),
                replan_cause,
                plan.ignored,
                plan.is_remembered,
                is_deferred=is_deferred,
                withdrawn=task.cancelled,
            )
            if not self.request_approval(proposal) and not task.cancelled.is_set():
                return RunResult("refused", _REPLAN_NOT_APPROVED if replan_cause else _PLAN_NOT_APPROVED)
            if (current_state := self.executor.get_state()) != state:  # It changed while approval was pending.
                report = self._validate_job(job, current_state)
        if task.cancelled.is_set():
            return self.create_stopped_result()
        if not report.ok:
            message = format_rejection(report.diagnostics, self.manifest, is_replan=bool(replan_cause))
            return RunResult("rejected", message, diagnostics=report.diagnostics)
        return None

    def approve_and_execute(self, job: Job, plan: Plan, replan_cause: str = "") -> RunOutcome | RunResult:
        """Return the outcome of executing `job`, or a result that states why it was not executed."""
        task = self.task
        if result := self.approve_job(job, plan, replan_cause):
            return result
        self.before_run()
        task.emit_record("tree", **job.data(), state=self.executor.get_state())
        task.is_executing = True
        try:
            self.outcome = outcome = self.executor.run_tree(
                job.tree, job.inputs, task.emit_record, task.cancelled, library=job.library, suspender=self.suspender
            )
        finally:
            task.is_executing = False
        task.calls += outcome.calls
        return outcome

    def request_approval(self, proposal: Proposal, **record_fields: Any) -> bool:
        """Return whether the job of `proposal` may run. The trace's `approval` record gets `record_fields`."""
        if not self.approve:
            return True
        reply, fingerprint = self.approve(proposal), proposal.fingerprint
        is_accepted = reply is True or reply is Unreviewed.ALLOWED
        is_approved = is_accepted and proposal.job.compute_fingerprint() == fingerprint
        self.decision = None if isinstance(reply, Unreviewed) else is_approved
        logger.info("Proposal %s: approved=%s", proposal.id, is_approved)
        self.task.emit_record("approval", approved=is_approved, fingerprint=fingerprint, **record_fields)
        return is_approved

    def to_result(self, outcome: RunOutcome) -> RunResult:
        response = format_outcome(outcome, self.task.calls, self.manifest)
        return RunResult(
            outcome.status,
            response,
            diagnostics=tuple(outcome.diagnostics),
            outputs=outcome.outputs,
            unconfirmed=outcome.unconfirmed,
        )

    def create_stopped_result(self) -> RunResult:
        return self.to_result(RunOutcome("stopped", failure=self.task.cancel_reason))

    def _validate_job(self, job: Job, state: State) -> Report:
        report = validate(job.tree, job.manifest, job.library, state, job.inputs)
        self.task.emit_record("verdict", ok=report.ok, diagnostics=[str(item) for item in report.diagnostics])
        return report
