"""A model's sample inputs, and the shapes that only they can tell."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy
from numpy.typing import NDArray

from passgate.analysis.models.checks import unsized_nodes
from passgate.analysis.models.graph import Model, Value
from passgate.analysis.models.read import read_model
from passgate.analysis.tensors.read import read_tensors
from passgate.errors import Inconclusive, InputError, near_miss
from passgate.language import listed, sentences, t

Arrays = dict[str, NDArray[Any]]


def read_sampled(
    path: Path,
    input_shapes: Mapping[str, Sequence[int]],
    dims: Mapping[str, int],
    sample: Callable[[], Path | None],
    run: bool = True,
) -> Model:
    """What the file and the bindings leave open is taken from the sample, which is asked for only then.

    The inputs' sizes are read off it. With `run`, the model is run on it for the shapes that depend on the data.
    """
    model = read_model(path, input_shapes, dims)
    if not (model.unbound or (run and unsized_nodes(model))) or not (file := sample()):
        return model
    given, unbound = read_inputs(model, file), model.unbound
    if unbound:
        open_ = [value.name for value in model.graph.inputs if value.sizes is None and value.name in given]
        input_shapes = {**input_shapes, **{name: given[name].shape for name in open_}}
        try:
            model = read_model(path, input_shapes, dims)
        except InputError as error:
            raise InputError(t("the shapes in {} do not fit the model: {}", file, error)) from error
    if run and not (model.unbound or model.problems) and unsized_nodes(model):
        # It would double the time and memory of an audit that needs no run.
        from passgate.analysis.models._evaluator import Evaluator, Stopped

        if lacking := [value.name for value in model.graph.inputs if value.name not in given]:
            model = replace(model, unsampled=t("Or add {} to the sample inputs, to take it from.", listed(lacking)))
        else:
            try:
                model = read_model(path, input_shapes, dims, Evaluator(model, given).shapes())
            except Stopped as error:
                model = replace(model, unsampled=t("It cannot be run on the sample inputs: {}", error))
    return replace(model, sampled_sizes=[name for name in unbound if name not in model.unbound])


def read_inputs(model: Model, inputs: Path) -> Arrays:
    """By name, in the types that the model takes."""
    wanted = {value.name: value for value in model.graph.inputs}
    given = {name: tensor.load() for name, tensor in read_tensors(inputs).items()}
    if len(given) == len(wanted) == 1:  # a lone tensor is named after its file
        given = dict(zip(wanted, given.values(), strict=True))
    for name, array in given.items():
        if name not in wanted:
            hint = near_miss(name, wanted, t("Remove it."))
            raise InputError(t("{}: the model has no input '{}'.", inputs, name) + hint)
        if wanted[name].sizes not in (None, array.shape):
            shapes = list(array.shape), list(wanted[name].shape or ())
            why = t("{}: '{}' is {}, and the model takes {}.", inputs, name, *shapes)
            raise InputError(sentences([why, t("Save it in that shape, or bind its own in input_shapes.")]))
    with numpy.errstate(all="ignore"):
        feed = {name: array.astype(wanted[name].dtype) for name, array in given.items()}
    for name, array in feed.items():
        if array.dtype.kind in "iu" and (array != given[name]).any():
            raise InputError(t("{}: '{}' has values that {} cannot hold. Fix them.", inputs, name, array.dtype))
    return feed


def completed(model: Model, given: Arrays, seed: int) -> Arrays:
    """With made-up values for the inputs that are not given."""
    chance = numpy.random.default_rng(seed)
    return given | {each.name: _made_up(model, each, chance) for each in model.graph.inputs if each.name not in given}


def _made_up(model: Model, value: Value, chance: numpy.random.Generator) -> NDArray[Any]:
    if value.sizes is None or value.dtype is None:
        names = listed(model.unbound or [value.name])
        raise Inconclusive(t("The input '{}' has no fixed shape. Bind {}.", value.name, names))
    if "mask" in value.name.lower():
        return numpy.ones(value.sizes, value.dtype)
    if "float" in value.dtype:
        return numpy.asarray(chance.standard_normal(value.sizes), value.dtype)
    # An index must fit each table that it is looked up in. Of any other integer, 0 and 1 are all that is safe.
    lookups = (node for node in model.graph.nodes if node.op == "Gather" and node.inputs[1] is value)
    tables = ((node.inputs[0], node.attributes.get("axis", 0)) for node in lookups)
    rows = [table.sizes[axis] for table, axis in tables if table and table.sizes]
    return numpy.asarray(chance.integers(0, min(rows, default=2), value.sizes), value.dtype)
