"""The MCP server, driven by the SDK's own client, with the current and the legacy protocol."""

import json
import os
import re
import ssl
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager

import anyio
import httpx
import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from bt_agent.frontends.mcp.server import ClientPermissions, McpServer
from bt_agent.frontends.mcp.tools import RUN_TREE, build_tools, describe_library
from bt_agent.frontends.mcp.transports import serve_http
from bt_agent.frontends.remote import access
from bt_agent.frontends.remote.access import AccessToken
from bt_agent.frontends.remote.http import ListenAddress
from bt_agent.manifest.loader import load_manifest
from bt_agent.traces.reader import list_traces, read_trace
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.nodes import KINDS
from test.support.scripted_answers import format_answer

pytestmark = pytest.mark.anyio
each_protocol_mode = pytest.mark.parametrize("mode", ["auto", "legacy"])

SHELF = {"location": "shelf"}
DRIVE = {"navigate_to": SHELF}
ACCEPT_HEADER = {"Accept": "application/json, text/event-stream"}
INITIALIZE_PARAMS = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}


@pytest.fixture
def serve_mcp(exit_stack):
    def serve_mcp(session, **permissions):
        server = McpServer(session, ClientPermissions(**permissions), "CONSOLE").server
        return exit_stack.enter_context(serve_http(server, ListenAddress(), AccessToken.from_frontend("mcp"))) + "/mcp"

    return serve_mcp


def build_auth_header(frontend):
    return {"Authorization": f"Bearer {AccessToken.from_frontend(frontend).secret}"}


def build_message(method, params, request_id=None):
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": request_id} if request_id else {})


@asynccontextmanager
async def connect_client(url, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=build_auth_header("mcp"), trust_env=False, timeout=30) as http,
        Client(
            streamable_http_client(url, http_client=http), mode=mode, client_info=Implementation(name="me", version="1")
        ) as client,
    ):
        yield client


async def poll_until(predicate):
    with anyio.fail_after(20):
        while not (value := predicate()):
            await anyio.sleep(0.01)
    return value


def has_feedback(session):
    return session.mission and any(line.kind == "feedback" for line in list(session.mission.lines))


async def test_list_tools_has_each_skill_with_its_limits(open_session, serve_mcp):
    session = open_session()
    async with connect_client(serve_mcp(session)) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert {name for name in tools if not name.startswith("agent-")} == set(session.agent.manifest.skills)
        assert tools["move_to"].input_schema["properties"]["speed"]["maximum"] == 0.5
        assert "[0.2,0.8]" in tools["move_to"].description
        detection = (await client.call_tool("detect_object", {"label": "laptop"})).structured_content
        assert detection["outputs"]["object_id"] == "silver_laptop"
        assert (await client.call_tool("stop")).structured_content["calls"][0]["skill"] == "stop"
        assert (await client.call_tool("agent-state")).structured_content["stopped"] is False
        library = (await client.call_tool("agent-library")).structured_content["trees"]
        assert "grasp" in [tree["name"] for tree in library]
        with pytest.raises(MCPError, match="did you mean pick"):
            await client.call_tool("pik")
        with pytest.raises(MCPError, match="Invalid cursor"):
            await client.list_tools(cursor="2")


@each_protocol_mode
async def test_run_tree_reports_progress_and_traces_caller(open_session, serve_mcp, mode):
    notifications = []

    async def on_progress(progress, total, text):
        notifications.append((progress, text))

    async with connect_client(serve_mcp(open_session()), mode) as client:
        tree = {"sequence": [{"grasp": {"label": "cup", "color": "red"}}, DRIVE]}
        assert "at most" in (await client.call_tool("agent-validate", {"tree": tree})).structured_content["bounds"]
        result = await client.call_tool("agent-run-tree", {"tree": tree}, progress_callback=on_progress)
    assert not result.is_error and result.structured_content["state"]["holding_object"] is True
    assert [count for count, _ in notifications] == list(range(1, len(notifications) + 1))
    assert any("pick" in text and "%" in text for _, text in notifications)
    assert list(read_trace(list_traces()[0]))[1]["who"] == 'mcp at 127.0.0.1 ("me")'


