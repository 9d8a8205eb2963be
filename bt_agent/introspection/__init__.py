"""Read-only access to a live ROS graph, through rclpy or rosbridge."""
