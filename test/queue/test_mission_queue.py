"""Order, limits, stops, and what survives the process."""

import shutil
import sqlite3
import threading
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from bt_agent import Agent, AgentError, InvalidError
from bt_agent.queue import store
from bt_agent.queue.store import get_queue_path, read_missions
from test.support.courier import SteppedRobot, build_tree, create_manifest

FUTURE = "2999-01-01T00:00Z"


def list_statuses(agent):
    return [(mission.title, mission.status) for mission in agent.missions()]


def test_missions_run_in_listed_order_by_priority_then_submission(harness):
    harness.agent.stop()
    harness.submit("beep later", priority=9, start_at=FUTURE)
    for tag, priority in [("low", -1), ("first", 0), ("high", 5), ("second", 0)]:
        harness.agent.submit(f"beep {tag}", priority=priority)
    goals = ["beep high", "beep first", "beep second", "beep low"]
    assert [mission.goal for mission in harness.agent.missions()] == [*goals, None]
    assert [mission.goal for mission in harness.agent.missions(limit=2, offset=1)] == goals[1:3]
    harness.wait_for_dispatcher()
    assert (len(harness.agent.queue), harness.planner.requests) == (5, [])
    harness.agent.reset()
    assert harness.finish_missions() == ", ".join(goals)


def test_submit_returns_a_task_and_start_still_refuses_when_busy(harness):
    statuses = []
    harness.agent.add_queue_listener(lambda mission: statuses.append(mission.status))
    handle = harness.submit("beep x", who="ann")
    harness.advance_to_call(1)
    assert harness.agent.run_tree(build_tree("beep y")).status == "refused"
    assert harness.finish_missions() == "beep x"
    assert [call.skill for call in handle.result().calls] == ["beep"]
    assert statuses == ["queued", "running", "succeeded"]
    (mission,) = harness.agent.queue.list_finished()
    assert (mission.id, mission.who, mission.trace) == (handle.id, "ann", handle.result().trace)


def test_queue_waits_for_a_task_that_was_started_directly(harness):
    harness.agent.start_tree(build_tree("beep x, beep y"))
    harness.advance_to_call(1)
    harness.submit("beep urgent", priority=9)
    assert harness.finish_missions() == "beep x, beep y, beep urgent"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either a goal, or a tree"),
        ({"goal": "beep x", "tree": {"wait": 1}}, "either a goal, or a tree"),
        ({"goal": " "}, "goal is ' ': it is blank"),
        ({"goal": "x" * 4001}, "at most 4000 characters"),
        ({"goal": "\udc80"}, "goal is"),
        ({"goal": "x", "priority": 1.5}, "priority is 1.5"),
        ({"goal": "x", "priority": 2**70}, "less than or equal to 1000000"),
        ({"goal": "x", "start_at": "soon"}, "start_at is 'soon'"),
        ({"goal": "x", "start_at": 5}, "start_at is 5"),
        ({"goal": "x", "start_at": "2999-01-01T18:00"}, "no UTC offset"),
        ({"goal": "x", "start_at": "2001-01-01T18:00Z"}, "in the past"),
        ({"goal": "x", "start_at": datetime(2001, 1, 1, tzinfo=UTC), "cron": "0 * * * *"}, "in the past"),
        ({"goal": "x", "cron": "hourly"}, "cron is 'hourly'"),
        ({"goal": "x", "cron": "1" * 2**20}, "at most 200 characters"),
        ({"goal": "x", "cron": ""}, "cron is ''"),
        ({"goal": "x", "cron": "0 0 30 2 *"}, "cron is '0 0 30 2"),
        ({"goal": "x", "cron": "*/90 * * * *"}, "the minute step is 90; the maximum is 60"),
        ({"goal": "x", "cron": "0 0 */36 * * *"}, "the hour step is 36"),
        ({"goal": "x", "cron": "0 0 1 1 *", "start_at": "9999-06-01T00:00Z"}, "matches no later date"),
        ({"tree": {"fly": {}}}, "unknown_skill"),
        ({"tree": {"sequence": [{"beep": {"tag": "x" * 900}}] * 1200}}, "the maximum is 1,000,000"),
    ],
)
def test_submit_with_bad_arguments_raises_and_stores_nothing(harness, arguments, message):
    with pytest.raises(AgentError, match=message):
        harness.agent.submit(**arguments)
    assert harness.agent.missions() == []


