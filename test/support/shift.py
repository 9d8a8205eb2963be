"""A shift in virtual time: deliveries, patrols, recharging and waypoint edits, in processes that are killed.

`events.jsonl` is the only state that the processes share beside the agent's own. The robot writes its calls there, and
the driver what it has submitted. `check_shift` reads nothing else.
"""

import faulthandler
import json
import multiprocessing
import os
import random
import signal
import threading
import time
from bisect import bisect
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from pathlib import Path

from bt_agent import Agent, load_manifest
from test.support.courier import SteppedRobot

MANIFEST = """
robot: porter
types:
  waypoint: {file: waypoints.yaml}
state:
  at: {type: optional_waypoint, initial: dock}
  cargo: {type: optional_string, initial: null}
  battery: {type: number, min: 0, max: 100, initial: 100, topic: /battery}
skills:
  - &skill
    name: scan
    input_schema: {waypoint: waypoint}
    interface: {type: action, name: /server}
    preconditions: [at == $waypoint]
  - {<<: *skill, name: go_to, preconditions: [battery > 1], effects: {at: $waypoint}, resources: [base]}
  - {<<: *skill, name: charge, input_schema: {}, preconditions: [at == 'dock'], effects: {battery: 100}}
  - &transfer
    <<: *skill
    name: load
    input_schema: {parcel: string, waypoint: waypoint}
    preconditions: [cargo == null, at == $waypoint]
    effects: {cargo: $parcel}
  - {<<: *transfer, name: unload, preconditions: [cargo == $parcel, at == $waypoint], effects: {cargo: null}}
"""
DURATIONS = {"go_to": 40, "scan": 5, "charge": 300, "load": 10, "unload": 10}
DRAIN_PER_DRIVE = 0.6
PATROL_STOPS = ["ward_1", "ward_2", "ward_3"]
HOUR = 3600
START_TIME = 1_900_000_800  # A whole hour, as a Unix time.
STEP = 30  # Seconds of virtual time between the driver's actions.
OPERATOR_PERIOD = 300
# A kill comes at the next record of one kind, so some fall between a mission's last call and its recorded end.
KILL_RECORD_KINDS = ["end", "call", "result", "tree", "outcome", "start", "suspend", "feedback"]


@dataclass(frozen=True)
class Shift:
    directory: Path
    hours: float
    delivery_count: int
    kill_count: int
    seed: int = 0

    @property
    def duration(self):
        return self.hours * HOUR

    @cached_property
    def arrival_times(self):
        rng = random.Random(self.seed)
        return sorted(rng.uniform(0, self.duration * 0.95) for _ in range(self.delivery_count))

    def write_event(self, **event):
        with (self.directory / "events.jsonl").open("a") as file:
            print(json.dumps(event), file=file)

    def read_events(self, kind):
        with (self.directory / "events.jsonl").open() as file:
            yield from (event for event in map(json.loads, file) if event["kind"] == kind)


class LoggingRobot(SteppedRobot):
    """Starts from the true state and the time of the last event that an earlier process wrote."""

    def __init__(self, shift, manifest):
        state, now = {}, max((event["time"] for event in shift.read_events("kill")), default=0)
        for event in shift.read_events("result"):
            state = event["state"]
        super().__init__(manifest, DURATIONS, state, now)
        self.call_log, self._shift = None, shift

    def _log_call(self, skill, args):
        self._shift.write_event(kind="call", skill=skill.name, args=dict(args), time=self.now())
        return super()._log_call(skill, args)

    def _end_call(self, call, result):
        super()._end_call(call, result)
        if call.skill.name == "go_to":
            self.world.set_state({"battery": max(0, self.world.state["battery"] - DRAIN_PER_DRIVE)})
        fields = {"skill": call.skill.name, "args": dict(call.args), "outcome": result.outcome}
        self._shift.write_event(kind="result", **fields, state=dict(self.world.state), time=self.now())


def build_delivery(parcel, source, destination):
    stops = [(source, "load"), (destination, "unload")]
    pairs = [
        [{"go_to": {"waypoint": stop}}, {skill: {"parcel": parcel, "waypoint": stop}}] for stop, skill in stops if stop
    ]
    return {"sequence": [step for pair in pairs for step in pair]}


