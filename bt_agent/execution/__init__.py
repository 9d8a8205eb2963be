"""Tree execution on a robot: the control loop, py_trees behaviours, goal tracking, stop and pause."""
