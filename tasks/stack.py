"""Record the software stack, and say how it differs from the golden side's or the last run's."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from passgate.analysis.environment.capture import capture, write_environment
from passgate.analysis.environment.diff import Difference, differences, read_environment
from passgate.errors import InputError
from passgate.language import t
from passgate.task import IMPORT_FOLDER, Context, Fact, some

from ._triage import triage_stages

ARGUMENTS = {"files": replace(triage_stages.FILES, required=False)}
FACTS = {
    "values": Fact.of(dict[str, str], "The versions and variables."),
    "imported": triage_stages.IMPORTED,
    "against": Fact("text", "What they were compared with.", nullable=True),
    "differences": Fact.of(
        list[Difference], "What differs from that.", key="Its name.", old="Its value there.", new="Its value here."
    ),
}


def run(context: Context) -> dict[str, Any]:
    files = context.args["files"]
    imported = files and files.state == "done"
    if imported:
        given = [path for path in (files.dir / IMPORT_FOLDER).rglob("*") if path.is_file()]
        if len(given) != 1:
            raise InputError(t("Hand in one file, from `passgate environment -o FILE`, not {}.", len(given)))
        values = read_environment(given[0])
    else:
        values = capture(context.env, context.params["python"])
    write_environment(values, context.out / "environment.json")

    against, other = _other_side(context)
    changed = differences(other, values) if against else []
    if changed:
        keys = some([difference.key for difference in changed])
        context.summary = t("{} values; differing from {}: {}", len(values), against, keys)
    else:
        context.summary = t("{} values, all as in {}", len(values), against) if against else t("{} values", len(values))
    return {
        "values": values,
        "imported": files.facts if imported else None,
        "against": against,
        "differences": list(map(asdict, changed)),
    }


def _other_side(context: Context) -> tuple[str | None, dict[str, str]]:
    if golden := context.params["environment.golden"]:
        return golden, read_environment(context.input(golden))
    for earlier in context.other_runs():
        for receipt in reversed(earlier.receipts):
            if earlier.flow.by_id[receipt.step].task == context.step_run.step.task and receipt.outcome == "done":
                return t("run {}", earlier.id), receipt.facts["values"]
    return None, {}
