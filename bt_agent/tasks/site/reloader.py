"""Read the manifest and the library again, and put them into effect between tasks."""

import json
import logging
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from bt_agent.diagnostics import AgentError, InvalidError
from bt_agent.manifest.manifest import Manifest
from bt_agent.tasks.approval import ApprovalCallback, Proposal, Unreviewed
from bt_agent.tasks.site.waypoints import load_with_waypoints
from bt_agent.tasks.task import Task
from bt_agent.tasks.waypoint import Waypoint
from bt_agent.tree.formats.serialiser import serialise_tree
from bt_agent.tree.library import Library, list_library_directories, load_library

logger = logging.getLogger(__name__)

OUTDATED_REASON = "the manifest or the library changed before the plan was approved"

type ReloadStatus = Literal["unchanged", "applied", "deferred"]


@dataclass(frozen=True)
class ReloadEvent:
    """The result of a reload that found a change. `message` is for the operator."""

    status: Literal["applied", "deferred", "failed"]
    message: str


@dataclass(frozen=True)
class _Version:
    manifest: Manifest
    library: Library


class Reloader:
    """Holds the version in effect, and stages a changed one until no task is active. Thread-safe.

    Args:
        apply_version: Puts a version into effect, or raises AgentError and changes nothing.
        call_if_idle: Calls its argument unless a task is active, and admits no task meanwhile.
    """

    def __init__(
        self,
        manifest: Manifest,
        library: Library,
        directories: Iterable[str | Path],
        apply_version: Callable[[Manifest, Library], None],
        call_if_idle: Callable[[Callable[[], None]], None],
    ) -> None:
        self.listeners: list[Callable[[ReloadEvent], None]] = []
        self.error: AgentError | None = None
        self.simulated_waypoints: list[Waypoint] = []  # Each version has them, and no file does.
        # Unlike `manifest.paths`, it follows a symbolic link that is later replaced.
        self.manifest_path = Path(manifest.file).absolute() if manifest.file else None
        self._directories = [Path(directory).absolute() for directory in directories]
        self._apply_version, self._call_if_idle = apply_version, call_if_idle
        self._current = _Version(manifest, library)
        self._staged: _Version | None = None
        self._waiting: dict[Task[Any], Proposal] = {}
        self._load_lock = threading.Lock()  # Orders the reads, so that an older one never replaces a newer one.
        self._lock = threading.RLock()

    def reload_files(self) -> ReloadStatus:
        """Stage the files' content, and apply it if no task is active. Raises AgentError for a faulty edit."""
        with self._load_lock:
            try:
                version = self._load_version()
            except AgentError as error:
                with self._lock:
                    self._staged = None
                    self._report_error(error)
                raise
            if not self._stage_version(version):
                return "unchanged"
            self._call_if_idle(self.apply_staged)
            with self._lock:
                if self.error:
                    raise self.error
                if self._staged is None:
                    return "applied"
                self._emit_event("deferred", "The files have changed, and will load when the current task ends.")
                self._withdraw_outdated_proposals()
                return "deferred"

    def apply_staged(self) -> None:
        """Apply the staged version, if any. No task may be active. A rejected one stays staged, for the next call."""
        with self._lock:
            if version := self._staged:
                try:
                    self._apply_version(version.manifest, version.library)
                except AgentError as error:
                    self._report_error(error)
                else:
                    self._current, self._staged, self.error = version, None, None
                    self._emit_event("applied", "Reloaded the manifest and the library.")

    def request_approval(self, task: Task[Any], approve: ApprovalCallback, proposal: Proposal) -> bool | Unreviewed:
        """Call `approve`, and cancel `task` if a staged version invalidates `proposal` before the decision."""
        with self._lock:
            self._waiting[task] = proposal
            self._withdraw_outdated_proposals()
        try:
            reply = task.cancel_reason != OUTDATED_REASON and approve(proposal)
        finally:
            with self._lock:
                del self._waiting[task]
        return Unreviewed.DECLINED if task.cancel_reason == OUTDATED_REASON else reply

    def get_next_version(self) -> tuple[Manifest, Library]:
        """Return the manifest and the library with which the next task will run."""
        with self._lock:
            version = self._staged if self._staged and not self.error else self._current
        return version.manifest, version.library

    def list_files(self) -> set[Path]:
        """Return the manifest's files, and those that the last error names."""
        manifest, error = (self._staged or self._current).manifest, self.error
        diagnostics = error.diagnostics if isinstance(error, InvalidError) else ()
        files = [self.manifest_path, *manifest.paths, *(file.path for file in manifest.waypoint_files.values())]
        paths = {Path(file).absolute() for file in (*files, *(each.file for each in diagnostics)) if file}
        return paths | {path.resolve() for path in paths}

    def list_directories(self) -> list[Path]:
        """Return the library's directories, which may not exist."""
        return [*list_library_directories(self._current.manifest), *self._directories]

    def _load_version(self) -> _Version:
        current = self._current.manifest
        manifest = load_with_waypoints(self.manifest_path, self.simulated_waypoints) if self.manifest_path else current
        for key in ("robot", "simulator"):
            if (value := getattr(manifest, key)) != (previous := getattr(current, key)):
                message = f"{key} changed from {previous} to {value}, which needs a restart of the agent."
                raise InvalidError(manifest.build_diagnostic((key,), "syntax", message))
        if _get_content(manifest) == _get_content(current):
            manifest = current
        return _Version(manifest, load_library(manifest, self._directories))

    def _stage_version(self, version: _Version) -> bool:
        """Return whether `version` differs from the one in effect."""
        with self._lock:
            is_changed = version.manifest is not self._current.manifest
            is_changed = is_changed or _serialise_library(version.library) != _serialise_library(self._current.library)
            had_error, self.error, self._staged = self.error, None, version if is_changed else None
            if had_error and not is_changed:
                self._emit_event("applied", "The files match the running version again.")
            return is_changed

    def _withdraw_outdated_proposals(self) -> None:
        if (version := self._staged) and not self.error:
            for task, proposal in self._waiting.items():
                job = replace(proposal.job, manifest=version.manifest, library=version.library)
                if job.compute_fingerprint() != proposal.job.compute_fingerprint():
                    task.mark_cancelled(OUTDATED_REASON)

    def _report_error(self, error: AgentError) -> None:
        previous, self.error = self.error, error
        if str(error) != str(previous):
            self._emit_event("failed", f"The edit was not loaded, so the previous version stays in use. {error}")

    def _emit_event(self, status: Literal["applied", "deferred", "failed"], message: str) -> None:
        logger.info("%s", message)
        for listener in self.listeners.copy():
            try:
                listener(ReloadEvent(status, message))
            except Exception:
                logger.exception("A reload listener failed.")


def _get_content(manifest: Manifest) -> object:
    return json.dumps(manifest.document), manifest.paths, manifest.waypoint_files


def _serialise_library(library: Library) -> str:
    return json.dumps({name: serialise_tree(tree) for name, tree in library.items()})
