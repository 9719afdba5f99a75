"""Operators on flat lists of floats. Their kernels are in C."""

from ctypes import CDLL, c_float
from pathlib import Path

_library = CDLL(str(Path(__file__).parents[1] / "build/python/libtinyops.so"))


def _call(name, values, size, *arguments):
    out = (c_float * size)()
    getattr(_library, name)((c_float * len(values))(*values), out, len(values), *arguments)
    return list(out)


def synchronize():
    """Raise the error of any kernel since the last call."""
    if code := _library.take_error():
        raise RuntimeError(f"device error {code}")


def one_hot(labels, classes):
    return _call("one_hot", labels, len(labels) * classes, classes)


def smooth_labels(labels, classes, epsilon):
    return _call("smooth_labels", labels, len(labels) * classes, classes, c_float(epsilon))


def scale(values, factor):
    return _call("scale", values, len(values), c_float(factor))


def relu(values):
    return _call("relu", values, len(values))
