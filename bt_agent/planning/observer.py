"""The observer: a second agent that summarises the robot's reports as observations for the planner.

It receives trace records and a callback, and nothing that can command a robot.
"""

import json
import logging
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from bt_agent.expressions.values import format_value
from bt_agent.llm.client import GenerationContext, LlmClient, Prompt, Recorder
from bt_agent.llm.errors import ModelError, PlanningCancelledError
from bt_agent.llm.schema import build_strict_object

logger = logging.getLogger(__name__)

DEFAULT_PERIOD = 30.0
WINDOW_RECORDS = 500
WINDOW_LINES = 20

_RULES = (
    "You watch a robot's reports. Each line is a variable or a skill, with its reports from first to last; "
    "(x3) means 3 times in a row. Give one short observation that would help to plan the robot's next steps. "
    "Its level is concern if something is failing, stuck or running out, and otherwise normal. "
    "Its subject is one name from the reports."
)
# The grammar and the schema admit only the robot's own subjects, so these names cannot leak.
_EXAMPLES = {
    "carry: moving 20%, then moving 90%\nfuel: 61, then 30, then 8": ("concern", "fuel", "It fell to 8."),
    "lift: succeeded\nlift: raising 0%, then raising 80%\nfuel: 74, then 72": ("normal", "lift", "It succeeded."),
    "carry: moving 10%, then moving 35% (x40)": ("concern", "carry", "It is stuck at 35%."),
    "door: 'shut', then 'open'\ncarry: moving 5%, then moving 60%": ("normal", "carry", "It is making progress."),
}
_LEVELS = ["normal", "concern"]
_LINE = re.compile(r"(?P<level>\w+), (?P<subject>.+?): (?P<text>.+)")


@dataclass(frozen=True, slots=True)
class Observation:
    """`level` is normal or concern. `subject` is the variable or skill that it is about."""

    level: str
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.level}, {self.subject}: {self.text}"


class Observer:
    """Calls `on_observation` from its own thread, once in each `period` (seconds) in which the robot reported."""

    def __init__(
        self,
        model: LlmClient,
        on_observation: Callable[[Observation], None],
        period: float = DEFAULT_PERIOD,
        record: Recorder = lambda kind, **fields: None,
    ) -> None:
        """Start the thread. A model error is passed to `record` as `observer_failed`, and the thread continues."""
        self._model, self._on_observation, self._period, self._record = model, on_observation, period, record
        self._window: deque[Mapping[str, Any]] = deque(maxlen=WINDOW_RECORDS)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run_loop, daemon=True, name="bt-agent-observer")
        self._thread.start()

    def add_record(self, record: Mapping[str, Any]) -> None:
        """Queue a state, feedback or result `record`, and ignore any other. Thread-safe and non-blocking."""
        if record.get("kind") in {"state", "feedback", "result"}:
            self._window.append(record)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _run_loop(self) -> None:
        while not self._closed.wait(self._period):
            records = [self._window.popleft() for _ in range(len(self._window))]
            try:
                if observation := generate_observation(records, self._model, self._closed):
                    self._on_observation(observation)
            except PlanningCancelledError:
                return
            except ModelError as error:
                logger.debug("Observation failed: %s", error)
                self._record("observer_failed", message=str(error))


def generate_observation(
    records: Sequence[Mapping[str, Any]], model: LlmClient, cancelled: threading.Event
) -> Observation | None:
    """Return the model's observation of `records`, or None if they report nothing. Raises ModelError."""
    if not (summary := _summarise_records(records)):
        return None
    prefix = [("system", _RULES if model.is_embedded else f"{_RULES} Answer with one JSON object.")]
    for reports, values in _EXAMPLES.items():
        example = Observation(*values)
        prefix += [("user", reports), ("assistant", str(example) if model.is_embedded else json.dumps(asdict(example)))]
    subjects = list(dict.fromkeys(subject for subject, _ in summary))
    levels_rule, subjects_rule = (
        " | ".join(json.dumps(name, ensure_ascii=False) for name in names) for names in (_LEVELS, subjects)
    )
    grammar = rf'root ::= ({levels_rule}) ", " ({subjects_rule}) ": " [^\x00-\x1f]{{1,120}}'
    string = {"type": "string"}
    schema = build_strict_object(
        {"level": string | {"enum": _LEVELS}, "subject": string | {"enum": subjects}, "text": string}
    )
    prompt = Prompt(prefix, [("user", "\n".join(line for _, line in summary))], grammar, schema, max_tokens=200)
    context = GenerationContext(lambda kind, **fields: None, cancelled, model.timeout)
    return _parse_observation(model.generate_response(prompt, context).text)


def _parse_observation(text: str) -> Observation:
    """Parse the line form, or the JSON object in `text`."""
    with suppress(ValueError, KeyError, RecursionError):
        line = _LINE.fullmatch(text.strip())
        fields = line.groupdict() if line else json.loads(text[text.index("{") : text.rindex("}") + 1])
        match fields["level"], fields["subject"], fields["text"]:
            case str(level), str(subject), str(description) if level in _LEVELS:
                return Observation(level, subject[:80], description[:300])
    raise ModelError(f"The observer's response is not a valid observation: {text[:200]!r}")


def _summarise_records(records: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Return subjects, each with a line of its first and latest reports. Results come first, then frequent changes.

    A skill's results have their own line, so that its later feedback cannot hide a failure.
    """
    histories: dict[tuple[str, str], list[tuple[str, bool]]] = {}
    for record in records:
        # A repeat is informative only for a result, or for progress that does not advance.
        is_counted = record["kind"] == "result" or record.get("progress") is not None
        for subject, report in _extract_reports(record):
            histories.setdefault((record["kind"], subject), []).append((report, is_counted))
    entries = []
    for (kind, subject), history in histories.items():
        runs = [
            f"{report} (x{count})" if (count := len(list(run))) > 1 and is_counted else report
            for (report, is_counted), run in groupby(history)
        ]
        line = " ".join(f"{subject}: {', then '.join([runs[0], *runs[1:][-3:]])}".split())[:300]
        entries.append(((kind != "result", -len(runs)), subject, line))
    return [(subject, line) for _, subject, line in sorted(entries, key=lambda entry: entry[0])[:WINDOW_LINES]]


def _extract_reports(record: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if record["kind"] == "state":
        yield from ((key, format_value(value)) for key, value in record.get("values", {}).items())
        yield from ((key, "unknown") for key in record.get("unknown", ()))
        return
    progress = record.get("progress")
    percentage = None if progress is None else f"{progress:.0%}"
    failure = (record.get("failure") or {}).get("message")
    parts = (record.get("stage"), percentage, record.get("message"), record.get("outcome"), failure)
    yield str(record.get("skill")), " ".join(str(part) for part in parts if part)