async def test_run_goal_with_question_returns_needs_more_info(open_session, serve_mcp):
    async with connect_client(
        serve_mcp(open_session(model_responses=['clarify("Where to?")', 'navigate_to("shelf")']))
    ) as client:
        result = await client.call_tool("agent-run-goal", {"goal": "Drive off"})
        assert result.is_error and result.structured_content["status"] == "needs_more_info"
        assert not (await client.call_tool("agent-run-goal", {"goal": "Go to the shelf"})).is_error


async def test_invalid_call_returns_tool_error_with_reason(open_session, serve_mcp):
    async with connect_client(serve_mcp(session := open_session("r80"))) as client:
        for name, args, reason in [
            ("set_speed", {"value": 2.5}, "out_of_range"),
            ("set_speed", {"value": 0.7}, "step_too_large"),
            ("set_speed", {"value": "$x"}, "wrong_type"),
            ("set_speed", {"value": 0.1, "topic": "/cmd_vel"}, "unknown_argument"),
            ("agent-run-tree", {"tree": {"publish": {}}}, "unknown_skill"),
            ("agent-run-tree", {"tree": __file__}, "A node is a mapping"),
            ("agent-run-tree", {"tree": {"wait": 1}, "approved": True}, "approved"),
            ("agent-run-tree", {}, "'tree' is a required"),
            ("agent-validate", {"tree": "set_speed: {value: 9}"}, "out_of_range"),
            ("agent-run-goal", {"goal": "x" * 5000}, "too long"),
        ]:
            result = await client.call_tool(name, args)
            assert result.is_error and reason in result.content[0].text, result
    assert session.agent.view() is None
    rejection = list(read_trace(session.access_log.path))[-1]
    assert (rejection["kind"], rejection["request"]) == ("refused", "agent-run-goal") and "me" in rejection["who"]


async def test_stop_skill_on_failure_stops_agent(open_session, serve_mcp):
    async with connect_client(serve_mcp(session := open_session())) as client:
        assert not (await client.call_tool("stop", {"how": "now"})).is_error
    assert session.agent.stopped


@each_protocol_mode
async def test_cancelled_request_cancels_goal(open_session, serve_mcp, mode):
    session = open_session(slow_skills=["navigate_to"])
    async with connect_client(serve_mcp(session), mode) as client:
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "agent-run-tree", {"tree": DRIVE})
            await poll_until(lambda: has_feedback(session))
            group.cancel_scope.cancel()
        cancelled = session.mission
        await poll_until(cancelled.task.cancelled.is_set)
        assert not (await client.call_tool("check_status")).is_error
    assert [call.outcome for call in cancelled.get_result().calls] == ["cancelled"]


def test_legacy_protocol_disconnect_cancels_goal(open_session, serve_mcp, wait_until):
    url = serve_mcp(session := open_session(slow_skills=["navigate_to"]))
    with httpx.Client(headers=build_auth_header("mcp") | ACCEPT_HEADER, trust_env=False) as http:
        http.headers["mcp-session-id"] = http.post(url, json=build_message("initialize", INITIALIZE_PARAMS, 1)).headers[
            "mcp-session-id"
        ]
        http.post(url, json=build_message("notifications/initialized", {}))
        with http.stream("POST", url, json=build_message("tools/call", {"name": "navigate_to", "arguments": SHELF}, 2)):
            wait_until(lambda: has_feedback(session))
    assert [call.outcome for call in wait_until(session.mission.get_result).calls] == ["cancelled"]


@pytest.mark.parametrize("call", [("agent-stop",), ("stop",), ("agent-run-goal", {"goal": "Stop."})])
async def test_stop_bypasses_running_call_and_rate_limit(open_session, serve_mcp, monkeypatch, call):
    monkeypatch.setattr(access, "BURST_SIZE", 2)
    monkeypatch.setattr(access, "CALLS_PER_SECOND", 0)
    session = open_session(slow_skills=["navigate_to"])
    async with connect_client(serve_mcp(session)) as client, anyio.create_task_group() as group:
        group.start_soon(client.call_tool, "navigate_to", SHELF)
        await poll_until(lambda: has_feedback(session))
        assert "busy" in (await client.call_tool("check_status")).content[0].text
        assert "rate limit" in (await client.call_tool("agent-state")).content[0].text
        assert not (await client.call_tool(*call)).is_error
    assert session.mission.get_result().status == "stopped" and session.agent.stopped


