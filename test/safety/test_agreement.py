"""The validator against the real executor and gate, on generated manifests and trees."""

from collections import Counter
from itertools import islice

import pytest

from test.support.agreement_oracle import (
    ACCEPTED_VERDICTS,
    SEARCHED_VERDICTS,
    classify_case,
    classify_cases,
    generate_cases,
)
from test.support.tree_inventory import FORMS


def test_validator_on_generated_trees_agrees_with_executor():
    results = [classify_cases(seed) for seed in range(24)]
    counts = sum((seed_counts for seed_counts, _ in results), Counter())
    disagreements = [text for _, texts in results for text in texts]
    searched_count = sum(counts[verdict] for verdict in SEARCHED_VERDICTS)
    assert sum(counts[verdict] for verdict in ACCEPTED_VERDICTS) > 200 and searched_count > 80
    assert [form for form in FORMS if not counts[form, "accepted"]] == []
    assert counts["wrongly accepted"] == 0, disagreements
    assert counts["wrongly rejected"] < 0.01 * searched_count, disagreements


@pytest.mark.parametrize(
    ("seed", "index", "code"),
    [
        (459, 11, "out_of_range"),  # A counter whose loops allow 32 additions, but whose condition allows 4.
        (1997, 5, "out_of_range"),  # The memory of a tree that is called under several loops.
        (4739, 17, "undefined_reference"),  # Unknown state in a list literal.
        (4866, 11, "rule_violated"),  # A goal that succeeds as it is cancelled for its invariant.
        (10581, 11, "wrong_type"),  # An item of a list whose units do not convert to each other.
        (11553, 14, "out_of_range"),  # A list that a loop assigns to itself.
        (11921, 16, "out_of_range"),  # A `let` that reads two counters, with over 64 combinations.
        (12754, 8, "wrong_type"),  # An empty sum, which has no units, divided by a length.
        (12989, 18, "wrong_type"),  # An invalid update of a counter, which made its type indeterminate.
        (13624, 3, "precondition_unmet"),  # A call after a `race` that a wait of 0 s wins.
    ],
)
def test_generated_tree_that_gate_rejects_is_rejected(seed, index, code):
    case, _ = next(islice(generate_cases(seed), index, None))
    assert code in {diagnostic.code for diagnostic in case.report.diagnostics if diagnostic.severity == "error"}


def test_loop_condition_beside_failing_branch_is_not_rejected_at_run_time():
    case, size = next(islice(generate_cases(20011), 4, None))
    assert classify_case(case, size, "20011.4") == ("accepted", None)
