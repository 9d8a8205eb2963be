"""Load and save trees, in the format that the file suffix selects."""

import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from bt_agent.diagnostics import Diagnostic, UnreadableFileError
from bt_agent.documents.atomic import write_atomically
from bt_agent.documents.reader import read_bytes, read_document
from bt_agent.documents.writer import to_yaml
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.tree import Tree
from bt_agent.tree.xml.suffixes import XML_SUFFIXES

logger = logging.getLogger(__name__)

TREE_SUFFIXES = (".yaml", ".yml", ".json", *XML_SUFFIXES)


def load_tree(
    path: str | Path,
    manifest: Manifest | None = None,
    library: Mapping[str, Tree] | None = None,
    *,
    open_inputs: bool = False,
    warn: Callable[[Diagnostic], None] | None = None,
) -> Tree:
    """Load a YAML, JSON or XML tree. The parameters after `path` apply only to XML: see `XmlReader`."""
    logger.debug("Loading tree %s", path)
    if is_xml(Path(path)):
        from bt_agent.tree.xml.reader import XmlReader

        return XmlReader(manifest, library or {}, open_inputs, warn).read_tree(read_bytes(Path(path)), str(path))
    return parse_tree(read_document(Path(path)), str(path))


def is_xml(path: Path) -> bool:
    return path.suffix.lower() in XML_SUFFIXES


def save_tree(tree: Tree, path: str | Path) -> None:
    """Write `tree` to `path` atomically, as YAML, JSON, XML or SVG."""
    path = Path(path)
    match path.suffix.lower():
        case ".yaml" | ".yml":
            text = to_yaml(serialise_tree(tree))
        case ".json":
            text = json.dumps(serialise_tree(tree), indent=2, ensure_ascii=False) + "\n"
        case ".xml":
            from bt_agent.tree.xml.writer import to_xml

            text = to_xml(tree)
        case ".svg":
            from bt_agent.tree.rendering.svg import to_svg

            text = to_svg(tree)
        case _:
            fix_hint = "Use one of .yaml, .yml, .json, .xml, or .svg for an image."
            message = f"The file suffix {path.suffix!r} names no format. {fix_hint}"
            raise UnreadableFileError(Diagnostic("syntax", message, str(path)))
    write_atomically(path, text)
    logger.debug("Saved tree %s", path)
