"""The dispatcher against fake workers on a virtual clock, with lost messages, crashes and restarts."""

import os
import random
from collections import Counter

import pytest

from bt_agent.fleet.coordination.checkpoint import Checkpoint, find_checkpoint, read_checkpoint
from bt_agent.fleet.coordination.dispatcher import PartDispatcher
from bt_agent.fleet.registry import RobotRegistry
from bt_agent.fleet.transport.messages import HEARTBEAT_PERIOD, AttemptResult, AttemptStatus, FleetStop, ReportedCall

DRIVE = {"drive": {"to": "yard"}}
CARRY = {"sequence": [{"load": {}}, DRIVE, {"unload": {}}]}
SUCCEEDED = AttemptResult(status="succeeded", message="Done.")


def create_failure(*calls, **fields):
    reported = [ReportedCall(skill=skill, args=DRIVE.get(skill, {}), outcome=outcome) for skill, outcome in calls]
    return AttemptResult(status="failed", message="It failed.", calls=reported, **fields)


class FakeWorker:
    """Follows the worker's protocol. A part takes one second of valid lease, and a load starts halfway through."""

    def __init__(self, entry):
        self.entry, self.instance = entry, entry.report.instance
        self.entries, self.running, self.time_left, self.lease_deadline = {}, None, 0, 0
        self.has_load_step, self.committed, self.loaded = False, False, []
        self.result, self.stop, self.is_connected, self.is_alive = SUCCEEDED, None, True, True

    def restart_process(self):
        self.instance += "+"
        self.entries, self.running, self.is_alive = {}, None, True

    def is_moving(self, now):
        return self.is_alive and self.running and now < self.lease_deadline

    def handle_order(self, order, now):
        """Apply `order`, and return whether it started a part."""
        if isinstance(order, FleetStop):
            self.stop = order.reason
            self.end_attempt(AttemptResult(status="stopped", message="Stopped."))
        elif order.instance == self.instance and now < order.clock + order.lease:
            if order.attempt not in self.entries:
                assert not self.running
                self.entries[order.attempt] = AttemptStatus(id=order.attempt, mission=order.mission)
                self.running, self.time_left, self.lease_deadline = order.attempt, 1, order.clock + order.lease
                self.has_load_step, self.committed = order.tree == CARRY, order.committed
                if order.action == "run" and not self.stop:
                    return True
            if order.attempt == self.running:
                self.lease_deadline, self.committed = order.clock + order.lease, self.committed or order.committed
                if order.action == "revoke" or self.stop:
                    self.end_attempt(AttemptResult(status="stopped", message="Withdrawn."))
        return False

    def end_attempt(self, result):
        if self.running:
            self.entries[self.running] = self.entries[self.running].model_copy(update={"ending": result})
        self.running = None

    def step_and_report(self, now):
        is_at_load_step = self.is_moving(now) and self.has_load_step and self.time_left == 0.5
        if is_at_load_step and not self.committed:
            self.entries[self.running] = self.entries[self.running].model_copy(update={"asking": True})
        elif self.is_moving(now):
            self.loaded += [self.running] * is_at_load_step
            self.time_left -= HEARTBEAT_PERIOD
        if self.time_left <= 0:
            self.end_attempt(self.result)
        fields = {"instance": self.instance, "clock": now, "busy": bool(self.running), "stop": self.stop}
        return self.entry.report.model_copy(update=fields | {"entries": list(self.entries.values())})


class FleetSimulation:
    def __init__(self, mission, robots):
        self.now, self.workers = 0.0, {name: FakeWorker(entry) for name, entry in robots.items()}
        self.mission, self.starts, self.part_by_attempt = mission, [], {}
        self.is_delivered = lambda: True
        self.checkpoint = Checkpoint.create(mission, "test")
        self.restart_coordinator()

    def restart_coordinator(self):
        self.checkpoint.close()
        self.checkpoint = Checkpoint(find_checkpoint(self.mission.id))
        self.registry = RobotRegistry(lambda: self.now)
        for profile in self.mission.profiles.values():
            self.registry.on_profile(profile)
        self.dispatcher = PartDispatcher(self.checkpoint, "test", self.now, lambda *_: None)

    def send_order(self, order):
        for name, worker in self.workers.items():
            is_reached = (
                getattr(order, "robot", name) == name
                and worker.is_alive
                and worker.is_connected
                and self.is_delivered()
            )
            if is_reached and worker.handle_order(order, self.now):
                saved = read_checkpoint(find_checkpoint(self.mission.id))[1]
                (part,) = (
                    part for part in self.mission.parts if self.get_attempt_id(saved[part.name]) == order.attempt
                )
                assert name in part.robots and order.tree == part.tree_data
                assert all(saved[other].status == "done" for other in part.after)
                self.part_by_attempt[order.attempt] = part.name
                self.starts.append((part.name, name))

    @staticmethod
    def get_attempt_id(progress):
        return progress.attempt and progress.attempt.id

    def advance_clock(self, tick_count=1):
        for _ in range(tick_count):
            self.now += HEARTBEAT_PERIOD
            for worker in self.workers.values():
                if (
                    worker.is_alive
                    and (report := worker.step_and_report(self.now))
                    and worker.is_connected
                    and self.is_delivered()
                ):
                    self.registry.on_report(report)
            self.dispatcher.process_snapshot(self.registry.get_snapshot(2), self.send_order)
            moving = [
                self.part_by_attempt[worker.running] for worker in self.workers.values() if worker.is_moving(self.now)
            ]
            assert len(moving) == len(set(moving)), "two robots are executing the same part"

    def run_to_completion(self):
        for _ in range(400):
            self.advance_clock()
            if self.dispatcher.is_finished:
                return {name: progress.status for name, progress in self.dispatcher.progress.items()}
        pytest.fail(f"the mission was unfinished after 400 ticks: {self.dispatcher.progress}")


