"""The properties of the RMW implementation on which this back end depends."""

from rclpy.utilities import get_rmw_implementation_identifier

RMW_NAME: str = get_rmw_implementation_identifier()
# DDS acknowledges reliable messages, and lists the topics under a service. rmw_zenoh does neither.
IS_DDS = "dds" in RMW_NAME or "rtps" in RMW_NAME
# In Cyclone DDS, all contexts of a process share one discovery database.
HAS_SHARED_DISCOVERY = "cyclonedds" in RMW_NAME
