"""Completed plans, run in the simulators."""

import random
from pathlib import Path

import pytest

from bt_agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.manifest.loader import load_manifest, parse_manifest
from bt_agent.planning.completion import complete_plan
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.library import load_library
from bt_agent.tree.nodes import Call, Retry
from bt_agent.tree.tree import Tree

DRONE = """
types: {site: [base, field, lake]}
state:
  at: {type: site, initial: base}
  flying: {type: boolean, initial: false}
  carrying: {type: boolean, initial: false}
  full: {type: boolean, initial: false}
  sampled: {type: boolean, per: site, initial: false}
  lit: {type: boolean, per: site, initial: {base: true, field: false, lake: false}}
capabilities: [{id: speed, type: number, min: 0, max: 9, max_delta: 5, initial: 0, topic: /speed}]
rules: [{always: at != 'lake' or speed <= 2}]
skills:
  - {name: take_off, preconditions: not flying, effects: {flying: true}, interface: &i {type: action, name: /do}}
  - {name: land, preconditions: flying, effects: {flying: false}, interface: *i}
  - {name: fly, input_schema: {to: site}, preconditions: flying, effects: {at: $to}, interface: *i}
  - {name: climb, input_schema: {metres: number}, preconditions: flying, interface: *i}
  - {name: grab, input_schema: {what: string}, preconditions: not carrying, effects: {carrying: true}, interface: *i}
  - {name: drop, preconditions: carrying, effects: {carrying: false}, interface: *i}
  - {name: light, input_schema: {it: site}, preconditions: "not lit[$it]", effects: {"lit[$it]": true}, interface: *i}
  - {name: empty, preconditions: at == 'base', effects: {full: false}, interface: *i}
  - name: sample
    input_schema: {it: site}
    preconditions: [at == $it, not full]
    effects: {full: true, "sampled[$it]": true}
    interface: *i
"""
MANIFESTS = {name: load_manifest(name) for name in ("household", "tabletop", "r80")}
MANIFESTS["drone"] = parse_manifest(parse_document(DRONE))
CLOSED_DOORS = {"open.fridge": False, "open.dumpster": False}


def parse_steps(steps):
    return parse_tree(parse_document(f"sequence: [{steps}]")).root


def complete_steps(robot, steps, state=None):
    manifest = MANIFESTS[robot]
    start = manifest.get_initial_state() | manifest.validate_state(state or {})
    return complete_plan(parse_steps(steps), manifest, load_library(manifest), start).root


def run_steps(robot, steps, state=None, **options):
    with Agent(MANIFESTS[robot], state=state, **options) as agent:
        result = agent.run_tree(Tree(complete_steps(robot, steps, state)))
    return result.status, ", ".join(" ".join(map(str, (call.skill, *call.args.values()))) for call in result.calls)


@pytest.mark.parametrize(
    ("robot", "steps", "state", "calls"),
    [
        (
            "household",
            "pick: {object: soda}, place: {location: dining table}",
            CLOSED_DOORS,
            "navigate fridge, open fridge, detect soda, pick soda, navigate table, place table",
        ),
        (
            "household",
            "navigate: {location: desk}, pick: {object: waste}, place: {location: dumpster}",
            CLOSED_DOORS,
            (
                "navigate dumpster, open dumpster, navigate desk, detect waste, pick waste, navigate dumpster, "
                "place dumpster"
            ),
        ),
        (
            "household",
            "for_each: {item: it, in: [bread, soda], do: {sequence: [pick: {object: $it}, place: {location: desk}]}}",
            None,
            (
                "navigate pantry, detect bread, pick bread, navigate desk, place desk, "
                "navigate fridge, detect soda, pick soda, navigate desk, place desk"
            ),
        ),
        (
            "household",
            "collect: {item: waste, source: desk}, place: {location: desk}",
            None,
            "navigate desk, detect waste desk, pick waste desk, place desk",
        ),
        ("household", "if: {condition: battery < 50, then: {charge: {}}}", {"battery": 40}, "navigate charger, charge"),
        ("household", "achieve: holding == 'bread'", None, "navigate pantry, detect bread, pick bread"),
        ("r80", "set_speed: {value: 0.8}", None, "set_speed 0.3, set_speed 0.6, set_speed 0.8"),
        ("r80", "set_speed: {value: 0.4}", {"set_speed": 0.1}, "set_speed 0.4"),
        (
            "r80",
            "repeat: {times: 2, do: {sequence: [set_speed: {value: 0.1}, set_speed: {value: 0.5}]}}",
            None,
            "set_speed 0.1, set_speed 0.4, set_speed 0.5, set_speed 0.4, set_speed 0.1, set_speed 0.4, set_speed 0.5",
        ),
        ("drone", "fly: {to: lake}", {"speed": 9}, "take_off, speed 7.0, speed 2, fly lake"),
        ("drone", "light: {it: base}, light: {it: lake}", None, "light lake"),
        (
            "drone",
            "sample: {it: field}, sample: {it: lake}",
            None,
            "take_off, fly field, sample field, fly base, empty, fly lake, sample lake",
        ),
    ],
)
def test_completion_with_unmet_requirements_adds_prerequisites_and_ramps(robot, steps, state, calls):
    assert run_steps(robot, steps, state) == ("succeeded", calls)


@pytest.mark.parametrize(
    ("robot", "steps"),
    [
        ("r80", "set_speed: {value: 2.5}"),
        ("household", "pick: {object: soda}, pick: {object: bread}"),
        ("household", "pick: {object: waste}"),
        ("household", "place: {location: table}"),
        ("household", "navigate: {location: garage}"),
        ("drone", "land: {}"),
        ("drone", "grab: {what: box}, grab: {what: bag}"),
        ("drone", "speed: {value: 5}, fly: {to: lake}"),
        ("drone", "fly: {to: lake}, speed: {value: 5}"),
        ("tabletop", "detect_object: {label: cup}, detect_object: {label: book}, pick: {}"),
    ],
)
def test_completion_requiring_choice_or_goal_change_leaves_plan_invalid(robot, steps):
    assert run_steps(robot, steps) == ("rejected", "")


