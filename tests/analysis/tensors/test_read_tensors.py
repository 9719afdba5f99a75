import pickle
import subprocess
import sys
import tracemalloc
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from passgate.analysis.tensors import _stored, dtypes
from passgate.analysis.tensors.read import read_tensors
from passgate.analysis.tensors.tensor import Tensor
from passgate.errors import InputError

BASE = np.arange(60, dtype=np.float32).reshape(3, 4, 5)


def literal(value):
    return pickle.dumps(value, 2)[2:-1]


def pickled(shape, strides, offset=0, storage="torch\nFloatStorage", dtype=None):
    """The opcodes that torch.save writes for a tensor."""
    identity = b"(" + literal("storage") + f"c{storage}\n".encode() + literal("0") + literal("cpu") + b"K\0tQ"
    arguments = b"".join(map(literal, (offset, shape, strides, False))) + b"ccollections\nOrderedDict\n)R"
    typed = f"ctorch\n{dtype}\n".encode() if dtype else b""
    return b"ctorch._utils\n_rebuild_tensor_v%d\n(" % (3 if dtype else 2) + identity + arguments + typed + b"tR"


def save_pt(path, program, array=BASE, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("any/data.pkl", b"\x80\2" + program + b".")
        archive.writestr("any/byteorder", "big" if array.dtype.byteorder == ">" else "little")
        archive.writestr("any/data/0", array.tobytes())
    return path


def only(path, **stated):
    (tensor,) = read_tensors(path, **stated).values()
    return tensor


@given(
    axes=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=4),
    offset=st.integers(0, 10),
    elements=st.integers(1, 20),
    compression=st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]),
)
def test_any_view_comes_in_row_major_chunks(tmp_path_factory, axes, offset, elements, compression):
    shape, strides = tuple(n for n, _ in axes), tuple(stride for _, stride in axes)
    path = save_pt(tmp_path_factory.getbasetemp() / "view.pt", pickled(shape, strides, offset), BASE, compression)
    wanted = np.lib.stride_tricks.as_strided(BASE.ravel()[offset:], shape, [4 * s for s in strides]).ravel().tolist()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_BAND_BYTES", "_SPAN_BYTES", "_CHEAP_BYTES"):
            patch.setattr(_stored, name, 24)
        chunks = [chunk.tolist() for chunk in only(path).chunks(elements)]
    assert chunks == [wanted[at : at + elements] for at in range(0, len(wanted), elements)]


def test_dicts_and_lists(tmp_path):
    listed = b"(" + pickled((2,), (1,)) + literal(7) + pickled((), (), 9) + b"l"
    tensors = read_tensors(save_pt(tmp_path / "a.pt", b"(" + literal("x") + listed + b"d"))
    assert {name: tensor.load().tolist() for name, tensor in tensors.items()} == {"x.0": [0, 1], "x.2": 9}


@pytest.mark.parametrize(
    ("kind", "how"),
    [
        (">f4", {}),
        (np.float16, {"storage": "torch\nHalfStorage"}),
        (ml_dtypes.bfloat16, {"storage": "torch\nBFloat16Storage"}),
        (ml_dtypes.float8_e4m3fn, {"storage": "torch.storage\nUntypedStorage", "dtype": "float8_e4m3fn"}),
    ],
)
def test_torch_types(tmp_path, kind, how):
    array = np.array([1, -2.5, 96], kind)
    loaded = only(save_pt(tmp_path / "a.pt", pickled((2,), (1,), 1, **how), array)).load()
    assert (loaded.dtype.name, loaded.astype(float).tolist()) == (array.dtype.name, [-2.5, 96])


NPU_LAYOUT = {"base_sizes_/2/": True, "origin_format_/ND": True, "npu_format_/FRACTAL_NZ": True}


@pytest.mark.parametrize(
    ("rebuild", "last"),
    [
        (b"torch._utils\n_rebuild_tensor_v2", literal(NPU_LAYOUT)),
        (b"torch_npu.utils.storage\n_rebuild_npu_tensor", literal(29)),
        (b"torch_npu.utils.storage\n_rebuild_npu_tensor", b"ctorch_npu.npu._format\nFormat\n(K\2tR"),
    ],
    ids=["metadata", "number", "enum"],
)
def test_a_tensor_saved_straight_from_an_npu(tmp_path, rebuild, last):
    program = pickled((2,), (1,), 3).replace(b"torch._utils\n_rebuild_tensor_v2", rebuild)[:-2] + last + b"tR"
    assert only(save_pt(tmp_path / "a.pt", program)).load().tolist() == [3, 4]


def test_a_pickles_code_is_not_run(tmp_path):
    path = save_pt(tmp_path / "a.pt", b"cos\nmkdir\n(" + literal(str(tmp_path / "made")) + b"tR")
    with pytest.raises(InputError, match=r"os\.mkdir"):
        read_tensors(path)
    assert not (tmp_path / "made").exists()
    np.save(tmp_path / "b.npy", np.array([{}]))
    with pytest.raises(InputError, match="type object"):
        read_tensors(tmp_path / "b.npy")


