"""The secrets in runs' settings, kept outside the runs so that those can resume.

A journal has a reference in each one's place. It is a keyed hash: the same secret always gets the same reference, and
nobody can test a guess against it without this user's key.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from passgate._util import resources
from passgate.masking.finding import HIDDEN
from passgate.masking.mask import each_text, learn_reference

MARK = f"{HIDDEN}secret-"
_REFERENCE = r"\*\*\*secret-([0-9a-f]{12})\*\*\*"


def folder() -> Path:
    return resources.home() / "secrets"


def _publish(path: Path, data: bytes) -> None:
    """Whole, for this user alone, and never over a file that another process has just made."""
    import tempfile

    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(data)
            draft.flush()
            os.fsync(draft)
            try:
                os.link(draft.name, path)
            except FileExistsError:
                return


def keep(secret: str) -> str:
    """Store it, and return its reference."""
    import hmac

    _publish(folder() / "key", os.urandom(32))
    name = hmac.new((folder() / "key").read_bytes(), os.fsencode(secret), "sha256").hexdigest()[:12]
    _publish(folder() / name, os.fsencode(secret))
    learn_reference(secret, reference := f"{MARK}{name}{HIDDEN}")
    return reference


def _secret(match: re.Match[str]) -> str:
    try:
        secret = os.fsdecode((folder() / match[1]).read_bytes())
    except OSError:  # the run is another user's, or was copied here
        return match[0]
    learn_reference(secret, match[0])
    return secret


def restored(value: Any) -> Any:
    """With the secrets that this user has in place of their references."""
    return each_text(value, lambda text: re.sub(_REFERENCE, _secret, text) if MARK in text else text)


def unreferenced(value: Any) -> Any:
    """With `***` for every reference, to compare what was recorded under different keys."""
    return each_text(value, lambda text: re.sub(_REFERENCE, HIDDEN, text) if MARK in text else text)
