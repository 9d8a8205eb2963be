"""The state that remote clients share: the current mission, the queue, the pending prompt and the access log."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from bt_agent.agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.expressions.values import Scope, Value
from bt_agent.frontends.remote import queue_commands
from bt_agent.frontends.remote.access import MCP_CALLER_PREFIX, RateLimitError, check_goal, check_size
from bt_agent.frontends.remote.mission import PendingPlan, RemoteMission
from bt_agent.home import get_home_directory
from bt_agent.queue.mission import Mission
from bt_agent.tasks.approval import ApprovalBroker, Proposal, Question, Unreviewed
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.task import Task
from bt_agent.text import to_printable
from bt_agent.traces import Trace
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.tree import Tree

logger = logging.getLogger(__name__)

# In seconds. A browser throttles a hidden tab to one request per minute.
OPERATOR_TIMEOUT = 90
# Seconds after start-up for an open console to reconnect, before a stored mission is held for lack of an operator.
RECONNECT_TIMEOUT = 10
MAX_OBSERVATIONS = 20


class AgentSession:
    """Remote access to `agent`. With `auto_approve`, plans run on a real robot without approval."""

    def __init__(self, agent: Agent, *, auto_approve: bool = False) -> None:
        self.agent = agent
        self.broker = ApprovalBroker()
        self.auto_approve = auto_approve
        self.mission: RemoteMission | None = None
        self.observations: deque[str] = deque(maxlen=MAX_OBSERVATIONS)
        self.last_operator_request_time = -float("inf")
        self.access_log = Trace(get_home_directory() / "access")
        self._start_lock = threading.Lock()
        self._unfinished_missions: list[RemoteMission] = []
        self._creation_time = time.monotonic()
        agent.add_listener(self._on_record)
        agent.add_queue_listener(self._on_queue_change)

    @property
    def needs_approval(self) -> bool:
        return self.agent.needs_approval and not self.auto_approve

    @property
    def has_operator(self) -> bool:
        """Whether the web console made a request in the last `OPERATOR_TIMEOUT` seconds."""
        return time.monotonic() - self.last_operator_request_time < OPERATOR_TIMEOUT

    def start_goal(self, goal: str, who: str, *, review: bool, is_interactive: bool = False) -> RemoteMission:
        """Start a task for `goal`. `review` requires approval even if the session does not."""
        check_goal(goal)
        mission = RemoteMission(who, goal, review or self.needs_approval, is_interactive)
        approve, ask = partial(self._request_approval, mission), self.broker.request_answer if is_interactive else None
        return self._start_mission(mission, lambda: self.agent.start(goal, who=who, approve=approve, ask=ask))

    def start_tree(
        self, tree: Tree, inputs: Scope, who: str, *, review: bool, is_interactive: bool = False
    ) -> RemoteMission:
        """Start a task for `tree`, which waits for approval only if `review` is set."""
        mission = RemoteMission(who, None, review, is_interactive, plan=PendingPlan(tree, inputs))
        approve = partial(self._request_approval, mission)
        return self._start_mission(
            mission, lambda: self.agent.start_tree(tree, inputs, who=who, needs_approval=review, approve=approve)
        )

    def start_queue(self) -> None:
        """Let queued missions run, with their approvals and questions passed to the operator. Idempotent."""
        self.agent.start_queue(approve=self._request_queued_approval, ask=self._request_queued_answer)

    def submit_mission(
        self, who: str, goal: str | None = None, *, tree: Value = None, review: bool = False, **options: Any
    ) -> Mission | None:
        """Queue `goal`, or `tree` as data or YAML text. `options` and the result are as in `queue_commands`.

        `review` requires approval even if the session does not. A tree waits for approval only with it.
        """
        check_size([tree, options.get("inputs")])
        parsed_tree = None if tree is None else parse_request_tree(tree)
        self.start_queue()
        mission = queue_commands.submit_mission(
            self.agent, who, goal, tree=parsed_tree, needs_approval=review, **options
        )
        if mission:
            self.access_log.write_record("submit", who=who, mission=mission.id)
        else:
            self.access_log.write_record("stop", who=who)
        return mission

    def cancel_mission(self, mission_id: str, who: str) -> Mission:
        mission = self.agent.cancel_mission(mission_id)
        self.access_log.write_record("cancel", who=who, mission=mission.id)
        return mission

    def release_mission(self, mission_id: str, who: str) -> Mission:
        self.start_queue()
        mission = queue_commands.release_mission(self.agent, mission_id)
        self.access_log.write_record("release", who=who, mission=mission.id)
        return mission

    def stop_agent(self, who: str) -> None:
        """Stop the agent. No lock or disk write precedes the stop."""
        self.agent.stop(f"{who} asked to stop")
        self.access_log.write_record("stop", who=who)

    def apply_control(self, action: Literal["reset", "pause", "resume"], who: str) -> None:
        getattr(self.agent, action)()
        self.access_log.write_record(action, who=who)

    def override_state(self, values: Scope, who: str) -> None:
        validated = self.agent.manifest.validate_state(values)
        for key, value in validated.items():
            self.agent.override_state(key, value)
        self.access_log.write_record("correct", who=who, values=validated)

    def reply_to_prompt(self, prompt_id: str, reply: bool | str, who: str) -> bool:
        """Submit `reply`, and return whether the prompt `prompt_id` was still pending."""
        prompt = self.broker.pending
        if was_pending := self.broker.submit_reply(prompt_id, reply):
            self.access_log.write_record(
                "decision", who=who, reply=reply, fingerprint=getattr(prompt, "fingerprint", None)
            )
        return was_pending

    def log_rejection(self, who: str, request: str, error: Exception) -> None:
        """Log a request that started no run. Rate-limited requests are omitted, to bound disk usage."""
        if not isinstance(error, RateLimitError):
            logger.info("Rejected %.100s from %s: %.300s", request, who, error)
            self.access_log.write_record("refused", who=who, request=request[:100], reason=str(error)[:300])

    def close(self) -> None:
        self.access_log.close()

    def _start_mission(self, mission: RemoteMission, start_task: Callable[[], Task[RunResult]]) -> RemoteMission:
        """Start the task of `mission`. Its records wait at the lock until `mission` is registered."""
        with self._start_lock:
            mission.task = start_task()
            mission.is_accepted = not mission.task.future.done()
            if mission.is_accepted:  # Otherwise another task may be running.
                self.mission = mission
                self._unfinished_missions.append(mission)
        logger.info("%s submitted mission %s.", mission.who, mission.id)
        return mission

    def _get_executing_mission(self) -> RemoteMission | None:
        """Return the mission that the agent is executing. A cancelled one may still precede `self.mission`."""
        with self._start_lock:
            self._unfinished_missions = [
                mission for mission in self._unfinished_missions if mission.get_result() is None
            ]
            return next(iter(self._unfinished_missions), None)

    def _on_queue_change(self, queued: Mission) -> None:
        """Follow each start or resumption of a queued mission. It is announced before its task does any work."""
        if queued.status == "running" and (task := self.agent.queue.active_task):
            # An MCP client's mission follows this session's policy, which may differ from that of its submission.
            is_review_requested = queued.needs_approval and not queued.who.startswith(MCP_CALLER_PREFIX)
            needs_approval = is_review_requested or self.needs_approval
            self._start_mission(
                RemoteMission(queued.who, queued.goal, needs_approval, queue_id=queued.id), lambda: task
            )

    def _on_record(self, record: Mapping[str, Any]) -> None:
        if record["kind"] == "observation":
            self.observations.append(to_printable(record["text"]))
        # The `start` record is emitted while `_start_lock` is held.
        if record["kind"] != "start" and (mission := self._get_executing_mission()):
            mission.on_record(record)

    def _request_approval(self, mission: RemoteMission, proposal: Proposal) -> bool | Unreviewed:
        mission.set_plan(PendingPlan.from_proposal(proposal))
        if not mission.needs_approval:
            return self.auto_approve or Unreviewed.ALLOWED
        if mission.queue_id:
            is_approved = self.broker.request_approval(proposal, self._is_unattended)
            return is_approved or (Unreviewed.DECLINED if self._is_unattended() else False)
        if not (mission.is_interactive or self.has_operator):
            return Unreviewed.DECLINED
        return self.broker.request_approval(proposal)

    def _request_queued_approval(self, proposal: Proposal) -> bool | Unreviewed:
        mission = self._get_executing_mission()
        return self._request_approval(mission, proposal) if mission else Unreviewed.DECLINED

    def _request_queued_answer(self, question: Question) -> str | None:
        return self.broker.request_answer(question, self._is_unattended)

    def _is_unattended(self) -> bool:
        """Whether a queued mission must stop waiting for the operator, so that it does not block the queue."""
        return not self.has_operator and time.monotonic() - self._creation_time >= RECONNECT_TIMEOUT


def parse_request_tree(source: Value) -> Tree:
    """Parse a tree from data or YAML text. A string is never interpreted as a file path."""
    return parse_tree(parse_document(source) if isinstance(source, str) else source)


def create_done_event(mission: RemoteMission) -> asyncio.Event:
    """Return an event of the running loop that is set when `mission` finishes."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def on_done(_: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(done.set)

    if mission.task:
        mission.task.future.add_done_callback(on_done)
    return done
