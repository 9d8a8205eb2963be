"""Direct every provider to a loopback server, and plan a goal through it."""

import threading

import pytest

from bt_agent.llm.client import LlmClient
from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from bt_agent.tree.library import load_library
from test.support.provider_server import API_KEY, ProviderServer

URL_VARIABLES = {
    "OPENAI_BASE_URL": "/v1",
    "OLLAMA_HOST": "",
    "ANTHROPIC_API_URL": "",
    "GOOGLE_GEMINI_BASE_URL": "",
    "DEEPSEEK_API_BASE": "/v1",
    "OPENROUTER_API_BASE": "/v1",
}


@pytest.fixture
def server(monkeypatch):
    with ProviderServer() as server:
        for variable, path in URL_VARIABLES.items():
            monkeypatch.setenv(variable, server.url + path)
        for provider in ("OPENAI", "ANTHROPIC", "GOOGLE", "DEEPSEEK", "OPENROUTER"):
            monkeypatch.setenv(f"{provider}_API_KEY", API_KEY)
        monkeypatch.delenv("GOOGLE_GENAI_USE_VERTEXAI", raising=False)
        yield server
        server.shutdown()


@pytest.fixture
def plan_goal():
    """plan_goal(model) plans "Go to ward A" for a robot with the skill `go`. `model` is a name or an LlmClient."""
    skill = {"name": "go", "input_schema": {"to": "room"}, "interface": {"type": "action", "name": "/go"}}
    manifest = parse_manifest({"skills": [skill], "types": {"room": ["lobby", "ward_a"]}})

    def plan_goal(model="openai:m", *, timeout=60, cancelled=None, records=None, **options):
        records = [] if records is None else records
        client = LlmClient(model, timeout, options) if isinstance(model, str) else model
        return Planner(manifest, load_library(manifest), client).plan_goal(
            PlanRequest("Go to ward A", manifest.get_initial_state()),
            lambda kind, **fields: records.append(fields),
            cancelled or threading.Event(),
        )

    return plan_goal
