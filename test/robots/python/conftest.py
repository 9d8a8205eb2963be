"""Write a manifest and its module of Python skills, and open agents on them."""

import json
from contextlib import ExitStack
from textwrap import dedent

import pytest

from bt_agent import Agent

HEADER = """\
import asyncio, ctypes, os, pathlib, sys, time
from bt_agent import SkillContext, SkillError

DIRECTORY = pathlib.Path(__file__).parent

def log(*words):
    with open(DIRECTORY / "log", "a") as file:
        file.write(" ".join(map(str, words)) + "\\n")

def wait_for_release():
    while not (DIRECTORY / "release").exists():
        time.sleep(0.01)
"""


class SkillProject:
    """A directory with `robot.yaml` and `skills.py`. The module reports what it does with `log`."""

    def __init__(self, directory, resources):
        self.directory, self._resources = directory, resources
        self.manifest = directory / "robot.yaml"
        directory.mkdir()

    def write_files(self, source, manifest_keys=None, **skills):
        """Each keyword is a skill's other keys. Its interface defaults to the attribute of its name."""
        (self.directory / "skills.py").write_text(HEADER + dedent(source))
        entries = [
            {"name": name, "interface": {"type": "python", "name": f"skills:{name}"}} | keys
            for name, keys in skills.items()
        ]
        self.manifest.write_text(json.dumps({"skills": entries} | (manifest_keys or {}), indent=1))
        return self

    def open_agent(self, **options):
        return self._resources.enter_context(Agent(self.manifest, **options))

    def read_log(self):
        path = self.directory / "log"
        return path.read_text().splitlines() if path.exists() else []

    def release_calls(self):
        (self.directory / "release").touch()


@pytest.fixture
def create_project(tmp_path):
    with ExitStack() as resources:
        yield lambda name: SkillProject(tmp_path / name, resources)


@pytest.fixture
def project(create_project):
    return create_project("project")
