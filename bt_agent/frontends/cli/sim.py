"""`bt-agent sim`: serve a simulated robot over ROS 2."""

from threading import Event

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.output import CommandOutput


def serve_simulator(
    manifest_name: options.ManifestName,
    fail: options.Failures = None,
    state: options.StateOverrides = None,
    scenario: options.ScenarioPath = None,
    namespace: options.Namespace = "",
) -> None:
    """Serve a simulated robot over ROS 2, on the names that its manifest gives, until Ctrl-C."""
    from bt_agent.manifest.loader import load_manifest
    from bt_agent.robots.ros import require_ros
    from bt_agent.robots.sim import create_sim_robot
    from bt_agent.tasks.signals import handle_signals

    output = CommandOutput()
    with output.exit_on_error():
        manifest = load_manifest(manifest_name)
        require_ros()
        from bt_agent.robots.ros.node_handle import NodeHandle, close_context, open_context
        from bt_agent.robots.ros.sim_server import SimServer

        failures, initial_state = options.parse_failures(manifest, fail), options.parse_state_overrides(manifest, state)
        robot = create_sim_robot(manifest, failures, initial_state, real_time=True, scenario=scenario)
        node_handle = NodeHandle("bt_agent_sim", open_context(), namespace)
        server = SimServer(robot, node_handle, output.print_line)
    shutdown_requested = Event()
    domain_id = node_handle.context.get_domain_id()
    with handle_signals(lambda _: shutdown_requested.set()):
        output.print_line(
            f"Serving the simulated {manifest.robot} in ROS domain {domain_id} under {node_handle.node.get_namespace()}"
        )
        robot.start_timeline()
        server.serve_while(lambda: not shutdown_requested.is_set())
    close_context(node_handle.context)