async def test_client_on_real_robot_cannot_approve_or_reset(open_session, serve_mcp):
    session = open_session(is_real=True, model_responses=['navigate_to("shelf")'])
    async with connect_client(serve_mcp(session)) as client:
        for call in [
            ("navigate_to", SHELF),
            ("agent-run-tree", {"tree": DRIVE}),
            ("agent-run-goal", {"goal": "Go to the shelf"}),
        ]:
            result = await client.call_tool(*call)
            assert result.is_error and "open CONSOLE" in result.structured_content["message"]
        assert session.agent.view() is None
        assert "Only the operator" in (await client.call_tool("stop")).content[0].text
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool("agent-reset")
    assert session.agent.stopped


async def test_client_with_permissions_can_call_and_reset(open_session, serve_mcp):
    async with connect_client(
        serve_mcp(open_session(is_real=True), preapproved_skills=["check_status"], can_reset=True)
    ) as client:
        await client.call_tool("agent-stop")
        assert (await client.call_tool("check_status")).structured_content["status"] == "stopped"
        await client.call_tool("agent-reset")
        assert not (await client.call_tool("check_status")).is_error
        assert (await client.call_tool("navigate_to", SHELF)).is_error
    async with connect_client(serve_mcp(open_session("r80", is_real=True, auto_approve=True))) as client:
        assert not (await client.call_tool("agent-run-tree", {"tree": "set_speed: {value: 0.1}"})).is_error
        assert "agent-reset" not in [tool.name for tool in (await client.list_tools()).tools]


def test_token_of_other_frontend_is_rejected(open_session, serve_mcp, open_console):
    url, console = serve_mcp(session := open_session()), open_console(session)
    initialize_request = build_message("initialize", INITIALIZE_PARAMS, 1)
    assert console.post(url, json=initialize_request, headers=ACCEPT_HEADER).status_code == 401
    assert console.post("/reset", headers=build_auth_header("mcp")).status_code == 401
    assert (
        console.post(
            url, json=initialize_request, headers=ACCEPT_HEADER | build_auth_header("mcp") | {"Origin": "null"}
        ).status_code
        == 403
    )


async def test_stdio_server_runs_cancels_and_rejects_calls():
    arguments = ["-m", "bt_agent", "mcp", "-m", "r80", "--real-time"]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:
        assert not (await client.call_tool("agent-run-tree", {"tree": "set_speed: {value: 0.1}"})).is_error
        assert "out_of_range" in (await client.call_tool("set_speed", {"value": 2.5})).content[0].text

        async def cancel_on_result(progress, total, text):
            if "result" in text:
                waiting.cancel()

        with anyio.CancelScope() as waiting:
            tree = {"sequence": [{"set_speed": {"value": 0.2}}, {"wait": 60}]}
            await client.call_tool("agent-run-tree", {"tree": tree}, progress_callback=cancel_on_result)
        after = (await client.call_tool("agent-run-tree", {"tree": {"wait": 0}})).structured_content
        assert (waiting.cancelled_caught, after["status"], after["state"]["set_speed"]) == (True, "succeeded", 0)


async def test_stdio_call_on_ros_waits_for_console_approval(ros_sim, tmp_path):
    robot = ros_sim("tabletop")
    arguments = ["-m", "bt_agent", "mcp", "-m", "tabletop", "--backend", "ros", "--console-port", "0"]
    command = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    with (log := tmp_path / "log").open("w") as errors:
        async with Client(stdio_client(command, errors)) as client, anyio.create_task_group() as group:
            url = re.search(r"http://\S+", log.read_text())[0]
            with httpx.Client(base_url=f"{url}/api", headers=build_auth_header("web"), trust_env=False) as console:
                console.get("/status")
                group.start_soon(client.call_tool, "navigate_to", SHELF)
                waiting = await poll_until(lambda: (console.get("/status").json()["mission"] or {}).get("waiting"))
                assert "started" not in robot.output
                console.post("/reply", json={"id": waiting["id"], "reply": True})
    robot.wait_for("navigate_to succeeded")
    assert AccessToken.from_frontend("web").secret not in log.read_text()


