"""Which function each line of a C++ file is in. Git names the last one that begins above a hunk, often a neighbour."""

from __future__ import annotations

import re
from dataclasses import dataclass

from passgate.analysis.profile.names import qualified_name

SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".cce", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".ipp")

_NOT_CODE = re.compile(
    r"//[^\n]*|/\*.*?(?:\*/|\Z)"
    r'|R"(\w{0,16})\(.*?(?:\)\1"|\Z)|"(?:\\.|[^"\\\n])*"?'
    r"|'(?:\\[^\n]{1,9}?|[^'\\\n])'"
    r"|^[ \t]*#(?:\\\r?\n|[^\n])*"
    r"|\b(?:public|private|protected)\s*:(?!:)",
    re.DOTALL | re.MULTILINE,
)
_TYPE = re.compile(r"\b(?:class|struct|union|enum)\s+(?:class\s+)?([\w:]+)(?:\s+final)?\s*(?::[^()]*)?$")
_MACRO = re.compile(r"[A-Z][A-Z_0-9]+\([\w, ]*\)")
# These come before a name, and their brackets are not the parameters'.
_ATTRIBUTE = re.compile(
    r"\[\[[^][]*+\]\] ?|\b(?:__attribute__|__declspec|__launch_bounds__|alignas|decltype) ?"
    r"\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\) ?"
)
_TO_PARAMETERS = re.compile(r"(?:operator\(\)|<[^<>]*>|[^(])*+\(")


@dataclass(frozen=True)
class _Block:
    name: str
    first: int
    holds_definitions: bool


def _open(head: str, first: int, outer: str) -> _Block:
    prefix = f"{outer}::" if outer else ""
    head = _ATTRIBUTE.sub("", head).strip()
    if re.match(r"(?:inline )?namespace\b|extern$", head):
        return _Block("", first, True)
    if found := _TYPE.search(head):
        return _Block(prefix + found[1], first, True)
    if _MACRO.fullmatch(head):  # TEST(Suite, Name)
        return _Block(head, first, False)
    if found := _TO_PARAMETERS.match(head):
        return _Block(prefix + qualified_name(found[0][:-1].rstrip() + "()"), first, False)
    return _Block("", first, False)


def owners(source: str) -> dict[int, str]:
    """By line number, the function, else the class, that the line belongs to."""
    code = _NOT_CODE.sub(lambda found: " " + "\n" * found[0].count("\n"), source)
    names: dict[int, str] = {}
    stack: list[_Block] = []
    closed: _Block | None = None
    line = 1
    for head, mark in re.findall(r"([^{};]*)([{};]|\Z)", code):
        first = line + head[: len(head) - len(head.lstrip())].count("\n")
        line += head.count("\n")
        if mark == "{" and stack and not stack[-1].holds_definitions:
            stack.append(_Block("", first, False))
        elif mark == "{":
            text = " ".join(head.split())
            # In `A() : x_{1}, y_{2} {`, the braces that just closed were not the constructor's body.
            goes_on = closed if text[:1] in ("", ",") else None
            stack.append(goes_on or _open(text, first, stack[-1].name if stack else ""))
        closed = stack.pop() if mark == "}" and stack else None
        if closed and closed.name:
            for number in range(closed.first, line + 1):
                names.setdefault(number, closed.name)
    return names
