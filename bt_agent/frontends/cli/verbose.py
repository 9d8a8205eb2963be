"""The `--verbose` option: write the package's log records to standard error."""

import atexit
import logging
from queue import SimpleQueue
from typing import Annotated, Any, override

import typer

from bt_agent.text import to_printable

_package_logger = logging.getLogger("bt_agent")


class _PrintableFormatter(logging.Formatter):
    """Escapes control characters, since records quote text from users, models and robots."""

    @override
    def formatMessage(self, record: logging.LogRecord) -> str:
        return to_printable(super().formatMessage(record))

    @override
    def formatException(self, exc_info: Any) -> str:
        return "\n".join(map(to_printable, super().formatException(exc_info).split("\n")))


def configure_logging(verbose: bool) -> None:
    """If `verbose`, write all records to standard error, from a thread: a blocked terminal must not delay a stop."""
    if not verbose:
        return
    from logging.handlers import QueueHandler, QueueListener

    handler = QueueHandler(SimpleQueue())
    handler.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    listener = QueueListener(handler.queue, logging.StreamHandler())
    listener.start()
    atexit.register(listener.stop)
    _package_logger.addHandler(handler)
    _package_logger.setLevel(logging.DEBUG)
    _package_logger.propagate = False  # A root handler of another library would repeat each record, unescaped.


def is_verbose() -> bool:
    return _package_logger.isEnabledFor(logging.DEBUG)


VerboseFlag = Annotated[
    bool, typer.Option("--verbose", callback=configure_logging, help="Write log records to standard error.")
]
