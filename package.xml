<?xml version="1.0"?>
<package format="3">
  <name>bt_agent</name>
  <version>0.1.0</version>
  <description>Turns a goal in plain words into a validated behaviour tree, and runs it on ROS 2 actions.</description>
  <maintainer email="maintainers@example.invalid">bt_agent maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- The Python libraries in setup.py come from pip: see docs/ros2.md. -->
  <exec_depend>action_msgs</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>py_trees_ros</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>unique_identifier_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
