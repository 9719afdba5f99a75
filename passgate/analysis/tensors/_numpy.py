""".npy and .npz files."""

from __future__ import annotations

import io
import tokenize
import zipfile
from pathlib import Path

from numpy.lib import format as npy

from passgate.analysis.tensors._stored import Region, packed
from passgate.analysis.tensors.dtypes import NAMES, canonical
from passgate.analysis.tensors.tensor import Tensor
from passgate.errors import InputError
from passgate.language import t

_MOST_HEADER_BYTES = 16 << 10
_E5M2 = b"'descr': '<f1'"  # as ml_dtypes writes it, and numpy refuses to read it


def read_npy(region: Region, dtype: str | None) -> Tensor:
    with region.open() as file:
        file.seek(region.start)
        start = file.read(_MOST_HEADER_BYTES)
    head = io.BytesIO(start.replace(_E5M2, b"'descr': '|V1'"))
    header = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, fortran, saved = header(head)
    except (tokenize.TokenError, SyntaxError, TypeError) as error:
        raise ValueError(t("its header is damaged")) from error
    body = region.after(head.tell())
    if _E5M2 in start[: head.tell()]:
        dtype = "float8_e5m2"
    # numpy's header has no words for bf16 and the other fp8 types, and records only their width.
    if saved.kind == "V" and not saved.names and saved.itemsize <= 2:
        if dtype is None and saved.itemsize == 1:
            raise InputError(t("{} does not say which fp8 it holds. State it, or save as float32.", region.path))
        name = canonical(dtype) if dtype and saved.itemsize == 1 else "bfloat16"
    elif (name := saved.name) not in NAMES:
        raise InputError(t("{} holds elements of type {}. Save real numbers or booleans.", region.path, name))
    return packed(body, name, shape, fortran=fortran, big=saved.byteorder == ">")


def read_npz(path: Path, dtype: str | None) -> dict[str, Tensor]:
    with zipfile.ZipFile(path) as archive:
        members = [info for info in archive.infolist() if info.filename.endswith(".npy")]
    return {info.filename.removesuffix(".npy"): read_npy(Region.of_member(path, info), dtype) for info in members}
