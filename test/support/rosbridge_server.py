"""Locate and configure an installed rosbridge_suite, on loopback, for the tests and the benchmark."""

import os
import re
from pathlib import Path

ROSBRIDGE_READY = "server started on port"
_PROGRAMS = ("lib/rosbridge_server/rosbridge_websocket", "lib/rosapi/rosapi_node")


def find_rosbridge_programs() -> list[Path] | None:
    """Return the scripts of the server and of rosapi from AMENT_PREFIX_PATH, or None if either is missing."""
    prefixes = [Path(prefix) for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if prefix]
    matches = [[prefix / program for prefix in prefixes if (prefix / program).is_file()] for program in _PROGRAMS]
    return [paths[0] for paths in matches] if all(matches) else None


def build_rosbridge_arguments(is_multithreaded: bool = True) -> list[str]:
    settings = ["address:=127.0.0.1", "port:=0"]
    operations = ("call_services", "send_action_goals")
    settings += [f"{operation}_in_new_thread:={str(is_multithreaded).lower()}" for operation in operations]
    return ["--ros-args", *(argument for setting in settings for argument in ("-p", setting))]


def parse_rosbridge_url(log: str) -> str:
    return "ws://127.0.0.1:" + re.findall(rf"{ROSBRIDGE_READY} (\d+)", log)[0]
