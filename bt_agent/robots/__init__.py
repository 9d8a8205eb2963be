"""The `Robot` protocol and its back ends: rclpy, rosbridge and the simulators."""
