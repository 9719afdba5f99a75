import re

import pytest

from benchmarks import __main__ as command
from benchmarks._peers import Peers, SetupError


def test_each_benchmark_has_a_name():
    modules = {path.stem for path in (command.ROOT / "benchmarks").glob("[!_]*.py")}
    assert {benchmark.module for benchmark in command.BENCHMARKS.values()} == modules


def test_the_docs_name_only_benchmarks_that_exist():
    text = "".join(path.read_text() for path in (command.ROOT / "README.md", *command.ROOT.glob("docs/*.md")))
    assert set(re.findall(r"`scripts/benchmark ([a-z][\w-]*)", text)) - {"all", *command.BENCHMARKS} == set()


def test_a_misspelt_name(capsys):
    with pytest.raises(SystemExit):
        command.main(["history", "chian"])
    assert "Did you mean 'chain'?" in capsys.readouterr().err


def test_a_peer_that_cannot_be_set_up_fails_only_its_own_benchmark(capsys, monkeypatch):
    def refuse(*_):
        raise SetupError("no index")

    monkeypatch.setattr(Peers, "program", refuse)
    assert command.main(["--quick", "chain", "history"]) == 1
    out, err = capsys.readouterr()
    assert "chain cannot run: no index" in err
    assert err.endswith("missed a limit: chain\n")
    assert out.startswith("## False marks")
    assert "`scripts/benchmark --quick history` took" in out
