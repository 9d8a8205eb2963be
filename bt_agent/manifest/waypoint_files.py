"""Named sets whose members are in a file of their own: `types: {waypoint: {file: waypoints.yaml}}`."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bt_agent.diagnostics import Diagnostic, InvalidError
from bt_agent.documents.merged import MergedDict, MergedList, SourceValue
from bt_agent.documents.model import StrictModel, build_diagnostic, to_diagnostics
from bt_agent.documents.reader import ValueCounter, parse_document, to_yaml_bytes
from bt_agent.expressions.types import Member, to_member_list
from bt_agent.expressions.values import Reference, Value
from bt_agent.manifest.manifest import MAX_FILE_COUNT, Manifest, WaypointFile
from bt_agent.manifest.skills import Skill

MAX_FILE_BYTES = 2**20
MAX_MEMBERS = 2_000
BASE_FRAMES = ("base_link", "base_footprint")
_EXAMPLE = "kitchen: {pose: {x: 2.0, y: 0.5, yaw: 0.0}}"

type WaypointReader = Callable[[Path], bytes]


class _FileReference(StrictModel):
    file: str
    pose_variable: str | None = None


def is_file_reference(named_set: Any) -> bool:
    """Return whether `named_set` names a file, rather than having a member named `file`."""
    name = named_set.get("file") if isinstance(named_set, dict) else None
    return isinstance(name, str) and re.search(r"\.[A-Za-z]{2,5}$", name) is not None


def merge_waypoint_files(
    document: Any, file: str, read_file: WaypointReader, counter: ValueCounter
) -> tuple[Any, dict[str, WaypointFile]]:
    """Return `document` with the members of each file in place of its reference, and those files by set name."""
    types = document.get("types") if isinstance(document, dict) else None
    set_names = [name for name, value in types.items() if is_file_reference(value)] if isinstance(types, dict) else []
    if not set_names:
        return document, {}
    if len(set_names) > MAX_FILE_COUNT:
        message = f"types names {len(set_names):,} files; the maximum is {MAX_FILE_COUNT}. Write some sets inline."
        raise InvalidError(build_diagnostic("too_large", message, document, ("types", set_names[0]), file))
    sections = SourceValue(document, file).get_children()
    named_sets, files = sections["types"].get_children(), {}
    for name, source in named_sets.items():
        if is_file_reference(source.value):
            reference = _parse_reference(source)
            path = Path(source.file or file).parent / reference.file
            try:
                content = read_file(path)
            except InvalidError as error:
                cause = f"The members of {name} are in {path}. {error.diagnostics[0].message}"
                cause += "" if os.path.lexists(path) else " To create the file, run bt-agent waypoint add."
                location = ("types", name, "file")
                raise InvalidError(
                    build_diagnostic(error.diagnostics[0].code, cause, document, location, file)
                ) from None
            named_sets[name] = _parse_members(to_yaml_bytes(content, path), str(path), counter)
            files[name] = WaypointFile(path.absolute(), reference.pose_variable)
    return MergedDict(sections | {"types": SourceValue(MergedDict(named_sets), file, ("types",))}), files


def check_pose_variables(manifest: Manifest) -> list[Diagnostic]:
    """Return an error for each `pose_variable` that is not a sensed pose."""
    names = [
        name for name, variable in manifest.variables_by_key.items() if variable.type == "pose" and variable.source
    ]
    return [
        Diagnostic(
            "undefined_reference",
            f"pose_variable is {file.pose_variable}; expected a state variable of type pose with a topic or tf.",
            manifest.file,
            path=f"types.{set_name}.pose_variable",
        )
        for set_name, file in manifest.waypoint_files.items()
        if file.pose_variable not in (None, *names)
    ]


def set_member(document: Any, name: str, pose: Mapping[str, Value], aliases: list[str]) -> Any:
    """Return a waypoint file's `document` with the member `name` at `pose`. A new one is appended, with `aliases`."""
    members = [Member.expand_short_form(member) for member in to_member_list(document or [])]
    index = next((index for index, member in enumerate(members) if member["name"] == name), len(members))
    previous = members[index] if index < len(members) else {}
    details = {key: value for key, value in previous.items() if key != "name" and value != ""} | {"pose": pose}
    details |= {"aliases": aliases} if aliases and not previous else {}
    if not isinstance(document, list):
        return {**(document or {}), name: details}
    is_keyed = previous and isinstance(document[index], dict) and "name" not in document[index]
    return [*document[:index], {name: details} if is_keyed else {"name": name, **details}, *document[index + 1 :]]


def find_target_inputs(manifest: Manifest, set_name: str) -> list[tuple[Skill, str]]:
    """Return each skill and input that takes members of `set_name`. If any is a `motion.to`, return those alone."""
    inputs = [
        (skill, name)
        for skill in manifest.skills.values()
        for name, declared in skill.input_schema.items()
        if (declared.items or declared).set_name == set_name
    ]
    return [(skill, name) for skill, name in inputs if skill.motion and skill.motion.to == Reference(name)] or inputs


def find_pose_variable(manifest: Manifest) -> str | None:
    """Return the state variable with the robot's own pose: a `pose_variable`, or else its base's pose in tf."""
    declared = [file.pose_variable for file in manifest.waypoint_files.values()]
    measured = [key for key, source in manifest.tf_sources.items() if source.child_frame in BASE_FRAMES]
    return next(filter(None, [*declared, *measured]), None)


def _parse_reference(source: SourceValue) -> _FileReference:
    try:
        return _FileReference.model_validate(source.value)
    except ValidationError as error:
        raise InvalidError(*to_diagnostics(error, source.value, source.file)) from None


def _parse_members(content: bytes, file: str, counter: ValueCounter) -> SourceValue:
    """Return the members in `content` as a list, in which each key keeps its line."""
    if len(content) > MAX_FILE_BYTES:
        message = f"The waypoint file has {len(content):,} bytes; the maximum is {MAX_FILE_BYTES:,}. Split the set."
        raise InvalidError(Diagnostic("too_large", message, file))
    source = SourceValue(parse_document(content, file, counter), file)
    if not (entries := source.get_children()):
        message = f"The file has no members. Write one such as {_EXAMPLE}, or run bt-agent waypoint add."
        raise InvalidError(Diagnostic("syntax", message, file, 1))
    if len(entries) > MAX_MEMBERS:
        message = f"The waypoint file has {len(entries):,} members; the maximum is {MAX_MEMBERS:,}. Split the set."
        raise InvalidError(Diagnostic("too_large", message, file))
    return SourceValue(MergedList([_expand_entry(key, entry) for key, entry in entries.items()]), file)


def _expand_entry(key: str | int, entry: SourceValue) -> SourceValue:
    """Return the member that `entry` declares, under the name or at the index `key`."""
    if isinstance(key, int):
        is_keyed = isinstance(entry.value, dict) and len(entry.value) == 1 and "name" not in entry.value
        return _expand_entry(*entry.get_children().popitem()) if is_keyed else entry
    (member,) = to_member_list({key: entry.value})
    fields = {name: SourceValue(value, entry.file, entry.location, entry.line) for name, value in member.items()}
    fields |= entry.get_children() if isinstance(entry.value, dict) else {}
    return SourceValue(MergedDict(fields), entry.file, entry.location, entry.line)
