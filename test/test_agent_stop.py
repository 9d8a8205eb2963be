"""Stop requests, the persistent latch, and stops that race a reset or a start."""

import threading
import time

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent import Agent, load_manifest
from bt_agent.robots.sim import create_sim_robot
from bt_agent.safety.state_store import get_state_path

ADDRESS = "test bench"
CRUISE = {"sequence": [{"set_speed": {"value": 0.3}}, {"set_speed": {"value": 0.6}}, {"wait": 600}]}


@pytest.fixture
def speeds():
    """The speeds that reached the robot."""
    return []


@pytest.fixture
def open_agent(speeds):
    """Open an agent on a real-time simulator that has an address, and so counts as a real robot."""

    def open_agent(**settings):
        robot = create_sim_robot(load_manifest("r80"), real_time=True)
        robot.address, send = ADDRESS, robot.send

        def log_and_send(goal, skill, args):
            if skill.name == "set_speed":
                speeds.append(args["value"])
            send(goal, skill, args)

        robot.send = log_and_send
        return Agent("r80", backend=robot, model=FakeListChatModel(responses=["set_mode('slow')"]), **settings)

    return open_agent


@pytest.fixture
def marker_path():
    return get_state_path(load_manifest("r80"), ADDRESS).with_suffix(".stop")


@pytest.mark.parametrize("goal", ["stop driving", "Stop the car!", "cancel"])
def test_start_stop_phrase_while_busy_stops_the_robot(open_agent, speeds, wait_until, goal):
    with open_agent() as agent:
        task = agent.start_tree(CRUISE)
        wait_until(lambda: 0.6 in speeds)
        assert agent.run(goal).status == "stopped"
        assert task.result().status == "stopped" and speeds[-1] == 0
        assert agent.call("set_speed", {"value": 0.1}).status == "stopped"


def test_is_stop_request_while_idle_accepts_only_a_bare_stop(open_agent):
    with open_agent() as agent:
        assert [agent.is_stop_request(goal) for goal in ("Stop!", "stop the pump", "cancel")] == [True, False, False]


def test_persistent_stop_after_restart_holds_until_reset(open_agent, speeds):
    with open_agent(persist_stop=True) as agent:
        agent.stop("ada saw\nsmoke")
        agent.stop("SIGTERM was received", persist=False)
    for _ in range(2):
        with open_agent() as agent:
            assert agent.stop_reason == "ada saw smoke"
            assert agent.call("set_speed", {"value": 0.1}).status == "stopped"
    assert 0.1 not in speeds
    with open_agent() as agent:
        agent.reset()
    with open_agent() as agent:
        assert agent.call("set_speed", {"value": 0.1}).ok


@pytest.mark.parametrize(("persist_stop", "persist"), [(True, False), (False, True)])
def test_transient_stop_after_restart_is_cleared(open_agent, persist_stop, persist):
    with open_agent(persist_stop=persist_stop) as agent:
        agent.stop(persist=persist)
    with open_agent(persist_stop=True) as agent:
        assert agent.stop_reason is None


def test_persistent_stop_with_blocked_disk_reaches_the_robot(open_agent, speeds, marker_path, wait_until, monkeypatch):
    unblocked = threading.Event()
    monkeypatch.setattr("bt_agent.execution.stop_latch.write_atomically", lambda *_: unblocked.wait(60))
    with open_agent(persist_stop=True) as agent:
        task = agent.start_tree(CRUISE)
        wait_until(lambda: 0.6 in speeds)
        agent.stop()
        assert task.future.result(30).status == "stopped" and speeds[-1] == 0
        wait_until(marker_path.exists)
        unblocked.set()
    with open_agent() as agent:
        assert agent.stop_reason == "reason not saved"


def test_call_after_stop_and_reset_runs(open_agent, monkeypatch):
    """Each listener thread is delayed, so that it would run after the reset."""
    run_thread = threading.Thread.run

    def run_delayed(thread):
        time.sleep(0.02 if "listener" in thread.name else 0)
        run_thread(thread)

    monkeypatch.setattr(threading.Thread, "run", run_delayed)
    statuses = []
    with open_agent(approve=lambda _: not time.sleep(0.04)) as agent:
        for _ in range(10):
            agent.stop()
            agent.reset()
            statuses.append(agent.start_tree({"set_speed": {"value": 0.1}}, needs_approval=True).result().status)
    assert statuses == ["succeeded"] * 10


def test_call_after_stop_and_reset_of_a_run_starts_from_the_stop_value(open_agent, speeds, wait_until):
    with open_agent() as agent:
        task = agent.start_tree(CRUISE)
        wait_until(lambda: 0.6 in speeds)
        agent.stop()
        agent.reset()
        assert agent.call("set_speed", {"value": 0.1}).ok
        assert task.result().status == "stopped" and speeds[-3:] == [0.6, 0, 0.1]


def test_stop_concurrent_with_reset_stays_latched(open_agent):
    with open_agent() as agent:
        agent._executor.before_stop = lambda _: agent.reset()
        agent.stop()
        assert agent.call("set_speed", {"value": 0.1}).status == "stopped"


def test_stop_during_admission_withdraws_the_task(open_agent, speeds):
    def stop_on_start(record):
        if record["kind"] == "start":
            agent.stop()

    def reset_and_approve(proposal):
        proposal.withdrawn.wait(1)
        agent.reset()
        return True

    with open_agent(on_record=stop_on_start, approve=reset_and_approve) as agent:
        assert agent.start_tree({"set_speed": {"value": 0.1}}, needs_approval=True).result().status == "stopped"
    assert 0.1 not in speeds


def test_cancel_delayed_past_its_own_run_spares_the_next_task(open_agent, speeds, wait_until):
    with open_agent() as agent:
        first = agent.start_tree({"set_mode": {"value": "slow"}})
        first.result()
        second = agent.start_tree(CRUISE)
        wait_until(lambda: 0.6 in speeds)
        first.is_executing = True  # What a cancel saw just before the first run ended.
        first.cancel()
        agent.state()
        assert speeds[-1] == 0.6 and not second.future.done()


def test_exception_before_any_run_sends_nothing(open_agent, speeds):
    with pytest.raises(KeyError), open_agent():
        raise KeyError
    assert speeds == []
