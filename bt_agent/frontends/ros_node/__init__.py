"""The agent as a ROS 2 node. Call `robots.ros.require_ros` before importing any module of this package."""
