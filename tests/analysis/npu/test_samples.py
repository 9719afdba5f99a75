import json

import pytest

from passgate.analysis.npu.analyse import analyse

TABLES = [
    "kernel_details_2023",
    "kernel_details_quoted_tab",
    "msprof_made",
    "op_summary_ragged",
    "torch_npu_level0",
    "torch_npu_level1",
    "torch_npu_level1_rank1",
    "torch_npu_llm",
]


@pytest.fixture(scope="module")
def expected(samples):
    answers = json.loads((samples / "ascend/expected.json").read_text())
    return {key.split("/")[1]: (key, value) for key, value in answers.items() if key.startswith("profile/")}


def test_no_entry_is_left_out(expected):
    assert set(expected) == {*TABLES, "msopprof_made"}


@pytest.mark.parametrize("name", TABLES)
def test_recorded_tables(samples, expected, name):
    key, want = expected[name]
    got = analyse(samples / "ascend/profile" / name)
    assert analyse(samples / "ascend" / key).operators == got.operators
    assert (got.tasks, got.ragged_lines) == (want["rows"], want["ragged_lines"])
    assert (got.gaps.count, got.gaps.over_1ms) == (want["gap_count"], want["gaps_over_1ms"])
    figures = {
        "communication_rows": got.communication.count,
        "compute_sum_us": got.compute_us,
        "compute_union_us": got.compute_busy_us,
        "communication_sum_us": got.communication.total_us,
        "communication_union_us": got.communication.busy_us,
        "span_us": got.span_us,
        "busy_union_us": got.busy_us,
        "idle_us": got.idle_us,
        "idle_pct": got.idle_pct,
        "name_contains_transdata_pct": got.conversion_pct,
        "name_contains_cast_pct": got.cast_pct,
        "ai_cpu_pct": got.ai_cpu_pct or 0,
    }
    assert figures == pytest.approx({field: want[field] for field in figures}, abs=0.005)
    assert [(gap.us, gap.after, gap.before) for gap in got.gaps.largest[:3]] == [
        (pytest.approx(gap["us"], abs=0.002), gap["after"], gap["before"]) for gap in want["largest_gaps"]
    ]
    cores = {core.replace("N/A", "UNKNOWN"): count for core, count in want["cores"].items()}
    assert {each.name: each.count for each in got.cores.shares} == {
        core: count for core, count in cores.items() if core not in ("HCCL", "COMMUNICATION")
    }
    if want["top_types_pct_of_compute"]:
        assert [[each.type, each.share_pct] for each in got.operators[:3]] == want["top_types_pct_of_compute"]
        assert got.transpose_pct == want["transpose_pct"]
    if vendor := want.get("vendor_step_trace"):
        assert got.idle_us == pytest.approx(vendor["Free"], abs=0.03)
    assert got.verdict == "warning"


def test_recorded_kernel(samples, expected):
    key, want = expected["msopprof_made"]
    (kernel,) = analyse(samples / "ascend" / key).kernels
    assert {field: getattr(kernel, field) for field in want} == want


def test_slow_model_case(samples):
    names = ("torch_npu_level0", "torch_npu_level1", "kernel_details_2023")
    level0, level1, older = (analyse(samples / "ascend/profile" / name) for name in names)
    assert round(level0.conversion_pct) == round(level1.conversion_pct) == 16
    assert {each.type: each.count for each in level0.operators} == {each.type: each.count for each in level1.operators}
    assert any("1.56% of compute time falls back to AI CPU" in reason for reason in older.reasons)
    assert all(any("enough warm-up?" in note for note in each.notes) for each in (level0, level1, older))


def test_two_ranks_of_one_job_are_alike_and_two_models_are_not(samples):
    folder = samples / "ascend/profile"
    assert analyse(folder / "torch_npu_level1", folder / "torch_npu_level1_rank1").comparison.verdict == "pass"
    assert analyse(folder / "msprof_made", folder / "torch_npu_level1").comparison.verdict == "pass"
    assert analyse(folder / "torch_npu_llm", folder / "torch_npu_level1").verdict == "inconclusive"
