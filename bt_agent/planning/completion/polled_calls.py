"""Find a plan's polled calls. An added step before one, or a retry around it, would change what is monitored."""

from bt_agent.manifest.manifest import Manifest
from bt_agent.tree.library import Library
from bt_agent.tree.nodes import Node, ReactiveFallback, ReactiveSequence
from bt_agent.tree.semantics.polling import find_polled_calls


def find_all_polled_calls(root: Node, manifest: Manifest, library: Library) -> set[int]:
    """Return the `id` of each call that a reactive node in the subtree of `root` polls."""
    return {
        call_id
        for node in root.walk_subtree()
        if isinstance(node, ReactiveSequence | ReactiveFallback)
        for child in node.children[:-1]
        for call_id in find_polled_calls(child, manifest, library)
    }
