"""The tensors in a file, whichever of the known formats it has."""

from __future__ import annotations

import csv
import zipfile
from collections.abc import Sequence
from pathlib import Path

from passgate.analysis.tensors._numpy import read_npy, read_npz
from passgate.analysis.tensors._pypto import read_pypto
from passgate.analysis.tensors._safetensors import read_safetensors
from passgate.analysis.tensors._stored import DAMAGE, Region, packed
from passgate.analysis.tensors._torch import read_torch
from passgate.analysis.tensors.dtypes import DtypeError, canonical
from passgate.analysis.tensors.tensor import Tensor
from passgate.errors import InputError
from passgate.language import listed, sentences, t

SUFFIXES = (".pt", ".pth", ".npy", ".npz", ".safetensors", ".data", ".bin")


def read_tensors(path: Path | str, dtype: str | None = None, shape: Sequence[int] | None = None) -> dict[str, Tensor]:
    """Tensors by name; a lone unnamed one takes the file's stem. Only headers are read, and sizes checked.

    `dtype` and `shape` supply what the file does not say, and never override what it does.
    """
    path = Path(path)
    try:
        tensors = _read(path, dtype, shape)
    except OSError as error:
        raise InputError(t("{} cannot be read: {}. Check the path.", path, error.strerror)) from error
    except zipfile.BadZipFile as error:
        why = t("{} is truncated, or is not a {} file ({}). Save or copy it again.", path, path.suffix, error)
        raise InputError(why) from error
    except (ValueError, RecursionError, csv.Error, *DAMAGE) as error:
        raise InputError(t("{} is a damaged {} file: {}. Save or copy it again.", path, path.suffix, error)) from error
    except DtypeError as error:
        raise InputError(t("{}: {}", path, error)) from error
    if not tensors:
        raise InputError(t("{} holds no tensor. Save a tensor, or a dict or list of them.", path))
    return tensors


def _read(path: Path, dtype: str | None, shape: Sequence[int] | None) -> dict[str, Tensor]:
    whole = Region.of_file(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES or not path.is_file():
        raise InputError(t("{} is not a tensor file. Give one of {}.", path, listed(SUFFIXES)))
    if suffix == ".npy":
        return {path.stem: read_npy(whole, dtype)}
    if suffix == ".npz":
        return read_npz(path, dtype)
    if suffix == ".safetensors":
        return read_safetensors(path)
    if suffix in (".pt", ".pth") or (suffix == ".bin" and _is_zip(path)):
        return read_torch(path)
    table = path.with_suffix(".csv" if path.suffix.islower() else ".CSV")
    if suffix == ".data" and table.is_file():
        return {path.stem: read_pypto(path, table, dtype)}
    if dtype is None or shape is None:
        way = t("Put {} beside it.", table.name) if suffix == ".data" else t("State both.")
        raise InputError(sentences([t("{} holds bare elements, with no type or shape.", path), way]))
    return {path.stem: packed(whole, canonical(dtype), [int(length) for length in shape])}


def _is_zip(path: Path) -> bool:
    """torch.save's files are often named .bin."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4" and zipfile.is_zipfile(file)
