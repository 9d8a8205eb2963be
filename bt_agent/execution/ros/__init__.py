"""The executor's ROS interfaces: stop, reset, pause and resume, and the streams for the py_trees viewer."""
