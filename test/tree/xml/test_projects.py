"""Groot2 projects, and trees that are spread over files."""

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.safety.validator import validate
from bt_agent.tree.files import load_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.library import load_library
from test.support.xml_text import parse_xml
from test.tree.xml.test_reader import build_document, build_tree_element

FIND = build_tree_element("Find", '<Sequence><use text="{label}"/><look thing="{found}"/></Sequence>')
MISSION = build_tree_element(
    "Mission", '<Sequence><Script code="label := \'cup\'"/><SubTree ID="Find" {}/><use text="{{found}}"/></Sequence>'
)
AUTOREMAP = '_autoremap="true"'
EXPECTED_ARGS = [{"text": "cup"}, {}, {"text": "cup_1"}]


def write_root(path, content, attributes=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'<?xml version="1.0" encoding="UTF-8"?>\n<root BTCPP_format="4" {attributes}>{content}</root>')
    return path


@pytest.fixture
def project(tmp_path):
    write_root(tmp_path / "mission.xml", MISSION.format(AUTOREMAP))
    write_root(tmp_path / "parts/find.xml", FIND)
    includes = '<include path="parts/find.xml"/><include path="./mission.xml"/><TreeNodesModel/>'
    return write_root(tmp_path / "robot.btproj", includes, 'project_name="Project"')


@pytest.mark.parametrize("name", ["robot.btproj", "mission.xml"])
def test_project_or_its_member_runs_the_tree_that_no_other_calls(manifest, simulate_tree, project, name):
    tree = load_tree(project.with_name(name), manifest, {})
    assert tree.name == "Mission"
    assert [call.args for call in simulate_tree(tree).calls] == EXPECTED_ARGS


def test_project_with_several_entry_trees_needs_a_main_tree(project):
    spare = build_tree_element("Spare", "<a/>")
    write_root(project.with_name("parts") / "find.xml", FIND + spare)
    with pytest.raises(InvalidError, match="Set main_tree_to_execute to one of"):
        load_tree(project)
    write_root(project.with_name("parts") / "find.xml", FIND + spare, 'main_tree_to_execute="Spare"')
    assert load_tree(project).name == "Spare"


def test_project_directory_as_a_library_has_each_tree_once(manifest, project):
    library = load_library(manifest, [project.parent])
    assert library.keys() - load_library(manifest).keys() == {"Mission", "Find"}
    assert validate(library["Mission"], manifest, library).ok


def test_file_whose_one_tree_calls_the_other_needs_no_main_tree(tmp_path):
    assert load_tree(write_root(tmp_path / "both.xml", FIND + MISSION.format(AUTOREMAP))).name == "Mission"


@pytest.mark.parametrize("remapping", [AUTOREMAP, 'label="{label}" found="{found}"'])
@pytest.mark.parametrize("directory", ["library", "elsewhere"])
def test_keys_are_shared_with_an_xml_library_tree(manifest, simulate_tree, tmp_path, remapping, directory):
    write_root(tmp_path / "library/Find.xml", FIND.replace('ID="Find"', 'ID="MainTree"'))
    path = write_root(tmp_path / directory / "A.xml", MISSION.format(remapping))
    library = load_library(manifest, [tmp_path / "library"])
    tree = library.get("Mission") or load_tree(path, manifest, library)
    assert validate(tree, manifest, library).ok
    assert [call.args for call in simulate_tree(tree, library).calls] == EXPECTED_ARGS


def test_autoremap_connects_the_inputs_and_outputs_of_a_yaml_tree(manifest, simulate_tree, tmp_path):
    (tmp_path / "Find.yaml").write_text(
        "inputs: {label: string, unused: optional_number}\noutputs: [found]\n"
        "root: {sequence: [{use: {text: $label}}, {look: {}, as: {thing: found}}]}"
    )
    library = load_library(manifest, [tmp_path])
    tree = load_tree(write_root(tmp_path / "main.xml", MISSION.format(AUTOREMAP)), manifest, library)
    assert validate(tree, manifest, library).ok
    assert [call.args for call in simulate_tree(tree, library).calls] == EXPECTED_ARGS


def test_library_files_that_inline_each_other_are_rejected(manifest, tmp_path):
    for name, other in ("AB", "BA"):
        write_root(tmp_path / f"{name}.xml", build_tree_element(name, f'<SubTree ID="{other}" {AUTOREMAP}/>'))
    with pytest.raises(InvalidError, match="A > B > A"):
        load_library(manifest, [tmp_path])


@pytest.mark.parametrize(
    ("default", "body", "expected_text"),
    [
        ("", '<SubTree ID="Say"/>', None),
        ("hello", f'<SubTree ID="Say" {AUTOREMAP}/>', "hello"),
        ("hello", f'<Sequence><look thing="{{words}}"/><SubTree ID="Say" {AUTOREMAP}/></Sequence>', "cup_1"),
    ],
)
def test_subtree_port_takes_the_default_of_its_model(manifest, simulate_tree, default, body, expected_text):
    model = (
        f'<TreeNodesModel><SubTree ID="Say"><input_port name="words" default="{default}"/></SubTree></TreeNodesModel>'
    )
    tree = parse_xml(build_document(body, build_tree_element("Say", '<use text="{words}"/>') + model), None, manifest)
    assert simulate_tree(tree).calls[-1].args.get("text") == expected_text


def test_main_tree_port_with_an_empty_default_is_not_required():
    ports = '<input_port name="words" default=""/><input_port name="count" type="int" default=""/>'
    tree = parse_xml(
        build_document("<a/>", f'<TreeNodesModel><SubTree ID="MainTree">{ports}</SubTree></TreeNodesModel>')
    )
    assert serialise_tree(tree)["inputs"] == {"words": {"type": "string", "default": ""}, "count": "optional_integer"}


def test_markup_that_only_behaviortree_cpp_accepts_is_read_with_its_lines():
    body = "<!---- it's <a/> ---\n---><ScriptCondition code=\"a < 1 && b &gt; 2 && c == '<!--'\"/>"
    root = parse_xml(build_document(body)).root
    assert (str(root.condition), root.line) == ("a < 1 and b > 2 and c == '<!--'", 4)
