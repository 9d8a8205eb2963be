"""A robot's side of the protocol: send heartbeats, and run each attempt at most once, under a lease."""

import logging
import math
import re
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from typing import Any

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError
from bt_agent.fleet.transport.messages import (
    HEARTBEAT_PERIOD,
    NAME_PATTERN,
    AttemptResult,
    AttemptStatus,
    FleetOrder,
    FleetStop,
    ReportedCall,
    RobotProfile,
    RobotReport,
)
from bt_agent.fleet.transport.signing import load_key
from bt_agent.manifest.skills import Skill
from bt_agent.robots.ros import require_ros
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.task import Task
from bt_agent.tree.common import is_common_tree
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree

logger = logging.getLogger(__name__)

MAX_STARTS_PER_SECOND = 50
MAX_STORED_ATTEMPTS = 1000
MAX_REPORTED_CALLS = 200
_FLEET_STOP = "the fleet was stopped"
_LEASE_HOLDER = "fleet lease"


class FleetWorker:
    """Executes orders on `agent`. The `handle_` methods never block on the robot, unlike `run_heartbeat_loop`."""

    def __init__(self, agent: Agent, name: str, send: Callable[[RobotReport | RobotProfile], None]) -> None:
        if not re.fullmatch(NAME_PATTERN, name):
            raise AgentError(f"{name!r} is not a valid fleet name. Use a short name such as alpha or cart_2.")
        self.profile = _build_profile(agent)
        self._agent, self._name, self._send = agent, name, send
        self._instance = secrets.token_hex(8)
        self._lock = threading.RLock()
        self._report_due = threading.Event()
        # Set this before a shutdown's stop. Otherwise a stop at one robot stops its whole mission.
        self.is_leaving = False
        self._is_closing = False
        # Maps an attempt id to its status and `first_clock`, oldest first.
        self._attempts: dict[str, tuple[AttemptStatus, float]] = {}
        self._evicted_clock = -math.inf  # The latest `first_clock` of an evicted attempt.
        self._start_times: deque[float] = deque(maxlen=MAX_STARTS_PER_SECOND)
        self._started_id = self._queried_id = (
            ""  # The attempts to report: the last started, and the last ended or queried.
        )
        self._task: Task[RunResult] | None = None
        # The first order of the running attempt, and the lease and commit that later orders have granted.
        self._order: FleetOrder | None = None
        self._lease_deadline, self._is_committed, self._needs_commit = -math.inf, False, False
        self._fleet_stop_time = -math.inf
        agent.add_stop_listener(self._on_agent_stop)
        agent.add_reload_listener(self._on_reload)
        agent.set_call_guard(self._can_call)

    def handle_order(self, order: FleetOrder) -> None:
        """Apply `order`, unless it has expired or addresses another instance."""
        now = time.monotonic()
        if order.instance != self._instance or not order.clock <= now < order.clock + order.lease:
            return
        with self._lock:
            stored = self._attempts.get(order.attempt)
            if order.action == "reset":
                self._reset_stop(order)
            elif not stored:
                self._accept_attempt(order, now)
            elif stored[0].ending:
                self._queried_id = order.attempt
                self._report_due.set()
            elif order.action == "revoke" and self._task:
                self._task.cancel(f"{order.who} revoked the part")
            else:
                self._lease_deadline = max(self._lease_deadline, order.clock + order.lease)
                self._is_committed |= order.committed
                self._agent.robot.wake()

    def handle_stop(self, stop: FleetStop) -> None:
        """Stop the agent. An existing local stop keeps its reason, so that the fleet cannot reset it."""
        self._fleet_stop_time = time.monotonic()
        if not self._agent.stopped:
            self._agent.stop(f"{_FLEET_STOP} by {stop.who}: {stop.reason}")
        self._report_due.set()

    def run_heartbeat_loop(self) -> None:
        """Enforce the lease and send reports. Returns after one final report following `close`."""
        is_final = False
        while not is_final:
            time_left = self._lease_deadline - time.monotonic()
            self._report_due.wait(time_left if 0 < time_left < HEARTBEAT_PERIOD else HEARTBEAT_PERIOD)
            self._report_due.clear()
            is_final = self._is_closing
            try:
                self._enforce_lease()
                self._send_report()
            except Exception:
                logger.exception("The fleet heartbeat failed.")

    def close(self) -> None:
        """Cancel the running attempt, whose lease would no longer be enforced, and end the heartbeat loop."""
        with self._lock:
            task, self.is_leaving = self._task, self.is_leaving or not self._agent.stopped
        if task:
            task.cancel("the robot is leaving the fleet")
            task.future.exception()
        self._agent.remove_stop_listener(self._on_agent_stop)
        self._agent.remove_reload_listener(self._on_reload)
        self._is_closing = True
        self._report_due.set()

    def _accept_attempt(self, order: FleetOrder, now: float) -> None:
        """Start or reject the unknown attempt of `order`, subject to `MAX_STARTS_PER_SECOND`."""
        if self.is_leaving or (len(self._start_times) == MAX_STARTS_PER_SECOND and now - self._start_times[0] < 1):
            return  # The coordinator repeats the order at the next heartbeat.
        self._start_times.append(now)
        if order.first_clock <= self._evicted_clock:
            self._end_attempt(
                order, AttemptResult(status="failed", message="The attempt's record was evicted.", certain=False)
            )
        elif order.action == "revoke":
            self._end_attempt(
                order, AttemptResult(status="stopped", message="The attempt was revoked before it started.")
            )
        elif order.digest != self.profile.digest:
            self._end_attempt(
                order,
                AttemptResult(status="rejected", message="The manifest or library differs from the approved one."),
            )
        elif self._task:
            self._end_attempt(order, AttemptResult(status="refused", message="The robot is busy with another part."))
        else:
            self._start_attempt(order)

    def _can_call(self, skill: Skill) -> bool:
        """Return whether the lease is valid and the call is idempotent or committed. Requests a commit if needed."""
        if (order := self._order) is None:
            return True
        is_allowed = self._is_committed or skill.name in order.idempotent_skills
        if not (is_allowed or self._needs_commit):
            self._needs_commit = True
            self._report_due.set()
        return is_allowed and time.monotonic() < self._lease_deadline

    def _start_attempt(self, order: FleetOrder) -> None:
        self._lease_deadline, self._is_committed, self._needs_commit = order.clock + order.lease, order.committed, False
        self._order = order
        try:
            task = self._agent.start_tree(parse_tree(order.tree), who=f"{order.who}, in mission {order.mission}")
        except AgentError as error:
            self._order = None
            self._end_attempt(order, AttemptResult(status="rejected", message=str(error)))
            return
        if order.digest != self.profile.digest:  # Starting the task applied a deferred reload.
            task.cancel("the manifest or library differs from the approved one")
        self._task, self._started_id = task, order.attempt
        logger.info("Started attempt %s of mission %s", order.attempt, order.mission)
        self._store_attempt(order, None)
        task.future.add_done_callback(lambda future: self._on_task_done(order, future))

    def _on_task_done(self, order: FleetOrder, future: Future[RunResult]) -> None:
        with self._lock:
            self._task = self._order = None
            self._end_attempt(order, _to_attempt_result(future))

    def _end_attempt(self, order: FleetOrder, result: AttemptResult) -> None:
        logger.info("Attempt %s ended: status=%s", order.attempt, result.status)
        self._store_attempt(order, result)
        self._queried_id = order.attempt
        self._report_due.set()

    def _store_attempt(self, order: FleetOrder, result: AttemptResult | None) -> None:
        status = AttemptStatus(id=order.attempt, mission=order.mission, ending=result)
        self._attempts[order.attempt] = status, order.first_clock
        if len(self._attempts) > MAX_STORED_ATTEMPTS:
            oldest = next(attempt for attempt in self._attempts if attempt != self._started_id)
            self._evicted_clock = max(self._evicted_clock, self._attempts.pop(oldest)[1])

    def _reset_stop(self, order: FleetOrder) -> None:
        """Clear the fleet's stop, unless `order` predates it."""
        if self._agent.stopped and order.clock >= self._fleet_stop_time:
            self._agent.reset(reason_prefix=_FLEET_STOP)
            if not self._agent.stopped:
                logger.warning("%r reset the fleet's stop.", order.who)
            self._report_due.set()

    def _on_agent_stop(self, _reason: str) -> None:
        self._report_due.set()

    def _on_reload(self, _: object) -> None:
        """Announce a changed profile. An order that was approved for the previous one is then rejected."""
        if (profile := _build_profile(self._agent)).digest != self.profile.digest:
            self.profile = profile
            self._send(profile)

    def _enforce_lease(self) -> None:
        """Pause while the lease is expired: the robot may miss a stop, and its part may be reassigned."""
        agent = self._agent
        is_lease_paused = _LEASE_HOLDER in agent.pause_holders
        with self._lock:
            is_expired = self._task is not None and time.monotonic() >= self._lease_deadline
            if is_lease_paused and not agent.busy:
                agent.abort_run("The part is over.")  # Discards the setpoints that the resume would restore.
        if is_expired and not (is_lease_paused or agent.stopped):
            agent.pause(holder=_LEASE_HOLDER)
            logger.warning("The fleet lease expired. Pausing until the coordinator renews it.")
        elif is_lease_paused and not is_expired:
            agent.resume(holder=_LEASE_HOLDER)

    def _send_report(self) -> None:
        agent = self._agent
        with self._lock:
            reason, busy = agent.stop_reason, agent.busy or agent.paused
            entries = [
                self._attempts[attempt_id][0]
                for attempt_id in {self._started_id, self._queried_id}
                if attempt_id in self._attempts
            ]
            entries = [
                entry.model_copy(update={"asking": self._needs_commit and not entry.ending}) for entry in entries
            ]
        report = RobotReport(
            robot=self._name,
            instance=self._instance,
            clock=time.monotonic(),
            digest=self.profile.digest,
            state=dict(agent.state()),
            busy=busy,
            stop=reason,
            may_be_moving=bool(reason and (not agent.wait_until_idle(0) or agent.unconfirmed)),
            leaving=self.is_leaving,
            entries=entries,
        )
        self._send(report)


