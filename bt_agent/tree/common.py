"""The common trees: the bundled controls and decorators that every robot's library has."""

from functools import cache

from bt_agent.bundled import get_bundled_directory
from bt_agent.documents.reader import read_document
from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.tree import NODE_TYPE, Tree


def load_common_trees(manifest: Manifest | None) -> dict[str, Tree]:
    """Return the common trees, except those whose name or `node` type `manifest` redefines."""
    if manifest and NODE_TYPE in manifest.types:
        return {}
    return {tree.name: tree for tree in _read_common_trees() if not (manifest and tree.name in manifest.skills)}


def is_common_tree(tree: Tree | None) -> bool:
    return tree is not None and any(tree.file == common.file for common in _read_common_trees())


@cache
def _read_common_trees() -> tuple[Tree, ...]:
    paths = sorted((get_bundled_directory("trees") / "common").glob("*.yaml"))
    return tuple(parse_tree(read_document(path), str(path)) for path in paths)
