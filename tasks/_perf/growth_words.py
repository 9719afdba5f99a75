"""The growth step's results, in sentences."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from passgate.analysis.stats.growth import Verdict
from passgate.analysis.timings.units import duration
from passgate.language import clauses, joined, phrase, sentences, t
from passgate.task import Context, some

from .goals import size_in_words

Row = dict[str, Any]
MAY_MISS: Verdict = "may miss"  # not a message
TOO_QUICK: Verdict = "too quick"  # not a message


@dataclass(frozen=True)
class Scale:
    unit: str
    """`ops`, or the workload's own `size`."""
    time: str
    """`us` for one execution on the largest function, or `total_us` for the whole run."""
    target: int | None
    allowed_us: float | None

    @property
    def at(self) -> str:
        return size_in_words(self.unit, self.target)


def why_no_verdict(context: Context, scale: Scale) -> str:
    if scale.allowed_us:
        return ""
    if context.params["goal.time"]:
        return t("There is no size to hold goal.time at. Set scale.target.")
    if context.params["goal.gain"]:
        return t("goal.gain sets no time to hold a projection to. Set goal.time and scale.target.")
    return t("No function's logged op count grows with the size. Set goal.time and scale.target.")


def warning(rows: list[Row], scale: Scale) -> str:
    def about(verdict: Verdict, words: str) -> str:
        if not scale.allowed_us or not (found := [row for row in rows if row["verdict"] == verdict]):
            return ""
        first = [joined([row["name"], _projection(row)], ", ", " ") for row in found[:3]]
        rest = t("also {}", some([row["name"] for row in found[3:]])) if found[3:] else ""
        return sentences([t(words, duration(scale.allowed_us), scale.at, clauses([*first, rest])), cause(found[0])])

    sure = about("miss", phrase("Projected to miss the target of {} at {}: {}."))
    return sentences([sure, about(MAY_MISS, phrase("May miss the target of {} at {}: {}."))])


def objection(rows: list[Row], scale: Scale) -> str:
    """A time that is too short to raise a doubt is also too short to open the gate."""
    short = [row["name"] for row in rows if row["verdict"] == TOO_QUICK and row["projected_us"]]
    unknown = (
        t("Too quick at these sizes to be projected to {}: {}. Use larger scale.sizes.", scale.at, some(short))
        if short
        else ""
    )
    return sentences([warning(rows, scale), unknown])


def cause(row: Row | None) -> str:
    """The code of this Pass whose work is shown to grow faster than the input, if there is any."""
    code = next((each for each in row["growing"] if each["power"] > 1), None) if row else None
    if not (row and code):
        return ""
    where = t("{} at {}", code["function"], code["lines"][0]["line"]) if code["lines"] else code["function"]
    return t("In {}, {} grows with exponent {:.1f}.", row["name"], where, code["exponent"][0])


def summary(name: str, row: Row | None, scale: Scale) -> str:
    if not row or not row["exponent"]:
        return t("{} is too quick at these sizes to show its growth", name)
    text = t("{} grows with exponent {:.2f} ({:.2f} to {:.2f})", name, *row["exponent"])
    text += t(", to {} at {}", _projection(row), scale.at) if scale.target else ""
    if scale.allowed_us and row["verdict"] == "meets":
        text += t(", which would meet the target of {}", duration(scale.allowed_us))
    return sentences([t("{}.", text), cause(row)]) if cause(row) else text


def _projection(row: Row) -> str:
    if not row["projected_us"]:
        return t("{} already", duration(row["largest_us"]))
    if row["no_upper_bound"]:
        return t("at least {}", duration(row["projected_us"][1]))
    return t("about {} ({} to {})", *map(duration, row["projected_us"]))
