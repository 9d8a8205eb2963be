"""The mission trees of the `service` robot: every branch, in every file format."""

from dataclasses import replace
from pathlib import Path

import pytest

from bt_agent import evaluate, load_suite, load_tree, save_tree
from bt_agent.bundled import get_bundled_directory

TREE_PATHS = sorted((get_bundled_directory("trees") / "service").glob("*.yaml"))
SUITE = load_suite(Path(__file__).with_name("suite.yaml"))


@pytest.fixture(scope="module")
def converted_directories(tmp_path_factory):
    """A library directory for each format, converted from the one before: JSON, XML, then YAML again."""
    directories, paths = [], TREE_PATHS
    for suffix in ("json", "xml", "yaml"):
        directories.append(tmp_path_factory.mktemp(suffix))
        for path in paths:
            save_tree(load_tree(path, SUITE.manifest), directories[-1] / f"{path.stem}.{suffix}")
        paths = sorted(directories[-1].iterdir())
    return directories


@pytest.mark.parametrize("case", SUITE.cases, ids=lambda case: case.name)
def test_mission_branch_meets_its_expectation_with_the_same_calls_in_every_format(case, converted_directories):
    suite = replace(SUITE, cases=[case])
    (original,) = evaluate(suite)
    assert original.shortfalls == (), original.result.spoken_response
    assert not original.result.diagnostics
    for directory in converted_directories:
        (converted,) = evaluate(suite, library=[directory])
        assert (converted.shortfalls, converted.result.calls) == ((), original.result.calls), directory.name


@pytest.mark.parametrize("path", TREE_PATHS, ids=lambda path: path.stem)
def test_mission_tree_is_short_documented_and_tested(path):
    text = path.read_text()
    assert len(text.splitlines()) <= 25
    assert text in (get_bundled_directory("docs") / "missions.md").read_text()
    assert any(case.name.startswith(f"{path.stem} ") for case in SUITE.cases)
