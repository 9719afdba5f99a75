"""What msprobe recorded of one process in one step."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from passgate.analysis.tensors.read import read_tensors
from passgate.analysis.tensors.tensor import Tensor
from passgate.errors import InputError
from passgate.language import sentences, t

Direction = Literal["forward", "backward", "parameters_grad"]


@dataclass(frozen=True, slots=True)
class Value:
    """An argument or result. Members of a list are named by their place in it, as in `input.0.1`."""

    name: str
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    max: float | None = None
    min: float | None = None
    mean: float | None = None
    norm: float | None = None
    scalar: Any = None
    is_tensor: bool = False
    file: Path | None = None

    def tensor(self) -> Tensor | None:
        """None if the dump names no file for it; an InputError if the file is not what the dump describes."""
        if self.file is None:
            return None
        if not self.file.resolve().is_relative_to(self.file.parent.parent.resolve()):
            raise InputError(t("{} is a link that leads outside the dump. Put the file itself there.", self.file))
        tensor, *others = read_tensors(self.file, self.dtype, self.shape).values()
        widened = (self.dtype, tensor.dtype) == ("bfloat16", "float32")  # how MindSpore saves bf16 through numpy
        if others or self.shape not in (None, tensor.shape) or not (widened or self.dtype in (None, tensor.dtype)):
            held = t("{} tensors", len(others) + 1) if others else f"{tensor.dtype} {list(tensor.shape)}"
            why = t("{} holds {}, but dump.json says {} {}.", self.file, held, self.dtype, list(self.shape or ()))
            raise InputError(sentences([why, t("They may be from different runs: dump again into an empty folder.")]))
        return tensor


@dataclass(frozen=True, slots=True)
class Operator:
    """One call of an API or a module. The gradients of a `parameters_grad` entry are its outputs."""

    key: str
    is_module: bool
    direction: Direction
    api: str
    parent: str | None = None
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    parameters: list[Value] = field(default_factory=list)
    frames: list[str] = field(default_factory=list)  # innermost first


@dataclass(frozen=True)
class Dump:
    step: int | None
    rank: int | None
    folder: Path
    level: str
    task: str
    operators: list[Operator]  # in order of completion

    @property
    def label(self) -> str:
        return ", ".join(places(self.step, self.rank)) or self.folder.name


def plain_name(name: str) -> str:
    """`masked_fill_` and MaskedFill are both maskedfill."""
    return name.lower().replace("_", "")


def tensors(values: Iterable[Value]) -> list[Value]:
    return [value for value in values if value.is_tensor]


def forward_key(entry: Operator) -> str:
    """The key of the call that a backward or `parameters_grad` entry belongs to."""
    return re.sub(r"\.(backward|parameters_grad)(\.\d+)?$", r".forward\2", entry.key)


def places(step: int | None, rank: int | None) -> list[str]:
    """In msprobe's own words, which no language changes."""
    return [f"{word} {n}" for word, n in (("step", step), ("rank", rank)) if n is not None]
