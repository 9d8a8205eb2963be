"""Manifests that include others: merging, overrides, conflicts, and the position of each error."""

import json
from pathlib import Path
from random import Random

import pytest

from bt_agent import Agent
from bt_agent.diagnostics import InvalidError
from bt_agent.manifest.includes import MAX_FILE_COUNT
from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.traces.replay import replay_trace
from bt_agent.tree.library import get_saved_tree_directory, load_library

BASE = """\
description: A base.
types: {site: [yard, shed]}
zones:
  pit: {x: [0, 1], y: [0, 1], forbidden: true}
state:
  at: {type: site, initial: yard}
skills:
  - name: drive
    input_schema: {to: site}
    interface: {type: action, name: /drive}
    effects: {at: $to}
    timeout: 60
limits: {max_calls: 20}
"""
ARM = """\
description: An arm.
state:
  raised: {type: boolean, initial: false}
skills:
  - {name: wave, interface: {type: action, name: /wave}}
  - name: lift
    interface: {type: action, name: /lift}
    effects: {raised: true}
rules:
  - always: not raised or at == 'shed'
limits: {max_calls: 20}
"""
INCLUDE_BOTH = "include: [parts/base.yaml, parts/arm.yaml]\n"


@pytest.fixture
def load_robot(tmp_path):
    """load_robot(TEXT, NAME=TEXT, ...) writes robot.yaml and parts/NAME.yaml, and loads the former."""

    def load_robot(text, **parts):
        (tmp_path / "parts").mkdir(exist_ok=True)
        for name, part in ({"base": BASE, "arm": ARM} | parts).items():
            (tmp_path / "parts" / f"{name}.yaml").write_text(part)
        (tmp_path / "robot.yaml").write_text(text)
        return load_manifest(tmp_path / "robot.yaml")

    return load_robot


def test_include_of_base_and_arm_makes_one_robot(load_robot):
    manifest = load_robot(INCLUDE_BOTH + "skills: [{name: beep, interface: {type: service, name: /beep}}]")
    assert (manifest.robot, manifest.description, manifest.limits.max_calls) == ("robot", "A base. An arm.", 20)
    assert list(manifest.skills) == ["drive", "wave", "lift", "beep"]
    with Agent(manifest) as agent:
        assert [diagnostic.code for diagnostic in agent.call("lift").diagnostics] == ["rule_violated"]
        assert agent.run_tree({"sequence": [{"drive": {"to": "shed"}}, {"lift": {}}]}).ok


def test_override_patches_replaces_and_removes_entries(load_robot):
    manifest = load_robot(f"""{INCLUDE_BOTH}
override:
  types: {{site: {{yard: null, shed: null, barn: null}}}}
  zones: {{pit: {{x: [5, 6]}}}}
  skills: {{drive: {{preconditions: [not raised]}}, wave: null}}
  limits: {{max_calls: 5}}
skills: [{{name: wave, interface: {{type: service, name: /flag}}}}]
""")
    assert [member.name for member in manifest.types["site"]] == ["yard", "shed", "barn"]
    assert (manifest.zones["pit"].x, manifest.zones["pit"].forbidden) == ([5, 6], True)
    assert (list(map(str, manifest.skills["drive"].preconditions)), manifest.skills["drive"].timeout) == (
        ["not raised"],
        60,
    )
    assert (manifest.skills["wave"].interface.name, manifest.limits.max_calls) == ("/flag", 5)