@pytest.fixture
def create_simulation(create_mission, create_robots, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    simulations = []

    def create_simulation(**specs):
        simulations.append(FleetSimulation(create_mission(**specs), create_robots(alpha={}, beta={}, gamma={})))
        return simulations[-1]

    yield create_simulation
    for simulation in simulations:
        simulation.checkpoint.close()


def test_independent_parts_run_concurrently_before_their_dependent(create_simulation):
    simulation = create_simulation(a={"tree": DRIVE}, b={"tree": DRIVE}, c={"tree": DRIVE, "after": ["a", "b"]})
    simulation.advance_clock()
    assert simulation.starts == [("a", "alpha"), ("b", "beta")]
    assert simulation.run_to_completion() == dict.fromkeys("abc", "done")
    assert simulation.starts[2:] == [("c", "gamma")]


def test_idempotent_part_of_lost_robot_is_reassigned_after_lease_and_stop_time(create_simulation):
    simulation = create_simulation(a={"tree": DRIVE})
    simulation.advance_clock()
    simulation.workers["alpha"].is_alive = False
    simulation.advance_clock(int((2 + 0.5 + HEARTBEAT_PERIOD) / HEARTBEAT_PERIOD))
    assert simulation.starts == [("a", "alpha")]
    assert simulation.run_to_completion() == {"a": "done"}
    assert simulation.starts[1:] == [("a", "beta")]


def test_committed_part_of_lost_robot_stays_lost_until_it_returns(create_simulation):
    simulation = create_simulation(a={"tree": CARRY}, b={"tree": DRIVE, "after": ["a"]})
    simulation.advance_clock(5)
    assert simulation.workers["alpha"].loaded
    simulation.workers["alpha"].is_connected = False
    assert simulation.run_to_completion() == {"a": "lost", "b": "waiting"}
    assert "load, unload" in simulation.dispatcher.progress["a"].note
    simulation.workers["alpha"].is_connected = True
    simulation.restart_coordinator()
    assert simulation.run_to_completion() == {"a": "done", "b": "done"}
    assert simulation.starts == [("a", "alpha"), ("b", "beta")]


@pytest.mark.parametrize("tick_count", [0, 1, 2, 3])
def test_uncommitted_part_of_disconnected_robot_is_reassigned(create_simulation, tick_count):
    simulation = create_simulation(a={"tree": CARRY})
    simulation.advance_clock(tick_count)
    simulation.workers["alpha"].is_connected = False
    assert simulation.run_to_completion() == {"a": "done"}
    assert [len(worker.loaded) for worker in simulation.workers.values()] == [0, 1, 0]


def test_reassigned_part_on_returning_robot_is_revoked(create_simulation):
    simulation = create_simulation(a={"tree": DRIVE})
    simulation.advance_clock()
    alpha = simulation.workers["alpha"]
    alpha.is_connected, alpha.time_left = False, 100
    simulation.advance_clock(13)
    assert simulation.starts[-1] == ("a", "beta") and alpha.running
    alpha.is_connected = True
    simulation.advance_clock()
    assert not alpha.running


@pytest.mark.parametrize(
    ("result", "status"),
    [
        (AttemptResult(status="rejected", message="No."), "done"),
        (create_failure(("load", "failed")), "done"),
        (create_failure(("drive", "succeeded"), ("drive", "failed")), "done"),
        (create_failure(("load", "succeeded"), ("drive", "failed")), "held"),
        (create_failure(("unload", "failed")), "held"),
        (create_failure(("drive", "unconfirmed"), certain=False), "held"),
        (AttemptResult(status="succeeded", message="Done.", certain=False), "held"),
        (AttemptResult(status="stopped", message="Someone cancelled it."), "held"),
    ],
)
def test_failed_part_is_reassigned_only_without_side_effects(create_simulation, result, status):
    simulation = create_simulation(a={"tree": CARRY})
    simulation.workers["alpha"].result = result
    assert simulation.run_to_completion() == {"a": status}
    assert len(simulation.starts) == 1 + (status == "done")


def test_failing_part_is_attempted_once_per_approved_robot(create_simulation):
    simulation = create_simulation(a={"tree": DRIVE, "robot": "beta", "standby": ["gamma"]})
    for worker in simulation.workers.values():
        worker.result = create_failure(("drive", "failed"))
    assert simulation.run_to_completion() == {"a": "held"}
    assert simulation.starts == [("a", "beta"), ("a", "gamma")]


def test_standby_whose_own_part_would_become_invalid_does_not_take_over(create_simulation):
    load = {"tree": {"load": {}}}
    simulation = create_simulation(
        a=load | {"robot": "alpha", "standby": ["beta"]}, b=load | {"robot": "beta", "after": ["a"]}
    )
    simulation.workers["alpha"].is_alive = False
    assert simulation.run_to_completion() == {"a": "held", "b": "waiting"}
    assert not simulation.starts


def test_standby_between_own_parts_takes_over_afterwards(create_simulation):
    honk = {"robot": "beta", "tree": {"honk": {}}}
    simulation = create_simulation(
        a={"robot": "alpha", "standby": ["beta"], "tree": DRIVE},
        b={"robot": "beta", "tree": DRIVE},
        c={"robot": "gamma", "tree": DRIVE},
        d=honk | {"after": ["c"]},
    )
    simulation.advance_clock()
    simulation.workers["alpha"].is_alive, simulation.workers["gamma"].time_left = False, 10
    assert simulation.run_to_completion() == dict.fromkeys("abcd", "done")
    assert [part for part, robot in simulation.starts if robot == "beta"] == ["b", "d", "a"]


def test_robot_with_changed_manifest_gets_no_part(create_simulation, create_robots):
    simulation = create_simulation(a={"tree": DRIVE, "robot": "alpha", "standby": []})
    simulation.workers["alpha"].entry = other = create_robots(alpha={"manifest": "r80"})["alpha"]
    simulation.registry.on_profile(other.robot_type.profile)
    assert simulation.run_to_completion() == {"a": "held"}
    assert not simulation.starts


def test_robots_with_duplicate_name_get_no_part(create_simulation, create_robots):
    simulation = create_simulation(a={"tree": DRIVE, "robot": "alpha", "standby": []})
    duplicate = simulation.workers["twin"] = FakeWorker(create_robots(alpha={})["alpha"])
    duplicate.instance = "twin"
    for now in (0.01, 0.02):
        simulation.now = now
        simulation.registry.on_report(simulation.workers["alpha"].step_and_report(now))
        simulation.registry.on_report(duplicate.step_and_report(now))
    assert simulation.run_to_completion() == {"a": "held"}
    assert not simulation.starts


def test_stop_at_one_robot_stops_every_robot(create_simulation):
    simulation = create_simulation(a={"tree": DRIVE}, b={"tree": DRIVE}, c={"tree": DRIVE, "after": ["a"]})
    simulation.advance_clock()
    simulation.workers["gamma"].stop = "the button was pressed"
    assert simulation.run_to_completion() == dict.fromkeys("abc", "waiting")
    assert all(worker.stop and not worker.running for worker in simulation.workers.values())
    assert len(simulation.starts) == 2 and "gamma" in str(simulation.dispatcher.stop)


def test_dispatcher_with_failed_save_sends_no_order(create_simulation, monkeypatch):
    simulation = create_simulation(a={"tree": DRIVE})
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError, match="Bad file"):
        simulation.advance_clock()
    assert not simulation.starts


