"""Copied to the front of the workload's PYTHONPATH as sitecustomize.py. Any version of Python may read it."""

import os
import sys

_here, _own = os.path.dirname(__file__), sys.modules["sitecustomize"]  # noqa: PTH120
if sys.version_info >= (3, 8):  # noqa: UP036
    __import__("_passgate_hook").begin(_here)
sys.path[:] = [each for each in sys.path if each != _here]
del sys.modules["sitecustomize"]
try:
    __import__("sitecustomize")  # the user's own, which this one stands in front of
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _own)
