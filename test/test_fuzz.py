"""Fuzz the files that users write: a seeded mutation gives an `AgentError` or a usable file, never a crash."""

import random
import shutil
import threading
from contextlib import suppress
from pathlib import Path

from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent, AgentError, InvalidError, load_library, load_manifest, load_tree, save_tree
from bt_agent.manifest.reference_page import render_reference_page
from bt_agent.manifest.tool_schema import build_arguments_schema
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from test.support.mutation import CASE_COUNT, SITE, damage_bytes, mutate_file, mutate_text
from test.support.scripted_model import ScriptedEmbeddedModel

ROOT = Path(__file__).parents[1]
PYTHON_SKILL = """
from functools import reduce

cycle = []
cycle.append(cycle)
nested = [reduce(lambda inner, _: [inner], range(depth), []) for depth in (200, 100_000)]
values = iter([3, float("nan"), "\\udc80", b"\\xff", object(), cycle, *nested, "x" * 2**21])

def count_boxes():
    return {"count": next(values)}
"""


def test_load_mutated_manifest_never_crashes(tmp_path):
    sources, loaded_count = sorted(ROOT.glob("manifests/*.yaml")), 0
    for seed in range(CASE_COUNT):
        rng = random.Random(seed)
        (path := tmp_path / f"robot_{seed}.yaml").write_text(mutate_file(rng.choice(sources), rng))
        with suppress(AgentError):
            manifest = load_manifest(path)
            assert render_reference_page(manifest) and all(
                build_arguments_schema(skill.input_schema) for skill in manifest.skills.values()
            )
            request, library = PlanRequest("Go 2 m", manifest.get_initial_state()), load_library(manifest)
            for model in (ScriptedEmbeddedModel("pass"), FakeListChatModel(responses=["pass"])):
                plan = Planner(manifest, library, model).plan_goal(request, lambda *_, **__: None, threading.Event())
                assert plan.status == "NEED_MORE_INFO"
            loaded_count += 1
    assert 0 < loaded_count < CASE_COUNT


def test_run_mutated_tree_never_crashes(tmp_path):
    sources = [path for path in sorted(ROOT.glob("trees/[nrt]*/*.yaml")) if load_tree(path).examples]
    statuses = set()
    for seed in range(CASE_COUNT):
        rng = random.Random(seed)
        source = rng.choice(sources)
        (path := tmp_path / f"tree_{seed}.yaml").write_text(mutate_file(source, rng))
        with suppress(AgentError):
            tree = load_tree(path)
            with Agent(source.parent.name) as agent:
                statuses.add(agent.run_tree(tree, load_tree(source).examples[0].inputs).status)
            for suffix in (".json", ".xml"):
                save_tree(tree, path.with_suffix(suffix))
                load_tree(path.with_suffix(suffix))
    assert {"succeeded", "rejected"} <= statuses


def run_mutated_site(directory, seed):
    """Copy `SITE` to `directory`, mutate one file, and return the status of a run, or `invalid`."""
    rng = random.Random(seed)
    path = rng.choice(sorted(shutil.copytree(SITE, directory).iterdir()))
    is_yaml = path.suffix == ".yaml"
    if rng.random() < 0.1:
        path.write_bytes(damage_bytes(path.read_bytes(), rng))
    else:
        text = mutate_file(path, rng) if is_yaml and rng.random() < 0.7 else mutate_text(path.read_text("utf-8"), rng)
        path.write_text(text, "utf-8")
    try:
        with Agent(directory / "robot.yaml", scenario=directory / "scenario.yaml") as agent:
            assert render_reference_page(agent.manifest)
            result = agent.run_tree(directory / ("mission.yaml" if is_yaml else "project.btproj"))
            assert result.status != "rejected" or not agent.robot.call_log
            return result.status
    except InvalidError as error:
        diagnostics = error.diagnostics
    assert all(diagnostic.file and diagnostic.line for diagnostic in diagnostics), diagnostics
    return "invalid"


def test_run_mutated_site_never_crashes(tmp_path, caplog):
    statuses = {run_mutated_site(tmp_path / str(seed), seed) for seed in range(CASE_COUNT)}
    assert {"succeeded", "rejected", "invalid"} <= statuses
    assert not [record for record in caplog.records if record.exc_info]


def test_python_skill_with_malformed_or_oversized_result_fails_with_bad_result(tmp_path):
    (shutil.copytree(SITE, tmp_path / "site") / "site_skills.py").write_text(PYTHON_SKILL)
    with Agent(tmp_path / "site" / "robot.yaml") as agent:
        first, *others = (agent.call("count_boxes", {}).calls[0] for _ in range(9))
    assert first.outputs == {"count": 3}
    assert {call.failure.code for call in others} == {"bad_result"}
