"""Run the model on the CPU in true fp16, against fp32. If it is wrong, find the nodes to keep in fp32."""

from __future__ import annotations

import shlex
from typing import Any

from passgate.analysis.models import keep_dtype
from passgate.analysis.models.chips import find_chip
from passgate.analysis.models.dry_run import dry_run
from passgate.task import Context, Fact

from . import _models

FACTS = _models.FACTS | {
    "cure": Fact("text", "What keeping some nodes in fp32 achieves, if a list of them was found.", nullable=True),
    "keep": Fact("text", "The setting that would use that list.", nullable=True),
}


def run(context: Context) -> dict[str, Any]:
    params, model = context.params, _models.read(context)
    result = dry_run(
        model,
        _models.sample(context),
        params["dry_run.seed"],
        params["dry_run.tolerance"],
        _models.kept(context, model),
        params["dry_run.search_time"],
        params["dry_run.headroom"],
        find_chip(params["soc"], params["chips"] and context.input(params["chips"])),
    )
    facts = _models.conclude(context, result)
    if not result.cure:
        return facts | {"cure": None, "keep": None}
    keep_dtype.write_list(result.cure.nodes, file := context.out / keep_dtype.FILE)
    return facts | {"cure": result.cure.summary, "keep": shlex.quote(f"keep_dtype={file}")}