class ShiftDriver:
    """One process of the shift. It plays the site that submits work, and the operator who handles held missions."""

    def __init__(self, shift):
        self.shift, self.rng = shift, random.Random(f"{shift.seed} {(kill_count := len([*shift.read_events('kill')]))}")
        manifest = load_manifest(shift.directory / "porter.yaml")
        self.robot = LoggingRobot(shift, manifest)
        self.agent = Agent(manifest, backend=self.robot)
        self.submitted_count = len([*shift.read_events("submit")])
        is_killed = kill_count < shift.kill_count
        self.kill_time = (
            (kill_count + self.rng.random()) * shift.duration * 0.9 / shift.kill_count if is_killed else None
        )
        self.kill_kind = KILL_RECORD_KINDS[kill_count % len(KILL_RECORD_KINDS)]
        self.action_lock = threading.Lock()  # A kill never separates a submission from the event that logs it.
        self.wake_event = threading.Event()
        self.robot.on_blocked = self.wake_event.set
        self.agent.add_queue_listener(lambda _: self.wake_event.set())
        self.agent.add_listener(self.on_record)
        self.agent.queue.set_clock(lambda: START_TIME + self.robot.now())

    def on_record(self, record):
        if record["kind"] == "suspend":
            self.shift.write_event(kind="suspend")
        if self.kill_time is not None and (delay := self.robot.now() - self.kill_time) >= 0:
            is_chosen = record["kind"] == self.kill_kind or delay > self.shift.duration / self.shift.kill_count / 4
            if is_chosen and self.action_lock.acquire(blocking=False):
                self.shift.write_event(kind="kill", record=record["kind"], time=self.robot.now())
                os.kill(os.getpid(), signal.SIGKILL)

    def run_shift(self):
        if not self.robot.now():
            patrol = {"sequence": [{"go_to": {"waypoint": "$stop"}}, {"scan": {"waypoint": "$stop"}}]}
            self.agent.submit(tree={"for_each": {"item": "stop", "in": PATROL_STOPS, "do": patrol}}, cron="10 * * * *")
            recharge = {"sequence": [{"go_to": {"waypoint": "dock"}}, {"charge": {}}]}
            self.agent.submit(tree=recharge, cron="40 * * * *", priority=9)
        self.agent.start_queue()
        for now in count((self.robot.now() // STEP + 1) * STEP, STEP):
            self.advance_clock(now)
            with self.action_lock:
                self.submit_deliveries(now)
                if now % OPERATOR_PERIOD == 0:
                    self.handle_held_missions()
                if now % (HOUR / 2) == 0:
                    self.add_waypoint(now)
                    self.write_sample(now)
            if now >= self.shift.duration and (len(self.agent.queue) == 2 or now > 2 * self.shift.duration):
                break
        self.shift.write_event(
            kind="done", unfinished=[mission.title for mission in self.agent.missions() if not mission.cron]
        )
        self.agent.close()

    def advance_clock(self, now):
        """Wait until the robot is at work at the time `now`, or has nothing to do."""
        self.robot.set_horizon(now)
        while self.robot.blocked_at != now:
            if self.agent.missions(limit=1)[0].status == "scheduled":
                self.robot.skip_to_horizon()
                return
            self.wake_event.wait(1)
            self.wake_event.clear()

    def submit_deliveries(self, now):
        while self.submitted_count < bisect(self.shift.arrival_times, now):
            parcel, waypoints = (
                f"parcel {self.submitted_count}",
                [member.name for member in self.agent.manifest.types["waypoint"]],
            )
            source, destination = self.rng.sample(waypoints, 2)
            priority = self.rng.choice([0, 0, 0, 1, 1, 5])
            self.agent.submit(tree=build_delivery(parcel, source, destination), priority=priority, who=parcel)
            self.shift.write_event(kind="submit", parcel=parcel, source=source, destination=destination)
            self.submitted_count += 1

    def handle_held_missions(self):
        """Correct what the agent does not know, and submit what is left of each half-done delivery."""
        if not self.agent.queue.held_count:
            return
        truth = self.robot.world.state
        if "cargo" not in self.agent.state():
            self.agent.override_state("cargo", truth["cargo"])
        self.agent.queue.release_unstarted()
        for mission in (each for each in self.agent.missions() if each.status == "held"):
            results = (
                event for event in self.shift.read_events("result") if event["args"].get("parcel") == mission.who
            )
            finished_skills = {event["skill"] for event in results if event["outcome"] == "succeeded"}
            self.shift.write_event(kind="held", parcel=mission.who, finished=sorted(finished_skills))
            if not finished_skills:
                self.agent.release_mission(mission.id)
                continue
            self.agent.cancel_mission(mission.id)
            if "unload" not in finished_skills:
                destination = mission.tree["sequence"][-1]["unload"]["waypoint"]
                self.agent.submit(tree=build_delivery(mission.who, None, destination), priority=8, who=mission.who)

    def add_waypoint(self, now):
        """Add a waypoint in the first hours, and move it in the later ones."""
        path, name = self.shift.directory / "waypoints.yaml", f"room_{now // (HOUR / 2) % 8:.0f}"
        lines = [line for line in path.read_text().splitlines() if not line.startswith(name)]
        path.write_text("\n".join([*lines, f"{name}: {{pose: {{x: {now / HOUR}, y: 1}}}}"]))
        self.agent.reload()
        self.shift.write_event(kind="edit", name=name)

    def write_sample(self, now):
        home = Path(os.environ["BT_AGENT_HOME"])
        sizes = Counter()
        for path in home.rglob("*.*"):
            with suppress(FileNotFoundError):  # A trace was pruned.
                sizes["queue" if ".queue." in path.name else path.parent.name] += path.stat().st_size
        resident_bytes = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        self.shift.write_event(kind="sample", time=now, memory=resident_bytes, **sizes)


def run_process(shift, timeout):
    os.environ.update(BT_AGENT_HOME=str(shift.directory / "home"), BT_AGENT_MAX_TRACE_MB="2", TZ="UTC")
    time.tzset()
    faulthandler.dump_traceback_later(timeout, exit=True)
    ShiftDriver(shift).run_shift()


def run_shift(shift, timeout):
    """Run `shift` to its end, in a new process after each kill. Each may take `timeout` seconds."""
    (shift.directory / "porter.yaml").write_text(MANIFEST)
    names = ["dock", *PATROL_STOPS]
    (shift.directory / "waypoints.yaml").write_text(
        "".join(f"{name}: {{pose: {{x: {x}, y: 0}}}}\n" for x, name in enumerate(names))
    )
    shift.write_event(kind="begin")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "bt_agent.queue.mission_queue"])
    while not any(shift.read_events("done")):
        (process := context.Process(target=run_process, args=(shift, timeout))).start()
        process.join()
        assert process.exitcode in {0, -signal.SIGKILL}, f"the agent's process has the exit code {process.exitcode}"


