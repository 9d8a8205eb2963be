"""Sign and verify messages with the fleet's shared key, because ROS does not authenticate a sender."""

import hmac
import os
from pathlib import Path

from bt_agent.diagnostics import AgentError
from bt_agent.fleet.transport.messages import FleetMessage
from bt_agent.home import create_secret_file, get_home_directory

MAX_MESSAGE_LENGTH = 4 * 2**20
MIN_KEY_LENGTH = 32


def get_key_path() -> Path:
    return Path(os.environ.get("BT_AGENT_FLEET_KEY") or get_home_directory() / "fleet.key")


def load_key() -> bytes:
    """Read the key. The default file is created on first use, so one user on one host needs no set-up."""
    path = get_key_path()
    if path == get_home_directory() / "fleet.key":
        create_secret_file(path)
    if path.stat().st_mode & 0o007:
        raise AgentError(f"The fleet key file is accessible to other users. Run: chmod 600 {path}")
    if len(key := path.read_bytes().strip()) < MIN_KEY_LENGTH:
        raise AgentError(f"The fleet key in {path} has {len(key)} characters; the minimum is {MIN_KEY_LENGTH}.")
    return key


def sign_message(message: FleetMessage, key: bytes) -> str:
    """Return the signature, a space, and `message` as JSON."""
    body = message.model_dump_json()
    if len(text := f"{_compute_signature(type(message), body, key)} {body}") > MAX_MESSAGE_LENGTH:
        raise AgentError(
            f"{message.type_tag} message has {len(text):,} characters; the maximum is {MAX_MESSAGE_LENGTH >> 20} MiB."
        )
    return text


def verify_message[M: FleetMessage](message_type: type[M], text: str, key: bytes) -> M:
    """Verify the signature of `text`, and only then parse it. Raises ValueError with the reason."""
    if len(text) > MAX_MESSAGE_LENGTH:
        raise ValueError(f"its size exceeds {MAX_MESSAGE_LENGTH >> 20} MiB")
    signature, _, body = text.partition(" ")
    if not hmac.compare_digest(signature.encode(), _compute_signature(message_type, body, key).encode()):
        raise ValueError(f"it is not signed with the key in {get_key_path()}. Every host of a fleet needs the same key")
    try:
        return message_type.model_validate_json(body)
    except ValueError:
        raise ValueError("it cannot be parsed. Run the same release of bt_agent on every host") from None


def _compute_signature(message_type: type[FleetMessage], body: str, key: bytes) -> str:
    return hmac.digest(key, f"{message_type.type_tag} {body}".encode(), "sha256").hex()
