"""Start the agent: ros2 launch bt_agent agent.launch.py manifest:=FILE goal:="..." """

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

# Each sets the node parameter of the same name. An empty string selects the node's default.
OPTIONAL_ARGUMENTS = {
    "goal": "A natural-language goal. Without it or a tree, the node waits for goals.",
    "tree": "A tree file to run, instead of a goal.",
    "keep_running": "true to wait for more goals after the first.",
    "auto_approve": "true to run the model's plans without approval.",
    "backend": "ros, or sim for a simulator inside the agent.",
    "scenario": "A scenario file that scripts the simulator.",
    "fleet_name": "Join a fleet under this name.",
    "library": "Directories of trees, separated by colons.",
    "model": "local:HUB_ID_OR_DIR or PROVIDER:NAME.",
    "model_options": "KEY=VALUE pairs for the model, separated by spaces.",
    "fallback_model": "The model to ask when the first is unsure or unreachable.",
    "model_timeout": "A planning round's timeout, in seconds.",
    "max_replans": "The maximum number of replans per goal.",
    "observe": "The observer's period, in seconds.",
}


def generate_launch_description() -> LaunchDescription:
    # As strings, so that a goal such as "wait: then go" is not parsed as YAML.
    parameters = {
        name: ParameterValue(LaunchConfiguration(name), value_type=str) for name in ("manifest", *OPTIONAL_ARGUMENTS)
    }
    parameters["robot_namespace"] = ParameterValue(LaunchConfiguration("namespace"), value_type=str)
    parameters["use_sim_time"] = ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)
    return LaunchDescription(
        [
            DeclareLaunchArgument("manifest", description="A manifest file, or the name of a bundled one."),
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, text in OPTIONAL_ARGUMENTS.items()
            ),
            DeclareLaunchArgument("namespace", default_value="", description="The agent's and the robot's namespace."),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="true to follow /clock."),
            Node(
                executable="bt-agent",
                arguments=["node"],
                namespace=LaunchConfiguration("namespace"),
                parameters=[parameters],
                output="screen",
                sigterm_timeout="15",  # After Ctrl-C the agent waits for the robot's goals to end.
                on_exit=Shutdown(),
            ),
        ]
    )
