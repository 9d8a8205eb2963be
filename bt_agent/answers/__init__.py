"""Answer questions about a robot, with tools that can only read."""