@pytest.mark.parametrize(
    ("program", "said"),
    [
        (pickled((61,), (1,)), "past the end"),
        (pickled((2,), (-1,)), "stride"),
        (pickled((2,), (1,), -1), "offset"),
        (pickled((2,), (1,), storage="torch\nComplexFloatStorage"), "ComplexFloat"),
        (pickled((2,), (1,))[:-2] + literal({"neg": True, **NPU_LAYOUT}) + b"tR", "negated"),
        (b"]q\0h\0a", "hold themselves"),
        (literal({"epoch": 1}), "no tensor"),
    ],
    ids=range(7),
)
def test_unsound_pt_files(tmp_path, program, said):
    with pytest.raises(InputError, match=said):
        read_tensors(save_pt(tmp_path / "a.pt", program))


@pytest.mark.parametrize(
    "array",
    [np.asfortranarray(BASE), BASE.astype(">f2"), BASE.astype(ml_dtypes.bfloat16), BASE > 7, BASE[:0], BASE[0, 0, 1]],
)
def test_numpy_files_and_arrays(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "b.npz", a=array)
    np.savez_compressed(tmp_path / "c.npz", a=array)
    for tensor in (Tensor.of(array), *(read_tensors(path)["a"] for path in tmp_path.iterdir())):
        assert (tensor.dtype, tensor.shape) == (array.dtype.name, array.shape)
        assert np.array_equal(tensor.load(), array)


@pytest.mark.parametrize("name", [name for name in dtypes.NAMES if name.startswith("float8")])
def test_every_fp8_as_its_writers_save_it(tmp_path, name):
    array = np.array([[1, 2], [4, 8]], getattr(ml_dtypes, name))
    np.save(tmp_path / "a.npy", array)
    save_file({"a": array}, tmp_path / "a.safetensors")
    for tensor in (only(tmp_path / "a.npy", dtype=name), only(tmp_path / "a.safetensors")):
        assert (tensor.dtype, tensor.load().astype(float).tolist()) == (name, [[1, 2], [4, 8]])


def test_an_archives_directory_is_read_once(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", a=BASE, b=BASE.T)
    opened, real = [], zipfile.ZipFile
    monkeypatch.setattr(zipfile, "ZipFile", lambda path: opened.append(path) or real(path))
    tensors = read_tensors(tmp_path / "a.npz")
    assert [tensor.load().tolist() for tensor in tensors.values()] == [BASE.tolist(), BASE.T.tolist()]
    assert len(opened) == 1


@pytest.fixture
def files(tmp_path):
    save_pt(tmp_path / "a.pt", pickled(BASE.shape, (20, 5, 1)))
    np.save(tmp_path / "a.npy", BASE)
    np.savez(tmp_path / "a.npz", a=BASE)
    save_file({"a": BASE}, tmp_path / "a.safetensors", {"by": "test"})
    BASE.tofile(tmp_path / "a.bin")
    BASE.tofile(tmp_path / "a.data")
    (tmp_path / "a.csv").write_text("Key,Value\r\n\r\nDTYPE,7\r\nshape,3x4x5\r\nelement_count,60\r\n", "utf-8-sig")
    return tmp_path


@pytest.mark.parametrize("suffix", ["pt", "npy", "npz", "safetensors", "bin", "data"])
def test_each_format_whole_and_cut_short(files, suffix):
    path = files / f"a.{suffix}"
    assert np.array_equal(read_tensors(path, "fp32", BASE.shape)["a"].load(), BASE)
    whole = path.read_bytes()
    for length in (*range(0, len(whole), 13), len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=path.name):
            read_tensors(path, "fp32", BASE.shape)


@pytest.mark.parametrize("separator", ";\t")
def test_a_checkpoints_table_saved_by_a_spreadsheet(files, separator):
    (files / "a.csv").write_text("key,value\ndtype,7\nshape,3x4x5\nelement_count,60\n".replace(",", separator))
    assert np.array_equal(only(files / "a.data").load(), BASE)


def test_what_a_file_does_not_say_is_not_guessed(files):
    with pytest.raises(InputError, match="no type or shape"):
        read_tensors(files / "a.bin")
    np.save(files / "a.npy", BASE.astype(ml_dtypes.float8_e4m3fn))
    with pytest.raises(InputError, match="which fp8"):
        read_tensors(files / "a.npy")
    (files / "a.csv").write_text("dtype,17\nshape,240\n")
    with pytest.raises(InputError, match="e4m3 or e5m2"):
        read_tensors(files / "a.data")
    assert only(files / "a.data", dtype="e5m2").dtype == "float8_e5m2"


def test_memory_follows_the_chunk(tmp_path):
    tensor = only(save_pt(tmp_path / "a.pt", pickled((1 << 21,), (1,)), np.ones(1 << 21, np.float32)))
    tracemalloc.start()
    total = sum(float(chunk.sum()) for chunk in tensor.chunks(1 << 14))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 1 << 21
    assert peak < 1 << 20


@pytest.mark.parametrize("name", [name for name in dtypes.NAMES if dtypes.is_float(name)])
def test_limits_agree_with_ml_dtypes(name):
    facts = ml_dtypes.finfo(dtypes.numpy_dtype(name))
    assert (dtypes.epsilon(name), dtypes.largest(name)) == (float(facts.eps), float(facts.max))


def test_arrays_need_numpy_alone():
    code = (
        "import sys; from passgate.analysis.tensors.tensor import Tensor; Tensor.of([1.0]).load(); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"ml_dtypes", "yaml", "torch", "jinja2"} & set(loaded)


def test_a_folder_with_no_name_is_refused():
    with pytest.raises(InputError, match="not a tensor file"):
        read_tensors(".")
