"""Escape untrusted text for terminal output."""

import re

# Control characters, line separators, bidirectional formatting characters and surrogates.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def to_printable(text: object) -> str:
    """Return `text` on one line, with control characters escaped, as in `\\x1b`."""
    return _CONTROL_CHARACTERS.sub(lambda match: " " if match[0] in "\n\t" else ascii(match[0])[1:-1], str(text))
