"""Pint is never first imported on the control thread."""

import threading
from functools import cache

import pytest

from bt_agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.expressions import units
from bt_agent.manifest.loader import parse_manifest
from bt_agent.robots.protocol import Reading
from test.support.executor_harness import ScriptedRobot

MANIFEST = """
skills:
  - {name: drive, input_schema: {distance: {type: number, units: m}}, interface: &service {type: service, name: /do}}
  - {name: inspect, output_schema: {data: object}, interface: *service}
  - {name: read, output_schema: {size: string, count: integer, gap: {type: number, units: m}}, interface: *service}
state:
  odometer: {type: number, units: m, initial: 0}
"""
OUTPUTS = {"data": {"width": "40 cm"}, "size": "40 cm", "count": 3, "gap": "40 cm"}


@pytest.fixture
def importing_threads(monkeypatch):
    """The name of the thread that first needs Pint, as a list. The caches that would hide that need are cleared."""
    names, load_registry = [], units.load_registry

    @cache
    def record_thread():
        names.append(threading.current_thread().name)
        return load_registry()

    for function in vars(units).values():
        if function is not load_registry and hasattr(function, "cache_clear"):
            function.cache_clear()
    monkeypatch.setattr(units, "load_registry", record_thread)
    monkeypatch.setattr("bt_agent.execution.unit_preloading.load_registry", record_thread)
    return names


def open_agent(manifest_suffix=""):
    robot = ScriptedRobot()
    robot.responders = dict.fromkeys(("drive", "inspect", "read"), lambda *_: OUTPUTS)
    return Agent(parse_manifest(parse_document(MANIFEST + manifest_suffix)), backend=robot)


@pytest.mark.parametrize(
    ("steps", "is_imported"),
    [
        ("{inspect: , as: found}, drive: {distance: $found.data.width}", True),
        ("{read: , as: found}, drive: {distance: '${found.count} cm'}", True),
        ("{read: , as: found}, check: found.size == '0.4 m'", True),
        ("{read: , as: found}, check: found.size != 'large', drive: {distance: $found.count}", False),
    ],
)
def test_run_with_units_in_text_imports_pint_before_it_starts(importing_threads, steps, is_imported):
    with open_agent() as agent:
        result = agent.run_tree(parse_document(f"sequence: [{steps}]"))
    assert result.ok, result.spoken_response
    assert [name.startswith("bt_agent task") for name in importing_threads] == [True] * is_imported


def test_override_with_units_imports_pint_in_calling_thread(importing_threads):
    with open_agent() as agent:
        agent.override_state("odometer", "2 km")
        assert (agent.state()["odometer"], importing_threads) == (2000, ["MainThread"])


def test_rule_on_untyped_reading_imports_pint_before_control_thread_starts(importing_threads):
    with open_agent("  scan: {type: object, topic: /scan}\nrules: [always: scan.gap > odometer]") as agent:
        assert importing_threads == ["MainThread"]
        agent.robot.executor = agent._executor
        agent.robot.emit_event(Reading("scan", {"gap": "40 cm"}))
        assert agent.call("drive", {"distance": 1}).ok
