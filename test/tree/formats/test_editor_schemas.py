"""The bundled JSON Schemas match the parsers."""

import json

import jsonschema
import pytest

from bt_agent.bundled import get_bundled_directory
from bt_agent.documents.reader import read_document
from bt_agent.tree.formats.editor_schemas import build_manifest_schema, build_tree_schema


def load_bundled_schema(name):
    return json.loads((get_bundled_directory("schemas") / f"{name}.schema.json").read_text())


@pytest.mark.parametrize(("name", "build_schema"), [("manifest", build_manifest_schema), ("tree", build_tree_schema)])
def test_bundled_schema_equals_built_schema_and_accepts_bundled_files(name, build_schema):
    assert load_bundled_schema(name) == build_schema(), (
        f"Run: bt-agent manifest schema {name} -o schemas/{name}.schema.json"
    )
    for path in get_bundled_directory(f"{name}s").rglob("*.yaml"):
        jsonschema.validate(read_document(path), load_bundled_schema(name))


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("manifest", {"skils": []}),
        ("manifest", {"skills": [{"name": "go"}]}),
        ("tree", {"sequence": [{"retry": {"times": 2}}]}),
        ("tree", {"retry": {"times": 0, "do": {"wait": 1}}}),
        ("tree", {"root": {"wait": "soon"}}),
    ],
)
def test_bundled_schema_with_invalid_document_rejects_it(name, document):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, load_bundled_schema(name))