def test_written_lookup_keeps_its_position_and_is_connected():
    steps = "detect_object: {label: apple}, pick: {}, detect_object: {label: laptop}, place: {relation: behind}"
    status, calls = run_steps("tabletop", steps)
    assert status == "succeeded"
    assert [call.split()[:2] for call in calls.split(", ")] == [
        ["detect_object", "apple"],
        ["pick", "green_apple"],
        ["detect_object", "laptop"],
        ["place", "silver_laptop"],
    ]


def test_added_lookups_run_before_any_motion():
    status, calls = run_steps(
        "tabletop", "pick: {object_id: apple}, place: {reference_object_id: laptop, relation: behind}"
    )
    assert status == "succeeded"
    assert [call.split()[:2] for call in calls.split(", ")][:2] == [
        ["detect_object", "apple"],
        ["detect_object", "laptop"],
    ]
    assert "pick green_apple" in calls
    assert "place silver_laptop" in calls


def test_lookup_in_any_fallback_branch_binds_the_result():
    status, calls = run_steps(
        "tabletop", "fallback: [detect_object: {label: kiwi}, detect_object: {label: apple}], pick: {}"
    )
    assert status == "succeeded"
    assert "pick green_apple" in calls


def test_grasp_retry_after_failure_repeats_the_lookup():
    status, calls = run_steps("tabletop", "pick: {object_id: apple}", fail={"pick": 2})
    assert (status, [call.split()[0] for call in calls.split(", ")]) == ("succeeded", ["detect_object", "pick"] * 3)


def test_recovery_with_mixed_calls_retries_only_repeatable_ones():
    root = complete_steps("drone", "fly: {to: field}, climb: {metres: 2}, grab: {what: box}, speed: {value: 1}")
    assert [node.do.target for node in root.walk_subtree() if isinstance(node, Retry)] == ["fly"]
    steps = "retry: {times: 1, do: {navigate: {location: desk}}}"
    assert complete_steps("household", steps) == parse_steps(steps)


def test_library_call_gets_prerequisites_and_propagates_effects():
    manifest = MANIFESTS["drone"]
    library = {"tour": parse_tree({"inputs": {"to": "site"}, "root": {"sequence": [{"fly": {"to": "$to"}}]}})}
    root = complete_plan(
        parse_steps("tour: {to: field}, sample: {it: field}"), manifest, library, manifest.get_initial_state()
    ).root
    assert [node.key for node in root.children] == ["take_off", "tour", "sample"]


def test_recovery_over_max_calls_adds_no_retry():
    manifest = parse_manifest(parse_document(DRONE + "limits: {max_calls: 2}"))
    root = complete_plan(parse_steps("fly: {to: field}"), manifest, {}, manifest.get_initial_state()).root
    assert [node.key for node in root.children] == ["take_off", "fly"]


def test_completion_of_generated_plans_keeps_written_calls_and_justifies_added_ones():
    rng = random.Random(4)
    locations, items = ["table", "fridge", "dumpster", "moon"], ["soda", "waste", "bread"]

    def generate_step(depth):
        if depth and rng.random() < 0.4:
            inner = f"[{generate_step(depth - 1)}, {generate_step(depth - 1)}]"
            forms = [
                "fallback: %s",
                "parallel: %s",
                "repeat: {times: 2, do: {sequence: %s}}",
                "optional: {sequence: %s}",
            ]
            return f"{{{rng.choice(forms) % inner}}}"
        skill = rng.choice(["navigate", "pick", "place", "open", "close", "detect"])
        args = f"object: {rng.choice(items)}" if skill in {"pick", "detect"} else f"location: {rng.choice(locations)}"
        return f"{{{skill}: {{{args}}}}}"

    for _ in range(25):
        steps = ", ".join(generate_step(2) for _ in range(rng.randint(1, 3)))
        written_calls, completed_calls = (
            [node for node in root.walk_subtree() if isinstance(node, Call)]
            for root in (parse_steps(steps), complete_steps("household", steps, CLOSED_DOORS))
        )
        assert [call for call in completed_calls if not call.why] == written_calls


def test_fallback_with_occupied_destination_skips_to_next_alternative():
    manifest = load_manifest(Path(__file__).parents[3] / "benchmarks/suites/manifests/forklift.yaml")
    drops = "{drop_pallet: {destination: rack_a}}, {drop_pallet: {destination: rack_b}}"
    plan = parse_steps(f"lift_pallet: {{source: receiving}}, fallback: [{drops}]")
    with Agent(manifest) as agent:
        result = agent.run_tree(Tree(complete_plan(plan, manifest, {}, manifest.get_initial_state()).root))
    pallets = [(call.skill, *call.args.values()) for call in result.calls if call.skill != "drive"]
    assert pallets == [("lift_pallet", "receiving"), ("drop_pallet", "rack_b")]


@pytest.mark.parametrize("location", ["receiving", "rack_a"])
def test_drop_without_load_adds_no_lift(location):
    manifest = load_manifest(Path(__file__).parents[3] / "benchmarks/suites/manifests/forklift.yaml")
    root = complete_plan(
        parse_steps(f"drop_pallet: {{destination: {location}}}"), manifest, {}, manifest.get_initial_state()
    ).root
    assert "lift_pallet" not in {node.key for node in root.walk_subtree()}