def test_queue_at_its_limit_refuses_and_keeps_few_finished_missions(harness, monkeypatch):
    monkeypatch.setattr(store, "MAX_MISSIONS", 2)
    monkeypatch.setattr(store, "MAX_FINISHED_MISSIONS", 1)
    handles = [harness.submit("beep x", start_at=FUTURE) for _ in range(2)]
    with pytest.raises(AgentError, match="2 missions, which is the maximum"):
        harness.submit("beep x")
    for handle in handles:
        handle.cancel()
    assert [mission.id for mission in harness.agent.queue.list_finished()] == [handles[1].id]
    assert harness.submit("beep x").id not in {handle.id for handle in handles}


def test_cancel_halts_a_running_mission_and_removes_a_waiting_one(harness):
    running, waiting, last = (harness.submit(f"beep {tag}, beep {tag}2") for tag in "xyz")
    harness.advance_to_call(1)
    assert harness.agent.cancel_mission(waiting.id).status == "cancelled"
    running.cancel()
    assert [running.result().status, waiting.result().status] == ["stopped", "stopped"]
    assert harness.finish_missions() == "beep x, beep z, beep z2"
    assert [harness.get_status(running), harness.get_status(last)] == ["cancelled", "succeeded"]
    for mission_id, message in [(last.id, "already ended"), ("99", "no mission"), ("1 OR 1", "no mission")]:
        with pytest.raises(AgentError, match=message):
            harness.agent.cancel_mission(mission_id)


def test_stop_holds_the_queue_until_reset_and_the_stopped_mission_until_release(harness):
    stopped = harness.submit("beep x, beep y")
    harness.submit("beep z")
    harness.advance_to_call(1)
    assert harness.agent.submit("Stop!").result().status == "stopped"
    assert stopped.result().status == "stopped"
    harness.wait_for_dispatcher()
    assert [mission.status for mission in harness.agent.missions()] == ["queued", "held"]
    harness.agent.reset()
    assert harness.finish_missions() == "beep x, beep z"
    assert (harness.agent.queue.held_count, harness.agent.queue.release_unstarted()) == (1, 0)
    assert harness.agent.release_mission(stopped.id).result().ok
    assert harness.robot.steps == "beep x, beep z, beep x, beep y"
    with pytest.raises(AgentError, match="Only a held mission"):
        harness.agent.release_mission(stopped.id)


def test_stop_during_approval_returns_the_mission_to_the_queue(harness):
    harness.reply = lambda proposal: len(harness.proposals) > 1 or not proposal.withdrawn.wait(30)
    handle = harness.agent.submit("beep x")
    harness.wait_until(lambda: harness.proposals)
    harness.agent.stop()
    harness.wait_until(lambda: harness.get_status(handle) == "queued")
    harness.agent.reset()
    assert harness.finish_missions() == "beep x"


def test_pause_defers_the_next_mission(harness):
    harness.agent.pause()
    handle = harness.submit("beep x")
    harness.wait_for_dispatcher()
    assert harness.get_status(handle) == "queued"
    harness.agent.resume()
    assert harness.finish_missions() == "beep x"


def test_mission_that_is_invalid_at_its_turn_is_held_not_lost(harness):
    with pytest.raises(InvalidError):
        harness.submit("go_to nowhere")
    handle = harness.submit("unload x")
    assert (handle.result().status, harness.get_status(handle)) == ("rejected", "held")
    harness.submit("load x")
    assert (harness.finish_missions(), harness.agent.queue.release_unstarted()) == ("load x", 1)
    assert harness.finish_missions() == "load x, unload x"


