"""Python skills beside real rclpy servers, through each back end that reaches ROS."""

from pathlib import Path

import pytest

from bt_agent.traces.reader import read_trace
from bt_agent.traces.replay import replay_trace
from test.support import rig

GO = rig.create_skill("go", "/go")
SPEED = {"capabilities": [{"id": "speed", "topic": "/rig/speed", "type": "number", "initial": 0, "on_stop": 0}]}


@pytest.fixture
def server(ros_domain):
    with rig.ServerProcess("/go", "--sensors") as server:
        yield server


def test_output_of_function_reaches_action_and_run_replays(project, backend, server):
    choose = {"output_schema": {"outcome": "string"}}
    project.write_files("def choose(): return {'outcome': 'aborted'}", choose=choose, go=GO)
    agent = project.open_agent(backend=backend[0], **backend[1])
    result = agent.run_tree({"sequence": [{"choose": {}, "as": "r"}, {"go": {"outcome": "$r.outcome"}}]})
    assert server.wait_for("ended")["ending"] == "aborted"
    assert [(replay.status, replay.divergence) for replay in replay_trace(read_trace(Path(result.trace)))] == [
        ("failed", None)
    ]


def test_stop_reaches_servers_while_function_holds_gil(project, backend, server, wait_until):
    source = "def hang():\n log('started')\n ctypes.PyDLL(None).sleep(600)"
    project.write_files(source, SPEED, hang={"cancel_timeout": 0.5}, go=GO)
    agent = project.open_agent(backend=backend[0], **backend[1])
    moves = {"parallel": [{"go": {"takes": 600}}, {"hang": {}}]}
    task = agent.start_tree({"sequence": [{"speed": {"value": 1}}, moves]})
    server.wait_for("started")
    wait_until(project.read_log)
    agent.stop()
    server.wait_for("cancel")
    server.wait_for("speed", value=0)
    assert task.result().unconfirmed and agent.unconfirmed == ("hang",)


def test_import_error_sends_nothing(project, backend, server):
    agent = project.write_files("import absent_driver", act={}, go=GO).open_agent(backend=backend[0], **backend[1])
    assert "absent_driver" in agent.run_tree({"sequence": [{"go": {}}, {"act": {}}]}).spoken_response
    assert server.read_log("started") == []


def test_manifest_with_only_functions_runs_and_has_node_on_ros_alone(project, backend):
    source = "def probe(context): return {'has_node': context.node is not None, 'is_simulated': context.is_simulated}"
    project.write_files(source, probe={"output_schema": {"has_node": "boolean", "is_simulated": "boolean"}})
    (call,) = project.open_agent(backend=backend[0], **backend[1]).call("probe").calls
    assert call.outputs == {"has_node": backend[0] == "ros", "is_simulated": False}


def test_behaviour_gets_spinning_node_in_robot_namespace(project, ros_domain, peer):
    from std_msgs.msg import Int32

    source = """
        import py_trees, std_msgs.msg
        class read(py_trees.behaviour.Behaviour):
            def setup(self, **kwargs):
                blackboard = self.blackboard = self.attach_blackboard_client()
                blackboard.register_key("count", py_trees.common.Access.WRITE)
                kwargs["node"].create_subscription(
                    std_msgs.msg.Int32, "count", lambda message: blackboard.set("count", message.data), 10
                )
            def update(self):
                return py_trees.common.Status["SUCCESS" if self.blackboard.exists("count") else "RUNNING"]
        """
    project.write_files(source, read={"output_schema": {"count": "integer"}})
    agent = project.open_agent(backend="ros", namespace="cart", ros_args=["-r", "count:=boxes"])
    task = agent.start_tree({"read": {}})
    publisher = peer.node.create_publisher(Int32, "/cart/boxes", 10)
    peer.wait_until(lambda: publisher.publish(Int32(data=5)) or task.future.done())
    assert task.result().calls[0].outputs == {"count": 5}


def test_next_agent_waits_for_worker_of_killed_agent(project, ros_domain, spawn, wait_until):
    source = """
        def hang():
            log(os.getpid())
            time.sleep(600)
        def wave():
            log(os.path.exists(f"/proc/{(DIRECTORY / 'log').read_text().split()[0]}"))
        """
    project.write_files(source, hang={"resources": "arm"}, wave={"resources": "arm"})
    first = spawn("-c", f"from bt_agent import Agent; Agent({str(project.manifest)!r}, backend='ros').call('hang')")
    wait_until(project.read_log)
    first.kill()
    first.wait()
    agent = project.open_agent(backend="ros")
    wait_until(lambda: agent.call("wave").ok)
    assert project.read_log()[1:] == ["False"]


def test_sim_server_and_live_check_skip_python_skills(project, ros_sim, command_line):
    project.write_files("log('imported')", act={}, go=GO)
    ros_sim(project.manifest)
    process = command_line("manifest", "check", project.manifest, "--backend", "ros")
    assert (process.returncode, project.read_log()) == (0, []), process.stdout + process.stderr
