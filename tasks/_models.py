"""What the steps of a model audit share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from passgate.analysis.models.bindings import parse_input_shapes
from passgate.analysis.models.graph import Model
from passgate.analysis.models.keep_dtype import read_list
from passgate.analysis.models.samples import read_sampled
from passgate.analysis.verdicts import Judged, plain
from passgate.language import sentences, t
from passgate.task import Context, Fact, save_result

from . import _judging

RESULT = "result.json"
FACTS = {
    **_judging.FACTS,
    "lead": Fact("text", "The main reasons for the verdict."),
    "advice": Fact.of(list[str], "The first piece of advice, if there is any."),
}
_MOST_REASONS = 4


def model_path(context: Context) -> Path:
    return context.input(context.params["model"])


def sample(context: Context) -> Path | None:
    return context.input(name) if (name := context.params["dry_run.inputs"]) else None


def read(context: Context, run: bool = False) -> Model:
    """With `run`, the shapes that depend on the data are taken from a run on the sample inputs."""
    bindings = parse_input_shapes(context.params["input_shapes"])
    return read_sampled(model_path(context), *bindings, lambda: sample(context), run)


def kept(context: Context, model: Model) -> list[str]:
    return read_list(model, context.input(name)) if (name := context.params["keep_dtype"]) else []


def conclude(context: Context, result: Judged) -> dict[str, Any]:
    data = plain(result)
    save_result(context.out / RESULT, data)
    context.summary = t("{}: {}", t(data["verdict"]), data["summary"])
    lead = sentences(data["reasons"][:_MOST_REASONS]) or data["summary"]
    return {"verdict": data["verdict"], "summary": data["summary"], "lead": lead, "advice": data["advice"][:1]}
