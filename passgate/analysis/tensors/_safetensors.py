"""safetensors: the header's length, a JSON header, then the elements."""

from __future__ import annotations

import json
from pathlib import Path

from passgate.analysis.tensors._stored import Region, counts, packed
from passgate.analysis.tensors.dtypes import canonical
from passgate.analysis.tensors.tensor import Tensor
from passgate.language import t

_MOST_HEADER_BYTES = 100_000_000  # the format's own limit


def read_safetensors(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        body = Region.of_file(path).after(8 + length)
        if body.length < 0 or length > _MOST_HEADER_BYTES:
            raise ValueError(t("its header is truncated, or it is not a safetensors file"))
        header = json.loads(file.read(length))
    if not isinstance(header, dict):
        raise ValueError(t("its header is not a JSON object"))
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if not isinstance(entry, dict) or not {"dtype", "shape", "data_offsets"} <= entry.keys():
            raise ValueError(t("its header lacks the type, shape or place of '{}'", name))
        begin, end = counts(entry["data_offsets"], "data_offsets")
        if end > body.length:
            raise ValueError(t("it is truncated inside '{}'", name))
        region = Region(path, body.start + begin, end - begin)
        tensors[name] = packed(region, canonical(str(entry["dtype"])), entry["shape"])
    return tensors
