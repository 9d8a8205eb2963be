"""Any agent on the ROS back end can be stopped over ROS, and watched with the py_trees tools."""

from importlib.util import find_spec

import pytest
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Empty
from std_srvs.srv import Trigger

from bt_agent.agent import Agent
from bt_agent.robots.ros.node_handle import LATCHED


def test_stop_by_service_or_best_effort_topic_latches(peer, caplog):
    with Agent("r80", backend="ros", namespace="one") as agent:
        task = agent.start_tree({"wait": 60})
        assert peer.call(Trigger, "/one/bt_agent/stop").success
        assert task.result().status == "stopped"
        assert not peer.call(Trigger, "/one/bt_agent/resume").success
        assert peer.call(Trigger, "/one/bt_agent/reset").success
        task = agent.start_tree({"wait": 60})
        peer.publish("/one/bt_agent/stop", Empty(), qos_profile_sensor_data)
        assert task.result().status == "stopped"
    assert ("install py_trees_ros" in caplog.text) == (find_spec("py_trees_ros_interfaces") is None)


def test_snapshot_stream_across_runs_publishes_each_tree(peer):
    interfaces = "py_trees_ros_interfaces"
    srv = pytest.importorskip(f"{interfaces}.srv", reason="py_trees_ros comes only with a ROS install")
    msg = pytest.importorskip(f"{interfaces}.msg")
    services = "/bt_agent_viewer/snapshot_streams"
    with Agent("r80", backend="ros") as agent:
        parameters = msg.SnapshotStreamParameters(blackboard_data=True)
        topic = peer.call(srv.OpenSnapshotStream, f"{services}/open", parameters=parameters).topic_name
        snapshots = peer.collect_messages(msg.BehaviourTree, topic, LATCHED)

        def wait_for_root(status):
            return peer.wait_until(
                lambda: snapshots and (root := snapshots[-1].behaviours[-1]).status == status and root
            )

        assert wait_for_root(msg.Behaviour.INVALID).name == "waiting for a goal"
        assert "/state/set_speed" in [value.key for value in snapshots[-1].blackboard_on_visited_path]
        task = agent.start_tree({"sequence": [{"wait": 60}], "name": "<img src=x>" + "long " * 100})
        running_root = wait_for_root(msg.Behaviour.RUNNING)
        assert "<img" not in running_root.name and len(running_root.name) < 250
        task.cancel()
        task.result()
        agent.run_tree({"check": "set_speed == 0"})
        assert "set_speed == 0" in wait_for_root(msg.Behaviour.SUCCESS).name

        def approve_once_shown(_):
            return wait_for_root(msg.Behaviour.RUNNING).name == "awaiting approval"

        assert agent.start_tree({"wait": 0}, needs_approval=True, approve=approve_once_shown).result().ok
        assert "wait" in wait_for_root(msg.Behaviour.SUCCESS).name
        assert peer.call(srv.CloseSnapshotStream, f"{services}/close", topic_name=topic).result


def test_proposal_view_has_expanded_plan_only_during_approval():
    views = []
    with Agent("tabletop", approve=lambda _: views.append(agent._executor.proposal_view)) as agent:
        assert agent.start_tree({"grasp": {"label": "cup"}}, needs_approval=True).result().status == "refused"
        assert agent._executor.proposal_view is None
    (root,) = views
    (call,) = root.children
    assert (root.label, root.status, call.status) == ("awaiting approval", "running", "idle")
    assert call.label.startswith("grasp(") and call.children


def test_snapshot_of_state_machine_marks_running_state_as_current(create_harness):
    msg = pytest.importorskip("py_trees_ros_interfaces.msg", reason="py_trees_ros comes only with a ROS install")
    from bt_agent.execution.ros.snapshots import build_behaviour_messages

    harness, views = create_harness(once="{inputs: {body: node}, root: {run: $body}}"), []
    harness.robot.schedule_call(2, lambda: (views.append(harness.executor.get_view()), harness.executor.stop()))
    waiting = "while: {condition: ok, do: {once: {body: {wait_until: {condition: holding}}}}}"
    harness.run_tree(
        f"state_machine: {{initial: t, states: {{s: {{do: {{{waiting}}}}}, t: {{do: {{a: }}, on_success: s}}}}}}"
    )
    *nodes, root = build_behaviour_messages(views[0])
    running = [node for node in nodes if node.status == msg.Behaviour.RUNNING]
    assert [node.class_name for node in running] == ["wait_until", "run", "call", "while", "state"]
    assert (root.type, root.current_child_id, root.message) == (msg.Behaviour.SELECTOR, running[-1].own_id, "state s")
