"""Parts with formulas, state machines and subtree arguments, and profiles with Python skills."""

import sys

import pytest

from bt_agent.agent import Agent
from bt_agent.documents.reader import parse_document
from bt_agent.fleet.coordination.checkpoint import Checkpoint, find_checkpoint, read_checkpoint
from bt_agent.fleet.coordination.idempotence import find_idempotent_skills, find_restart_hazard_if_lost
from bt_agent.fleet.coordination.worker import FleetWorker
from bt_agent.fleet.prediction import predict_state
from bt_agent.fleet.registry import RobotInstance, RobotType
from bt_agent.fleet.transport.messages import RobotProfile, RobotReport

TWICE = "{inputs: {body: node}, root: {repeat: {times: 2, do: {run: $body}}}}"
ERRAND = parse_document("""
sequence:
  - let: {places: [yard, shed], half: 0.25}
  - set_speed: {value: "${half * 2}"}
  - state_machine:
      initial: fetch
      states:
        fetch: {do: {load: {}}, on_success: deliver}
        deliver: {do: {twice: {body: {drive: {to: shed}}}}}
""")


def create_instance(profile):
    robot_type = RobotType.from_profile(RobotProfile.model_validate_json(profile.model_dump_json()))
    state = robot_type.manifest.get_initial_state()
    report = RobotReport(robot="alpha", instance="alpha", clock=0, digest=profile.digest, state=state)
    return RobotInstance(report, robot_type, 0, 0)


@pytest.fixture
def agent(cart_path, tmp_path):
    (tmp_path / "twice.yaml").write_text(TWICE)
    with Agent(cart_path, library=[tmp_path]) as agent:
        yield agent


@pytest.fixture
def instance(agent):
    return create_instance(FleetWorker(agent, "alpha", lambda report: None).profile)


def test_checkpointed_part_runs_to_its_predicted_state(agent, instance, create_mission):
    Checkpoint.create(create_mission({"alpha": instance}, errand={"tree": ERRAND}), "ada").close()
    (part,) = read_checkpoint(find_checkpoint(None))[0].parts
    predicted = predict_state(part.tree, instance.robot_type, instance.report.state)
    assert predicted == {"at": "shed", "loaded": True, "set_speed": 0.5}
    assert agent.run_tree(part.tree).state == predicted


@pytest.mark.parametrize(("body", "is_restartable"), [({"honk": {}}, False), ({"drive": {"to": "yard"}}, True)])
def test_restart_hazard_covers_skills_in_a_passed_subtree(instance, create_mission, body, is_restartable):
    (part,) = create_mission({"alpha": instance}, errand={"tree": {"twice": {"body": body}}}).parts
    assert (find_restart_hazard_if_lost(part, instance.robot_type) is None) == is_restartable


def test_peer_python_skills_are_planned_without_import(create_mission, tmp_path, monkeypatch):
    (tmp_path / "peer_skills.py").write_text("def beep(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    interface = {"type": "python", "name": "peer_skills:beep"}
    skills = [{"name": "beep", "interface": interface}, {"name": "is_clear", "interface": interface, "poll_period": 1}]
    instance = create_instance(RobotProfile(manifest={"robot": "peer", "skills": skills}, library={}, simulated=False))
    (part,) = create_mission({"alpha": instance}, signal={"tree": {"beep": {}}}).parts
    assert "beep" in find_restart_hazard_if_lost(part, instance.robot_type)
    assert find_idempotent_skills(instance.robot_type.manifest) == {"is_clear"}
    assert "peer_skills" not in sys.modules
