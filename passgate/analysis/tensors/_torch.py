"""The files of torch.save, without torch.

A pickle is a program that calls what it names. Here each known name stands for a plain record, any other is
refused, and nothing is imported.
"""

from __future__ import annotations

import io
import pickle
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from passgate.analysis.tensors._stored import Region, counts, view
from passgate.analysis.tensors.dtypes import canonical, numpy_dtype
from passgate.analysis.tensors.tensor import Tensor
from passgate.errors import InputError
from passgate.language import sentences, t

_MOST_PICKLE_BYTES = 64 << 20
_MOST_REPEATS = 1_000_000


class _Storage(NamedTuple):
    dtype: str
    key: str


class _View(NamedTuple):
    key: str
    dtype: str
    offset: int
    shape: Any
    strides: Any


class _Ordered(dict[Any, Any]):
    """A state dict carries an attribute, which a plain dict cannot take."""


def _rebuild(
    storage: _Storage, offset: int, shape: Any, strides: Any, _grad: Any = None, _hooks: Any = None, bits: Any = None
) -> _View:
    # torch_npu keeps the device's layout among the bits, but saves the elements in plain order.
    if bits and bits.get("neg"):
        raise InputError(t("It holds a lazily negated view. Save `tensor.resolve_neg()` instead."))
    return _View(storage.key, storage.dtype, offset, shape, strides)


def _rebuild_typed(
    storage: _Storage, offset: int, shape: Any, strides: Any, _grad: Any, _hooks: Any, dtype: str, bits: Any = None
) -> _View:
    return _rebuild(storage._replace(dtype=dtype), offset, shape, strides, bits=bits)


_STAND_INS: dict[str, Callable[..., Any]] = {
    "collections.OrderedDict": _Ordered,
    "torch._utils._rebuild_tensor": _rebuild,
    "torch._utils._rebuild_tensor_v2": _rebuild,
    "torch._utils._rebuild_tensor_v3": _rebuild_typed,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
    "torch._tensor._rebuild_from_type_v2": lambda rebuild, _type, arguments, _state: rebuild(*arguments),
    "torch_npu.utils.storage._rebuild_npu_tensor": lambda *arguments: _rebuild(*arguments[:6]),
    "torch_npu.npu._format.Format": lambda *_: None,
    "torch.Size": lambda *_: None,
    "torch.device": lambda *_: None,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if stand_in := _STAND_INS.get(f"{module}.{name}"):
            # A pickle can set attributes on what it is given, so it gets a throwaway.
            return lambda *arguments: stand_in(*arguments)
        if name == "UntypedStorage":
            return "uint8"
        if module == "torch":
            return name.removesuffix("Storage")  # an element type: checked when a tensor uses it
        why = t("Its pickle asks for {}.{}, and passgate runs no code from a file.", module, name)
        raise InputError(sentences([why, t("Save plain tensors, or dicts and lists of them.")]))

    def persistent_load(self, saved: Any) -> _Storage:
        _, dtype, key, *_ = saved
        return _Storage(dtype, key)


def _views(root: Any) -> Iterator[tuple[str, _View]]:
    pending: list[tuple[tuple[str, ...], Any]] = [((), root)]
    seen: set[int] = set()
    repeats = 0
    while pending:
        names, item = pending.pop()
        if isinstance(item, _View):
            yield ".".join(names), item
        elif isinstance(item, dict | list | tuple):
            repeats += len(item) if id(item) in seen else 0
            seen.add(id(item))
            if len(names) > 100 or repeats > _MOST_REPEATS:
                raise ValueError(t("its containers hold themselves, or nest too deeply"))
            members = item.items() if isinstance(item, dict) else enumerate(item)
            pending += reversed([((*names, str(key)), member) for key, member in members])


def _unpickle(path: Path, program: bytes) -> list[tuple[str, _View]]:
    try:
        views = _views(_Unpickler(io.BytesIO(program)).load())
        return [(name, found._replace(dtype=canonical(found.dtype))) for name, found in views]
    except InputError as error:
        raise InputError(t("{}: {}", path, error)) from error
    except Exception as error:  # a damaged pickle can raise anything
        raise ValueError(t("its pickle is damaged ({})", error)) from error


def read_torch(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file:
        if file.read(1) == pickle.PROTO:
            why = t("{} is a bare pickle, or in the format of torch before 1.6. Use a current torch.save.", path)
            raise InputError(why)
    with zipfile.ZipFile(path) as archive:
        members = {info.filename.partition("/")[2]: info for info in archive.infolist()}
        if "data.pkl" not in members:
            raise ValueError(t("it has no data.pkl, so torch.save did not write it"))
        if Region.of_member(path, members["data.pkl"]).length > _MOST_PICKLE_BYTES:
            raise ValueError(t("its pickle is over the limit of {} MiB", _MOST_PICKLE_BYTES >> 20))
        program = archive.read(members["data.pkl"])
        big = "byteorder" in members and archive.open(members["byteorder"]).read(3) == b"big"
    tensors = {}
    for name, found in _unpickle(path, program):
        if f"data/{found.key}" not in members:
            raise ValueError(t("its storage {} is missing", found.key))
        if name in tensors:
            raise InputError(t("{} holds two tensors that are both named '{}'. Rename one.", path, name))
        (offset,) = counts([found.offset], "storage_offset")
        region = Region.of_member(path, members[f"data/{found.key}"]).after(offset * numpy_dtype(found.dtype).itemsize)
        tensors[name or path.stem] = view(region, found.dtype, found.shape, found.strides, big=big)
    return tensors
