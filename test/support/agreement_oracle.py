"""An oracle that compares the validator's verdicts with runs on the real executor and gate.

An accepted tree runs under random failures and timings, and the gate must not reject a call for a predictable cause.
For a small rejected tree, the failures and timings are searched until the gate rejects a call. If the search
finds none, the tree counts as wrongly rejected.
"""

import itertools
import json
import random
import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from unittest.mock import patch

from bt_agent.diagnostics import InvalidError
from bt_agent.documents.reader import LocatedDict
from bt_agent.execution import run as run_module
from bt_agent.execution.control_loop import ControlLoop
from bt_agent.manifest.loader import parse_manifest
from bt_agent.safety.gate import Gate
from bt_agent.safety.validator import validate
from bt_agent.tree.formats.parser import parse_tree
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.linker import link_library, link_tree
from test.support.manifest_generator import generate_manifest_document
from test.support.nondeterministic_robot import NondeterministicRobot
from test.support.run_search import SETUP_SCRIPT, GuidedSearch, OptionChooser
from test.support.tree_generator import (
    ExtendedTreeGenerator,
    FormulaTreeGenerator,
    SetpointTreeGenerator,
    TreeGenerator,
)
from test.support.tree_inventory import TreeInventory, find_names, get_templates

GENERATORS = (TreeGenerator, ExtendedTreeGenerator, SetpointTreeGenerator, *[FormulaTreeGenerator] * 3)
TREES_PER_MANIFEST = 20
ACCEPTED_RUN_RATES = (1, 1, 1, 1, 0.3)  # The `deviation_rate` of each run of an accepted tree.
MAX_SEARCHED_LEAVES = 4
MAX_SEARCH_CALLS = 3000  # One run of a `forever` loop can make 1,000 calls before the clock advances.
# In the second and third, the gate rejected a node for a value that docs/safety.md leaves to it.
ACCEPTED_VERDICTS = ("accepted", "left to the gate", "oversize at the gate")
SEARCHED_VERDICTS = ("rejected, confirmed", "confirmed in reverse", "wrongly rejected")
# The executor waits for a resource, never ends an unbounded loop, and runs a call that it cannot poll once.
# So no run shows these errors.
STRUCTURAL_CODES = {"resource_conflict", "unbounded", "not_rechecked"}
# The gate may give these for a value that the validator cannot know. Types, units and unbound names are always proven.
VALUE_CODES = {"out_of_range", "step_too_large", "precondition_unmet", "rule_violated", "stale_state", "too_large"}


class AgreementCase:
    """`tree` and `library` are linked, and each of their nodes has a line number of its own."""

    def __init__(self, manifest, library, tree):
        self.manifest, self.library, self.tree = manifest, library, tree
        self.inventory = TreeInventory(tree, manifest, library)

    def __str__(self):
        trees = [self.tree, *self.inventory.callees.values()]
        return "\n".join(f"    {json.dumps(serialise_tree(tree))}" for tree in trees)

    @cached_property
    def report(self):
        return validate(self.tree, self.manifest, self.library)

    def execute_tree(self, choose_option, has_simultaneous_events):
        """Return the run's outcome, the fields of its records, and the robot."""
        can_stall = not has_simultaneous_events and any(node.kind == "wait" for node in self.inventory.nodes)
        robot = NondeterministicRobot(choose_option, self.inventory.read_names, has_simultaneous_events, can_stall)
        control = ControlLoop(self.manifest, robot, Gate(self.manifest, robot.now))
        with patch.object(run_module, "STEPS_PER_SLICE", 1 if robot.is_slow else run_module.STEPS_PER_SLICE):
            control.run_synchronously(run := control.create_run(self.tree, {}, self.library))
        *batches, outcome = (run.outbox.get() for _ in range(run.outbox.qsize()))
        assert "Internal error" not in (outcome.failure or ""), f"{outcome.failure}\n{self}"
        return outcome, [fields for batch in batches for _, fields in batch], robot

    def is_predictable(self, rejection):
        """Return whether the validator predicted `rejection`, or it depends on no value that is left to the gate."""
        if rejection.code not in VALUE_CODES or any(
            each.code == rejection.code and (rejection.line == each.line or rejection.path in each.path)
            for each in self.report.diagnostics
        ):
            return True
        inventory = self.inventory
        words = set(re.findall(r"\w+", re.sub(r"\. (Let|There) .*", "", rejection.message)))
        names = find_names([get_templates(node) for node in inventory.nodes if node.line == rejection.line])
        return inventory.symbolic_names.isdisjoint(words | names) and inventory.computed_state.isdisjoint(names)

    def classify_acceptance(self, rng):
        """Return the verdict, and the disagreement if there is one."""
        gate_codes = set()
        for deviation_rate in ACCEPTED_RUN_RATES:
            outcome, records, robot = self.execute_tree(OptionChooser(rng, deviation_rate, SETUP_SCRIPT), True)
            if rejection := next(filter(self.is_predictable, outcome.diagnostics), None):
                return "wrongly accepted", str(rejection)
            call_count = sum(fields.get("cause") == "tree" for fields in records)
            if call_count > self.report.max_calls or robot.time > self.report.max_duration + 1e-6:
                return "wrongly accepted", f"{call_count} calls in {robot.time} s, against {self.report.bounds}"
            gate_codes.update(diagnostic.code for diagnostic in outcome.diagnostics)
        verdict = "oversize at the gate" if "too_large" in gate_codes else "left to the gate"
        return verdict if gate_codes else "accepted", None

    def classify_rejection(self, rng):
        """Return the verdict. A tree must not depend on the start order of branches, so the reverse is searched too."""
        if self.can_be_rejected(rng):
            return "rejected, confirmed"
        if not any(node.runs_concurrently for node in self.inventory.nodes):
            return "wrongly rejected"
        library = {name: replace(tree, root=reverse_branches(tree.root)) for name, tree in self.library.items()}
        other = AgreementCase(self.manifest, library, replace(self.tree, root=reverse_branches(self.tree.root)))
        return "confirmed in reverse" if other.can_be_rejected(rng) else "wrongly rejected"

    def can_be_rejected(self, rng):
        """Return whether a search finds a run with a rejection that the validator should predict."""
        search, call_count = GuidedSearch(rng), 0
        for chooser in search:
            outcome, _, robot = self.execute_tree(chooser, has_simultaneous_events=False)
            if any(map(self.is_predictable, outcome.diagnostics)):
                return True
            if (call_count := call_count + len(robot.sent_calls)) > MAX_SEARCH_CALLS:
                break
            search.record_run(chooser, find_features(outcome))
        return False


