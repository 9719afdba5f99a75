"""The findings of compare, overflow, sanitizer and audit, in the language of whoever reads them."""

import json
import re

import numpy as np
import onnx.parser
import pytest

from passgate import checkpoints, language
from passgate._util.templating import render
from passgate.analysis.compare.compare import compare
from passgate.analysis.models.audit import audit_model
from passgate.analysis.models.read import from_proto
from passgate.analysis.overflow.find import find_overflow
from passgate.analysis.sanitizer.read import read_sanitizer
from passgate.analysis.shipped import shipped_data
from passgate.analysis.verdicts import plain
from passgate.task import load_result, save_result

MODEL = """<ir_version: 8, opset_import: ["": 21]> g (float[4, 8] x) => (float[4, 4] y) {
    xt = Transpose(x)  m = MatMul(x, xt)  y = Relu(m) }"""
ASAN = """==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x14 at pc 0x1
WRITE of size 4 at 0x14 thread T0
    #0 0x1 in main a.c:3
SUMMARY: AddressSanitizer: heap-buffer-overflow a.c:3
"""


def compared(folder):
    np.save(folder / "golden.npy", np.arange(8.0))
    np.save(folder / "actual.npy", np.arange(8.0) + 1)
    return compare(folder / "golden.npy", folder / "actual.npy")


def overflowed(folder):
    def tensor(high):
        return [{"type": "torch.Tensor", "dtype": "torch.float16", "shape": [2], "Max": high, "Min": 1}]

    data = {"Torch.exp.0.forward": {"input_args": tensor(20), "output": tensor(float("inf"))}}
    (folder / "dump.json").write_text(json.dumps({"task": "statistics", "data": data}))
    return find_overflow(folder)


def sanitized(folder):
    (folder / "run.log").write_text(ASAN)
    return read_sanitizer([folder / "run.log"], env={"ASAN_OPTIONS": "detect_leaks=0"})


RESULTS = {
    "compare": compared,
    "overflow": overflowed,
    "sanitizer": sanitized,
    "audit": lambda _: audit_model(from_proto(onnx.parser.parse_model(MODEL)), "ascend", budget=8),
    "checkpoints": lambda _: checkpoints.compare({"1_a": np.arange(4.0)}, {"1_a": np.ones(4), "2_b": np.ones(4)}),
}


@pytest.mark.parametrize("subject", RESULTS)
def test_a_result_saved_in_english_is_reported_in_chinese(tmp_path, subject):
    save_result(tmp_path / "result.json", plain(RESULTS[subject](tmp_path)))
    with language.speaking("zh"):
        later = render(f"findings/{subject}.md.j2", result=load_result(tmp_path / "result.json"))
        at_once = render(f"findings/{subject}.md.j2", result=plain(RESULTS[subject](tmp_path)))
    assert later == at_once
    assert not re.findall(r"\b[A-Za-z]{2,} [a-z]{2,} [a-z]{2,}\b", later)


def test_what_scripts_read_of_an_audit_stays_english(project, monkeypatch):
    onnx.save(onnx.parser.parse_model(MODEL), project.write("m.onnx", ""))
    monkeypatch.setenv(language.VARIABLE, "zh")
    language.choose()
    result = project("audit", "m.onnx", "--budget", "8", "--json", code=1).json
    assert (result["verdict"], result["findings"][0]["label"]) == ("fail", "Memory Limit Exceeded")
    assert "[失败] 内存超限" in project("audit", "m.onnx", "--budget", "8", code=1).out


def test_a_sanitizers_detail_has_its_place_in_chinese():
    data = shipped_data("sanitizer")
    texts = [gap["what"] for gap in data["gaps"].values()] + [doubt["say"] for doubt in data["doubts"].values()]
    assert [text for text in texts if text.count("{}") != language.catalogue()[text].count("{}")] == []
