import os
import subprocess
import sys
from pathlib import Path

import numpy
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper

from passgate.analysis.models.read import read_model
from passgate.errors import InputError


def save(folder, location="w.bin", dims=(2,), code=TensorProto.INT64, op="Reshape", offset=0):
    weight = TensorProto(name="w", data_type=code, dims=dims, data_location=TensorProto.EXTERNAL)
    weight.external_data.add(key="location", value=location)
    weight.external_data.add(key="offset", value=str(offset))
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in (("x", [6]), ("y", None)))
    graph = helper.make_graph([helper.make_node(op, ["x", "w"], ["y"])], "g", [x], [y], [weight])
    folder.mkdir(exist_ok=True)
    path = folder / "m.onnx"
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())
    return path


def test_a_small_external_constant_is_read(tmp_path):
    numpy.array([9, 3, 2], numpy.int64).tofile(tmp_path / "w.bin")
    assert read_model(save(tmp_path, offset=8)).graph.outputs[0].shape == (3, 2)


def test_a_missing_external_file_is_named(tmp_path):
    model = read_model(save(tmp_path))
    (weight,) = model.graph.initializers
    assert (model.missing_files, model.problems, weight.nbytes, weight.chunks) == (["w.bin"], [], 16, None)


def test_a_short_external_file(tmp_path):
    (tmp_path / "w.bin").write_bytes(bytes(15))
    with pytest.raises(InputError, match=r"w\.bin is truncated"):
        read_model(save(tmp_path))


def test_packed_weights_are_read_across_pieces(tmp_path):
    count = 2**20 + 3
    (tmp_path / "w.bin").write_bytes(b"\x21" * (count // 2 + 1))
    (weight,) = read_model(save(tmp_path, dims=[count], code=TensorProto.UINT4)).graph.initializers
    assert weight.nbytes == count // 2 + 1
    assert [piece[-3:].astype(int).tolist() for piece in weight.chunks()] == [[2, 1, 2], [1, 2, 1]]


@pytest.mark.parametrize("location", ["../w.bin", "{outside}/w.bin", "link.bin", "up/w.bin"])
def test_external_data_outside_the_folder(tmp_path, location):
    (tmp_path / "w.bin").write_bytes(bytes(16))
    path = save(tmp_path / "model", location.format(outside=tmp_path))
    (path.parent / "link.bin").symlink_to(tmp_path / "w.bin")
    (path.parent / "up").symlink_to(tmp_path)
    with pytest.raises(InputError, match="outside the model's folder"):
        read_model(path)


def test_a_file_cut_anywhere_is_refused(tmp_path):
    path = save(tmp_path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="not an ONNX model, or is truncated"):
            read_model(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Not found</html>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (helper.make_model(onnx.GraphProto(name="g")).SerializeToString(), "no nodes"),
    ],
    ids=["page", "pointer", "empty"],
)
def test_what_is_no_model(tmp_path, content, message):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_model(tmp_path / "m.onnx")


NAMED = '<ir_version: 9, opset_import: ["": %d, "mine": 1]> g (float[batch] data) => (float[] y) { y = Relu(data) }'


@pytest.mark.parametrize("name", [b"mine", b"batch", b"data", b"Relu"])
def test_a_name_that_is_not_text(tmp_path, name):
    whole = onnx.parser.parse_model(NAMED % 17).SerializeToString()
    (tmp_path / "m.onnx").write_bytes(whole.replace(name, b"\xff" + name[1:]))
    with pytest.raises(InputError, match=r"m\.onnx is damaged: the name .* is not UTF-8"):
        read_model(tmp_path / "m.onnx")


def test_an_opset_that_no_version_can_be(tmp_path):
    onnx.save(onnx.parser.parse_model(NAMED % 2**40), tmp_path / "m.onnx")
    with pytest.raises(InputError, match="version is out of range"):
        read_model(tmp_path / "m.onnx")


READ_ALL = """
import pathlib, re, sys
from passgate.analysis.models.read import read_model
(weight,) = read_model(pathlib.Path(sys.argv[1])).graph.initializers
print(sum(piece.nbytes for piece in weight.chunks()))
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


@pytest.mark.real
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_four_gigabytes_are_read_in_little_memory(tmp_path):
    size = 6 * 180_000_000 * 4
    with (tmp_path / "w.bin").open("wb") as stream:
        stream.truncate(size)
    path = save(tmp_path, dims=[6, 180_000_000], code=TensorProto.FLOAT, op="MatMul")
    read, peak_kib = map(int, subprocess.check_output([sys.executable, "-c", READ_ALL, path]).split())
    print(f"peak: {peak_kib} KiB")
    assert read == size
    assert peak_kib * 1024 < 300e6


@pytest.mark.real
@pytest.mark.parametrize("name", ["model.onnx", "model_quantized.onnx"])
def test_minilm_gets_all_shapes(name):
    if not (folder := os.environ.get("PASSGATE_TEST_MINILM")):
        pytest.skip("PASSGATE_TEST_MINILM is not set")
    model = read_model(next(Path(folder).rglob(name)), {"input_ids": (1, 128)})
    assert [value.name for node in model.graph.walk() for value in node.outputs if value.nbytes is None] == []
    assert (model.graph.outputs[0].shape, model.problems, model.unbound) == ((1, 128, 384), [], [])
