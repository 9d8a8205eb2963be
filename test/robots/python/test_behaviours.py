"""py_trees behaviours as skills."""

import pytest

SCHEMAS = {"input_schema": {"steps": "integer"}, "output_schema": {"count": "integer"}, "poll_period": 0.01}
SOURCE = """
import py_trees
from py_trees.common import Access, Status

class Count(py_trees.behaviour.Behaviour):
    def __init__(self, name):
        super().__init__(name)
        self.blackboard = self.attach_blackboard_client()
        self.blackboard.register_key("steps", Access.READ)
        self.blackboard.register_key("count", Access.WRITE)
    def setup(self, **kwargs): log("setup", *kwargs)
    def initialise(self):
        log("initialise")
        self.count = 0
    def update(self):
        self.count += 1
        if self.blackboard.steps == -1:
            self.feedback_message = "The wheel is stuck."
            return Status.FAILURE
        if self.blackboard.steps == -2:
            raise SkillError("The wheel is gone.", "no_wheel")
        if self.blackboard.steps == -3:
            return Status.SUCCESS
        self.blackboard.count = self.count
        return Status.SUCCESS if self.count == self.blackboard.steps else Status.RUNNING
    def terminate(self, status): log("terminate", status.name)
    def shutdown(self): log("shutdown")
"""
CALL_LOG = ["initialise", "terminate SUCCESS"]
IN_SEQUENCE = (
    "def act() -> py_trees.behaviour.Behaviour: return py_trees.composites.Sequence('all', True, [Count('a')])"
)


@pytest.mark.parametrize("definition", ["act = Count", "act = Count('counter')", IN_SEQUENCE])
def test_behaviour_is_set_up_once_and_ticked_per_call(project, definition):
    agent = project.write_files(SOURCE + definition, act=SCHEMAS).open_agent()
    assert [agent.call("act", {"steps": steps}).calls[0].outputs for steps in (3, 1)] == [{"count": 3}, {"count": 1}]
    agent.close()
    assert [line for line in project.read_log() if line != "terminate INVALID"] == ["setup", *CALL_LOG * 2, "shutdown"]


@pytest.mark.parametrize(
    "definition",
    [
        "def act(steps): return Count('counter')",
        "class act(Count):\n def __init__(self, name, steps: int): super().__init__(name)",
    ],
)
def test_factory_that_takes_inputs_builds_behaviour_per_call(project, definition):
    agent = project.write_files(SOURCE + definition, act=SCHEMAS).open_agent()
    assert [agent.call("act", {"steps": steps}).calls[0].outputs for steps in (2, 1)] == [{"count": 2}, {"count": 1}]
    assert project.read_log() == ["setup", *CALL_LOG, "shutdown"] * 2


def test_concurrent_behaviours_have_separate_inputs(project):
    agent = project.write_files(SOURCE + "left = right = Count", left=SCHEMAS, right=SCHEMAS).open_agent()
    result = agent.run_tree({"parallel": [{"left": {"steps": 9}}, {"right": {"steps": 4}}]})
    assert {call.skill: call.outputs["count"] for call in result.calls} == {"left": 9, "right": 4}


@pytest.mark.parametrize("definition", ["act = Count", IN_SEQUENCE])
def test_failure_has_message_and_behaviour_is_terminated(project, definition):
    agent = project.write_files(SOURCE + definition, act=SCHEMAS).open_agent()
    failure = agent.call("act", {"steps": -1}).calls[0].failure
    assert (failure.message, project.read_log()[-1]) == ("The wheel is stuck.", "terminate FAILURE")
    failure = agent.call("act", {"steps": -2}).calls[0].failure
    assert (failure.code, project.read_log()[-2:]) == ("no_wheel", ["initialise", "terminate INVALID"])


def test_output_of_earlier_call_is_not_reused(project):
    agent = project.write_files(SOURCE + "act = Count", act=SCHEMAS).open_agent()
    assert agent.call("act", {"steps": 1}).ok
    assert agent.call("act", {"steps": -3}).calls[0].failure.code == "bad_result"


@pytest.mark.parametrize("definition", ["act = Count", IN_SEQUENCE])
def test_cancel_terminates_behaviour_once(project, wait_until, definition):
    records = []
    agent = project.write_files(SOURCE + definition, act=SCHEMAS).open_agent(on_record=records.append)
    task = agent.start_tree({"act": {"steps": 0}})
    wait_until(lambda: any(record["kind"] == "feedback" for record in records))
    task.cancel()
    assert task.result().calls[0].outcome == "cancelled"
    assert project.read_log() == ["setup", "initialise", "terminate INVALID"]


def test_ports_are_connected_to_inputs_and_outputs(project):
    pytest.importorskip("py_trees.ports")
    source = """
        from py_trees.common import Status
        from py_trees.ports import BehaviourWithPorts, PortInformation
        class act(BehaviourWithPorts):
            INPUT_PORTS = {"steps": PortInformation(int)}
            OUTPUT_PORTS = {"count": PortInformation(int)}
            def update(self):
                self._set_output("count", 2 * self.get_input("steps"))
                return Status.SUCCESS
        """
    agent = project.write_files(source, act=SCHEMAS).open_agent()
    assert agent.call("act", {"steps": 4}).calls[0].outputs == {"count": 8}


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ("act = other = py_trees.behaviours.Success", "No attached blackboard client registers the input steps."),
        ("act = other = py_trees.behaviours.Success", "Call register_key('count', Access.WRITE)."),
        ("act = other = py_trees.behaviours.TickCounter", "Its parameter duration is required."),
        ("act = other = Count('shared')", "The skill act has already set up this behaviour."),
        ("class act(Count):\n def setup(self): raise OSError('no port')\nother = Count", "OSError: no port"),
    ],
)
def test_unusable_behaviour_fails_run_before_any_call(project, definition, expected):
    agent = project.write_files(SOURCE + definition, act=SCHEMAS, other=SCHEMAS).open_agent()
    result = agent.run_tree({"sequence": [{"act": {"steps": 1}}, {"other": {"steps": 1}}]})
    assert result.calls == () and expected in result.spoken_response
