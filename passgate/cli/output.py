"""What a command prints: one JSON object or text on stdout, progress on stderr."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from passgate.masking.mask import shown

if TYPE_CHECKING:
    import argparse


_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"


def printable(text: str) -> str:
    """Text from users' files may hold escape sequences, which a terminal would obey."""
    return text if text.replace("\n", "").isprintable() else re.sub(_CONTROL, "\ufffd", text)


def emit(args: argparse.Namespace, data: Mapping[str, Any], text: str) -> None:
    """Print a command's result, as `data` with --json and as `text` without."""
    print(json.dumps(shown(data), allow_nan=False, indent=2) if args.json else printable(shown(text)), flush=True)


def say(text: str) -> None:
    print(printable(shown(text)), file=sys.stderr, flush=True)
