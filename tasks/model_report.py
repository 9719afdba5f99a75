"""Write the report of a model audit. Its checks are all the needed steps of the tasks model_audit and model_dry_run."""

from __future__ import annotations

from typing import Any

from passgate.reports import cautions
from passgate.task import Context, Fact, Param

ARGUMENTS = {"structure": Param("step", "structure", "The check of the file's structure.", required=True)}
FACTS = cautions.LANGUAGE | {
    "failed": Fact.of(list[str], "Each check that did not pass, with its reasons."),
    "keep": Fact("text", "The setting that names a keep-dtype list, if that cures all that failed.", nullable=True),
}


def run(context: Context) -> dict[str, Any]:
    from passgate.reports import model_audit

    return model_audit.write(context)
