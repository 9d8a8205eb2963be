"""The checks of a skill's `examples`."""

import pytest

from bt_agent import InvalidError, load_manifest

MANIFEST = """types: {bed: [roses]}
skills:
  - name: water
    input_schema: {bed: bed, amount: {type: number, units: ml, max: 500}}
    interface: {type: action, name: /water, encoding: json}
    examples:
      - Water something
      - EXAMPLE
"""


@pytest.fixture
def load_example(tmp_path):
    def load_example(text):
        (path := tmp_path / "garden.yaml").write_text(MANIFEST.replace("EXAMPLE", text))
        return load_manifest(path).skills["water"].examples[1]

    return load_example


def test_example_with_other_units_loads(load_example):
    assert load_example("{goal: Water, inputs: {bed: roses, amount: 0.2 l}}").inputs["amount"] == "0.2 l"


@pytest.mark.parametrize(
    ("text", "code", "path"),
    [
        ("{goal: Water, inputs: {bed: rose, amount: 1}}", "out_of_range", "inputs.bed"),
        ("{goal: Water, inputs: {bed: roses, amount: 2 l}}", "out_of_range", "inputs.amount"),
        ("{goal: Water, inputs: {bed: roses, amount: true}}", "wrong_type", "inputs.amount"),
        ("{goal: Water, inputs: {bed: roses, amount: 1, speed: 1}}", "unknown_argument", "inputs.speed"),
        ("{goal: Water, inputs: {bed: roses}}", "missing_argument", "inputs"),
        ("{goal: ' '}", "syntax", "goal"),
    ],
)
def test_invalid_example_reports_file_line_and_cause(load_example, text, code, path):
    with pytest.raises(InvalidError) as raised:
        load_example(text)
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.code, diagnostic.line) == (code, 8)
    assert diagnostic.file.endswith("garden.yaml") and diagnostic.path.endswith(path)
