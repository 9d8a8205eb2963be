"""Draft a manifest from a snapshot of a ROS graph. Nothing here needs a ROS install."""
