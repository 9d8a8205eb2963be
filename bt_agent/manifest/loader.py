"""Load a manifest: parse it, resolve its types and check its consistency."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from bt_agent.diagnostics import MAX_DIAGNOSTICS, Diagnostic, DiagnosticCode, InvalidError
from bt_agent.documents.model import Location, build_diagnostic, parse_model
from bt_agent.documents.reader import ValueCounter, read_bytes, read_document
from bt_agent.expressions.types import ValueType
from bt_agent.expressions.validation import ValueValidator
from bt_agent.manifest.consistency import find_contradictions, find_module_conflicts, find_name_conflicts
from bt_agent.manifest.includes import ManifestMerger, find_manifest_path
from bt_agent.manifest.manifest import Manifest, ManifestFile
from bt_agent.manifest.names import resolve_names
from bt_agent.manifest.normalisation import normalise_member, normalise_skill, normalise_type
from bt_agent.manifest.skills import Skill
from bt_agent.manifest.state import Capability
from bt_agent.manifest.waypoint_files import (
    WaypointReader,
    check_pose_variables,
    is_file_reference,
    merge_waypoint_files,
)

logger = logging.getLogger(__name__)


def load_manifest(source: str | Path, read_waypoint_file: WaypointReader = read_bytes) -> Manifest:
    """Load the manifest at the path `source`, or the bundled manifest of that name."""
    path, counter = find_manifest_path(source), ValueCounter()
    document, paths, included_robots = read_document(path, counter), [path.resolve()], list[str]()
    if isinstance(document, dict) and (document.get("include") or document.get("override")):
        merger = ManifestMerger(document, path, counter)
        *included_robots, _ = (content.robot or file.stem for file, content in merger.files.items())
        document, paths = merger.build_document(), list(merger.files)
    document, waypoint_files = merge_waypoint_files(document, str(path), read_waypoint_file, counter)
    manifest = parse_manifest(document, str(path))
    if not (included_robots or waypoint_files):
        return manifest
    manifest = replace(
        manifest, paths=tuple(paths), included_robots=tuple(included_robots), waypoint_files=waypoint_files
    )
    errors = [manifest.build_diagnostic(*error) for error in find_module_conflicts(manifest)]
    if errors := errors + check_pose_variables(manifest):
        raise InvalidError(*errors)
    return manifest


def parse_manifest(document: Any, file: str | None = None) -> Manifest:
    """Build a manifest from the self-contained `document`. Reads no file, and raises InvalidError with its errors."""
    if document is None:
        raise InvalidError(Diagnostic("syntax", "The manifest is empty. List its skills or capabilities.", file, 1))
    return _ManifestLoader(document, file).build_manifest()


class _ManifestLoader:
    def __init__(self, document: Any, file: str | None) -> None:
        self._document = document
        self._file = file
        self._parsed = parse_model(ManifestFile, document, file)
        self._types = {name: list(map(normalise_member, members)) for name, members in self._parsed.types.items()}
        self._diagnostics: dict[Diagnostic, None] = {}  # An ordered set.

    def build_manifest(self) -> Manifest:
        parsed = self._parsed
        if parsed.include or parsed.override.model_fields_set:
            message = "include and override apply only to a manifest that is loaded from a file."
            raise InvalidError(build_diagnostic("syntax", message, self._document, ("include",), self._file))
        for name in parsed.types:
            if is_file_reference(self._document["types"][name]):
                self._add_error(
                    ("types", name), "syntax", "file applies only to a manifest that is loaded from a file."
                )
        for error in find_name_conflicts(parsed):
            self._add_error(*error)
        manifest = self._resolve_manifest()
        if not self._diagnostics:
            for error in find_contradictions(manifest):
                self._add_error(*error)
        if self._diagnostics:
            self._raise_errors()
        logger.debug("Loaded manifest %s from %s: %d skills", manifest.robot, self._file, len(manifest.skills))
        return manifest

    def _resolve_manifest(self) -> Manifest:
        parsed = self._parsed
        capabilities = [
            self._resolve_capability(item, ("capabilities", index)) for index, item in enumerate(parsed.capabilities)
        ]
        state = self._resolve_schema(parsed.state, ("state",)) | {item.id: item.to_variable() for item in capabilities}
        skills = [self._resolve_skill(item, ("skills", index)) for index, item in enumerate(parsed.skills)]
        skills += [item.to_skill() for item in capabilities]
        return Manifest(
            robot=parsed.robot or (Path(self._file).stem if self._file else "robot"),
            description=parsed.description,
            types=self._types,
            zones=parsed.zones,
            tf=parsed.tf,
            state=state,
            capabilities={item.id: item for item in capabilities},
            skills={skill.name: normalise_skill(skill, state) for skill in skills},
            rules=[rule.model_copy(update={"always": resolve_names(rule.always, state, ())}) for rule in parsed.rules],
            limits=parsed.limits,
            cameras=parsed.cameras,
            simulator=parsed.simulator,
            file=self._file,
            document=self._document,
            paths=(Path(self._file).resolve(),) if self._file else (),
        )

    def _resolve_capability(self, capability: Capability, location: Location) -> Capability:
        capability = self._resolve_type(capability, location)
        if self._diagnostics or capability.on_stop in (None, "keep"):
            return capability
        return capability.model_copy(
            update={"on_stop": ValueValidator().validate_value(capability.on_stop, capability, "on_stop")}
        )

    def _resolve_skill(self, skill: Skill, location: Location) -> Skill:
        schemas = {
            key: self._resolve_schema(getattr(skill, key), (*location, key))
            for key in ("input_schema", "output_schema")
        }
        return skill.model_copy(update=schemas)

    def _resolve_schema[T: ValueType](self, schema: Mapping[str, T], location: Location) -> dict[str, T]:
        return {name: self._resolve_type(declared, (*location, name)) for name, declared in schema.items()}

    def _resolve_type[T: ValueType](self, declared: T, location: Location) -> T:
        try:
            return normalise_type(declared.resolve_named_sets(self._types))
        except ValueError as error:
            self._add_error((*location, "type"), "syntax", str(error))
            return declared

    def _add_error(self, location: Location, code: DiagnosticCode, message: str) -> None:
        self._diagnostics[build_diagnostic(code, message, self._document, location, self._file)] = None
        if len(self._diagnostics) >= MAX_DIAGNOSTICS:
            self._raise_errors()

    def _raise_errors(self) -> NoReturn:
        raise InvalidError(*sorted(self._diagnostics, key=lambda error: (error.file or "", error.line or 0)))
