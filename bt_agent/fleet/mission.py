"""Mission models: the outline from a model or a file, and the mission that is approved and executed."""

import os
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import Field

from bt_agent.diagnostics import Diagnostic, InvalidError, suggest_name
from bt_agent.documents.model import Location, StrictModel, format_location, parse_model
from bt_agent.documents.reader import find_line, read_document
from bt_agent.expressions.values import Value
from bt_agent.fleet.transport.messages import FrozenModel, RobotProfile
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.tree import Tree

MAX_PARTS = 500


class PartSpec(StrictModel):
    """The specification of a part, as a natural-language `goal` or a `tree`. If `robot` is None, one is allocated.

    `standby` lists the robots that may take it over: by default none if `robot` is given, else all of the same type.
    `repeatable` asserts that it may be restarted, wherever an earlier attempt was interrupted.
    """

    name: str = Field(min_length=1, max_length=60)
    robot: str | None = None
    goal: str = Field("", max_length=2000)
    tree: Value = None
    after: list[str] = Field(default_factory=list)
    standby: list[str] | None = None
    repeatable: bool = False


class MissionFile(StrictModel):
    version: Literal[1] = 1
    mission: str = Field("", max_length=2000)
    parts: list[PartSpec] = Field(min_length=1, max_length=MAX_PARTS)


class Outline(FrozenModel):
    """An unplanned mission.

    Attributes:
        left_out: Its discrepancies with `goal`, which require the operator's review.
        ignored: The parts of `goal` that no task serves.
        distinct_from: For a part's name, the earlier parts whose robots must not run it.
    """

    goal: str
    parts: list[PartSpec]
    file: str | None = None
    is_model_generated: bool = False
    left_out: list[str] = Field(default_factory=list)
    ignored: list[str] = Field(default_factory=list)
    distinct_from: dict[str, list[str]] = Field(default_factory=dict)


class Part(FrozenModel):
    """A validated tree, the robots that may run it in order of preference, and the parts that it waits for."""

    name: str
    goal: str = ""
    tree_data: Value
    robots: list[str]
    after: list[str] = Field(default_factory=list)
    repeatable: bool = False
    bounds: str = ""

    @cached_property
    def tree(self) -> Tree:
        """The unlinked tree. `RobotType.link_tree` links it for each robot that may run it."""
        return parse_tree(self.tree_data)


class FleetMission(FrozenModel):
    """Everything that the operator approves. `digests` maps each robot to its key in `profiles`.

    `ignored` quotes what no task serves, and what no step of a task's plan serves.
    On a resume, `changed_robots` lists those whose manifest or library differs from the previous approval.
    """

    id: str
    goal: str
    parts: list[Part]
    digests: dict[str, str]
    profiles: dict[str, RobotProfile]
    lease: float
    left_out: list[str] = Field(default_factory=list)
    ignored: list[str] = Field(default_factory=list)
    changed_robots: list[str] = Field(default_factory=list)

    @property
    def simulated(self) -> bool:
        return all(profile.simulated for profile in self.profiles.values())


def load_outline(path: str | Path) -> Outline:
    """Load a mission file, whose trees are inline or file paths. Raises InvalidError with every error."""
    path = Path(path)
    document, file = read_document(path), str(path)
    mission_file = parse_model(MissionFile, document, file)
    diagnostics: list[Diagnostic] = []
    earlier_names: dict[str, None] = {}

    def add_error(message: str, *keys: str | int) -> None:
        location: Location = ("parts", *keys)
        diagnostics.append(
            Diagnostic("syntax", message, file, find_line(document, location), format_location(location))
        )

    for index, spec in enumerate(mission_file.parts):
        if spec.name in earlier_names:
            add_error(f"Two parts are named {spec.name}. Rename one.", index, "name")
        if bool(spec.goal.strip()) == (spec.tree is not None):
            add_error(f"Part {spec.name} must have either a goal or a tree.", index)
        if isinstance(spec.tree, str) and not os.path.isfile(path.parent / spec.tree):  # noqa: PTH113
            add_error(f"There is no file {spec.tree!r} in {path.parent}. Give a tree or its path.", index, "tree")
        for name in (name for name in spec.after if name not in earlier_names):
            add_error(f"{name} is not an earlier part; {suggest_name(name, earlier_names)}", index, "after")
        earlier_names[spec.name] = None
    if diagnostics:
        raise InvalidError(*diagnostics)
    return Outline(goal=mission_file.mission or path.stem, parts=mission_file.parts, file=file)
