import json

import numpy as np
import pytest

from passgate.analysis.dumps.read import is_dump, read_dumps
from passgate.errors import InputError
from tests.analysis.overflow.recording import call, half, record

CALL = call("Tensor.__mul__.3.forward", [half(1, 2), 2.0], half(2, 4), parent="Module.a.A.forward.0", alpha=1)


def test_every_level_gives_the_same_dump(tmp_path):
    folder = record(tmp_path / "run", CALL, step=3, rank=2)
    for path in (tmp_path, tmp_path / "run", folder.parent, folder, folder / "dump.json", folder / "dump_tensor_data"):
        (dump,) = read_dumps(path)
        (operator,) = dump.operators
        assert (dump.step, dump.rank, operator.api, operator.parent) == (3, 2, "__mul__", "Module.a.A.forward.0")
        assert [value.name for value in operator.inputs] == ["input.0", "input.1", "input.alpha"]
        assert operator.outputs[0].tensor().load().tolist() == [2, 4]


def test_order_is_numeric_and_a_pid_is_no_rank(tmp_path):
    for step, rank in ((10, 0), (2, 10), (2, 9)):
        record(tmp_path, CALL, step=step, rank=rank)
    (tmp_path / "step10/rank0").rename(tmp_path / "step10/proc4711")
    assert [(dump.step, dump.rank) for dump in read_dumps(tmp_path)] == [(2, 9), (2, 10), (10, None)]


def test_two_runs_are_not_mixed(tmp_path):
    record(tmp_path / "a", CALL)
    record(tmp_path / "b", CALL)
    with pytest.raises(InputError, match="holds 2 dumps"):
        read_dumps(tmp_path)


def test_plain_tensors_in_a_step_folder_are_no_dump(tmp_path):
    folder = tmp_path / "step1/rank0"
    (folder / "dump_tensor_data").mkdir(parents=True)
    np.save(folder / "dump_tensor_data/x.npy", half(1))
    levels = (tmp_path, folder.parent, folder)
    assert all(map(is_dump, levels))
    np.save(folder / "x.npy", half(1))
    assert not any(map(is_dump, levels))
    (folder / "dump.json").touch()
    assert all(map(is_dump, levels))


def test_other_spellings(tmp_path):
    item = {"type": "mindspore.Tensor", "dtype": "Float16", "shape": [2], "Max": "inf", "Min": "-inf"}
    data = {
        "Cell.a.0.Dense.forward.1": {"input_args": [None, [item, item]], "parameters": {"weight": item}},
        "Module.a.Linear.parameters_grad.0": {"weight": [item]},
    }
    (tmp_path / "dump.json").write_text(json.dumps({"data": data}), encoding="utf-8-sig")
    (tmp_path / "stack.json").write_text(json.dumps({"Cell.a.0.Dense.forward.1": ["here"]}))
    cell, gradients = read_dumps(tmp_path)[0].operators
    assert (cell.is_module, cell.api, cell.frames) == (True, "Dense", ["here"])
    assert [(v.name, v.dtype, v.max) for v in cell.inputs] == [(f"input.1.{n}", "float16", np.inf) for n in (0, 1)]
    assert (gradients.direction, len(gradients.outputs)) == ("parameters_grad", 1)


@pytest.mark.parametrize("text", ['{"data": {"a": ', "[]", '{"name": 1}', '{"data": {"a": 1}}'])
def test_a_broken_dump_names_its_file(tmp_path, text):
    (tmp_path / "dump.json").write_text(text)
    with pytest.raises(InputError, match=r"dump\.json"):
        read_dumps(tmp_path)


@pytest.mark.parametrize("name", ["../../other.npy", "/other.npy", ".."])
def test_a_data_name_stays_in_the_folder(tmp_path, name):
    file = record(tmp_path, CALL) / "dump.json"
    file.write_text(file.read_text().replace("Tensor.__mul__.3.forward.output.0.npy", name))
    with pytest.raises(InputError, match="data_name"):
        read_dumps(tmp_path)


def test_a_file_must_be_what_the_dump_describes(tmp_path):
    record(tmp_path, CALL)
    value = read_dumps(tmp_path)[0].operators[0].outputs[0]
    np.save(value.file, half(1, 2, 3))
    with pytest.raises(InputError, match=r"holds float16 \[3\], but dump.json says float16 \[2\]"):
        value.tensor()
    value.file.rename(tmp_path / "other.npy")
    value.file.symlink_to(tmp_path / "other.npy")
    with pytest.raises(InputError, match="outside the dump"):
        value.tensor()


def test_recorded_tensors_agree_with_their_statistics(samples):
    operators = read_dumps(samples / "ascend/msprobe/tensor_L0/bf16")[0].operators
    values = [value for operator in operators for value in (*operator.inputs, *operator.outputs)]
    assert len(values) == 12
    assert [float(value.tensor().load().max()) for value in values] == [value.max for value in values]
