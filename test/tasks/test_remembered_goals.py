"""When the task runner remembers a goal, and when it forgets one."""

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent, load_manifest
from bt_agent.robots.sim import create_sim_robot
from bt_agent.tasks.approval import Unreviewed
from test.support.scripted_answers import format_answer

GOAL, ANSWER = "Go to the shelf", format_answer('navigate_to("shelf")')


def open_agent(*answers, approve=lambda _: True, **settings):
    model = FakeListChatModel(responses=list(answers or [ANSWER]))
    return Agent("tabletop", model=model, approve=approve, **settings)


@pytest.fixture
def remembered_goal():
    with open_agent() as agent:
        assert agent.run(GOAL).ok


def test_approved_goal_on_repeat_is_validated_and_approved_without_model(remembered_goal):
    proposals, records = [], []
    with open_agent(approve=lambda proposal: not proposals.append(proposal), on_record=records.append) as agent:
        assert agent.run(GOAL).ok
        assert agent.list_remembered_goals() == [GOAL]
    assert [proposal.is_remembered for proposal in proposals] == [True]
    assert [record["kind"] for record in records[:5]] == ["start", "plan", "verdict", "approval", "tree"]
    assert records[1]["remembered"] is True


@pytest.mark.parametrize(
    "settings", [{"approve": None}, {"approve": lambda _: Unreviewed.ALLOWED}, {"remember_goals": False}]
)
def test_successful_goal_without_approver_or_memory_is_not_remembered(settings):
    with open_agent(**settings) as agent:
        assert agent.run(GOAL).ok
        assert agent.list_remembered_goals() == []


def test_goal_that_succeeds_after_replan_is_not_remembered():
    replan = format_answer('navigate_to("table")', 'navigate_to("shelf")')
    with open_agent(
        format_answer('navigate_to("shelf")\ncheck_status()'), replan, fail={"check_status": None}
    ) as agent:
        result = agent.run(GOAL)
        assert (result.status, result.replans, agent.list_remembered_goals()) == ("succeeded", 1, [])


@pytest.mark.parametrize(
    ("settings", "status", "expected_goals"),
    [
        ({"approve": lambda _: False}, "refused", []),
        ({"fail": {"navigate_to": None}}, "failed", []),
        ({"approve": lambda _: Unreviewed.DECLINED}, "refused", [GOAL]),
        ({"approve": None, "fail": {"navigate_to": None}}, "failed", [GOAL]),
        ({"approve": lambda _: False, "remember_goals": False}, "refused", [GOAL]),
    ],
)
def test_remembered_goal_is_forgotten_only_with_approver(remembered_goal, settings, status, expected_goals):
    with open_agent(max_replans=0, **settings) as agent:
        assert (agent.run(GOAL).status, agent.list_remembered_goals()) == (status, expected_goals)


@pytest.mark.parametrize("is_approved", [True, False])
def test_remembered_goal_on_stop_is_kept(remembered_goal, is_approved):
    with open_agent(approve=lambda _: agent.stop() or is_approved) as agent:
        assert (agent.run(GOAL).status, agent.list_remembered_goals()) == ("stopped", [GOAL])


def test_remembered_goal_on_real_robot_without_callback_is_refused_and_kept(remembered_goal):
    robot = create_sim_robot(load_manifest("tabletop"))
    robot.address = "test bench"
    with open_agent(backend=robot, approve=None) as agent:
        result = agent.run(GOAL)
        assert (result.status, result.calls, agent.list_remembered_goals()) == ("refused", (), [GOAL])


def test_forget_goals_deletes_one_goal_or_all(remembered_goal):
    for goal in ("Drive to the shelf", "Visit the shelf"):
        with open_agent() as agent:  # A plan that may depend on the agent's previous goal is not remembered.
            assert agent.run(goal).ok
    with open_agent() as agent:
        assert agent.forget_goals("") == agent.forget_goals("Go home") == []
        assert agent.forget_goals(" Go  to the shelf") == [GOAL]
        assert not agent.plan(GOAL).is_remembered
        assert sorted(agent.forget_goals()) == ["Drive to the shelf", "Visit the shelf"]
        assert agent.list_remembered_goals() == []
