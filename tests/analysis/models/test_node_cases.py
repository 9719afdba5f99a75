"""onnx's own node tests, whose expected outputs say what each shape must be."""

import json
import warnings
from collections import Counter

import numpy
import onnx
import pytest

from passgate.analysis.models.audit import TARGETS, audit_model
from passgate.analysis.models.read import from_proto
from passgate.analysis.verdicts import plain

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = collect_testcases(None)
    assert len(found) > 1000
    return found


def as_array(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return numpy.asarray(value) if isinstance(value, numpy.ndarray | numpy.generic) else None


def with_stored_inputs(case):
    """With its inputs as weights, a case puts the folds to work, and the shapes that depend on them."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for declared, given in zip(model.graph.input, case.data_sets[0][0], strict=False):
        if declared.type.HasField("tensor_type") and (content := as_array(given)) is not None:
            model.graph.initializer.append(onnx.numpy_helper.from_array(content, declared.name))
    return model


FORMS = {"as given": lambda case: case.model, "inputs stored": with_stored_inputs}


def agrees(shape, expected):
    return len(shape) == len(expected) and all(
        a == b for a, b in zip(shape, expected, strict=True) if isinstance(a, int)
    )


@pytest.mark.parametrize("prepare", FORMS.values(), ids=FORMS)
def test_each_stated_shape_and_content_is_the_expected_one(cases, prepare):
    counts, wrong = Counter(cases=len(cases)), []
    for case in cases:
        model = from_proto(prepare(case))
        wrong += [(case.name, problem) for problem in model.problems[:1]]
        for value, output in zip(model.graph.outputs, case.data_sets[0][1], strict=True):
            expected = as_array(output)
            if expected is None:
                counts["no tensor"] += 1
                continue
            counts["unstated" if value.shape is None else "in part" if value.sizes is None else "in full"] += 1
            if value.shape is not None and not agrees(value.shape, expected.shape):
                wrong.append((case.name, value.shape, expected.shape))
            elif value.known is not None and expected.dtype.kind in "biuf":
                counts["folded"] += 1
                if not numpy.allclose(value.known, expected, rtol=2e-3, atol=1e-6, equal_nan=True):
                    wrong.append((case.name, "content"))
    print(dict(counts))
    assert not wrong, "\n".join(map(str, wrong))
    assert counts["in full"] > len(cases) / 2


@pytest.mark.parametrize("prepare", FORMS.values(), ids=FORMS)
def test_each_is_audited_and_none_passes_with_an_unknown_shape(cases, prepare):
    counts, wrong = Counter(), []
    for case in cases:
        model = from_proto(prepare(case))
        for target in TARGETS:
            try:
                result = audit_model(model, target)
                json.dumps(plain(result), allow_nan=False)
            except Exception as error:
                wrong.append((case.name, target, repr(error)))
                continue
            counts[target, result.verdict] += 1
            if result.verdict == "pass" and any(value.sizes is None for value in model.graph.outputs):
                wrong.append((case.name, target, "passed"))
    print(dict(counts))
    assert not wrong, "\n".join(map(str, wrong))
