"""The tensors that a model stores, in its own file or beside it. Only small ones are read at once."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from onnx import SparseTensorProto, TensorProto, numpy_helper
from onnx.checker import ValidationError

from passgate.analysis.models._types import element
from passgate.analysis.models.graph import Value
from passgate.errors import InputError
from passgate.language import phrase, sentences, t

SMALL = 1024
"""The most elements of a constant whose content is kept."""

# In elements. A multiple of 8, so that pieces of packed types end on a whole byte.
_PIECE = 2**20

_Chunks = Callable[[], Iterator[NDArray[Any]]]


class Store:
    def __init__(self, path: Path | None, label: str) -> None:
        self._folder = path.parent.resolve() if path else None
        self._label = label
        self.missing: dict[str, None] = {}

    def value(self, name: str, tensor: TensorProto | SparseTensorProto) -> Value:
        shape = tuple(tensor.dims)
        if any(size < 0 for size in shape):
            raise self._damaged(name)
        if isinstance(tensor, SparseTensorProto):
            self.value(name, tensor.indices)
            values = self.value(name, tensor.values)
            return Value(name, values.dtype, values.bits, shape, True, None, values.chunks)
        dtype, bits = element(tensor.data_type)
        chunks: _Chunks | None = functools.partial(self._inline, name, tensor)
        if tensor.data_location == TensorProto.EXTERNAL:
            chunks = self._external(name, tensor)
        if dtype is None:
            chunks = None
        known = next(chunks()).reshape(shape) if chunks and math.prod(shape) <= SMALL else None
        return Value(name, dtype, bits, shape, True, known, chunks)

    def _damaged(self, name: str) -> InputError:
        return InputError(t("{}: the stored tensor '{}' is damaged. Export the model again.", self._label, name))

    def _decoded(self, name: str, tensor: TensorProto) -> NDArray[Any]:
        try:
            return numpy_helper.to_array(tensor).reshape(-1)
        except (ValueError, TypeError, ValidationError) as error:
            raise self._damaged(name) from error

    def _inline(self, name: str, tensor: TensorProto) -> Iterator[NDArray[Any]]:
        content = self._decoded(name, tensor)
        for start in range(0, max(content.size, 1), _PIECE):
            yield content[start : start + _PIECE]

    def _external(self, name: str, tensor: TensorProto) -> _Chunks | None:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, offset = entries.get("location", ""), entries.get("offset") or "0"
        if not isinstance(location, str) or not location or "\0" in location or not str(offset).isdecimal():
            raise self._damaged(name)
        file = self._inside(name, location)
        if file is None or not file.is_file():
            self.missing[location] = None
            return None
        end = int(offset) + (math.prod(tensor.dims) * element(tensor.data_type)[1] + 7) // 8
        if (size := file.stat().st_size) < end:
            why = t("{} is truncated: it has {:,} bytes, and '{}' ends at byte {:,}.", file, size, name, end)
            raise InputError(sentences([why, t("Copy it again.")]))
        return functools.partial(self._pieces, name, tensor, file, int(offset))

    def _inside(self, name: str, location: str) -> Path | None:
        if self._folder is None:
            return None
        file = Path(os.path.realpath(self._folder / location))
        if Path(location).is_absolute() or not file.is_relative_to(self._folder):
            why = phrase("{}: the external data of '{}' is at '{}', which is absolute or outside the model's folder.")
            way = t("Put the file itself, not a link, beside the model, under a relative name.")
            raise InputError(sentences([t(why, self._label, name, location), way]))
        return file

    def _pieces(self, name: str, tensor: TensorProto, file: Path, offset: int) -> Iterator[NDArray[Any]]:
        total, bits = math.prod(tensor.dims), element(tensor.data_type)[1]
        try:
            with file.open("rb") as stream:
                stream.seek(offset)
                for start in range(0, max(total, 1), _PIECE):
                    count = min(_PIECE, total - start)
                    raw = stream.read((count * bits + 7) // 8)
                    yield self._decoded(name, TensorProto(data_type=tensor.data_type, dims=[count], raw_data=raw))
        except OSError as error:
            raise InputError(t("{} cannot be read: {}. Check its permissions.", file, error.strerror)) from error
