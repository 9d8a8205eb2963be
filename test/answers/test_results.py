"""Redaction, size limits and image decoding, without ROS."""

from dataclasses import replace
from io import BytesIO
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from bt_agent.answers.camera_tools import encode_jpeg
from bt_agent.answers.catalogue import NameCatalogue
from bt_agent.answers.context import LiveGraph, ReadContext
from bt_agent.answers.formatting import format_data, format_field
from bt_agent.answers.ranking import fit_lines
from bt_agent.answers.redaction import WITHHELD, find_secrets, redact_text
from bt_agent.answers.tools import TOOLS
from bt_agent.manifest.loader import parse_manifest
from bt_agent.text import to_printable

SECRET = "s3cr3tvalue"
texts = st.lists(st.sampled_from("ab1 é'\"\\\n\x1b:=@")).map("".join)
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def create_context(manifest=None, state=None, **graph_methods):
    defaults = {"namespace": "", "list_parameter_nodes": list, "query_parameters": lambda *_: []}
    graph, secrets = SimpleNamespace(**defaults | graph_methods), set()
    manifest = parse_manifest(
        {"skills": [{"name": "go", "interface": {"type": "action", "name": "/go", "encoding": "json"}}]}
        | (manifest or {})
    )
    return ReadContext(manifest, "ros", lambda: state, lambda: "Idle.", list, lambda: LiveGraph(graph, None, secrets))


@pytest.mark.parametrize(
    "name",
    ["password", "wifi.psk", "API_KEY", "privateKey", "mqtt_pass", "auth_token_2", "credentials.user", "sim_pin"],
)
def test_value_with_a_secret_name_is_withheld(name):
    assert format_field(name, [SECRET]) == f"{name} = {WITHHELD}"
    assert SECRET not in format_data({"settings": {name: SECRET}})


@pytest.mark.parametrize(
    ("name", "value"),
    [("key_frame", 2), ("low_pass_cutoff", 5), ("use_auth", True), ("compass", "on"), ("url", "http://host:80/a?b=c")],
)
def test_ordinary_parameter_is_shown(name, value):
    assert WITHHELD not in redact_text(format_field(name, value), find_secrets({name: value}))


@pytest.mark.parametrize(
    "template",
    [
        "postgres://robot:{}@db/fleet",
        "rtsp://admin:a@b/{}@10.0.0.2/live",
        "https://{}@git.example/repo",
        "https://api.example/v1?user=a&access_token={}&x=1",
        "Server=db;Pwd={};",
        '{{"api_key": "{}"}}',
        "Authorization: Bearer {}",
        "--db-password {} --verbose",
        "sk-proj-{}",
        "0123456789abcdef{}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secret_inside_a_value_is_withheld(template):
    line = format_field("setting", [template.format(SECRET)])
    assert SECRET not in redact_text(line) and WITHHELD in redact_text(line)


@quick
@given(texts, texts, texts)
def test_known_secret_is_withheld_wherever_it_is_quoted(before, infix, after):
    secret = f"zq{infix}qz"
    redacted = redact_text(format_data(before + secret + after), find_secrets({"password": secret}))
    assert redacted.count("zq") <= (before + after).count("zq")


def test_secret_stays_masked_after_its_node_stops_responding():
    responses = [[{"result": {"names": ["password"]}}], [{"values": [{"type": 4, "string_value": SECRET}]}], [None]]
    context = create_context(
        {"state": {"note": {"type": "string"}}},
        {"note": f"tried {SECRET}"},
        list_parameter_nodes=lambda: ["/modem"],
        query_parameters=lambda *_: responses.pop(0),
    )
    for each in (context, later := replace(context)):
        assert TOOLS["state"].call(each, {}).text == f"Idle.\nnote is 'tried {WITHHELD}'."
    assert "/modem did not respond." in TOOLS["parameters"].call(later, {}).text


def test_state_that_is_read_from_a_secret_parameter_is_withheld():
    context = create_context({"state": {"code": {"type": "integer", "parameter": "/door:unlock_pin"}}}, {"code": 12})
    assert TOOLS["state"].call(context, {}).text == f"Idle.\ncode is {WITHHELD}."


@quick
@given(
    st.lists(st.builds(lambda text, count: to_printable(text) * count, texts, st.integers(1, 99)), min_size=1), texts
)
def test_fitted_lines_keep_the_summary_within_the_limit(lines, query):
    text = fit_lines(lines, query, 300)
    assert text.startswith(lines[0][:190]) and len(text) <= 530


def test_huge_graph_gives_a_bounded_prompt_with_the_relevant_names():
    names = [*(f"/sensor_{index}" for index in range(3000)), "/wrist_torque"]
    context = create_context(list_nodes=lambda: names, list_topics=lambda: dict.fromkeys(names, "a/msg/B"))
    question = "Are the wrist torque and /absent there?"
    catalogue = NameCatalogue(context, question, 40)
    assert len(catalogue.fixed_text) < 2000 and catalogue.fixed_text == NameCatalogue(context, "?", 40).fixed_text
    assert catalogue.names["topic"][40:] == ["/wrist_torque", "/absent"]
    text = TOOLS["nodes"].call(context, {"query": question}, 400).text
    assert len(text) < 450 and "3001 running nodes" in text and "/wrist_torque" in text


def test_large_compressed_image_is_scaled_down():
    Image.new("L", (2048, 1024)).save(png := BytesIO(), "PNG")
    assert Image.open(BytesIO(encode_jpeg({"format": "png", "data": png.getvalue()}))).size == (1024, 512)


@pytest.mark.parametrize(
    "fields", [{"encoding": "32FC1"}, {"width": 10**6}, {"width": 0}, {"step": 100}, {"format": ""}]
)
def test_invalid_frame_raises(fields):
    with pytest.raises((ValueError, OSError)):
        encode_jpeg({"encoding": "rgb8", "width": 2, "height": 2, "step": 6, "data": bytes(12)} | fields)
