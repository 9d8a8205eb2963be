"""The latency of a call and a stop through each front end, against a bare server of the same protocol.

Each server has its own process and agent, on a simulator that timestamps each goal and cancel that it receives. One
client drives a front end and its bare server in turn. Timing starts in the client, before it builds its request.
"""

import asyncio
import http.client
import json
import os
import statistics
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from benchmarks.measurement import select_size, skip_topic

try:
    import httpx2
    import rclpy
    from bt_agent_interfaces.action import RunGoal
    from mcp import Client, StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client
    from rclpy.action import ActionClient
    from std_srvs.srv import Trigger
except ImportError as error:
    skip_topic(str(error))

from benchmarks import bare_servers
from bt_agent.agent import Agent
from bt_agent.frontends.mcp.server import ClientPermissions, McpServer
from bt_agent.frontends.mcp.transports import serve_http, start_stdio
from bt_agent.frontends.remote.access import AccessToken
from bt_agent.frontends.remote.http import ListenAddress
from bt_agent.frontends.remote.session import AgentSession
from bt_agent.frontends.ros_node.node import run_node
from bt_agent.frontends.web.app import serve_console
from bt_agent.home import get_home_directory
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.ros.spinning import spin_in_thread
from bt_agent.robots.sim import create_sim_robot
from test.support import rig

ROUND_COUNT = select_size(100, quick=3)
TARGET_MS = 5
FRONTENDS = ("web", "MCP over stdio", "MCP over HTTP", "node")
NODE_NAMES = {"frontend": "bt_agent", "bare": "bare"}  # By variant.
POLL_INTERVAL = 0.005
TOKEN = AccessToken("only-for-this-benchmark", "here")
HEADERS = {"Authorization": f"Bearer {TOKEN.secret}", "Content-Type": "application/json"}
SKILLS = [{"name": name, "interface": {"type": "action", "name": f"/{name}"}} for name in ("blink", "drive")]


@dataclass
class FrontendClient:
    call: Callable[[str], Awaitable[Any]]
    control: Callable[[str], Awaitable[Any]]  # Takes "stop" or "reset".


def create_timestamping_agent(name: str) -> Agent:
    """Return an agent that writes the time of each send and cancel to the file `name`. Only `blink` ends at once."""
    manifest = parse_manifest({"robot": name, "skills": SKILLS})
    robot: Any = create_sim_robot(manifest, real_time=True)
    robot.world.get_duration = lambda skill: 0 if skill.name == "blink" else 10
    timestamp_fd = os.open(get_home_directory() / name, os.O_WRONLY | os.O_CREAT)

    def add_timestamp(method: Callable[..., None]) -> Callable[..., None]:
        def call_method(*arguments: Any) -> None:
            os.pwrite(timestamp_fd, b"%20d" % time.monotonic_ns(), 0)
            method(*arguments)

        return call_method

    robot.send, robot.cancel = add_timestamp(robot.send), add_timestamp(robot.cancel)
    return Agent(manifest, backend=robot)


def serve_frontend(agent: Agent, frontend: str) -> None:
    if frontend == "node":
        sys.argv += ["--ros-args", "-p", "manifest:=unused"]
        with patch("bt_agent.frontends.ros_node.node.Agent", return_value=agent):
            run_node()
        return
    session, disconnected = AgentSession(agent), threading.Event()
    server = McpServer(session, ClientPermissions()).server
    if frontend == "MCP over stdio":
        start_stdio(server, sys.stdout, disconnected.set)
        disconnected.wait()
        return
    address = ListenAddress()
    with serve_console(session, address, TOKEN) if frontend == "web" else serve_http(server, address, TOKEN) as url:
        print_url_and_wait(url)


def serve_bare(agent: Agent, frontend: str) -> None:
    server = bare_servers.create_mcp_server(agent)
    if frontend == "node":
        bare_servers.spin_node(agent, NODE_NAMES["bare"])
    elif frontend == "MCP over stdio":
        asyncio.run(bare_servers.serve_stdio(server))
    else:
        app = bare_servers.create_web_app(agent) if frontend == "web" else server.streamable_http_app()
        print_url_and_wait(bare_servers.start_http_server(app))


def print_url_and_wait(url: str) -> None:
    print(url, flush=True)
    sys.stdin.read()


def connect_web(url: str) -> FrontendClient:
    connection = http.client.HTTPConnection(urlsplit(url).netloc)

    async def post_json(path: str, body: object = None) -> None:
        connection.request("POST", f"/api/{path}", json.dumps(body).encode() if body else None, HEADERS)
        response = connection.getresponse()
        assert response.status < 300, response.read()
        response.read()

    return FrontendClient(lambda skill: post_json("tree", {"tree": {skill: {}}, "wait": skill == "blink"}), post_json)


