"""Handle MCP tool calls. Blocking operations run in worker threads, so the event loop can always serve a stop."""

import json
import logging
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
from jsonschema import Draft202012Validator
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from bt_agent.diagnostics import AgentError, InvalidError, suggest_name
from bt_agent.documents.json_text import to_json_safe
from bt_agent.expressions.values import Scope, Value
from bt_agent.frontends.mcp import queue, tools
from bt_agent.frontends.mcp.answers import build_answer_tools, call_answer_tool, is_answer_tool
from bt_agent.frontends.mcp.list_changes import NotifyingServer, ToolListNotifier
from bt_agent.frontends.mcp.progress import monitor_mission, monitor_queued_mission
from bt_agent.frontends.remote.access import MAX_TEXT_LENGTH, RateLimiter, check_size, format_caller
from bt_agent.frontends.remote.mission import RemoteMission
from bt_agent.frontends.remote.queue_commands import describe_change
from bt_agent.frontends.remote.session import AgentSession, create_done_event, parse_request_tree
from bt_agent.manifest.tool_schema import to_tool_name
from bt_agent.queue.record import MAX_PRIORITY
from bt_agent.tasks.responses import format_ignored, format_unconfirmed
from bt_agent.tasks.result import RunResult
from bt_agent.tree.nodes import Call
from bt_agent.tree.tree import Tree

logger = logging.getLogger(__name__)

McpContext = ServerRequestContext[Any, Any]
# Takes the tool's name, its arguments and the caller. It may block.
type ToolHandler[T] = Callable[[str, Scope, str], T]

MAX_REPORTED_CALLS = 100


@dataclass(frozen=True)
class ClientPermissions:
    """What a client may do on a real robot without the operator."""

    preapproved_skills: Collection[str] = ()
    can_reset: bool = False
    max_priority: int = 0  # A mission's priority takes effect before its approval.