def find_features(outcome):
    """Return what a run has covered: its status, its rejections, and each call's outcome by its repetition."""
    calls = Counter((call.skill, repr(call.args), call.outcome) for call in outcome.calls)
    repetitions = [(call, index) for call, count in calls.items() for index in range(min(count, 6))]
    pairs = itertools.pairwise(calls)
    return {outcome.status, *repetitions, *pairs, *(diagnostic.path for diagnostic in outcome.diagnostics)}


def reverse_branches(node):
    node = node.map_children(reverse_branches)
    return node.model_copy(update={"children": node.children[::-1]}) if node.kind in ("parallel", "race") else node


def number_lines(data, line_numbers):
    """Return `data` as if each mapping had been read from a line of its own."""
    if isinstance(data, list):
        return [number_lines(item, line_numbers) for item in data]
    if not isinstance(data, dict):
        return data
    located = LocatedDict(next(line_numbers))
    located.update({key: number_lines(value, line_numbers) for key, value in data.items()})
    located.lines = dict.fromkeys(data, located.line)
    return located


def generate_cases(seed):
    """Yield the cases for the manifest of `seed`, each with its leaf count."""
    rng, line_numbers = random.Random(seed), itertools.count(1)
    while True:
        try:
            manifest = parse_manifest(document := generate_manifest_document(rng))
            break
        except InvalidError as error:  # A rule may be false at the start.
            if any(diagnostic.code != "rule_violated" for diagnostic in error.diagnostics):
                raise
    generator = GENERATORS[seed % len(GENERATORS)](rng, document)
    library = {name: parse_tree(number_lines(data, line_numbers)) for name, data in generator.library.items()}
    library = link_library(manifest, library)
    for _ in range(TREES_PER_MANIFEST):
        size = rng.choice([2, 3, 3, 4, 4, 6, 9])
        tree = parse_tree(number_lines(generator.generate_tree(size), line_numbers))
        yield AgreementCase(manifest, library, link_tree(tree, manifest, library)), size


def classify_case(case, size, name):
    """Return the verdict on `case`, and the disagreement if there is one. `name` seeds its runs."""
    rng = random.Random(name)
    if case.report.ok:
        return case.classify_acceptance(rng)
    errors = [diagnostic for diagnostic in case.report.diagnostics if diagnostic.severity == "error"]
    if size > MAX_SEARCHED_LEAVES or STRUCTURAL_CODES & {error.code for error in errors}:
        return "rejected, not run", None
    verdict = case.classify_rejection(rng)
    return verdict, str(errors[0]) if verdict == "wrongly rejected" else None


def classify_cases(seed):
    """Return the counts of the cases of `seed`, and each disagreement as text.

    The counts are keyed by verdict, by `(form, verdict)`, and by `("false rejection", code)`.
    """
    counts, disagreements = Counter(), []
    for index, (case, size) in enumerate(generate_cases(seed)):
        verdict, disagreement = classify_case(case, size, name := f"{seed}.{index}")
        counts.update([verdict, *((form, verdict) for form in case.inventory.forms)])
        if verdict == "wrongly rejected":
            counts["false rejection", case.report.diagnostics[0].code] += 1
        if disagreement:
            disagreements.append(f"{name} {verdict}: {disagreement}\n{case}")
    return counts, disagreements