@pytest.mark.parametrize(("seconds", "shutdown_cause"), [(60, "end of input"), (0, "end of input"), (60, "signal")])
def test_stdio_shutdown_stops_robot_and_writes_only_protocol(ros_sim, wait_until, seconds, shutdown_cause):
    robot = ros_sim("r80")
    command = [sys.executable, "-m", "bt_agent", "mcp", "-m", "r80", "--backend", "ros", "--console-port", "0", "--yes"]
    tree = {"sequence": [{"set_speed": {"value": 0.2}}, {"wait": seconds}]}
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
        ExitStack() as cleanup,
    ):
        cleanup.callback(server.kill)
        for line in (
            build_message("initialize", INITIALIZE_PARAMS, 1),
            build_message("notifications/initialized", {}),
            build_message("tools/call", {"name": "agent-run-tree", "arguments": {"tree": tree}}, 2),
        ):
            print(json.dumps(line), file=server.stdin, flush=True)
        robot.wait_for("0.2")
        if not seconds:
            wait_until(lambda: list(read_trace(list_traces()[0]))[-1]["kind"] == "end")
        if shutdown_cause == "signal":
            server.terminate()
            server.wait(30)
        output, _ = server.communicate(timeout=30)
    assert server.returncode == 0
    assert {json.loads(line)["jsonrpc"] for line in output.splitlines()} == {"2.0"}
    wait_until(lambda: re.findall(r"value\W+([\d.]+)", robot.output)[-1] in {"0", "0.0"})


async def test_http_command_with_tls_uses_environment_token(spawn, tmp_path):
    pem, secret = tmp_path / "robot.pem", "a-token-for-this-test"
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *request.split(), "-keyout", pem, "-out", pem], capture_output=True, check=True)
    options = ("--http", "--port", "0", "--tls", pem)
    server = spawn("-m", "bt_agent", "mcp", "-m", "r80", *options, ready="Serving", env={"BT_AGENT_MCP_TOKEN": secret})
    url, ssl_context = re.search(r"https://\S+", server.output)[0], ssl.create_default_context(cafile=pem)
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {secret}"}, verify=ssl_context, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        assert (await client.call_tool("set_speed", {"value": 0.2})).structured_content["state"]["set_speed"] == 0.2
    assert secret not in server.output


def test_http_command_with_equal_tokens_exits_2(command_line, monkeypatch):
    for frontend in ("WEB", "MCP"):
        monkeypatch.setenv(f"BT_AGENT_{frontend}_TOKEN", "one-token-for-both-frontends")
    process = command_line("mcp", "-m", "r80", "--http", "--port", "0", "--console-port", "0")
    assert (process.returncode, process.stdout) == (2, "") and "MCP token equals the web token" in process.stderr


def test_stdio_duplicate_key_is_rejected_and_server_continues():
    call = json.dumps(build_message("tools/call", {"name": "set_speed", "arguments": {"value": 0.1}}, 2))
    lines = [
        json.dumps(build_message("initialize", INITIALIZE_PARAMS, 1)),
        json.dumps(build_message("notifications/initialized", {})),
    ]
    lines += [
        call.replace("0.1", '0.1, "value": 0.3'),
        json.dumps(build_message("tools/call", {"name": "agent-state"}, 3)),
    ]
    command = [sys.executable, "-m", "bt_agent", "mcp", "-m", "r80"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(*lines, sep="\n", file=server.stdin, flush=True)
        responses = {response["id"]: response for response in (json.loads(server.stdout.readline()) for _ in range(3))}
    assert "given twice" in responses[2]["error"]["message"]
    assert responses[3]["result"]["structuredContent"]["state"]["set_speed"] == 0


async def test_non_ascii_skill_gets_valid_tool_name(open_session, serve_mcp, tmp_path):
    (tmp_path / "door.yaml").write_text("skills: [{name: öffnen, interface: {type: action, name: /open}}]")
    async with connect_client(
        serve_mcp(open_session(tmp_path / "door.yaml", is_real=True), preapproved_skills=["öffnen"])
    ) as client:
        tool = (await client.list_tools()).tools[-1]
        assert re.fullmatch(r"offnen-[0-9a-f]{8}", tool.name) and "In a tree it is öffnen" in tool.description
        assert (await client.call_tool(tool.name)).structured_content["calls"][0]["skill"] == "öffnen"


async def test_unconfirmed_goal_leads_every_result_with_a_warning_until_it_ends(
    open_session, serve_mcp, rover_manifest
):
    session = open_session(rover_manifest, slow_skills=["drive"])
    robot, cancel = session.agent.robot, session.agent.robot.cancel
    robot.cancel = lambda goal, skill: None
    async with connect_client(serve_mcp(session)) as client:
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "drive")
            await poll_until(lambda: has_feedback(session))
            stop = await client.call_tool("agent-run-goal", {"goal": "stop driving"})
        assert "stop was requested" in stop.structured_content["message"]
        for tool in ("agent-state", "drive", "agent-reset"):
            data = (await client.call_tool(tool)).structured_content
            assert (data["unconfirmed"], data["unconfirmed_skills"]) == (True, ["drive"])
            assert data["warning"].startswith("The robot may still be moving")
        robot.cancel = cancel
        await client.call_tool("agent-stop")
        await poll_until(lambda: not session.agent.unconfirmed)
        data = (await client.call_tool("agent-state")).structured_content
        assert data["unconfirmed"] is False and "warning" not in data


