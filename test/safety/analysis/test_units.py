"""Units survive `let`, loops, lists, objects, library calls, comparisons and effects."""

import pytest

from bt_agent.diagnostics import InvalidError
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import parse_manifest

MANIFEST_TEMPLATE = """
state:
  height: {type: number, units: m, initial: 0}
skills:
  - name: measure
    interface: {type: service, name: /measure}
    output_schema:
      gap: {type: number, units: UNITS}
      gaps: {type: list, items: {type: number, units: UNITS}, max_items: 3}
      width: {type: number, units: m}
    effects: EFFECTS
  - name: forward
    interface: {type: action, name: /forward}
    input_schema: {distance: {type: number, units: m, min: 0, max: 5}}
  - name: follow
    interface: {type: action, name: /follow}
    input_schema: {goal: optional_pose, legs: {type: list, items: {type: number, units: m}, default: []}}
"""
LIBRARY = {
    "advance": "{inputs: {d: number}, root: {forward: {distance: $d}}}",
    "advance_nested": "{inputs: {d: number}, root: {advance: {d: $d}}}",
    "advance_copy": "{inputs: {d: number}, root: {sequence: [{let: {e: $d}}, {forward: {distance: $e}}]}}",
    "advance_rebound": "{inputs: {d: number}, root: {sequence: [{forward: {distance: $d}}, {let: {d: 1}}]}}",
    "advance_all": "{inputs: {ds: {type: list, items: number}}, root: {follow: {legs: $ds}}}",
    "advance_field": "{inputs: {o: object}, root: {forward: {distance: $o.d}}}",
    "identity": "{inputs: {d: number}, outputs: {d: $d}, root: {wait: 0}}",
    "get_gap": "{outputs: {d: number}, root: {measure: {}, as: {gap: d}}}",
    "get_copy": "{outputs: {d: $d}, root: {sequence: [{measure: {}, as: r}, {let: {d: $r.gap}}]}}",
}
FORWARD = "{forward: {distance: $d}}"
# Each follows `measure` bound as `r`, and carries `$r.gap` or `$r.gaps` to a use in metres.
DATA_PATHS = [
    "{let: {d: $r.gap}}, FORWARD",
    "{let: {a: $r}}, {let: {b: $a.gap}}, {let: {d: $b}}, FORWARD",
    "{let: {o: {d: $r.gap, label: x}}}, {forward: {distance: $o.d}}",
    "{let: {p: {x: $r.gap, y: 0}}}, {follow: {goal: $p}}",
    "{let: {legs: [1, $r.width, $r.gap]}}, {follow: {legs: $legs}}",
    "{let: {legs: [$r.gap]}}, {for_each: {item: d, in: $legs, do: FORWARD}}",
    "{for_each: {item: g, in: $r.gaps, do: {sequence: [{let: {d: $g}}, FORWARD]}}}",
    "{for_each: {item: g, in: [1, $r.gap], do: {sequence: [{let: {d: $g}}, FORWARD]}}}",
    "{for_each: {item: d, in: $r.gaps, do: {sequence: [FORWARD, {let: {d: 1}}]}}}",
    "{for_each: {item: d, in: [1], do: {sequence: [{let: {d: $r.gap}}, FORWARD]}}}",
    "{let: {d: 1}}, {repeat: {times: 2, do: {sequence: [FORWARD, {let: {d: $r.gap}}]}}}",
    "{let: {a: 1, d: 1}}, {repeat: {times: 3, do: {sequence: [FORWARD, {let: {d: $a}}, {let: {a: $r.gap}}]}}}",
    "{advance: {d: $r.gap}}",
    "{advance_nested: {d: $r.gap}}",
    "{advance_copy: {d: $r.width}}, {advance_copy: {d: $r.gap}}",
    "{advance_rebound: {d: $r.gap}}",
    "{advance_all: {ds: $r.gaps}}",
    "{advance_field: {o: {d: $r.gap}}}",
    "{identity: {d: $r.gap}, as: {d: d}}, FORWARD",
    "{get_gap: {}, as: {d: d}}, FORWARD",
    "{get_copy: {}, as: {d: d}}, FORWARD",
    "{check: $r.gap < height}",
    "{check: $r.gap == $r.width}",
    "{check: height in $r.gaps}",
    "{let: {d: 1}}, {let: {d: $r.gap}}, {check: $d < height}",
]


def load_with_units(units, effects="{}"):
    return parse_manifest(
        parse_document(MANIFEST_TEMPLATE.replace("UNITS", units).replace("EFFECTS", effects)), "bench.yaml"
    )


def build_tree(children):
    return f"sequence: [{{measure: {{}}, as: r}}, {children.replace('FORWARD', FORWARD)}]"


def get_codes(report):
    return [diagnostic.code for diagnostic in report.diagnostics]


@pytest.mark.parametrize("children", DATA_PATHS)
def test_units_through_data_path_must_convert_to_their_use(validate_yaml, children):
    assert get_codes(validate_yaml(build_tree(children), load_with_units("s"), **LIBRARY)) == ["wrong_type"]
    assert get_codes(validate_yaml(build_tree(children), load_with_units("metres"), **LIBRARY)) == []
    assert get_codes(validate_yaml(build_tree(children), load_with_units("cm"), **LIBRARY)) == []


def test_unit_mismatch_through_let_is_reported_at_the_use(validate_yaml):
    (error,) = validate_yaml(build_tree("{let: {d: $r.gap}}, FORWARD"), load_with_units("s")).diagnostics
    assert error.path == "sequence[2].forward.distance"
    assert error.message == "$d, given as distance, is in s, which does not convert to m."


@pytest.mark.parametrize(
    "children",
    [
        "{let: {d: $r.gap}}, {let: {d: $r.width}}, FORWARD",
        "{let: {a: $r.gap}}, {let: {a: $r.width}}, {let: {d: $a}}, FORWARD, {check: $a < height}",
        "{let: {d: $r.gap}}, {let: {d: $r.width}}, {advance: {d: $d}}",
        "{identity: {d: $r.gap}, as: unused}, {identity: {d: $r.width}, as: {d: d}}, FORWARD",
    ],
)
def test_units_of_a_replaced_value_are_ignored(validate_yaml, children):
    assert get_codes(validate_yaml(build_tree(children), load_with_units("s"), **LIBRARY)) == []


@pytest.mark.parametrize(
    "root",
    [
        "{sequence: [{let: {d: $gap}}, FORWARD]}",
        "{for_each: {item: d, in: [$gap], do: FORWARD}}",
        "{advance: {d: $gap}}",
        "{sequence: [{let: {d: $gap}}, {check: $d < height}]}",
    ],
)
def test_input_with_a_known_value_keeps_its_units(validate_yaml, root):
    text = f"{{inputs: {{gap: {{type: number, units: s}}}}, root: {root.replace('FORWARD', FORWARD)}}}"
    assert get_codes(validate_yaml(text, load_with_units("s"), inputs={"gap": 4}, **LIBRARY)) == ["wrong_type"]


def test_effect_with_inconvertible_units_is_rejected_on_load():
    load_with_units("m", effects="{height: $gap}")
    with pytest.raises(InvalidError) as raised:
        load_with_units("s", effects="{height: $gap}")
    assert get_codes(raised.value) == ["wrong_type"]
