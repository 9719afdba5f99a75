import onnx.parser
import pytest

from passgate.analysis.models.bindings import parse_input_shapes
from passgate.analysis.models.read import from_proto
from passgate.errors import InputError

MODEL = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["": 17]>'
    "g (float[batch,4] left, float[batch,?] right) => (float[] y) { y = Concat<axis=1>(left, right) }"
)


@pytest.mark.parametrize(
    ("text", "shapes", "dims"),
    [
        ("x:1,3,224,224", {"x": (1, 3, 224, 224)}, {}),
        ('"a:1,128; b:1, 128;"', {"a": (1, 128), "b": (1, 128)}, {}),
        ("x=1x3X8", {"x": (1, 3, 8)}, {}),
        ("input:0:1,8", {"input:0": (1, 8)}, {}),
        ("N=3,M=4", {}, {"N": 3, "M": 4}),
        ("x[0]=2", {}, {"x[0]": 2}),
    ],
)
def test_spellings(text, shapes, dims):
    assert parse_input_shapes([text]) == (shapes, dims)


@pytest.mark.parametrize("text", ["x", "1,3", "x:-1,3", "x:1~8,3", "x:1,,3", "N=1.5", "N=1;N=2"])
def test_what_is_no_binding_is_refused(text):
    with pytest.raises(InputError, match="--input-shape"):
        parse_input_shapes([text])


def test_unbound_dimensions_are_named_as_they_can_be_bound():
    assert from_proto(MODEL).unbound == ["batch", "right[1]"]
    model = from_proto(MODEL, *parse_input_shapes(["batch=2", "right[1]=3"]))
    assert (model.unbound, model.graph.outputs[0].shape) == ([], (2, 7))


def test_one_input_binds_a_dimension_for_all():
    assert from_proto(MODEL, {"right": (5, 1)}).graph.inputs[0].shape == (5, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bacth=1", "Did you mean 'batch'"),
        ("Left:1,4", "Did you mean 'left'"),
        ("left:1,5", r"is \[batch, 4\], which \[1, 5\] does not fit"),
        ("left:1,4,1", "Give 2 sizes"),
        ("left:1,4;right:2,4", "'batch' both 1 and 2"),
    ],
)
def test_wrong_bindings(text, message):
    with pytest.raises(InputError, match=message):
        from_proto(MODEL, *parse_input_shapes([text]))
