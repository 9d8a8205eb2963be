"""The analysis has no default behaviour for a node kind."""

import runpy

import pytest

from bt_agent.safety.analysis import costs, inliner, interpreter, node_kinds
from bt_agent.tree.nodes import KINDS, Wait


@pytest.mark.parametrize("module", [node_kinds, inliner, interpreter, costs])
def test_module_with_unhandled_node_kind_fails_at_import(monkeypatch, module):
    monkeypatch.setitem(KINDS, "sleep", Wait)
    with pytest.raises(TypeError, match="sleep"):
        runpy.run_path(module.__file__)
