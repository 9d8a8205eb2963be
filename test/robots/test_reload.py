"""Reloading and recording waypoints on a real ROS graph, through each back end. Judged by what the robot received."""

import json
import threading
import time

import pytest
from geometry_msgs.msg import Vector3
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Float64, String
from std_srvs.srv import Trigger

from bt_agent import Agent
from bt_agent.diagnostics import AgentError
from test.support.site_files import MANIFEST, SiteFiles, append_text, replace_text
from test.support.tf_messages import build_tf_message

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Cart:
    """Broadcasts its pose, and publishes /bumper only on change."""

    def __init__(self, peer):
        node, self.beep_count = peer.node, 0
        self.speeds, self.goals = peer.collect_messages(Float64, "/speed"), peer.collect_messages(String, "/go_to")
        bumper = node.create_publisher(Vector3, "/bumper", LATCHED)
        self.press_bumper = lambda **forces: bumper.publish(Vector3(**forces))
        self.press_bumper()
        tf = node.create_publisher(type(build_tf_message([], 0)), "/tf", 10)
        node.create_timer(0.05, lambda: tf.publish(build_tf_message([("map", "base_link", 1.5, -2, 0.5)], time.time())))
        node.create_service(Trigger, "/beep", self.on_beep)

    def on_beep(self, _, response):
        self.beep_count, response.success = self.beep_count + 1, True
        return response


@pytest.fixture
def cart(peer):
    cart, closing = Cart(peer), threading.Event()
    thread = threading.Thread(target=peer.wait_until, args=(closing.is_set, 120))
    thread.start()
    yield cart
    closing.set()
    thread.join()


def test_running_agent_follows_edits(backend, cart, tmp_path, wait_until, command_line):
    text = MANIFEST.replace("type: action", "type: topic").replace(
        ", request: {pose: $waypoint.pose}", ", request: {x: $waypoint.pose.x}"
    )
    text = text.replace(
        "person: {type: boolean, initial: false, topic: /person}", "front: {type: number, topic: /bumper, field: x}"
    )
    site = SiteFiles(tmp_path, text)
    name, options = backend
    with Agent(site.manifest, backend=name, **options) as agent:
        assert agent.call("go_to", {"waypoint": "kitchen"}).ok
        assert agent.call("speed", {"value": 0.5}).ok

        flags = [f"--{key}={value}" for key, value in (options | {"backend": name}).items()]
        result = command_line("waypoint", "add", "lab", "-m", site.manifest, "--json", *flags)
        assert json.loads(result.stdout)["waypoint"]["pose"] == {"x": 1.5, "y": -2, "yaw": 0.5, "frame": "map"}

        replace_text(site.manifest, "state:\n", "state:\n  side: {type: number, topic: /bumper, field: why}\n")
        with pytest.raises(AgentError, match="/bumper cannot be read: state side"):
            agent.reload()
        replace_text(site.manifest, "field: why", "field: y")
        replace_text(site.waypoints, "x: 2,", "x: 7,")
        append_text(site.manifest, "  - {name: beep, interface: {type: service, name: /beep}}\n")
        append_text(site.manifest, "rules: [{always: speed == 0 or side < 1}]\n")
        assert agent.reload() == "applied"
        assert agent.state() == {"front": 0, "side": 0, "loaded": False, "speed": 0.5}

        calls = [{"go_to": {"waypoint": "kitchen"}}, {"go_to": {"waypoint": "lab"}}, {"beep": {}}]
        assert agent.run_tree({"sequence": calls}).ok
        assert [json.loads(goal.data)["x"] for goal in cart.goals] == [2, 7, 1.5]
        assert (cart.beep_count, [speed.data for speed in cart.speeds]) == (1, [0.5])
        cart.press_bumper(y=5.0)
        wait_until(lambda: [speed.data for speed in cart.speeds] == [0.5, 0])
