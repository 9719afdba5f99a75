"""Takes out of a message what changes from one run of a bug to the next."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

_NOISE = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in (
        (r"\b[IWEF]\d{4,8} [\d:.]+ +\w+ [\w.+-]+:\d+\] ", ""),
        (r"==\d+== ?", ""),
        (r"(?i)\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
        (r"(?<![\w.])(?:/private)?(?:/var/tmp|/tmp|/var/folders|/dev/shm)/(?:[^\s/'\"]+/)*", "<tmp>/"),
        (r"(?<=<tmp>/)[\w-]*\d[\w-]*|\btmp(?:[a-z0-9_]{8}|\.\w{10})\b|\b(?:tmp|generated_tensor)_\d+", "<name>"),
        (r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:\d+ [A-Z][a-z]{2}|[A-Z][a-z]{2} +\d+)\b", "<date>"),
        (r"\b\d{4}[-/]\d\d[-/]\d\d(?:T|\b)", "<date> "),
        (r"\b\d\d?:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?", "<time>"),
        (r"\b(?:\d+(?:\.\d+)? ?(?:[nuµm]?s|min|m|h|sec(?:ond)?s?))+\b", "<time>"),
        # An address is long. A short hexadecimal number is a code or a flag.
        (r"\b0x[0-9a-fA-F]{9,}\b|(?<=\bat )0x[0-9a-fA-F]+|(?<=address )0x[0-9a-fA-F]+|\(nil\)", "<address>"),
        (r"(?<![^\W_])(?=[a-f]*\d)[0-9a-f]{12,}(?![^\W_])|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b", "<id>"),
        (r"(?<=\w)(\.[A-Za-z]\w{0,3})(?::\d+)+|,? line \d+", r"\1"),
        (r"(?i)\b(thread|process|worker|rank|pid|tid|gw)[-_ ]?T?\d+", r"\1 N"),
    )
]
_NUMBER = re.compile(
    # The first group stays: a number that names an error.
    r"(?i)((?:error|(?:errno|code|status|signal|http)(?: is|:)?)[ =(]{1,2}-?\d+\b(?!\.\d)|\b0x[0-9a-f]+\b)"
    r"|((?<!\w)(?:'[^']*'|\"[^\"]*\"))"
    r"|(?<![\w.])[-+]?\d+(?:,\d{3})*(?:\.\d*)?(?:e[-+]?\d+)?(?:[kmgt]i?b\b|b\b|(?!\w))"
)
_LONG_NUMBER = re.compile(r"-?\d+\.\d{3,}(?:e[-+]?\d+)?|\d{4,}")
_SERIES = re.compile(r"\bN(?:,? (?:\.\.\.,? )?N\b)+")
_UNIT = re.compile(r"\bN (?:[KMGT]i?B|bytes)\b")


class Scrubber:
    def __init__(self, roots: Iterable[Path] = ()) -> None:
        spellings = {str(form) for root in roots for form in (root.absolute(), os.path.realpath(root))} - {"/"}
        longest_first = sorted(spellings, key=len, reverse=True)
        self._roots = re.compile(rf"(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})(?:(/)|(?![\w.-]))")

    def name(self, text: str) -> str:
        """For a test's name or a line of source, where a number was written by someone and tells two apart."""
        text = self._roots.sub(lambda found: "" if found[1] else ".", text)
        for pattern, stand_in in _NOISE:
            text = pattern.sub(stand_in, text)
        return " ".join(text.split())

    def message(self, text: str) -> str:
        """For a message, where a number is a count, a step or a measured value unless something says otherwise."""
        return _UNIT.sub("N", _SERIES.sub("N", _NUMBER.sub(_number, self.name(text))))


def _number(found: re.Match[str]) -> str:
    return found[1] or (_LONG_NUMBER.sub("N", found[2]) if found[2] else "N")
