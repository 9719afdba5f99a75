"""Finding the sessions of pytest, lit, cargo, TAP and Automake in a command's output, which may hold several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from passgate._util.colours import uncoloured
from passgate.analysis.prefixes import Prefixes
from passgate.analysis.unittests._cargo import Cargo
from passgate.analysis.unittests._lit import Lit
from passgate.analysis.unittests._pytest import Pytest
from passgate.analysis.unittests._session import Session
from passgate.analysis.unittests._tally import Outcome, Tally
from passgate.analysis.unittests._tap import Automake, Tap

_KINDS = (Pytest, Lit, Cargo, Tap, Automake)
_LONGEST_LINE = 4000


@dataclass
class Sessions(Tally):
    problems: list[str] = field(default_factory=list)
    any_found: bool = False
    stray_failures: list[str] = field(default_factory=list)
    """From lines such as `FAIL: name`, in text that is of no known runner."""


def read_sessions(lines: Iterable[str], in_xml: Collection[str], own: Session | None = None) -> Sessions:
    """`in_xml` has the names of the tests that are counted already. `own` gets every line, in place of the others."""
    found = [("", own)] if own else []
    current: dict[str, Session] = {}
    split = Prefixes().split
    for line in lines:
        stream, text = split(whole := uncoloured(line[:_LONGEST_LINE]).rstrip())
        if own:
            own.feed(text if own.holds(text) else whole)
            continue
        session = current.get(stream)
        if not (session and session.holds(text)) and (kind := next((k for k in _KINDS if k.BEGINS.match(text)), None)):
            if session and not session.certain and not session.tests() and found[-1][1] is session:
                found.pop()
            current[stream] = session = kind()
            found.append((stream, session))
        if session:
            session.feed(text)
    return _gathered(found, in_xml)


def _gathered(found: list[tuple[str, Session]], in_xml: Collection[str]) -> Sessions:
    result = Sessions()
    certain = {type(session) for _, session in found if session.certain}
    seen = Counter[tuple[str, str]]()
    for stream, session in found:
        tests = [(name, outcome) for name, outcome in session.tests() if session.name_in_xml(name) not in in_xml]
        # Beside a whole session, a part of one is more likely cut than a look-alike.
        if not session.certain and not (type(session) in certain and any(o is Outcome.PASSED for _, o in tests)):
            result.stray_failures += [name for name, outcome in tests if outcome is Outcome.FAILED]
            continue
        result.any_found = True
        if tests or not in_xml:
            result.problems += session.problems()
        for name, outcome in tests:
            seen[stream, name] += 1  # one of two tests with the same name must not get lost
            result.record(name if (count := seen[stream, name]) == 1 else f"{name} ({count})", outcome)
    return result
