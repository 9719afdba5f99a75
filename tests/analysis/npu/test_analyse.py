import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from passgate.analysis.npu.analyse import analyse
from passgate.analysis.shipped import shipped_data
from tests.analysis.npu.made import healthy, kernel, kinds, task, text, write


def test_a_healthy_profile_passes(tmp_path):
    result = analyse(write(tmp_path, healthy()))
    assert (result.verdict, result.findings, result.advice) == ("pass", [], [])
    assert (result.idle_us, result.steps, result.operators[0].share_pct) == (29, 3, 10)
    assert result.host.transfer_us is None


@pytest.mark.parametrize(
    ("kind", "extra", "words"),
    [
        ("hot", task("MatMul", 3045, 1005), "MatMul takes 25.0%"),
        ("idle", task("Late", 9000, 1), "is at OpJ -> Late"),
        ("conversion", task("TransData", 3045, 335), "(TransData) take 10.0%"),
        ("cast", task("Cast", 3045, 500), "take 14.2%"),
        ("ai_cpu", task("Sort", 3045, 335, "AI_CPU"), "10.00% of compute time falls back to AI CPU: Sort"),
        ("communication", task("allReduce", 2044, 4044, "HCCL"), "takes 50.1% of the span"),
        ("narrow", task("Scan", 3045, 335, Block_Num=1), "10.0% of compute time runs on 4 cores or fewer: Scan"),
        ("cube", task("MatMul", 3045, 50) | {"cube_utilization(%)": 12}, "use 12% of the cube cores"),
        ("warm_up", task("OpA", -600, 100, step=0), "The first step looks like warm-up"),
    ],
)
def test_each_fault_warns_alone(tmp_path, kind, extra, words):
    result = analyse(write(tmp_path, [*healthy(), extra | {"Step Id": 0 if kind == "warm_up" else 2}]))
    assert (result.verdict, kinds(result), result.advice) == (
        "warning",
        {kind},
        [shipped_data("npu")["advice"][kind]["do"]],
    )
    assert words in result.summary


@pytest.mark.parametrize(
    ("kind", "call"),
    [("sync", "SynchronizeStream"), ("allocation", "Malloc"), ("compile", "OpCompile"), ("transfer", "Memcpy")],
)
def test_host_calls_count_once_across_levels(tmp_path, kind, call):
    write(tmp_path, healthy())
    rows = f"Level,API Name,Time(us),Count\nacl,aclrt{call},900,3\nruntime,{call},880,3\nacl,aclnnAdd,100,9\n"
    write(tmp_path, rows, "api_statistic.csv")
    result = analyse(tmp_path)
    assert (kinds(result), getattr(result.host, f"{kind}_us")) == ({kind}, 900)
    assert result.host.api_us == {"acl": 1000, "runtime": 880}


def test_copies_on_the_device_and_a_broken_side_table(tmp_path):
    write(tmp_path, healthy(Device_id=0), "op_summary_1.csv")
    rows = "Device_id,kernel_type,task_time(us)\n0,MEMCPY_ASYNC,700\n1,MEMCPY_ASYNC,9\n0,AI_CORE,5\n"
    write(tmp_path, rows, "task_time_1.csv")
    write(tmp_path, "nothing,useful\n", "api_statistic_1.csv")
    result = analyse(tmp_path)
    assert (result.host.device_transfer_us, kinds(result)) == (700, {"transfer"})
    assert "has no column 'API Name'" in result.notes[0]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 80), st.integers(1, 15)), min_size=1, max_size=12))
def test_idle_is_the_time_that_no_task_covers(tmp_path_factory, spans):
    result = analyse(write(tmp_path_factory.mktemp("idle"), [task("Op", *each) for each in spans]))
    covered = {us for start, length in spans for us in range(start, start + length)}
    assert result.idle_us == max(covered) + 1 - min(covered) - len(covered)
    assert sum(result.gaps.tenths_pct) == pytest.approx(100 * bool(result.idle_us), abs=0.01)


@pytest.mark.parametrize(("taken", "fused", "parallel"), [("64,8", ["Conv2D + BatchNorm + Relu"], []), ("7", [], [30])])
def test_candidates_follow_the_tensor_sizes(tmp_path, taken, fused, parallel):
    rows = [
        task("Conv2D", 0, 90, Input_Shapes='"3,3"', Output_Shapes='"8,8,8"'),
        task("BatchNorm", 90, 30, "AI_VECTOR_CORE", Input_Shapes=f'"{taken};8"', Output_Shapes=f'"{taken}"'),
        task("Relu", 120, 30, "AI_VECTOR_CORE", Input_Shapes=f'"{taken}"', Output_Shapes=f'"{taken}"'),
    ]
    result = analyse(write(tmp_path, rows))
    assert [each.name for each in result.fusion] == fused
    assert [each.total_us for each in result.second_stream] == parallel


def test_one_step_asks_about_warm_up(tmp_path):
    result = analyse(write(tmp_path, healthy(steps=1)))
    assert result.verdict == "pass"
    assert result.notes[0].startswith("The profile holds one step: was there enough warm-up?")


def test_level0_takes_types_from_names(tmp_path):
    names = ["trans_TransData_4", "aclnnMm_Common_MatMulV2", "Conv2D12", "net/Cast-op7", "hcom_allGather__1_0"]
    rows = [task("N/A", 10 * at, 5, "N/A") | {"Name": name} for at, name in enumerate(names)]
    result = analyse(write(tmp_path, rows))
    assert [each.type for each in result.operators] == ["Cast", "Conv2D", "MatMulV2", "TransData"]
    assert (result.conversion_pct, result.ai_cpu_pct, result.communication.count) == (25, None, 1)


def test_a_host_profile_gets_no_npu_advice(tmp_path):
    rows = [task(kind, 500 * at, 200, "HOST_CPU") for at, kind in enumerate(["MatMul", "Relu", "Cast", "TransData"])]
    result = analyse(write(tmp_path, rows))
    assert (result.kind, result.fusion, result.cores) == ("host", [], None)
    assert result.summary.startswith("Host profile: ")
    assert result.advice == [each["do"] for each in shipped_data("npu")["host_advice"].values()]


@pytest.mark.parametrize(
    "rows", ["", text(healthy()).splitlines()[0], [task("Op", 0, 0)], [task("Op", 0, "N/A")], [task("x", 0, 5, "HCCL")]]
)
def test_an_empty_profile_is_inconclusive(tmp_path, rows):
    result = analyse(write(tmp_path, rows))
    assert (result.verdict, result.idle_us, result.operators) == ("inconclusive", None, [])


@pytest.mark.parametrize(
    ("fault", "found"),
    [({}, set()), ({"cores": (30, 45)}, {"imbalance"}), ({"frequency": 800}, {"frequency"}), ({"us": 400}, {"narrow"})],
)
def test_kernel_faults(tmp_path, fault, found):
    kernel(tmp_path / "OPPROF_1/device0/gather/0", **fault)
    result = analyse(tmp_path)
    assert (kinds(result), result.verdict) == (found | {"pipe_scalar"}, "warning" if found else "pass")
