"""Taking out of a log what was meant for a terminal."""

from __future__ import annotations

import re

# Colours and cursor moves; the change of character set in terminfo's reset; the links in GCC's messages.
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B|\x1b\]8;[^\x07\x1b]*(?:\x07|\x1b\\)")


def uncoloured(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text
