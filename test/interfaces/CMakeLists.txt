cmake_minimum_required(VERSION 3.20)
project(bt_agent_test_interfaces)

set(dependencies geometry_msgs shape_msgs trajectory_msgs)
foreach(package ament_cmake rosidl_default_generators action_msgs service_msgs ${dependencies})
  find_package(${package} REQUIRED)
endforeach()

# rclpy needs no C++ bindings, which take most of the build time.
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")

file(GLOB definitions RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS action/*.action msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${definitions} DEPENDENCIES ${dependencies})
target_precompile_headers(${PROJECT_NAME}__rosidl_typesupport_fastrtps_c PRIVATE <fastcdr/Cdr.h>)
target_precompile_headers(${PROJECT_NAME}__rosidl_generator_py PRIVATE <Python.h>)

ament_package()
