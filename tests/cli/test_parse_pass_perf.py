import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from passgate.cli.runbook.parse_pass_perf import entry
from tests.analysis.timings.logs import PIPELINE, log, messages, prefixed, write

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "parse_pass_perf.py"


@pytest.fixture
def script(tmp_path, monkeypatch, capsys):
    def run(*argv):
        monkeypatch.setattr(sys, "argv", ["parse_pass_perf.py", *map(str, argv)])
        return entry(), "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    return run


def slow(us):
    return lambda name, _: us if name == "SplitReshape" else 1


def test_the_table_is_printed_and_saved(script, tmp_path):
    path = log(tmp_path)
    code, text = script("-l", path)
    [saved] = (tmp_path / "perf_logs").iterdir()
    assert re.fullmatch(r"pass_perf_\d{8}_\d{6}\.log", saved.name)
    assert (code, saved.read_text(), path.name in text) == (0, text, True)
    code, text = script("--log", path, "-q", "--log-dir", "a/b")
    assert [file.read_text() for file in (tmp_path / "a/b").iterdir()] == [text]
    assert path.name not in text


@pytest.mark.parametrize(("ops", "us", "code"), [(1000, 5_000_000, 1), (400_000, 30_000_000, 0)])
def test_the_exit_code_follows_the_table(script, tmp_path, ops, us, code):
    got, text = script("-l", log(tmp_path, {"f": ops}, us=slow(us)))
    assert (got, "MISSED" in text) == (code, bool(code))


@pytest.mark.parametrize("lines", [[], ["hello\n"]])
def test_a_log_with_no_timings_is_no_success(script, tmp_path, lines):
    assert script("-l", write(tmp_path, lines))[0] == 3


@pytest.mark.parametrize("options", [{"version": "r0.1.1"}, {"version": "r0.2.0"}, {"program": "kernel"}])
def test_older_lines_and_named_programs_are_read(script, tmp_path, options):
    code, text = script("-l", log(tmp_path, {"f": 1234}, **options))
    assert (code, "of 1,234 ops" in text, "SplitReshape" in text) == (0, True, True)


def test_both_thresholds_count(script, tmp_path):
    path = log(tmp_path, us=slow(90_000))
    flags = ([], ["--ops-threshold", 400_000], ["--time-threshold", 10])
    assert [script("-l", path, *flag)[0] for flag in flags] == [0, 1, 1]


@pytest.mark.parametrize("dash", "-_")
def test_rotated_files_are_read_once_whether_one_or_a_glob_names_them(script, tmp_path, dash):
    lines = prefixed(messages())
    files = [write(tmp_path, part, number=n, dash=dash) for n, part in enumerate((lines[:6], lines[6:]))]
    one = script("-l", files[0], "--compare", files[0])
    assert one == script("-l", *files, "--compare", *files)
    assert one[0] == 0
    assert all(re.search(rf"^{name} +1 ", one[1], re.MULTILINE) for name in PIPELINE)


def test_a_reused_pid_does_not_let_a_whole_run_hide_a_cut_one(script, tmp_path):
    write(tmp_path, prefixed(messages()[:4]))
    code, text = script("-l", write(tmp_path, prefixed(["Register pass: A", *messages()]), number=1))
    assert (code, "the log is cut" in text) == (3, True)


@pytest.mark.parametrize(("part", "cause"), [(slice(5, None), "missing"), (slice(7), "ends inside SplitReshape")])
def test_a_deleted_file_or_an_unfinished_pass_is_noticed(script, tmp_path, part, cause):
    code, text = script("-l", write(tmp_path, prefixed(messages())[part]))
    assert (code, cause in text) == (3, True)


def test_a_pass_that_is_gone_from_the_later_log_is_a_warning(script, tmp_path):
    new = log(tmp_path / "new", passes=[name for name in PIPELINE if name != "SplitReshape"])
    code, text = script("-l", new, "--compare", log(tmp_path / "old"))
    assert (code, "not in the new: SplitReshape" in text) == (1, True)


def test_different_op_counts_are_not_compared(script, tmp_path):
    code, text = script("-l", log(tmp_path / "new", {"f": 10}), "--compare", log(tmp_path / "old"))
    assert (code, "different workloads" in text, "Gain" in text) == (3, True, False)


def test_a_mean_does_not_hide_a_bad_function(script, tmp_path):
    path = log(tmp_path, {"small": 100, "big": 300_000}, us=lambda _, function: 10**7 if function == "small" else 1000)
    code, text = script("-l", path)
    assert (code, "took 10 s on small" in text) == (1, True)


@pytest.mark.parametrize("argv", [["-l", "gone.log"], ["--time-threshold", "soon"], ["--log-dir", "file"]])
def test_bad_input_gets_a_message(script, tmp_path, argv):
    (tmp_path / "file").touch()
    code, text = script("-l", log(tmp_path), *argv)
    assert (code, text.startswith("passgate: "), argv[1] in text) == (2, True, True)


@pytest.mark.parametrize("installed", [False, True])
def test_the_script_runs_from_the_checkout_and_from_elsewhere(tmp_path, installed):
    (tmp_path / "bin").mkdir()
    (tmp_path / "argparse.py").write_text("raise SystemExit(9)")
    path = shutil.copy(SCRIPT, tmp_path / "bin") if installed else SCRIPT
    argv = [sys.executable, path, "-l", log(tmp_path / "a b", us=slow(10**6))]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Over the target: SplitReshape" in done.stdout) == (1, True)
