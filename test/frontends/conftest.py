"""Fixtures for the web console and the MCP server."""

from contextlib import ExitStack, closing

import httpx
import pytest

from bt_agent.agent import Agent
from bt_agent.frontends.remote.access import AccessToken
from bt_agent.frontends.remote.http import ListenAddress
from bt_agent.frontends.remote.session import AgentSession
from bt_agent.frontends.web.app import serve_console
from bt_agent.manifest.loader import load_manifest
from bt_agent.robots.sim import create_sim_robot


@pytest.fixture
def exit_stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def open_session(exit_stack, monkeypatch):
    """Open a session on a simulator. `is_real` gives it an address, like a real robot. `slow_skills` take 20 s."""
    monkeypatch.setattr("bt_agent.execution.control_loop.CLOSE_TIMEOUT", 0)  # No driver will appear at teardown.

    def open_session(
        manifest_source="tabletop",
        *,
        is_real=False,
        slow_skills=(),
        model_responses=(),
        auto_approve=False,
        library=(),
        model=None,
        **sim_options,
    ):
        manifest = load_manifest(manifest_source)
        robot = create_sim_robot(manifest, real_time=is_real or bool(slow_skills), **sim_options)
        robot.world.get_duration = lambda skill: 20 if skill.name in slow_skills else 0.01
        robot.address = "test bench" if is_real else None
        if model_responses:
            from langchain_core.language_models import FakeListChatModel

            model = FakeListChatModel(responses=list(model_responses))
        agent = exit_stack.enter_context(Agent(manifest, backend=robot, model=model, library=library))
        session = exit_stack.enter_context(closing(AgentSession(agent, auto_approve=auto_approve)))
        session.start_queue()
        return session

    return open_session


@pytest.fixture
def rover_manifest(tmp_path):
    """A manifest whose one action is reported as unconfirmed soon after an unanswered cancel."""
    path = tmp_path / "rover.yaml"
    path.write_text(
        "robot: rover\n"
        "skills: [{name: drive, interface: {type: action, name: /drive, encoding: json}, cancel_timeout: 1}]"
    )
    return path


@pytest.fixture
def open_console(exit_stack):
    """open_console(session) serves the console and returns an API client, with `.url`, `.token` and `.close_server`."""

    def open_console(session, port=0):
        token, server = AccessToken.from_frontend("web"), exit_stack.enter_context(ExitStack())
        url = server.enter_context(serve_console(session, ListenAddress(port=port), token))
        headers = {"Authorization": f"Bearer {token.secret}"}
        client = exit_stack.enter_context(
            httpx.Client(base_url=f"{url}/api", headers=headers, trust_env=False, timeout=30)
        )
        client.url, client.token, client.close_server = url, token.secret, server.close
        return client

    return open_console
