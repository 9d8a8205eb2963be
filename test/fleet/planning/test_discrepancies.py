"""A faithful decomposition passes, and one that drops, changes or adds a robot, name or number is reported."""

import pytest

from bt_agent.fleet.planning.discrepancies import find_discrepancies, find_ignored_clauses
from bt_agent.fleet.planning.examples import build_examples
from bt_agent.fleet.planning.notation import parse_decomposition

# A mission, a faithful decomposition, then unfaithful ones. A slash separates lines; the default assignee is "anyone".
CASES = [
    ("Go to the yard and the shed", "Go to the yard/Go to the shed", "Go to the yard"),
    ("Go to the yard", "Go to the yard", "Go to the shed", "alpha: Go to the yard"),
    ("Honk", "Honk", "Honk/Go to the shed", "Honk/Unload"),
    ("Set the speed to 2.5", "Set the speed to 2.5", "Set the speed to 0.2", "Set the speed to -2.5", "Set the speed"),
    ("alpha and beta go to the yard", "alpha, beta: Go to the yard", "alpha: Go to the yard"),
    ("alpha honks, and beta goes to the yard", "alpha: Honk/beta: Go to the yard", "beta: Honk/alpha: Go to the yard"),
    ("Send alpha to the yard and Cart 3 to the gate", "alpha: Go to the yard/cart_3: Go to the gate", "Go to the yard"),
    ("alpha, honk", "alpha: Honk", "Honk", "everyone: Honk"),
    ("Everyone except beta honks", "everyone except beta: Honk", "everyone: Honk"),
    ("beta loads; the others honk", "beta: Load/everyone except beta: Honk", "Load/everyone: Honk"),
    ("Send 2 robots to the yard", "Go to the yard/Go to the yard", "Go to the yard"),
    ("If loaded, alpha honks", "alpha: If loaded, honk", "alpha: Honk"),
    ("Honk. Never cross the yard.", "Honk, never cross the yard", "Honk"),
    ("Before alpha honks, have beta drive", "beta: Drive/then/alpha: Honk", "alpha: Drive/then/beta: Honk"),
    ("alpha lädt, dann wartet beta 5 s", "alpha: lädt/then/beta: warte 5 s", "alpha: lädt/then/beta: warte"),
    ("alpha鸣笛，beta等待5秒", "alpha: 鸣笛/beta: 等待5秒", "alpha: 鸣笛", "beta: 鸣笛/alpha: 等待5秒"),
]


def parse_tasks(decomposition):
    lines = (line if ":" in line or line == "then" else f"anyone: {line}" for line in decomposition.split("/"))
    return parse_decomposition("\n".join(lines)).tasks


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_find_discrepancies_passes_only_the_faithful_decomposition(create_robots, case):
    (goal, faithful, *unfaithful), robots = case, create_robots(alpha={}, beta={}, cart_3={})
    assert find_discrepancies(goal, parse_tasks(faithful), robots) == []
    assert [text for text in unfaithful if not find_discrepancies(goal, parse_tasks(text), robots)] == []


def test_find_discrepancies_treats_an_alias_as_its_member(create_robots):
    robots = create_robots(alpha={"manifest": "household"})
    assert find_discrepancies("Close the trash can", parse_tasks("Close the bin"), robots) == []
    assert find_discrepancies("Close the trash can", parse_tasks("Close the fridge"), robots) == [
        'No task mentions "bin".',
        'The mission does not mention "fridge".',
    ]


def test_find_ignored_clauses_lists_unserved_clauses_unless_tasks_are_translated():
    assert find_ignored_clauses("Honk, and wash the windows", parse_tasks("Honk")) == ["and wash the windows"]
    assert find_ignored_clauses("Hupen, bitte", parse_tasks("Honk")) == []


@pytest.mark.parametrize("manifest", ["household", "nav2", "r80", "service", "tabletop", "turtlesim"])
@pytest.mark.parametrize("names", [["solo"], ["left", "cart_2"]])
def test_examples_use_own_robots_and_have_no_discrepancies(create_robots, manifest, names):
    robots = create_robots(**{name: {"manifest": manifest} for name in names})
    tasks_by_goal = {goal: parse_decomposition(answer).tasks for goal, answer in build_examples(robots).items()}
    assert {name for tasks in tasks_by_goal.values() for task in tasks for name in task.names} == set(names)
    assert [goal for goal, tasks in tasks_by_goal.items() if tasks and find_discrepancies(goal, tasks, robots)] == []