def test_stored_missions_start_only_with_the_queue_of_their_own_robot(create_harness):
    first = create_harness()
    first.agent.stop()
    handle = first.submit("beep stored", priority=3)
    assert [mission.id for mission in read_missions(first.agent.manifest, first.robot.address)] == [handle.id]
    first.agent.close()
    assert handle.result().status == "stopped"
    with Agent(create_manifest()) as simulated:
        assert simulated.missions() == []
    second = create_harness()
    second.robot.set_horizon()
    second.planner.plans["later"] = [second.planner.create_plan("beep later", cron="0 * * * *")]
    assert (second.agent.run("beep direct").status, second.agent.run("later").status) == ("succeeded", "queued")
    second.wait_for_dispatcher()
    assert (second.robot.steps, second.agent.missions()[0].priority) == ("beep direct", 3)
    second.agent.start_queue()
    assert second.finish_missions() == "beep direct, beep stored"


def test_second_simulator_does_not_share_the_stored_queue():
    with Agent(create_manifest()) as first, Agent(create_manifest()) as second:
        first.submit("beep x", start_at=FUTURE)
        assert second.missions() == []
    with Agent(create_manifest()) as third, Agent(create_manifest(), persist_queue=False) as fourth:
        assert (fourth.missions(), list_statuses(third)) == ([], [("beep x", "scheduled")])


@pytest.mark.parametrize(
    ("kind", "status"), [("plan", "queued"), ("tree", "held"), ("result", "held"), ("end", "held")]
)
def test_crash_at_a_record_never_restarts_a_mission_that_may_have_run(
    create_harness, tmp_path, monkeypatch, kind, status
):
    first = create_harness()
    source = get_queue_path(first.agent.manifest, first.robot.address).parent
    first.agent.add_listener(lambda record: record["kind"] == kind and shutil.copytree(source, tmp_path / source.name))
    first.agent.submit("beep x")
    first.finish_missions()
    monkeypatch.setenv("BT_AGENT_HOME", str(tmp_path))
    second = create_harness()
    assert list_statuses(second.agent) == [("beep x", status)]
    second.agent.start_queue()
    assert second.finish_missions() == ("beep x" if status == "queued" else "")


def test_store_that_cannot_be_written_sends_nothing_and_recovers(harness, monkeypatch):
    save_record, is_full = store.MissionStore.save_record, threading.Event()

    def fail_while_full(self, record):
        if is_full.is_set():
            raise AgentError("The disk is full.")
        save_record(self, record)

    monkeypatch.setattr(store.MissionStore, "save_record", fail_while_full)
    harness.reply = lambda _: is_full.set() or True
    handle = harness.agent.submit("beep x")
    harness.wait_until(lambda: is_full.is_set() and not harness.agent.busy)
    is_full.clear()
    assert (handle.result().status, harness.get_status(handle), harness.robot.steps) == ("failed", "held", "")


def test_file_of_version_1_keeps_its_missions_and_its_remainder_runs(create_harness):
    path = get_queue_path(create_manifest(), SteppedRobot.address)
    path.parent.mkdir()
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "version_1" / "queue.sqlite", path)
    harness = create_harness()
    assert [(each.id, each.goal, each.priority, each.status, each.cron) for each in harness.agent.missions()] == [
        ("3", None, 0, "scheduled", "0 * * * *"),
        ("1", "open_door, beep 1, beep 2", 0, "held", None),
        ("2", None, 1, "held", None),
    ]
    harness.agent.release_mission("1")
    assert harness.finish_missions() == "beep 2"


def test_file_from_a_later_release_or_damaged_is_refused_and_kept():
    path = get_queue_path(create_manifest(), None)
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 2")
    with Agent(create_manifest()) as agent:
        with pytest.raises(AgentError, match="later release"):
            agent.missions()
        path.write_text("not a database" * 100)
        with pytest.raises(AgentError, match="if it is damaged"):
            agent.submit("beep x", start_at=datetime.now(UTC))
    assert path.read_text() == "not a database" * 100
