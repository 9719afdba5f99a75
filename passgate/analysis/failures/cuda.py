"""Recognises a CUDA error by its code, its name or the runtime's message."""

from __future__ import annotations

import re
from dataclasses import dataclass

from passgate.analysis.shipped import shipped_data
from passgate.language import phrase, said, translated

_CODE = re.compile(r"(?i)\bcuda (?:runtime )?(?:error|failure)(?: ?\(|:? (?:code[ =:]+)?)([1-9]\d{0,3})\b(?![./-]\d)")
_NAME = re.compile(r"\bcudaError[A-Z]\w+")
_ON_A_GPU = re.compile(r"\bcuda\w*\b.*(?:error|fail)|cudaerror|gpuassert|\bcuda\b(?:-capable.*|.{0,4})$")
_UNKNOWN = {
    "what": phrase("This error is not in passgate's table. Look it up under cudaError in the CUDA Runtime API."),
    "advice": ["synchronise"],
}


@dataclass(frozen=True)
class CudaError:
    code: int | None
    name: str
    line: int
    sticky: bool
    meaning: str
    meaning_zh: str


def recognise(text: str, line: int) -> CudaError | None:
    code, name = None, ""
    if match := _CODE.search(text):
        code = int(match[1])
    elif match := _NAME.search(text):
        name = match[0]
        code = next((code for code, entry in shipped_data("cuda_errors").items() if entry["name"] == name), None)
    elif (code := _by_message(text.lower())) is None:
        return None
    entry = shipped_data("cuda_errors").get(code or 0, _UNKNOWN)
    meaning = translated(entry["what"])
    return CudaError(code, entry.get("name", name), line, entry.get("sticky", False), meaning, said(meaning, "zh"))


def advice_for(error: CudaError) -> list[str]:
    return ["sticky"] * error.sticky + list(shipped_data("cuda_errors").get(error.code or 0, _UNKNOWN)["advice"])


def _by_message(lower: str) -> int | None:
    for code, entry in shipped_data("cuda_errors").items():
        at = lower.find(entry["prints"].lower())
        if at >= 0 and (not entry.get("common") or _ON_A_GPU.search(lower[max(0, at - 200) : at])):
            return int(code)
    return None
