"""No response for a generated manifest and tree contains code, and none claims a call that did not succeed.

BT_AGENT_SPEECH_SEEDS sets the number of manifests.
"""

import os
import random
import re
from typing import get_args

import pytest

from bt_agent.diagnostics import DiagnosticCode
from bt_agent.planning.narration import format_spoken_response
from bt_agent.speech.causes import DEFAULT_EXPLANATIONS, CauseExplainer
from bt_agent.tasks.responses import format_outcome
from test.support.agreement_oracle import generate_cases
from test.support.run_search import SETUP_SCRIPT, OptionChooser

SEEDS = range(1, 1 + int(os.environ.get("BT_AGENT_SPEECH_SEEDS", "3")))
CODE_PATTERN = re.compile(r"[$=<>{}\[\]_*%|]|\w\(|[a-z]\.[a-z]| [-+/] |\b(null|None|True|False)\b|'\w+'|succeed first")


def assert_speakable(text, case):
    assert not CODE_PATTERN.search(re.sub(r'"[^"]*"', "", text)), f"{text}\n{case}"
    assert text[0].isupper() and text.rstrip('"')[-1] in ".?!", f"{text}\n{case}"


@pytest.mark.parametrize("seed", SEEDS)
def test_responses_for_generated_trees_are_speakable_and_true(seed):
    rng = random.Random(seed)
    for case, _ in generate_cases(seed):
        assert_speakable(format_spoken_response(case.tree.root, case.manifest, case.library), case)
        for diagnostic in case.report.diagnostics:
            assert_speakable(CauseExplainer(case.manifest).explain_cause(diagnostic), case)
        if any(diagnostic.code == "unbounded" for diagnostic in case.report.diagnostics):
            continue
        outcome, _, _ = case.execute_tree(OptionChooser(rng, 0.5, SETUP_SCRIPT), True)
        assert_speakable(response := format_outcome(outcome, outcome.calls, case.manifest), case)
        succeeded = {call.skill for call in outcome.calls if call.outcome == "succeeded"}
        assert set(re.findall(r"\bran (s\d)\b", response)) <= succeeded, response
        assert response.startswith("I could not finish.") == (outcome.status == "failed") and len(response) < 1000


def test_every_diagnostic_code_has_a_default_explanation():
    assert DEFAULT_EXPLANATIONS.keys() == set(get_args(DiagnosticCode))
