"""Parsing YAML and JSON: encodings, scalars, syntax errors and size limits."""

import json
import math

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bt_agent.diagnostics import InvalidError, UnreadableFileError
from bt_agent.documents.reader import MAX_BYTES, MAX_VALUES, find_line, parse_document, read_document
from bt_agent.documents.writer import to_yaml

JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**20), 10**20)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8).filter("<<".__ne__), inner, max_size=3)
    ),
    max_leaves=8,
)


def get_parse_error(text):
    with pytest.raises(InvalidError) as raised:
        parse_document(text, "robot.yaml")
    (diagnostic,) = raised.value.diagnostics
    assert diagnostic.file == "robot.yaml"
    return diagnostic


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, word) for word in ("on", "off", "yes", "no", "1:30", "2027-01-02", "1_000")],
        *[("1e-3", 0.001), ("010", 10), (".5", 0.5), ("0x1f", 31), ("-.inf", -math.inf)],
        *[("True", True), ("~", None), ("'1'", "1"), ("!!str 1", "1"), ("9" * 5000, math.inf)],
    ],
    ids=lambda value: str(value)[:12],
)
def test_parse_plain_scalar_follows_yaml_1_2(text, value):
    actual = parse_document(f"key: {text}")["key"]
    assert actual == value and type(actual) is type(value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_parse_any_encoding_and_newline_gives_the_same_data_and_lines(encoding, newline):
    document = parse_document("---\nname: Küche\nsteps:\n  - 1\n  - 2\n---\n".replace("\n", newline).encode(encoding))
    assert document == {"name": "Küche", "steps": [1, 2]}
    assert find_line(document, ("steps", 1)) == 5


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\nb: 2\na: 3", 3, "also on line 1"),
        ("a:\n\tb: 1", 2, "not tabs"),
        ("```yaml\na: 1\n```", 1, "Markdown fence"),
        ("a: 1\nb:\u00a02\nc: 3", 3, "no-break space"),
        ('{\n  // why\n  "a": 1,\n  "b": 2\n}', 3, "// comment"),
        ('// why\n{\n  "a": 1\n}', 3, "// comment"),
        ("speed: {value: 0,3}", 1, "decimals with a point"),
        ("a: 1\n---\nb: 2", 3, "second document"),
        ("a: !!python/object/apply:os.getcwd []", 1, "not supported"),
        ("a: &loop [*loop]", 1, "no finished anchor"),
        ("a: 1\nb: Küche".encode("cp1252"), 2, "Save the file as UTF-8"),
        ('{"a": [1, 2', 1, "close each bracket"),
    ],
)
def test_parse_syntax_error_reports_the_line_and_cause(text, line, cause):
    diagnostic = get_parse_error(text)
    assert (diagnostic.code, diagnostic.line) == ("syntax", line)
    assert cause in diagnostic.message


def test_parse_merge_key_prefers_explicit_keys():
    assert parse_document("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500)),
        f"- &long {'w' * 100_000}\n" + "- *long\n" * 1000,
    ],
    ids=["nesting", "doubling aliases", "nesting by aliases", "aliases of long text"],
)
def test_parse_expansion_over_the_limits_is_too_large(text):
    assert get_parse_error(text).code == "too_large"


@pytest.mark.parametrize("value", ["1,", "a: 1\n", "- 1\n", "["])
def test_parse_too_many_values_is_rejected_before_parsing(value):
    assert get_parse_error("!no_such_tag " + value * (MAX_VALUES + 1)).code == "too_large"


def test_read_missing_or_oversize_file_is_rejected(tmp_path):
    with pytest.raises(UnreadableFileError, match="No such file"):
        read_document(tmp_path / "big.yaml")
    (tmp_path / "big.yaml").write_bytes(b" " * (MAX_BYTES + 1))
    with pytest.raises(InvalidError, match="too_large"):
        read_document(tmp_path / "big.yaml")


@settings(derandomize=True, deadline=None)
@given(JSON_VALUES)
@example({"a\x85b": "\x85"})
def test_to_yaml_any_data_round_trips_in_yaml_1_1_and_1_2(data):
    text = to_yaml([data])
    assert parse_document(text) == yaml.safe_load(text) == [data]


@settings(derandomize=True, deadline=None)
@given(data=JSON_VALUES, indent=st.sampled_from([None, 2, "\t"]))
def test_read_any_json_round_trips(tmp_path_factory, data, indent):
    path = tmp_path_factory.getbasetemp() / "data.json"
    path.write_text(json.dumps([data, "\U0001f916", "\\ud83e"], indent=indent))
    assert read_document(path) == [data, "\U0001f916", "\\ud83e"]
