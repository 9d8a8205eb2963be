"""Decompose a mission into parts, allocate them to robots, and build a validated tree for each."""
