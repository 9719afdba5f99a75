from pathlib import Path

import pytest

from passgate.cli.main import main

STACKS = "main;P::RunOnFunction;slow 40\nmain;other 9\n"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").write_text(STACKS)


def test_draws_the_pass_and_keeps_an_earlier_picture():
    assert main(["flamegraph", "in", "--pass", "P", "--folded", "out"]) == 0
    assert main(["flamegraph", "in"]) == 0
    assert Path("out").read_text() == "P::RunOnFunction;slow 40\n"
    assert [">other<" in Path(name).read_text() for name in ("flamegraph.svg", "flamegraph-2.svg")] == [False, True]


def test_diff_takes_the_earlier_profile():
    Path("later").write_text("main;other 49\n")
    assert main(["flamegraph", "later", "--diff", "in", "-o", "pictures/d.svg"]) == 0
    assert "slow&#10;40 samples → 0 samples (gone)" in Path("pictures/d.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("words", [["-o", "link"], ["--folded", "./in"], ["-o", "x", "--folded", "x"], ["-o", "."]])
def test_never_overwrites_its_input(words):
    Path("link").symlink_to("in")
    assert main(["flamegraph", "in", *words]) == 2
    assert Path("in").read_text() == STACKS


def test_no_samples_no_picture():
    assert main(["flamegraph", "in", "--pass", "Q"]) == 3
    assert not list(Path().glob("*.svg"))


@pytest.mark.parametrize(("samples", "code"), [(5, 1), (50, 0), (0, 3)])
def test_strict_fails_on_a_warning(samples, code):
    Path("in").write_text(f"main;P::RunOnFunction {samples}\nmain;other 9\n")
    assert main(["flamegraph", "in", "--pass", "P", "--strict"]) == code
