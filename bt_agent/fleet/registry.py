"""The robots that the coordinator has discovered, and their latest reports."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from bt_agent.diagnostics import InvalidError
from bt_agent.fleet.transport.messages import RobotProfile, RobotReport
from bt_agent.manifest.loader import parse_manifest
from bt_agent.manifest.manifest import Manifest
from bt_agent.planning.functions import FunctionRegistry
from bt_agent.tree.common import load_common_trees
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.library import Library
from bt_agent.tree.linker import link_library, link_tree
from bt_agent.tree.tree import Tree

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RobotType:
    """The capabilities shared by robots with the same manifest and library."""

    manifest: Manifest
    library: Library
    profile: RobotProfile

    @classmethod
    def from_profile(cls, profile: RobotProfile) -> "RobotType":
        """Parse and link `profile`. The modules that its Python skills name are never imported."""
        manifest = parse_manifest(profile.manifest)
        library = load_common_trees(manifest) | {name: parse_tree(tree) for name, tree in profile.library.items()}
        return cls(manifest, link_library(manifest, library), profile)

    @cached_property
    def registry(self) -> FunctionRegistry:
        return FunctionRegistry(self.manifest, self.library)

    def link_tree(self, tree: Tree) -> Tree:
        return link_tree(tree, self.manifest, self.library)


@dataclass(frozen=True)
class RobotInstance:
    """One robot process. `first_seen` and `last_seen` are the arrival times of reports, on the registry's clock."""

    report: RobotReport
    robot_type: RobotType
    first_seen: float
    last_seen: float


@dataclass(frozen=True)
class RegistrySnapshot:
    """The registry at time `now`. `by_name` holds the newest instance of each name.

    `duplicate_names` lists the names that two live instances share. Neither instance is used.
    """

    now: float
    instances: dict[str, RobotInstance]
    by_name: dict[str, RobotInstance]
    duplicate_names: set[str]

    def get_live_robots(self, max_age: float) -> dict[str, RobotInstance]:
        """Return the uniquely named robots that reported within `max_age` seconds and are not leaving."""
        return {
            name: instance
            for name, instance in self.by_name.items()
            if self.now - instance.last_seen < max_age
            and not instance.report.leaving
            and name not in self.duplicate_names
        }


class RobotRegistry:
    """A thread-safe store of profiles and reports. Each report sets the event `updated`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.updated = threading.Event()
        self._clock = clock
        self._lock = threading.Lock()
        self._robot_types: dict[str, RobotType] = {}
        self._instances: dict[str, RobotInstance] = {}

    def on_profile(self, profile: RobotProfile) -> None:
        if (digest := profile.digest) not in self._robot_types:
            try:
                self._robot_types[digest] = RobotType.from_profile(profile)
            except InvalidError as error:
                logger.warning("Ignoring a robot whose manifest or library cannot be parsed: %r", str(error))

    def on_report(self, report: RobotReport) -> None:
        """Store `report`, unless its profile is unknown or it is a duplicate or out of order."""
        with self._lock:
            now, previous = self._clock(), self._instances.get(report.instance)
            robot_type = self._robot_types.get(report.digest)
            if robot_type and not (previous and report.clock <= previous.report.clock):
                first_seen = previous.first_seen if previous else now
                self._instances[report.instance] = RobotInstance(report, robot_type, first_seen, now)
        self.updated.set()

    def get_snapshot(self, max_age: float) -> RegistrySnapshot:
        """Return the current entries.

        A name is a duplicate if an older instance reported after the newest appeared, and both are within `max_age`.
        """
        with self._lock:
            now, instances = self._clock(), dict(self._instances)
        by_name = {instance.report.robot: instance for instance in instances.values()}
        duplicate_names = {
            instance.report.robot
            for instance in instances.values()
            if (newest := by_name[instance.report.robot]) is not instance
            if instance.last_seen > newest.first_seen and now - min(instance.last_seen, newest.last_seen) < max_age
        }
        return RegistrySnapshot(now, instances, by_name, duplicate_names)
