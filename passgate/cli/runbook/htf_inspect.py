"""Inspect an ONNX model: `passgate audit` with htf_inspect's flags and labels."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from passgate.cli.main import guarded
from passgate.cli.parser import Parser
from passgate.language import t, translated

_AUDIT_ONLY = ("Cache Spill", "Extra Copy", "FP16 Range", "Fusion Chance", "Weight Type")  # not a message


def entry() -> int:
    return guarded("htf_inspect", sys.argv[1:], _inspect)


def _inspect(argv: Sequence[str]) -> int:
    # Imported under the guard, so that Ctrl-C during a slow import is no traceback.
    from passgate.cli.commands import audit
    from passgate.cli.commands._audit_text import text
    from passgate.cli.verdicts import conclude

    parser = Parser(prog="htf_inspect", description=translated(__doc__ or ""), allow_abbrev=False)
    audit.configure(parser)
    parser.add_argument("--audit", action="store_true", help=t("add notes on fusion, copies, cache and weight types"))
    parser.set_defaults(json=False)
    args = parser.parse_args(argv)
    result = audit.run(args)
    shown = text(result, args.verbose, _for_scripts, () if args.audit else _AUDIT_ONLY)
    return conclude(args, result, shown)


def _for_scripts(word: str) -> str:
    """Its users' scripts know English labels and three verdicts. [FAIL] must stop them at an unchecked model."""
    return "fail" if word == "inconclusive" else word
