import os
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

from passgate._util.outputs import Output, check_all
from passgate.cli.main import main
from passgate.errors import InputError


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSGATE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    Path("s.folded").write_text("main;f 100\n")
    Path("time.log").write_text("Fold took 5\n")
    Path("op_summary.csv").write_text("Op Name,OP Type,Task Start Time(us),Task Duration(us)\na,Add,1,5\nb,Mul,6,5\n")
    np.save("g.npy", np.ones(4))
    model = '<ir_version: 9, opset_import: ["": 17]> g (float[4] x) => (float[4] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(model), "m.onnx")


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("flamegraph s.folded -o out.svg", "out.svg"),
        ("flamegraph s.folded --folded out", "out"),
        ("flamegraph s.folded --folded out", "out.json"),
        ("compare g.npy g.npy --csv out.csv", "out.csv"),
        ("compare g.npy g.npy --plot out.svg", "out.svg"),
        ("audit m.onnx --output out.json", "out.json"),
        ("audit m.onnx --report out.md", "out.md"),
        ("audit m.onnx --report out.md", "out.memory.svg"),
        ("profile op_summary.csv --timeline out.svg", "out.svg"),
        ("profile op_summary.csv --snapshot out.json", "out.json"),
        (r"passes time.log --pattern (?P<name>\w+).took.(?P<time>\d+) --unit us --clean-exit --csv out.csv", "out.csv"),
    ],
)
def test_a_command_replaces_its_own_output_and_nothing_of_the_users(command, file):
    assert [main(command.split()), main(command.split())] == [0, 0]
    for text in (Path(file).read_bytes() + b"my remark\n", b"my source\n"):
        Path(file).write_bytes(text)
        assert main(command.split()) == 2
        assert Path(file).read_bytes() == text
    Path(file).unlink()
    assert main(command.split()) == 0


@pytest.mark.parametrize("option", ["--csv", "--chart"])
def test_history_leaves_the_users_file(option):
    Path("mine.svg").write_text("mine")
    assert main(["history", option, "mine.svg"]) == 2


def test_a_refusal_comes_before_anything_is_written():
    assert main(["flamegraph", "s.folded", "-o", "new.svg", "--folded", "time.log"]) == 2
    assert not Path("new.svg").exists()


def test_an_own_output_is_kept_from_another_kind_and_when_it_is_an_input():
    own = Output(Path("a"), "table")
    own.write("rows")
    Path("link").symlink_to("a")
    with pytest.raises(InputError, match="own picture"):
        Output(Path("link"), "picture").write("lines")
    with pytest.raises(InputError, match="is an input"):
        check_all(own, inputs=(Path("link"),))
    assert Path("a").read_text() == "rows"


def test_empty_files_and_devices_are_written():
    Path("empty").touch()
    for path in ("empty", os.devnull):
        Output(Path(path), "table").write("rows")
    assert Path("empty").read_text() == "rows"


def test_only_the_running_step_replaces_a_file_in_its_folder(monkeypatch):
    output = Output(Path("run/steps/1/t.csv"), "table")
    output.write("rows")
    Path("run/journal.jsonl").touch()
    with pytest.raises(InputError, match="evidence"):
        output.write("other")
    monkeypatch.setenv("PASSGATE_OUT", str(output.path.parent.absolute()))
    output.write("other")
    assert output.path.read_text() == "other"
