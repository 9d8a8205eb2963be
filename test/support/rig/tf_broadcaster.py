"""Broadcast 50 moving frames on /tf at 200 Hz, in one message: a base, a camera and 47 links in chains of six."""

import time

import rclpy

from test.support.rig.instant_server import create_node
from test.support.rig.scripted_server import log_event
from test.support.tf_messages import build_tf_message

RATE = 200
FRAME_COUNT = 50


def main():
    edges = [("map", "odom", 1, 0, 0.1), ("odom", "base_link", 0, 0, 0.1), ("link_5", "camera", 0.05, 0, 0.1)]
    edges += [
        (f"link_{index - 1}" if index % 6 else "base_link", f"link_{index}", 0.05, 0, 0.1)
        for index in range(FRAME_COUNT - len(edges))
    ]
    message = build_tf_message(edges, 0)
    stamp, base = message.transforms[0].header.stamp, message.transforms[1].transform.translation
    for transform in message.transforms:
        transform.header.stamp = stamp
    rclpy.init()
    publisher = create_node("broadcaster").create_publisher(type(message), "/tf", 100)
    log_event("ready")
    while True:
        stamp.sec, stamp.nanosec = divmod(time.time_ns(), 10**9)
        base.x = abs(time.time() % 2 - 1) / 10
        publisher.publish(message)
        time.sleep(-time.time() % (1 / RATE))


if __name__ == "__main__":
    main()