def check_shift(shift):
    """Return the counts of the shift, and a description of each fault that the robot's log shows."""
    results = [event for event in shift.read_events("result") if event["outcome"] == "succeeded"]
    transfers, faults = {}, []
    for event in results:
        if "parcel" in event["args"]:
            transfers.setdefault(event["args"]["parcel"], []).append((event["skill"], event["state"].get("at")))
    for order in (orders := [*shift.read_events("submit")]):
        if (actual := transfers.get(order["parcel"])) != [("load", order["source"]), ("unload", order["destination"])]:
            faults.append(f"{order} had {actual}")
    scans = [event for event in results if event["skill"] == "scan"]
    faults += [
        f"{scan} is at another waypoint" for scan in scans if scan["state"].get("at") != scan["args"]["waypoint"]
    ]
    for stop in PATROL_STOPS:
        times = [scan["time"] for scan in scans if scan["args"]["waypoint"] == stop]
        periods = [(each - 600) // HOUR for each in times]
        faults += [
            f"{stop} was scanned twice in hour {first}" for first, second in pairwise(periods) if first == second
        ]
    faults += [f"{title} is unfinished" for event in shift.read_events("done") for title in event["unfinished"]]
    counts = Counter(event["skill"] for event in results)
    counts.update({kind: len([*shift.read_events(kind)]) for kind in ("kill", "suspend", "held", "edit")})
    return counts | Counter(delivery=len(orders)), faults