def _build_profile(agent: Agent) -> RobotProfile:
    # Every robot has the common trees, and the coordinator loads its own.
    library = {name: serialise_tree(tree) for name, tree in agent.library.items() if not is_common_tree(tree)}
    return RobotProfile(manifest=agent.manifest.document, library=library, simulated=not agent.needs_approval)


def _to_attempt_result(future: Future[RunResult]) -> AttemptResult:
    if error := future.exception():
        return AttemptResult(status="failed", message=f"The agent failed: {error!r}", certain=False)
    result = future.result()
    distinct_calls = {repr((call.skill, call.args, call.outcome)): call for call in result.calls}
    calls = [
        ReportedCall(skill=call.skill, args=dict(call.args), outcome=call.outcome) for call in distinct_calls.values()
    ]
    return AttemptResult(
        status=result.status,
        message=result.spoken_response[:2000],
        calls=calls[:MAX_REPORTED_CALLS],
        certain=not result.unconfirmed and (result.ok or len(calls) <= MAX_REPORTED_CALLS),
        trace=result.trace,
    )


@contextmanager
def joined(agent: Agent, name: str, context: Any = None) -> Iterator[FleetWorker]:
    """Execute fleet orders on `agent` under `name`. Any holder of the fleet key can then run trees on the robot."""
    require_ros()
    from bt_agent.fleet.transport.topics import FleetTransport

    with closing(FleetTransport(load_key(), context)) as transport:
        worker = FleetWorker(agent, name, transport.publish_message)
        transport.subscribe_to(FleetStop, worker.handle_stop)
        transport.subscribe_to(FleetOrder, worker.handle_order, name)
        transport.publish_message(worker.profile)
        thread = threading.Thread(target=worker.run_heartbeat_loop, name="bt_agent fleet worker", daemon=True)
        thread.start()
        try:
            yield worker
        finally:
            worker.close()
            thread.join()