class McpServer:
    """Exposes `session` as MCP tools. The operator approves plans at `console_url`."""

    def __init__(self, session: AgentSession, permissions: ClientPermissions, console_url: str | None = None) -> None:
        self._session, self._agent = session, session.agent
        self._permissions, self._console_url = permissions, console_url
        self._tools: dict[str, types.Tool] = {}
        self._skills_by_tool_name: dict[str, str] = {}  # Also the removed ones, whose calls the validator rejects.
        self._notifier = ToolListNotifier()
        self._rate_limiter = RateLimiter()
        # Not anyio's default limiter: the SDK needs one of its threads to read the next line, which may be a stop.
        self._worker_limiter = anyio.CapacityLimiter(2)
        self._answer_limiter = anyio.CapacityLimiter(2)  # An answer takes seconds, and must not delay a call.
        self.server: Server[Any] = NotifyingServer(
            "bt_agent",
            version=version("bt_agent"),
            get_tool_input_schema=lambda name: self._tools[name].input_schema if name in self._tools else None,
            on_list_tools=self._on_list_tools,
            on_call_tool=self._on_call_tool,
            on_subscriptions_listen=self._notifier.on_listen,
        )
        self._agent.add_reload_listener(lambda _: self._update_tools())
        self._update_tools()

    def _update_tools(self) -> None:
        """Build the tools and the instructions from the agent's manifest, and notify the clients of a change."""
        manifest, is_real, previous_tools = self._agent.manifest, self._agent.needs_approval, self._tools
        self._skills_by_tool_name |= {to_tool_name(skill): skill for skill in manifest.skills}
        can_reset = self._permissions.can_reset or not is_real
        max_priority = self._permissions.max_priority if self._session.needs_approval else MAX_PRIORITY
        queue_tools = queue.build_queue_tools(can_release=can_reset, max_priority=max_priority)
        extra_tools = [*queue_tools, *build_answer_tools(self._agent)]
        self._tools = tools.build_tools(manifest, extra_tools, can_reset=can_reset)
        self.server.instructions = tools.build_instructions(
            manifest, is_real=is_real, needs_approval=self._session.needs_approval
        )
        if self._tools != previous_tools:
            self._notifier.notify_clients()

    async def _on_list_tools(
        self, context: McpContext, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        self._notifier.on_list_tools(context.session)
        if params and params.cursor:
            raise MCPError(types.INVALID_PARAMS, "Invalid cursor: the tool list has one page. Omit cursor.")
        return types.ListToolsResult(tools=list(self._tools.values()))

    async def _on_call_tool(self, context: McpContext, params: types.CallToolRequestParams) -> types.CallToolResult:
        name, args, who = params.name, params.arguments or {}, _identify_client(context)
        if not self._is_stop_call(name, args):
            result = await self._call_tool(name, args, who, context)
            if not (name == "stop" and result.is_error):
                return result
        self._session.stop_agent(who)
        message = f"A stop was requested; {tools.STATE} shows whether it has confirmed. {self._format_reset_hint()}"
        return self._build_result({"status": "stopped", "message": message})

    async def _call_tool(self, name: str, args: Scope, who: str, context: McpContext) -> types.CallToolResult:
        if name not in self._tools:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool {name[:100]!r}; {suggest_name(name, self._tools)}")
        logger.debug("%s called the tool %s.", who, name)
        try:
            self._rate_limiter.consume_token()
            if is_answer_tool(name):
                self._session.access_log.write_record("read", who=who, tool=name)
                call = partial(self._validate_and_run, partial(call_answer_tool, self._agent), name, args, who)
                return await anyio.to_thread.run_sync(call, limiter=self._answer_limiter, abandon_on_cancel=True)
            if name in {tools.STATE, tools.LIBRARY, tools.VALIDATE, tools.RESET}:
                return await self._run_in_thread(self._run_immediate_tool, name, args, who)
            if name.startswith(queue.PREFIX):
                return await self._call_queue_tool(name, args, who, context)
            # A cancelled request gets no response, so its client cannot wait for the mission to end.
            if (previous := self._session.mission) and previous.task and previous.task.cancelled.is_set():
                await create_done_event(previous).wait()
            mission = await self._run_in_thread(self._start_mission, name, args, who)
            return self._build_run_result(
                await monitor_mission(mission, self._session, context, self._console_url), mission
            )
        except AgentError as error:
            self._session.log_rejection(who, name, error)
            diagnostics = error.diagnostics if isinstance(error, InvalidError) else ()
            rejection = RunResult("rejected" if diagnostics else "refused", str(error), diagnostics=diagnostics)
            return self._build_result(rejection.to_tool_result(), is_error=True)

    async def _call_queue_tool(self, name: str, args: Scope, who: str, context: McpContext) -> types.CallToolResult:
        data = await self._run_in_thread(partial(queue.call_queue_tool, self._session), name, args, who)
        if name != queue.WAIT:
            return self._build_result(data)
        mission = await monitor_queued_mission(args["id"], self._session, context, self._console_url)
        is_ok = mission.status in {"succeeded", "answered", "scheduled"} and not self._agent.unconfirmed
        return self._build_result(describe_change(self._agent, mission), is_error=not is_ok)

    def _is_stop_call(self, name: str, args: Scope) -> bool:
        """Return whether to stop the agent at once. The tool `stop` does so unless a skill `stop` can start now."""
        if name in {tools.RUN_GOAL, queue.ADD}:
            return self._agent.is_stop_request(str(args.get("goal"))[:MAX_TEXT_LENGTH])
        if name == "stop":
            return name not in self._tools or self._agent.busy or self._needs_approval(name)
        return name == tools.STOP

    def _needs_approval(self, skill: str) -> bool:
        """Return whether a single call of `skill` needs approval. A model chose it, so it is treated as a plan."""
        return self._session.needs_approval and skill not in self._permissions.preapproved_skills

    async def _run_in_thread[T](self, handler: ToolHandler[T], name: str, args: Scope, who: str) -> T:
        call = partial(self._validate_and_run, handler, name, args, who)
        return await anyio.to_thread.run_sync(call, limiter=self._worker_limiter)

    def _validate_and_run[T](self, handler: ToolHandler[T], name: str, args: Scope, who: str) -> T:
        """Check `args`, then call `handler`. The tree validator checks a skill's arguments, with its usual codes."""
        check_size(args)
        if name not in self._skills_by_tool_name:
            for error in Draft202012Validator(self._tools[name].input_schema).iter_errors(args):
                raise AgentError(f"The arguments of {name} are invalid at {error.json_path}: {error.message[-200:]}")
        return handler(name, args, who)

    def _run_immediate_tool(self, name: str, args: Scope, who: str) -> types.CallToolResult:
        """Run one of the tools that start no mission."""
        agent = self._agent
        if name == tools.RESET:
            self._session.apply_control("reset", who)
        else:
            self._session.access_log.write_record("read", who=who, tool=name)
        if name == tools.LIBRARY:
            return _to_tool_result({"trees": tools.describe_library(agent.manifest, agent.library)})
        if name == tools.VALIDATE:
            report = agent.check(parse_request_tree(args["tree"]), args.get("inputs", {}))
            data = {"ok": report.ok, "diagnostics": [asdict(item) for item in report.diagnostics]}
            return _to_tool_result(data | ({"bounds": report.bounds} if report.ok else {}), is_error=not report.ok)
        flags = {"busy": agent.busy, "paused": agent.paused, "stopped": agent.stopped}
        state = agent.manifest.serialise_state(agent.state())
        return self._build_result({"state": state, "backend": agent.backend, **flags})

    def _start_mission(self, name: str, args: Scope, who: str) -> RemoteMission:
        session = self._session
        if name == tools.RUN_GOAL:
            return session.start_goal(args["goal"], who, review=session.needs_approval)
        if name == tools.RUN_TREE:
            tree = parse_request_tree(args["tree"])
            return session.start_tree(tree, args.get("inputs", {}), who, review=session.needs_approval)
        call = Call(target=self._skills_by_tool_name[name], args=dict(args))
        return session.start_tree(Tree(call), {}, who, review=self._needs_approval(call.target))

    def _build_run_result(self, result: RunResult, mission: RemoteMission) -> types.CallToolResult:
        data = result.to_tool_result()
        if result.status == "stopped" and self._agent.stopped:
            data["message"] += f" {self._format_reset_hint()}"
        elif result.status == "refused" and mission.needs_approval and mission.plan and not self._session.has_operator:
            data["message"] += f" No operator is connected. Ask the user to open {self._console_url}, then call again."
        if result.ignored:
            data["message"] += f" {format_ignored(result.ignored)}"
        data["ignored"] = list(result.ignored)
        latest_calls = result.calls[-MAX_REPORTED_CALLS:]
        calls = [{"skill": call.skill, "args": dict(call.args), "outcome": call.outcome} for call in latest_calls]
        data |= {"calls": calls, "state": result.state, "unconfirmed": result.unconfirmed, "trace": result.trace}
        return self._build_result(data, is_error=not result.ok or result.unconfirmed)

    def _build_result(self, data: dict[str, Value], *, is_error: bool = False) -> types.CallToolResult:
        """Return `data` as a tool result, led by a warning while any skill is unconfirmed, from any run."""
        skills = self._agent.unconfirmed
        warning = {"warning": format_unconfirmed(skills, self._agent.manifest)} if skills else {}
        flags = {"unconfirmed": bool(skills or data.get("unconfirmed")), "unconfirmed_skills": list(skills)}
        return _to_tool_result(warning | data | flags, is_error=is_error)

    def _format_reset_hint(self) -> str:
        if tools.RESET in self._tools:
            return f"{tools.RESET} clears the stop."
        return f"Only the operator can clear the stop, at {self._console_url}."


def _identify_client(context: McpContext) -> str:
    client, peer = context.session.client_params, context.request and context.request.client
    return format_caller("mcp", peer.host if peer else "stdio", client.client_info.name if client else None)


def _to_tool_result(data: Value, *, is_error: bool = False) -> types.CallToolResult:
    data = to_json_safe(data)
    text = types.TextContent(text=json.dumps(data, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=data, is_error=is_error)
