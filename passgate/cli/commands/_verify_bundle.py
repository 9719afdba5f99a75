"""`verify` on a bundle: the verdict, and what was and was not checked."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from passgate.bundles import seal
from passgate.bundles.bundle import read, well_formed
from passgate.bundles.review import Findings, Terms, review
from passgate.cli.output import emit, table
from passgate.engine.flow.expressions import some
from passgate.engine.flow.loader import find_flow, load_flow
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit, InputError


def main(args: argparse.Namespace) -> int:
    if args.strict and args.commit is None:
        raise InputError("--strict looks at the files of a commit. Add --commit REV.")
    keys = {path: seal.public_key(path) for path in args.key}
    flow = None if args.flow is None else load_flow(find_flow(args.flow))
    terms = Terms(args.commit, args.base, flow, args.expect, args.strict)
    try:
        with read(Path(args.run), list(keys.values())) as bundle:
            found = review(bundle, Workspace.around(), terms)
        signer = "nobody: it is not signed, so anybody could have written it"
        if bundle.authenticated:
            path = next(path for path, key in keys.items() if key.keyid == bundle.signed_by)
            signer = f"{path} ({bundle.signed_by})"
        elif bundle.signed_by is not None:
            signer = "not checked"
        checked = {"authenticated": bundle.authenticated, "signer": bundle.signed_by if bundle.authenticated else None}
        with well_formed("journal"):
            return _conclude(args, found.reasons, asdict(found) | checked, _rows(args, found, signer))
    except Refusal as refusal:  # nothing in it can be trusted, so nothing of it is shown
        return _conclude(args, refusal.reasons, {"run": None, "authenticated": False, "signer": None}, [])


def _conclude(args: argparse.Namespace, reasons: list[Reason], data: dict[str, Any], rows: list[list[str]]) -> int:
    if reasons:
        lines = [f"{args.run} does not verify.", *map(str, reasons)]
    else:
        signed = "signed" if data["authenticated"] else "NOT signed"
        lines = [f"{args.run} is {signed}. Its run is finished, intact, and ends on {args.commit or 'this source'}."]
    # A journal's text stays on its own row, so that it cannot pose as another.
    lines += ["", table([[label, " ".join(text.split())] for label, text in rows])] if rows else []
    verdict = {"verdict": "fail" if reasons else "pass", "reasons": list(map(asdict, reasons))}
    emit(args, data | verdict | {"result": None if reasons else data["result"]}, "\n".join(lines))
    return Exit.REFUSED if reasons else Exit.OK


def _rows(args: argparse.Namespace, found: Findings, signer: str) -> list[list[str]]:
    def compared(option: str) -> str:
        wanted = getattr(args, option)
        return f"not compared; see --{option}" if wanted is None else f"compared with {wanted}"

    groups = {"Run": [found.run], "Signer": [signer], "Flow": [f"{found.flow} ({compared('flow')})"]}
    if found.result is not None:
        groups |= {
            "Result": [found.result] if found.result else [],
            "Commit": [found.commit] if found.commit else [],
            "Base": [f"tree {found.base} ({compared('base')})"] if found.base else [],
            "Settings": list(_settings(found)),
            "Warnings": [f"{warning.step}: {warning.message}" for warning in found.warnings],
            "Skipped": list(_skips(found)),
            "Not covered": [some(found.uncovered)] if found.uncovered else [],
            "Changed unseen": [some(found.uncovered_changed)] if found.uncovered_changed else [],
        }
    return [["" if index else label, text] for label, texts in groups.items() for index, text in enumerate(texts)]


def _settings(found: Findings) -> Iterator[str]:
    """Whole, since a command's last words can undo the rest."""
    for key, value in found.settings.items():
        yield f"{key} = {json.dumps(value, ensure_ascii=False)}{' (--set)' if key in found.overrides else ''}"
    for key, values in found.earlier_settings.items():
        yield from (f"{key} = {json.dumps(value, ensure_ascii=False)} (in an earlier round)" for value in values)


def _skips(found: Findings) -> Iterator[str]:
    """Once for all the rounds in which a step was skipped for one reason."""
    yield from dict.fromkeys(
        f"{skip.step}, by {'hand' if skip.by_hand else 'the flow'}: {skip.why}" for skip in found.skipped
    )
