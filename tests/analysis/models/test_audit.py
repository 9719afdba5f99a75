import json
import os
from pathlib import Path

import numpy
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from passgate._util.templating import render
from passgate.analysis.models.audit import audit_model
from passgate.analysis.models.chips import find_chip, load_chips
from passgate.analysis.models.read import from_proto, read_model
from passgate.analysis.verdicts import plain
from passgate.errors import InputError
from passgate.language import speaking

node = helper.make_node


def audit(path, *target):
    return audit_model(read_model(path), *target)


def build(nodes, inputs, weights=None, opset=17, dtype=TensorProto.FLOAT16, outputs=("y",)):
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info(name, dtype, shape) for name, shape in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in (weights or {}).items()],
    )
    return from_proto(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8))


def single(op, shape, opset=17, dtype=TensorProto.FLOAT16, **attributes):
    return build([node(op, ["x"], ["y"], "it", **attributes)], {"x": shape}, opset=opset, dtype=dtype)


def conv(shape, kernel, **attributes):
    return build([node("Conv", ["x", "w"], ["y"], "it", **attributes)], {"x": shape, "w": kernel})


def gather(columns):
    return build([node("Gather", ["x", "i"], ["y"], "it")], {"x": [1000, columns]}, {"i": numpy.arange(4)})


def found(result, label):
    (finding,) = [finding for finding in result.findings if finding.label == label]
    assert finding.node and finding.remedy
    return finding


@pytest.mark.parametrize("name", ["overflow_conv3d", "wide_conv2d", "big_matmul_tiles"])
def test_the_samples_verdicts(samples, name):
    expected = json.loads((samples / "onnx/expected.json").read_text())["small_models"][f"{name}.onnx"]["expect"]
    for target in ("generic", "ascend"):
        result = audit(samples / f"onnx/models/{name}.onnx", target)
        assert result.verdict == expected[target].split()[0].lower()
    (operator,) = result.operators
    assert operator.row_band_bytes == expected.get("row_band_bytes")
    assert operator.window_bytes == expected.get("window_bytes")
    assert found(result, "Tiled" if "tiled" in expected["ascend"] else "Memory Limit Exceeded").node == operator.node


def test_the_other_ascend_samples(samples):
    models = samples / "onnx/models"
    assert "the model has opset 21" in audit(models / "opset21_conv.onnx", "ascend").reasons[0]
    for chip in load_chips().values():
        (operator,) = audit(models / "gather_rows.onnx", "ascend", chip.name).operators
        assert (operator.row_bytes, operator.unit) == (32, "SIMT" if chip.name.startswith("950") else "Vector")
    result = audit(models / "nonzero.onnx")
    assert result.verdict == "inconclusive"
    assert "data dependent. It takes at most 256 B" in found(result, "Unknown Shape").message


def test_the_chips_agree_with_the_platform_files(samples):
    for name, expected in json.loads((samples / "onnx/ascend_socs.json").read_text()).items():
        chip = plain(find_chip(name))
        expected |= {"mhz": expected["cube_mhz"], "bandwidth": expected["bandwidth_bytes_per_s"]}
        expected["cube_types"] = expected["cube_dtypes"]
        figures = set(chip) - {"name", "sources", "vector_cores"}
        assert {key: chip[key] for key in figures} == {key: expected[key] for key in figures}
        assert set(chip["sources"]) == figures | {"vector_cores"}


