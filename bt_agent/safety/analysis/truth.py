"""Truth sets: a bit for each result that a condition may have, in three-valued logic with evaluation errors."""

from bt_agent.expressions.values import Value
from bt_agent.safety.symbolic_values import is_symbolic

TRUE, FALSE, NEITHER, ERROR = 1, 2, 4, 8
ANY_TRUTH = TRUE | FALSE | NEITHER
NOT_TRUE = FALSE | NEITHER | ERROR


def to_truth_set(value: Value) -> int:
    return TRUE if value is True else FALSE if value is False else ANY_TRUTH if is_symbolic(value) else NEITHER


def negate_truth(truth: int) -> int:
    return truth & (NEITHER | ERROR) | (truth & TRUE) << 1 | (truth & FALSE) >> 1


def conjoin_truths(left: int, right: int) -> int:
    """Return the truth set of `left and right`. `right` is not evaluated after false or an error."""
    after_true = right if left & TRUE else 0
    after_neither = right & (FALSE | ERROR) | (NEITHER if right & (TRUE | NEITHER) else 0) if left & NEITHER else 0
    return left & (FALSE | ERROR) | after_true | after_neither
