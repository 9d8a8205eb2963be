"""Message signatures, size limits and the key file."""

import hmac

import pytest

from bt_agent.diagnostics import AgentError
from bt_agent.fleet.transport.messages import FleetOrder, FleetStop, RobotProfile, RobotReport
from bt_agent.fleet.transport.signing import MAX_MESSAGE_LENGTH, get_key_path, load_key, sign_message, verify_message

STOP = FleetStop(who="ada", reason="smoke")


def test_load_key_on_first_use_creates_a_private_file():
    assert load_key() == load_key()
    assert get_key_path().stat().st_mode & 0o777 == 0o600


def test_verify_message_with_the_same_key_returns_the_message():
    assert verify_message(FleetStop, sign_message(STOP, load_key()), load_key()) == STOP


def test_verify_message_with_other_key_body_or_type_raises():
    key, text = load_key(), sign_message(STOP, load_key())
    forgeries = [
        (FleetStop, sign_message(STOP, b"x" * 32)),
        (FleetStop, text.replace("ada", "eve")),
        (RobotProfile, text),
        (FleetStop, "é {}"),
    ]
    for message_type, forged_text in forgeries:
        with pytest.raises(ValueError, match="not signed"):
            verify_message(message_type, forged_text, key)


@pytest.mark.parametrize(
    ("message_type", "name"),
    [(RobotProfile, "Profile"), (RobotReport, "Report"), (FleetOrder, "Order"), (FleetStop, "Stop")],
)
def test_sign_message_of_each_type_signs_its_released_name(message_type, name):
    signature, _, body = sign_message(message_type.model_construct(digest=""), b"key").partition(" ")
    assert signature == hmac.digest(b"key", f"{name} {body}".encode(), "sha256").hex()


def test_sign_and_verify_oversized_message_raise():
    with pytest.raises(AgentError, match="4 MiB"):
        sign_message(RobotProfile(manifest="x" * MAX_MESSAGE_LENGTH, library={}, simulated=True), load_key())
    with pytest.raises(ValueError, match="4 MiB"):
        verify_message(FleetStop, "x" * (MAX_MESSAGE_LENGTH + 1), load_key())


@pytest.mark.parametrize(
    ("content", "mode", "expected_error"), [("x" * 64, 0o644, "chmod 600"), ("", 0o600, "minimum is 32")]
)
def test_load_key_missing_public_or_short_raises(tmp_path, monkeypatch, content, mode, expected_error):
    monkeypatch.setenv("BT_AGENT_FLEET_KEY", str(tmp_path / "key"))
    with pytest.raises(FileNotFoundError):
        load_key()
    get_key_path().write_text(content)
    get_key_path().chmod(mode)
    with pytest.raises(AgentError, match=expected_error):
        load_key()
