"""The one place that turns an exception into a message and an exit code."""

from __future__ import annotations

import sys
import tempfile
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

from passgate import __version__
from passgate.errors import Exit, PassgateError
from passgate.language import phrase, t, translated
from passgate.masking import mask
from passgate.operations.results import Json, Result

_SYSTEM_ERRORS = (
    phrase("No such file or directory"), phrase("Permission denied"), phrase("Operation not permitted"),
    phrase("Is a directory"), phrase("Not a directory"), phrase("File exists"), phrase("Directory not empty"),
    phrase("No space left on device"), phrase("Disk quota exceeded"), phrase("Read-only file system"),
    phrase("File name too long"), phrase("File too large"), phrase("Too many open files"), phrase("Exec format error"),
    phrase("Too many levels of symbolic links"), phrase("Input/output error"), phrase("Cannot allocate memory"),
    phrase("Connection refused"), phrase("Connection reset by peer"), phrase("Connection timed out"),
)  # fmt: skip
"""The usual values of `OSError.strerror`, for the catalogue."""


@dataclass
class Failure(Result):
    def json(self) -> Json:
        return {"error": self.text, "exit_code": int(self.exit_code)}


def failure(error: BaseException, argv: Sequence[str] = ()) -> Failure:
    """`argv` is what the user asked for. Its secrets are kept out of the message."""
    mask.learn(list(argv))
    if isinstance(error, PassgateError):
        code, message = error.exit_code, str(error)
    # A library, such as Prefect, may wrap an interrupt, or fail as it tidies up after one.
    elif isinstance(error, KeyboardInterrupt) or isinstance(error.__context__, KeyboardInterrupt):
        code, message = Exit.INTERRUPTED, t("interrupted.")
        if argv and argv[0] in ("start", "run"):
            message = t("interrupted. Finished steps are kept, and `passgate run` resumes.")
    elif isinstance(error, OSError):
        wrong_path = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError)
        code, cause = Exit.USAGE if wrong_path else Exit.FAILED, translated(error.strerror or str(error))
        cause = t("{}: {}", error.filename, cause) if error.filename else cause
        message = t("{}. Fix that, then run the command again.", cause)
    else:
        code, saved = Exit.BUG, _save_traceback(error, argv)
        message = t("a bug in passgate: {}\nPlease report it with {}", repr(error), saved)
    return Failure(text=mask.masked(mask.shown(message)), exit_code=code)


def _save_traceback(error: BaseException, argv: Sequence[str]) -> str:
    with tempfile.NamedTemporaryFile("w", prefix="passgate-bug-", suffix=".txt", delete=False) as file:
        words, trace = mask.hidden(list(argv)), mask.masked("".join(traceback.format_exception(error)))
        file.write(f"passgate {__version__} on Python {sys.version}\n{words!a}\n\n{trace}")  # not a message
    return file.name
