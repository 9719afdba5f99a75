"""Audits onnx's own node tests, whose expected outputs say what each shape must be.

    python -m benchmarks.node_cases [--every N]

Exits 1 if a stated shape is wrong, or an audit crashes.
"""

import argparse
import sys
import warnings
from collections import Counter

import onnx
from onnx.backend.test.case.node import collect_testcases

from passgate.analysis.models.audit import TARGETS, audit_model
from passgate.analysis.models.read import from_proto
from tests.analysis.models.test_node_cases import FORMS, agrees, as_array


def count(cases, prepare) -> Counter[str]:
    counts = Counter[str]()
    for case in cases:
        model = from_proto(prepare(case))
        for target in TARGETS:
            audit_model(model, target)
        for value, output in zip(model.graph.outputs, case.data_sets[0][1], strict=True):
            if (expected := as_array(output)) is not None:
                counts["none" if value.shape is None else "part" if value.sizes is None else "whole"] += 1
                counts["wrong"] += value.shape is not None and not agrees(value.shape, expected.shape)
    return counts


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth test")
    args = parser.parse_args(argv)
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)[:: args.every]
    counts = {form: count(cases, prepare) for form, prepare in FORMS.items()}
    print(f"{len(cases):,} node tests of onnx {onnx.__version__} are audited on both targets, with no crash.\n")
    print("| Output tensors | Whole shape stated | Part of it | None | Wrong |\n|---|--:|--:|--:|--:|")
    for form, found in counts.items():
        print(f"| {form} | {' | '.join(f'{found[key]:,}' for key in ('whole', 'part', 'none', 'wrong'))} |")
    return int(any(found["wrong"] for found in counts.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
