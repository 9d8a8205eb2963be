"""Atomic file replacement: a reader sees the old content or the new, even after a full disk, a kill or a power cut."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Entries such as /dev/stdout name an open descriptor, even when that is redirected to a regular file.
_DESCRIPTOR_DIRECTORIES = {Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")}


def write_atomically(path: Path, content: str | bytes, *, mode: int = 0o666) -> None:
    """Replace the content of `path`, keeping its permissions, owner and symlinks. Append to a device or pipe.

    Args:
        content: Text is encoded as UTF-8.
        mode: The permissions of a new file, before the umask.

    Raises:
        OSError: With `path` as its filename. The file is unchanged.
    """
    data = content.encode() if isinstance(content, str) else content
    try:
        is_stream = path.parent in _DESCRIPTOR_DIRECTORIES or (path.exists() and not path.is_file())
        with path.open("ab") if is_stream else open_replacement(path, mode) as stream:
            stream.write(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def open_replacement(path: Path, mode: int) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces the regular file `path` if the block ends without an exception."""
    target = Path(os.path.realpath(path))
    previous = target.stat() if os.path.lexists(target) else None
    if previous and not os.access(target, os.W_OK):  # A rename would ignore the file's permissions.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    temporary = target.with_name(f".bt_agent-{secrets.token_hex(8)}.tmp")
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if previous else mode)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            if previous:
                with suppress(OSError):  # Only root can change the owner, and FAT has no owners or modes.
                    os.fchown(descriptor, previous.st_uid if os.geteuid() == 0 else -1, previous.st_gid)
                with suppress(OSError):
                    os.fchmod(descriptor, stat.S_IMODE(previous.st_mode))
            yield stream
            stream.flush()
            os.fsync(descriptor)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
    _sync_directory(target.parent)


def _sync_directory(directory: Path) -> None:
    """Make a rename durable, on the file systems that support it."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
