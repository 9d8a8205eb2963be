"""Build tf messages: of the real type if tf2_msgs is installed, else of the tests' own type with the same shape."""

import math
from importlib.util import find_spec

TF_TYPE = f"{'tf2_msgs' if find_spec('tf2_msgs') else 'bt_agent_test_interfaces'}/msg/TFMessage"


def to_stamp(seconds):
    from builtin_interfaces.msg import Time

    return Time(sec=int(seconds), nanosec=int(seconds % 1 * 1e9))


def build_tf_message(edges, stamp):
    """`edges` has the parent, the child, x, y and yaw of each transform."""
    from geometry_msgs.msg import TransformStamped

    from bt_agent.robots.ros.messages import load_type

    message = load_type(TF_TYPE, "topic")()
    for parent, child, x, y, yaw in edges:
        message.transforms.append(stamped := TransformStamped(child_frame_id=child))
        stamped.header.frame_id, stamped.header.stamp = parent, to_stamp(stamp)
        translation, rotation = stamped.transform.translation, stamped.transform.rotation
        translation.x, translation.y, rotation.z, rotation.w = float(x), float(y), math.sin(yaw / 2), math.cos(yaw / 2)
    return message
