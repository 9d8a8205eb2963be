"""The library: authored trees that can be called by name."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from bt_agent.bundled import get_bundled_directory
from bt_agent.diagnostics import Diagnostic, InvalidError, UnreadableFileError
from bt_agent.documents.reader import parse_document, read_bytes, to_yaml_bytes
from bt_agent.home import get_home_directory
from bt_agent.manifest.consistency import RESERVED
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.common import load_common_trees
from bt_agent.tree.files import TREE_SUFFIXES, is_xml
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.linker import link_library
from bt_agent.tree.nodes import Achieve, Call, Node
from bt_agent.tree.tree import Tree

logger = logging.getLogger(__name__)

type Library = Mapping[str, Tree]


def load_library(manifest: Manifest, directories: Iterable[str | Path] = ()) -> Library:
    """Load the common trees, the bundled and then the saved trees, and the trees in `directories`.

    Those of the included robots come before those of `manifest.robot`. A tree overrides an earlier one of its name.
    """
    library = load_common_trees(manifest)
    for directory in list_library_directories(manifest):
        trees = _load_directory(directory, manifest, library)
        library |= {name: tree for name, tree in trees.items() if name not in manifest.skills}
    for directory in map(Path, directories):
        if not directory.is_dir():
            message = "The library path is not a directory. Check the path."
            raise UnreadableFileError(Diagnostic("syntax", message, str(directory)))
        for name, tree in _load_directory(directory, manifest, library).items():
            check_tree_name(name, manifest, tree.file)
            library[name] = tree
    logger.info("Loaded %d library trees for robot %s", len(library), manifest.robot)
    return link_library(manifest, library)


def list_library_directories(manifest: Manifest) -> list[Path]:
    """Return the directories of the bundled and then of the saved trees for `manifest`. The latter may not exist."""
    robots = dict.fromkeys([*manifest.included_robots, manifest.robot])
    bundled_directories = {path.name: path for path in get_bundled_directory("trees").iterdir()}
    robot_directories = [bundled_directories[robot] for robot in robots if robot in bundled_directories]
    return [*robot_directories, *map(get_saved_tree_directory, robots)]


def walk_reachable_nodes(
    root: Node, library: Library, expand: Callable[[Achieve], object] = lambda _: None
) -> Iterator[Node]:
    """Yield the nodes of `root`, and once each those of the library trees that it calls, transitively.

    If `expand` returns a node for an `achieve`, that subtree is walked too.
    """
    roots, visited_names = [root], set()
    for node in (node for root in roots for node in root.walk_subtree()):
        yield node
        if isinstance(node, Achieve) and isinstance(expansion := expand(node), Node):
            roots.append(expansion)
        elif isinstance(node, Call) and node.target in library and node.target not in visited_names:
            visited_names.add(node.target)
            roots.append(library[node.target].root)


def get_saved_tree_directory(robot: str) -> Path:
    """Return the directory in which `library save` stores trees for `robot`."""
    return get_home_directory() / "library" / "".join(char if char.isalnum() else "_" for char in robot)[:100]


def check_tree_name(name: str, manifest: Manifest, file: str | None = None) -> None:
    """Raise InvalidError if `name` is a skill name or a reserved word."""
    if name in manifest.skills or name in RESERVED:
        message = f"{name} is already a skill or a kind of node. Rename the tree."
        raise InvalidError(Diagnostic("syntax", message, file, 1 if file else None))


@lru_cache(maxsize=4096)
def parse_library_file(content: bytes, path: Path) -> Tree:
    """Parse the YAML or JSON `content` of `path`. The cache lets a reload parse only the files that have changed."""
    return parse_tree(parse_document(to_yaml_bytes(content, path), str(path)), str(path))


def _load_directory(directory: Path, manifest: Manifest, library: Library) -> dict[str, Tree]:
    """Load the trees under `directory`. XML is converted last, as it depends on the headers of the trees it calls."""
    paths = [
        path
        for path in sorted(directory.rglob("*"), key=lambda path: (is_xml(path), path))
        if path.suffix.lower() in TREE_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
        and not path.is_dir()
    ]
    trees: dict[str, Tree] = {}
    for path in paths:
        for tree in _load_xml_trees(path, None, {}) if is_xml(path) else [parse_library_file(read_bytes(path), path)]:
            name = tree.name or path.stem
            if name in trees:
                message = f"{trees[name].file} also defines a tree named {name}. Rename one."
                raise InvalidError(Diagnostic("syntax", message, tree.file, 1))
            trees[name] = tree
    for path in filter(is_xml, paths):
        trees |= {tree.name or path.stem: tree for tree in _load_xml_trees(path, manifest, {**library, **trees})}
    return trees


def _load_xml_trees(path: Path, manifest: Manifest | None, library: Library) -> list[Tree]:
    """Load the library trees of `path`. With no `manifest`, load only their headers."""
    from bt_agent.tree.xml.document import parse_xml_document
    from bt_agent.tree.xml.header import parse_header
    from bt_agent.tree.xml.reader import XmlReader

    if manifest:
        return XmlReader(manifest, library, open_inputs=True).read_library_trees(read_bytes(path), str(path))
    document = parse_xml_document(read_bytes(path), str(path))
    return [parse_header(document, tree_id) for tree_id in document.list_library_trees()]
