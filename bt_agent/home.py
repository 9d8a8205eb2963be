"""The directory for traces, saved state and secrets, and the current user's name."""

import getpass
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path


def get_home_directory() -> Path:
    """Return `BT_AGENT_HOME`, or else the user's state directory."""
    return Path(os.environ.get("BT_AGENT_HOME") or user_state_path("bt_agent"))


def create_secret_file(path: Path) -> None:
    """Write a random token to `path`, with mode 0600, unless it exists. Safe for concurrent processes."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as temporary, suppress(FileExistsError):
            print(secrets.token_hex(32), end="", file=temporary, flush=True)
            os.fsync(temporary)
            os.link(temporary.name, path)


def get_user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's UID may have no passwd entry.
        return f"uid {os.getuid()}"
