"""Mask credentials in text that a server returns."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import SecretStr

_SECRET_OPTION = re.compile(r"(key|token|secret|password|credentials?|authorization)$", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"_(API_KEY|SECRET_ACCESS_KEY|(AUTH|ACCESS|SESSION)_TOKEN)$")
_MIN_SECRET_LENGTH = 8  # A shorter one may be an ordinary word.


def redact_secrets(text: str, *settings: Mapping[str, Any]) -> str:
    """Replace the API keys in the environment, and the secrets at any depth of `settings`, with `[key]`."""
    secrets = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
    secrets += [secret for mapping in settings for secret in _find_secrets(mapping)]
    for secret in sorted((secret.removeprefix("Bearer ").strip() for secret in secrets), key=len, reverse=True):
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, "[key]")
    return text


def _find_secrets(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, SecretStr):
            yield value.get_secret_value()
        elif isinstance(value, Mapping):
            yield from _find_secrets(value)
        elif isinstance(value, str) and _SECRET_OPTION.search(str(name)):
            yield value
