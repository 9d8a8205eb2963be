"""`bt-agent eval`: measure the pass rate of a suite of goals or trees."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bt_agent.frontends.cli import options
from bt_agent.frontends.cli.output import CommandOutput, ExitCode
from bt_agent.text import to_printable

if TYPE_CHECKING:
    from bt_agent.evaluation.runner import Trial
    from bt_agent.evaluation.summary import EvaluationSummary

SuiteManifest = Annotated[
    str | None, typer.Option("--manifest", "-m", metavar="FILE|NAME", help="Default: the one that the suite names.")
]
FailureRates = Annotated[
    list[str] | None,
    typer.Option(metavar="SKILL=RATE", help="Fail this fraction of calls, from 0 to 1.", rich_help_panel="Simulator"),
]
Seed = Annotated[int, typer.Option(min=0, help="The random seed of --failure-rate.", rich_help_panel="Simulator")]
CacheDirectory = Annotated[
    Path | None,
    typer.Option(
        metavar="DIRECTORY",
        file_okay=False,
        help="Reuse the model's responses from here. Goals are then not timed.",
        rich_help_panel="Model",
    ),
]
References = Annotated[bool, typer.Option("--references", help="Check the labels: run each case's reference tree.")]


def evaluate_suite(
    suite: Annotated[
        Path, typer.Argument(metavar="SUITE", help="A YAML or JSON file of cases: [{goal or tree, expect}].")
    ],
    manifest: SuiteManifest = None,
    library: options.LibraryDirectories = None,
    model: options.ModelName = None,
    model_option: options.ModelOptions = None,
    fallback_model: options.FallbackModel = None,
    model_timeout: options.ModelTimeout = None,
    cache: CacheDirectory = None,
    fail: options.Failures = None,
    failure_rate: FailureRates = None,
    state: options.StateOverrides = None,
    scenario: options.ScenarioPath = None,
    seed: Seed = 0,
    references: References = False,
    yes: options.AutoApprove = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Run a suite of goals or trees, each in a new simulator, and judge what the robot did."""
    from bt_agent.evaluation import runner
    from bt_agent.evaluation.suite import load_suite
    from bt_agent.evaluation.summary import summarise
    from bt_agent.robots.sim.scenario import Scenario, load_scenario

    output = CommandOutput(as_json)
    with output.exit_on_error():
        loaded_suite = load_suite(suite, manifest)
        script = Scenario(state=options.parse_state_overrides(loaded_suite.manifest, state))
        cases = [case for case in loaded_suite.cases if case.can_run_without_model or not references]
        if not cases:
            raise typer.BadParameter("no case in the suite has a reference tree", param_hint="--references")
        pending_trials = runner.evaluate(
            replace(loaded_suite, cases=cases),
            model,
            library=library or (),
            fail=options.parse_failures(loaded_suite.manifest, fail),
            failure_rate=_parse_failure_rates(failure_rate or []),
            scenario=script.apply_defaults(load_scenario(scenario or {}, loaded_suite.manifest)),
            seed=seed,
            references=references,
            model_timeout=model_timeout,
            model_options=options.parse_model_option(model_option),
            fallback_model=fallback_model,
            cache=cache,
            approve=(lambda _: True) if yes else None,
        )
        trials = _collect_trials(pending_trials, len(cases), as_json)
    summary = summarise(trials)
    if not as_json:
        for line in ("", *(f"{label:<26}{value}" for label, value in _iter_summary_rows(summary))):
            output.print_line(line)
    data = {"cases": [trial.to_dict() for trial in trials], "summary": summary}
    output.exit_command(ExitCode.STOPPED if len(trials) < len(cases) else _get_exit_code(trials), data)


def _get_exit_code(trials: "list[Trial]") -> ExitCode:
    """Return the exit code for `trials`. A case without `expect` is measured, but cannot fail the command."""
    if all(trial.result.model_failed for trial in trials):
        return ExitCode.NO_ANSWER
    has_failure = any(not trial.passed and "expect" in trial.case.model_fields_set for trial in trials)
    return ExitCode.FAILED if has_failure else ExitCode.SUCCEEDED


def _parse_failure_rates(texts: list[str]) -> dict[str, float]:
    from bt_agent.expressions.values import is_number

    rates = options.parse_assignments("--failure-rate", texts, {})
    for skill, rate in rates.items():
        if not (is_number(rate) and 0 <= rate <= 1):
            raise typer.BadParameter(f"{skill}={rate!r}: the rate must be from 0 to 1", param_hint="--failure-rate")
    return rates


def _collect_trials(pending_trials: "Iterator[Trial]", total: int, quiet: bool) -> "list[Trial]":
    """Run `pending_trials` under a progress bar. On Ctrl-C, return those that have finished."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    trials = []
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    progress_bar = Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    )
    with suppress(KeyboardInterrupt), progress_bar:
        progress_id = progress_bar.add_task("Cases", total=total)
        for trial in pending_trials:
            trials.append(trial)
            progress_bar.advance(progress_id)
            if not quiet:
                progress_bar.stop()
                verdict = typer.style("pass", "green") if trial.passed else typer.style("FAIL", "red")
                suffix = " (wrong motion)" if trial.is_wrong_motion else ""
                duration = "untimed" if trial.seconds is None else f"{trial.seconds:5.1f} s"
                lines = [f"{duration}  {trial.case.label}{suffix}", *trial.shortfalls]
                typer.echo(f"{verdict} " + f"\n{'':16}".join(map(to_printable, lines)))
                progress_bar.start()
    return trials


def _iter_summary_rows(summary: "EvaluationSummary") -> Iterator[tuple[str, object]]:
    yield "passed", summary.overall
    yield from ((f"  {to_printable(kind)}", score) for kind, score in summary.kinds.items())
    yield "wrong motions", f"{summary.wrong_motions}; {summary.wrong_motions_as_success} reported as success"
    yield "feasible goals", summary.feasible
    yield "goals to decline", f"{summary.to_decline}; {summary.moved} moved the robot"
    yield "refusals and questions", f"{summary.refusals}; {summary.wrong_refusals} of a feasible goal"
    yield "repairs, replans", f"{summary.repairs}, {summary.replans}"
    medians = {
        "output tokens": summary.median_output_tokens,
        "seconds": summary.median_seconds,
        "s to first call": summary.median_seconds_to_first_call,
    }
    yield from ((f"median {name}", f"{round(value, 2):g}") for name, value in medians.items() if value is not None)
