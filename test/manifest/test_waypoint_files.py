"""A named set whose members are in a file of their own."""

import json

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.manifest.waypoint_files import MAX_FILE_BYTES, MAX_MEMBERS
from test.support.site_files import MANIFEST, SiteFiles


def load_error(path):
    with pytest.raises(InvalidError) as caught:
        load_manifest(path)
    return caught.value.diagnostics[0]


@pytest.mark.parametrize(
    "text",
    [
        "home: {pose: {x: 1, y: 2}}\nlab: The laboratory\n",
        "- {name: home, pose: {x: 1, y: 2}}\n- lab\n",
        "- home: {pose: {x: 100 cm, y: 2}}\n- lab: [laboratory]\n",
    ],
)
def test_document_with_any_form_carries_members_without_file(tmp_path, text):
    site = SiteFiles(tmp_path, waypoints=text)
    document = json.loads(json.dumps(load_manifest(site.manifest).document))
    site.waypoints.unlink()
    members = parse_manifest(document).types["waypoint"]
    assert [(member.name, member.pose) for member in members] == [("home", {"x": 1, "y": 2}), ("lab", None)]


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("home:\nlab:\n  description: A lab\n  pos: {x: 1, y: 2}\n", 4, "did you mean pose?"),
        ("home:\nlab:\n  description: A lab\n  pose: {x: one, y: 2}\n", 4, "pose.x"),
        ("- home\n- lab:\n    pose: [1, 2]\n", 3, "Name its fields"),
        ("home:\nlab:\n  pose:\n", 3, "pose is blank"),
        ("home:\nlab:\nhall: {aliases: [lab]}\n", 3, "lab occurs twice"),
        ("home:\nhome:\n", 2, "repeated"),
        ("home: {pose: {x: 1\n", 1, "Not valid YAML"),
        ("# None yet\n", 1, "has no members"),
        ("#" * MAX_FILE_BYTES + "\n", None, "the maximum is 1,048,576"),
        ("".join(f"- w{index}\n" for index in range(MAX_MEMBERS + 1)), None, "the maximum is 2,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_error_in_waypoint_file_names_its_line(tmp_path, text, line, message):
    site = SiteFiles(tmp_path, waypoints=text)
    error = load_error(site.manifest)
    assert (error.file, error.line) == (str(site.waypoints), line)
    assert message in error.message


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("{file: missing.yaml}", "missing.yaml. Cannot read the file"),
        ("{file: missing.yaml}", "run bt-agent waypoint add"),
        ("{file: waypoints.yaml, lab: A lab}", "Unknown key lab"),
        ("{file: waypoints.yaml, pose_variable: at}", "pose_variable is at"),
    ],
)
def test_invalid_reference_names_manifest(tmp_path, reference, message):
    site = SiteFiles(tmp_path, MANIFEST.replace("{file: waypoints.yaml}", reference))
    error = load_error(site.manifest)
    assert error.file == str(site.manifest)
    assert message in error.message


def test_file_path_is_relative_to_declaring_manifest(tmp_path):
    (tmp_path / "base").mkdir()
    SiteFiles(tmp_path / "base")
    (path := tmp_path / "site.yaml").write_text("include: base/cart.yaml\n")
    assert load_manifest(path).waypoint_files["waypoint"].path == tmp_path / "base/waypoints.yaml"
    (tmp_path / "own.yaml").write_text("lab: {pose: {x: 1, y: 1}}\n")
    path.write_text("include: base/cart.yaml\noverride: {types: {waypoint: {file: own.yaml}}}\n")
    assert [member.name for member in load_manifest(path).types["waypoint"]] == ["lab"]


def test_self_contained_document_never_reads_file(tmp_path):
    site = SiteFiles(tmp_path)
    document = {**load_manifest(site.manifest).document, "types": {"waypoint": {"file": str(site.waypoints)}}}
    with pytest.raises(InvalidError, match="file applies only to a manifest that is loaded from a file"):
        parse_manifest(document)


def test_member_named_file_stays_member(tmp_path):
    site = SiteFiles(tmp_path, MANIFEST.replace("{file: waypoints.yaml}", "{file: {pose: {x: 1, y: 1}}}"))
    assert [member.name for member in load_manifest(site.manifest).types["waypoint"]] == ["file"]