def test_resnet_raises_no_overflow_alarm():
    result = audit(Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx", "ascend")
    assert [finding.label for finding in result.findings if finding.level != "info"] == ["Opset Range"]
    assert max(operator.row_band_bytes or 0 for operator in result.operators) == 64_512
    assert sum(operator.unit == "Cube" for operator in result.operators) == 54


@pytest.mark.parametrize(
    ("shape", "kernel", "attributes", "verdict"),
    [
        ([1, 16, 1, 64, 4096], [16, 16, 1, 11, 11], {}, "pass"),  # the window fits where the band does not
        ([1, 16, 1, 64, 4096], [16, 8, 1, 11, 11], {"group": 2}, "fail"),
        ([1, 16, 1, 4, 8192], [16, 16, 1, 1, 1], {}, "pass"),  # the band is exactly L1
        ([1, 16, 1, 4, 8193], [16, 16, 1, 1, 1], {}, "fail"),
        ([1, 16, 512, 512], [16, 16, 3, 3], {"dilations": [128, 128]}, "warning"),
        ([1, 16, 20000], [16, 16, 3], {}, "warning"),
    ],
)
def test_only_a_smallest_tile_overflows(shape, kernel, attributes, verdict):
    assert audit_model(conv(shape, kernel, **attributes), "ascend").verdict == verdict


def test_the_roofline():
    model = build([node("MatMul", ["a", "b"], ["y"])], {"a": [4096, 4096], "b": [4096, 4096]})
    assert audit_model(model, "ascend").estimated_microseconds == pytest.approx(4096**2 / (20 * 1500 * 0.7) + 5)
    (relu,) = audit_model(single("Relu", [1_200_000]), "ascend").operators
    assert (relu.bound, relu.estimated_microseconds) == ("memory", pytest.approx(12))


def test_simt_is_said_only_of_chips_that_have_it():
    assert "the 950 would use SIMT Mode" in found(audit_model(gather(16), "ascend"), "Irregular Access").message
    result = audit_model(gather(16), "ascend", "950PR_9579")
    assert found(result, "SIMT Mode").level == "info"
    assert result.dram_bytes == 2 * 4 * 32 + 4 * 8
    assert audit_model(gather(4096), "ascend", "950PR_9579").operators[0].unit == "Vector"


@pytest.mark.parametrize(
    ("op", "opset", "support", "verdict"),
    [
        ("Relu", 18, "supported", "pass"),
        ("Relu", 9, "supported", "warning"),
        ("Relu", 19, "refused", "fail"),
        ("Tan", 17, "no evidence", "warning"),
        ("ReduceL2", 18, "refused", "fail"),
    ],
)
def test_support(op, opset, support, verdict):
    model = single(op, [4], opset)
    result = audit_model(model, "ascend")
    assert (result.operators[0].support, result.verdict) == (support, verdict)
    assert audit_model(model).verdict == "pass"


@pytest.mark.parametrize(("side", "unit"), [(16, "Vector"), (17, "AI CPU")])
def test_a_large_pool_goes_to_the_ai_cpu(side, unit):
    result = audit_model(single("MaxPool", [1, 1, 32, 32], kernel_shape=[side, side]), "ascend")
    assert (result.operators[0].unit, result.verdict) == (unit, "pass" if unit == "Vector" else "warning")


def test_a_type_that_the_cube_lacks():
    model = build([node("MatMul", ["x", "x"], ["y"])], {"x": [4, 4]}, dtype=TensorProto.BFLOAT16)
    assert audit_model(model, "ascend").verdict == "pass"
    assert found(audit_model(model, "ascend", "310P3"), "Weight Type").level == "warning"


def test_a_tensor_that_is_read_elsewhere_ends_a_chain():
    nodes = [node("MatMul", ["x", "x"], ["a"]), node("Relu", ["a"], ["b"]), node("Exp", ["b"], ["y"])]
    for outputs, expected in ((["y"], ("MatMul > Relu > Exp", 128)), (["y", "a"], ("Relu > Exp", 64))):
        (fusion,) = audit_model(build(nodes, {"x": [4, 4]}, outputs=outputs)).fusions
        assert (fusion.pattern, fusion.saved_bytes) == expected


def test_memory_limits():
    model = single("Relu", [256])
    assert audit_model(model, budget=1024).verdict == "pass"
    assert found(audit_model(model, budget=1023), "Memory Limit Exceeded").node == "it"
    huge = single("Relu", [10 << 30])
    assert [audit_model(huge, "ascend", soc).verdict for soc in ("910B4", "910B3")] == ["fail", "pass"]


def test_a_constant_beyond_fp16():
    model = build([node("Mul", ["x", "w"], ["y"], "it")], {"x": [1]}, {"w": numpy.float32([1e9])}, dtype=1)
    assert found(audit_model(model, "ascend"), "FP16 Range").level == "warning"
    assert found(audit_model(model), "FP16 Range").level == "info"


@pytest.mark.parametrize(("shape", "flag"), [(["N", 8], "N=SIZE"), ([None, 8], "x:SIZE,8")])
def test_unknown_shapes_never_pass(shape, flag):
    result = audit_model(single("Relu", shape), "ascend")
    assert (result.verdict, result.estimated_microseconds) == ("inconclusive", None)
    assert flag in found(result, "Unknown Shape").remedy
    with speaking("zh"):
        assert "未经 NPU 验证" in render("findings/audit.md.j2", result=plain(result))


def test_shapes_that_do_not_fit_fail():
    result = audit_model(build([node("MatMul", ["x", "x"], ["y"], "it")], {"x": [2, 3]}), "ascend")
    assert (result.verdict, found(result, "Invalid Model").node) == ("fail", "it")


def test_a_users_chip(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_bytes(b"\xef\xbb\xbfSmall:\r\n  like: Ascend910b4\r\n  l1: 1 kib\r\n")
    chip = find_chip("small", path)
    assert (chip.l1, chip.ub, chip.sources["l1"]) == (1024, 196_608, "mine.yaml")
    assert audit_model(conv([1, 1, 1, 32, 32], [1, 1, 1, 3, 3]), "ascend", "small", chips=path).verdict == "fail"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{like: 910B}", "first-generation"),
        ("{like: 910B4, l1: lots}", "l1 must be a size"),
        ("{like: 910B4, mhz: 0}", "above 0"),
        ("{like: 910B4, memroy: 1}", "Did you mean 'memory'"),
        ("{l1: 1 MiB}", "lacks cube_cores"),
    ],
)
def test_a_wrong_chip(tmp_path, entry, message):
    (tmp_path / "mine.yaml").write_text(f"mine: {entry}")
    with pytest.raises(InputError, match=f"mine.yaml:1: .*{message}"):
        find_chip("mine", tmp_path / "mine.yaml")


@pytest.mark.real
@pytest.mark.skipif("PASSGATE_TEST_MINILM" not in os.environ, reason="PASSGATE_TEST_MINILM is not set")
def test_minilms_mask_is_found():
    path = next(Path(os.environ["PASSGATE_TEST_MINILM"]).rglob("model.onnx"))
    result = audit_model(read_model(path, dims={"batch_size": 1, "sequence_length": 128}), "ascend")
    assert {finding.label for finding in result.findings if finding.level != "info"} == {"FP16 Range"}
    assert "/Constant_1" in [finding.node for finding in result.findings]
