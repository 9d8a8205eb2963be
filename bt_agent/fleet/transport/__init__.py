"""The fleet's messages, their signatures and their ROS topics."""
