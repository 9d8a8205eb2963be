"""Run suites of goals and trees in the simulator, and judge each by the robot's calls and final state."""
