"""Format a trace as text: a line for each record, then totals. Pass the text through `to_printable` to display it."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from bt_agent.execution.outcome import CallRecord
from bt_agent.execution.record_buffer import decode_values
from bt_agent.expressions.values import Value, format_value
from bt_agent.geometry.transform import Transform, parse_lookup_result
from bt_agent.robots.protocol import Failure
from bt_agent.traces.reader import Record
from bt_agent.tree.rendering.labels import format_call

MAX_TEXT_LENGTH = 300
_FAILURE: TypeAdapter[Failure | None] = TypeAdapter(Failure | None)


@dataclass
class Timeline:
    """The totals are complete once the iterator from `format_records` is exhausted."""

    call_count: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    model_seconds: float = 0.0
    seconds: float = 0.0
    is_finished: bool = False
    _open_calls: dict[str, Record] = field(default_factory=dict)

    def format_records(self, records: Iterable[Record]) -> Iterator[tuple[float, str, str]]:
        """Yield `(seconds since the start, kind, text)` for each record."""
        for record in records:
            self.seconds = record.get("t", self.seconds)
            try:
                text = self._format_record(record)
            except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
                text = _format_fields(record)
            yield self.seconds, record["kind"], text

    def format_totals(self) -> Iterator[str]:
        yield f"{self.call_count} call{'s' * (self.call_count != 1)} in {self.seconds:.2f} s."
        if self.model_seconds:
            tokens = f"read {self.input_tokens} tokens and wrote {self.output_tokens}"
            yield f"The model {tokens} in {self.model_seconds:.2f} s."
        if not self.is_finished:
            yield "The trace has no end: the agent is still running, or was killed."
        for call in self._open_calls.values():
            yield f"No result was recorded for {format_call(call['skill'], call['args'])}."

    def _format_record(self, record: Record) -> str:
        match record["kind"]:
            case "trace":
                return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(record["time"]))
            case "start":
                return f"{record.get('who')} on {record['backend']}: {record.get('goal') or 'an authored tree'}"
            case "reload":
                return "the manifest changed"
            case "answer":
                return self._format_answer(record)
            case "verdict":
                return "; ".join(["valid" if record["ok"] else "rejected", *map(str, record["diagnostics"])])
            case "plan" | "end":
                self.is_finished |= record["kind"] == "end"
                return _format_response(record)
            case "tree":
                return _truncate_text(format_value(record["tree"]))
            case "begin":
                return _format_state(record, "state")
            case "call":
                text = format_call(record["skill"], record["args"])
                self.call_count += 1
                self._open_calls[record["goal"]] = record
                return text + ("" if record["cause"] == "tree" else f", for the {record['cause']}")
            case "feedback":
                progress = f"{record['progress']:.0%}" if record["progress"] is not None else None
                return " ".join(filter(None, (f"{record['skill']}:", record["stage"], progress, record["message"])))
            case "result":
                return self._format_result(record)
            case "poll":
                return _format_poll(record)
            case "state" | "correction":
                return _format_state(record, "values")
            case "refusal":
                return f"{record['skill']}: {'; '.join(record['diagnostics'])}"
            case "awaiting":
                return f"a newer reading of {', '.join(record['keys'])}" if record["keys"] else "nothing"
            case "transforms":
                return _truncate_text("; ".join(_format_lookup(*lookup) for lookup in record["lookups"]))
            case "gap":
                return f"{record['records']} records were dropped"
        return _format_fields(record)

    def _format_answer(self, record: Record) -> str:
        input_tokens, output_tokens, seconds = (
            record.get(key) or 0 for key in ("input_tokens", "output_tokens", "seconds")
        )
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.model_seconds += seconds
        return f"{input_tokens} tokens in, {output_tokens} out, {seconds:.2f} s: {_truncate_text(record['text'])}"

    def _format_result(self, record: Record) -> str:
        call_record = self._open_calls.pop(record["goal"], {})
        call = CallRecord(
            record["skill"], call_record.get("args", {}), record["outcome"], failure=parse_failure(record)
        )
        duration = f" [{record['clock'] - call_record['clock']:.3f} s]" if call_record else ""
        return f"{call}{duration}{_format_outputs(record)}"


def parse_failure(result: Record) -> Failure | None:
    return _FAILURE.validate_python(result.get("failure"))


def _format_response(record: Record) -> str:
    """Format a `plan` or `end` record."""
    status = record["status"].replace("_", " ").lower() + " (remembered)" * bool(record.get("remembered"))
    ignored = ", ".join(f'"{part}"' for part in record.get("ignored", ()))
    return f"{status}: {record['spoken_response']}" + (f" Ignored: {ignored}." if ignored else "")


def _format_poll(record: Record) -> str:
    if record["outcome"] == "rejected":
        return f"{record['skill']} was refused: {' '.join(item['message'] for item in record['diagnostics'])}"
    call = CallRecord(record["skill"], record["args"], record["outcome"], failure=parse_failure(record))
    return f"{call}{_format_outputs(record)}"


def _format_lookup(source: str, _target: str, fields: list[Value]) -> str:
    result = parse_lookup_result(fields)
    return f"{source}: {format_value(result.to_pose()) if isinstance(result, Transform) else result.cause}"


def _format_outputs(record: Record) -> str:
    return f" -> {_truncate_text(format_value(record['outputs']))}" if record["outputs"] else ""


def _format_state(record: Record, field_name: str) -> str:
    parts = [f"{key} = {format_value(value)}" for key, value in decode_values(record, field_name).items()]
    parts += [f"{key} unknown" for key in record.get("unknown", ())]
    parts += ["time {hour:02}:{minute:02}".format_map(record["time"])] if record.get("time") else []
    return _truncate_text(", ".join(parts))


def _format_fields(record: Record) -> str:
    fields = {
        key: value for key, value in record.items() if key not in {"kind", "t", "clock", "turn"} and value is not None
    }
    return _truncate_text(", ".join(f"{key}: {value}" for key, value in fields.items()))


def _truncate_text(text: str) -> str:
    return text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}... ({len(text):,} characters)"