@pytest.mark.parametrize(
    ("text", "parts", "position", "message"),
    [
        ("state:\n  at: boolean", {}, "robot.yaml:3 state.at", "base.yaml:6"),
        ("", {"arm": ARM.replace("wave,", "drive,")}, "arm.yaml:5 skills[0]", "base.yaml:8"),
        ("", {"arm": ARM.replace("20", "30")}, "arm.yaml:11 limits.max_calls", "base.yaml:13"),
        ("", {"arm": ARM.replace("wave,", "lift,")}, "arm.yaml:6 skills[1]", "arm.yaml:5"),
        ("", {"arm": ARM.replace("{raised: t", "{rased: t")}, "arm.yaml:8 skills[1].effects.rased", "mean raised"),
        ("", {"arm": ARM.replace("'shed'", "'shad'")}, "arm.yaml:10 rules[0].always", "shad"),
        ("", {"arm": ARM.replace("effects", "efects")}, "arm.yaml:8 skills[1].efects", "mean effects"),
        ("", {"arm": "include: [../robot.yaml]"}, "arm.yaml:1 include[0]", "robot.yaml -> arm.yaml -> robot.yaml"),
        ("", {"arm": "\ninclude: [arm.yaml]"}, "arm.yaml:2 include[0]", "cycle"),
        ("", {"arm": "include: [hand.yaml]"}, "arm.yaml:1 include[0]", "hand.yaml is not a file"),
        ("", {"arm": "include: [nav3]"}, "arm.yaml:1 include[0]", "mean nav2"),
        ("", {"arm": ""}, "robot.yaml:1 include[1]", "is empty"),
        ("", {"arm": "override: {zones: {pit: null}}"}, "arm.yaml:1 override.zones.pit", "No included manifest"),
        ("override:\n  zones: {pitt: null}", {}, "robot.yaml:3 override.zones.pitt", "mean pit"),
        ("override:\n  zones:\n    pit:", {}, "robot.yaml:4 override.zones.pit", "blank"),
        ("override:\n  zone: {}", {}, "robot.yaml:3 override.zone", "mean zones"),
        ("override:\n  tf: {static: [1]}", {}, "robot.yaml:3 override.tf.static", "No included manifest"),
        ("override:\n  skills:\n    lift:\n      timeout:", {}, "robot.yaml:5 override.skills.lift.timeout", "blank"),
        ("override:\n  skills: {lift: {timeot: 1}}", {}, "robot.yaml:3 override.skills.lift.timeot", "mean timeout"),
        ("override:\n  skills: {lift: 3}", {}, "robot.yaml:3 override.skills.lift", "mapping"),
        ("override:\n  types: {site: [shed]}", {}, "base.yaml:6 state.at.initial", "yard"),
    ],
)
def test_error_in_any_file_has_its_own_file_line_and_path(load_robot, text, parts, position, message):
    with pytest.raises(InvalidError) as raised:
        load_robot(INCLUDE_BOTH + text, **parts)
    (error,) = raised.value.diagnostics
    assert f"{Path(error.file).name}:{error.line} {error.path}" == position
    assert message in error.message


def test_include_with_random_acyclic_graph_adds_each_reachable_file_once(load_robot):
    random = Random(0)
    for _ in range(20):
        edges = [random.sample(range(index), random.randint(0, min(index, 3))) for index in range(8)]
        parts = {
            f"p{index}": json.dumps(
                {
                    "include": [f"{random.choice(['.', '../parts'])}/p{target}.yaml" for target in targets],
                    "skills": [{"name": f"s{index}", "interface": {"type": "service", "name": "/s"}}],
                    "rules": [{"always": "true"}],
                }
            )
            for index, targets in enumerate(edges)
        }
        reachable = {7}
        for index in reversed(range(8)):
            reachable |= set(edges[index]) if index in reachable else set()
        manifest = load_robot("include: parts/p7.yaml", **parts)
        assert (set(manifest.skills), len(manifest.rules)) == ({f"s{index}" for index in reachable}, len(reachable))


def test_include_chain_over_max_file_count_is_rejected(load_robot):
    parts = {f"p{index}": f"include: [p{index + 1}.yaml]" for index in range(MAX_FILE_COUNT + 1)}
    with pytest.raises(InvalidError, match="too_large"):
        load_robot("include: [parts/p0.yaml]", **parts)


def test_library_has_trees_of_included_robots(load_robot):
    get_saved_tree_directory("base").mkdir(parents=True)
    (get_saved_tree_directory("base") / "park.yaml").write_text("drive: {to: shed}")
    manifest = load_robot("include: [r80, parts/base.yaml]")
    assert {"ramp_and_hold", "park"} <= load_library(manifest).keys()


def test_trace_replays_without_included_files(load_robot, tmp_path):
    with Agent(load_robot(INCLUDE_BOTH)) as agent:
        result = agent.call("drive", {"to": "shed"})
    (tmp_path / "parts").rename(tmp_path / "moved")
    records = [json.loads(line) for line in Path(result.trace).read_text().splitlines()]
    assert [(replay.status, replay.divergence) for replay in replay_trace(records)] == [("succeeded", None)]


def test_document_from_trace_or_peer_cannot_include_files():
    with pytest.raises(InvalidError, match="loaded from a file"):
        parse_manifest({"include": ["nav2"]})


def test_python_skill_is_imported_from_directory_of_its_manifest(load_robot, tmp_path):
    counter = "skills: [{name: count, output_schema: {total: integer}, interface: {type: python, name: 'tools:count'}}]"
    manifest = load_robot("include: [parts/counter.yaml]", counter=counter)
    (tmp_path / "parts" / "tools.py").write_text("def count(): return {'total': 3}")
    with Agent(manifest) as agent:
        assert agent.call("count").calls[0].outputs == {"total": 3}
    (tmp_path / "tools.py").write_text("def count(): return {'total': 4}")
    with pytest.raises(InvalidError, match=r"counter\.yaml:1: .* tools is in both"):
        load_robot("include: [parts/counter.yaml]", counter=counter)
