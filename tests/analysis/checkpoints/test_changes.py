import numpy as np
import pytest

from passgate.analysis.checkpoints.changes import changes
from passgate.analysis.verdicts import plain
from passgate.checkpoints import compare

X = np.linspace(1, 2, 24, dtype=np.float32).reshape(6, 4)
EXACT_IN_HALF = X.astype(np.float16).astype(np.float32)


def rows(kernel, golden):
    return plain(compare({"1_x": kernel}, {"1_x": golden}))["tensors"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ((X * 1.002, X), (X, X), "flipped"),
        ((X * 1.002, X), ((X * 1.002).astype(np.float16), X), "loosened"),
        ((X, X), ((X * 1.002).astype(np.float16), X), "loosened"),
        ((EXACT_IN_HALF, EXACT_IN_HALF), (X.astype(np.float16), EXACT_IN_HALF), None),
        ((X * 2, X), (X * 2, X * 2), "changed_goldens"),
        (([X * 2], [X]), ([X, -X], [X, -X]), "flipped"),
        (([X * 2], [X]), ([-X, X], [-X, X]), "changed_goldens"),
        (([X, X * 2], [X, X]), ([X], [X]), "lost"),
        ((np.split(X, 3), X), (np.split(X, 2), X), None),
        ((np.split(X * 2, 3), X), (np.split(X, 2), X), "flipped"),
        ((np.split(X, 3), X), (np.split(X, 3)[:2], X), "lost"),
        ((np.split(X, 3), X), (X[:2], X), "lost"),
        ((X, X), ([], X), "lost"),
    ],
)
def test_what_became_of_a_checkpoint(before, after, expected):
    found = changes(rows(*before), rows(*after))
    assert [change for change, names in found.items() if names] == ([expected] if expected else [])
