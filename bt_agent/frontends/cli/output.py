"""A command's output, as text or as JSON, and its exit code."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

import typer

from bt_agent.diagnostics import AgentError, Diagnostic, InvalidError
from bt_agent.documents.json_text import to_json_safe
from bt_agent.expressions.values import State, format_value
from bt_agent.text import to_printable

if TYPE_CHECKING:
    from bt_agent.agent import Agent
    from bt_agent.fleet.coordination.result import MissionResult
    from bt_agent.manifest.manifest import Manifest
    from bt_agent.tasks.result import RunResult, RunStatus
    from bt_agent.tree.library import Library
    from bt_agent.tree.tree import Tree

STATUS_COLORS = {"succeeded": "green", "answered": "green", "failed": "red", "rejected": "red"}


class ExitCode(IntEnum):
    SUCCEEDED = 0
    ANSWERED = 0
    QUEUED = 0
    FAILED = 1
    USAGE = 2
    REJECTED = 3
    REFUSED = 4
    NEEDS_MORE_INFO = 4
    NO_ANSWER = 5
    STOPPED = 130

    @classmethod
    def from_result(cls, result: "RunResult | MissionResult") -> "ExitCode":
        if result.ok and getattr(result, "unconfirmed", False):
            return cls.FAILED
        return cls.NO_ANSWER if result.model_failed else cls[result.status.upper()]


def get_error_status(diagnostics: tuple[Diagnostic, ...], code: int) -> "RunStatus":
    """Return the status of a run that an error prevented from starting."""
    return "rejected" if diagnostics else "refused" if code == ExitCode.REFUSED else "failed"


def reserve_stdout() -> TextIO:
    """Return a private stream to standard output, and redirect file descriptor 1 to standard error."""
    stream = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    return stream


class CommandOutput:
    """Prints terminal-safe text. With `as_json`, standard output carries only the final JSON object."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        if as_json:
            self._json_stream = reserve_stdout()

    def print_line(self, text: object, color: str | None = None, *, to_stderr: bool = False) -> None:
        typer.secho(to_printable(text), fg=color, err=to_stderr)

    def print_warning(self, text: object) -> None:
        self.print_line(text, "yellow", to_stderr=True)

    def print_diagnostics(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in () if self.as_json else diagnostics:
            self.print_line(diagnostic, "red" if diagnostic.severity == "error" else "yellow")

    def print_backend(self, agent: "Agent") -> None:
        address = agent.robot.address
        has_python_skills = any(skill.interface.type == "python" for skill in agent.manifest.skills.values())
        scope = "its Python skills run for real" if has_python_skills else "no real robot will move"
        target = f"the real robot at {address}" if address else f"the simulator; {scope}"
        self.print_line(f"{agent.manifest.robot}: running on {target}.", "yellow" if address else "blue")

    def print_tree(self, tree: "Tree", library: "Library | None" = None) -> None:
        from bt_agent.tree.rendering.outline import build_outline

        lines = [
            prefix + to_printable(label) + (typer.style(f"  # {to_printable(why)}", dim=True) if why else "")
            for prefix, label, why in build_outline(tree, library)
        ]
        typer.echo("\n".join(lines))

    def print_state(self, manifest: "Manifest", state: State) -> None:
        for key, variable in manifest.variables_by_key.items():
            value = f"{format_value(state[key])} {variable.units}".rstrip() if key in state else "unknown"
            self.print_line(f"{key} = {value} ({'sensed' if variable.is_sensed else 'believed'})")

    def exit_command(self, code: int, data: Mapping[str, Any]) -> NoReturn:
        """Exit with `code`, after printing `data` if `as_json` is set."""
        if self.as_json:
            sys.stdout.flush()
            print(json.dumps(to_json_safe(data)), file=self._json_stream, flush=True)
        raise typer.Exit(code)

    @contextmanager
    def exit_on_error(
        self,
        build_data: Callable[[str, tuple[Diagnostic, ...], int], Mapping[str, Any]] | None = None,
        invalid_code: ExitCode = ExitCode.USAGE,
    ) -> Iterator[None]:
        """Print an `AgentError` or `OSError` that the block raises, and exit.

        Args:
            build_data: Builds the JSON object from the message, the diagnostics and the exit code.
            invalid_code: The exit code for an `InvalidError`.
        """
        try:
            yield
        except BrokenPipeError:
            raise
        except (AgentError, OSError) as error:
            diagnostics = error.diagnostics if isinstance(error, InvalidError) else ()
            message = str(error)
            if isinstance(error, OSError) and error.filename:
                message = f"{error.filename}: {error.strerror}."
            for line in diagnostics or message.splitlines():
                self.print_line(line, "red", to_stderr=True)
            code = invalid_code if type(error) is InvalidError else getattr(error, "exit_code", ExitCode.USAGE)
            default_data = {"ok": False, "error": message, "diagnostics": diagnostics}
            self.exit_command(code, build_data(message, diagnostics, code) if build_data else default_data)
