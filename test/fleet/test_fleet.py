"""Agent nodes and their coordinator in separate processes, over ROS 2."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from langchain_core.language_models import FakeListChatModel

from bt_agent.fleet.coordination.checkpoint import find_checkpoint, read_checkpoint
from bt_agent.fleet.fleet import Fleet
from bt_agent.fleet.mission import Outline, PartSpec

NAMES = ("alpha", "beta", "gamma")


def create_drive_tree(location, seconds=0):
    return {"sequence": [{"drive": {"to": location}}, {"wait": seconds}]}


def spawn_carts(spawn, cart_path, names=NAMES, env=None):
    node = ("-m", "bt_agent", "node", "--ros-args", "-p", f"manifest:={cart_path}", "-p", "backend:=sim")
    started = {name: spawn(*node, "-p", f"fleet_name:={name}", env=env) for name in names}
    for child in started.values():
        child.wait_for("Ready")
    return started


def are_all_stopped(fleet):
    return all(robot.report.stop for robot in fleet.coordinator.discover_robots(expected_only=True).by_name.values())


def read_statuses():
    return {name: progress.status for name, progress in read_checkpoint(find_checkpoint(None))[1].items()}


@pytest.fixture
def spawn_coordinator(spawn, tmp_path):
    """spawn_coordinator(NAME={PART}, ...) starts `bt-agent fleet run` on a mission file."""

    def spawn_coordinator(**parts):
        (file := tmp_path / "mission.json").write_text(
            json.dumps({"parts": [{"name": n, **p} for n, p in parts.items()]})
        )
        robots = [argument for name in NAMES for argument in ("--robot", name)]
        return spawn("-m", "bt_agent", "fleet", "run", "-f", file, "--lease", 3, *robots, ready="Running mission")

    return spawn_coordinator


def test_mission_with_one_robot_killed_completes_on_the_others(ros_domain, spawn, cart_path, spawn_coordinator):
    robots = spawn_carts(spawn, cart_path)
    carry = {"sequence": [{"load": {}}, create_drive_tree("gate"), {"unload": {}}]}
    mission = spawn_coordinator(
        fetch={"tree": {"sequence": [create_drive_tree("yard", 2), carry]}},
        carry={"tree": carry},
        check={"tree": create_drive_tree("shed")},
        signal={"tree": {"honk": {}}, "after": ["fetch", "carry", "check"], "robot": "gamma"},
    )
    (killed_name,) = (name for name in NAMES if f"Part fetch, for {name}" in mission.output)
    robots[killed_name].wait_for("drive succeeded")
    robots[killed_name].kill()
    assert mission.wait(60) == 0, mission.output
    assert f"{killed_name} has stopped reporting" in mission.output and "takes it over" in mission.output
    logs = "".join(robot.output for robot in robots.values())
    assert [logs.count(f": {skill} succeeded") for skill in ("load", "unload", "honk", "drive")] == [2, 2, 1, 5]


def test_mission_resumed_after_coordinator_kill_and_stop_repeats_no_call(
    ros_domain, spawn, cart_path, spawn_coordinator, command_line
):
    robots = spawn_carts(spawn, cart_path)
    slow = {"sequence": [{"load": {}}, {"wait": 4}, {"unload": {}}]}
    first = spawn_coordinator(
        honk={"robot": "alpha", "tree": {"honk": {}}},
        carry={"robot": "beta", "tree": slow, "after": ["honk"]},
        roll={"robot": "gamma", "tree": {"sequence": [{"set_speed": {"value": 1}}, {"wait": 600}]}},
        last={"robot": "alpha", "tree": create_drive_tree("gate"), "after": ["carry"]},
    )
    robots["beta"].wait_for("load succeeded")
    first.kill()
    robots["gamma"].wait_for("lease expired")

    second = spawn("-m", "bt_agent", "fleet", "resume", ready="Part last: done")
    second.send_signal(signal.SIGINT)
    assert second.wait(30) == 130
    assert read_statuses() == {"honk": "done", "carry": "done", "roll": "held", "last": "done"}
    assert robots["alpha"].output.count("honk succeeded") == robots["beta"].output.count(": load succeeded") == 1

    with Fleet() as fleet:
        discovered = fleet.coordinator.discover_robots(NAMES, expected_only=True).by_name
        assert all("SIGINT" in robot.report.stop for robot in discovered.values())
        assert discovered["gamma"].report.state["set_speed"] == 0
        assert not any(robot.report.stop for robot in fleet.coordinator.reset_robots(NAMES).values())
        assert fleet.resume(done=["roll"]).ok
    assert json.loads(command_line("fleet", "status", "--json").stdout)["parts"][2]["status"] == "done"


@pytest.fixture(scope="module")
def key_environment(tmp_path_factory):
    (path := tmp_path_factory.mktemp("fleet") / "key").write_text("k" * 32)
    path.chmod(0o600)
    return {"BT_AGENT_FLEET_KEY": str(path)}


@pytest.fixture(scope="module")
def two_carts(module_spawn, cart_path, key_environment):
    return spawn_carts(module_spawn, cart_path, NAMES[:2], key_environment)


@pytest.fixture
def create_fleet(two_carts, key_environment, monkeypatch):
    monkeypatch.setenv(*next(iter(key_environment.items())))
    return partial(Fleet, robots=NAMES[:2])


def test_text_mission_is_repaired_planned_approved_and_traced(create_fleet):
    complete_answer = "anyone: Drive to the yard\nthen\nanyone: Honk"
    model = FakeListChatModel(responses=["Certainly!", complete_answer, 'drive("yard")', "honk()"])
    records, proposed = [], []
    settings = {"approve": lambda mission: not proposed.append(mission), "on_record": records.append, "who": "ada"}
    with create_fleet(model=model, **settings) as fleet:
        result = fleet.run("Drive to the yard, then honk")
    assert result.ok and proposed[0].parts[1].tree_data == result.mission.parts[1].tree_data
    changes = [(record["name"], record["status"]) for record in records if record["kind"] == "part"]
    assert changes == [("1", "running"), ("1", "done"), ("2", "running"), ("2", "done")]
    with open(result.progress["2"].ending.trace) as trace:  # noqa: PTH123
        assert f"ada, in mission {result.mission.id}" in trace.read()


@pytest.mark.parametrize(
    ("answers", "status", "expected_text"),
    [
        (["alpha: Honk\nalpha: Swim", "honk()", 'refuse("I cannot swim.")'], "refused", "cannot swim"),
        (["alpha: Honk and swim", 'refuse("I cannot swim.")'], "refused", "cannot swim"),
        (["alpha: Honk and swim", 'schedule_at("6 pm")\nhonk()'], "refused", "no schedule"),
        (["alpha: Honk and swim", "answer()"], "refused", "no schedule, question"),
        (["clarify: Swim where?"], "needs_more_info", "Swim where?"),
        (["Certainly!"], "failed", "no usable decomposition"),
    ],
)
def test_mission_with_unplannable_part_does_not_run(create_fleet, answers, status, expected_text):
    with create_fleet(model=FakeListChatModel(responses=answers)) as fleet:
        result = fleet.run("alpha, honk and swim")
    assert (result.status, result.progress) == (status, {}) and expected_text in result.spoken_response


def test_bare_stop_mission_stops_the_fleet_without_a_model(create_fleet, wait_until):
    with create_fleet(model=FakeListChatModel(responses=[])) as fleet:
        fleet.coordinator.discover_robots(NAMES[:2], expected_only=True)
        assert fleet.run("Everyone, stop!").status == "stopped"
        wait_until(lambda: are_all_stopped(fleet))
        wait_until(lambda: not any(robot.report.stop for robot in fleet.coordinator.reset_robots(NAMES[:2]).values()))


def test_mission_with_stop_prefix_while_a_robot_is_busy_stops_the_fleet(create_fleet, wait_until):
    roll = Outline(goal="roll", parts=[PartSpec(name="a", tree=create_drive_tree("yard", 600))])
    with (
        create_fleet() as fleet,
        create_fleet(model=FakeListChatModel(responses=[])) as other,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(fleet.run, roll)
        try:
            wait_until(other.coordinator.has_busy_robot)
            assert other.run("Stop driving").status == "stopped"
            assert running.result(30).status == "stopped"
        finally:
            fleet.stop()
        wait_until(lambda: not any(robot.report.stop for robot in fleet.coordinator.reset_robots(NAMES[:2]).values()))


def test_fleet_without_the_key_can_only_stop_the_robots(create_fleet, monkeypatch, wait_until, caplog):
    honk = Outline(goal="honk", parts=[PartSpec(name="a", tree={"honk": {}})])
    with create_fleet() as fleet:
        fleet.coordinator.discover_robots(NAMES[:2], expected_only=True)
        monkeypatch.delenv("BT_AGENT_FLEET_KEY")
        with Fleet() as keyless_fleet:
            wait_until(lambda: "not signed with the key" in caplog.text)
            assert not keyless_fleet.coordinator.discover_robots(timeout=0).by_name
            wait_until(lambda: keyless_fleet.stop() or fleet.coordinator.halted_by)
            wait_until(lambda: keyless_fleet.stop() or are_all_stopped(fleet))
        assert "without the key" in fleet.coordinator.halted_by.who
        assert fleet.run(honk).status == "stopped"
        wait_until(lambda: not any(robot.report.stop for robot in fleet.coordinator.reset_robots(NAMES[:2]).values()))
