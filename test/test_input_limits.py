"""Input past a limit is refused with its file, line and cause, also when several files share that limit."""

import shutil

import pytest

from bt_agent import InvalidError, load_manifest, load_tree
from bt_agent.diagnostics import MAX_DIAGNOSTICS
from bt_agent.robots.sim.scenario import load_scenario
from test.support.mutation import SITE


def repeat_text(template, count):
    return "".join(template.replace("#", str(index)) for index in range(count))


def load_site(directory):
    manifest = load_manifest(directory / "robot.yaml")
    load_scenario(directory / "scenario.yaml", manifest)
    load_tree(directory / "project.btproj", manifest)


@pytest.fixture
def find_errors(tmp_path):
    """Return a function that inserts `text` after `anchor` in a file of `SITE`, and returns the diagnostics."""

    def find_errors(name="robot.yaml", anchor="", text=""):
        path = shutil.copytree(SITE, tmp_path, dirs_exist_ok=True) / name
        path.write_text(path.read_text("utf-8").replace(anchor, anchor + text, 1), "utf-8")
        with pytest.raises(InvalidError) as error:
            load_site(tmp_path)
        return error.value.diagnostics

    return find_errors


@pytest.mark.parametrize(
    ("name", "anchor", "text", "expected"),
    [
        ("robot.yaml", "include: [", "base.yaml, " * 100, "include has 101 items; the maximum is 100"),
        ("robot.yaml", "include: [", "a" * 300 + ".yaml, ", "is not a file"),
        ("robot.yaml", "{file: ", '"\\0.yaml", pose_variable: base}\n    # ', "embedded null"),
        ("base.yaml", "types:\n", repeat_text("  set#: {file: waypoints.yaml}\n", 100), "types names 101 files"),
        ("base.yaml", "base.\n", "version: 2\nnew_key: 1\n", "version is 2, from a later release"),
        ("base.yaml", "static:\n", repeat_text("    f#: {frame: map}\n", 2000), "static has 2,001 items"),
        ("base.yaml", "drive to ", "a" * 500, "phrase has 532 characters; the maximum is 500"),
        ("base.yaml", '{x: "', "${1}" * 25_000, "Text with a formula has 100,011 characters"),
        ("waypoints.yaml", "the café", "a" * 500, "phrase has 508 characters"),
        ("scenario.yaml", "frames:\n", repeat_text("  f#: {frame: map}\n", 2001), "over 2,000 frames"),
        ("project.btproj", 'main.xml"/>', '<include path="main.xml"/>' * 199, "201 includes; the maximum is 200"),
        ("project.btproj", '<include path="', "a" * 300, "was not found"),
    ],
    ids=lambda value: value[:20],
)
def test_field_past_its_limit_is_refused_with_file_and_line(find_errors, name, anchor, text, expected):
    (error,) = find_errors(name, anchor, text)
    assert expected in error.message and error.file.endswith(name) and error.line


@pytest.mark.parametrize(
    ("limit", "value", "file"),
    [
        ("documents.reader.MAX_VALUES", 150, "base.yaml"),
        ("tree.xml.document.MAX_TAGS_AND_ATTRIBUTES", 50, "approach.xml"),
        ("tree.xml.document.MAX_BYTES", 800, "approach.xml"),
    ],
)
def test_included_files_share_the_size_limit(find_errors, monkeypatch, limit, value, file):
    monkeypatch.setattr(f"bt_agent.{limit}", value)
    (error,) = find_errors()
    assert error.code == "too_large" and error.file.endswith(file) and "With the files before it" in error.message


@pytest.mark.parametrize(
    ("name", "anchor", "template"),
    [
        ("robot.yaml", "skills: [", "skill#, "),
        ("scenario.yaml", "state: {", "variable#: 1, "),
        ("scenario.yaml", "version: 1\n", "key#: 1\n"),
    ],
)
def test_search_for_errors_ends_at_the_maximum(find_errors, name, anchor, template):
    assert len(find_errors(name, anchor, repeat_text(template, 3 * MAX_DIAGNOSTICS))) == MAX_DIAGNOSTICS
