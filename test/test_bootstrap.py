"""The set-up of `make demo`."""

import subprocess
import sys
import threading
from importlib.metadata import packages_distributions, requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bt_agent import bootstrap


def resolve_requirements(specifiers):
    """Return the names of the distributions that pip installs for `specifiers`."""
    requirements = [each for each in map(Requirement, specifiers) if not each.marker or each.marker.evaluate()]
    return {canonicalize_name(each.name) for each in requirements}.union(
        *(resolve_requirements(requires(each.name) or ()) for each in requirements)
    )


@pytest.fixture(autouse=True)
def keep_signal_handlers(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)


def test_converter_imports_with_only_its_requirements():
    installed = resolve_requirements(bootstrap.CONVERTER_REQUIREMENTS) | {"bt-agent"}
    missing_modules = [
        module
        for module, names in packages_distributions().items()
        if installed.isdisjoint(map(canonicalize_name, names))
    ]
    script = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys({missing_modules}))
        import bt_agent.bootstrap, bt_agent.llm.client, bt_agent.llm.hub, bt_agent.llm.quantise"""
    assert "langchain_core" in missing_modules
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("model", "expected"), [("local:owner/m", ["owner/m"]), ("openai:m", [])])
def test_prepare_weights_follows_model_variable(monkeypatch, model, expected):
    sources = []
    monkeypatch.setenv("BT_AGENT_MODEL", model)
    monkeypatch.setattr("bt_agent.llm.weights.resolve_weights_file", lambda source, _: sources.append(source))
    bootstrap.prepare_weights()
    assert sources == expected


def test_main_prepares_weights_during_install_and_ignores_their_error(monkeypatch):
    barrier, commands = threading.Barrier(2, timeout=30), []

    def fail_download():
        barrier.wait()
        raise ValueError("offline")

    def run_pip(command):
        commands.append(command[4:])
        if "--editable" in command:
            barrier.wait()
        return 0

    monkeypatch.setattr(bootstrap, "prepare_weights", fail_download)
    monkeypatch.setattr("subprocess.call", run_pip)
    bootstrap.main("--quiet")
    assert commands[1:] == [["--quiet", "--editable", "."]]


def test_main_with_failing_pip_exits_with_its_code(monkeypatch):
    monkeypatch.setattr("subprocess.call", lambda _: 3)
    with pytest.raises(SystemExit, match="3"):
        bootstrap.main()
