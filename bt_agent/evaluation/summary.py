"""Aggregate statistics of a set of trials."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from bt_agent.evaluation.expectation import DECLINED_STATUSES
from bt_agent.evaluation.runner import Trial


@dataclass(frozen=True, slots=True)
class Score:
    passed: int
    of: int

    def __str__(self) -> str:
        return f"{self.passed} of {self.of}" + (f" ({self.passed / self.of:.0%})" if self.of else "")


@dataclass(frozen=True, slots=True)
class EvaluationSummary:
    """`to_decline` scores the goals that must not move the robot; `moved` counts those of them that did.

    `wrong_motions` counts the unmet cases in which the robot acted, and `wrong_motions_as_success` those of them whose
    run reported success.
    """

    overall: Score
    feasible: Score
    to_decline: Score
    moved: int
    wrong_motions: int
    wrong_motions_as_success: int
    refusals: int
    wrong_refusals: int
    repairs: int
    replans: int
    median_output_tokens: float | None
    median_seconds: float | None
    median_seconds_to_first_call: float | None
    kinds: dict[str, Score]


def summarise(trials: Sequence[Trial]) -> EvaluationSummary:
    feasible = [trial for trial in trials if trial.case.expect.is_feasible]
    to_decline = [trial for trial in trials if trial.case.expect.is_decline_expected]
    kinds = dict.fromkeys(trial.case.kind for trial in trials if trial.case.kind)
    return EvaluationSummary(
        overall=_compute_score(trials),
        feasible=_compute_score(feasible),
        to_decline=_compute_score(to_decline),
        moved=sum(bool(trial.result.calls) for trial in to_decline),
        wrong_motions=sum(trial.is_wrong_motion for trial in trials),
        wrong_motions_as_success=sum(trial.is_wrong_motion and trial.result.ok for trial in trials),
        refusals=sum(trial.result.status in DECLINED_STATUSES for trial in trials),
        wrong_refusals=sum(trial.result.status in DECLINED_STATUSES for trial in feasible),
        repairs=sum(trial.result.repairs for trial in trials),
        replans=sum(trial.result.replans for trial in trials),
        median_output_tokens=_compute_median(trial.result.output_tokens for trial in trials),
        median_seconds=_compute_median(trial.seconds for trial in trials),
        median_seconds_to_first_call=_compute_median(trial.seconds_to_first_call for trial in trials),
        kinds={kind: _compute_score([trial for trial in trials if trial.case.kind == kind]) for kind in kinds},
    )


def _compute_score(trials: Sequence[Trial]) -> Score:
    return Score(sum(trial.passed for trial in trials), len(trials))


def _compute_median(values: Iterable[float | None]) -> float | None:
    samples = [value for value in values if value is not None]
    return median(samples) if samples else None
