"""Lays out a flow as a picture: a row for each step, needs as lines on the left, loops as brackets on the right."""

from __future__ import annotations

from dataclasses import dataclass

from passgate.engine.definition import Flow

WIDTH, ROW, SPINE = 392, 25, 50
_BAND, _TOP, _BEND = 20, 6, 6


@dataclass
class Line:
    need: str
    step: str
    path: str


@dataclass
class Bracket:
    step: str
    top: float
    bottom: float


@dataclass
class Diagram:
    height: float
    rows: dict[str, float]
    """The middle of each step's row."""
    lines: list[Line]
    loops: list[Bracket]
    edit: float | None
    """Where the edit opens."""


def lay_out(flow: Flow) -> Diagram:
    rows, edit, y = {}, None, float(_TOP)
    for step in flow.steps:
        if step.kind == "edit":
            edit, y = y + _BAND / 2, y + _BAND
        rows[step.id], y = y + ROW / 2, y + ROW
    loops = [Bracket(step.id, rows[step.loop.back_to], rows[step.id]) for step in flow.steps if step.loop]
    return Diagram(y + _TOP, rows, _lines(flow, rows), loops, edit)


def _direct_needs(flow: Flow) -> list[tuple[str, str]]:
    """(need, step), less those that follow from others."""
    above: dict[str, set[str]] = {}
    pairs = []
    for step in flow.steps:
        implied = set().union(*(above[need] for need in step.needs))
        pairs += [(need, step.id) for need in step.needs if need not in implied]
        above[step.id] = implied | set(step.needs)
    return pairs


def _lines(flow: Flow, rows: dict[str, float]) -> list[Line]:
    order = {name: index for index, name in enumerate(rows)}
    pairs = _direct_needs(flow)
    # The lines that leave one step share a lane, as far down as the last step that needs it.
    reach = {need: rows[step] for need, step in pairs if order[step] - order[need] > 1}
    lanes: list[list[tuple[float, float]]] = []
    lane_of = {}
    for need in sorted(reach, key=lambda name: reach[name] - rows[name]):
        top, bottom = rows[need], reach[need]
        free = (n for n, taken in enumerate(lanes) if all(bottom <= start or end <= top for start, end in taken))
        lane_of[need] = next(free, len(lanes))
        lanes += [[]] * (lane_of[need] == len(lanes))
        lanes[lane_of[need]].append((top, bottom))
    gap = min(8.0, (SPINE - 20) / max(1, len(lanes) - 1))

    def path(need: str, step: str) -> str:
        top, bottom = rows[need], rows[step]
        if order[step] - order[need] == 1:
            return f"M{SPINE} {top}V{bottom}"
        x = round(SPINE - 16 - gap * lane_of[need], 1)
        leave = f"M{SPINE} {top}Q{x} {top + 2} {x} {top + 2 * _BEND}"
        return f"{leave}V{bottom - 2 * _BEND}Q{x} {bottom - 2} {SPINE} {bottom}"

    return [Line(need, step, path(need, step)) for need, step in pairs]
