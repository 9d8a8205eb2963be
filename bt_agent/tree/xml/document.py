"""Parse an XML file and its includes into tree definitions and the ports that their node models declare."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from lxml import etree

from bt_agent.diagnostics import Diagnostic, DiagnosticCode, InvalidError, format_list, suggest_name
from bt_agent.documents.reader import MAX_BYTES, is_file, read_bytes
from bt_agent.tree.xml.suffixes import PROJECT_SUFFIX

MAX_INCLUDES = 200
MAX_TAGS_AND_ATTRIBUTES = 1_000_000
# Attributes that do not affect how a node runs.
EDITOR_ATTRIBUTES = ("ID", "_uid", "_fullpath", "_fullPath", "_collapsed")
_PORT_DIRECTIONS = {"input_port": "in", "output_port": "out", "inout_port": "both", "bidirectional_port": "both"}
_STRUCTURE_ATTRIBUTES = {
    "root": ("BTCPP_format", "BTCPP_version", "main_tree_to_execute", "project_name"),
    "BehaviorTree": ("name", "_description", "_header", *EDITOR_ATTRIBUTES),
    "include": ("path", "ros_pkg"),
}
# A comment, or a start tag. Neither needs its closing characters, so no text is scanned twice.
_MARKUP = re.compile(rb"""<!--(.*?)(?=-->|\Z)|<\w(?:[^<>"']++|"[^"]*+"|'[^']*+')*+""", re.DOTALL)
_BARE_AMPERSAND = re.compile(rb"&(?!#?\w++;)")


class XmlPort(NamedTuple):
    direction: str
    cpp_type: str = ""
    default: str | None = None
    description: str = ""


class XmlSource(NamedTuple):
    """An lxml element, with its file and that file's `BTCPP_format`."""

    element: Any
    file: str | None
    format: int

    def raise_error(self, message: str, code: DiagnosticCode = "syntax") -> NoReturn:
        raise InvalidError(Diagnostic(code, message, self.file, self.element.sourceline))


@dataclass
class _SizeCounter:
    """The total size of a file and its includes, which share the limits of one file."""

    byte_count: int = 0
    markup_count: int = 0

    def add_file(self, content: bytes, file: str | None) -> None:
        """Count `content`. Raises InvalidError above a limit."""
        subject = "With the files before it, this one" if self.byte_count else "The file"
        self.byte_count += len(content)
        self.markup_count += content.count(b"<") + content.count(b"=")
        for count, limit, unit in (
            (self.markup_count, MAX_TAGS_AND_ATTRIBUTES, "tags and attributes"),
            (self.byte_count, MAX_BYTES, "bytes"),
        ):
            if count > limit:
                message = f"{subject} has {count:,} {unit}; the maximum is {limit:,}. Remove the unused trees."
                raise InvalidError(Diagnostic("too_large", message, file, 1))


@dataclass
class XmlDocument:
    root: XmlSource
    size: _SizeCounter
    trees: dict[str, XmlSource] = field(default_factory=dict)
    ports: dict[str, dict[str, XmlPort]] = field(default_factory=dict)
    condition_ids: set[str] = field(default_factory=set)  # The IDs that are used or declared as <Condition>.

    main_ids: set[str] = field(default_factory=set)  # The `main_tree_to_execute` of each file.

    def find_main_tree(self) -> str | None:
        """Return `main_tree_to_execute`, or else the ID of the root file's only tree, or else None."""
        own_ids = self.list_own_trees()
        main_id: str | None = self.root.element.get("main_tree_to_execute")
        if main_id and main_id not in self.trees:
            fix_hint = f"The IDs are: {format_list(self.trees)}." if self.trees else "Add it."
            self.root.raise_error(f"main_tree_to_execute is {main_id}, but no <BehaviorTree> has that ID. {fix_hint}")
        return main_id or (own_ids[0] if len(own_ids) == 1 else None)

    def infer_main_tree(self) -> str | None:
        """Return the only tree that no other calls, or the only such tree that an included file names as its main."""
        called_ids = self.find_called_ids()
        entry_ids = [name for name in self.list_own_trees() or self.trees if name not in called_ids]
        candidates = entry_ids if len(entry_ids) == 1 else [name for name in entry_ids if name in self.main_ids]
        return candidates[0] if len(candidates) == 1 else None

    def list_library_trees(self) -> list[str]:
        """Return the main tree if there is one, or else each tree in the root file. A project's files load apart."""
        main_id = None if str(self.root.file).lower().endswith(PROJECT_SUFFIX) else self.find_main_tree()
        return [main_id] if main_id else self.list_own_trees()

    def list_own_trees(self) -> list[str]:
        """Return the IDs of the trees in the root file."""
        return [name for name, tree in self.trees.items() if tree.element.getparent() is self.root.element]

    def find_called_ids(self) -> set[str]:
        """Return the IDs that are called as subtrees. In format 3, any node that is named like a tree is one."""
        return {
            name
            for tree in self.trees.values()
            for element in tree.element.iterdescendants()
            if (name := element.get("ID", element.tag))
            and (element.tag in {"SubTree", "SubTreePlus"} or (tree.format == 3 and name in self.trees))
        }


def parse_xml_document(content: bytes | str, file: str | None) -> XmlDocument:
    """Parse `content` and its includes. If `file` is None, an `<include>` is an error.

    If it calls a tree that it lacks, and a Groot2 project in its directory includes it, add the project's other files.
    """
    size = _SizeCounter()
    document = XmlDocument(_parse_root(content, file, size), size)
    paths = [Path(file).resolve()] if file else []
    visited = set(paths)
    _collect_definitions(document, document.root, paths, visited)
    has_missing_trees = paths and document.find_called_ids() - document.trees.keys()
    if has_missing_trees and (project := _find_project(paths[0], visited, size)):
        _collect_definitions(document, project, [], visited)
    return document


def _find_project(member: Path, visited: set[Path], size: _SizeCounter) -> XmlSource | None:
    for path in sorted(set(member.parent.glob(f"*{PROJECT_SUFFIX}")) - visited):
        project = _parse_root(read_bytes(path), str(path), size)
        if any((path.parent / each.get("path", "")).resolve() == member for each in project.element.iter("include")):
            return project
    return None


def _escape_markup(match: re.Match[bytes]) -> bytes:
    """Rewrite what BehaviorTree.CPP accepts but XML forbids: `--` in a comment, and `<` or `&` in an attribute."""
    if match[1] is not None:
        return b"<!--" + match[1].replace(b"-", b" ")
    return b"<" + _BARE_AMPERSAND.sub(b"&amp;", match[0][1:]).replace(b"<", b"&lt;")


def _parse_root(content: bytes | str, file: str | None, size: _SizeCounter) -> XmlSource:
    encoding = "utf-8" if isinstance(content, str) else None
    content = content.encode(errors="replace") if isinstance(content, str) else content
    size.add_file(content, file)
    parser = etree.XMLParser(
        encoding=encoding, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        element = etree.fromstring(_MARKUP.sub(_escape_markup, content), parser)
    except etree.XMLSyntaxError as error:
        cause, is_huge = re.split(r",? (?:use|try) XML_PARSE_HUGE", error.msg)[0], "XML_PARSE_HUGE" in error.msg
        message = f"{cause[:200]}. Split the tree." if is_huge else f"Not well-formed XML: {cause[:200]}."
        raise InvalidError(Diagnostic("too_large" if is_huge else "syntax", message, file, error.lineno or 1)) from None
    version = element.get("BTCPP_format", "3").strip()
    root = XmlSource(element, file, 4 if version == "4" else 3)
    if element.getroottree().docinfo.doctype:
        root.raise_error("A DOCTYPE is not supported, because its entities could read other files. Remove it.")
    if element.tag != "root":
        root.raise_error(f"The outermost element is <{element.tag}>. BehaviorTree.CPP XML starts with <root>.")
    if version not in {"3", "4"}:
        root.raise_error(f"BTCPP_format is {version!r}; the supported formats are 3 and 4.")
    if (count := len(element.findall("include"))) > MAX_INCLUDES:
        root.raise_error(f"The file has {count:,} includes; the maximum is {MAX_INCLUDES}. Merge some.", "too_large")
    _check_structure(root)
    return root


def _check_structure(root: XmlSource) -> None:
    """Reject the attributes, text and elements that the reader would otherwise ignore."""
    for element in (root.element, *root.element.iterchildren("BehaviorTree", "include")):
        source, allowed = root._replace(element=element), _STRUCTURE_ATTRIBUTES[element.tag]
        for attribute in element.attrib:
            if attribute not in allowed and not attribute.startswith("{"):  # Such as xsi:noNamespaceSchemaLocation.
                fix_hint = suggest_name(attribute, allowed)
                source.raise_error(f"<{element.tag}> has the unknown attribute {attribute}; {fix_hint}")
        if element.tag == "include" and len(element):
            source.raise_error("<include> cannot have children. Close it with />.")
    for text in root.element.xpath("(text() | BehaviorTree//text())[normalize-space()]"):
        source = root._replace(element=text.getparent())
        position = "after" if text.is_tail else "inside"
        source.raise_error(
            f"The text {text.strip()[:60]!r} {position} <{source.element.tag}> is not allowed. "
            "Make it an attribute, an element or a <!-- comment -->."
        )


def _collect_definitions(document: XmlDocument, root: XmlSource, include_stack: list[Path], visited: set[Path]) -> None:
    """Add the trees and node models under `root` to `document`, following each include once."""
    document.main_ids.add(root.element.get("main_tree_to_execute", ""))
    document.condition_ids.update(element.get("ID") for element in root.element.iter("Condition"))
    for element in root.element:
        source = root._replace(element=element)
        if element.tag == "include":
            path = _resolve_include(source)
            if path in include_stack:
                cycle = " > ".join(included.name for included in (*include_stack, path))
                source.raise_error(f"The includes form a cycle: {cycle}.", "recursive_tree")
            if len(visited) >= MAX_INCLUDES:
                source.raise_error(f"More than {MAX_INCLUDES} files are included. Merge some.", "too_large")
            if path not in visited:
                visited.add(path)
                included_root = _parse_root(read_bytes(path), str(path), document.size)
                _collect_definitions(document, included_root, [*include_stack, path], visited)
        elif element.tag == "BehaviorTree":
            name = element.get("ID", "BehaviorTree")
            if name in document.trees:
                source.raise_error(f"A second <BehaviorTree> has the ID {name}. Rename one.")
            document.trees[name] = source
        elif element.tag == "TreeNodesModel":
            document.ports |= {model.get("ID", model.tag): _parse_ports(model) for model in element}
        else:
            source.raise_error(
                f"<{element.tag}> is not allowed in <root>, which contains BehaviorTree, include and TreeNodesModel."
            )


def _parse_ports(model: Any) -> dict[str, XmlPort]:
    return {
        port.get("name"): XmlPort(
            _PORT_DIRECTIONS[port.tag], port.get("type", ""), port.get("default"), (port.text or "").strip()
        )
        for port in model
        if port.tag in _PORT_DIRECTIONS and port.get("name")
    }


def _resolve_include(source: XmlSource) -> Path:
    path, package = source.element.get("path"), source.element.get("ros_pkg")
    if not path or source.file is None:
        source.raise_error("<include> needs a path, and works only in a tree that is read from a file.")
    directories = [Path(source.file).parent]
    if package:
        prefixes = os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
        directories = [Path(prefix, "share", package) for prefix in prefixes]
    matches = [directory / str(path) for directory in directories if is_file(directory / path)]
    if not matches:
        fix_hint = f"Source the workspace of the package {package}." if package else "It is relative to this file."
        source.raise_error(f"The included file {path} was not found. {fix_hint}")
    return matches[0].resolve()
