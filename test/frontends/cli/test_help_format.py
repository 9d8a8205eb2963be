"""The text of `--help`."""

import pytest
from typer.testing import CliRunner

from bt_agent.frontends.cli import app


@pytest.mark.parametrize("command", [[], ["run"], ["fleet"], ["fleet", "run"]])
def test_help_shows_no_type_beside_a_flag(command):
    output = CliRunner().invoke(app, [*command, "--help"]).output
    assert "Show this message" in output and "bool" not in output
