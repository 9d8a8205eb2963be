"""`bt-agent waypoint add`. test/robots/test_reload.py runs it on ROS."""

from typer.testing import CliRunner

from bt_agent.frontends.cli import app
from test.support.site_files import SiteFiles


def test_add_creates_missing_file_and_replaces_only_on_request(tmp_path):
    site = SiteFiles(tmp_path)
    site.waypoints.unlink()
    arguments = ["waypoint", "add", "home", "-m", str(site.manifest), "--backend", "sim"]
    results = [CliRunner().invoke(app, arguments + flags) for flags in ([], [], ["--replace"])]
    assert [result.exit_code for result in results] == [0, 2, 0]
    assert "home is already the waypoint home" in results[1].output
    assert site.waypoints.read_text() == "home: {pose: {x: 0.0, y: 0.0, yaw: 0.0, frame: map}}\n"


def test_add_without_waypoint_file_says_how_to_declare_one():
    result = CliRunner().invoke(app, ["waypoint", "add", "lab", "-m", "nav2"])
    assert result.exit_code == 2
    assert "{file: waypoints.yaml}" in result.output
