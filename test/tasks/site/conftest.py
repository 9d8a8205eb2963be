"""A simulated cart whose files the tests edit."""

from contextlib import ExitStack

import pytest

from bt_agent import Agent
from bt_agent.manifest.loader import load_manifest
from bt_agent.robots.sim import create_sim_robot
from bt_agent.robots.sim.scenario import load_scenario
from test.support.site_files import SiteFiles


@pytest.fixture
def site(tmp_path):
    return SiteFiles(tmp_path)


@pytest.fixture
def open_agent(site):
    """open_agent(**options) opens the cart's agent. With `is_real`, the simulator has an address, so state is saved."""
    with ExitStack() as stack:

        def open_agent(is_real=False, address="test", **options):
            if is_real:
                manifest = load_manifest(site.manifest)
                scenario = load_scenario(options.pop("scenario", {}), manifest)
                options["backend"] = create_sim_robot(manifest, real_time=True, scenario=scenario)
                options["backend"].address = address
            agent = stack.enter_context(Agent(site.manifest, **options))
            agent.robot.call_log = []
            return agent

        yield open_agent
