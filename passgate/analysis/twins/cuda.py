"""Rewriting what the C and C++ grammars cannot read: CUDA's additions, and macros' bodies. Lines keep their numbers."""

from __future__ import annotations

import re
from collections.abc import Iterator

LAUNCH_MARK = '"<<<"'
"""A string, since with a name in its place the launch could parse as a declaration."""

_LAUNCH = re.compile(r"(?<!<)<<<(?!<)([^;]{1,1000}?)>>>(?=\s*\()")
_QUALIFIER = re.compile(
    r"\b(?:__(?:global|device|host|forceinline|noinline|shared|constant|managed|aicore|gm|restrict)__|HOSTDEVICE)\b"
    r"|\b__launch_bounds__\s*\((?:[^();]|\([^();]*\)){0,200}\)"
)
_LOOP = re.compile(r"^[ \t]+[A-Z_]{0,40}(?:LOOP|FOR_?EACH)[A-Z_]*\([^;{}]{0,500}\)(?=\s*\{)", re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]{0,2000}\))?((?:.*\\\n)*.*)", re.MULTILINE)


def as_cpp(text: str) -> str:
    """`k<<<a, b>>>(x)` becomes `k("<<<", a, b)(x)`. The grammar would take it for shifts."""
    text = _QUALIFIER.sub(lambda found: " " + "\n" * found[0].count("\n"), text)
    text = _LOOP.sub(r"\g<0>;", text)  # or `CUDA_KERNEL_LOOP(i, a * b) { … }` derails the rest of the file
    return _LAUNCH.sub(rf"({LAUNCH_MARK},\1)", text)


def macros(text: str) -> Iterator[tuple[int, str]]:
    """Each macro as a function of its name, with the number of lines before it."""
    before = position = 0
    for found in _DEFINE.finditer(text):
        before += text.count("\n", position, found.start())
        position = found.start()
        name, parameters, body = found.groups("")
        body = "\n" * parameters.count("\n") + re.sub(r"[ \t]*##[ \t]*|#", "", body).replace("\\\n", "\n")
        yield before, f"void {name}() {{ {body}\n;}}"
