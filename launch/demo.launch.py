"""Start a simulated robot, the agent and its observer: ros2 launch bt_agent demo.launch.py"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution, ThisLaunchFileDir
from launch_ros.actions import Node

# The namespace isolates the demo's auto-approved plans from any real robot in the same ROS domain.
FIXED_ARGUMENTS = {"namespace": "bt_agent_demo", "auto_approve": "true"}
DEFAULT_ARGUMENTS = {
    "manifest": "tabletop",
    "goal": "Pick up the red cup and put it to the right of the laptop",
    "keep_running": "true",
    "observe": "2",
}


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            *(DeclareLaunchArgument(name, default_value=value) for name, value in DEFAULT_ARGUMENTS.items()),
            Node(
                executable="bt-agent",
                arguments=[
                    "sim",
                    "--manifest",
                    LaunchConfiguration("manifest"),
                    "--namespace",
                    FIXED_ARGUMENTS["namespace"],
                ],
                output="screen",
            ),
            IncludeLaunchDescription(
                PathJoinSubstitution([ThisLaunchFileDir(), "agent.launch.py"]),
                launch_arguments=[("manifest", LaunchConfiguration("manifest")), *FIXED_ARGUMENTS.items()],
            ),
        ]
    )
