"""The manual's examples run, and its links have targets.

A page's blocks run in order, in one directory. A block that opens with `# NAME.yaml` or `# NAME.py` is saved as such.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

import bt_agent
from bt_agent.frontends.cli import app
from bt_agent.tree.nodes import KINDS

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# These serve until they are ended, or need a robot that does. Their own tests run them; here they are only parsed.
NEEDS_SERVER = re.compile(r"--backend|my_robot|^(sim|serve|mcp|node|fleet|chat|manifest init)\b|--model|\bFleet\(")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def find_code_blocks(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```$", page.read_text())


def find_commands(text):
    """Yield the arguments of each `bt-agent` line."""
    for line in re.findall(r"(?m)^[ $]*(?:\.venv/bin/)?bt-agent (.*)", text.replace("\\\n", " ")):
        yield shlex.split(line.partition("--ros-args")[0], comments=True)


def parse_command(arguments):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_parser(typer.Context(command)).parse_args(arguments)


@pytest.mark.model
@pytest.mark.timeout(1200)  # The first run downloads the model.
@each_page
def test_examples_on_page_run_successfully(page, tmp_path, monkeypatch, command_line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    Path("trees").symlink_to(ROOT / "trees")
    for language, text in find_code_blocks(page):
        if language == "yaml":
            yaml.safe_load(text)
        if file_name := re.match(r"# (\S+\.(?:yaml|py))\n", text):
            Path(file_name[1]).parent.mkdir(exist_ok=True)
            Path(file_name[1]).write_text(text)
        elif language == "xml":
            Path("example.xml").write_text(text)
            assert command_line("check", "example.xml", "-m", "tabletop").returncode == 0
        elif language == "python" and not NEEDS_SERVER.search(text):
            assert subprocess.run([sys.executable, "-c", text], check=False).returncode == 0, text
        elif language in {"sh", "console"}:
            for arguments in find_commands(text):
                parse_command(list(arguments))
                if not NEEDS_SERVER.search(" ".join(arguments)):
                    process = command_line(*arguments)
                    if language == "console":
                        output = " ".join((process.stdout + process.stderr).split())
                        assert all(" ".join(line.split()) in output for line in text.splitlines()[1:]), output
                    else:
                        assert process.returncode == 0, f"{arguments}: {process.stdout}{process.stderr}"


@each_page
def test_links_on_page_have_existing_targets(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_readme_links_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"({page.relative_to(ROOT)})" not in readme] == ["README.md"]


def test_node_table_lists_every_kind():
    table = (ROOT / "docs/trees.md").read_text()
    assert [kind for kind in KINDS if f"`{kind}: " not in table] == []


@each_page
def test_examples_on_page_import_only_public_api(page):
    assert not re.findall(r"(?:from|import|with) bt_agent\.\w+", page.read_text())
    for names in re.findall(r"from bt_agent import (.*)", page.read_text()):
        assert all(getattr(bt_agent, name) for name in names.split(", "))


def test_command_table_lists_every_command():
    table = (ROOT / "docs/commands.md").read_text()
    assert [name for name in typer.main.get_command(app).commands if f"`{name}" not in table] == []
