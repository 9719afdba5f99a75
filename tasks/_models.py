"""What the steps of a model audit share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from passgate.analysis.models.bindings import parse_input_shapes
from passgate.analysis.models.graph import Model
from passgate.analysis.models.read import read_model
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


def read(context: Context) -> Model:
    return read_model(model_path(context), *parse_input_shapes(context.params["input_shapes"]))


def conclude(context: Context, result: Judged) -> dict[str, Any]:
    data = plain(result)
    save_result(context.out / RESULT, data)
    context.summary = t("{}: {}", t(data["verdict"]), data["summary"])
    lead = sentences(data["reasons"][:_MOST_REASONS]) or data["summary"]
    return {"verdict": data["verdict"], "summary": data["summary"], "lead": lead, "advice": data["advice"][:1]}
