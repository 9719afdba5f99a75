"""What keeps a page small, however long the run. docs/how-to/page.md states these."""

from __future__ import annotations

from passgate.masking import mask

ATTEMPTS = 1000
EVENTS = 300
NAMES = 40
"""Of a list of files, commands, facts or settings."""
DOCUMENTS = 8
"""Notes, diffs and pictures of one attempt, each."""
MESSAGE_CHARACTERS = 2000
LOG_BYTES, LOG_LINES = 8 << 10, 60
TEXT_BYTES = 64 << 10
REPORT_BYTES = 512 << 10
PICTURE_BYTES = 2 << 20
FILES_BYTES = 12 << 20
TEXT_ROOM_BYTES = 3 << 20
"""The part of that which pictures may not take, so that they cannot crowd out the report that holds them."""
DETAILS_BYTES = 4 << 20


class Budget:
    """Room on the page. Whoever asks first is served first."""

    def __init__(self, size: int) -> None:
        self.left = size
        self.exceeded = False
        """Once it is, callers prepare nothing more."""

    def take(self, html: str) -> bool:
        size = len(html.encode(errors="replace"))
        if size > self.left:
            self.exceeded = True
            return False
        self.left -= size
        return True


def clip(text: object, most: int = MESSAGE_CHARACTERS) -> str:
    """Masked first, since half a secret would not be recognised."""
    text = mask.current().text(str(text))
    return text if len(text) <= most else f"{text[: most - 1]}…"
