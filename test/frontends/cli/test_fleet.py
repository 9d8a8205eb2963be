"""`bt-agent fleet` without robots. test/fleet covers it with robots."""

import json
import sys

import pytest
from typer.testing import CliRunner

from bt_agent.frontends.cli import app


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["run"], "either a mission"),
        (["run", "-f", "absent.yaml"], "Cannot read the file"),
        (["run", "Go", "--lease", "0"], "from 1 to 600 seconds"),
        (["status"], "There is no mission"),
    ],
)
def test_fleet_invalid_usage_exits_2_with_reason(arguments, expected_text):
    result = CliRunner().invoke(app, ["fleet", *arguments])
    assert result.exit_code == 2 and expected_text in result.output


@pytest.mark.parametrize(("module", "extra"), [("langgraph", "fleet"), ("rclpy", "ros")])
def test_fleet_missing_extra_prints_install_command(monkeypatch, module, extra):
    import bt_agent.frontends.cli.fleet_terminal  # noqa: F401

    monkeypatch.setitem(sys.modules, module, None)
    result = CliRunner().invoke(app, ["fleet", "run", "Go"])
    assert result.exit_code == 2 and f"pip install '.[{extra}]'" in result.output


def test_fleet_invalid_mission_file_is_rejected_as_json(command_line, tmp_path):
    (file := tmp_path / "mission.yaml").write_text("parts:\n  - {name: a}\n")
    result = command_line("fleet", "run", "-f", file, "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["status"], report["diagnostics"][0]["line"]) == (3, "rejected", 2)
