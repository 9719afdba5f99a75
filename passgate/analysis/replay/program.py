"""Run one side's calls for a module on the other side's inputs. That judges a fused operator by its unfused form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from passgate.analysis.dumps.model import Operator, Value, tensors
from passgate.analysis.replay._tiles import MOST
from passgate.analysis.replay.call import NotReplayed
from passgate.analysis.replay.catalogue import Catalogue
from passgate.analysis.replay.check import check
from passgate.analysis.replay.compute import Replay, Replayable
from passgate.analysis.replay.dump import Judged, fingerprint, returns_its_input
from passgate.analysis.tensors.dtypes import is_float
from passgate.analysis.tensors.tensor import Tensor

_MOST_CALLS = 24
_ROUNDINGS = 2


@dataclass(frozen=True, slots=True)
class _Computed(Value):
    held: Tensor | None = None

    def tensor(self) -> Tensor | None:
        return self.held


def replay_calls(
    golden: Sequence[Operator],
    actual: Sequence[Operator],
    given: Sequence[tuple[Value, Value]],
    catalogue: Catalogue,
    dtype: str,
) -> dict[str, Judged]:
    """Each side is a module after all that it holds. `given` pairs their tensors; the actual may compute in `dtype`."""
    module, known = actual[-1], {_key(own): theirs for own, theirs in given if own.shape == theirs.shape}
    made, shapes = tensors(module.outputs), [value.shape for value in tensors(golden[-1].outputs)]
    if len(known) < len({(_key(own), _key(theirs)) for own, theirs in given}) or [v.shape for v in made] != shapes:
        raise NotReplayed
    replay = _run(golden, known, catalogue)
    replay = replace(replay, types=(*replay.types, *[dtype] * is_float(dtype)))
    if len(_calls(actual)) > 1:
        # Each of them has its own replay. Their roundings may add up to anything, so only the functions are compared.
        own = _run(actual, {_key(value): value for value in tensors(module.inputs + module.parameters)}, catalogue)
        tensor: Tensor | None = Tensor.of(own.whole())
    else:
        tensor, replay = made[0].tensor(), replace(replay, roundings=_ROUNDINGS * replay.roundings)
    if not tensor:
        raise NotReplayed
    return {made[0].name: Judged(check(replay, tensor, made[0].dtype or tensor.dtype), replay, module)}


def _calls(side: Sequence[Operator]) -> list[Operator]:
    return [call for call in side if not (call.is_module or returns_its_input(call))]


def _run(side: Sequence[Operator], known: dict[object, Value], catalogue: Catalogue) -> Replay:
    """Every tensor that a call takes must be known, or be the result of an earlier call."""
    calls, wanted = _calls(side), tensors(side[-1].outputs)
    outputs = [tensors(call.outputs) for call in calls]
    if not 0 < len(calls) <= _MOST_CALLS or any(len(each) != 1 for each in (wanted, *outputs)):
        raise NotReplayed
    if _key(outputs[-1][0]) != _key(wanted[0]) or sum(math.prod(v.shape or ()) for (v,) in outputs) > 4 * MOST:
        raise NotReplayed
    for call, (output,) in zip(calls, outputs, strict=True):
        if not is_float(output.dtype or "") or any(_key(value) not in known for value in tensors(call.inputs)):
            raise NotReplayed
        inputs = [replace(known[_key(value)], name=value.name) if value.is_tensor else value for value in call.inputs]
        replay = Replayable(replace(call, inputs=inputs), catalogue.find(call)).output(output)
        if call is not calls[-1]:
            held = Tensor.of(replay.whole().reshape(output.shape or ()))
            known[_key(output)] = _Computed(output.name, "float64", output.shape, is_tensor=True, held=held)
    return replay


def _key(value: Value) -> object:
    return fingerprint(value), value.shape, str(value.norm)
