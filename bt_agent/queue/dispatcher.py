"""The queue's thread: it starts each mission in turn, asks the running one to yield, and notifies the listeners."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from bt_agent.diagnostics import AgentError
from bt_agent.planning.plan import Plan, PlanRequest
from bt_agent.queue.attempt import MissionAttempt
from bt_agent.queue.handle import MissionHandle
from bt_agent.queue.mission import Mission
from bt_agent.queue.record import Continuation, MissionRecord
from bt_agent.queue.scheduling import approve_schedule
from bt_agent.queue.store import MissionStore
from bt_agent.queue.transitions import conclude_attempt, hold_missed_mission, recover_mission
from bt_agent.safety.validator import validate
from bt_agent.tasks.approval import ApprovalCallback, QuestionCallback
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.runner import TaskRunner
from bt_agent.tasks.scheduler import CLOSING_REASON, TaskScheduler
from bt_agent.tasks.service import TaskService
from bt_agent.tasks.site.reloader import OUTDATED_REASON
from bt_agent.tasks.task import Task, get_task_result

logger = logging.getLogger(__name__)

# In seconds. It bounds the delay after a start time, a change of the clock, a reset or another task's end.
POLL_INTERVAL = 0.1
MAX_START_DELAY = 3600.0  # Seconds after a one-time mission's start time, within which a new agent still runs it.
_PREEMPTED_REASON = "a more urgent mission is due"
_CANCELLED = RunResult("stopped", "The mission was cancelled.")


@dataclass
class _ActiveMission:
    """`previous` is the record before the attempt. `skipped_id` names a due mission that did not fit at its start."""

    attempt: MissionAttempt
    previous: MissionRecord
    skipped_id: str | None
    task: Task[RunResult] | None = None
    cancel_reason: str | None = None

    @property
    def is_preempted(self) -> bool:
        """Whether it has run nothing, and waits for a person while a more urgent mission is due."""
        is_waiting = self.attempt.is_awaiting_operator and not self.attempt.has_executed
        return is_waiting and self.attempt.suspender.request not in (None, self.skipped_id)


class MissionDispatcher:
    """Starts no mission until `is_started`. `lock` guards `store`. Its holder never waits for another thread."""

    def __init__(self, tasks: TaskService, scheduler: TaskScheduler, store: MissionStore) -> None:
        self._tasks, self._scheduler, self._executor, self.store = tasks, scheduler, tasks.executor, store
        self.lock = threading.RLock()
        self.clock: Callable[[], float] = time.time
        self.listeners: list[Callable[[Mission], None]] = []
        self.approve: ApprovalCallback | None = None
        self.ask: QuestionCallback | None = None
        self.is_started = self.is_closing = False
        self._active: _ActiveMission | None = None
        self._suspended: dict[str, MissionRecord] = {}
        self._handles: dict[str, MissionHandle] = {}
        self._notifications: deque[Callable[[], None]] = deque()
        self._wake_event = threading.Event()
        self._recover_missions()  # Before the thread, which queues every expired mission.
        self._thread = threading.Thread(target=self._run_loop, name="bt_agent queue", daemon=True)
        self._thread.start()

    @property
    def active_task(self) -> Task[RunResult] | None:
        return active.task if (active := self._active) else None

    def _recover_missions(self) -> None:
        """Update the missions that an earlier process left in progress, and hold the one-time ones that it missed."""
        with self.lock:
            for record in self.store.list_in_progress():
                self.save_record(recover_mission(record, self.clock()))
            for record in self.store.list_expired(self.clock() - MAX_START_DELAY):
                if not record.cron:
                    self.save_record(hold_missed_mission(record))

    def add_record(self, record: MissionRecord) -> MissionRecord:
        with self.lock:
            if self.is_closing:
                raise AgentError("The agent is closed.")
            self._publish_record(record := self.store.add_record(record))
        return record

    def save_record(self, record: MissionRecord) -> None:
        with self.lock:
            self.store.save_record(record)
            self._publish_record(record)

    def approve_schedule(
        self, runner: TaskRunner, plan: Plan, request: PlanRequest, record: MissionRecord
    ) -> MissionRecord | RunResult:
        return approve_schedule(runner, plan, request, record, clock=self.clock, list_by_goal=self._list_by_goal)

    def create_handle(self, record: MissionRecord) -> MissionHandle:
        handle = MissionHandle(self._executor, record.id, record.goal, partial(self.cancel_mission, record.id))
        return self._handles.setdefault(record.id, handle)

    def cancel_mission(self, mission_id: str, reason: str) -> MissionRecord:
        with self.lock:
            record = self.store.get_record(mission_id)
            if record.to_mission().is_finished:
                raise AgentError(f"Mission {record.id} has already ended, with the status {record.status}.")
            if (active := self._active) and active.previous.id == record.id:
                active.cancel_reason = reason
                if active.task:
                    active.task.cancel(reason)
                return record
            self.save_record(record := _mark_cancelled(record))
            self._resolve_handle(record.id, _CANCELLED)
            return record

    def promote_expired(self) -> None:
        """Queue the scheduled missions whose time has come."""
        with self.lock:
            for record in self.store.list_expired(self.clock()):
                self.save_record(record.replace_fields(status="queued"))

    def close(self) -> None:
        """Cancel the running mission, and wait until that is recorded. The others stay stored."""
        with self.lock:
            self.is_closing = True
        self._wake_event.set()
        self._thread.join()
        with self.lock:
            for mission_id in list(self._handles):
                self._resolve_handle(mission_id, RunResult("stopped", "The agent was closed before the mission ended."))
        self._deliver_notifications()
        with self.lock:
            self.store.close()

    def _run_loop(self) -> None:
        last_error = ""
        while not self.is_closing or self._active:
            self._wake_event.clear()
            try:
                self._advance_queue()
            except Exception as error:  # Nothing starts until the store works again.
                if repr(error) != last_error:
                    logger.error("The queue cannot continue: %s", error, exc_info=not isinstance(error, AgentError))
                last_error = repr(error)
                if self.is_closing:
                    return
            self._deliver_notifications()
            if not self.is_closing or self._active:
                self._wake_event.wait(POLL_INTERVAL)

    def _advance_queue(self) -> None:
        with self.lock:
            if active := self._active:
                if active.task is None:  # Another task came first.
                    self._record_result(active, active.previous, None)
                elif active.task.future.done():
                    self._conclude_mission(active, active.task)
                elif self.is_closing:
                    active.task.cancel(CLOSING_REASON)
                elif active.is_preempted:
                    active.task.cancel(_PREEMPTED_REASON)
            self.promote_expired()
        self._deliver_notifications()
        if self.is_started and not (self._active or self.is_closing) and self._is_agent_available():
            self._start_next_mission()

    def _is_agent_available(self) -> bool:
        executor = self._executor
        return not (self._scheduler.tasks or executor.is_stopped or executor.is_paused or executor.unconfirmed_skills)

    def _start_next_mission(self) -> None:
        """Start the first due mission. If it does not fit what a suspended one has left, resume that one."""
        with self.lock:
            record = first = self.store.find_next()
            suspended = max(self._suspended.values(), key=lambda each: each.priority, default=None)
        if record is None or first is None:
            return
        if suspended and first.status != "suspended" and not self._can_start(first):
            record = suspended
        attempt = MissionAttempt(record, self._tasks, self._save_progress, self._can_yield, self.approve_schedule)
        with self.lock:
            if self.store.get_record(record.id).status != record.status:
                return
            self.store.save_record(attempt.record)
            self._active = active = _ActiveMission(attempt, record, first.id)
        is_announced = threading.Event()
        try:
            task = self._scheduler.submit_if_idle(
                partial(self._run_task, attempt, is_announced), record.who, record.goal
            )
            if task is None:
                return
            with self.lock:
                active.task, attempt.record = task, attempt.record.replace_fields(trace=str(task.trace.path))
                task.future.add_done_callback(lambda _: self._wake_event.set())
                if active.cancel_reason:
                    task.cancel(active.cancel_reason)
                self._publish_record(attempt.record)
            self._deliver_notifications()
        finally:
            is_announced.set()

    def _run_task(self, attempt: MissionAttempt, is_announced: threading.Event, task: Task[RunResult]) -> RunResult:
        is_announced.wait()
        needs_approval = attempt.record.goal is not None or attempt.record.needs_approval
        return self._tasks.run_task(
            attempt.run_mission,
            task,
            needs_approval=needs_approval,
            approve=self.approve,
            ask=self.ask,
            is_scheduled=attempt.record.start_time is not None,
        )

    def _conclude_mission(self, active: _ActiveMission, task: Task[RunResult]) -> None:
        attempt, result = active.attempt, get_task_result(task)
        is_withdrawn = task.cancel_reason in {CLOSING_REASON, OUTDATED_REASON, _PREEMPTED_REASON}
        if result.status == "stopped" and not attempt.has_executed and (is_withdrawn or self._executor.is_stopped):
            self._record_result(active, active.previous, None)
        else:
            self._record_result(active, conclude_attempt(attempt, result, self.clock()), result)

    def _record_result(self, active: _ActiveMission, record: MissionRecord, result: RunResult | None) -> None:
        """Store `record` as the end of the attempt. `result` is None if the mission is back as it was."""
        if active.cancel_reason and not record.to_mission().is_finished:
            record = _mark_cancelled(record)
            result = result or _CANCELLED
            if result.status in {"queued", "suspended"}:
                result = replace(result, status="stopped", spoken_response=record.reason)
        self.save_record(record)
        self._active = None
        if result and result.status != "suspended":
            self._resolve_handle(record.id, result)

    def _list_by_goal(self, goal: str) -> list[MissionRecord]:
        with self.lock:
            return self.store.list_by_goal(goal)

    def _save_progress(self, record: MissionRecord) -> None:
        with self.lock:
            self.store.save_record(record)

    def _find_preempting_mission(self) -> MissionRecord | None:
        """Return the first due mission, if its priority is higher than that of the running one."""
        with self.lock:
            first = self.store.find_next() if self._active else None
            return first if first and self._active and first.priority > self._active.previous.priority else None

    def _can_yield(self, continuation: Continuation) -> bool:
        record = self._find_preempting_mission()
        return record is not None and self._can_start(record, continuation)

    def _can_start(self, record: MissionRecord, continuation: Continuation | None = None) -> bool:
        """Return whether `record` fits between the calls of the suspended missions, and those of `continuation`.

        A goal has no tree to validate yet, and its plan could undo an open effect, such as by emptying the gripper.
        """
        if (stored := record.continuation.remainder if record.continuation else record.job) is None:
            with self.lock:
                continuations = [continuation, *(each.continuation for each in self._suspended.values())]
            return not any(each and each.has_open_effects for each in continuations)
        job = stored.to_job(self._tasks.host.manifest, self._tasks.host.library)
        return validate(job.tree, job.manifest, job.library, self._executor.get_state(), job.inputs).ok

    def _publish_record(self, record: MissionRecord) -> None:
        """Apply a stored change to the running mission's suspension request, and queue the notifications."""
        self._suspended.pop(record.id, None)
        if record.status == "suspended":
            self._suspended[record.id] = record
        if self._active:
            preempting = self._find_preempting_mission()
            self._active.attempt.suspender.request = preempting and preempting.id
        self._notifications += [partial(listener, record.to_mission()) for listener in self.listeners]
        self._wake_event.set()

    def _resolve_handle(self, mission_id: str, result: RunResult) -> None:
        if handle := self._handles.pop(mission_id, None):
            self._notifications.append(partial(handle.future.set_result, result))
            self._wake_event.set()

    def _deliver_notifications(self) -> None:
        while self._notifications:
            try:
                self._notifications.popleft()()
            except Exception:
                logger.exception("A queue listener failed.")


def _mark_cancelled(record: MissionRecord) -> MissionRecord:
    return record.replace_fields(status="cancelled", reason=_CANCELLED.spoken_response, continuation=None)
