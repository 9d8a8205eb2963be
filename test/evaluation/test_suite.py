"""Loading suites."""

import json

import jsonschema
import pytest

from bt_agent.bundled import get_bundled_directory
from bt_agent.diagnostics import InvalidError
from bt_agent.documents.reader import read_document
from bt_agent.evaluation.suite import SuiteFile, load_suite
from bt_agent.tree.formats.editor_schemas import build_file_schema


def write_suite(tmp_path, text):
    (tmp_path / "suite.yaml").write_text(text)
    return tmp_path / "suite.yaml"


def test_case_without_expectation_is_feasible(tmp_path):
    suite = load_suite(write_suite(tmp_path, "cases: [{goal: Go}, Stop, {goal: Fly, expect: declined}]"), "r80")
    assert [(case.expect.is_feasible, case.expect.is_decline_expected) for case in suite.cases] == [
        (True, False),
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize(
    ("case", "expected_text"),
    [
        ("{gaol: Go}", "did you mean goal"),
        ("{goal: ' '}", "must be a non-empty string"),
        ("{goal: Go, expect: won}", "succeeded"),
        ("{goal: Go, expect: {state: set_sped == 1}}", "did you mean set_speed"),
        ("{goal: Go, expect: {world: {room: hall}}}", "no simulator with a world"),
        ("{goal: Go, expect: {counts: {set_sped: 1}}}", "did you mean set_speed"),
        ("{goal: Go, expect: {calls: [{set_speed: {valu: 1}}]}}", "did you mean value"),
        ("{goal: Go, state: {set_speed: 9}}", "above the maximum"),
        ("{goal: Go, fail: {jump: 1}}", "not a skill"),
        ("{goal: Go, reference: {sequence: 3}}", "list"),
        ("{kind: none}", "either goal or tree"),
        ("{goal: Go, tree: {wait: 1}}", "either goal or tree"),
        ("{goal: Go, inputs: {speed: 1}}", "only to a tree"),
        ("{tree: absent.yaml}", "absent.yaml: Cannot read"),
        ("{tree: absent.xml}", "absent.xml: Cannot read"),
        ("{tree: {sequence: 3}}", "list"),
        ("{goal: Go, outputs: {set_speed: [{done: true}]}}", "no output done"),
        ("{goal: Go, expect: {calls: [{set_speed: 1}]}}", "is not one call"),
        ("{goal: Go, expect: {calls: [{set_speed: {}, outcome: faild}]}}", "did you mean failed"),
        ("{goal: Go, expect: {calls: [{any_order: []}]}}", "1 to 12"),
        ("{goal: Go, expect: {calls: [{set_mode: {value: sloww}}]}}", "did you mean slow"),
        ("{goal: Go, expect: {calls: [{set_speed: {value: 2 kg}}]}}", "cannot be converted"),
        ("{goal: Go, expect: {calls: [{set_speed: {value: {near: 1}}}]}}", "both near and tolerance"),
        ("{goal: Go, expect: {calls: [{set_speed: {value: {minn: 1}}}]}}", "did you mean min"),
        ("{goal: Go, expect: {calls: [{set_speed: {value: {contains: a}}}]}}", "contains cannot apply"),
        ("{goal: Go, expect: {calls: [{set_mode: {value: {matches: '('}}}]}}", "regular expression"),
        ("{goal: Go, expect: {calls: [{set_mode: {value: {one_of: slow}}}]}}", "must be a list"),
        ("{goal: Go, expect: {forbidden: [jump]}}", "not a skill"),
        ("{goal: Go, expect: {forbidden: [{set_speed: {}, min_delay: 1}]}}", "only under calls"),
        ("{goal: Go, expect: {allowed: [set_speed]}}", "without strict"),
        ("{goal: Go, expect: {any_of: [{calls: [jump]}]}}", "not a skill"),
        ("{goal: Go, expect: {status: failed, any_of: [declined]}}", "both beside any_of and inside"),
    ],
)
def test_load_suite_invalid_case_reports_the_line_and_cause(tmp_path, case, expected_text):
    with pytest.raises(InvalidError, match=expected_text) as raised:
        load_suite(write_suite(tmp_path, f"manifest: r80\ncases:\n  - goal: Stop\n  - {case}\n"))
    assert raised.value.diagnostics[0].line == 4


@pytest.mark.parametrize("text", ["", "cases: []", "[1]", "cases: [Go]"])
def test_load_suite_without_cases_or_manifest_is_rejected(tmp_path, text):
    with pytest.raises(InvalidError, match=r"suite\.yaml"):
        load_suite(write_suite(tmp_path, text))


def test_bundled_schema_equals_built_schema_and_accepts_the_suites():
    schema = json.loads((get_bundled_directory("schemas") / "suite.schema.json").read_text())
    assert schema == build_file_schema(SuiteFile, "suite")
    for path in get_bundled_directory("benchmarks").glob("suites/dev/*.yaml"):
        jsonschema.validate(read_document(path), schema)
