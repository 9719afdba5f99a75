"""Write the precision flow's report: how the span narrowed, what was changed, and what confirms it."""

from __future__ import annotations

from typing import Any

from passgate.reports import cautions
from passgate.task import Context, Fact, Param

from . import checkpoints

ARGUMENTS = {
    "baseline": Param("step", "baseline", "The first comparison.", required=True),
    "probe": Param("step", "probe", "The probe that adds checkpoints."),
    "observe": Param("step", "observe", "The comparison with them."),
    "fix": Param("step", "fix", "The edit."),
    "confirm": Param("step", "confirm", "The comparison of the fixed kernel."),
}
FACTS = cautions.LANGUAGE | {
    "outcome": Fact("text", "Whether there was a fault to fix.", values=["matched", "fixed"]),
    "wrong_earlier": Fact("text", "A checkpoint that did not match before a restart.", nullable=True),
    **{name: checkpoints.FACTS[name] for name in ("first", "last_good", "single", "operations")},
}


def run(context: Context) -> dict[str, Any]:
    from passgate.reports import precision

    return precision.write(context)
