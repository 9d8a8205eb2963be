"""A worker on a real agent and simulator, without ROS."""

import threading
import time

import pytest

from bt_agent.agent import Agent
from bt_agent.diagnostics import AgentError
from bt_agent.fleet.coordination import worker as worker_module
from bt_agent.fleet.coordination.worker import FleetWorker
from bt_agent.fleet.transport.messages import FleetOrder, FleetStop, RobotProfile
from test.support.site_files import SiteFiles

LONG_RUNNING_TREE = {"sequence": [{"set_speed": {"value": 0.5}}, {"wait": 60}]}


class WorkerHarness:
    def __init__(self, agent, wait_until):
        self.agent, self.wait_until, self.reports, self.records = agent, wait_until, [], []
        agent.add_listener(self.records.append)
        self.worker = FleetWorker(agent, "alpha", self.reports.append)
        self.thread = threading.Thread(target=self.worker.run_heartbeat_loop)
        self.thread.start()
        wait_until(lambda: self.reports)

    def send_order(self, attempt="1", tree=None, **overrides):
        report, now = self.reports[-1], time.monotonic()
        fields = {"action": "run", "instance": report.instance, "digest": report.digest, "clock": now, "lease": 60}
        fields |= {"robot": "alpha", "who": "ada", "mission": "m", "first_clock": now, "tree": tree or {"honk": {}}}
        fields |= {"committed": True}
        self.worker.handle_order(FleetOrder(attempt=attempt, **fields | overrides))

    def wait_for_result(self, attempt="1"):
        return self.wait_until(
            lambda: next((entry.ending for entry in self.reports[-1].entries if entry.id == attempt), None)
        )

    def count_records(self, kind):
        return sum(record["kind"] == kind for record in self.records)

    def wait_for_reports(self):
        report_count = len(self.reports)
        self.wait_until(lambda: len(self.reports) > report_count + 1)

    def wait_for_speed(self, value):
        self.wait_until(lambda: self.agent.state()["set_speed"] == value)


@pytest.fixture
def harness(cart_path, wait_until):
    with Agent(cart_path, real_time=True) as agent:
        harness = WorkerHarness(agent, wait_until)
        yield harness
        harness.worker.close()
        harness.thread.join()


def test_attempt_ordered_repeatedly_runs_once_and_traces_the_caller(harness):
    harness.send_order()
    harness.send_order()
    assert harness.wait_for_result().status == "succeeded"
    harness.send_order()
    assert not harness.agent.busy and harness.count_records("call") == 1
    assert harness.records[0]["who"] == "ada, in mission m"


@pytest.mark.parametrize(
    "overrides",
    [
        {"tree": {"set_speed": {"value": 3}}},
        {"tree": {"unload": {}}},
        {"tree": {"fly": {}}},
        {"tree": "/some/tree.yaml"},
        {"digest": "another"},
    ],
)
def test_order_with_invalid_tree_or_digest_is_rejected(harness, overrides):
    harness.send_order(**overrides)
    assert harness.wait_for_result().status == "rejected" and not harness.count_records("call")


@pytest.mark.parametrize("overrides", [{"instance": "an earlier process"}, {"clock": -100}, {"clock": 1e12}])
def test_order_expired_or_for_another_instance_is_ignored(harness, overrides):
    harness.send_order(**overrides)
    assert not harness.agent.busy and not harness.records


def test_non_idempotent_call_waits_for_the_commit(harness):
    harness.send_order(
        tree={"sequence": [{"drive": {"to": "yard"}}, {"load": {}}]}, committed=False, idempotent_skills={"drive"}
    )
    harness.wait_until(lambda: any(entry.asking for entry in harness.reports[-1].entries))
    harness.send_order(committed=False)
    harness.wait_for_reports()
    assert harness.agent.state()["at"] == "yard" and harness.count_records("call") == 1
    harness.send_order()
    assert harness.wait_for_result().status == "succeeded" and harness.agent.state()["loaded"]
    assert harness.agent.call("unload").ok


def test_order_after_its_revocation_never_starts(harness):
    harness.send_order(action="revoke")
    harness.send_order()
    assert harness.wait_for_result().status == "stopped" and not harness.records


def test_worker_with_expired_lease_pauses_until_renewal(harness):
    harness.send_order(tree=LONG_RUNNING_TREE)
    harness.wait_for_speed(0.5)
    harness.worker._lease_deadline = time.monotonic()
    harness.wait_for_speed(0)
    assert harness.agent.paused
    harness.send_order()
    harness.wait_for_speed(0.5)
    assert harness.count_records("start") == 1


def test_part_revoked_while_paused_leaves_the_robot_idle(harness):
    harness.send_order(tree=LONG_RUNNING_TREE, lease=0.3)
    harness.wait_until(lambda: harness.agent.paused)
    harness.send_order(action="revoke")
    assert harness.wait_for_result().status == "stopped"
    harness.wait_until(lambda: not harness.reports[-1].busy)
    harness.wait_for_speed(0)


def test_lease_renewal_during_operator_pause_keeps_the_pause(harness):
    harness.send_order(tree=LONG_RUNNING_TREE)
    harness.agent.pause()
    harness.send_order()
    harness.wait_for_reports()
    assert harness.agent.paused