async def connect_mcp(stack: AsyncExitStack, server: Any) -> FrontendClient:
    client = await stack.enter_async_context(Client(server))
    return FrontendClient(client.call_tool, lambda action: client.call_tool(f"agent-{action}"))


def connect_node(stack: AsyncExitStack, name: str) -> FrontendClient:
    context = rclpy.Context()
    context.init([])
    node = rclpy.create_node(f"{name}_client", context=context)
    action_client = ActionClient(node, RunGoal, f"/{name}/run_goal")
    controls = {action: node.create_client(Trigger, f"/{name}/{action}") for action in ("stop", "reset")}
    stack.enter_context(spin_in_thread(node))
    assert action_client.wait_for_server(60) and all(client.wait_for_service(60) for client in controls.values())

    async def wait_for_result(ros_future: Any) -> Any:
        future = Future[Any]()
        ros_future.add_done_callback(lambda _: future.set_result(ros_future.result()))
        return await asyncio.wrap_future(future)

    async def call_skill(skill: str) -> None:
        handle = await wait_for_result(action_client.send_goal_async(RunGoal.Goal(tree_json=json.dumps({skill: {}}))))
        await wait_for_result(handle.get_result_async())

    return FrontendClient(call_skill, lambda action: wait_for_result(controls[action].call_async(Trigger.Request())))


async def open_client(stack: AsyncExitStack, frontend: str, variant: str) -> FrontendClient:
    """Start the `variant` server of `frontend` in a child process, and connect to it."""
    arguments = ["-m", __spec__.name, frontend, variant]
    if frontend == "MCP over stdio":
        return await connect_mcp(
            stack, StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        )
    server = stack.enter_context(
        Popen([sys.executable, *arguments], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
    )
    stack.callback(server.kill)
    if frontend == "node":
        return connect_node(stack, NODE_NAMES[variant])
    url = server.stdout.readline().strip()
    if frontend == "web":
        return connect_web(url)
    http_client = await stack.enter_async_context(httpx2.AsyncClient(headers=HEADERS, trust_env=False))
    return await connect_mcp(stack, streamable_http_client(f"{url}/mcp", http_client=http_client))


async def measure_round(frontend: FrontendClient, timestamp_path: Path) -> dict[str, float]:
    """Return the latencies of one call and one stop, in milliseconds."""

    async def wait_for_timestamp(earliest_ns: int) -> int:
        await asyncio.sleep(POLL_INTERVAL)
        async with asyncio.timeout(10):
            while (timestamp := int(timestamp_path.read_bytes())) < earliest_ns:
                await asyncio.sleep(POLL_INTERVAL)
        return timestamp

    call_ns = time.monotonic_ns()
    await frontend.call("blink")
    response_ns = time.monotonic_ns()
    send_ns = await wait_for_timestamp(call_ns)
    drive_call = asyncio.ensure_future(frontend.call("drive"))
    await wait_for_timestamp(response_ns)
    await asyncio.sleep(POLL_INTERVAL)
    stop_ns = time.monotonic_ns()
    await frontend.control("stop")
    cancel_ns = await wait_for_timestamp(stop_ns)
    await drive_call
    await asyncio.sleep(0.06)  # The simulator brakes for 50 ms.
    await frontend.control("reset")
    await asyncio.sleep(POLL_INTERVAL)
    durations = {
        "call, to robot": send_ns - call_ns,
        "call, and back": response_ns - call_ns,
        "stop, to robot": cancel_ns - stop_ns,
    }
    return {metric: duration / 1e6 for metric, duration in durations.items()}


async def compare_servers(frontend: str) -> None:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    async with AsyncExitStack() as stack:
        clients = {variant: await open_client(stack, frontend, variant) for variant in ("frontend", "bare")}
        for _ in range(ROUND_COUNT):
            for variant, client in clients.items():
                timestamp_path = get_home_directory() / f"{frontend} {variant}"
                for metric, duration in (await measure_round(client, timestamp_path)).items():
                    samples[metric][variant].append(duration)
    for metric, durations in samples.items():
        median, bare_median = map(statistics.median, durations.values())
        verdict = "met" if median - bare_median <= TARGET_MS else "MISSED"
        print(f"{frontend:16}{metric:16}{median:8.2f}{bare_median:8.2f}{median / bare_median:7.2f}x  {verdict}")


def main() -> None:
    print(f"Medians of {ROUND_COUNT} interleaved rounds, in ms. The target is at most {TARGET_MS} ms more than bare.\n")
    print(f"{'front end':16}{'metric':16}{'ours':>8}{'bare':>8}{'ratio':>8}")
    with rig.isolate_environment():
        for frontend in FRONTENDS:
            asyncio.run(compare_servers(frontend))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        with create_timestamping_agent(" ".join(sys.argv[1:])) as served_agent:
            (serve_bare if sys.argv[2] == "bare" else serve_frontend)(served_agent, sys.argv[1])
    else:
        main()
