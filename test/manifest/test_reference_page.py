"""The reference page."""

from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.manifest.reference_page import render_reference_page


def test_reference_page_of_bundled_manifests_lists_every_limit():
    setpoints, arm = render_reference_page(load_manifest("r80")), render_reference_page(load_manifest("tabletop"))
    for expected_text in (
        "a number from 0 to 0.8 m/s",
        "Largest step: 0.3 m/s",
        "On a stop: goes to 0",
        "one of slow, normal",
    ):
        assert expected_text in setpoints
    for expected_text in (
        "### pick",
        "not holding_object",
        "Workspace: table_zone",
        "x: [0.2, 0.8]",
        "robot itself: 1",
    ):
        assert expected_text in arm


def test_reference_page_markup_in_a_description_is_escaped():
    skill = {"name": "go", "description": "<img src=x> [a](b) | \x1b", "interface": {"type": "action", "name": "/go"}}
    assert r"\<img src=x> [a]\(b) \| \\x1b" in render_reference_page(parse_manifest({"skills": [skill]}))
