"""Python skills on the simulator's virtual clock, and under a scenario."""

import time

COUNT = {"output_schema": {"count": "integer"}}


def test_virtual_clock_does_not_outrun_function(project):
    agent = project.write_files("def act(): time.sleep(0.3)", act={"timeout": 100}).open_agent()
    started_at = time.monotonic()
    result = agent.run_tree({"race": [{"act": {}}, {"wait": 100}]})
    assert result.calls[0].outcome == "succeeded"
    assert 0 < agent.robot.now() <= time.monotonic() - started_at


def test_virtual_clock_stands_during_import_and_jumps_after_call(project):
    agent = project.write_files("time.sleep(0.3)\ndef act(): ...", act={}).open_agent()
    agent.robot.call_log = []
    assert agent.run_tree({"sequence": [{"act": {}}, {"wait": 86_400}]}).ok
    [call] = agent.robot.call_log
    assert (call.start_time, call.outcome) == (0, "succeeded") and call.end_time >= 0.05


def test_simulated_skill_progresses_beside_function(project):
    drive = {"interface": {"type": "action", "name": "/drive"}}
    agent = project.write_files("def watch(context): context.sleep(600)", watch={}, drive=drive).open_agent()
    result = agent.run_tree({"race": [{"watch": {}}, {"drive": {}}]})
    assert {call.skill: call.outcome for call in result.calls} == {"watch": "cancelled", "drive": "succeeded"}


def test_effect_of_function_reaches_simulated_sensor(project):
    state = {"state": {"lit": {"type": "boolean", "topic": "/lit", "initial": False}}}
    source = "def light(context): log(context.is_simulated)"
    agent = project.write_files(source, state, light={"effects": {"lit": True}}).open_agent()
    assert agent.run_tree({"sequence": [{"light": {}}, {"check": "lit"}]}).ok
    assert project.read_log() == ["True"]


def test_injected_failure_replaces_only_its_calls(project):
    agent = project.write_files("def act(): log('ran')", act={}).open_agent(fail={"act": 1})
    assert agent.call("act").calls[0].failure.code == "injected_failure"
    assert project.read_log() == []
    assert agent.call("act").ok and project.read_log() == ["ran"]


def test_scripted_skill_is_never_imported(project):
    project.write_files("log('imported')", read=COUNT, act={})
    agent = project.open_agent(scenario={"outputs": {"read": [{"count": 7}]}}, fail={"act": None})
    assert agent.call("read").calls[0].outputs == {"count": 7}
    assert agent.call("act").calls[0].failure.code == "injected_failure"
    assert project.read_log() == []


def test_polled_function_preempts_action_when_it_returns_false(project):
    source = """
        results = iter([True, True, False])
        def is_clear(): return next(results)
        def report(code): log(code)
        """
    drive, report = {"interface": {"type": "action", "name": "/drive"}}, {"input_schema": {"code": "optional_string"}}
    project.write_files(source, is_clear={}, drive=drive, report=report)
    guarded_drive = {"reactive_sequence": [{"is_clear": {}}, {"drive": {}}]}
    agent = project.open_agent(scenario={"durations": {"drive": 600}})
    result = agent.run_tree({"fallback": [guarded_drive, {"report": {"code": "${last_failure.code}"}}]})
    assert [call.outcome for call in result.calls if call.skill == "drive"] == ["cancelled"], result.spoken_response
    assert project.read_log() == ["failed"]


def test_pause_during_poll_does_not_fail_run(project, wait_until):
    source = """
        import itertools
        indexes = itertools.count()
        def is_clear(context):
            if next(indexes) == 1:
                log("polling")
                context.sleep(600)
        """
    project.write_files(source, is_clear={})
    agent = project.open_agent()
    task = agent.start_tree({"reactive_sequence": [{"is_clear": {}}, {"wait": 5}]})
    wait_until(project.read_log)
    agent.pause()
    agent.resume()
    assert task.result().ok, task.result().spoken_response
