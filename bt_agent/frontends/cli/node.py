"""`bt-agent node`: run the agent as a ROS 2 node."""

import typer

from bt_agent.frontends.cli.output import CommandOutput, ExitCode


def run_ros_node() -> None:
    """Run the agent as a ROS 2 node, configured by parameters: bt-agent node --ros-args -p manifest:=FILE"""
    from bt_agent.robots.ros import require_ros

    with CommandOutput().exit_on_error():
        require_ros()
        from bt_agent.frontends.ros_node.node import run_node

        if result := run_node():
            raise typer.Exit(ExitCode.from_result(result))
