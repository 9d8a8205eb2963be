"""Format a task's spoken response from the robot's reported results, never from the plan."""

from collections.abc import Iterable, Sequence

from bt_agent.diagnostics import Diagnostic, to_sentence
from bt_agent.execution.outcome import CallRecord, RunOutcome, exclude_polls
from bt_agent.manifest.manifest import Manifest
from bt_agent.speech.causes import CauseExplainer
from bt_agent.speech.english import capitalise_first, join_phrases, to_noun, to_words
from bt_agent.tasks.call_summary import CallSummary
from bt_agent.text import to_printable
from bt_agent.tree.rendering.labels import format_call

REMEMBERED_NOTICE = "Remembered from an earlier approved run of this goal; the model was not asked."
_STATUS_LABELS = {"EXECUTE": "Plan", "NEED_MORE_INFO": "Question", "needs_more_info": "Question", "REFUSE": "Refused"}


def format_status(status: str) -> str:
    """Return the label that an operator sees for the status of a plan or a result."""
    return _STATUS_LABELS.get(status) or to_words(status).capitalize()


def format_succeeded_calls(calls: Sequence[CallRecord]) -> tuple[str, ...]:
    """Format `calls` as code, for a model. Polls are left out."""
    succeeded = (call for call in exclude_polls(calls) if call.outcome == "succeeded")
    return tuple(format_call(call.skill, call.args) for call in succeeded)


def format_outcome(outcome: RunOutcome, calls: Sequence[CallRecord], manifest: Manifest) -> str:
    """Format the `outcome` of a task's last run. `calls` lists the calls of all its runs."""
    summary = CallSummary(calls, manifest)
    done, cancelled = summary.describe_succeeded(), summary.describe_cancelled()
    if outcome.status == "succeeded":
        outputs = summary.describe_outputs(outcome.outputs)
        sentences = [done or ("I am done." if calls or outputs else "Nothing needed doing."), cancelled]
        sentences += [summary.describe_failed(), *summary.describe_reports()]
        sentences += [to_sentence(capitalise_first(outputs))] if outputs else []
    elif outcome.status == "stopped":
        sentences = [
            f"I was stopped: {outcome.failure.rstrip('.')}." if outcome.failure else "I was stopped.",
            done,
            cancelled,
        ]
    else:
        cause = CauseExplainer(manifest, summary.nouns_by_id).explain_cause(outcome.failure or "")
        sentences = ["I could not finish.", done, cancelled, cause]
    if outcome.unconfirmed:
        sentences.append(format_unconfirmed((call.skill for call in calls if call.outcome == "unconfirmed"), manifest))
    return " ".join(filter(None, sentences))


def format_ignored(ignored: Iterable[str]) -> str:
    """Return one printable line that quotes the parts of a goal that no step serves. It is empty if there is none."""
    quotes = ", ".join(f'"{to_printable(part)}"' for part in ignored)
    return quotes and f"No step of the plan serves: {quotes}."


def format_unconfirmed(skills: Iterable[str], manifest: Manifest) -> str:
    """Return the warning for `skills`, each of which has an unconfirmed goal or an undelivered stop value."""
    names = dict.fromkeys(skills)
    setpoints = filter_stoppable_setpoints(names, manifest)
    causes = [f"the stop value of the {join_phrases(map(to_noun, setpoints))} was not delivered"] if setpoints else []
    if goals := [name for name in names if name not in setpoints]:
        steps = join_phrases(f'"{to_words(name)}"' for name in goals)
        causes.append(f"the end of {steps} is unconfirmed")
    return f"The robot may still be moving: {', and '.join(causes) or 'an earlier goal or stop value is unconfirmed'}."


def filter_stoppable_setpoints(skills: Iterable[str], manifest: Manifest) -> list[str]:
    """Return those of `skills` that are setpoints with a stop value."""
    capabilities = manifest.capabilities
    return [name for name in skills if name in capabilities and capabilities[name].stop_value is not None]


def format_rejection(diagnostics: Sequence[Diagnostic], manifest: Manifest, is_replan: bool = False) -> str:
    error = next(diagnostic for diagnostic in diagnostics if diagnostic.severity == "error")
    subject = "The replan was rejected" if is_replan else "The tree was rejected and did not run"
    return f"{subject}. {CauseExplainer(manifest).explain_cause(error)}"
