"""The page's script knows every node kind that it must draw as a leaf."""

import json
import re

from bt_agent.frontends.web.app import PAGE_DIRECTORY
from bt_agent.tree.nodes import KINDS


def test_page_leaf_kinds_match_childless_node_classes():
    leaf_kinds = json.loads(re.search(r"LEAF_KINDS = new Set\((.*)\)", (PAGE_DIRECTORY / "tree.js").read_text())[1])
    childless = {
        kind
        for kind, cls in KINDS.items()
        if not (cls.child_fields or cls.model_fields.keys() & {"children", "states"})
    }
    # `call` is not in KINDS. The page shows the expansion of `achieve`, and the subtree of `run`, as their children.
    assert set(leaf_kinds) == (childless | {"call"}) - {"achieve", "run"}
