"""Draws flame graphs as self-contained SVG. The picture is complete without its script, which adds zoom and search."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable

from passgate._util.columns import width as columns
from passgate._util.templating import render
from passgate.analysis.profile.layout import Box, Row, layout
from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.names import qualified_name, short_name
from passgate.analysis.profile.origin import origin
from passgate.analysis.profile.quality import NO_SAMPLES
from passgate.errors import Inconclusive, InputError
from passgate.language import joined, phrase, sentences, t

_WIDTH, _MARGIN, _TOP, _ROW, _FOOT = 1200, 16, 92, 19, 56
_CHARACTER = 7.25  # of a 12 px monospace font
_LONGEST_NAME = 240
_SAME = 0.05

_ORIGINS = {
    "project": (phrase("project"), ("#f9a861", "#f7b977", "#f59b6c", "#fbc36b", "#f6ad86")),
    "library": (phrase("standard library"), ("#9fd3c0", "#b0dbc6", "#94cbc4")),
    "allocator": (phrase("allocator"), ("#c9b6e8", "#d3c3ed")),
    "kernel": (phrase("kernel"), ("#a9c6ea", "#b8d0ee")),
    "unknown": (phrase("no symbol"), ("#d5d8dd",)),
}
_GONE, _GREY, _NEW = "#5b9be6", "#dcdee2", "#ee6a5f"
_SHRANK = ("#d0e2f8", "#b0cff4", "#8dbaef")
_GREW = ("#fad6d2", "#f7b5ae", "#f3938a")


def flamegraph(profile: Profile, title: str, subtitle: str = "") -> str:
    samples, each = profile.total_worth, profile.seconds_per_sample
    if not samples:
        raise Inconclusive(t(NO_SAMPLES))

    def amount(count: float) -> str:
        counted = t("{:# mean sample|# mean samples}", round(count)) if profile.weights else _samples(count)
        return joined([counted, _time(count * each)], ", ", "，") if each else counted

    def describe(box: Box) -> tuple[str, str]:
        shades = _ORIGINS[origin(box.name, profile.module(box.name)) if box.depth else "unknown"][1]
        shade = shades[zlib.crc32(box.name.encode(errors="replace")) % len(shades)]
        detail = joined([f"{box.width / samples:.1%}", amount(box.width)], ", ", "，")
        module = box.depth and _cut(profile.module(box.name), 60)
        return shade, joined([detail, module], " in ", "，位于 ") if module else detail

    return _draw(
        layout((Row(stack, 0, count) for stack, count in profile.worth.items()), merge=False),
        describe,
        title,
        [subtitle, amount(samples), profile.event or ""],
        [(t(label), shades[0]) for label, shades in _ORIGINS.values()],
        t("Width is the share of samples; callers lie below the functions they call."),
    )


def differential(before: Profile, after: Profile, title: str, subtitle: str = "", *, by_share: bool = False) -> str:
    """Both profiles in one graph, coloured by how each function's time changed. `after` may be empty.

    `by_share` compares each function's share of its own profile instead, for recordings of different lengths.
    """
    if not before.samples and not after.samples:
        raise Inconclusive(t(NO_SAMPLES))
    old, new, timed = _sample_worth(before, after)
    if by_share:
        old, new = 1 / (before.total_worth or 1), 1 / (after.total_worth or 1)

    def amount(worth: float) -> str:
        return f"{worth:.1%}" if by_share else _time(worth) if timed else _samples(worth)

    def change(was: float, now: float) -> str:
        verdict = t("new") if not was else t("gone") if not now else f"{now / was - 1:+.1%}"
        return f"{amount(was)} → {amount(now)} ({verdict})"

    def describe(box: Box) -> tuple[str, str]:
        noise = math.sqrt(box.before * old + box.after * new)  # a count of n samples is uncertain by its root
        return _change_colour(box.before, box.after, noise), change(box.before, box.after)

    assumed = "" if timed else t("time unknown: equal sampling rates assumed")
    totals = [change(before.total_worth * old, after.total_worth * new), assumed]
    shares = t("shares of {:,} and {:,} samples", before.samples, after.samples)
    measure = t("shares") if by_share else t("times")
    labels = t("gone"), t("shrank"), t("same"), t("grew"), t("new")
    stacks = {**before.stacks, **after.stacks}
    return _draw(
        layout(Row(stack, before.worth.get(stack, 0) * old, after.worth.get(stack, 0) * new) for stack in stacks),
        describe,
        title,
        [subtitle, *([shares] if by_share else totals)],
        list(zip(labels, (_GONE, _SHRANK[1], _GREY, _GREW[1], _NEW), strict=True)),
        t("Each stack is as wide as the larger of its two {}; colour is the change, callees included.", measure),
    )


def _sample_worth(before: Profile, after: Profile) -> tuple[float, float, bool]:
    """What a sample of each profile is worth, and whether that is in seconds."""
    old, new = before.seconds_per_sample, after.seconds_per_sample
    if not before.samples or not after.samples:
        old = new = old if before.samples else new
    if old and new:
        return old, new, True
    if before.event and after.event and before.event.partition(":")[0] != after.event.partition(":")[0]:
        events = before.event, after.event
        raise InputError(t("samples of {} cannot be compared with samples of {}. Record both with one event.", *events))
    return 1, 1, False


def _change_colour(before: float, after: float, noise: float) -> str:
    chance = abs(after - before) <= 1.001 * noise
    if not before or not after:
        # A stack that was sampled just once may well be chance, and should not catch the eye.
        return (_GREW[0] if chance else _NEW) if after else (_SHRANK[0] if chance else _GONE)
    size = abs(after - before) / max(before, after)
    if size < _SAME or chance:
        return _GREY
    return (_GREW if after > before else _SHRANK)[min(2, int(3 * size))]


def _samples(count: float) -> str:
    return t("{:# sample|# samples}", round(count))


def _time(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds >= 1 else f"{seconds * 1000:.4g} ms"


def _cut(text: str, room: int) -> str:
    """At most `room` columns of the text. The template escapes it afterwards, so no entity is ever split."""
    used, fits = 0, 0
    for index, char in enumerate(text):
        used += columns(char)
        if used > room:
            return f"{text[:fits]}…" if room >= 3 else ""
        if used < room:
            fits = index + 1
    return text


def _brief(short: str) -> str:
    """For a narrow box, the half of the name that tells it from its neighbours."""
    scope, _, method = short.partition("::")
    return short if not method or scope == "std" or method.startswith(("RunOnFunction", "operator")) else method


def _draw(
    placed: tuple[list[Box], bool],
    describe: Callable[[Box], tuple[str, str]],
    title: str,
    facts: list[str],
    legend: list[tuple[str, str]],
    hint: str,
) -> str:
    boxes, pruned = placed
    inner, whole, deepest = _WIDTH - 2 * _MARGIN, boxes[0].width, boxes[-1].depth
    frames = []
    for box in boxes:
        colour, detail = describe(box)
        width = inner * box.width / whole
        room = int((width - 7) / _CHARACTER)
        short = _cut(short_name(box.name), _LONGEST_NAME)
        name = box.name if len(box.name) <= _LONGEST_NAME else qualified_name(box.name)
        frames.append(
            {
                "x": round(_MARGIN + inner * box.start / whole, 3),
                "y": _TOP + (deepest - box.depth) * _ROW,
                "width": round(width, 3),
                "colour": colour,
                "name": " ".join(_cut(name, _LONGEST_NAME).splitlines()),
                "short": short,
                "brief": _brief(short),
                "label": short if _cut(short, room) == short else _cut(_brief(short), room),
                "detail": detail,
            }
        )
    return render(
        "flamegraph.svg.j2",
        width=_WIDTH,
        height=_TOP + (deepest + 1) * _ROW + _FOOT,
        margin=_MARGIN,
        row=_ROW,
        character=_CHARACTER,
        title=_cut(title, 80),
        subtitle=_cut(" · ".join(filter(None, facts)), 165),
        legend=[(label, colour, columns(label)) for label, colour in legend],
        hint=sentences([hint, t("The thinnest and deepest frames are left out.") if pruned else ""]),
        frames=frames,
    )
