"""Remembered goals."""

import random
import sqlite3
import threading
from contextlib import closing

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent.manifest.loader import parse_manifest
from bt_agent.planning import memory
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.planning.memory import GoalMemory
from bt_agent.planning.plan import PlanRequest
from bt_agent.planning.planner import Planner
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.nodes import Call
from test.support.mutation import CASE_COUNT, damage_bytes


@pytest.fixture
def goal_memory(porter_manifest):
    return GoalMemory(FunctionRegistry(porter_manifest, {}))


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_goal_needs_no_model_only_after_confirmed_outcome(porter_manifest, plan_with_endpoint, is_confirmed):
    planner, records = Planner(porter_manifest, {}, FakeListChatModel(responses=[])), []
    plan = plan_with_endpoint("Speed up to 0.5", "set_speed(0.5)")
    planner.record_outcome("Speed up to 0.5", plan, True)
    planner.record_outcome("Speed up to 0.5", plan, is_confirmed)
    assert plan_with_endpoint(" Speed  up to 0.5", "set_speed(0.5)", records=records).tree
    assert bool(records) is not is_confirmed


def test_remembered_answer_is_completed_from_current_state(porter_manifest, goal_memory):
    goal_memory.store_answer("Speed up", "set_speed(0.5)")
    planner = Planner(porter_manifest, {}, FakeListChatModel(responses=[]))
    for speed, expected in ((0, [0.3, 0.5]), (0.4, [0.5])):
        request = PlanRequest("Speed up", porter_manifest.get_initial_state() | {"set_speed": speed})
        root = planner.plan_goal(request, pytest.fail, threading.Event()).tree.root
        assert [node.args["value"] for node in root.walk_subtree() if isinstance(node, Call)] == expected


@pytest.mark.parametrize("answer", ["set_speed(5)", "go(", '{"status": "EXECUTE", "steps": [{"code": "go("}]}'])
def test_invalid_remembered_answer_is_replaced_by_the_model(plan_with_endpoint, goal_memory, answer):
    goal_memory.store_answer("Ring the bell", answer)
    assert plan_with_endpoint("Ring the bell", "chime()").answer == "chime()"


@pytest.mark.parametrize("context", [{"dialogue": (("Where?", "lobby"),)}, {"observations": ("It is dark.",)}])
def test_request_with_context_is_neither_recalled_nor_reusable(plan_with_endpoint, goal_memory, context):
    goal_memory.store_answer("Go there", 'go("ward_a")')
    plan = plan_with_endpoint("Go there", 'go("lobby")', **context)
    assert ("lobby" in plan.spoken_response, plan.answer) == (True, "")


def test_similar_goal_is_an_example_and_not_a_plan(plan_with_endpoint, goal_memory):
    goal_memory.store_answer("Dispense 2 pills now", "dispense(2)")
    records = []
    assert plan_with_endpoint("Dispense 3 pills now", "dispense(3)", records=records).answer == "dispense(3)"
    assert records[0]["messages"][-3]["content"] == "Dispense 2 pills now"
    assert goal_memory.find_similar_goal("Ring the bell now") is None


def test_answer_does_not_apply_to_other_manifest_or_other_units(porter_manifest):
    def create_memory(units, description=""):
        tree = parse_tree({"inputs": {"time": {"type": "number", "units": units}}, "root": {"wait": "$time"}})
        manifest = parse_manifest(porter_manifest.document | {"description": description})
        return GoalMemory(FunctionRegistry(manifest, {"rest": tree}))

    create_memory("s").store_answer("Rest", "rest(5)")
    memories = [create_memory("s"), create_memory("min"), create_memory("s", "Another robot.")]
    assert [each.get_answer("Rest") for each in memories] == ["rest(5)", None, None]


def test_memory_over_max_goals_deletes_the_oldest(goal_memory, monkeypatch):
    monkeypatch.setattr(memory, "MAX_GOALS", 2)
    for goal in "abbbbc":
        goal_memory.store_answer(goal, "chime()")
        assert "a" in goal_memory.list_goals() or goal == "c"
    assert goal_memory.list_goals() == ["b", "c"]
    goal_memory.delete_answers()
    assert goal_memory.list_goals() == []


def test_memory_file_is_private_and_created_by_first_store(goal_memory, home):
    assert (goal_memory.get_answer("Chime"), list(home.iterdir())) == (None, [])
    goal_memory.store_answer("Chime", "chime()")
    assert (home / "goals.sqlite").stat().st_mode & 0o777 == 0o600


def test_damaged_memory_file_gives_the_stored_answer_or_none(goal_memory, home):
    goal_memory.store_answer("Speed up", "set_speed(0.5)")
    content, answers = (path := home / "goals.sqlite").read_bytes(), set()
    for seed in range(CASE_COUNT):
        path.write_bytes(damage_bytes(content, random.Random(seed)))
        answers.add(goal_memory.get_answer("Speed up"))
        assert goal_memory.find_similar_goal("Speed up now") in {None, ("Speed up", "set_speed(0.5)")}
        assert goal_memory.list_goals() in ([], ["Speed up"])
    assert answers == {None, "set_speed(0.5)"}


@pytest.mark.parametrize("change", ["answer = 'set_speed(0.7)'", "answer = CAST(answer AS BLOB)", "goal = NULL"])
def test_changed_memory_row_is_ignored(goal_memory, home, change):
    goal_memory.store_answer("Speed up", "set_speed(0.5)")
    with closing(sqlite3.connect(home / "goals.sqlite")) as connection, connection:
        connection.execute(f"UPDATE goals SET {change}")
    assert (goal_memory.get_answer("Speed up"), goal_memory.list_goals()) == (None, [])


def test_memory_file_from_a_later_release_is_ignored_and_kept(goal_memory, home, caplog):
    goal_memory.store_answer("Chime", "chime()")
    with closing(sqlite3.connect(path := home / "goals.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    content = path.read_bytes()
    goal_memory.store_answer("Ring", "chime()")
    assert (goal_memory.get_answer("Chime"), path.read_bytes()) == (None, content)
    assert "later release" in caplog.text


def test_corrupt_memory_file_logs_a_warning(goal_memory, home, caplog):
    (home / "goals.sqlite").write_text("corrupt " * 200)
    goal_memory.store_answer("Chime", "chime()")
    assert goal_memory.get_answer("Chime") is None
    assert "goals.sqlite" in caplog.text
