"""Cancel, timeout, pause and exit, also of functions that hang."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from bt_agent import load_manifest
from bt_agent.robots.sim import create_sim_robot

SPEED = {"capabilities": [{"id": "speed", "topic": "/speed", "type": "number", "initial": 0, "on_stop": 0}]}
HOLDING = {"state": {"holding": {"type": "boolean", "initial": False}}}
HANGS = {
    "sleep": "time.sleep(600)",
    "busy_loop": "while True: pass",
    "holds_gil": "ctypes.PyDLL(None).sleep(600)",
    "feedback_flood": "while True: context.send_feedback(str(time.time()))",
}


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@pytest.mark.parametrize(
    "source",
    [
        "def grasp(context):\n log('started')\n try: context.sleep(600)\n finally: log('braked')",
        "def grasp(context):\n log('started')\n while not context.is_cancelled: time.sleep(0.01)\n log('braked')",
        "async def grasp():\n log('started')\n try: await asyncio.sleep(600)\n finally: log('braked')",
        "async def grasp():\n log('started')\n try: await asyncio.sleep(600)\n except BaseException: log('braked')",
    ],
    ids=["sleep", "returns", "async", "async_suppresses"],
)
def test_function_that_ends_on_cancel_is_never_success(project, wait_until, source):
    agent = project.write_files(source, HOLDING, grasp={"effects": {"holding": True}}).open_agent()
    task = agent.start_tree({"grasp": {}})
    wait_until(project.read_log)
    agent.stop()
    result = task.result()
    assert (result.calls[0].outcome, result.unconfirmed) == ("cancelled", False)
    assert project.read_log() == ["started", "braked"] and agent.state().get("holding") is not True


@pytest.mark.parametrize(
    ("source", "is_holding"),
    [("def grasp(): wait_for_release()", True), ("async def grasp(): await asyncio.to_thread(wait_for_release)", None)],
    ids=["sync", "to_thread"],
)
def test_call_that_outlives_cancel_is_unconfirmed_and_keeps_resources(project, wait_until, source, is_holding):
    grasp = {"resources": "arm", "timeout": 0.5, "cancel_timeout": 0.2, "effects": {"holding": True}}
    agent = project.write_files(
        f"{source}\ndef wave(): ...", HOLDING, grasp=grasp, wave={"resources": "arm"}
    ).open_agent()
    result = agent.call("grasp")
    assert (result.status, result.calls[0].outcome, agent.unconfirmed) == ("failed", "unconfirmed", ("grasp",))
    assert [diagnostic.code for diagnostic in agent.call("wave").diagnostics] == ["resource_conflict"]
    project.release_calls()
    wait_until(lambda: not agent.unconfirmed)
    assert agent.call("wave").ok and agent.state().get("holding") is is_holding


@pytest.mark.parametrize("hang", HANGS)
def test_stop_beside_hung_function_delivers_stop_value_and_close_kills_it(project, wait_until, hang):
    source = f"def hang(context):\n log(os.getpid())\n {HANGS[hang]}"
    agent = project.write_files(source, SPEED, hang={"cancel_timeout": 0.2}).open_agent()
    task = agent.start_tree({"sequence": [{"speed": {"value": 1}}, {"hang": {}}]})
    [pid] = wait_until(project.read_log)
    agent.stop()
    result = task.result()
    assert (result.status, result.unconfirmed, agent.robot.world.state["speed"]) == ("stopped", True, 0)
    assert is_running(pid)
    agent.close()
    assert not is_running(pid)


def test_stop_during_hung_import_ends_run_and_other_skills_work(project, wait_until):
    agent = project.write_files("log(os.getpid())\ntime.sleep(600)", SPEED, hang={}).open_agent()
    task = agent.start_tree({"sequence": [{"speed": {"value": 1}}, {"hang": {}}]})
    [pid] = wait_until(project.read_log)
    agent.stop()
    assert (task.result().status, task.result().calls, task.result().unconfirmed) == ("stopped", (), False)
    agent.reset()
    assert agent.run_tree({"sequence": [{"speed": {"value": 1}}, {"wait": 3600}]}).ok
    agent.close()
    assert not is_running(pid)


def test_hung_import_fails_run_at_discovery_timeout(project):
    interface = {"type": "python", "name": "skills:hang", "discovery_timeout": 0.3}
    result = project.write_files("time.sleep(600)", hang={"interface": interface}).open_agent().call("hang")
    assert "skills:hang was not imported and set up within 0.3 s" in result.spoken_response


@pytest.mark.parametrize(
    ("statement", "reason"), [("os._exit(0)", "exited with code 0"), ("os.kill(os.getpid(), 9)", "killed by SIGKILL")]
)
def test_process_exit_fails_call_and_next_call_restarts_worker(project, statement, reason):
    grasp = {"effects": {"holding": True}, "on_failure": {"holding": "unchanged"}}
    agent = project.write_files(
        f"def grasp(): {statement}\ndef wave(): ...", HOLDING, grasp=grasp, wave={}
    ).open_agent()
    crash, recovery = agent.run_tree({"fallback": [{"grasp": {}}, {"wave": {}}]}).calls
    assert (crash.failure.code, recovery.outcome) == ("unknown_goal", "succeeded")
    assert reason in crash.failure.message and "holding" not in agent.state()


@pytest.mark.parametrize("key", ["timeout", "feedback_timeout"])
def test_timeout_cancels_function_with_its_code(project, key):
    agent = project.write_files("def act(context): context.sleep(600)", act={key: 0.2}).open_agent()
    assert agent.call("act").calls[0].failure.code == key


@pytest.mark.parametrize(("is_repeatable", "status"), [(True, "succeeded"), (None, "failed")])
def test_pause_cancels_function_and_resends_only_if_repeatable(project, wait_until, is_repeatable, status):
    source = """
        def act(context):
            is_first = not (DIRECTORY / "log").exists()
            log("started")
            context.sleep(600 if is_first else 0)
        """
    agent = project.write_files(source, act={"repeatable": is_repeatable}).open_agent()
    task = agent.start_tree({"act": {}})
    wait_until(project.read_log)
    agent.pause()
    agent.resume()
    assert task.result().status == status
    assert len(project.read_log()) == (2 if is_repeatable else 1)


def test_killed_agent_cancels_calls_and_ends_hung_worker_with_its_children(project, spawn, wait_until):
    source = """
        import subprocess
        def drive(context):
            log(subprocess.Popen(["sleep", "600"]).pid)
            try: context.sleep(600)
            finally:
                log(os.getpid())
                ctypes.PyDLL(None).sleep(600)
        """
    project.write_files(source, drive={"cancel_timeout": 2})
    agent = spawn("-c", f"from bt_agent import Agent; Agent({str(project.manifest)!r}).call('drive')")
    wait_until(project.read_log)
    agent.kill()
    wait_until(lambda: len(project.read_log()) == 2)
    wait_until(lambda: not any(map(is_running, project.read_log())))


def test_sigterm_to_worker_leaves_cancel_to_agent(project, wait_until):
    agent = project.write_files("def act():\n log(os.getpid())\n wait_for_release()", act={}).open_agent()
    task = agent.start_tree({"act": {}})
    os.kill(int(wait_until(project.read_log)[0]), signal.SIGTERM)
    project.release_calls()
    assert task.result().ok


def test_custom_robot_never_sees_python_skill(project):
    class CustomRobot:
        address = "custom"

        def __init__(self, simulator):
            self.skill_names, self._simulator = set(), simulator

        def __getattr__(self, name):
            return getattr(self._simulator, name)

        def missing(self, skills, timeout):
            self.skill_names |= {skill.name for skill in skills}
            return []

    project.write_files("def act(context): log(context.is_simulated, context.node)", SPEED, act={})
    robot = CustomRobot(create_sim_robot(load_manifest(project.manifest), real_time=True))
    assert project.open_agent(backend=robot).run_tree({"sequence": [{"speed": {"value": 1}}, {"act": {}}]}).ok
    assert (robot.skill_names, project.read_log()) == ({"speed"}, ["False None"])
