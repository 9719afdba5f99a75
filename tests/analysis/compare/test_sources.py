import ml_dtypes
import numpy as np
import pytest

from passgate.analysis.compare._sources import passed_on
from passgate.analysis.compare.metrics import measure
from passgate.analysis.tensors.tensor import Tensor

X = np.random.default_rng(0).standard_normal((16, 16)).astype("f4")


@pytest.mark.parametrize(
    ("arrived", "note"),
    [
        (X, ""),
        (X / 2, "it is 0.5 times what was computed for it"),
        (X * 1.01, "it is 1.01 times what was computed for it"),
        (X.astype(ml_dtypes.float8_e5m2).astype("f4"), "relative L2 error 0.05"),
    ],
)
def test_a_factor_is_named_only_where_it_explains_the_error(arrived, note):
    source, found = (measure(Tensor.of(X), Tensor.of(each)) for each in (X, arrived))
    judged = passed_on(found, source, "float32")
    assert judged.matches == (not note)
    assert judged.note.startswith(note)
