"""With LangSmith enabled in the environment, nothing is posted to it. A loopback server stands in for LangSmith."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

# LangSmith caches the environment and posts from a background thread until exit, so each case is a process.
# Only the llama.cpp worker is replaced: calls pass through the embedded LangChain model.
SETUP = """
import itertools, json, queue, threading, types
from langchain_core.runnables import RunnableLambda
from bt_agent import Agent
from bt_agent.llm.llama_server import LlamaServerClient
from bt_agent.llm.client import LlmClient

def set_responses(*responses):
    remaining = itertools.chain(responses, itertools.repeat(responses[-1]))
    reply = {"stop": True, "tokens_evaluated": 1, "tokens_predicted": 1}
    LlamaServerClient.prefill_prefix = lambda *_: None
    LlamaServerClient.complete_chat = lambda *_, **__: reply | {
        "content": (text := next(remaining)), "tokens": [(text, {text: 1.0}), ("", {"": 1.0})]
    }
"""
PLANNER_AND_OBSERVER = """
from bt_agent.planning.observer import Observer

set_responses("set_speed(0.25)")
with Agent("r80", model="local:unused") as agent:
    assert agent.run("Set the speed to 0.25").status == "succeeded"
set_responses("normal, set_speed: Steady.")
observations = queue.Queue()
observer = Observer(LlmClient("local:unused"), observations.put, period=0.01)
observer.add_record({"kind": "state", "values": {"set_speed": 0.25}})
assert observations.get(timeout=120).text == "Steady."
observer.close()
"""
FLEET = """
from bt_agent.fleet.graph import FleetSettings, MissionGraph, MissionState
from bt_agent.fleet.transport.messages import RobotProfile, RobotReport
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.manifest.loader import load_manifest

robot_type = RobotType.from_profile(RobotProfile(manifest=load_manifest("r80").document, library={}, simulated=True))
state = robot_type.manifest.get_initial_state()
report = RobotReport(robot="ada", instance="1", clock=0, digest=robot_type.profile.digest, state=state)
robots = {"ada": RobotInstance(report, robot_type, 0, 0)}
coordinator = types.SimpleNamespace(
    find_ready_robots=lambda *_: robots, halted=threading.Event(), raise_if_halted=lambda: None
)
set_responses("ada: Set the speed to 0.25", "set_speed(0.25)")
graph = MissionGraph(coordinator, FleetSettings(lambda _: False, 2, model="local:unused"), lambda *_, **__: None)
assert graph.run_mission(MissionState("ada, set the speed to 0.25")).mission.parts[0].tree.root.args == {"value": 0.25}
"""
TOOLS = """
import asyncio

with Agent("r80") as agent:
    tool = agent.tools()[0]
    assert json.loads(tool.invoke({"value": 0.25}))["status"] == "succeeded"
    assert json.loads(asyncio.run(tool.ainvoke({"value": 0.25})))["status"] == "succeeded"
"""
CONTROL = """
RunnableLambda(str, name="control_run").invoke(1)
"""


class RecordingHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")

    do_GET = do_PATCH = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


def capture_uploads(script, variable):
    """Run `script` with `variable` set to true, and return all request bodies that LangSmith received."""
    with ThreadingHTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("LANGS", "LANGC"))}
        environment |= {variable: "true", "LANGSMITH_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        environment |= {"LANGSMITH_API_KEY": "unused", "LANGSMITH_DISABLE_RUN_COMPRESSION": "true"}
        try:
            subprocess.run([sys.executable, "-c", SETUP + script + CONTROL], env=environment, check=True)
        finally:
            server.shutdown()
        return b"".join(server.bodies).decode()


@pytest.mark.parametrize("variable", ["LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2", "LANGCHAIN_TRACING"])
def test_planner_and_observer_with_langsmith_enabled_upload_nothing(variable):
    uploads = capture_uploads(PLANNER_AND_OBSERVER, variable)
    assert "control_run" in uploads
    assert "speed" not in uploads


@pytest.mark.parametrize("script", [FLEET, TOOLS], ids=["fleet", "tools"])
def test_fleet_and_tools_with_langsmith_enabled_upload_nothing(script):
    uploads = capture_uploads(script, "LANGSMITH_TRACING")
    assert "control_run" in uploads
    assert "speed" not in uploads
