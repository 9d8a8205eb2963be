"""Withhold secrets, which are recognised by their name, by their format, or as a known value."""

import re
from collections.abc import Iterable, Iterator, Mapping

from bt_agent.expressions.values import Value

WITHHELD = "[secret withheld]"
MIN_SECRET_LENGTH = 4  # Of a known value that is replaced wherever it occurs.

# The long words match anywhere in a name, and the short ones only as its last word: `api_key`, but not `key_frame`.
_NAME = (
    r"(?:passw|passphrase|passcode|secret|token|credential|authori[sz]ation|(?:api|access|private)_?key"
    r"|(?:pin|access|unlock|door)_?code)[\w.-]{0,80}"
    r"|(?:(?<![a-z])(?:pass|pwd?|psk|pin|auth|key|sig|signature|cookie)|(?-i:Key|Pass|Pin|Auth))s?\d?(?![\w.-])"
)
_SECRET_NAME = re.compile(_NAME, re.IGNORECASE)
_VALUE = r"""(?!\[secret withheld|true\b|false\b)(?:(?:bearer|basic) +)?(?P<secret>"[^"]+"|'[^']+'|\[[^]]+]|[^\s&;]+)"""
_SECRET_FORMATS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        r"(?P<secret>-----BEGIN [A-Z ]*PRIVATE KEY.*)",
        r"://[^\s:/@]*:(?P<secret>\S+)@",
        r"://(?P<secret>[^\s:/@]+)@",
        rf"""(?:{_NAME})\\?["']? *(?::=|[=:]) *{_VALUE}""",
        rf"--[\w-]{{0,40}}?(?:{_NAME}) +{_VALUE}",
        r"\bbearer +(?P<secret>[\w.~+/=-]{8,})",
        r"\b(?P<secret>(?-i:sk-|gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|AKIA|AIza|eyJ)[\w.-]{12,})",
        r"(?<![a-z\d+])(?P<secret>(?=[a-z+]*\d)(?=[\d+]*[a-z])[a-z\d+]{24,}=*)",  # Hexadecimal or base64.
    )
]


def is_secret(name: str, value: Value) -> bool:
    """Return whether `name` marks `value` as a secret. A boolean, such as `use_auth`, is none."""
    return not isinstance(value, bool) and bool(_SECRET_NAME.search(name))


def find_secrets(parameters: Mapping[str, Value]) -> Iterator[str]:
    """Yield the text of each secret in `parameters`."""
    for name, value in parameters.items():
        for item in value if isinstance(value, list) else [value]:
            if is_secret(name, item):
                yield str(item)
            elif isinstance(item, str):
                matches = (match for pattern in _SECRET_FORMATS for match in pattern.finditer(item))
                yield from (match["secret"].strip("\"'") for match in matches)


def redact_text(text: str, secrets: Iterable[str] = ()) -> str:
    """Replace `secrets`, also where `repr` has escaped them, and anything in a secret's format."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= MIN_SECRET_LENGTH:
            for form in (repr(f'{secret}"')[1:-2], repr(secret)[1:-1], secret):
                text = text.replace(form, WITHHELD)
    for pattern in _SECRET_FORMATS:
        text = pattern.sub(_replace_secret, text)
    return text


def _replace_secret(match: re.Match[str]) -> str:
    return (
        match.string[match.start() : match.start("secret")] + WITHHELD + match.string[match.end("secret") : match.end()]
    )
