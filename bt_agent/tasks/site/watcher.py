"""Reload when a file of the manifest or of the library changes."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from watchfiles import watch

from bt_agent.diagnostics import AgentError
from bt_agent.tasks.site.reloader import Reloader
from bt_agent.tree.files import TREE_SUFFIXES

logger = logging.getLogger(__name__)

DEBOUNCE_MS = 200  # Without a further change, after which an editor has finished writing.
IDLE_TIMEOUT_MS = 1000  # Between checks of which directories must be watched.
ERROR_RETRY_INTERVAL = 10.0  # Seconds.


@contextmanager
def watch_files(reloader: Reloader) -> Iterator[None]:
    """Call `reloader.reload_files` in a thread, after each change."""
    closing = threading.Event()
    thread = threading.Thread(target=_run_loop, args=(reloader, closing), name="bt_agent file watcher", daemon=True)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join()


def _run_loop(reloader: Reloader, closing: threading.Event) -> None:
    force_polling = None
    while not closing.is_set():
        try:
            _watch_directories(reloader, closing, force_polling)
        except OSError as error:  # A directory was removed just now, or the inotify limit is reached.
            logger.info("Cannot watch the files (%s). Polling them instead.", error)
            force_polling = True
            closing.wait(IDLE_TIMEOUT_MS / 1000)
        except Exception:  # An uncaught one would stop the robot, and end the reloading.
            logger.exception("Reloading failed.")
            closing.wait(ERROR_RETRY_INTERVAL)


def _watch_directories(reloader: Reloader, closing: threading.Event, force_polling: bool | None) -> None:
    """Reload on each change, until the set of directories changes. Watching a file would miss its replacement."""
    directories = _list_watched_directories(reloader)
    batches = watch(
        *directories,
        watch_filter=None,
        recursive=False,
        step=DEBOUNCE_MS,
        stop_event=closing,
        rust_timeout=IDLE_TIMEOUT_MS,
        yield_on_timeout=True,
        force_polling=force_polling,
    )
    for index, changes in enumerate(batches):
        # The first batch also stands for the changes before this watch began.
        if index == 0 or _has_source(reloader, {Path(path) for _, path in changes}):
            with suppress(AgentError):  # The reloader has reported it to its listeners.
                reloader.reload_files()
        if _list_watched_directories(reloader) != directories:
            return


def _list_watched_directories(reloader: Reloader) -> set[Path]:
    """For a directory that does not exist, return its nearest ancestor that does."""
    roots = reloader.list_directories()
    directories = [*(file.parent for file in reloader.list_files()), *roots]
    for root in roots:
        for parent, names, _ in os.walk(root):
            names[:] = [name for name in names if not name.startswith(".")]
            directories.append(Path(parent))
    return {next(filter(os.path.isdir, [directory, *directory.parents])) for directory in directories}


def _has_source(reloader: Reloader, paths: set[Path]) -> bool:
    """Return whether one of `paths` is a source file. After an error, that may be any document, such as a new one."""
    documents, roots = [path for path in paths if path.suffix.lower() in TREE_SUFFIXES], reloader.list_directories()
    return not paths.isdisjoint(reloader.list_files()) or any(
        reloader.error or any(map(path.is_relative_to, roots)) for path in documents
    )
