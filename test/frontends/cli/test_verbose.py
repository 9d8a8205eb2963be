"""The `--verbose` option."""

import json
import re
import subprocess
import sys

import pytest
import typer

from bt_agent.frontends.cli import app

LOG_LINE = re.compile(r"(?:DEBUG|INFO) bt_agent\.")
LOGGING_SCRIPT = r"""
import logging
from bt_agent.frontends.cli.verbose import configure_logging
configure_logging(True)
logging.getLogger("bt_agent.example").debug("%s", "\x1b[2J\nsecond", exc_info=ValueError("\x1b[H"))
logging.getLogger("other_library").info("hidden")
"""


def list_leaf_commands(command):
    subcommands = getattr(command, "commands", {}).values()
    return [leaf for subcommand in subcommands for leaf in list_leaf_commands(subcommand)] or [command]


def test_verbose_option_exists_on_every_command():
    for command in list_leaf_commands(typer.main.get_command(app)):
        assert ["--verbose"] in [parameter.opts for parameter in command.params], command.name


@pytest.mark.parametrize("options", [(), ("--verbose",), ("--verbose", "--json")])
def test_run_logs_only_with_verbose_and_only_to_stderr(command_line, tmp_path, options):
    (tree_path := tmp_path / "tree.yaml").write_text("set_speed: {value: 0.1}")
    process = command_line("run", "--tree", tree_path, "-m", "r80", *options)
    assert process.returncode == 0 and not LOG_LINE.search(process.stdout)
    assert bool(LOG_LINE.search(process.stderr)) == ("--verbose" in options)
    assert "--json" not in options or json.loads(process.stdout)["status"] == "succeeded"


def test_mcp_over_stdio_with_verbose_keeps_stdout_empty(command_line):
    process = command_line("mcp", "-m", "r80", "--verbose")
    assert (process.returncode, process.stdout) == (0, "") and LOG_LINE.search(process.stderr)


def test_log_record_with_control_characters_is_escaped():
    process = subprocess.run([sys.executable, "-c", LOGGING_SCRIPT], capture_output=True, text=True, check=True)
    assert process.stderr.endswith("DEBUG bt_agent.example: \\x1b[2J second\nValueError: \\x1b[H\n")