@pytest.mark.parametrize("seed", range(40))
def test_mission_under_random_faults_repeats_no_load_or_finished_part(create_simulation, seed):
    rng = random.Random(seed)
    trees = {f"p{n}": rng.choice([DRIVE, CARRY]) for n in range(6)}
    dependencies = {name: [other for other in trees if other < name and rng.random() < 0.3] for name in trees}
    simulation = create_simulation(
        **{name: {"tree": tree, "after": dependencies[name]} for name, tree in trees.items()}
    )
    simulation.is_delivered = lambda: rng.random() < 0.7
    starts_when_done = {}
    for _ in range(60):
        simulation.advance_clock()
        worker, sample = rng.choice(list(simulation.workers.values())), rng.random()
        if sample < 0.05:
            simulation.restart_coordinator()
        elif sample < 0.15:
            worker.is_connected = not worker.is_connected
        elif sample < 0.2:
            worker.is_alive = False
        elif sample < 0.3 and not worker.is_alive:
            worker.restart_process()
        for name, progress in simulation.dispatcher.progress.items():
            if progress.status == "done":
                starts_when_done.setdefault(name, sum(part == name for part, _ in simulation.starts))
    simulation.is_delivered = lambda: True
    statuses = simulation.run_to_completion()
    starts = Counter(part for part, _ in simulation.starts)
    loads = [simulation.part_by_attempt[attempt] for worker in simulation.workers.values() for attempt in worker.loaded]
    assert len(loads) == len(set(loads))
    assert all(starts[name] == count > 0 and statuses[name] == "done" for name, count in starts_when_done.items())
