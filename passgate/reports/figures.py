"""Numbers as a report prints them."""

from __future__ import annotations

from datetime import UTC, datetime


def places(fraction: float) -> int:
    """Decimals for a percentage. A gain of 99.96% must not read as 100.0%."""
    left = 1 - abs(fraction)
    return 1 + sum(0 < left < limit for limit in (0.005, 0.0005, 0.00005))


def percent(fraction: float, *beside: float) -> str:
    """With as many decimals as the figures beside it need."""
    return f"{fraction:z.{max(map(places, (fraction, *beside)))}%}"


def setting_percent(fraction: float) -> str:
    """As the user gave it: 99%, or 99.95%."""
    return f"{100 * fraction:g}%"


def change(before: float, after: float) -> str:
    if not before:
        return "–"
    fraction = after / before - 1
    return f"{fraction:+z.{places(min(0, fraction))}%}"


def factor(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"


def moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M UTC")


def whole(number: float) -> str:
    return f"{number:,.0f}"
