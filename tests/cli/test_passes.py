import csv
import json

import pytest

from passgate.cli.main import main
from tests.analysis.timings import test_llvm, test_spirv_opt
from tests.analysis.timings.logs import PIPELINE, inserted, log, messages, prefixed, write


@pytest.fixture
def passes(capsys):
    def run(*argv):
        code = main(["passes", "--json", *map(str, argv)])
        return code, json.loads(capsys.readouterr().out)

    return run


def test_it_agrees_with_every_real_sample(passes, samples):
    answers = sorted(samples.glob("pypto/logs/*/expected.json"))
    assert answers
    for answer in answers:
        expected = json.loads(answer.read_text())
        code, data = passes(answer.parent)
        whole = expected["functions_queued"] == expected["functions_finished"]
        assert (code, data["complete"]) == (0 if whole else 3, whole), answer
        assert data["functions"] == expected["ops_by_function"]
        assert data["total_us"] == expected["total_us"]
        assert data["passes"][0]["name"] == expected["slowest_pass"]
        assert {row["name"]: (row["count"], row["total_us"]) for row in data["passes"]} == {
            name: (len(us), sum(us.values())) for name, us in expected["us_by_pass_and_function"].items()
        }
        inside = next((p["pass_name"] for p in data["problems"] if p["kind"] == "cut"), None)
        assert inside == expected["unfinished_pass"]


def test_a_miss_is_a_warning_unless_strict(passes, tmp_path):
    path = log(tmp_path)
    for argv, code, verdict in [
        (["--strict"], 0, "pass"),
        (["--time-threshold", 0.09], 0, "warning"),
        (["--ops-threshold", 45_000_000, "--strict"], 1, "warning"),
        (["--time-threshold", 0.09, "--strict", "--pass", "SplitReshape"], 0, "pass"),
        (["--pass", "Nothing"], 3, "inconclusive"),
    ]:
        got, data = passes(path, *argv)
        assert (got, data["verdict"]) == (code, verdict), argv


def test_no_op_count_is_no_pass(passes, tmp_path):
    code, data = passes(log(tmp_path, version="r0.1.0"))
    assert (code, data["verdict"], data["complete"]) == (0, "warning", True)


def test_empty_cut_and_skipped_logs_exit_3(passes, tmp_path):
    for lines in ([], messages()[:-1], inserted(messages(), "<SplitReshape>", "Pass [SplitReshape] is skipped.")):
        code, data = passes(write(tmp_path, prefixed(lines)))
        assert (code, data["verdict"], data["complete"]) == (3, "inconclusive", False)
    assert passes(tmp_path, "--pass", "AssignMemoryType")[0] == 0


def test_bad_usage_exits_2(passes, tmp_path):
    assert passes(tmp_path / "absent")[0] == 2
    assert passes(tmp_path, "--ops-threshold", 0)[0] == 2


def test_compare(passes, tmp_path, capsys):
    old = log(tmp_path / "old", us=lambda *_: 400)
    lines = inserted(messages(us=lambda *_: 100), "<SplitReshape>", "[SplitReshape] Step index cost 40 us")
    assert main(["passes", str(write(tmp_path / "new", prefixed(lines))), "--compare", str(old)]) == 0
    text = capsys.readouterr().out
    assert text.count("+75.0%") == len(PIPELINE)
    assert "not evidence" in text
    assert "Timers in SplitReshape" in text
    code, data = passes(log(tmp_path / "small", {"f": 900}), "--compare", old)
    assert (code, data["verdict"], data["comparison"]) == (3, "inconclusive", None)


def test_csv_keeps_names_as_text_and_spares_the_log(passes, tmp_path):
    path = log(tmp_path, {"=1+1": 1000})
    passes(path, "--csv", tmp_path / "out.csv")
    first = next(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert (first["name"], first["total_us"], first["worst_function"]) == ("CodegenPreproc", "500", "'=1+1")
    assert passes(path, "--csv", path)[0] == 2
    assert passes(path)[0] == 0


def test_the_format_is_recognised_after_much_other_output(passes, tmp_path):
    other = "%1 = OpLabel\n" * 80_658  # so that the heading straddles two blocks
    (tmp_path / "spirv").write_text(other + test_spirv_opt.REPORT)
    (tmp_path / "llvm").write_text(other + test_llvm.REPORT)
    code, data = passes(tmp_path / "llvm")
    assert (code, data["passes"][0]["name"], data["resolution_us"]) == (0, "GVNPass", 100)
    assert passes(tmp_path / "spirv")[1]["problems"][0]["kind"] == "unproven"
    code, data = passes(tmp_path / "spirv", "--clean-exit")
    assert (code, data["total_us"]) == (0, 1_440_000)


def test_a_pattern_reads_any_other_log(passes, tmp_path):
    (tmp_path / "log").write_text("100 nodes\nFold: 25\n")
    assert "--pattern" in passes(tmp_path)[1]["caveats"][0]
    flags = ["--pattern", r"(?P<name>\w+): (?P<time>\d+)", "--unit=ms", "--ops-pattern", r"(?P<ops>\d+) nodes"]
    code, data = passes(tmp_path, *flags, "--last-pass=Fold")
    assert (code, data["total_us"], data["passes"][0]["meets_target"]) == (0, 25_000, False)
    assert passes(tmp_path, *flags, "--reader=llvm")[0] == 2
