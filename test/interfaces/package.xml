<?xml version="1.0"?>
<package format="3">
  <name>bt_agent_test_interfaces</name>
  <version>0.1.0</version>
  <description>
    For tests only. Each definition has the name and the shape of one in tf2_msgs, vision_msgs, moveit_msgs, control_msgs
    or nav2_msgs, reduced to the fields that the tests use.
  </description>
  <maintainer email="maintainers@example.invalid">bt_agent maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>action_msgs</depend>
  <depend>geometry_msgs</depend>
  <depend>shape_msgs</depend>
  <depend>trajectory_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
