"""Check the arguments of `Agent.submit`."""

from datetime import datetime

from bt_agent.diagnostics import InvalidError
from bt_agent.expressions.values import State
from bt_agent.planning.narration import describe_plan
from bt_agent.queue.record import MissionRecord, StoredJob
from bt_agent.queue.times import compute_first_time, parse_start_time
from bt_agent.safety.validator import validate
from bt_agent.tasks.approval import Job
from bt_agent.tree.formats.serialiser import serialise_tree

# The state may have changed by the mission's turn, so these errors do not reject it earlier.
_STATE_DEPENDENT_CODES = {"precondition_unmet", "rule_violated", "stale_state", "step_too_large", "over_budget"}
_MAX_TITLE_LENGTH = 200


def store_job(job: Job, state: State) -> tuple[StoredJob, str]:
    """Return `job` in its stored form, and its title. Raises InvalidError if it has an error that no state removes."""
    report = validate(job.tree, job.manifest, job.library, state, job.inputs)
    if errors := [
        each for each in report.diagnostics if each.severity == "error" and each.code not in _STATE_DEPENDENT_CODES
    ]:
        raise InvalidError(*errors)
    title = job.tree.name or job.tree.root.name or describe_plan(job.tree.root, job.manifest, job.library)
    return StoredJob(tree=serialise_tree(job.tree), inputs=dict(job.inputs)), title[:_MAX_TITLE_LENGTH]


def apply_schedule(
    record: MissionRecord, start_at: datetime | str | None, cron: str | None, now: float
) -> MissionRecord:
    """Return `record` with its first start time. Raises AgentError."""
    start_time = compute_first_time(None if start_at is None else parse_start_time(start_at, now), cron, now)
    status = "scheduled" if start_time and start_time > now else "queued"
    return record.replace_fields(status=status, start_time=start_time, is_schedule_final=cron is not None)
