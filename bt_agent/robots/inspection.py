"""Check a manifest against the robot that it describes, without sending a call."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from bt_agent.diagnostics import Diagnostic, to_sentence
from bt_agent.documents.model import Location
from bt_agent.expressions.values import UNKNOWN
from bt_agent.manifest.manifest import Manifest
from bt_agent.robots.connect import remove_python_skills
from bt_agent.robots.mapping.calls import CallMapping
from bt_agent.robots.mapping.readings import get_declared_type, group_sources_by_topic
from bt_agent.robots.mapping.schema import MappingError, MessageSchema
from bt_agent.robots.protocol import Reading, Robot

INITIAL_TIMEOUT = 5.0
RETRY_TIMEOUT = 2.0  # Seconds for each retry, while retries find more servers. DDS is slow to discover hundreds.
READING_TIMEOUT, POLL_INTERVAL = 3.0, 0.05  # Seconds, after the servers are found.


def find_mismatches(manifest: Manifest, robot: Robot) -> Iterator[Diagnostic]:
    """Yield an error for each missing server, wrong type or wrong field, and a warning for each silent state topic.

    A silent topic is no error because its publication rate may be low.
    """
    locations: dict[str, Location] = {
        **{name: ("skills", index, "interface") for index, name in enumerate(manifest.skills)},
        **{name: ("capabilities", index, "topic") for index, name in enumerate(manifest.capabilities)},
    }
    skills = remove_python_skills(manifest).skills.values()
    errors = robot.missing(skills, INITIAL_TIMEOUT)
    while errors and len(remaining := robot.missing(skills, RETRY_TIMEOUT)) < len(errors):
        errors = remaining
    for message in errors:
        yield manifest.build_diagnostic(locations.get(message.partition(":")[0], ("state",)), "unavailable", message)
    unread_keys = _wait_for_readings(manifest, robot)
    for name, variable in manifest.state.items():
        if keys := [key for key, _ in manifest.iter_members(name) if key in unread_keys]:
            cause = f"{variable.source} gave no value for {', '.join(keys)} within {READING_TIMEOUT:g} s"
            message = f"{cause}. Start the node that provides it, or correct the name."
            error = manifest.build_diagnostic(("state", name), "unavailable", message)
            yield replace(error, severity="warning")


def find_mapping_errors(manifest: Manifest) -> Iterator[Diagnostic]:
    """Check the mappings against each `ros_type` that is installed locally, without a ROS graph."""
    checks: list[tuple[Location, str, str, Callable[..., object]]] = []
    for index, skill in enumerate(manifest.skills.values()):
        if skill.name not in manifest.capabilities and (ros_type := skill.interface.ros_type):
            location: Location = ("skills", index, "interface")
            checks.append((location, ros_type, skill.interface.type, partial(CallMapping, manifest, skill)))
    for sources in group_sources_by_topic(manifest).values():
        if ros_type := get_declared_type(sources):
            checks += [(("state", source.name), ros_type, "topic", source.build_decoder) for source in sources]
    for location, ros_type, kind, check_schemas in checks:
        try:
            if schemas := _load_schemas(ros_type, kind):
                check_schemas(*schemas)
        except MappingError as error:
            yield manifest.build_diagnostic(location, "wrong_type", to_sentence(str(error)))


def _wait_for_readings(manifest: Manifest, robot: Any) -> set[str]:
    """Return the sensed keys that have no reading after `READING_TIMEOUT`. Unlike `poll`, this sends no heartbeat."""
    unread_keys = {key for key, variable in manifest.variables_by_key.items() if variable.is_sensed}
    deadline = time.monotonic() + READING_TIMEOUT
    while unread_keys and time.monotonic() < deadline:
        events = robot.read_sensors(POLL_INTERVAL)
        unread_keys -= {event.key for event in events if isinstance(event, Reading) and event.value is not UNKNOWN}
    return unread_keys


def _load_schemas(ros_type: str, kind: str) -> list[MessageSchema]:
    """Return an empty list if ROS or `ros_type` is not installed."""
    try:
        from bt_agent.robots.ros.messages import get_part_schemas, load_type

        return get_part_schemas(load_type(ros_type, kind), kind)
    except (ImportError, MappingError):
        return []
