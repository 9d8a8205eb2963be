"""The operations on a robot's queue, which every front end shares."""

import logging
from collections.abc import Callable
from datetime import datetime

from bt_agent.diagnostics import AgentError
from bt_agent.home import get_user_name
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.queue.dispatcher import MissionDispatcher
from bt_agent.queue.handle import MissionHandle
from bt_agent.queue.mission import Mission
from bt_agent.queue.record import MissionRecord
from bt_agent.queue.scheduling import create_scheduled_result
from bt_agent.queue.store import MissionStore, QueueLockedError, get_queue_path
from bt_agent.queue.submission import apply_schedule, store_job
from bt_agent.tasks.approval import ApprovalCallback, Job, QuestionCallback
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.runner import TaskRunner
from bt_agent.tasks.scheduler import TaskScheduler
from bt_agent.tasks.service import TaskService
from bt_agent.tasks.task import Task

logger = logging.getLogger(__name__)


class MissionQueue:
    """The queue of one robot, or of its simulator. Every method is thread-safe, and may raise AgentError.

    No stored mission starts before `start_missions`, `submit_mission` or a release.
    """

    def __init__(self, tasks: TaskService, scheduler: TaskScheduler, is_persistent: bool) -> None:
        address = tasks.host.robot.address
        try:
            store = MissionStore(get_queue_path(tasks.host.manifest, address) if is_persistent else None)
        except QueueLockedError as error:
            if address:
                raise
            logger.warning("%s This simulator's missions will not be stored.", error)
            store = MissionStore(None)
        self._executor, self._store = tasks.executor, store
        try:
            self._dispatcher = MissionDispatcher(tasks, scheduler, store)
        except BaseException:
            store.close()
            raise
        self._lock = self._dispatcher.lock

    def __len__(self) -> int:
        """Return the number of unfinished missions."""
        return len(self._store)

    @property
    def active_task(self) -> Task[RunResult] | None:
        """The task of the running mission."""
        return self._dispatcher.active_task

    @property
    def held_count(self) -> int:
        with self._lock:
            return self._store.count_held()

    def set_clock(self, clock: Callable[[], float]) -> None:
        """Read the Unix time from `clock`, rather than from the system."""
        self._dispatcher.clock = clock

    def start_missions(self, approve: ApprovalCallback | None, ask: QuestionCallback | None) -> None:
        self._dispatcher.approve, self._dispatcher.ask, self._dispatcher.is_started = approve, ask, True

    def add_listener(self, listener: Callable[[Mission], None]) -> None:
        self._dispatcher.listeners.append(listener)

    def submit_mission(
        self,
        work: str | Job,
        priority: int,
        start_at: datetime | str | None,
        cron: str | None,
        who: str | None,
        needs_approval: bool,
    ) -> MissionHandle:
        """Queue `work`, which is a goal or a job."""
        job, title = store_job(work, self._executor.get_state()) if isinstance(work, Job) else (None, "")
        record = MissionRecord.from_arguments(
            goal=None if job else work,
            job=job,
            title=title,
            priority=priority,
            cron=cron,
            who=who or get_user_name(),
            needs_approval=needs_approval,
        )
        record = apply_schedule(record, start_at, cron, self._dispatcher.clock())
        with self._lock:
            record, self._dispatcher.is_started = self._dispatcher.add_record(record), True
            return self._dispatcher.create_handle(record)

    def schedule_plan(self, runner: TaskRunner, plan: Plan, request: PlanRequest) -> RunResult:
        """Queue a plan that has a schedule, once it is approved. This does not start the queue."""
        record = MissionRecord.from_arguments(goal=request.goal, who=runner.task.who)
        approved = self._dispatcher.approve_schedule(runner, plan, request, record)
        if isinstance(approved, RunResult):
            return approved
        return create_scheduled_result(self._dispatcher.add_record(approved))

    def list_missions(self, limit: int | None = None, offset: int = 0) -> list[Mission]:
        """Return the unfinished missions: the running one, those that are due in turn, the scheduled, then the held."""
        with self._lock:
            self._dispatcher.promote_expired()
            records = self._store.list_unfinished(limit, offset)
        return [record.to_mission() for record in records]

    def list_finished(self, limit: int | None = None) -> list[Mission]:
        """Return the most recently finished missions, latest first."""
        with self._lock:
            return [record.to_mission() for record in self._store.list_finished(limit)]

    def get_mission(self, mission_id: str) -> Mission:
        with self._lock:
            return self._store.get_record(str(mission_id)).to_mission()

    def cancel_mission(self, mission_id: str) -> Mission:
        return self._dispatcher.cancel_mission(str(mission_id), "the mission was cancelled").to_mission()

    def release_mission(self, mission_id: str) -> MissionHandle:
        with self._lock:
            if (record := self._store.get_record(str(mission_id))).status != "held":
                raise AgentError(f"Mission {record.id} is {record.status}. Only a held mission can be released.")
            # The person has judged what changed during a suspension. The remainder is still validated.
            continuation = record.continuation and record.continuation.model_copy(update={"expected_state": {}})
            self._dispatcher.save_record(
                record.replace_fields(status="queued", reason="", has_started=False, continuation=continuation)
            )
            self._dispatcher.is_started = True
            return self._dispatcher.create_handle(record)

    def release_unstarted(self) -> int:
        """Release every held mission that has sent no call, and return their number."""
        with self._lock:
            return len([self.release_mission(each.id) for each in self._store.list_held() if not each.has_started])

    def close(self) -> None:
        self._dispatcher.close()