@pytest.mark.parametrize("first_release", ["lease", "operator"])
def test_pause_held_by_lease_and_operator_ends_only_when_both_release(harness, first_release):
    harness.send_order(tree=LONG_RUNNING_TREE)
    harness.wait_for_speed(0.5)
    harness.worker._lease_deadline = time.monotonic()
    harness.wait_for_speed(0)
    harness.agent.pause()
    releases = {"lease": harness.send_order, "operator": harness.agent.resume}
    releases.pop(first_release)()
    harness.wait_for_reports()
    assert [record["args"]["value"] for record in harness.records if record["kind"] == "call"].count(0.5) == 1
    releases.popitem()[1]()
    harness.wait_for_speed(0.5)


def test_operator_pause_after_revoked_part_holds_the_next_part(harness):
    harness.send_order(tree=LONG_RUNNING_TREE)
    harness.wait_for_speed(0.5)
    harness.agent.pause()
    harness.send_order(action="revoke")
    assert harness.wait_for_result().status == "stopped"
    harness.send_order("2", tree=LONG_RUNNING_TREE)
    harness.wait_until(lambda: harness.count_records("tree") == 2)
    harness.wait_for_reports()
    assert harness.agent.state()["set_speed"] == 0
    harness.agent.resume()
    harness.wait_for_speed(0.5)


def test_fleet_reset_older_than_a_repeated_stop_is_ignored(harness):
    harness.worker.handle_stop(FleetStop(who="ada", reason="smoke"))
    harness.wait_for_reports()
    reset_clock = time.monotonic()
    harness.worker.handle_stop(FleetStop(who="ada", reason="more smoke"))
    harness.send_order(action="reset", clock=reset_clock)
    assert harness.agent.stopped


def test_fleet_reset_clears_only_an_earlier_fleet_stop(harness):
    time_before_stop = time.monotonic()
    harness.send_order(tree=LONG_RUNNING_TREE)
    harness.worker.handle_stop(FleetStop(who="ada", reason="smoke"))
    assert harness.wait_for_result().status == "stopped"
    assert "ada: smoke" in harness.reports[-1].stop
    harness.send_order(action="reset", clock=time_before_stop)
    assert harness.agent.stopped
    harness.send_order(action="reset")
    assert not harness.agent.stopped
    harness.agent.stop("the button")
    harness.wait_until(lambda: harness.reports[-1].stop == "the button")
    harness.worker.handle_stop(FleetStop(who="ada", reason="smoke"))
    harness.send_order(action="reset")
    assert harness.agent.stopped


def test_profile_digest_of_real_robot_differs_from_its_simulator(harness):
    profile = harness.worker.profile
    assert RobotProfile(manifest=profile.manifest, library=profile.library, simulated=True).digest == profile.digest
    assert RobotProfile(manifest=profile.manifest, library=profile.library, simulated=False).digest != profile.digest


def test_evicted_attempt_is_not_run_again(harness, monkeypatch):
    monkeypatch.setattr(worker_module, "MAX_STORED_ATTEMPTS", 2)
    first_clock = time.monotonic()
    for attempt in "123":
        harness.send_order(attempt, first_clock=first_clock)
        harness.wait_for_result(attempt)
    harness.send_order("1", first_clock=first_clock)
    harness.wait_until(lambda: not harness.wait_for_result("1").certain)
    assert harness.count_records("call") == 3


def test_new_attempts_above_the_rate_limit_are_ignored(harness, monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic(): now)  # noqa: B008
    for attempt in range(500):
        harness.send_order(str(attempt), action="revoke")
    monkeypatch.undo()
    assert len(harness.worker._attempts) == worker_module.MAX_STARTS_PER_SECOND


@pytest.mark.parametrize("name", ["", "7up", "a/b", "a b", "a__b", "x" * 200])
def test_worker_with_invalid_topic_name_raises(harness, name):
    with pytest.raises(AgentError, match="not a valid fleet name"):
        FleetWorker(harness.agent, name, print)


def test_report_of_stop_with_unconfirmed_goal_is_not_confirmed(harness, monkeypatch):
    harness.worker.handle_stop(FleetStop(who="ada", reason="smoke"))
    harness.wait_until(lambda: harness.reports[-1].is_stop_confirmed)
    monkeypatch.setattr(Agent, "unconfirmed", ("drive",))
    harness.wait_until(lambda: harness.reports[-1].stop and not harness.reports[-1].is_stop_confirmed)


def test_reload_announces_new_profile_and_rejects_order_for_previous_one(tmp_path, wait_until):
    site = SiteFiles(tmp_path)
    with Agent(site.manifest) as agent:
        harness = WorkerHarness(agent, wait_until)
        previous_digest = harness.worker.profile.digest
        agent.add_waypoint("lab")
        harness.wait_for_reports()
        (profile,) = (message for message in harness.reports if isinstance(message, RobotProfile))
        harness.send_order(tree={"go_to": {"waypoint": "home"}}, digest=previous_digest)
        result = harness.wait_for_result()
        harness.worker.close()
        harness.thread.join()
    assert (profile.manifest["types"]["waypoint"][-1]["name"], result.status) == ("lab", "rejected")
