"""Find a manifest's file, and merge it with the manifests that it includes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NoReturn

from bt_agent.bundled import get_bundled_directory
from bt_agent.diagnostics import (
    MAX_DIAGNOSTICS,
    Diagnostic,
    DiagnosticCode,
    InvalidError,
    UnreadableFileError,
    suggest_name,
)
from bt_agent.documents.merged import MergedDict, MergedList, SourceValue
from bt_agent.documents.model import format_location, parse_model
from bt_agent.documents.reader import ValueCounter, is_file, read_document
from bt_agent.manifest.manifest import MAX_FILE_COUNT, ManifestFile, Overrides

# The path of an entry, such as ("skills", "go_to"). An entry is what a file declares, and what `override` changes.
_EntryKey = tuple[str, ...]

_SECTIONS: list[_EntryKey] = [*((name,) for name in Overrides.model_fields), ("tf", "static")]
_NAME_KEYS = {"skills": "name", "capabilities": "id"}  # Of the sections that are lists.
_NON_ENTRY_KEYS = {"version", "robot", "description", "include", "override", "rules"}
_SETTING_SECTIONS = {"limits", "tf", "simulator"}  # Several files may declare these entries with the same value.
_PATCHED_SECTIONS = {"zones", "state", "capabilities", "skills"}  # An override keeps the keys that it omits.


@dataclass(slots=True)
class _Declaration:
    """An entry of the file at `path`. `source` has its overrides applied."""

    path: Path
    source: SourceValue


def find_manifest_path(source: str | Path, directory: Path = Path()) -> Path:
    """Return the path `source` under `directory`, or the path of the bundled manifest of that name."""
    name, path = Path(source), directory / source
    if name.suffix or len(name.parts) != 1 or is_file(path):
        return path
    bundled_paths = {file.stem: file for file in sorted(get_bundled_directory("manifests").glob("*.yaml"))}
    if name.name not in bundled_paths:
        message = f"There is no file or bundled manifest named {name}; {suggest_name(name, bundled_paths)}"
        raise UnreadableFileError(Diagnostic("syntax", message))
    return bundled_paths[name.name]


class ManifestMerger:
    """Reads each file that `document`, from `path`, includes. Raises InvalidError.

    `files` has the content of each file by its absolute path, before those that include it.
    """

    def __init__(self, document: Any, path: Path, counter: ValueCounter) -> None:
        self._counter = counter
        self.files: dict[Path, ManifestFile] = {}
        self._root = SourceValue(document, str(path))
        self._declarations: defaultdict[_EntryKey, list[_Declaration]] = defaultdict(list)
        self._rules: list[SourceValue] = []
        self._included_paths: dict[Path, set[Path]] = {}  # By the including file, transitively.
        self._add_file(self._root, [path])

    def build_document(self) -> MergedDict:
        """Return one self-contained manifest, with neither `include` nor `override`."""
        if conflicts := list(islice(self._find_conflicts(), MAX_DIAGNOSTICS)):
            raise InvalidError(*conflicts)
        *included, root = self.files.values()
        header = {
            "robot": root.robot or Path(str(self._root.file)).stem,
            "description": root.description or " ".join(item.description for item in included if item.description),
            "rules": MergedList(self._rules),
        }
        children = {key: SourceValue(value, self._root.file, (key,)) for key, value in header.items()}
        return MergedDict(children | self._build_section(()))

    def _add_file(self, source: SourceValue, chain: list[Path]) -> None:
        """Add the last file in `chain`, in which each file includes the next."""
        content, children = parse_model(ManifestFile, source.value, source.file), source.get_children()
        included_paths = self._included_paths[path := chain[-1].resolve()] = set()
        for item in (children["include"].get_children().values() or [children["include"]]) if content.include else ():
            included_path = self._include_file(item, chain)
            included_paths |= {included_path, *self._included_paths[included_path]}
        for key, override in _iterate_entries(children["override"]) if "override" in children else ():
            self._apply_override(key, override, path)
        for key, entry in _iterate_entries(source):
            self._declarations[key].append(_Declaration(path, entry))
        self._rules += children["rules"].get_children().values() if content.rules else ()
        self.files[path] = content

    def _include_file(self, item: SourceValue, chain: list[Path]) -> Path:
        """Add the file that `item` names, unless it has been added. Return its absolute path."""
        try:
            path = find_manifest_path(item.value, chain[-1].parent)
        except UnreadableFileError as error:
            _raise_error(item, error.diagnostics[0].message)
        if not is_file(path):
            _raise_error(item, f"{path} is not a file. Give a path relative to the directory of this manifest.")
        if path.resolve() in self.files:
            return path.resolve()
        if path.resolve() in self._included_paths:
            cycle = " -> ".join(each.name for each in [*chain, path])
            _raise_error(item, f"The includes form a cycle: {cycle}. Remove one of them.")
        if len(self._included_paths) >= MAX_FILE_COUNT:
            _raise_error(item, f"The manifest has over {MAX_FILE_COUNT} files. Merge some of them.", "too_large")
        if (document := read_document(path, self._counter)) is None:
            _raise_error(item, f"{path} is empty. Remove it from include.")
        self._add_file(SourceValue(document, str(path)), [*chain, path])
        return path.resolve()

    def _apply_override(self, key: _EntryKey, override: SourceValue, path: Path) -> None:
        """Change or remove the entry `key` of the files that `path` includes."""
        scope, name = self._included_paths[path], format_location(key)
        targets = [item for item in self._declarations[key] if item.path in scope]
        if not targets:
            names = [
                other[-1]
                for other, items in self._declarations.items()
                if other[:-1] == key[:-1] and any(item.path in scope for item in items)
            ]
            message = f"No included manifest declares {name}; {suggest_name(key[-1], names)}"
            _raise_error(override, message, "undefined_reference")
        if override.is_blank:
            _raise_error(override, f"{key[-1]} is blank. Give its new value, or null to remove it.")
        if override.value is None:
            self._declarations[key] = [item for item in self._declarations[key] if item.path not in scope]
        for target in targets:
            if (
                key[0] in _PATCHED_SECTIONS
                and isinstance(target.source.value, dict)
                and isinstance(override.value, dict)
            ):
                patched = MergedDict(target.source.get_children() | override.get_children())
                target.source = replace(target.source, value=patched)
            else:
                target.source = override

    def _find_conflicts(self) -> Iterator[Diagnostic]:
        for key, declarations in self._declarations.items():
            for first, second in pairwise(item.source for item in declarations):
                if first is not second and not (key[0] in _SETTING_SECTIONS and first.value == second.value):
                    name = format_location(key)
                    fix_hint = "Rename or remove one, or change the included one under override."
                    yield _build_error(second, f"{name} is also declared at {first.file}:{first.line}. {fix_hint}")

    def _build_section(self, section: _EntryKey) -> dict[str, SourceValue]:
        """Return the entries and the nested sections of `section`, by name."""
        children = {
            key[-1]: items[0].source for key, items in self._declarations.items() if items and key[:-1] == section
        }
        for key in _SECTIONS:
            if key[:-1] == section and (entries := self._build_section(key)):
                content = MergedList(list(entries.values())) if key[0] in _NAME_KEYS else MergedDict(entries)
                children[key[-1]] = SourceValue(content, self._root.file, key)
        return children


def _iterate_entries(source: SourceValue, section: _EntryKey = ()) -> Iterator[tuple[_EntryKey, SourceValue]]:
    for segment, child in source.get_children().items():
        key = (*section, child.value[_NAME_KEYS[section[0]]] if isinstance(segment, int) else segment)
        if key in _SECTIONS and (key[0] in _NAME_KEYS or isinstance(child.value, dict | None)):
            yield from _iterate_entries(child, key)
        elif key[0] not in _NON_ENTRY_KEYS:
            yield key, child


def _build_error(source: SourceValue, message: str, code: DiagnosticCode = "syntax") -> Diagnostic:
    return Diagnostic(code, message, source.file, source.line, format_location(source.location))


def _raise_error(source: SourceValue, message: str, code: DiagnosticCode = "syntax") -> NoReturn:
    raise InvalidError(_build_error(source, message, code)) from None
