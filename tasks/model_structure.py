"""Check that the model is well formed, and note the files that its evidence rests on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passgate.analysis.models.bindings import parse_input_shapes
from passgate.analysis.models.structure import external_files, malformation
from passgate.language import t
from passgate.task import Context, Fact, Setup, SetupCheck

from . import _models
from ._judging import mistakes

FACTS = {
    "problems": Fact.of(list[str], "What is wrong with the file."),
    "nodes": Fact("int", "How many nodes it has."),
    "digest": Fact("text", "The file's digest."),
}


def check(setup: Setup) -> Iterator[SetupCheck]:
    yield from mistakes(setup, "input_shapes", parse_input_shapes)
    if setup.params["dry_run.inputs"] and not setup.params["dry_run.enabled"]:
        yield SetupCheck("warning", t("dry_run.inputs gives only shapes: there is no dry run without dry_run.enabled."))


def run(context: Context) -> dict[str, Any]:
    path, model = _models.model_path(context), _models.read(context)
    problems = [t("Its weights' file {} is missing.", name) for name in model.missing_files]
    if not problems:
        for name in external_files(path):
            context.input(str(path.parent / name))
        problems = [t("ONNX's checker refuses it: {}", objection)] if (objection := malformation(path)) else []
    nodes = sum(1 for _ in model.graph.walk())
    context.summary = t("{:# node|# nodes}, opset {}", nodes, model.opsets.get("", "?"))
    return {"problems": problems, "nodes": nodes, "digest": context.repository.digests.file(path)}
