import gzip
import re

import pytest

from passgate.analysis.npu.analyse import analyse
from passgate.errors import InputError
from tests.analysis.npu.made import healthy, kernel, kinds, task, text, write

ROWS = [*healthy(), task("TransData", 3100, "1234.567", step=2)]
CLEAN = text(ROWS)


def figures(path):
    result = analyse(path)
    return (
        result.idle_us,
        result.conversion_pct,
        result.steps,
        [each.total_us for each in result.operators],
        result.flaws,
    )


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Profile, Monday\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
        CLEAN.lower(),
        CLEAN.upper(),
        CLEAN.replace("\n", ",,\n"),
        text(ROWS, "\t"),
        text(ROWS, ";").replace(".", ","),
        text(ROWS, ";").replace("100.5", "100,5").replace("1234.567", "1.234,567"),
        CLEAN.replace("1234.567", '"1,234.567"'),
        text(ROWS[::-1]),
        text(ROWS[:9]) + text(ROWS[9:]),
        CLEAN.replace("\n", "\n,,,,-,us\n", 1) + "Total,,,,,4249.567\n",
        f"```csv\n{CLEAN}```\n",
    ],
    ids=range(13),
)
def test_a_saved_again_table_gives_the_same_figures(tmp_path, saved):
    assert figures(write(tmp_path / "saved", saved)) == figures(write(tmp_path / "clean", CLEAN))


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (re.sub(r"175\d+\.\d+", "1.75E+15", CLEAN), "line 2: the start time '1.75E+15' has lost digits"),
        (text([task("Op", 0, "1,234")]), "'1,234' is ambiguous"),
        (CLEAN.replace("1234.567", "-4"), "line 32: the duration '-4' is not a number"),
        (CLEAN.replace("1234.567", "inf"), "is not a number"),
        (CLEAN.replace("1234.567", "9e15"), "holds times of centuries"),
        (CLEAN.replace("Duration(us)", "Duration(ms)"), "no column 'Duration(us)'"),
        (CLEAN.replace("aclnnOpC", '"aclnnOpC', 1), "line 4: a quote is never closed"),
        (CLEAN.encode("utf-16-le").decode(), "not CSV text in UTF-8"),
    ],
    ids=range(8),
)
def test_a_spoilt_table_is_refused_with_its_cause(tmp_path, saved, words):
    with pytest.raises(InputError, match=re.escape(words)):
        analyse(write(tmp_path, saved))


@pytest.mark.parametrize("rows", [1, 7, len(ROWS)])
def test_a_table_that_is_read_in_parts_gives_the_same_result(tmp_path, monkeypatch, rows):
    path = write(tmp_path, CLEAN.replace("100.5", "N/A", 1))
    whole = analyse(path)
    monkeypatch.setattr("passgate.analysis.npu._table._ROWS_AT_ONCE", rows)
    assert analyse(path) == whole
    assert "line 2 has no start time or duration" in whole.summary


def test_start_times_cut_to_15_digits_are_named(tmp_path):
    result = analyse(write(tmp_path, re.sub(r"(175\d{12})\d\.\d+", r"\g<1>0", CLEAN)))
    assert "a spreadsheet cut it to 15 digits" in result.summary


def test_a_short_row_is_left_out_and_named(tmp_path):
    result = analyse(write(tmp_path, CLEAN.replace(",1234.567", "")))
    assert (result.verdict, result.ragged_lines, result.tasks) == ("warning", [32], 30)


def test_a_short_row_of_a_side_table_is_named(tmp_path):
    write(tmp_path, CLEAN)
    write(tmp_path, "Level,API Name,Time(us),Count\nacl,aclnnAdd,100,9\nacl,aclrtSync", "api_statistic.csv")
    result = analyse(tmp_path)
    assert result.host.api_us == {"acl": 100}
    assert any(note.startswith("api_statistic.csv: line 3 has more or fewer cells") for note in result.notes)


def test_a_time_too_small_for_a_decimal_is_zero(tmp_path):
    assert analyse(write(tmp_path, CLEAN.replace("1234.567", "1e-" + "9" * 22))).compute_us == 3015


def test_slices_join_and_an_older_export_is_ignored(tmp_path):
    folder = tmp_path / "out/PROF_1/mindstudio_profiler_output"
    write(folder, ROWS[:5], "op_summary_slice_0_20260101000000.csv")
    first = write(folder, ROWS[:12], "op_summary_slice_0_20260102000000.csv")
    (folder / "op_summary_slice_1_20260102000001.csv.gz").write_bytes(gzip.compress(text(ROWS[12:]).encode()))
    assert figures(tmp_path / "out") == figures(first) == figures(write(tmp_path / "clean", CLEAN))
    for file in folder.glob("*slice_0*"):
        file.unlink()
    assert analyse(folder).summary.startswith("Slice 0 of ")


@pytest.mark.parametrize("ending", [" - Copy", " (1)", "_old"])
def test_a_copy_beside_a_table_is_not_added_to_it(tmp_path, ending):
    calls = "Level,API Name,Time(us),Count\nacl,aclnnAdd,100,9\n"
    write(tmp_path / "npu", CLEAN)
    write(tmp_path / "npu", calls.replace("100", "7"), f"api_statistic{ending}.csv")
    assert analyse(tmp_path / "npu").host.api_us == {"acl": 7}
    for number in (0, 1):
        write(tmp_path / "npu", calls, f"api_statistic_slice_{number}_20260101000000.csv")
    assert analyse(tmp_path / "npu").host.api_us == {"acl": 200}
    for file in list(kernel(tmp_path / "op", us=90, cores=(10, 80)).iterdir()):
        file.rename(file.with_stem(file.stem + ending))
    result = analyse(kernel(tmp_path / "op"))
    assert (result.compute_us, result.kernels[0].slowest_over_fastest_block) == (50, 1)


def test_a_cut_archive_is_refused(tmp_path):
    (tmp_path / "kernel_details.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-30])
    with pytest.raises(InputError, match="cannot be read"):
        analyse(tmp_path)


def test_devices_in_one_table_stay_apart(tmp_path):
    result = analyse(write(tmp_path, healthy(Device_id=0) + healthy(us=200, Device_id=1), "op_summary.csv"))
    assert [(each.compute_us, each.idle_us) for each in result.devices] == [(3015, 29), (6000, 29)]
    assert (result.device, result.tasks, kinds(result)) == ("op_summary.csv, device 1", 30, {"ranks"})


def test_ranks_stay_apart_and_their_inner_exports_are_not_counted(tmp_path):
    for rank in (0, 1):
        run = tmp_path / f"worker{rank}_ascend_pt"
        write(run / "ASCEND_PROFILER_OUTPUT", healthy())
        write(run / "PROF_1/mindstudio_profiler_output", healthy(), "op_summary_1.csv")
        write(run, "{}", f"profiler_info_{rank}.json")
    assert [(each.rank, each.idle_us) for each in analyse(tmp_path).devices] == [(0, 29), (1, 29)]


@pytest.mark.parametrize(
    ("name", "words"),
    [("ascend_pytorch_profiler_0.db", "only a database export"), ("PROF_1", "--export=on"), ("a.txt", "holds no")],
)
def test_a_folder_without_tasks_says_what_it_holds(tmp_path, name, words):
    write(tmp_path, "", name)
    with pytest.raises(InputError, match=words):
        analyse(tmp_path)
