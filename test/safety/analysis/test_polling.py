"""Calls that a reactive node polls, and those that appear to be polled but would run once."""

import pytest

SERVICES = """
  - {name: is_clear, interface: {type: service, name: /is_clear}, output_schema: {free: boolean}, repeatable: false}
  - {name: is_dry, interface: {type: service, name: /is_dry}, output_schema: {level: number}, timeout: 1}
  - {name: is_calm, interface: {type: service, name: /is_calm}, input_schema: {at: optional_string}, timeout: 1}
  - {name: is_level, interface: {type: service, name: /is_level}, resources: base, timeout: 1}
  - {name: is_stowed, interface: {type: service, name: /is_stowed}, preconditions: not boom_out, timeout: 1}
  - {name: latch, interface: {type: service, name: /latch}, effects: {boom_out: false}, timeout: 1}
"""


@pytest.fixture
def find_polling_diagnostics(validate_yaml, load_sprayer):
    def find_polling_diagnostics(node, **library):
        report = validate_yaml(f"timeout: {{seconds: 60, do: {{{node}}}}}", load_sprayer(SERVICES), **library)
        return [(item.severity, item.message.split()[0]) for item in report.diagnostics if item.code == "not_rechecked"]

    return find_polling_diagnostics


@pytest.mark.parametrize("kind", ["reactive_sequence", "reactive_fallback"])
@pytest.mark.parametrize(
    ("child", "expected"),
    [
        ("is_clear: ", [("error", "is_clear")]),
        ("invert: {is_clear: }", [("error", "is_clear")]),
        ("query: ", [("error", "is_clear")]),
        ("sequence: [{is_clear: , as: way}, check: $way.free]", [("error", "is_clear")]),
        ("sequence: [is_clear: , fold: ]", [("error", "is_clear")]),
        ("fallback: [check: tank > 5, is_clear: ]", [("error", "is_clear")]),
        ("sequence: [check: tank > 5, is_clear: , fold: ]", [("warning", "is_clear")]),
        ("optional: {is_clear: }", [("warning", "is_clear")]),
        ("latch: ", [("warning", "latch")]),
        ("sequence: [fold: , unfold: ]", [("warning", "fold")]),
        ("check: tank > 5", []),
        ("fallback: [check: tank > 5, refill: ]", []),
        ("fallback: [check: tank > 5, optional: {is_clear: }]", []),
    ],
)
def test_call_in_earlier_child_is_reported_by_position_and_effects(find_polling_diagnostics, kind, child, expected):
    assert find_polling_diagnostics(f"{kind}: [{{{child}}}, note: ]", query="is_clear: ") == expected


def test_query_in_last_child_is_accepted(find_polling_diagnostics):
    assert find_polling_diagnostics("reactive_sequence: [check: tank > 5, is_clear: ]") == []


@pytest.mark.parametrize(("node", "expected"), [("fold: ", [("error", "The")]), ("check: tank > 5", [])])
def test_every_tick_is_accepted_only_on_condition(find_polling_diagnostics, node, expected):
    assert find_polling_diagnostics(f"reactive_sequence: [{{{node}, every_tick: true}}, note: ]") == expected


@pytest.mark.parametrize(
    ("children", "expected"),
    [
        ("is_dry: , note: ", []),
        ("{is_dry: , every_tick: true}, note: ", []),
        ("invert: {is_dry: }, query: , note: ", []),
        ("sequence: [{is_dry: , as: soil}, check: soil.level > 1, is_calm: ], note: ", []),
        ("is_calm: {at: $seen.plant_id}, note: ", []),
        ("is_calm: {at: $seen.plant_id}, sequence: [{look: , as: seen}, note: ]", ["unbounded"]),
        ("fallback: [is_dry: , is_calm: ], note: ", ["unbounded"]),
        ("is_level: , drive: {to: pond}", ["resource_conflict"]),
        ("is_stowed: , note: ", []),
        ("is_stowed: , unfold: ", ["precondition_unmet"]),
        ("sequence: [let: {level: '${tank}'}, check: level > 5], note: ", ["not_rechecked"]),
    ],
)
def test_polled_call_is_checked_while_later_children_run(find_errors, load_sprayer, children, expected):
    steps = f"- {{look: , as: seen}}\n- reactive_sequence: [{children}]"
    assert find_errors(steps, load_sprayer(SERVICES), query="is_calm: ") == expected


def test_later_call_of_a_polled_skill_may_wait_for_a_poll(validate_yaml, load_sprayer):
    manifest = load_sprayer(SERVICES)
    durations = [
        validate_yaml(f"reactive_sequence: [is_dry: , {name}: ]", manifest).max_duration
        for name in ("is_calm", "is_dry")
    ]
    assert durations == [3, 4]


def test_polled_call_can_preempt_a_later_child(find_errors, load_sprayer):
    work = "sequence: [let: {busy: true}, wait: 5, let: {busy: false}]"
    steps = f"""- let: {{busy: false}}\n- optional: {{KIND: [is_dry: , {work}]}}
- if: {{condition: busy, then: {{spray: }}}}"""
    assert find_errors(steps.replace("KIND", "sequence"), load_sprayer(SERVICES)) == []
    assert find_errors(steps.replace("KIND", "reactive_sequence"), load_sprayer(SERVICES)) == ["precondition_unmet"]
