"""Inspect an ONNX model: `passgate audit` with htf_inspect's flags and labels."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from passgate.cli.main import guarded
from passgate.cli.parser import Parser

_AUDIT_ONLY = ("Cache Spill", "Extra Copy", "FP16 Range", "Fusion Chance", "Weight Type")


def entry() -> int:
    return guarded("htf_inspect", sys.argv[1:], _inspect)


def _inspect(argv: Sequence[str]) -> int:
    # Imported under the guard, so that Ctrl-C during a slow import is no traceback.
    from passgate.cli.commands import audit
    from passgate.cli.commands._audit_text import TAGS, text
    from passgate.cli.verdicts import conclude

    parser = Parser(prog="htf_inspect", description=__doc__, allow_abbrev=False)
    audit.configure(parser)
    parser.add_argument("--audit", action="store_true", help="add the notes on fusion, copies, cache and weight types")
    parser.set_defaults(json=False)
    args = parser.parse_args(argv)
    result = audit.run(args)
    # Its users' scripts know three verdicts, and one that looks for [FAIL] must stop at a model that is unchecked.
    tags = {**TAGS, "inconclusive": TAGS["fail"]}
    return conclude(args, result, text(result, args.verbose, tags, () if args.audit else _AUDIT_ONLY))
