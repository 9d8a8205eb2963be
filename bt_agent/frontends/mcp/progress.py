"""Report a mission's progress to the MCP client that started it or waits for it."""

import asyncio
import time
from typing import Any

import anyio
from mcp.server import ServerRequestContext

from bt_agent.frontends.remote.mission import RemoteMission
from bt_agent.frontends.remote.session import AgentSession, create_done_event
from bt_agent.queue.mission import Mission
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.task import get_task_result

# The key, in a request's ASGI scope, of an event that is set when its connection closes.
DISCONNECTED_KEY = "bt_agent.disconnected"
POLL_INTERVAL = 0.05
# Clients reset a request's timeout on progress, so a notification is sent at least this often, in seconds.
HEARTBEAT_INTERVAL = 5.0


async def monitor_mission(
    mission: RemoteMission, session: AgentSession, context: ServerRequestContext[Any, Any], console_url: str | None
) -> RunResult:
    """Report progress until `mission` ends, and return its result. Cancel it if the client cancels or disconnects."""
    assert mission.task
    task, done = mission.task, create_done_event(mission)
    reporter = _ProgressReporter(session, context, console_url)

    async def cancel_on_disconnect(disconnected: asyncio.Event) -> None:
        await disconnected.wait()
        task.cancel("the client's connection was lost")

    try:
        async with anyio.create_task_group() as group:
            if context.request:
                group.start_soon(cancel_on_disconnect, context.request.scope[DISCONNECTED_KEY])
            while not done.is_set():
                with anyio.move_on_after(POLL_INTERVAL):
                    await done.wait()
                await reporter.report_progress(mission)
            group.cancel_scope.cancel()
        await reporter.report_progress(mission)  # Lines that arrived during the last notification.
    finally:
        if not task.future.done():
            task.cancel("the client cancelled its request or disconnected")
    return get_task_result(task)


async def monitor_queued_mission(
    mission_id: str, session: AgentSession, context: ServerRequestContext[Any, Any], console_url: str | None
) -> Mission:
    """Report progress while the mission runs or is due, and then return it. It outlives the client's request."""
    agent, reporter, attempt = session.agent, _ProgressReporter(session, context, console_url), None
    while True:
        mission = await anyio.to_thread.run_sync(agent.queue.get_mission, mission_id)
        if session.mission and session.mission.queue_id == mission.id:
            attempt = session.mission
        is_due = mission.status in {"queued", "suspended"}
        await reporter.report_progress(attempt, "Waiting in the queue" if is_due else "")
        if mission.status != "running" and (agent.stopped or not is_due):
            return mission
        await anyio.sleep(POLL_INTERVAL)


class _ProgressReporter:
    """Sends progress notifications, batching all new lines into one to bound their rate.

    The progress value is the notification count: MCP requires it to increase, and retries make the total unknown.
    """

    def __init__(self, session: AgentSession, context: ServerRequestContext[Any, Any], console_url: str | None) -> None:
        self._session, self._mcp_session, self._console_url = session, context.session, console_url
        self._notification_count = 0
        self._last_line_numbers: dict[str, int] = {}  # By the id of a `RemoteMission`.
        self._phase, self._heartbeat_deadline = "", 0.0

    async def report_progress(self, mission: RemoteMission | None, phase: str = "") -> None:
        """Report the new lines of `mission`, and its phase while it runs, or else `phase`."""
        messages = self._consume_lines(mission) if mission else []
        if mission and mission.get_result() is None:
            phase = self._describe_phase(mission)
        if phase and (phase != self._phase or time.monotonic() >= self._heartbeat_deadline):
            self._phase = phase
            messages.append(phase)
        if messages:
            self._notification_count += 1
            self._heartbeat_deadline = time.monotonic() + HEARTBEAT_INTERVAL
            await self._mcp_session.report_progress(self._notification_count, message="\n".join(messages))

    def _consume_lines(self, mission: RemoteMission) -> list[str]:
        lines = [line for line in list(mission.lines) if line.number > self._last_line_numbers.get(mission.id, 0)]
        if lines:
            self._last_line_numbers[mission.id] = lines[-1].number
        return [f"{line.kind}: {line.text}" for line in lines]

    def _describe_phase(self, mission: RemoteMission) -> str:
        if self._session.broker.pending:
            return f"Waiting for the operator's approval at {self._console_url}"
        if mission.is_executing:
            return "Paused by the operator" if self._session.agent.paused else "Running"
        return "Planning"
