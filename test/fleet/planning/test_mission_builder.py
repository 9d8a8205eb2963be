"""Building a mission's trees and standbys from a mission file."""

import pytest

from bt_agent.diagnostics import AgentError, InvalidError
from bt_agent.fleet.coordination.idempotence import find_restart_hazard, find_restart_hazard_if_lost
from bt_agent.fleet.mission import load_outline
from bt_agent.fleet.planning.mission_builder import build_mission
from bt_agent.fleet.transport.messages import AttemptResult, ReportedCall

DRIVE = {"drive": {"to": "yard"}}


@pytest.fixture
def build_from_yaml(tmp_path, create_robots):
    def build_from_yaml(text, reassign=True):
        (tmp_path / "mission.yaml").write_text(text)
        robots = create_robots(alpha={}, beta={}, other={"manifest": "r80"})
        return build_mission(load_outline(tmp_path / "mission.yaml"), robots, None, 5, reassign)

    return build_from_yaml


def test_build_mission_allocates_capable_robots_and_standbys_only_for_unnamed_parts(build_from_yaml, tmp_path):
    (tmp_path / "honk.yaml").write_text("honk: {}")
    text = """parts:
      - {name: a, tree: {set_mode: {value: slow}}}
      - {name: b, robot: alpha, tree: honk.yaml}
      - {name: c, tree: {drive: {to: yard}}}
    """
    assert [part.robots for part in build_from_yaml(text).parts] == [["other"], ["alpha"], ["beta", "alpha"]]
    assert build_from_yaml(text, reassign=False).parts[2].robots == ["beta"]


def test_parts_of_one_robot_are_chained_without_standby(create_mission):
    trees = {"a": {"load": {}}, "b": DRIVE, "c": {"unload": {}}}
    mission = create_mission(**{name: {"robot": "alpha", "tree": tree} for name, tree in trees.items()})
    assert [(part.after, part.robots) for part in mission.parts] == [
        ([], ["alpha"]),
        (["a"], ["alpha"]),
        (["b"], ["alpha"]),
    ]


def test_part_that_depends_on_robot_state_has_no_standby(create_mission, create_robots):
    mission = create_mission(create_robots(alpha={"loaded": True}, beta={"loaded": True}), a={"tree": {"unload": {}}})
    assert mission.parts[0].robots == ["alpha"]


@pytest.mark.parametrize(
    ("part", "expected_error"),
    [
        ("{name: a, tree: {honk: {}}}", "Two parts are named a"),
        ("{name: b, goal: ' '}", "a goal or a tree"),
        ('{name: b, tree: "a\\0b"}', "There is no file"),
        ("{name: b, tree: {honk: {}}, after: [b]}", "b is not an earlier part"),
        ("{name: b, tree: {honk: {}}, robto: alpha}", "did you mean robot"),
        ("{name: b, robot: beta, tree: {unload: {}}}", "Part b, on beta"),
        ("{name: b, robot: beta, tree: {honk: {}}, standby: [other]}", "its standby other"),
    ],
)
def test_mission_file_with_invalid_part_reports_its_line(build_from_yaml, part, expected_error):
    with pytest.raises(InvalidError, match=f"mission.yaml:3: .*{expected_error}"):
        build_from_yaml(f"parts:\n- {{name: a, tree: {{honk: {{}}}}}}\n- {part}")


def test_mission_file_with_unknown_robot_suggests_a_name(build_from_yaml):
    with pytest.raises(AgentError, match="did you mean alpha"):
        build_from_yaml("parts: [{name: a, robot: alpa, tree: {honk: {}}}]")


NEXT_STOP = "${'shed' if at == 'yard' else 'yard'}"


@pytest.mark.parametrize(
    ("tree", "is_restartable"),
    [
        ({"drive": {"to": NEXT_STOP}}, False),
        ({"sequence": [{"let": {"stop": NEXT_STOP}}, {"drive": {"to": "$stop"}}]}, False),
        ({"for_each": {"item": "stop", "in": ["yard", "shed"], "do": {"drive": {"to": "$stop"}}}}, True),
    ],
)
def test_motion_with_target_computed_from_state_is_not_restartable(create_mission, create_robots, tree, is_restartable):
    robots = create_robots(alpha={})
    (part,), robot_type = create_mission(robots, a={"tree": tree}).parts, robots["alpha"].robot_type
    calls = [ReportedCall(skill="drive", args={"to": "yard"}, outcome="failed")]
    result = AttemptResult(status="failed", message="It failed.", calls=calls)
    assert (find_restart_hazard(result, part, robot_type) is None) == is_restartable
    assert (find_restart_hazard_if_lost(part, robot_type) is None) == is_restartable


@pytest.mark.parametrize(
    ("manifest", "tree", "is_idempotent"),
    [
        ("household", {"sequence": [{"navigate": {"location": "desk"}}, {"detect": {"object": "waste"}}]}, True),
        ("tabletop", {"navigate_to": {"location": "table"}}, True),
        ("household", {"achieve": "holding == 'bread'"}, False),
        ("household", {"achieve": "not open['fridge']"}, False),
        ("tabletop", {"detect_object": {"label": "cup"}}, True),
        ("tabletop", {"stop": {}}, False),
        ("r80", {"set_speed": {"value": 0.1}}, False),
    ],
)
def test_lost_part_is_restartable_only_if_idempotent_or_repeatable(
    create_mission, create_robots, manifest, tree, is_idempotent
):
    robots = create_robots(alpha={"manifest": manifest})
    for repeatable in (False, True):
        (part,) = create_mission(robots, a={"tree": tree, "repeatable": repeatable}).parts
        assert (find_restart_hazard_if_lost(part, robots["alpha"].robot_type) is None) == (is_idempotent or repeatable)
