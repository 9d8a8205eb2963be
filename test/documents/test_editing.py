"""Editing a document in place."""

import json
import random
from pathlib import Path

import pytest
import yaml

from bt_agent.diagnostics import InvalidError
from bt_agent.documents.editing import update_document
from bt_agent.documents.reader import parse_document


@pytest.mark.parametrize(
    ("before", "data", "after"),
    [
        ("# Café\nb: 1  # one\n\n# end\n", {"b": 1, "é": [2]}, "# Café\nb: 1  # one\né: [2]\n\n# end\n"),
        ("  b: 1", {"b": 1, "no": 2}, "  b: 1\n  'no': 2"),
        ("b: 1\r\n...\r\n", {"b": 1, "101": 2}, "b: 1\r\n'101': 2\r\n...\r\n"),
        ("\ufeffb: 1\n", {"b": 2}, "b: 2\n"),
        ("a:\n  x: 1 # m\n  # y\nb:\n", {"a": {"x": 5, "y": 6}, "b": 7}, "a:\n  x: 5 # m\n  y: 6\n  # y\nb: 7\n"),
        ("- a\n- k: 1\n", ["a", {"k": 1, "m": 2}, {"k": 3}], "- a\n- k: 1\n  m: 2\n- {k: 3}\n"),
        ("a: &p {x: 1}\nb: *p\n", {"a": {"x": 1}, "b": {"x": 1}, "c": 2}, "a: &p {x: 1}\nb: *p\nc: 2\n"),
        ("{a: 1,}  # one\n", {"a": 1, "b": 2}, "{a: 1, b: 2,}  # one\n"),
        ("# None yet", {"a": 1}, "# None yet\na: 1\n"),
    ],
)
def test_update_keeps_other_text(before, data, after):
    assert update_document(before.encode(), data, Path("a.yaml")).decode() == after


def test_update_of_json_stays_json():
    content = update_document(b'{\n  "a": 1\n}\n', {"a": 1, "b": {"x": 0.5}}, Path("a.json"))
    assert content == b'{\n  "a": 1,\n  "b": {"x": 0.5}\n}\n'


@pytest.mark.parametrize("content", [b"a: &p {x: 1}\nb: *p\n", "a: {x: 1}\nb: {x: 1}\n".encode("utf-16")])
def test_update_that_would_change_other_values_is_rejected(content):
    with pytest.raises(InvalidError, match="cannot be edited in place"):
        update_document(content, {"a": {"x": 1}, "b": {"x": 2}}, Path("a.yaml"))


def test_update_of_generated_documents_keeps_every_comment():
    generator = random.Random(0)

    def generate_value(depth):
        if depth == 0 or generator.random() < 0.2:
            return generator.choice([1, -0.5, "a b", "ü: #", None, "12"])
        items = [generate_value(depth - 1) for _ in range(generator.randint(1, 3))]
        return items if generator.random() < 0.3 else {f"k{index}": item for index, item in enumerate(items)}

    def extend_value(value):
        if isinstance(value, dict):
            return {key: extend_value(item) for key, item in value.items()} | {"new": generate_value(1)}
        return [*map(extend_value, value), 0] if isinstance(value, list) else generator.choice([value, {"x": 1}])

    for _ in range(150):
        data = {"root": generate_value(3)}
        text = yaml.safe_dump(
            data, default_flow_style=generator.choice([None, False]), indent=generator.choice([2, 4]), width=1000
        )
        lines = [f"{line}  # c{index}." for index, line in enumerate(text.splitlines())]
        expected = extend_value(data)
        content = update_document("\n".join(lines).encode(), expected, Path("a.yaml"))
        assert json.dumps(parse_document(content)) == json.dumps(expected)
        assert all(f"# c{index}.".encode() in content for index in range(len(lines)))
