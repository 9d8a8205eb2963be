"""Conversion between manifest values and ROS messages, on plain data so that both ROS back ends share it."""
