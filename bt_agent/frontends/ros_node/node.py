"""Assemble the node, and run it until its initial task ends or a signal arrives."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from signal import Signals
from typing import Any

from rclpy.node import Node

from bt_agent.agent import Agent
from bt_agent.fleet.coordination.worker import joined
from bt_agent.frontends.reloading import watch_and_report
from bt_agent.frontends.remote.local_server import serve_queue
from bt_agent.frontends.ros_node.approval import create_decision_interfaces
from bt_agent.frontends.ros_node.goals import GoalServer
from bt_agent.frontends.ros_node.health import HealthPublisher
from bt_agent.frontends.ros_node.settings import NodeSettings, read_settings
from bt_agent.frontends.ros_node.status import StatusPublisher
from bt_agent.frontends.shutdown import raise_if_stop_undelivered
from bt_agent.robots.ros.node_handle import close_context, open_context
from bt_agent.robots.ros.spinning import spin_in_thread
from bt_agent.tasks.approval import ApprovalBroker
from bt_agent.tasks.result import RunResult
from bt_agent.tasks.signals import handle_signals, wait_for_item


def run_node() -> RunResult | None:
    """Run the node. Return the result of the `goal` or `tree` parameter, or None if a signal ended the node."""
    with ExitStack() as stack:
        context = open_context()
        stack.callback(close_context, context)
        node = Node("bt_agent", context=context)
        settings = read_settings(node)
        broker = ApprovalBroker(lambda: status.on_prompt_change())  # noqa: PLW0108 (`status` is assigned below)
        agent = stack.enter_context(_open_agent(settings, broker, context))
        status = StatusPublisher(node, agent, broker)
        agent.add_listener(status.on_record)
        agent.add_queue_listener(status.on_queue_change)
        health = HealthPublisher(node, agent)
        agent.add_listener(health.on_record)
        agent.add_stop_listener(lambda _: status.publish_status())
        agent.create_control_services(node, status.publish_status)
        create_decision_interfaces(node, broker, status, approved=True)
        create_decision_interfaces(node, broker, status, approved=False)
        GoalServer(node, agent, status, stack.enter_context(ThreadPoolExecutor(1, "bt_agent goals")))
        is_long_lived = settings.keep_running or not (settings.goal or settings.tree)
        if is_long_lived:
            _create_services(node, agent, status, stack)
        received_signals: SimpleQueue[object] = SimpleQueue()  # Unlike an Event, it is safe in a signal handler.
        fleet_worker = stack.enter_context(joined(agent, settings.fleet_name, context)) if settings.fleet_name else None

        def on_signal(signal: Signals) -> None:
            if fleet_worker and signal is Signals.SIGTERM:
                fleet_worker.is_leaving = True
            agent.stop(f"{signal.name} was received", persist=False)
            received_signals.put(signal)

        stack.enter_context(handle_signals(on_signal))
        stack.enter_context(spin_in_thread(node))
        stack.callback(agent.close)  # Runs before the node is destroyed, so that action clients get their results.
        stack.enter_context(agent.serve_viewer(node, status.log_info))
        agent.start_log_capture()
        stack.enter_context(health.publish_periodically())
        stack.enter_context(watch_and_report(agent, status.log_info, status.log_warning))
        status.publish_status()
        target = "the robot" if settings.backend == "ros" else "a simulator"
        status.log_info(
            f"Ready, with {agent.manifest.robot} on {target}. Goals go to {node.resolve_topic_name('~/goal')}."
        )
        if agent.stop_reason is not None:
            status.log_info(f"The agent is stopped ({agent.stop_reason}). Call {node.resolve_service_name('~/reset')}.")
        if settings.goal or settings.tree:
            start_task = agent.start if settings.goal else agent.start_tree
            task = start_task(settings.goal or settings.tree, who="the node's parameters")
            if not is_long_lived:
                return task.result()
        agent.start_queue()
        stack.enter_context(serve_queue(agent, "node"))
        wait_for_item(received_signals)
        return None


def _create_services(node: Any, agent: Agent, status: StatusPublisher, stack: ExitStack) -> None:
    try:
        from bt_agent.frontends.ros_node import services
    except ImportError as error:
        status.log_info(f"The queue and ask services need a current build of bt_agent_interfaces: {error}")
        return
    services.create_queue_services(node, agent, stack.enter_context(ThreadPoolExecutor(1, "bt_agent queue services")))
    services.create_question_service(node, agent, stack.enter_context(ThreadPoolExecutor(1, "bt_agent questions")))


@contextmanager
def _open_agent(settings: NodeSettings, broker: ApprovalBroker, context: Any) -> Iterator[Agent]:
    ros_options = {"namespace": settings.robot_namespace, "context": context}
    options: dict[str, Any] = ros_options if settings.backend == "ros" else {"real_time": True}
    with Agent(
        settings.manifest,
        backend=settings.backend,
        library=list(filter(None, settings.library.split(":"))),
        model=settings.model or None,
        model_options=settings.model_options_by_key,
        fallback_model=settings.fallback_model or None,
        model_timeout=settings.model_timeout or None,
        observe=settings.observe or None,
        scenario=settings.scenario or None,
        persist_stop=True,
        max_replans=settings.max_replans,
        approve=(lambda _: True) if settings.auto_approve else broker.request_approval,
        **options,
    ) as agent:
        yield agent
    raise_if_stop_undelivered(agent)
