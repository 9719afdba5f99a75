"""From `init` to the slow line and a proven gain, with no timing log and no goal."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.flows.tiny import UNDERSTAND, analysis
from tests.support.project import Project

pytestmark = pytest.mark.real

# Appended to the Pass's file. A search for writes goes on from where the last one for that operation ended.
REMEMBER_SEARCHES = """

_searched_up_to = {}
_search, _simplify = has_other_side_effecting_op_in_between, CSEDriver.simplify


def has_other_side_effecting_op_in_between(first, last):
    found = _search(_searched_up_to.get(first, first), last)
    if not found:
        _searched_up_to[first] = last
    return found


def _simplify_and_forget(driver, thing):
    try:
        _simplify(driver, thing)
    finally:
        _searched_up_to.clear()


CSEDriver.simplify = _simplify_and_forget
"""
BY_HASH = """pub fn intern(text: &str) -> Vec<usize> {
    let mut known = std::collections::HashMap::new();
    let mut numbers = Vec::new();
    for word in text.split_whitespace() {
        let next = known.len();
        numbers.push(*known.entry(word).or_insert(next));
    }
    numbers
}
"""


def long_block(loads):
    lines = [f"  %v{n} = memref.load %m[] : memref<i32>\n" for n in range(loads)]
    values, types = ", ".join(f"%v{n}" for n in range(loads)), ", ".join(["i32"] * loads)
    lines.append(f'  "test.op"({values}) : ({types}) -> ()\n  func.return\n')
    return "func.func @f(%m : memref<i32>) {\n" + "".join(lines) + "}\n"


def analysis_form(project):
    project("start", "pass-perf", "--set", "corpus.budget=20s", code=4)
    project.note("understand", UNDERSTAND)
    project("next")
    return (project.run_folder / "forms" / "analysis-1.md").read_text()


def prove(project, hot, name, text):
    project.note("analysis", analysis(hot))
    (project.root / name).write_text(text)
    project("submit", "edit", code=0)
    project("run", "--strict", code=0)
    assert project.git("status", "--short").splitlines() == [f" M {name}", "?? passgate.yaml"]
    assert project.receipts("lines")[-1]["facts"]["lines"]
    return project.receipts("report")[-1]["facts"]["low"]


@pytest.mark.skipif(
    not (os.environ.get("PASSGATE_TEST_XDSL_SDIST") and os.environ.get("PASSGATE_TEST_XDSL_ENV")),
    reason="set PASSGATE_TEST_XDSL_SDIST and PASSGATE_TEST_XDSL_ENV, as docs/how-to/python-pass.md says",
)
def test_cse_of_xdsl(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(os.environ['PASSGATE_TEST_XDSL_ENV']).absolute()}/bin", prepend=os.pathsep)
    with tarfile.open(os.environ["PASSGATE_TEST_XDSL_SDIST"]) as archive:
        archive.extractall(tmp_path / "sdist", filter="data")
    xdsl = Project(next((tmp_path / "sdist").iterdir()))
    xdsl.write("long.mlir", long_block(800))
    xdsl.commit()
    xdsl("init", "--pass", "cse", "--script", "long.mlir", code=0)
    xdsl.write("passgate.yaml", xdsl.read("passgate.yaml").replace('["xdsl-opt", ', '["xdsl-opt", -p, cse, '))

    name, hot = "xdsl/transforms/common_subexpression_elimination.py", "has_other_side_effecting_op_in_between"
    assert any(f"`{name}:" in row and hot in row for row in analysis_form(xdsl).splitlines())
    assert xdsl.receipts("profile")[-1]["facts"]["reused"]
    assert prove(xdsl, hot, name, xdsl.read(name) + REMEMBER_SEARCHES) > 0.5


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_a_rust_program(tmp_path):
    names = Project(shutil.copytree(Path(__file__).parents[1] / "fixtures" / "names", tmp_path / "names"))
    names.write("words.txt", "".join(f"v{n % 15000:05}\n" for n in range(20000)))
    names.commit()
    names("init", "--pass", "intern", "--script", "words.txt", code=0)
    assert "`src/lib.rs:7`" in analysis_form(names)
    assert prove(names, "src/lib.rs:7", "src/lib.rs", BY_HASH) > 0.5