async def test_undelivered_stop_value_while_idle_is_reported_in_state(open_session, serve_mcp):
    session = open_session("r80", is_real=True, fail={"set_speed": None})
    session.override_state({"set_speed": 0.2}, "test")
    async with connect_client(serve_mcp(session)) as client:
        await client.call_tool("agent-stop")
        await poll_until(lambda: session.agent.unconfirmed)
        data = (await client.call_tool("agent-state")).structured_content
    assert (data["busy"], data["unconfirmed"], data["unconfirmed_skills"]) == (False, True, ["set_speed"])
    assert "the stop value of the speed was not delivered" in data["warning"]


async def test_restart_on_real_robot_keeps_requested_stop_but_not_client_exit(ros_sim, home):
    robot = ros_sim("r80")
    arguments = ["-m", "bt_agent", "mcp", "-m", "r80", "--backend", "ros", "--console-port", "0", "--yes"]
    parameters = StdioServerParameters(command=sys.executable, args=[*arguments, "--allow-reset"], env=dict(os.environ))
    async with Client(parameters) as client:
        await client.call_tool("agent-stop")
    async with Client(parameters) as client:
        assert (await client.call_tool("set_speed", {"value": 0.2})).structured_content["status"] == "stopped"
        await client.call_tool("agent-reset")
    assert "0.2" not in robot.output and not list(home.rglob("*.stop"))


async def test_arguments_and_inputs_with_units_are_converted_or_rejected(open_session, serve_mcp):
    tree = {"inputs": {"speed": {"type": "number", "units": "m/s"}}, "root": {"set_speed": {"value": "${speed / 2}"}}}
    async with connect_client(serve_mcp(open_session("r80"))) as client:
        for name, args in [
            ("set_speed", {"value": "20 cm/s"}),
            ("agent-run-tree", {"tree": tree, "inputs": {"speed": "40 cm/s"}}),
        ]:
            assert (await client.call_tool(name, args)).structured_content["calls"][0]["args"] == {"value": 0.2}
        result = await client.call_tool("agent-run-tree", {"tree": tree, "inputs": {"speed": "40 kg"}})
        assert result.is_error and "cannot be converted to m/s" in result.content[0].text


def test_tree_description_names_every_node_kind():
    tool = build_tools(load_manifest("r80"), can_reset=False)[RUN_TREE]
    words = set(re.findall(r"\w+", tool.input_schema["properties"]["tree"]["description"]))
    assert KINDS.keys() - words == {"run"}  # Only a library tree may contain `run`.


def test_describe_library_separates_subtree_inputs_and_omits_unusable_trees():
    library = {
        "again": parse_tree({"inputs": {"body": "node", "times": "integer"}, "root": {"run": "$body"}}),
        "visit": parse_tree({"inputs": {"where": "undeclared_type"}, "root": {"wait": 1}}),
    }
    (entry,) = describe_library(load_manifest("r80"), library)
    assert (entry["inputs"]["required"], entry["subtree_inputs"]) == (["times"], {"body": "a node"})


@pytest.mark.parametrize("auto_approve", [False, True])
async def test_run_goal_reports_ignored_parts_and_is_remembered_only_if_approved(serve_mcp, open_session, auto_approve):
    answer, goal = format_answer('navigate_to("shelf")', ignored=["sing"]), "Go to the shelf and sing"
    session = open_session(model_responses=[answer], auto_approve=auto_approve)
    async with connect_client(serve_mcp(session)) as client:
        data = (await client.call_tool("agent-run-goal", {"goal": goal})).structured_content
    assert data["ignored"] == ["sing"] and data["message"].endswith('serves: "sing".')
    assert any('Ignored: "sing"' in line.text for line in session.mission.lines)
    assert session.agent.list_remembered_goals() == [goal] * auto_approve
