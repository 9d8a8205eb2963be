"""Generated trees, with their libraries, through every file format and renderer."""

import itertools
import random
from functools import cache

import pytest
from lxml import etree

from bt_agent.tree.files import load_tree, save_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.linker import link_library, link_tree
from bt_agent.tree.nodes import KINDS
from bt_agent.tree.rendering.outline import build_outline
from bt_agent.tree.rendering.svg import to_svg
from test.support.agreement_oracle import AgreementCase, generate_cases
from test.support.tree_inventory import FORMS

SEEDS = range(6)


@cache
def get_cases(seed):
    return [case for case, _ in generate_cases(seed)]


def iterate_cases():
    return itertools.chain.from_iterable(map(get_cases, SEEDS))


def restore_cases(cases, directory, suffix):
    """Yield each of `cases`, which share a manifest and a library, after saving and loading its trees."""
    manifest, library = cases[0].manifest, {}

    def restore_tree(tree):
        save_tree(tree, path := directory / f"{tree.name or 'main'}{suffix}")
        return load_tree(path, manifest, library)

    for name, tree in cases[0].library.items():
        library[name] = restore_tree(tree)
    linked_library = link_library(manifest, library)
    for case in cases:
        yield AgreementCase(manifest, linked_library, link_tree(restore_tree(case.tree), manifest, linked_library))


def observe_run(case, seed):
    outcome, _, robot = case.execute_tree(random.Random(seed).randrange, has_simultaneous_events=True)
    return outcome.status, robot.sent_calls, robot.time, {diagnostic.code for diagnostic in outcome.diagnostics}


def test_generated_trees_have_every_kind_and_form():
    assert {node.kind for case in iterate_cases() for node in case.inventory.nodes} == {*KINDS, "call"}
    assert {form for case in iterate_cases() for form in case.inventory.forms} == {*FORMS}


@pytest.mark.parametrize("suffix", [".yaml", ".json", ".xml"])
def test_generated_tree_after_round_trip_behaves_the_same(tmp_path, suffix):
    call_count = 0
    for cases in map(get_cases, SEEDS):
        for index, (case, restored) in enumerate(zip(cases, restore_cases(cases, tmp_path, suffix), strict=True)):
            if suffix == ".xml":  # It may write a node as other nodes with the same meaning.
                assert restored.report.ok == case.report.ok, f"{case}\n{restored}"
            else:
                assert serialise_tree(restored.tree) == serialise_tree(case.tree)
            if case.report.ok:
                expected = observe_run(case, index)
                assert observe_run(restored, index) == expected, f"{case}\n{restored}"
                call_count += len(expected[1])
    assert call_count > 150


def count_rows(nodes):
    """Each node is drawn as one row, and so is each state of a machine."""
    return sum(1 + len(getattr(node, "states", ())) for node in nodes)


def test_generated_tree_is_drawn_with_every_node():
    for case in iterate_cases():
        for tree in (case.tree, *case.inventory.callees.values()):
            row_count = count_rows(tree.root.walk_subtree())
            assert len([*build_outline(tree)]) == row_count, str(case)
            assert len(etree.fromstring(to_svg(tree).encode()).findall(".//{*}rect")) >= row_count, str(case)
        assert len([*build_outline(case.tree, case.library)]) >= count_rows(case.tree.root.walk_subtree()), str(case)
