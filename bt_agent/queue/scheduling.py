"""Turn a plan that has a schedule into an approved mission."""

from collections.abc import Callable

from bt_agent.diagnostics import AgentError
from bt_agent.planning.notation.directives import remove_start_time
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.queue.record import MissionRecord, StoredJob
from bt_agent.queue.times import compute_first_time, format_schedule
from bt_agent.tasks.approval import Job
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.runner import TaskRunner
from bt_agent.tree.formats.serialiser import serialise_tree

MAX_APPROVAL_DELAY = 60.0  # Seconds after a one-time plan's start time, within which an approval still queues it.


def approve_schedule(
    runner: TaskRunner,
    plan: Plan,
    request: PlanRequest,
    record: MissionRecord,
    *,
    clock: Callable[[], float],
    list_by_goal: Callable[[str], list[MissionRecord]],
) -> MissionRecord | RunResult:
    """Return `record` with the schedule of `plan`, or a result that states why it was not approved. Runs nothing."""
    assert plan.tree
    try:
        start_time = compute_first_time(plan.start_at, plan.cron, clock())
    except AgentError as error:
        return RunResult("refused", str(error))
    job = Job(plan.tree, {}, runner.manifest, runner.library, format_schedule(start_time, plan.cron))
    # With no reusable answer, the plan depends on its context, as for "do that every hour". Keep the tree itself.
    stored_job = None if plan.answer else StoredJob(tree=serialise_tree(job.tree))
    for other in list_by_goal(request.goal_text):
        if other.id != record.id and other.schedule == job.schedule and _is_same_job(other.job, stored_job):
            message = f"That is already mission {other.id}, which is {other.status}. To replace it, cancel it first."
            return RunResult("refused", message)
    if result := runner.approve_job(job, plan, is_deferred=True):
        return result
    start_time = compute_first_time(plan.start_at, plan.cron, now := clock())  # The approval may have taken hours.
    if start_time and now - start_time > MAX_APPROVAL_DELAY:
        return RunResult("refused", "The start time passed before the plan was approved. Give the goal a new time.")
    return record.replace_fields(
        goal=request.goal_text,
        status="scheduled",
        start_time=start_time,
        cron=plan.cron,
        answer=remove_start_time(plan.answer) if plan.start_at else plan.answer,
        job=stored_job,
        is_schedule_final=True,
        approvals=(job.compute_fingerprint(),) if runner.decision else (),
    )


def create_scheduled_result(record: MissionRecord) -> RunResult:
    schedule = record.schedule[:1].lower() + record.schedule[1:]
    return RunResult("queued", f"I will do that {schedule}.", outputs={"mission": record.id})


def _is_same_job(first: StoredJob | None, second: StoredJob | None) -> bool:
    """Return whether two jobs of one goal do the same. None stands for whatever is planned for that goal."""
    return first is None or second is None or first == second
