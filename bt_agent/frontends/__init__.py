"""The front ends: CLI, ROS node, web console and MCP server. They use only the public API of `Agent`."""
