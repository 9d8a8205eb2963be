"""The least server of each front end's protocol: it passes a call, a stop or a reset to `Agent`, and checks nothing."""

import asyncio
import json
import socket
import threading
from typing import Any

import rclpy
import uvicorn
from bt_agent_interfaces.action import RunGoal
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from rclpy.action import ActionServer
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from std_srvs.srv import Trigger

from bt_agent.agent import Agent


def create_web_app(agent: Agent) -> Starlette:
    async def handle_request(request: Request) -> JSONResponse:
        if (action := request.path_params["action"]) != "tree":
            return JSONResponse(getattr(agent, action)())
        body = await request.json()
        future = agent.start_tree(body["tree"]).future
        return JSONResponse((await asyncio.wrap_future(future)).status if body["wait"] else None)

    return Starlette(routes=[Route("/api/{action}", handle_request, methods=["POST"])])


def create_mcp_server(agent: Agent) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        names = [*agent.manifest.skills, "agent-stop", "agent-reset"]
        return types.ListToolsResult(tools=[types.Tool(name=name, input_schema={"type": "object"}) for name in names])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name in agent.manifest.skills:
            await asyncio.wrap_future(agent.start_tree({params.name: {}}).future)
        else:
            getattr(agent, params.name.removeprefix("agent-"))()
        return types.CallToolResult(content=[])

    return Server("bare", on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def start_http_server(app: Starlette) -> str:
    """Serve `app` in a daemon thread, and return its URL."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
    threading.Thread(target=server.run, args=([listener],), daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def spin_node(agent: Agent, name: str) -> None:
    async def execute_goal(goal_handle: Any) -> Any:
        executor = node.executor
        done, future = Future(executor=executor), agent.start_tree(json.loads(goal_handle.request.tree_json)).future
        future.add_done_callback(done.set_result)
        future.add_done_callback(lambda _: executor.wake())
        await done
        goal_handle.succeed()
        return RunGoal.Result()

    rclpy.init(signal_handler_options=rclpy.SignalHandlerOptions.NO)
    node = rclpy.create_node(name)
    ActionServer(node, RunGoal, "~/run_goal", execute_goal, callback_group=ReentrantCallbackGroup())
    node.create_service(Trigger, "~/stop", lambda _, response: agent.stop() or response)
    node.create_service(Trigger, "~/reset", lambda _, response: agent.reset() or response)
    rclpy.spin(node)
