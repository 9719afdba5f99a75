"""Times as people read them."""

from __future__ import annotations

UNITS = ("ns", "us", "ms", "s", "min")


def duration(us: float) -> str:
    """Three significant digits in the largest unit that fits: `1.24 s`, `310 ms`, `45 us`."""
    # Rounding comes first, or 999.7 ms would be shown as "1000 ms".
    rounded = float(f"{us:.3g}")
    if abs(rounded) >= 1e9:
        return f"{us / 1e6:.0f} s"
    scale, unit = (1e6, "s") if abs(rounded) >= 1e6 else (1e3, "ms") if abs(rounded) >= 1e3 else (1, "us")
    return f"{round(rounded / scale, 3):g} {unit}"


def time_tick(us: float, _position: object) -> str:
    """Labels a chart's axis."""
    return duration(us) if us else "0"
