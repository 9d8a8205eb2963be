"""The page in Chromium, with `bt-agent serve` and the robot as subprocesses."""

import re
import signal

import httpx
import pytest
from playwright.sync_api import expect

LONG_TREE = {"repeat": {"times": 50, "do": {"drive": {}}}}


@pytest.fixture
def robot(ros_sim, rover_manifest):
    robot = ros_sim(rover_manifest)
    yield robot
    robot.send_signal(signal.SIGCONT)


@pytest.fixture
def start_server(spawn, robot, rover_manifest, page, home):
    """start_server() starts the console and opens it in `page`. The process has `run_tree(tree)`."""

    def start_server():
        options = ("--backend", "ros", "--port", "0", "--model", "local:/no/model")
        server = spawn("-m", "bt_agent", "serve", "-m", rover_manifest, *options, ready="Serving")
        url, token = re.search(r"http://\S+", server.output)[0], (home / "tokens/web").read_text()
        headers = {"Authorization": f"Bearer {token}"}
        server.run_tree = lambda tree: httpx.post(
            f"{url}/api/tree", json={"tree": tree}, headers=headers, trust_env=False, timeout=30
        )
        page.goto(f"{url}/#token={token}")
        expect(page.locator("#connection")).to_have_text("Connected")
        return server

    return start_server


def test_stop_with_frozen_robot_shows_fixed_warning_until_confirmed(page, robot, start_server):
    page.set_viewport_size({"width": 360, "height": 640})
    start_server().run_tree(LONG_TREE)
    robot.wait_for("drive started")
    robot.send_signal(signal.SIGSTOP)
    page.locator("#stop").tap()
    expect(page.locator("#phase")).to_have_text("May still be moving")
    page.locator("#lock").scroll_into_view_if_needed()
    warning = page.locator(".banner.danger:visible")
    expect(warning).to_contain_text(re.compile("may still be moving.*drive", re.DOTALL))
    expect(warning).to_be_in_viewport(ratio=1)
    expect(page.locator("#stopped")).not_to_contain_text("Stopped.")
    expect(page.locator("summary .badge.danger")).to_have_text("Unconfirmed")
    page.locator("#reset").tap()
    expect(page.locator("#stopped")).to_be_hidden()
    expect(warning).to_be_visible()
    robot.send_signal(signal.SIGCONT)
    expect(warning).to_have_count(0)
    expect(page.locator("summary .badge.danger")).to_have_text("Unconfirmed")


def test_restart_after_kill_lists_interrupted_run_and_keeps_only_requested_stop(
    page, robot, start_server, home, wait_until
):
    server = start_server()
    server.run_tree(LONG_TREE)
    expect(page.locator("#lines")).to_contain_text("drive()")
    expect(page.locator("#no-runs")).to_be_visible()
    server.kill()
    server.wait()

    server = start_server()
    expect(page.locator("summary .badge.danger")).to_have_text("Interrupted")
    page.locator("#stop").tap()
    wait_until(lambda: any(marker.read_text() for marker in home.rglob("*.stop")))
    server.kill()
    server.wait()

    server = start_server()
    expect(page.locator("#stopped")).to_contain_text("web at 127.0.0.1 asked to stop")
    assert server.run_tree(LONG_TREE).status_code == 409
    page.locator("#reset").tap()
    expect(page.locator("#stopped")).to_be_hidden()
    server.terminate()
    assert server.wait(30) == 0 and not list(home.rglob("*.stop"))
